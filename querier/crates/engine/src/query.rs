//! A statement that is ready to run.

use std::fmt;
use std::sync::Arc;

use crate::{Plan, Settings, SqlError};

/// A statement that has been parsed, checked and planned under some [`Settings`]. Clones are cheap.
#[derive(Clone)]
pub struct Query(pub(crate) Arc<Plan>);

impl Query {
    /// The version of the language, which travels with a query's text.
    pub const LANGUAGE_VERSION: u32 = 1;

    /// Parses one statement.
    pub fn parse(sql: &str, settings: &Settings) -> Result<Self, SqlError> {
        Plan::new(sql, settings).map(|plan| Self(Arc::new(plan)))
    }

    /// Parses the statements of a script, which semicolons part. A mistake is placed by its line in the script.
    pub fn parse_script(script: &str, settings: &Settings) -> Result<Vec<Self>, SqlError> {
        let statements = querier_sql::split(script).map_err(|error| SqlError::new(error, script))?;
        let parse = |span: querier_sql::Span| {
            Self::parse(&script[span.start..span.end], settings).map_err(|error| error.within(script, span.start))
        };
        statements.into_iter().map(parse).collect()
    }

    /// The statement as it was written.
    pub fn text(&self) -> &str {
        &self.0.text
    }

    /// The name of each column of the result, unless a `*` makes them depend on the records.
    pub fn columns(&self) -> Option<&[String]> {
        self.0.columns.as_deref()
    }
}

impl fmt::Debug for Query {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Query").field(&self.text()).finish()
    }
}
