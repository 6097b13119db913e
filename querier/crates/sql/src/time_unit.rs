//! The units of intervals and durations.

/// A unit of time.
#[derive(Clone, Copy, Debug)]
pub(crate) struct TimeUnit {
    pub name: &'static str,
    short: &'static [&'static str],
    /// `None` where the length depends on the calendar.
    pub microseconds: Option<i64>,
}

const SECOND: i64 = 1_000_000;

const UNITS: [TimeUnit; 10] = [
    TimeUnit::MICROSECOND,
    TimeUnit { name: "millisecond", short: &["ms", "msec", "milli"], microseconds: Some(1000) },
    TimeUnit { name: "second", short: &["s", "sec"], microseconds: Some(SECOND) },
    TimeUnit { name: "minute", short: &["m", "min"], microseconds: Some(60 * SECOND) },
    TimeUnit { name: "hour", short: &["h", "hr"], microseconds: Some(3600 * SECOND) },
    TimeUnit { name: "day", short: &["d"], microseconds: Some(86_400 * SECOND) },
    TimeUnit { name: "week", short: &["w"], microseconds: Some(7 * 86_400 * SECOND) },
    TimeUnit { name: "month", short: &["mon"], microseconds: None },
    TimeUnit { name: "quarter", short: &[], microseconds: None },
    TimeUnit { name: "year", short: &["y", "yr"], microseconds: None },
];

impl TimeUnit {
    pub(crate) const MICROSECOND: Self = Self { name: "microsecond", short: &["us", "usec"], microseconds: Some(1) };

    /// By its name in the singular or the plural, in any case.
    pub(crate) fn named(word: &str) -> Option<Self> {
        Self::find(word, |unit, word| unit.name.eq_ignore_ascii_case(word))
    }

    /// By its name or an abbreviation, where the word could not be an alias.
    pub(crate) fn abbreviated(word: &str) -> Option<Self> {
        Self::named(word)
            .or_else(|| Self::find(word, |unit, word| unit.short.iter().any(|short| short.eq_ignore_ascii_case(word))))
    }

    pub(crate) fn names() -> impl Iterator<Item = &'static str> {
        UNITS.into_iter().map(|unit| unit.name)
    }

    fn find(word: &str, spells: impl Fn(&Self, &str) -> bool) -> Option<Self> {
        let singular = word.strip_suffix(['s', 'S']).unwrap_or(word);
        [word, singular].into_iter().find_map(|word| UNITS.into_iter().find(|unit| spells(unit, word)))
    }
}
