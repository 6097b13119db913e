//! What queries run under.

use std::collections::HashMap;
use std::sync::Arc;

use jiff::tz::TimeZone;
use querier_record::Limits;

use crate::error::{Error, Result};
use crate::functions::{Functions, ScalarFunction};
use crate::memory::Budget;
use crate::{FunctionHelp, RateLimit, StreamName, StreamSettings};

/// The limits, time zone and functions that queries run under. Clones share one memory budget.
#[derive(Clone, Debug)]
pub struct Settings {
    pub(crate) zone: TimeZone,
    pub(crate) budget: Arc<Budget>,
    pub(crate) rate_limit: Option<RateLimit>,
    pub(crate) functions: Functions,
    pub(crate) statement: querier_sql::Limits,
    pub(crate) record: Limits,
    streams: Arc<HashMap<String, StreamSettings>>,
    other_streams: StreamSettings,
}

impl Default for Settings {
    /// UTC, no rate limit, the default limits, and a budget of half the memory that the machine or container has.
    fn default() -> Self {
        Self {
            zone: TimeZone::UTC,
            budget: Budget::half_of_the_machine(),
            rate_limit: None,
            functions: Functions::default(),
            statement: querier_sql::Limits::default(),
            record: Limits::default(),
            streams: Arc::default(),
            other_streams: StreamSettings::default(),
        }
    }
}

impl Settings {
    /// The most bytes that the state of all the queries may take. Past it, the query that grew fails.
    #[must_use]
    pub fn memory(self, bytes: usize) -> Self {
        Self { budget: Budget::new(bytes), ..self }
    }

    /// The zone of times that name none, and in which days begin: an IANA name such as `Europe/Oslo`.
    pub fn time_zone(self, name: &str) -> Result<Self> {
        let unknown =
            |_| Error::Setting(format!("unknown time zone {name:?}; write a name such as Europe/Oslo or UTC"));
        Ok(Self { zone: TimeZone::get(name).map_err(unknown)?, ..self })
    }

    /// Declares where the stream with this name has its event time, and whether it ends.
    #[must_use]
    pub fn stream(mut self, name: impl Into<String>, declared: StreamSettings) -> Self {
        Arc::make_mut(&mut self.streams).insert(name.into(), declared);
        self
    }

    /// Declares the same of the default stream, and of every other that has no declaration of its own.
    #[must_use]
    pub fn other_streams(self, declared: StreamSettings) -> Self {
        Self { other_streams: declared, ..self }
    }

    pub(crate) fn of_stream(&self, stream: &StreamName) -> &StreamSettings {
        match stream {
            StreamName::Named(name) | StreamName::Location(name) => {
                self.streams.get(name).unwrap_or(&self.other_streams)
            }
            StreamName::Default => &self.other_streams,
        }
    }

    /// Ends a query that gives results faster than this.
    #[must_use]
    pub fn rate_limit(self, limit: RateLimit) -> Self {
        Self { rate_limit: Some(limit), ..self }
    }

    /// Lets queries call a function. Its name must be new.
    pub fn function(mut self, function: ScalarFunction) -> Result<Self> {
        self.functions.register(function)?;
        Ok(self)
    }

    /// The longest record, in bytes: 16 MiB by default, and at most 1 GiB.
    pub fn max_record_size(mut self, bytes: usize) -> Result<Self> {
        self.record.bytes = at_most(bytes, Limits::MOST.bytes, "a record's bytes")?;
        Ok(self)
    }

    /// The deepest record: 256 by default, and at most 1,024.
    pub fn max_record_depth(mut self, depth: usize) -> Result<Self> {
        self.record.depth = at_most(depth, Limits::MOST.depth, "a record's depth")?;
        Ok(self)
    }

    /// The longest statement, in bytes: 1 MiB by default, and at most 1 GiB.
    pub fn max_statement_size(mut self, bytes: usize) -> Result<Self> {
        self.statement.bytes = at_most(bytes, 1 << 30, "a statement's bytes")?;
        Ok(self)
    }

    /// The deepest statement: 200 by default, and at most 400, since nesting uses the stack.
    pub fn max_statement_depth(mut self, depth: usize) -> Result<Self> {
        self.statement.depth = at_most(depth, 400, "a statement's depth")?;
        Ok(self)
    }

    /// The longest record, in bytes.
    pub fn record_size_limit(&self) -> usize {
        self.record.bytes
    }

    /// The bytes that the state of the running queries takes now.
    pub fn memory_used(&self) -> usize {
        self.budget.used()
    }

    /// Every function and aggregate that a query may call, by name.
    pub fn functions(&self) -> Vec<FunctionHelp> {
        self.functions.help()
    }
}

fn at_most(value: usize, most: usize, what: &str) -> Result<usize> {
    if (1..=most).contains(&value) {
        return Ok(value);
    }
    Err(Error::Setting(format!("the limit on {what} must be from 1 to {most}, and is {value}")))
}
