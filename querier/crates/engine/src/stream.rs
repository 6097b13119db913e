//! What is declared of a stream: where its records have their time, and whether it ends.

use jiff::fmt::strtime;
use jiff::tz::TimeZone;
use querier_record::{Path, Value, time};
use querier_sql::{Item, Op, Statement};

use crate::Micros;
use crate::error::{Error, Result};
use crate::functions::Functions;
use crate::notice::Notices;
use crate::plan::Form;

/// What is declared of a stream; see [`Settings::stream`](crate::Settings::stream).
#[derive(Clone, Debug, Default)]
pub struct StreamSettings {
    pub(crate) timestamp: Option<Path>,
    pub(crate) format: TimeFormat,
    pub(crate) extent: Extent,
    /// What its rows are, if it is a table that changes.
    pub(crate) table: Option<Form>,
}

/// Whether a stream ends, which decides what a join makes of it, and when its records are late.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Extent {
    /// It may go on for ever. To join two such streams takes `WITHIN` or a window.
    #[default]
    Endless,
    /// It ends. A join with neither `WITHIN` nor a window reads it whole first, as a lookup.
    Ends,
    /// It ends, and none of its records is late unless the query states a `GRACE PERIOD`.
    File,
    /// It ends, and is a lookup in every join.
    Table,
}

#[derive(Clone, Debug, Default)]
pub(crate) enum TimeFormat {
    #[default]
    Any,
    /// A count since the epoch of units with this many nanoseconds.
    Epoch(i64),
    Pattern(String),
}

impl StreamSettings {
    /// The field that holds a record's event time, written as in a query: `ts`, `meta.time` or `@timestamp`.
    /// Without one, it is the time of the record's message, or else of its arrival.
    pub fn timestamp(self, field: &str) -> Result<Self> {
        let parsed =
            querier_sql::parse(&format!("SELECT {field}"), &Functions::default(), querier_sql::Limits::default());
        if let Ok(Statement::Select(query)) = parsed
            && let [Item::Column(_, value)] = &query.select.items[..]
            && let Op::Field { path, .. } = &value.op
            && value.span.end == "SELECT ".len() + field.len()
        {
            return Ok(Self { timestamp: Some(Path::new(path)), ..self });
        }
        Err(Error::Setting(format!(
            "{field:?} names no field; write it as in a query, such as meta.time or \"odd name\""
        )))
    }

    /// How that field spells its time: `s`, `ms`, `us` or `ns` since the epoch, or a `strftime` pattern.
    /// Without this, the usual spellings are all read, and a number's size tells its unit.
    pub fn timestamp_format(self, format: &str) -> Result<Self> {
        let format = match format {
            "s" => TimeFormat::Epoch(1_000_000_000),
            "ms" => TimeFormat::Epoch(1_000_000),
            "us" => TimeFormat::Epoch(1_000),
            "ns" => TimeFormat::Epoch(1),
            _ if format.contains('%') => TimeFormat::of_pattern(format)?,
            _ => {
                return Err(Error::Setting(format!(
                    "{format:?} is no time format; write s, ms, us, ns or a pattern such as %d.%m.%Y %H:%M"
                )));
            }
        };
        Ok(Self { format, ..self })
    }

    /// Whether the stream ends.
    #[must_use]
    pub fn extent(self, extent: Extent) -> Self {
        Self { extent, ..self }
    }

    /// A spreadsheet counts days, and those from 1982 to 2064 pass for seconds on the first day of 1970.
    pub(crate) fn doubt(&self, times: &[Option<Micros>], notices: &mut Notices) {
        if let (Some(field), TimeFormat::Any) = (&self.timestamp, &self.format)
            && let Some(30_000_000_000..60_000_000_000) = times.iter().flatten().next()
        {
            notices.add("spreadsheet", || {
                format!(
                    "`{field}` is read as seconds, and so is on 1 January 1970; if it is a spreadsheet's count of days, \
                     save it as a date, and if not, say --timestamp-format s"
                )
            });
        }
    }
}

impl TimeFormat {
    /// A pattern that cannot read a time that it has itself written would read none.
    fn of_pattern(pattern: &str) -> Result<Self> {
        /// 2024-11-23 22:33:44.123456, whose fields all have two digits or more.
        const SAMPLE: Micros = 1_732_401_224_123_456;
        let refuse = |reason: String| Error::Setting(format!("{pattern:?} is no time format: {reason}"));
        let sample = time::timestamp(SAMPLE).to_zoned_datetime(TimeZone::UTC);
        let written = strtime::format(pattern, &sample).map_err(|error| refuse(error.to_string()))?;
        strtime::parse(pattern, &written).map_err(|error| refuse(error.to_string()))?;
        let format = Self::Pattern(pattern.to_owned());
        match format.read(Value::Text(&written), &TimeZone::UTC) {
            Some(_) => Ok(format),
            None => Err(refuse("it must give a whole date, as %d.%m.%Y %H:%M does".into())),
        }
    }

    #[inline]
    pub(crate) fn read(&self, value: Value<'_>, zone: &TimeZone) -> Option<Micros> {
        match self {
            Self::Any => time::of_record(value, zone),
            Self::Epoch(unit_nanos) => time::from_epoch(value.number()?, *unit_nanos),
            Self::Pattern(pattern) => {
                let parts = match value {
                    Value::Text(text) => strtime::parse(pattern, text).ok()?,
                    _ => strtime::parse(pattern, value.to_string()).ok()?,
                };
                let instant = parts.to_timestamp().or_else(|_| zone.to_timestamp(parts.to_datetime()?)).ok()?;
                time::checked(instant.as_microsecond().into())
            }
        }
    }
}
