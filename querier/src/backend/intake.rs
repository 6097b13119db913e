//! Where a stream's records and queries are put in one order.
//!
//! Each job gets the next ticket, and the roster as it then stands. So a query meets exactly the records that were
//! accepted after it was attached.

use std::any::Any;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use querier_engine::{Plan, Progress, Roster, Worker};
use tokio::sync::Semaphore;

use super::Context;
use super::feed::{Feed, Load};
use super::gauges::Counters;
use super::job::{Job, Turns, Waiting, Work};
use super::log::Incident;
use super::pace::{Upstream, report_quiet};
use super::running::{Reader, Running};
use super::sample::Sample;
use crate::{Error, Query, Result};

/// A block of this size stays in a core's cache while it is scanned and evaluated.
const SMALLEST_BLOCK: usize = 512 << 10;
/// Each query costs a little for each block that has a record for it, so blocks grow with the number of queries.
const BLOCK_PER_QUERY: usize = 2 << 10;
const LARGEST_BLOCK: usize = 16 << 20;

/// How long the roster may stay unindexed after a change, so that a burst of changes is indexed once.
const REINDEX_DELAY: Duration = Duration::from_millis(20);

/// Feeds are numbered from here, above the partitions of any topic.
const FIRST_UNNUMBERED: u32 = 1 << 24;

pub(super) struct Intake {
    pub(super) context: Arc<Context>,
    pub(super) name: String,
    /// The only query that it is read for, if it is not shared.
    pub(super) owner: Option<Arc<Running>>,
    pub(super) counters: Counters,
    pub(super) upstream: Upstream,
    /// Present in a server's shared streams.
    pub(super) sample: Mutex<Option<Sample>>,
    /// Present if it is read for a history, and for no query.
    #[cfg(feature = "history")]
    pub(super) recorder: std::sync::OnceLock<Arc<super::history::Recorder>>,
    order: Mutex<Order>,
    /// A permit for each load that may wait or be worked on.
    room: Arc<Semaphore>,
    pub(super) turns: Turns,
    /// Scanners that are not in use. They keep what they have learnt of this stream's keys.
    pub(super) workers: Mutex<Vec<Worker>>,
    queries: AtomicUsize,
    /// Held while the roster is indexed.
    indexing: Mutex<()>,
    is_stale: AtomicBool,
    /// Whether one of its feeds waits for another stream.
    pub(super) is_waiting: AtomicBool,
    runtime: tokio::runtime::Handle,
}

/// A feed that is a partition of its stream, and holds windows open, until this is dropped.
pub(crate) struct OpenFeed {
    pub(super) feed: Arc<Feed>,
    intake: Weak<Intake>,
}

struct Order {
    feeds: Vec<Arc<Feed>>,
    feeds_opened: u32,
    /// The queries that are told how the feeds stand. While there are any, a task ticks.
    timed: Vec<Reader>,
    tickets: u64,
    roster: Arc<Roster<Reader>>,
    /// How long the roster last took to index.
    indexed_in: Duration,
    /// The queries that were attached since the last job.
    newcomers: Vec<Reader>,
    /// The last job's load, which can grow until a thread takes it. So a trickle waits for nothing, and a flood
    /// comes in full blocks.
    open: Option<(Arc<Feed>, Waiting)>,
    /// Present once the stream has ended, with the reason if it failed.
    ended: Option<Option<String>>,
}

impl Intake {
    pub(super) fn new(
        name: &str,
        owner: Option<Arc<Running>>,
        upstream: Upstream,
        context: &Arc<Context>,
    ) -> Arc<Self> {
        let is_sampled = owner.is_none() && !context.options.is_trial;
        let sample = is_sampled.then(|| Sample::new(&context.options.settings, context.now())).flatten();
        let roster = Arc::new(Roster::new(&context.options.settings));
        Arc::new(Self {
            context: Arc::clone(context),
            name: name.to_owned(),
            owner,
            counters: Counters::default(),
            upstream,
            sample: Mutex::new(sample),
            #[cfg(feature = "history")]
            recorder: Default::default(),
            order: Mutex::new(Order {
                feeds: Vec::new(),
                feeds_opened: FIRST_UNNUMBERED,
                timed: Vec::new(),
                tickets: 0,
                roster,
                indexed_in: Duration::ZERO,
                newcomers: Vec::new(),
                open: None,
                ended: None,
            }),
            room: Arc::new(Semaphore::new(2 * context.pool.threads() + 1)),
            turns: Turns::default(),
            workers: Mutex::default(),
            queries: AtomicUsize::new(0),
            indexing: Mutex::default(),
            is_stale: AtomicBool::new(false),
            is_waiting: AtomicBool::new(false),
            runtime: tokio::runtime::Handle::current(),
        })
    }

    pub(super) fn block_size(&self) -> usize {
        (self.queries.load(Relaxed) * BLOCK_PER_QUERY).clamp(SMALLEST_BLOCK, LARGEST_BLOCK)
    }

    pub(super) fn open_feed(self: &Arc<Self>, name: &str, number: Option<u32>) -> OpenFeed {
        let mut order = self.order.lock();
        let feed = Feed::new(name, number.unwrap_or(order.feeds_opened));
        order.feeds_opened = order.feeds_opened.wrapping_add(1);
        order.feeds.push(Arc::clone(&feed));
        self.report(&mut order, vec![feed.progress()]);
        OpenFeed { feed, intake: Arc::downgrade(self) }
    }

    /// Counts one more tick for each feed that is quiet, and says whether any query still wants to know.
    pub(super) fn tick(self: &Arc<Self>) -> bool {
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

    /// The source that it is read for, if it is not shared.
    #[cfg(feature = "history")]
    pub(super) fn own_source(&self) -> Option<usize> {
        self.owner.as_ref().and(self.order.lock().roster.handles().next()).map(|reader| reader.source)
    }

    #[cfg(feature = "cli")]
    pub(super) fn first_reader(&self) -> Option<Reader> {
        self.order.lock().roster.handles().find(|reader| !reader.query.is_persistent).cloned()
    }

    pub(super) fn has_backlog(&self) -> bool {
        self.order.lock().feeds.iter().any(|feed| !feed.is_caught_up.load(Relaxed))
    }

    pub(super) fn timed_readers(&self) -> Vec<Reader> {
        self.order.lock().timed.clone()
    }

    /// Adds records to the load that is waiting, or else to a new one.
    pub(super) async fn add<L: Load + Default>(
        self: &Arc<Self>,
        feed: &Arc<Feed>,
        add: impl FnOnce(&mut L),
    ) -> Result<()> {
        if let Some((_, waiting)) = self.order.lock().open.as_ref().filter(|(open, _)| Arc::ptr_eq(open, feed))
            && let Some(load) = waiting.lock().as_deref_mut()
            && load.size().is_some_and(|size| size < self.block_size())
            && let Some(load) = (load as &mut dyn Any).downcast_mut()
        {
            add(load);
            feed.quiet_ticks.store(0, Relaxed);
            return Ok(());
        }
        let mut load = L::default();
        add(&mut load);
        self.add_load(feed, load).await
    }

    /// Queues a load, once there is room.
    pub(super) async fn add_load(self: &Arc<Self>, feed: &Arc<Feed>, load: impl Load) -> Result<()> {
        let permit = Arc::clone(&self.room).acquire_owned().await.map_err(|_| Error::Ended)?;
        let mut order = self.order.lock();
        if self.room.is_closed() {
            return Err(Error::Ended);
        }
        let load: Waiting = Arc::new(Mutex::new(Some(Box::new(load))));
        self.queue(&mut order, Work::Records { feed: Arc::clone(feed), load: Arc::clone(&load), _permit: permit });
        order.open = Some((Arc::clone(feed), load));
        feed.quiet_ticks.store(0, Relaxed);
        Ok(())
    }

    /// Queues work that holds no records.
    pub(super) fn add_step(self: &Arc<Self>, work: Work) {
        self.queue(&mut self.order.lock(), work);
    }

    /// Lets no more records join the load that is waiting.
    pub(super) fn seal(&self) {
        self.order.lock().open = None;
    }

    /// Tells the queries that records are lost.
    pub(super) fn lose(&self, reason: &str) {
        #[cfg(feature = "history")]
        self.recorder.get().inspect(|recorder| recorder.lose(reason));
        let (stream, roster) = (Some(&*self.name), Arc::clone(&self.order.lock().roster));
        self.context.log.offer(&Incident { kind: "lost records", stream, reason, ..Incident::default() });
        roster.handles().for_each(|reader| reader.query.lose(reason));
    }

    /// Fails the queries that it has now, after the records that it has accepted. Others may follow them.
    pub(super) fn fail_queries(self: &Arc<Self>, reason: String) {
        let mut order = self.order.lock();
        let readers = order.roster.handles().cloned().collect();
        self.queue(&mut order, Work::End { readers, failure: Some(reason) });
    }

    /// Accepts no more records, and tells its queries nothing after those that it has: they go on elsewhere.
    pub(super) fn detach(&self) {
        let _alone = self.indexing.lock();
        let mut order = self.order.lock();
        self.room.close();
        (order.roster, order.open) = (Arc::new(Roster::new(&self.context.options.settings)), None);
        order.timed.clear();
    }

    /// Accepts no more records.
    pub(super) fn close(&self) {
        let mut order = self.order.lock();
        self.room.close();
        order.open = None;
    }

    /// Ends the stream, after the records that it has accepted.
    pub(super) fn end(self: &Arc<Self>, failure: Option<String>) {
        let mut order = self.order.lock();
        if order.ended.is_none() {
            self.room.close();
            order.ended = Some(failure.clone());
            let readers = order.roster.handles().cloned().collect();
            self.queue(&mut order, Work::End { readers, failure });
        }
    }

    pub(super) fn attach(self: &Arc<Self>, query: &Query, reader: Reader) {
        let mut order = self.order.lock();
        if let Some(failure) = order.ended.clone() {
            return self.queue(&mut order, Work::End { readers: vec![reader], failure });
        }
        Arc::make_mut(&mut order.roster).add(query, [(reader.source, reader.clone())]);
        if !Plan::of(query).is_plain() {
            if order.timed.is_empty() {
                self.runtime.spawn(report_quiet(Arc::downgrade(self)));
            }
            order.timed.push(reader.clone());
            let changes = order.feeds.iter().map(|feed| feed.progress()).collect();
            self.queue(&mut order, Work::Progress { readers: vec![reader.clone()], changes });
        }
        order.newcomers.push(reader);
        order.open = None;
        drop(order);
        // One query needs no index.
        if self.owner.is_none() {
            self.note_change();
        }
    }

    /// A query has come or gone: the roster is indexed again soon, while records go on meeting the old one.
    pub(super) fn note_change(self: &Arc<Self>) {
        if !self.is_stale.swap(true, Relaxed) {
            self.runtime.spawn(reindex_soon(Arc::downgrade(self)));
        }
    }

    pub(super) fn reindex(&self) {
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

    fn report(self: &Arc<Self>, order: &mut Order, changes: Vec<(u32, Progress)>) {
        if !order.timed.is_empty() {
            self.queue(order, Work::Progress { readers: order.timed.clone(), changes });
        }
    }

    fn queue(self: &Arc<Self>, order: &mut Order, work: Work) {
        let (ticket, roster, newcomers) =
            (order.tickets, Arc::clone(&order.roster), std::mem::take(&mut order.newcomers));
        (order.tickets, order.open) = (ticket + 1, None);
        self.context.pool.queue(Job { intake: Arc::clone(self), ticket, roster, newcomers, work });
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

/// While queries keep coming and going, indexing takes at most a fifth of one core.
async fn reindex_soon(intake: Weak<Intake>) {
    let Some(rest) = intake.upgrade().map(|intake| intake.order.lock().indexed_in * 4) else { return };
    tokio::time::sleep(rest.max(REINDEX_DELAY)).await;
    if let Some(intake) = intake.upgrade() {
        tokio::task::spawn_blocking(move || intake.reindex());
    }
}
