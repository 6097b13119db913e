//! What can go wrong with a stream's history.

use std::io;
use std::path::{Path, PathBuf};

/// A result whose error is the history's.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// It displays as the place and the cause.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A segment is not what was written, or is gone. The others are not affected.
    #[error("the segment {} is damaged or missing", .0.display())]
    Damaged(PathBuf),
    /// A file cannot be read or written just now.
    #[error("{}: {}", .0.display(), .1)]
    Io(PathBuf, io::Error),
    /// A newer program wrote it.
    #[error("the history has format version {0}, and this program reads {known}; use a newer one", known = crate::layout::VERSION)]
    Version(u32),
    /// A segment cannot be encoded, or cannot be decoded though it is as it was written.
    #[error("in a segment: {0}")]
    Parquet(#[from] parquet::errors::ParquetError),
    /// The list of segments cannot be read or written.
    #[error(transparent)]
    Store(#[from] querier_store::Error),
}

pub(crate) fn at(path: &Path) -> impl Fn(io::Error) -> Error {
    |cause| Error::Io(path.to_owned(), cause)
}

pub(crate) fn malformed(what: impl ToString) -> Error {
    parquet::errors::ParquetError::General(what.to_string()).into()
}
