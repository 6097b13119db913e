//! The fields of a time.

use jiff::civil::DateTime;
use querier_record::Value;

use super::{SECOND, local, wall_clock};
use crate::functions::prepared::choose;
use crate::functions::{About, Args, Function};
use crate::notice::Outcome;

#[derive(Clone, Copy)]
enum Part {
    Field(fn(DateTime) -> i64),
    Epoch,
    /// The zone's seconds east of UTC.
    Offset,
}

const YEAR: Part = Part::Field(|time| time.year().into());
const ISO_YEAR: Part = Part::Field(|time| time.iso_week_date().year().into());
const QUARTER: Part = Part::Field(|time| i64::from(time.month() + 2) / 3);
const MONTH: Part = Part::Field(|time| time.month().into());
const WEEK: Part = Part::Field(|time| time.iso_week_date().week().into());
const DAY: Part = Part::Field(|time| time.day().into());
const WEEKDAY: Part = Part::Field(|time| time.weekday().to_sunday_zero_offset().into());
const ISO_WEEKDAY: Part = Part::Field(|time| time.weekday().to_monday_one_offset().into());
const DAY_OF_YEAR: Part = Part::Field(|time| time.day_of_year().into());
const HOUR: Part = Part::Field(|time| time.hour().into());
const MINUTE: Part = Part::Field(|time| time.minute().into());
const SECONDS: Part = Part::Field(|time| time.second().into());
const MILLISECOND: Part = Part::Field(|time| micros_of_minute(time) / 1000);
const MICROSECOND: Part = Part::Field(micros_of_minute);

const PARTS: &[(&[&str], Part)] = &[
    (&["year", "years", "y", "yr"], YEAR),
    (&["isoyear"], ISO_YEAR),
    (&["quarter", "quarters"], QUARTER),
    (&["month", "months", "mon"], MONTH),
    (&["week", "weeks", "w", "weekofyear"], WEEK),
    (&["day", "days", "d", "dayofmonth"], DAY),
    (&["dow", "dayofweek", "weekday"], WEEKDAY),
    (&["isodow"], ISO_WEEKDAY),
    (&["doy", "dayofyear"], DAY_OF_YEAR),
    (&["hour", "hours", "h", "hr"], HOUR),
    (&["minute", "minutes", "m", "min"], MINUTE),
    (&["second", "seconds", "s", "sec"], SECONDS),
    (&["millisecond", "milliseconds", "ms"], MILLISECOND),
    (&["microsecond", "microseconds", "us"], MICROSECOND),
    (&["decade", "decades"], Part::Field(|time| i64::from(time.year()) / 10)),
    (&["century", "centuries"], Part::Field(|time| (i64::from(time.year()) + 99) / 100)),
    (&["epoch"], Part::Epoch),
    (&["timezone"], Part::Offset),
];

pub(super) fn all() -> Vec<Function> {
    let of_time = |name, help| About::new(name, "time", help);
    vec![
        About::new("DATE_PART", "part, time", "A field of the time, by name. Also `EXTRACT(part FROM time)`.")
            .aliases(&["DATEPART"])
            .example("DATE_PART('dow', '2026-01-31')", "6")
            .prepared([0], |[name]| choose(0, "part of a time", name, PARTS), |part, args| part.of(args, 1)),
        of_time("YEAR", "The year.").example("YEAR('2026-01-31')", "2026").part(YEAR),
        of_time("ISOYEAR", "The year of the ISO week.").example("ISOYEAR('2027-01-01')", "2026").part(ISO_YEAR),
        of_time("QUARTER", "The quarter, from 1 to 4.").example("QUARTER('2026-05-01')", "2").part(QUARTER),
        of_time("MONTH", "The month, from 1 to 12.").example("MONTH('2026-01-31')", "1").part(MONTH),
        of_time("WEEK", "The ISO week.").aliases(&["WEEKOFYEAR"]).example("WEEK('2026-01-31')", "5").part(WEEK),
        of_time("DAY", "The day of the month.").aliases(&["DAYOFMONTH"]).example("DAY('2026-01-31')", "31").part(DAY),
        of_time("DAYOFWEEK", "The day of the week, from 0 for Sunday.")
            .aliases(&["WEEKDAY"])
            .example("DAYOFWEEK('2026-02-01')", "0")
            .part(WEEKDAY),
        of_time("ISODOW", "The day of the week, from 1 for Monday.")
            .example("ISODOW('2026-02-01')", "7")
            .part(ISO_WEEKDAY),
        of_time("DAYOFYEAR", "The day of the year, from 1.").example("DAYOFYEAR('2026-02-01')", "32").part(DAY_OF_YEAR),
        of_time("HOUR", "The hour, from 0 to 23.").example("HOUR('2026-01-31 12:30:05')", "12").part(HOUR),
        of_time("MINUTE", "The minute.").example("MINUTE('2026-01-31 12:30:05')", "30").part(MINUTE),
        of_time("SECOND", "The whole second.").example("SECOND('2026-01-31 12:30:05.5')", "5").part(SECONDS),
        of_time("MILLISECOND", "The milliseconds since the start of the minute.")
            .example("MILLISECOND('2026-01-31 12:30:05.5')", "5500")
            .part(MILLISECOND),
        of_time("MICROSECOND", "The microseconds since the start of the minute.")
            .example("MICROSECOND('2026-01-31 12:30:05.5')", "5500000")
            .part(MICROSECOND),
        of_time(
            "EPOCH",
            "The seconds since 1970, with their fraction. `EPOCH(a - b)` is the seconds between two times.",
        )
        .example("EPOCH('1970-01-01T00:01:00.5Z')", "60.5")
        .part(Part::Epoch),
        of_time("DAYNAME", "The day of the week, in English.")
            .example("DAYNAME('2026-01-31')", r#""Saturday""#)
            .body(|args| name(args, "%A")),
        of_time("MONTHNAME", "The month, in English.")
            .example("MONTHNAME('2026-01-31')", r#""January""#)
            .body(|args| name(args, "%B")),
    ]
}

impl About {
    fn part(self, part: Part) -> Function {
        self.body(move |args| part.of(args, 0))
    }
}

impl Part {
    fn of<'a>(self, args: Args<'_, 'a>, index: usize) -> Outcome<'a> {
        let time = args.time(index)?;
        Ok(match self {
            Self::Field(field) => Value::Int(field(wall_clock(time, args.zone()))),
            Self::Epoch => Value::Float(time as f64 / SECOND as f64),
            Self::Offset => Value::Int((local(time, args.zone()) - time) / SECOND),
        })
    }
}

fn micros_of_minute(time: DateTime) -> i64 {
    i64::from(time.second()) * SECOND + i64::from(time.subsec_nanosecond()) / 1000
}

fn name<'a>(args: Args<'_, 'a>, format: &str) -> Outcome<'a> {
    args.give_text(&wall_clock(args.time(0)?, args.zone()).strftime(format).to_string())
}
