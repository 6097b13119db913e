//! A checked query as the work to do: a [`Map`] for each block of its source, and then a chain of operators.

mod compile;
mod explain;
mod grouping;
mod level;

use std::sync::Arc;
use std::time::Duration;

use querier_record::Path;
use querier_sql::{Span, Statement, Windowing};

use crate::error::{Result, SqlError};
use crate::operator::{Map, Operator};
use crate::{Query, Settings};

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
    /// The whole result as JSON Lines, for a statement that reads no records.
    pub(crate) answer: Option<String>,
}

/// One stream that a query reads.
pub(crate) struct Source {
    pub(crate) stream: StreamName,
    pub(crate) span: Span,
    /// What is done to each block, on any thread.
    pub(crate) head: Map,
    /// The fields that are read, each with the place where it is first named.
    pub(crate) paths: Vec<(Path, Span)>,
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

impl Plan {
    pub(crate) fn new(text: &str, settings: &Settings) -> Result<Self, SqlError> {
        let plan = |statement| match statement {
            Statement::Select(query) => level::plan(&query, text, settings),
            Statement::Explain(query) => Ok(explain::explain(&query, &level::plan(&query, text, settings)?)),
            Statement::ShowFunctions => Ok(explain::functions(text, settings)),
        };
        let parsed = querier_sql::parse(text, &settings.functions, settings.statement);
        parsed.and_then(plan).map_err(|error| SqlError::new(error, text))
    }

    /// The plan of a query.
    pub fn of(query: &Query) -> &Arc<Self> {
        &query.0
    }

    /// The streams that it reads. A source's number is its place here.
    pub fn streams(&self) -> impl Iterator<Item = &StreamName> {
        self.sources.iter().map(|source| &source.stream)
    }

    /// A mistake at the place where a source is named.
    pub fn mistake_at(&self, source: usize, message: String, help: String) -> SqlError {
        SqlError::new(querier_sql::Error::new(message, self.sources[source].span).help(help), &self.text)
    }
}
