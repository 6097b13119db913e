//! Functions of times. Calendar fields are those of the query's time zone.

mod format;
mod part;
mod unit;

use jiff::Timestamp;
use jiff::civil::{Date, DateTime, Time};
use jiff::tz::{Offset, TimeZone};
use querier_record::{Number, Value, time};
use querier_sql::Arithmetic;

use super::prepared::{self, quoted};
use super::{About, Args, Function, Refusal, arithmetic, kernel};
use crate::Micros;
use crate::notice::{Fault, Outcome};
use format::{Reader, Writer};
use unit::Unit;

/// The operator that `EPOCH(a - b)` becomes. As a number, the difference of two times could be taken for a time.
pub(crate) const EPOCH_OF_DIFFERENCE: &str = "EPOCH OF -";

const SECOND: Micros = 1_000_000;
const DAY: Micros = 86_400 * SECOND;

/// Monday, 3 January 2000, so that buckets of weeks begin on Mondays.
const BUCKET_ORIGIN: Micros = 946_857_600 * SECOND;

const OUT_OF_RANGE: Fault<'static> = Fault::Other(std::borrow::Cow::Borrowed("overflow of the years 1 to 9999"));

pub(super) fn operators() -> Vec<Function> {
    vec![
        About::new("+ INTERVAL", "", "").prepared([2], |[name]| Unit::named(2, name), |unit, args| unit.add(args)),
        About::new(EPOCH_OF_DIFFERENCE, "", "").body(epoch_of_difference),
        About::new("AT TIME ZONE", "", "").prepared([1], |[name]| zone(1, name), |zone, args| at_zone(zone, args, 0)),
    ]
}

pub(super) fn all() -> Vec<Function> {
    [making(), calendar(), part::all()].into_iter().flatten().collect()
}

/// Times from the clock, text and numbers, and back.
fn making() -> Vec<Function> {
    vec![
        About::new("NOW", "", "The time at which the record is read. Also `NOW` and `CURRENT_TIMESTAMP`.")
            .example("NOW() > '2020-01-01'", "true")
            .body(|args| give_time(args.scope.now.into()))
            .volatile(),
        About::new("TODAY", "", "The start of this day. Also `CURRENT_DATE`.")
            .example("TODAY() <= NOW()", "true")
            .body(|args| give_day(wall_clock(args.scope.now, args.zone()).date(), args))
            .volatile(),
        About::new(
            "TO_TIMESTAMP",
            "value[, format]",
            "The time that text or an epoch number names; with a format, as `STRPTIME`.",
        )
        .aliases(&["FROM_UNIXTIME"])
        .example("TO_TIMESTAMP(1767225600)", r#""2026-01-01T00:00:00Z""#)
        .prepared([1], Reader::of_format, |reader, args| {
            if args.len() > 1 { reader.read(args) } else { args.time(0) }.map(Value::Time)
        }),
        About::new("STRPTIME", "text, format", "The time that text in this format names.")
            .example("STRPTIME('31.01.2026 12:30', '%d.%m.%Y %H:%M')", r#""2026-01-31T12:30:00Z""#)
            .prepared([1], Reader::of_format, |reader, args| reader.read(args).map(Value::Time)),
        About::new("TRY_STRPTIME", "text, format", "As `STRPTIME`, with no notice for text that does not fit.")
            .example("TRY_STRPTIME('soon', '%Y')", "null")
            .prepared([1], Reader::of_format, |reader, args| reader.read(args).map(Value::Time).or(Err(Fault::Null))),
        About::new("STRFTIME", "time, format", "The time as text in this format.")
            .example("STRFTIME('2026-01-31T12:30:00Z', '%a %-d %b, %H:%M')", r#""Sat 31 Jan, 12:30""#)
            .bind(|constants| match *constants {
                // DuckDB also takes the format first, as SQLite does.
                [Some(Value::Text(format)), None] if format.contains('%') => {
                    let writer = Writer::new([format]).map_err(|refusal| Refusal { argument: 0, ..refusal })?;
                    Ok(kernel(move |columns, call| call.each(&columns[1..], |args| writer.write(args))))
                }
                _ => prepared::bind(constants, [1], Writer::new, Writer::write),
            }),
        About::new(
            "UNIXTIMESTAMP",
            "[time[, pattern]]",
            "The whole epoch seconds of now, of a time, or of text or digits in a Java pattern.",
        )
        .example("UNIXTIMESTAMP('05/11/2023 17:45', 'dd/MM/yyyy HH:mm')", "1699206300")
        .prepared([1], Reader::of_java_pattern, |reader, args| {
            let micros = match args.len() {
                0 => args.scope.now,
                1 => args.time(0).or_else(|fault| format::unpadded(args).ok_or(fault))?,
                _ => reader.read(args)?,
            };
            Ok(Value::Int(micros.div_euclid(SECOND)))
        })
        .volatile(),
        About::new("EPOCH_MS", "value", "A time's nearest epoch millisecond; of a number, the time with that many.")
            .example("EPOCH_MS('1970-01-01T00:00:02Z')", "2000")
            .body(|args| match args.any(0).number().filter(|_| !matches!(args.any(0), Value::Time(_))) {
                Some(millis) => time::from_epoch(millis, 1_000_000).map(Value::Time).ok_or(OUT_OF_RANGE),
                None => args.time(0).map(|micros| Value::Int((micros + 500 * micros.signum()) / 1000)),
            }),
        About::new("EPOCH_US", "time", "The time's epoch microseconds.")
            .example("EPOCH_US('1970-01-01T00:00:02Z')", "2000000")
            .body(|args| args.time(0).map(Value::Int)),
        About::new("MAKE_DATE", "year, month, day", "The start of that day.")
            .example("MAKE_DATE(2026, 2, 28)", r#""2026-02-28T00:00:00Z""#)
            .body(|args| give_day(date(args)?, args)),
        About::new("MAKE_TIMESTAMP", "year, month, day, hour, minute, seconds", "The time with these fields.")
            .example("MAKE_TIMESTAMP(2026, 2, 28, 9, 5, 1.5)", r#""2026-02-28T09:05:01.5Z""#)
            .body(|args| {
                let micros = (args.float(5)? * SECOND as f64).round() as i64;
                let nanos = i32::try_from(micros % SECOND * 1000).unwrap_or(-1);
                let time =
                    Time::new(field(args.integer(3)?)?, field(args.integer(4)?)?, field(micros / SECOND)?, nanos);
                instant(date(args)?.to_datetime(time.map_err(|_| no_such_time())?), args.zone()).map(Value::Time)
            }),
    ]
}

fn calendar() -> Vec<Function> {
    let unit = |[name]: [&str; 1]| Unit::named(0, name);
    vec![
        About::new("DATE", "time", "The start of the time's day.")
            .example("DATE('2026-01-31 12:30:00')", r#""2026-01-31T00:00:00Z""#)
            .body(|args| give_day(wall_clock(args.time(0)?, args.zone()).date(), args)),
        About::new("LAST_DAY", "time", "The start of the last day of the time's month.")
            .example("LAST_DAY('2028-02-03')", r#""2028-02-29T00:00:00Z""#)
            .body(|args| give_day(wall_clock(args.time(0)?, args.zone()).date().last_of_month(), args)),
        About::new("DATE_TRUNC", "unit, time", "The start of the time's minute, hour, day, week, or other unit.")
            .aliases(&["DATETRUNC"])
            .example("DATE_TRUNC('hour', '2026-01-31 12:30:00')", r#""2026-01-31T12:00:00Z""#)
            .prepared([0], unit, |unit, args| unit.truncate(args.time(1)?, args.zone())),
        About::new("DATE_DIFF", "unit, start, end", "How many starts of the unit lie after one time, up to another.")
            .aliases(&["DATEDIFF"])
            .example("DATE_DIFF('day', '2026-01-31 23:00:00', '2026-02-01 01:00:00')", "1")
            .prepared([0], unit, |unit, args| Ok(Value::Int(unit.crossed(args.time(1)?, args.time(2)?, args.zone())))),
        About::new("DATE_SUB", "unit, start, end", "How many whole units lie between two times.")
            .aliases(&["DATESUB"])
            .example("DATE_SUB('day', '2026-01-31 23:00:00', '2026-02-01 01:00:00')", "0")
            .prepared([0], unit, |unit, args| Ok(Value::Int(unit.whole(args.time(1)?, args.time(2)?, args.zone())))),
        About::new(
            "TIME_BUCKET",
            "interval, time[, origin]",
            "The start of the time's bucket. Buckets are counted from Monday, 2000-01-03, or from the origin.",
        )
        .example("TIME_BUCKET(INTERVAL 15 MINUTES, '2026-01-31 12:40:00')", r#""2026-01-31T12:30:00Z""#)
        .bind(|constants| match constants[0] {
            Some(width) if !width.is_null() && width.number().is_none_or(|width| width.to_float() <= 0.0) => {
                Err(Refusal::new(0, "expected an interval above 0").help("write it like INTERVAL 5 MINUTES"))
            }
            _ => Ok(kernel(|columns, call| call.each(columns, bucket))),
        }),
        About::new("TIMEZONE", "zone, time", "The same as `time AT TIME ZONE zone`.")
            .example("HOUR(TIMEZONE('Asia/Tokyo', '2026-01-31T12:00:00Z'))", "21")
            .prepared([0], |[name]| zone(0, name), |zone, args| at_zone(zone, args, 1)),
    ]
}

/// The seconds between two times. A time less a number is a time, and gives its own.
fn epoch_of_difference<'a>(args: Args<'_, 'a>) -> Outcome<'a> {
    let micros = if matches!(args.any(1), Value::Time(_)) || args.any(1).number().is_none() {
        args.time(0)? - args.time(1)?
    } else {
        time::of_record(arithmetic::general(Arithmetic::Subtract, args)?, args.zone()).ok_or(OUT_OF_RANGE)?
    };
    Ok(Value::Float(micros as f64 / SECOND as f64))
}

fn wall_clock(micros: Micros, zone: &TimeZone) -> DateTime {
    zone.to_datetime(time::timestamp(micros))
}

/// The microseconds since 1970 on the wall clock, as if it had never been set forward or back.
fn local(micros: Micros, zone: &TimeZone) -> Micros {
    micros + Micros::from(zone.to_offset(time::timestamp(micros)).seconds()) * SECOND
}

/// The inverse of [`local`].
fn from_local(local: i128, zone: &TimeZone) -> Outcome<'static> {
    let as_utc = i64::try_from(local).ok().and_then(|local| Timestamp::from_microsecond(local).ok());
    instant(Offset::UTC.to_datetime(as_utc.ok_or(OUT_OF_RANGE)?), zone).map(Value::Time)
}

/// A reading that the clock skipped is moved on, and of one that it showed twice, the first is taken.
fn instant(wall_clock: DateTime, zone: &TimeZone) -> Outcome<'static, Micros> {
    let instant = zone.to_timestamp(wall_clock).ok();
    instant.and_then(|instant| time::checked(instant.as_nanosecond().div_euclid(1000))).ok_or(OUT_OF_RANGE)
}

fn give_time(micros: i128) -> Outcome<'static> {
    time::checked(micros).map(Value::Time).ok_or(OUT_OF_RANGE)
}

fn give_day<'a>(date: Date, args: Args<'_, 'a>) -> Outcome<'a> {
    instant(date.into(), args.zone()).map(Value::Time)
}

fn no_such_time() -> Fault<'static> {
    Fault::other("there is no such day or time of day")
}

fn field<T: TryFrom<i64>>(integer: i64) -> Outcome<'static, T> {
    T::try_from(integer).map_err(|_| no_such_time())
}

fn date<'a>(args: Args<'_, 'a>) -> Outcome<'a, Date> {
    Date::new(field(args.integer(0)?)?, field(args.integer(1)?)?, field(args.integer(2)?)?).map_err(|_| no_such_time())
}

fn zone(argument: usize, name: &str) -> Result<TimeZone, Refusal> {
    let offset = || jiff::fmt::strtime::parse("%:::z", name).ok()?.offset().map(TimeZone::fixed);
    TimeZone::get(name).ok().or_else(offset).ok_or_else(|| {
        Refusal::new(argument, format!("unknown time zone {}", quoted(name)))
            .help("write a name such as 'Europe/Oslo' or 'UTC', or an offset such as '+05:30'")
    })
}

/// Text that names no zone is read in this one. Any other time becomes what the clocks there showed.
fn at_zone<'a>(zone: &TimeZone, args: Args<'_, 'a>, index: usize) -> Outcome<'a> {
    if let Value::Text(text) = args.any(index)
        && text.trim().parse::<Timestamp>().is_err()
        && text.trim().parse::<DateTime>().is_ok()
        && let Some(micros) = time::parse(text, zone)
    {
        return Ok(Value::Time(micros));
    }
    from_local(local(args.time(index)?, zone).into(), args.zone())
}

/// Buckets of whole days follow the calendar.
fn bucket<'a>(args: Args<'_, 'a>) -> Outcome<'a> {
    let width = Number::Float((args.float(0)? * 1000.0).round()).to_exact_integer().filter(|&width| width > 0);
    let width = width.ok_or(Fault::Expected("an interval above 0", args.any(0)))?;
    let (time, origin, zone) = (args.time(1)?, args.optional(2, Args::time)?, args.zone());
    let start = |time: Micros, origin: Option<Micros>| {
        i128::from(time) - i128::from(time - origin.unwrap_or(BUCKET_ORIGIN)).rem_euclid(width)
    };
    if width % i128::from(DAY) == 0 {
        from_local(start(local(time, zone), origin.map(|origin| local(origin, zone))), zone)
    } else {
        give_time(start(time, origin))
    }
}
