//! The two threads that own the connections, so that no task ever blocks on the disk.
//!
//! Each ends when the last handle to it is dropped.

mod group_commit;
mod housekeeping;
mod reader;
mod writer;

use pubsub_core::{Error, Result};
use tokio::sync::oneshot;

pub(crate) use self::group_commit::Append;
pub(crate) use self::reader::Reader;
pub(crate) use self::writer::Writer;

/// Waits for a thread's answer. There is none only if the thread panicked.
pub(crate) async fn answer<T>(receiver: oneshot::Receiver<Result<T>>) -> Result<T> {
    receiver.await.map_err(|_| Error::other("the SQLite PubSub's thread has stopped"))?
}
