//! The feeds of a stream, and how its timed queries learn which of them are busy, quiet or ended.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use querier_engine::Progress;
use tokio::time::{Instant, MissedTickBehavior};

use super::{Intake, Order};
use crate::backend::feed::{Feed, TICK};
use crate::backend::job::Work;
use crate::backend::running::Reader;

/// A feed that is a partition of its stream, and holds windows open, until this is dropped.
pub(crate) struct OpenFeed {
    pub(in crate::backend) feed: Arc<Feed>,
    intake: Weak<Intake>,
}

impl Intake {
    pub(in crate::backend) fn open_feed(self: &Arc<Self>, name: &str, number: Option<u32>) -> OpenFeed {
        let mut order = self.order.lock();
        let feed = Feed::new(name, number.unwrap_or(order.feeds_opened));
        order.feeds_opened = order.feeds_opened.wrapping_add(1);
        order.feeds.push(Arc::clone(&feed));
        self.report(&mut order, vec![feed.progress()]);
        OpenFeed { feed, intake: Arc::downgrade(self) }
    }

    pub(in crate::backend) fn has_backlog(&self) -> bool {
        self.order.lock().feeds.iter().any(|feed| !feed.is_caught_up.load(Relaxed))
    }

    pub(in crate::backend) fn timed_readers(&self) -> Vec<Reader> {
        self.order.lock().timed.clone()
    }

    /// Tells a query how the feeds stand, now and from now on.
    pub(super) fn add_timed(self: &Arc<Self>, order: &mut Order, reader: &Reader) {
        if order.timed.is_empty() {
            self.runtime.spawn(report_quiet(Arc::downgrade(self)));
        }
        order.timed.push(reader.clone());
        let changes = order.feeds.iter().map(|feed| feed.progress()).collect();
        self.queue(order, Work::Progress { readers: vec![reader.clone()], changes });
    }

    /// Counts one more tick for each feed that is quiet, and says whether any query still wants to know.
    fn tick(self: &Arc<Self>) -> bool {
        let mut order = self.order.lock();
        order.timed.retain(|reader| reader.query.is_running());
        // With no room, a feed may have records that wait for some.
        if self.room.available_permits() > 0 {
            let is_owed = self.upstream.is_behind();
            for feed in order.feeds.iter().filter(|feed| feed.is_caught_up.load(Relaxed)) {
                feed.quiet_ticks.update(Relaxed, Relaxed, |ticks| if is_owed { 0 } else { ticks.saturating_add(1) });
            }
            let changes = order.feeds.iter().map(|feed| feed.progress()).collect();
            self.report(&mut order, changes);
        }
        !order.timed.is_empty()
    }

    fn report(self: &Arc<Self>, order: &mut Order, changes: Vec<(u32, Progress)>) {
        if !order.timed.is_empty() {
            self.queue(order, Work::Progress { readers: order.timed.clone(), changes });
        }
    }
}

impl Drop for OpenFeed {
    fn drop(&mut self) {
        if let Some(intake) = self.intake.upgrade() {
            let mut order = intake.order.lock();
            order.feeds.retain(|feed| !Arc::ptr_eq(feed, &self.feed));
            intake.report(&mut order, vec![(self.feed.partition, Progress::Ended)]);
        }
    }
}

/// Tells the stream's timed queries how its partitions stand, for as long as it has such queries.
async fn report_quiet(intake: Weak<Intake>) {
    let mut ticks = tokio::time::interval_at(Instant::now() + TICK, TICK);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        ticks.tick().await;
        if !intake.upgrade().is_some_and(|intake| intake.tick()) {
            return;
        }
    }
}
