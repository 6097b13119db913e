//! Timestamps, which are microseconds since the epoch.

use std::ops::RangeInclusive;
use std::time::{Duration, SystemTime};

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;

use crate::{Number, Value};

/// The years 0001 to 9999, less the last two days, so that every zone can name every time.
pub const RANGE: RangeInclusive<i64> = -62_135_596_800_000_000..=253_402_128_000_000_000;

/// Microseconds since the epoch, or a length of time in them.
pub type Micros = i64;

/// A time of the clock.
#[inline]
pub fn micros(time: SystemTime) -> Micros {
    time.duration_since(SystemTime::UNIX_EPOCH).map_or_else(|before| -length(before.duration()), length)
}

/// A length of time, or else the longest that there is.
#[inline]
pub fn length(duration: Duration) -> Micros {
    duration.as_micros().try_into().unwrap_or(Micros::MAX)
}

/// The time as `jiff` has it.
pub fn timestamp(micros: i64) -> Timestamp {
    Timestamp::from_microsecond(micros.clamp(*RANGE.start(), *RANGE.end())).unwrap_or_default()
}

/// The microseconds, if they are within [`RANGE`].
pub fn checked(micros: i128) -> Option<i64> {
    i64::try_from(micros).ok().filter(|micros| RANGE.contains(micros))
}

/// Reads RFC 3339, `2026-01-31 12:00:00`, a bare date, or the common log format. The zone is for those that name none.
pub fn parse(text: &str, zone: &TimeZone) -> Option<i64> {
    let text = text.trim();
    let time = match text.as_bytes() {
        [_, _, b'/', ..] => Timestamp::strptime("%d/%b/%Y:%H:%M:%S %z", text).ok()?,
        [_, _, _, _, b'-', ..] => match text.parse() {
            Ok(time) => time,
            Err(_) => zone.to_timestamp(text.parse::<DateTime>().ok()?).ok()?,
        },
        _ => return None,
    };
    checked(time.as_nanosecond().div_euclid(1000))
}

/// The time that a count of units since the epoch names, given the nanoseconds in a unit.
pub fn from_epoch(count: Number, unit_nanos: i64) -> Option<i64> {
    match count {
        Number::Int(count) => checked(count.checked_mul(unit_nanos.into())?.div_euclid(1000)),
        Number::Float(count) => checked((count * (unit_nanos as f64 / 1000.0)).round() as i128),
    }
}

/// Reads a record's time: text as [`parse`] does, and a number as epoch seconds, milliseconds, microseconds or
/// nanoseconds, whichever first gives a time before the year 5138.
pub fn of_record(value: Value<'_>, zone: &TimeZone) -> Option<i64> {
    let count = match value {
        Value::Time(micros) => return Some(micros),
        Value::Int(millis @ 100_000_000_000..100_000_000_000_000) => return Some(millis * 1000),
        Value::Text(text) if Value::spelt(text).is_none() => return parse(text, zone),
        _ => value.number()?,
    };
    let unit_nanos = match count.to_float().abs() {
        ..1e11 => 1_000_000_000,
        ..1e14 => 1_000_000,
        ..1e17 => 1_000,
        _ => 1,
    };
    from_epoch(count, unit_nanos)
}
