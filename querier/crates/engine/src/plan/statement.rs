//! What a statement asks of its host: a command to carry out, or a stretch of the past to feed it.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use querier_record::{Arena, Spelling, json, time};
use querier_sql::{Command, Emit, Error, Moment, Past, Query, Span, Statement};

use super::compile::Names;
use super::level::{Planner, Result};
use super::{Plan, StreamName, explain};
use crate::Settings;
use crate::error::{self, SqlError};
use crate::expr::{Frame, Scope, Selection};
use crate::notice::Faults;

/// The parts of a statement that its operators know nothing of.
#[derive(Default)]
pub(crate) struct Asked {
    command: Option<Box<Command>>,
    values: Vec<Vec<String>>,
    past: Option<Box<Past>>,
    emits_changes: bool,
    /// Whether it is a `DESCRIBE` of the plan's only source.
    pub(super) describes: bool,
}

/// Where `SINCE` starts a query, or `UNTIL` ends it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bound {
    /// The oldest record that is kept.
    Earliest,
    /// The end of the stream as the query starts.
    Now,
    /// This time.
    At(SystemTime),
}

impl Asked {
    pub(super) fn by(query: &Query, settings: &Settings) -> Result<Self> {
        if let Some(past) = &query.span_of_time {
            check_times(past, settings)?;
        }
        let past = query.span_of_time.clone().map(Box::new);
        Ok(Self { past, emits_changes: query.select.emit == Emit::Changes, ..Self::default() })
    }
}

/// The plan of a command, which reads nothing and cannot run.
pub(super) fn command(command: Command, text: &str, settings: &Settings) -> Result<Plan> {
    let mut planner = Planner::new(text, settings);
    let values = match &command {
        Command::InsertValues { rows, .. } => {
            rows.iter().map(|row| row.iter().map(|value| planner.json_of(value)).collect()).collect::<Result<_>>()?
        }
        _ => Vec::new(),
    };
    let whole = querier_sql::split(text)?.first().copied().unwrap_or_default();
    let refusal = Error::new("this statement needs a backend, which keeps streams, tables and queries", whole)
        .help("submit it to one, such as `querier serve`");
    Ok(Plan {
        asked: Asked { command: Some(Box::new(command)), values, ..Asked::default() },
        unrunnable: Some(refusal),
        ..Plan::idle(text, settings)
    })
}

impl Plan {
    /// The command, if the statement is one. Only a backend can carry it out, so [`check`](Self::check) fails.
    pub fn command(&self) -> Option<&Command> {
        self.asked.command.as_deref()
    }

    /// The rows of `INSERT … VALUES`, with each value as JSON.
    pub fn values(&self) -> &[Vec<String>] {
        &self.asked.values
    }

    /// The stream of a `DESCRIBE`.
    pub fn described(&self) -> Option<&StreamName> {
        self.streams().next().filter(|_| self.asked.describes)
    }

    /// `SINCE` and any `UNTIL`, for a query that starts `now`. It is for the host to feed it those records.
    pub fn past(&self, now: SystemTime) -> Option<(Bound, Option<Bound>)> {
        let Past { since, until, .. } = self.asked.past.as_deref()?;
        let bound = |moment: &Moment| {
            let time = match moment {
                Moment::Earliest => None,
                Moment::Now => return Bound::Now,
                Moment::Ago(duration) => now.checked_sub(*duration),
                Moment::At(text) => instant(text, &self.settings),
            };
            time.map_or(Bound::Earliest, Bound::At)
        };
        Some((since.as_ref().map_or(Bound::Now, bound), until.as_ref().map(bound)))
    }

    /// Like [`check`](Self::check), for a host that keeps no records and so has no past to give.
    pub fn check_live(&self) -> std::result::Result<(), SqlError> {
        self.check()?;
        self.asked.past.as_ref().map_or(Ok(()), |past| {
            Err(self.mistake(
                past.span,
                "SINCE and UNTIL need a backend, and a stream whose records are kept",
                "here a query reads its input from where that begins; choose times with WHERE",
            ))
        })
    }

    /// Whether its outermost level has `EMIT CHANGES`.
    pub fn emits_changes(&self) -> bool {
        self.asked.emits_changes
    }

    /// The checked query, if the statement is a `SELECT`. It is seldom asked for, so it is parsed again.
    pub fn checked(&self) -> Option<Query> {
        match querier_sql::parse(&self.text, &self.settings.functions, self.settings.statement) {
            Ok(Statement::Select(query)) => Some(query),
            _ => None,
        }
    }

    /// What `EXPLAIN` of its query gives, as JSON Lines. A statement that is no query has no steps.
    pub fn explain(&self) -> String {
        self.checked().and_then(|query| explain::explain(&query, self).answer).unwrap_or_default()
    }

    /// A mistake at a place in the statement. An empty `help` is none.
    pub fn mistake(&self, span: Span, message: impl Into<String>, help: impl Into<String>) -> SqlError {
        let help = Some(help.into()).filter(|help| !help.is_empty());
        SqlError::new(Error { message: message.into(), help, span }, &self.text)
    }
}

impl Planner<'_> {
    /// A constant's value. What would be null with a notice in a query is a mistake here, since it would be stored.
    fn json_of(&mut self, value: &querier_sql::Expr) -> Result<String> {
        let expr = self.compile(value, &Names::default(), Spelling::Kept)?;
        if expr.identity.is_none() {
            return Err(Error::new("VALUES takes constants, and this value changes from call to call", value.span)
                .help("write the value itself; a record has the time of its arrival as ROWTIME"));
        }
        let (arena, mut written) = (Arena::new(), String::new());
        let faults = error::contain(|| {
            let scope = Scope::new(&arena, self.settings, 0);
            json::write(&mut written, expr.eval(&Frame::of_columns(Vec::new()), Selection::All(1), &scope).get(0));
            scope.finish()
        });
        match faults.map_or_else(|error| Some((value.span, error.to_string())), Faults::first) {
            Some((span, reason)) => Err(Error::new(format!("this value cannot be computed: {reason}"), span)),
            None => Ok(written),
        }
    }
}

fn check_times(past: &Past, settings: &Settings) -> Result<()> {
    let read = |clause: &str, moment: &Option<Moment>| match moment {
        Some(Moment::At(text)) => instant(text, settings).map(Some).ok_or_else(|| {
            Error::new(format!("the text after {clause} is not a time"), past.span)
                .help("write it like '2026-01-31T12:00:00Z', '2026-01-31 12:00:00' or 1 HOUR AGO")
        }),
        _ => Ok(None),
    };
    match (read("SINCE", &past.since)?, read("UNTIL", &past.until)?) {
        (Some(since), Some(until)) if since >= until => {
            Err(Error::new("the query would end before it starts", past.span).help("SINCE takes the earlier time"))
        }
        _ => Ok(()),
    }
}

fn instant(text: &str, settings: &Settings) -> Option<SystemTime> {
    let micros = time::parse(text, &settings.zone)?;
    let distance = Duration::from_micros(micros.unsigned_abs());
    if micros < 0 { UNIX_EPOCH.checked_sub(distance) } else { UNIX_EPOCH.checked_add(distance) }
}
