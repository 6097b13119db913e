//! What goes wrong in the store, and how a user hears of it.

use std::io;
use std::path::Path;

use pubsub_core::{Error, ErrorKind};
use rusqlite::{ErrorCode, ffi};

pub(crate) type Fallible<T> = Result<T, Failure>;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Failure {
    /// Already fit for a user.
    #[error(transparent)]
    Refused(#[from] Error),
    #[error(transparent)]
    Sqlite(rusqlite::Error),
    #[error("the disk is full, over a quota, or failing ({0})")]
    Unwritten(rusqlite::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("another writer kept it locked for longer than busy_timeout")]
    Busy,
    #[error("the disk did not confirm the commit: {0}")]
    Unconfirmed(rusqlite::Error),
}

impl From<rusqlite::Error> for Failure {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error().map(|error| error.extended_code.get()) {
            Some(ffi::SQLITE_FULL | ffi::SQLITE_IOERR_WRITE) => Self::Unwritten(error),
            _ => Self::Sqlite(error),
        }
    }
}

impl Failure {
    /// A commit that could not be written is gone. One that failed later, as in syncing, may yet be recovered.
    pub(crate) fn of_commit(error: rusqlite::Error) -> Self {
        match error.into() {
            Self::Sqlite(error) => Self::Unconfirmed(error),
            unwritten => unwritten,
        }
    }

    /// The error for a user, where we could not `verb` the file at `path`.
    pub(crate) fn explain(self, verb: &str, path: &Path) -> Error {
        let kind = match &self {
            Self::Refused(error) => return error.clone(),
            Self::Busy => ErrorKind::Unavailable,
            Self::Unconfirmed(_) => ErrorKind::OutcomeUnknown,
            Self::Io(error) if error.kind() == io::ErrorKind::PermissionDenied => ErrorKind::PermissionDenied,
            Self::Io(_) | Self::Unwritten(_) => ErrorKind::Other,
            Self::Sqlite(error) => match error.sqlite_error_code() {
                Some(ErrorCode::DatabaseBusy) => ErrorKind::Unavailable,
                Some(ErrorCode::ReadOnly | ErrorCode::PermissionDenied) => ErrorKind::PermissionDenied,
                Some(ErrorCode::NotADatabase | ErrorCode::CannotOpen) => ErrorKind::Invalid,
                _ => ErrorKind::Other,
            },
        };
        Error::new(kind, format!("cannot {verb} {path:?}")).with_source(self)
    }
}
