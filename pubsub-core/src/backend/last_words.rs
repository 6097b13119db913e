//! Work that must be done even if the runtime shuts down first.

use std::time::Duration;

use futures::future::BoxFuture;
use tokio::runtime::Builder;
use tokio::task::JoinHandle;
use tokio::time::timeout;

use crate::{Error, Result};

const LONGEST: Duration = Duration::from_secs(2);

/// Spawns `task`. If that never ends, as when `main` returns right after a commit, `last_words` are run in its place.
///
/// They hold up the shutdown for at most 2 s, and run on a runtime of their own: the tasks, timers and sockets of the
/// old one no longer work.
pub fn spawn_with_last_words<T: Send + 'static>(
    task: impl Future<Output = T> + Send + 'static,
    last_words: impl Future<Output = Result<()>> + Send + 'static,
) -> JoinHandle<T> {
    let last_words = LastWords(Some(Box::pin(last_words)));
    tokio::spawn(async move {
        let output = task.await;
        last_words.withdraw();
        output
    })
}

struct LastWords(Option<BoxFuture<'static, Result<()>>>);

impl LastWords {
    fn withdraw(mut self) {
        self.0 = None;
    }
}

impl Drop for LastWords {
    fn drop(&mut self) {
        let Some(last_words) = self.0.take() else { return };
        // This thread may still count as the old runtime's, and so cannot run another.
        let said = match std::thread::Builder::new().spawn(|| run(last_words)) {
            Ok(thread) => thread.join().unwrap_or_else(|_| Err(Error::other("it panicked"))),
            Err(error) => Err(Error::other(error)),
        };
        if let Err(error) = said {
            tracing::warn!(%error, "a subscriber could not close as its runtime shut down");
        }
    }
}

fn run(last_words: BoxFuture<'static, Result<()>>) -> Result<()> {
    let runtime = Builder::new_current_thread().enable_all().build().map_err(Error::other)?;
    let said = runtime.block_on(async { timeout(LONGEST, last_words).await });
    runtime.shutdown_background();
    said.map_err(Error::other)?
}
