//! The queries of a stream: how they come and go, and when they are indexed.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use querier_engine::{Plan, Roster};

use super::Intake;
use crate::Query;
use crate::backend::job::Work;
use crate::backend::running::Reader;

/// A block of this size stays in a core's cache while it is scanned and evaluated.
const SMALLEST_BLOCK: usize = 512 << 10;
/// Each query costs a little for each block that has a record for it, so blocks grow with the number of queries.
const BLOCK_PER_QUERY: usize = 2 << 10;
const LARGEST_BLOCK: usize = 16 << 20;

/// How long the roster may stay unindexed after a change, so that a burst of changes is indexed once.
const REINDEX_DELAY: Duration = Duration::from_millis(20);

impl Intake {
    pub(in crate::backend) fn attach(self: &Arc<Self>, query: &Query, reader: Reader) {
        let mut order = self.order.lock();
        if let Some(failure) = order.ended.clone() {
            return self.queue(&mut order, Work::End { readers: vec![reader], failure });
        }
        Arc::make_mut(&mut order.roster).add(query, [(reader.source, reader.clone())]);
        if !Plan::of(query).is_plain() {
            self.add_timed(&mut order, &reader);
        }
        order.newcomers.push(reader);
        order.open = None;
        drop(order);
        // One query needs no index.
        if self.owner.is_none() {
            self.note_change();
        }
    }

    /// Accepts no more records, and tells its queries nothing after those that it has: they go on elsewhere.
    pub(in crate::backend) fn detach(&self) {
        let _alone = self.indexing.lock();
        let mut order = self.order.lock();
        self.room.close();
        (order.roster, order.open) = (Arc::new(Roster::new(&self.context.options.settings)), None);
        order.timed.clear();
    }

    /// A query has come or gone: the roster is indexed again soon, while records go on meeting the old one.
    pub(in crate::backend) fn note_change(self: &Arc<Self>) {
        if !self.is_stale.swap(true, Relaxed) {
            self.runtime.spawn(reindex_soon(Arc::downgrade(self)));
        }
    }

    pub(in crate::backend) fn reindex(&self) {
        let _alone = self.indexing.lock();
        if !self.is_stale.swap(false, Relaxed) {
            return;
        }
        let (started, before) = (Instant::now(), Arc::clone(&self.order.lock().roster));
        let mut indexed = before.reindexed(|reader| reader.query.is_running());
        let mut order = self.order.lock();
        indexed.catch_up(&before, &order.roster);
        self.queries.store(indexed.count(), Relaxed);
        (order.roster, order.indexed_in) = (Arc::new(indexed), started.elapsed());
        order.newcomers.retain(|reader| reader.query.is_running());
    }

    pub(in crate::backend) fn block_size(&self) -> usize {
        (self.queries.load(Relaxed) * BLOCK_PER_QUERY).clamp(SMALLEST_BLOCK, LARGEST_BLOCK)
    }

    /// The source that it is read for, if it is not shared.
    #[cfg(feature = "history")]
    pub(in crate::backend) fn own_source(&self) -> Option<usize> {
        self.owner.as_ref().and(self.order.lock().roster.handles().next()).map(|reader| reader.source)
    }

    #[cfg(feature = "cli")]
    pub(in crate::backend) fn first_reader(&self) -> Option<Reader> {
        self.order.lock().roster.handles().find(|reader| !reader.query.is_persistent).cloned()
    }
}

/// While queries keep coming and going, indexing takes at most a fifth of one core.
async fn reindex_soon(intake: Weak<Intake>) {
    let Some(rest) = intake.upgrade().map(|intake| intake.order.lock().indexed_in * 4) else { return };
    tokio::time::sleep(rest.max(REINDEX_DELAY)).await;
    if let Some(intake) = intake.upgrade() {
        tokio::task::spawn_blocking(move || intake.reindex());
    }
}
