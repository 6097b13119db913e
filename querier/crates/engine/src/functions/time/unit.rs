//! Units of time, and arithmetic in them.

use jiff::Span;
use jiff::civil::{Date, DateTime};
use jiff::tz::TimeZone;
use querier_record::{Number, Value};

use super::{DAY, OUT_OF_RANGE, SECOND, from_local, give_time, instant, local, wall_clock};
use crate::Micros;
use crate::functions::prepared::choose;
use crate::functions::{Args, Refusal};
use crate::notice::{Fault, Outcome};

/// A unit, as a count of the largest thing that it is always a whole number of.
#[derive(Clone, Copy)]
pub(super) enum Unit {
    Micros(i64),
    Days(i64),
    Months(i64),
}

const UNITS: &[(&[&str], Unit)] = &[
    (&["microsecond", "microseconds", "us", "usec"], Unit::Micros(1)),
    (&["millisecond", "milliseconds", "ms", "msec"], Unit::Micros(1000)),
    (&["second", "seconds", "s", "sec", "secs"], Unit::Micros(SECOND)),
    (&["minute", "minutes", "m", "min", "mins"], Unit::Micros(60 * SECOND)),
    (&["hour", "hours", "h", "hr", "hrs"], Unit::Micros(3600 * SECOND)),
    (&["day", "days", "d"], Unit::Days(1)),
    (&["week", "weeks", "w"], Unit::Days(7)),
    (&["month", "months", "mon"], Unit::Months(1)),
    (&["quarter", "quarters"], Unit::Months(3)),
    (&["year", "years", "y", "yr"], Unit::Months(12)),
    (&["decade", "decades"], Unit::Months(120)),
    (&["century", "centuries"], Unit::Months(1200)),
];

/// 1 January 1970 was a Thursday.
const MONDAY: Micros = -3 * DAY;

impl Unit {
    pub(super) fn named(argument: usize, name: &str) -> Result<Self, Refusal> {
        choose(argument, "unit of time", name, UNITS)
    }

    /// The first argument plus the second's count of this unit. Days and months keep the time of day.
    pub(super) fn add<'a>(self, args: Args<'_, 'a>) -> Outcome<'a> {
        let (time, count, zone) = (args.time(0)?, args.number(1)?, args.zone());
        // Any count beyond this overflows anyway, and none within it can overflow 128 bits.
        let whole = count.to_exact_integer().map(|whole| whole.clamp(i64::MIN.into(), i64::MAX.into()));
        let elapsed = |length: i64| match whole {
            Some(whole) => give_time(i128::from(time) + whole * i128::from(length)),
            None => {
                let micros = Number::Float((count.to_float() * length as f64).round()).to_exact_integer();
                give_time(micros.ok_or(OUT_OF_RANGE)?.saturating_add(time.into()))
            }
        };
        match (self, whole) {
            (_, Some(0)) => Ok(Value::Time(time)),
            (Self::Micros(length), _) => elapsed(length),
            (Self::Days(days), None) => elapsed(days * DAY),
            (Self::Days(days), Some(whole)) => {
                from_local(i128::from(local(time, zone)) + whole * i128::from(days * DAY), zone)
            }
            (Self::Months(months), Some(whole)) => {
                let later = add_months(wall_clock(time, zone), (whole as i64).saturating_mul(months));
                instant(later.ok_or(OUT_OF_RANGE)?, zone).map(Value::Time)
            }
            (Self::Months(_), None) => Err(Fault::Expected("a whole number of months", args.any(1))),
        }
    }

    pub(super) fn truncate(self, time: Micros, zone: &TimeZone) -> Outcome<'static> {
        match self {
            Self::Micros(length) => give_time((time - local(time, zone).rem_euclid(length)).into()),
            Self::Days(days) => {
                let local = local(time, zone);
                from_local((local - (local - MONDAY).rem_euclid(days * DAY)).into(), zone)
            }
            Self::Months(months) => {
                let month = month_number(wall_clock(time, zone)) / months * months;
                let first = Date::new((month / 12) as i16, (month % 12 + 1) as i8, 1).map_err(|_| OUT_OF_RANGE)?;
                instant(first.into(), zone).map(Value::Time)
            }
        }
    }

    /// How many of its boundaries are crossed. A week counts as seven boundaries of days, as in DuckDB.
    pub(super) fn crossed(self, start: Micros, end: Micros, zone: &TimeZone) -> i64 {
        let count = |time| match self {
            Self::Micros(length) => (time - local(time, zone).rem_euclid(length)).div_euclid(length),
            Self::Days(_) => local(time, zone).div_euclid(DAY),
            Self::Months(months) => month_number(wall_clock(time, zone)) / months,
        };
        (count(end) - count(start)) / if let Self::Days(days) = self { days } else { 1 }
    }

    /// How many whole ones fit between two times.
    pub(super) fn whole(self, start: Micros, end: Micros, zone: &TimeZone) -> i64 {
        match self {
            Self::Micros(length) => (end - start) / length,
            Self::Days(days) => (local(end, zone) - local(start, zone)) / (days * DAY),
            Self::Months(_) if start > end => -self.whole(end, start, zone),
            Self::Months(months) => {
                let (start, end) = (wall_clock(start, zone), wall_clock(end, zone));
                let begun = month_number(end) - month_number(start);
                let short = add_months(start, begun).is_none_or(|reached| reached > end);
                (begun - i64::from(short)).max(0) / months
            }
        }
    }
}

fn month_number(time: DateTime) -> i64 {
    i64::from(time.year()) * 12 + i64::from(time.month()) - 1
}

/// A day that the month lacks becomes its last.
fn add_months(time: DateTime, months: i64) -> Option<DateTime> {
    time.checked_add(Span::new().try_months(months).ok()?).ok()
}
