//! What can go wrong with the file.

use std::path::{Path, PathBuf};

use rusqlite::ErrorCode;

/// A result whose error is the store's.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// It displays as the place and the cause.
#[derive(Debug, thiserror::Error)]
#[error("{}: {problem}", path.display())]
pub struct Error {
    path: PathBuf,
    problem: Problem,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Problem {
    #[error("another backend is using this data folder")]
    InUse,
    #[error("this is not a catalog of querier's")]
    Foreign,
    #[error("the catalog has format version {0}, and this program reads {known}; use a newer one", known = crate::VERSION)]
    Version(i32),
    #[error("{0} is damaged; restore the data folder from a backup")]
    Damaged(String),
    #[error("the disk is full")]
    Full,
    #[error("the disk refused a read or a write; it may be full, or failing")]
    Refused,
    #[error("the backend has stopped")]
    Closed,
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error(transparent)]
    Sqlite(rusqlite::Error),
}

impl Problem {
    pub(crate) fn at(self, path: &Path) -> Error {
        Error { path: path.to_owned(), problem: self }
    }
}

impl From<rusqlite::Error> for Problem {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::DiskFull) => Self::Full,
            Some(ErrorCode::SystemIoFailure) => Self::Refused,
            Some(ErrorCode::DatabaseCorrupt) => Self::Damaged("the file".into()),
            Some(ErrorCode::NotADatabase) => Self::Foreign,
            _ => Self::Sqlite(error),
        }
    }
}
