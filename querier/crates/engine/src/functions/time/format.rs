//! Times as text in a stated format: DuckDB's `%` codes or Java's letters, both respelt for `jiff`.

use jiff::civil::{DateTime, Time};
use jiff::fmt::strtime::{self, BrokenDownTime};
use jiff::tz::{Offset, TimeZone};
use querier_record::{Value, time};

use super::instant;
use crate::Micros;
use crate::functions::prepared::quoted;
use crate::functions::{Args, Refusal};
use crate::notice::{Fault, Outcome};

/// The codes that mean the same to DuckDB and to `jiff`, or that only `jiff` has.
const SHARED_CODES: &str = "%AaBbCDdeFGHhIjklMmPpRSsTUuVWwYy";

/// An offset as `+01` or `+01:30`.
const OFFSET: &str = "%:::z";

/// The most bytes of text that a byte of a format gives.
const GROWTH: usize = 6;

pub(super) struct Writer(String);

impl Writer {
    pub(super) fn new([format]: [&str; 1]) -> Result<Self, Refusal> {
        respell(format, ["%3f", "%6f", "%9f", "%Z"]).map(Self)
    }

    pub(super) fn write<'a>(&self, args: Args<'_, 'a>) -> Outcome<'a> {
        let time = time::timestamp(args.time(0)?).to_zoned_datetime(args.zone().clone());
        args.scope.has_room(self.0.len() * GROWTH)?;
        args.give_text(&strtime::format(&self.0, &time).map_err(|error| Fault::other(error.to_string()))?)
    }
}

pub(super) struct Reader {
    /// The format with each spelling of an offset, if it has one, and whether that spelling is `Z`.
    formats: Vec<(String, bool)>,
    /// Java's `yy` is always a year from 2000.
    this_century: bool,
}

impl Reader {
    pub(super) fn of_format([format]: [&str; 1]) -> Result<Self, Refusal> {
        Ok(Self::new(respell(format, ["%f", "%f", "%f", "%Q"])?, false))
    }

    pub(super) fn of_java_pattern([pattern]: [&str; 1]) -> Result<Self, Refusal> {
        let mut format = String::new();
        // Quotes open and close plain text, and two together are one quote.
        let marked = pattern.replace("''", "\0");
        for (index, part) in marked.split('\'').enumerate() {
            for run in part.chars().collect::<Vec<_>>().chunk_by(|a, b| a == b && a.is_ascii_alphabetic()) {
                match run[0] {
                    '%' => format.push_str("%%"),
                    '\0' => format.push('\''),
                    letter @ ('A'..='Z' | 'a'..='z' | '[' | ']') if index % 2 == 0 => {
                        format.push_str(java_code(letter, run.len())?);
                    }
                    plain => format.push(plain),
                }
            }
        }
        let this_century = format.contains("%y");
        Ok(Self::new(format, this_century))
    }

    fn new(format: String, this_century: bool) -> Self {
        let spellings = if format.contains(OFFSET) { &[OFFSET, "%z", "Z"][..] } else { &[OFFSET] };
        let formats = spellings.iter().map(|&spelling| (format.replace(OFFSET, spelling), spelling == "Z")).collect();
        Self { formats, this_century }
    }

    /// The time that the first argument names. A number stands for its whole digits.
    pub(super) fn read<'a>(&self, args: Args<'_, 'a>) -> Outcome<'a, Micros> {
        let text = match args.any(0) {
            Value::Int(_) | Value::Float(_) | Value::Digits(_) => {
                let digits = args.any(0).to_text(args.arena()).unwrap_or_default();
                digits.strip_suffix(".0").unwrap_or(digits)
            }
            _ => args.text(0)?.trim(),
        };
        let attempt = |(format, in_utc): &(String, bool)| {
            let mut fields = strtime::parse(format, text).ok()?;
            fields.set_offset(in_utc.then_some(Offset::UTC).or(fields.offset()));
            self.resolve(fields, args.zone())
        };
        self.formats.iter().find_map(attempt).ok_or(Fault::Expected("a time in that format", args.any(0)))
    }

    /// Fields that the format leaves out are those of 1900-01-01 00:00:00.
    fn resolve(&self, mut fields: BrokenDownTime, zone: &TimeZone) -> Option<Micros> {
        if let Some(stated) = fields.timestamp() {
            return time::checked(stated.as_nanosecond().div_euclid(1000));
        }
        let year = fields.year().map_or(1900, |year| if self.this_century { 2000 + year % 100 } else { year });
        fields.set_year(Some(year)).ok()?;
        let weeks = [fields.iso_week(), fields.sunday_based_week(), fields.monday_based_week()];
        if fields.day_of_year().is_none() && weeks == [None; 3] {
            fields.set_month(fields.month().or(Some(1))).ok()?;
            fields.set_day(fields.day().or(Some(1))).ok()?;
            fields.set_weekday(None);
        }
        let [hour, minute, second] = [fields.hour(), fields.minute(), fields.second()].map(Option::unwrap_or_default);
        let time = Time::new(hour, minute, second, fields.subsec_nanosecond().unwrap_or(0)).ok()?;
        let zone = match (fields.offset(), fields.iana_time_zone()) {
            (Some(offset), _) => &TimeZone::fixed(offset),
            (None, Some(name)) => &TimeZone::get(name).ok()?,
            (None, None) => zone,
        };
        instant(fields.to_date().ok()?.to_datetime(time), zone).ok()
    }
}

/// BQL also reads `2021-3-4 5:06:07`.
pub(super) fn unpadded(args: Args<'_, '_>) -> Option<Micros> {
    instant(DateTime::strptime("%Y-%m-%d %H:%M:%S%.f", args.text(0).ok()?).ok()?, args.zone()).ok()
}

/// Takes what `%g`, `%f`, `%n` and `%Z` become.
fn respell(format: &str, [millis, micros, nanos, zone]: [&str; 4]) -> Result<String, Refusal> {
    let (mut spelt, mut rest) = (String::new(), format);
    while let Some((plain, after)) = rest.split_once('%') {
        let (unpadded, after) = after.strip_prefix('-').map_or(("", after), |after| ("-", after));
        let code;
        (code, rest) = after.split_at(after.chars().next().map_or(0, char::len_utf8));
        spelt.push_str(plain);
        match code {
            "g" => spelt.push_str(millis),
            "f" => spelt.push_str(micros),
            "n" => spelt.push_str(nanos),
            "Z" => spelt.push_str(zone),
            "z" => spelt.push_str(OFFSET),
            "c" => spelt.push_str("%F %T"),
            "x" => spelt.push_str("%F"),
            "X" => spelt.push_str("%T"),
            _ if !code.is_empty() && SHARED_CODES.contains(code) => spelt.extend(["%", unpadded, code]),
            _ => {
                return Err(Refusal::new(1, format!("{} is not a code of a time format", quoted(&format!("%{code}"))))
                    .help("write it like '%Y-%m-%d %H:%M:%S', and %% for a percent sign"));
            }
        }
    }
    if spelt.is_empty() && ["yy", "YY", "HH", "dd", "DD"].iter().any(|letters| format.contains(letters)) {
        return Err(Refusal::new(1, format!("the format {} has no % code", quoted(format)))
            .help("write it like '%Y-%m-%d %H:%M:%S'; UNIXTIMESTAMP takes Java's patterns"));
    }
    Ok(spelt + rest)
}

fn java_code(letter: char, count: usize) -> Result<&'static str, Refusal> {
    Ok(match (letter, count) {
        ('y' | 'u', 2) => "%y",
        ('y' | 'u', _) => "%Y",
        ('M' | 'L', ..=2) => "%m",
        ('M' | 'L', 3) => "%b",
        ('M' | 'L', _) => "%B",
        ('d', _) => "%d",
        ('D', _) => "%j",
        ('E', ..=3) => "%a",
        ('E', _) => "%A",
        ('a', _) => "%p",
        ('H', _) => "%H",
        ('h', _) => "%I",
        ('m', _) => "%M",
        ('s', _) => "%S",
        ('S', _) => "%f",
        ('X' | 'x' | 'Z', _) => OFFSET,
        ('V' | 'z', _) => "%Q",
        _ => {
            return Err(Refusal::new(1, format!("`{letter}` is not supported in a time pattern"))
                .help("write it like 'yyyy-MM-dd HH:mm:ss.SSS', with plain letters in doubled quotes: ''T''"));
        }
    })
}
