//! What can go wrong with a query.

use std::fmt;

use bytesize::ByteSize;
use serde::{Deserialize, Serialize};

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a query failed, or refused what it was given.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The statement has a mistake.
    #[error(transparent)]
    Sql(#[from] SqlError),
    /// A setting is not valid.
    #[error("{0}")]
    Setting(String),
    /// Some lines were not records. All the others were taken.
    #[error("line {line}: {reason} ({count} bad in all)")]
    #[non_exhaustive]
    BadRecords {
        /// The first such line, from 1.
        line: usize,
        /// What is wrong with it.
        reason: String,
        /// How many there were.
        count: usize,
    },
    /// The query grew past the memory budget.
    #[error(
        "the query needs more than the memory budget of {}; try a window, TOP, APPROX_COUNT_DISTINCT or a LIMIT, \
         or raise the budget with --memory",
        size(*budget)
    )]
    #[non_exhaustive]
    Memory {
        /// The budget, in bytes.
        budget: usize,
    },
    /// The query grew past the memory that was set for it alone.
    #[error(
        "the query needs more than the {} of memory that is set for it; try a window, TOP, APPROX_COUNT_DISTINCT or \
         a LIMIT, or raise that with SET memory",
        size(*cap)
    )]
    #[non_exhaustive]
    MemoryCap {
        /// The most that it may take, in bytes.
        cap: usize,
    },
    /// The query made more of one block of records than a block's share of the memory budget.
    #[error(
        "the query makes more than {} of values from one block of records, which is a block's share of the memory \
         budget; try shorter values or a narrower WHERE, or raise the budget with --memory",
        size(*most)
    )]
    #[non_exhaustive]
    BlockMemory {
        /// That share, in bytes.
        most: usize,
    },
    /// The query gave results faster than its rate limit.
    #[error(
        "the query gave {rate:.0} results a second, and the rate limit is {limit:.0}; try a narrower WHERE, or a \
         window by time"
    )]
    #[non_exhaustive]
    RateLimit {
        /// The results a second that it gave.
        rate: f64,
        /// The most that it may give.
        limit: f64,
    },
    /// The bytes are not a partial result of this query.
    #[error("the partial result {0}")]
    Partial(String),
    /// A persistent query's state cannot be saved, or cannot be restored from these bytes.
    #[error("the checkpoint {0}")]
    Checkpoint(String),
    /// The query panicked, in a registered function or through a fault of ours.
    #[error("the query panicked: {0}")]
    Panic(String),
    /// A row does not fit the type that was asked for.
    #[error("the row does not fit the type: {0}")]
    Row(String),
}

/// In the units that it was most likely given in.
fn size(bytes: usize) -> impl fmt::Display {
    let size = ByteSize(bytes as u64).display();
    if bytes.is_multiple_of(1000) && !bytes.is_multiple_of(1 << 20) { size.si() } else { size.iec() }
}

/// Turns a panic into an error, so that it ends one query and no other.
pub(crate) fn contain<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let message = panic.downcast_ref::<String>().map(String::as_str).or_else(|| panic.downcast_ref().copied());
        Err(Error::Panic(message.unwrap_or("no message").to_owned()))
    })
}

/// A mistake in a statement. It displays as the message, the line, a caret and what to write instead.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SqlError(Box<Details>);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Details {
    message: String,
    help: Option<String>,
    line: usize,
    column: usize,
    /// The bytes of the text that it is about.
    bytes: (usize, usize),
    rendered: String,
}

impl SqlError {
    pub(crate) fn new(error: querier_sql::Error, text: &str) -> Self {
        let ((line, column), rendered) = (error.position(text), error.render(text));
        let querier_sql::Error { message, help, span } = error;
        Self(Box::new(Details { message, help, line, column, bytes: (span.start, span.end), rendered }))
    }

    /// The same mistake, placed in the longer text in which its own starts at this byte.
    pub(crate) fn within(self, script: &str, offset: usize) -> Self {
        let Details { message, help, bytes: (start, end), .. } = *self.0;
        let span = querier_sql::Span { start: start.saturating_add(offset), end: end.saturating_add(offset) };
        Self::new(querier_sql::Error { message, help, span }, script)
    }

    /// What is wrong.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// What to write instead.
    pub fn help(&self) -> Option<&str> {
        self.0.help.as_deref()
    }

    /// The line of the mistake, from 1.
    pub fn line(&self) -> usize {
        self.0.line
    }

    /// Its column, from 1.
    pub fn column(&self) -> usize {
        self.0.column
    }
}

impl fmt::Display for SqlError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.rendered)
    }
}

impl std::error::Error for SqlError {}
