//! How far a query has come, for a reader that commits its input.

use std::sync::Arc;

use super::Stream;
use super::running::Running;

/// A view of one query. One that was gone before it could be watched counts as stopped.
pub(crate) struct QueryWatch(Option<Arc<Running>>);

impl Stream {
    /// Watches the stream's first query.
    pub(crate) fn watch(&self) -> QueryWatch {
        QueryWatch(self.intake.first_reader().map(|reader| reader.query))
    }
}

impl QueryWatch {
    /// Whether it has taken every record that it has met.
    pub(crate) fn is_running(&self) -> bool {
        self.0.as_ref().is_some_and(|query| query.is_running())
    }

    /// How many bytes of rows its clips hold, with all the rows that are ready now; `None` if it has stopped.
    pub(crate) async fn bytes_given(&self) -> Option<u64> {
        let query = self.0.as_ref()?;
        let mut taken = query.taken.subscribe();
        if query.is_running() {
            query.changed.notify_one();
            taken.changed().await.ok()?;
        }
        query.is_running().then(|| *taken.borrow())
    }
}
