//! The SQL of a run, and the places of its mistakes.

use std::fmt::Display;

use querier_engine::{Span, host};

use super::Failure;
use crate::{Query, SqlError};

/// Some statements, and what a message about them starts with.
pub(super) struct Script {
    pub(super) text: String,
    pub(super) origin: String,
}

impl Script {
    pub(super) fn refuse(&self, reason: impl Display) -> Failure {
        Failure::usage(format_args!("{}{reason}", self.origin))
    }

    /// A mistake that was found in one of its queries alone, with its line in the whole script.
    pub(super) fn place(&self, query: &Query, mistake: SqlError) -> SqlError {
        // A query is a whole statement, or the end of one, perhaps in parentheses.
        let start_in = |statement: Span| {
            let (before, after) = self.text[statement.start..statement.end].rsplit_once(query.text())?;
            after.chars().all(|c| c == ')' || c.is_whitespace()).then_some(statement.start + before.len())
        };
        match host::split(&self.text).into_iter().flatten().find_map(start_in) {
            Some(start) => host::place(mistake, &self.text, start),
            None => mistake,
        }
    }
}
