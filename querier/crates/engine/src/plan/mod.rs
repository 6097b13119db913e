//! A checked query as the work to do: a [`Map`] for each block of its source, and then a chain of operators.

mod compile;
mod describe;
mod epoch;
mod event_time;
mod explain;
mod fit;
mod form;
mod grouping;
mod join;
mod joined;
mod level;
mod look;
mod persistent;
mod pushdown;
mod reading;
mod spread;
mod statement;
mod tables;
mod whole;

use std::sync::Arc;
use std::time::Duration;

use querier_record::Path;
use querier_sql::{Pseudo, Span, Statement, Windowing};

pub(crate) use self::fit::fits;
pub(crate) use self::form::Form;
pub use self::form::ResultType;
pub use self::look::Look;
pub(crate) use self::persistent::Persistent;
use self::statement::Asked;
pub use self::statement::Bound;
use crate::error::{Result, SqlError};
use crate::expr::Expr;
use crate::operator::{Map, Operator};
use crate::{Micros, Query, Settings};

/// All that is known of a query before it runs.
pub struct Plan {
    pub(crate) text: String,
    pub(crate) settings: Settings,
    pub(crate) sources: Vec<Source>,
    pub(crate) operators: Vec<Box<dyn Operator>>,
    /// The name of each column, unless a `*` makes them depend on the records.
    pub(crate) columns: Option<Vec<String>>,
    pub(crate) duration: Option<Duration>,
    pub(crate) windowing: Option<Windowing>,
    /// Whether rows wait for their window to close.
    pub(crate) holds_rows: bool,
    pub(crate) stops_early: bool,
    /// The whole result as JSON Lines, for a statement that reads no records.
    pub(crate) answer: Option<String>,
    /// Why it cannot run on the streams as they are declared. A client, which knows no declarations, still sends it.
    pub(crate) unrunnable: Option<querier_sql::Error>,
    pub(crate) asked: Asked,
    pub(crate) form: Form,
    pub(crate) persistent: Option<Box<Persistent>>,
}

/// One stream that a query reads.
pub(crate) struct Source {
    pub(crate) stream: StreamName,
    pub(crate) span: Span,
    /// What is done to each block, on any thread.
    pub(crate) head: Map,
    /// The fields that are read, each with the place where it is first named.
    pub(crate) paths: Vec<(Path, Span)>,
    pub(crate) role: Role,
    /// A record's event time, if the query needs it. The head's rows then end in a [`Stamp`](crate::event::Stamp).
    pub(crate) time: Option<Expr>,
    /// The operator that its rows go to.
    pub(crate) entry: usize,
    /// Whether it is a table, whose records are changes.
    pub(crate) is_table: bool,
}

impl Source {
    /// The filter that the index may stand in for. A source with event time sees every record, since each moves time,
    /// and so does a table, since each replaces a row.
    pub(crate) fn indexable_filter(&self) -> Option<&Expr> {
        self.head.first_filter().filter(|_| self.time.is_none() && !self.is_table)
    }
}

/// What a source's time and its end mean to its query.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Plain,
    /// It is read whole before any other source's rows pass.
    Lookup,
    /// Its event time closes windows, after the grace. With no grace, only its end does.
    Timed {
        grace: Option<Micros>,
    },
    /// It is joined by `WINDOWING`. If it `aligns`, the sources' rows are first put in the order of their times.
    Windowed {
        aligns: bool,
    },
}

/// How a query names a stream.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum StreamName {
    /// `STREAM`, or no `FROM`.
    Default,
    /// By its name.
    Named(String),
    /// A file or a URL, in quotes.
    Location(String),
}

impl StreamName {
    /// The name or the location, as it is written.
    pub fn name(&self) -> Option<&str> {
        match self {
            Self::Named(name) | Self::Location(name) => Some(name),
            Self::Default => None,
        }
    }
}

impl Plan {
    pub(crate) fn new(text: &str, settings: &Settings) -> Result<Self, SqlError> {
        let plan = |statement| match statement {
            Statement::Select(query) => whole::plan(&query, text, settings),
            Statement::Explain(query) => Ok(explain::explain(&query, &whole::plan(&query, text, settings)?)),
            Statement::ShowFunctions => Ok(explain::functions(text, settings)),
            Statement::Describe(source) => describe::plan(&source, text, settings),
            Statement::Command(command) => statement::command(command, text, settings),
        };
        let parsed = querier_sql::parse(text, &settings.functions, settings.statement);
        parsed.and_then(plan).map_err(|error| SqlError::new(error, text))
    }

    /// A plan that reads nothing and gives nothing.
    fn idle(text: &str, settings: &Settings) -> Self {
        Self {
            text: text.to_owned(),
            settings: settings.clone(),
            sources: Vec::new(),
            operators: Vec::new(),
            columns: None,
            duration: None,
            windowing: None,
            holds_rows: false,
            stops_early: true,
            answer: None,
            unrunnable: None,
            asked: Asked::default(),
            form: Form::default(),
            persistent: None,
        }
    }

    /// The plan of a query.
    pub fn of(query: &Query) -> &Arc<Self> {
        &query.0
    }

    /// The streams that it reads. A source's number is its place here.
    pub fn streams(&self) -> impl Iterator<Item = &StreamName> {
        self.sources.iter().map(|source| &source.stream)
    }

    /// What its rows are.
    pub fn result_type(&self) -> ResultType {
        self.form.result
    }

    /// For each part of a table's key but the window: the column that shows it, if one does.
    pub fn key_columns(&self) -> &[Option<String>] {
        &self.form.key_columns
    }

    /// Whether it has one source, whose time means nothing to it.
    #[inline]
    pub fn is_plain(&self) -> bool {
        matches!(self.sources[..], [] | [Source { role: Role::Plain, .. }])
    }

    /// Whether it joins files with no grace, and so keeps each one's rows until the others have ended.
    pub fn joins_whole_files(&self) -> bool {
        self.sources.len() > 1 && self.sources.iter().all(|source| source.role == Role::Timed { grace: None })
    }

    /// Whether each record's rows are results at once, and depend on no other record.
    pub fn is_stateless(&self) -> bool {
        self.is_plain() && self.operators.len() <= 1
    }

    /// Whether a duration, or a `LIMIT` on rows as they come, ends it amid its input.
    pub fn stops_early(&self) -> bool {
        self.stops_early
    }

    /// Whether what is declared of its streams could change it.
    pub fn needs_declarations(&self) -> bool {
        self.reads(Pseudo::Time) || !self.is_plain()
    }

    /// Whether it can run on the streams as they are declared.
    pub fn check(&self) -> Result<(), SqlError> {
        self.unrunnable.clone().map_or(Ok(()), |error| Err(SqlError::new(error, &self.text)))
    }

    /// A mistake at the place where a source is named.
    pub fn mistake_at(&self, source: usize, message: String, help: String) -> SqlError {
        self.mistake(self.sources[source].span, message, help)
    }
}
