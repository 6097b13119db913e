//! The library's error.

use crate::{QueryError, SqlError};

/// A result whose error is querier's.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What can go wrong.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The statement has a mistake, and nothing was done.
    #[error(transparent)]
    Sql(#[from] SqlError),
    /// The backend would not start the query, for this reason.
    #[error("{0}")]
    Refused(String),
    /// There is no such query, stream or table.
    #[error("{0}")]
    NotFound(String),
    /// Records cannot be added under this name, for this reason.
    #[error("{0}")]
    Name(String),
    /// The backend's data folder cannot be read or written, for this reason.
    #[error("{0}")]
    Storage(String),
    /// The query started, and ended without its whole answer, for this reason.
    #[error("{0}")]
    Failed(String),
    /// A setting, some records or a row's type was not right.
    #[error(transparent)]
    Query(QueryError),
    /// A value is no record, for this reason.
    #[error("the value is no record: {0}")]
    Record(String),
    /// The stream has ended, or its backend has stopped.
    #[error("the stream has ended")]
    Ended,
    /// An input could not be read.
    #[error("cannot read {input}: {cause}")]
    Read {
        /// The input's name.
        input: String,
        /// What the system said.
        cause: std::io::Error,
    },
    /// A topic could not be read.
    #[error("cannot read {topic}: {cause}")]
    Topic {
        /// The topic's name.
        topic: String,
        /// What its PubSub said.
        cause: pubsub_connect::Error,
    },
    /// The PubSub failed.
    #[error(transparent)]
    PubSub(#[from] pubsub_connect::Error),
}

impl From<QueryError> for Error {
    fn from(error: QueryError) -> Self {
        match error {
            QueryError::Sql(error) => Self::Sql(error),
            error => Self::Query(error),
        }
    }
}

impl From<querier_store::Error> for Error {
    fn from(error: querier_store::Error) -> Self {
        Self::Storage(error.to_string())
    }
}
