//! Where a stream's records and queries are put in one order.
//!
//! Each job gets the next ticket, and the roster as it then stands. So a query meets exactly the records that were
//! accepted after it was attached. `roster` changes the queries and `feeds` the inputs, under the lock of that order.

mod feeds;
mod roster;

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;
use querier_engine::{Roster, Worker};
use tokio::sync::Semaphore;

pub(crate) use self::feeds::OpenFeed;
use super::Context;
use super::feed::{Feed, Load};
use super::gauges::Counters;
use super::job::{Job, Turns, Waiting, Work};
use super::log::Incident;
use super::pace::Upstream;
use super::running::{Reader, Running};
use super::sample::Sample;
use crate::{Error, Result};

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

    fn queue(self: &Arc<Self>, order: &mut Order, work: Work) {
        let (ticket, roster, newcomers) =
            (order.tickets, Arc::clone(&order.roster), std::mem::take(&mut order.newcomers));
        (order.tickets, order.open) = (ticket + 1, None);
        self.context.pool.queue(Job { intake: Arc::clone(self), ticket, roster, newcomers, work });
    }
}
