//! One block's way through a stream's queries: scanned on any thread, then given to them in turn.

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::SystemTime;

use parking_lot::{Condvar, Mutex, MutexGuard};
use querier_engine::{Miss, Prepared, Progress, Querier, Roster, Scan, Worker, host};
use querier_record::{Batch, Block};
use tokio::sync::{OwnedSemaphorePermit, oneshot};

use super::feed::{Counts, Fed, Feed, Load};
use super::intake::Intake;
use super::report::Report;
use super::running::{Reader, Running};

/// A load that no thread has taken yet.
pub(super) type Waiting = Arc<Mutex<Option<Box<dyn Load>>>>;

pub(super) struct Job {
    pub(super) intake: Arc<Intake>,
    pub(super) ticket: u64,
    pub(super) roster: Arc<Roster<Reader>>,
    pub(super) newcomers: Vec<Reader>,
    pub(super) work: Work,
}

pub(super) enum Work {
    Records {
        feed: Arc<Feed>,
        load: Waiting,
        _permit: OwnedSemaphorePermit,
    },
    /// Tells someone that the jobs before it are done.
    Flush(oneshot::Sender<()>),
    /// How some partitions stand, for these readers.
    Progress {
        readers: Vec<Reader>,
        changes: Vec<(u32, Progress)>,
    },
    /// The stream is a table's, and its rows have all been given. What follows are changes.
    Loaded,
    /// The stream has ended for these readers, or failed.
    End {
        readers: Vec<Reader>,
        failure: Option<String>,
    },
}

impl Job {
    pub(super) fn run(mut self, block: &mut Block) {
        match std::mem::replace(&mut self.work, Work::End { readers: Vec::new(), failure: None }) {
            Work::Records { feed, load, _permit } => {
                let load = load.lock().take();
                self.take_load(&feed, &mut *load.expect("only its job takes a load"), block);
            }
            Work::Flush(done) => {
                drop(self.turn());
                let _ = done.send(());
            }
            Work::Progress { readers, changes } => self.tell(&readers, |querier, source, now| {
                host::note(querier, source, &changes, now);
            }),
            Work::Loaded => self.tell(&self.roster.handles().cloned().collect::<Vec<_>>(), host::loaded),
            Work::End { readers, failure } => self.tell(&readers, |querier, source, now| match &failure {
                Some(reason) => querier.fail(reason),
                None => host::end_source(querier, source, now),
            }),
        }
    }

    fn tell(&self, readers: &[Reader], news: impl Fn(&mut Querier, usize, SystemTime)) {
        let (_turn, context) = (self.turn(), &self.intake.context);
        for Reader { query, source, .. } in readers.iter().filter(|reader| reader.query.is_running()) {
            let now = context.now();
            query.feed(context, now, |querier| news(querier, *source, now));
        }
    }

    /// Fills the block, and scans it with one of the stream's workers.
    fn take_load(&self, feed: &Feed, load: &mut dyn Load, block: &mut Block) {
        block.clear();
        // A sample needs every field.
        self.roster.columns().filter(|_| self.intake.context.options.is_trial).inspect(|columns| load.narrow(columns));
        let filled = load.fill(block);
        let mut worker = self.intake.workers.lock().pop().unwrap_or_default();
        self.scan(&mut worker, block, &Fed(feed, load), filled);
        self.intake.workers.lock().push(worker);
    }

    /// Does what can be done out of turn, and then delivers the block.
    fn scan(&self, worker: &mut Worker, block: &mut Block, origin: &Fed<'_>, filled: io::Result<()>) {
        let (context, Fed(_, load)) = (&self.intake.context, origin);
        let (now, mark) = (context.now(), load.mark());
        let is_running = |reader: &Reader| reader.takes(mark);
        let mut scan = worker.scan(&self.roster, block, origin, now, is_running);
        #[cfg(feature = "history")]
        if let Some(recorder) = self.intake.recorder.get() {
            let _turn = self.turn();
            return recorder.add(&scan.batch, *load, &context.log);
        }
        let stop = scan.batch.bad().first().filter(|_| context.options.strict).cloned();
        if let Some(bad) = &stop {
            // The queries meet the records before the bad one, and none after it.
            drop(scan);
            let feeds = memchr::memchr_iter(b'\n', block.bytes());
            block.truncate(feeds.take(bad.line).last().map_or(0, |feed| feed + 1));
            scan = worker.scan(&self.roster, block, origin, now, is_running);
        }
        if let Some(sample) = &mut *self.intake.sample.lock() {
            sample.add(&scan.batch, now);
        }
        self.deliver(scan, origin, filled, stop, now);
    }

    /// In its turn, counts a block, gives it to the queries and reports what went wrong. The stream fails before the
    /// block if that could not be filled, and after it if it was cut short at a bad line.
    fn deliver(
        &self,
        scan: Scan<'_, Reader>,
        &Fed(feed, load): &Fed<'_>,
        filled: io::Result<()>,
        stop: Option<querier_record::BadRecord>,
        now: SystemTime,
    ) {
        let mut turn = self.turn();
        let mut counts = feed.counts.lock();
        let report = Report { intake: &self.intake, feed, load, batch: scan.batch, first_line: counts.lines + 1 };
        if let Err(cause) = filled {
            self.fail(&format!("cannot read {}: {cause}", feed.name), now);
            counts.error.get_or_insert(cause);
        }
        self.count(&scan.batch, &mut counts);
        report.bad_lines();
        report.misses(self.give(scan, &mut turn.watching, now));
        if let Some(bad) = &stop {
            self.fail(&report.of_bad_line(bad).to_string(), now);
        }
    }

    fn count(&self, batch: &Batch<'_>, counts: &mut Counts) {
        let (intake, records, bad_records) = (&self.intake, batch.len() as u64, batch.bad().len() as u64);
        counts.lines += batch.lines() as u64;
        counts.tally.records += records;
        counts.tally.bad_records += bad_records;
        if intake.owner.as_ref().is_none_or(|owner| owner.is_persistent) {
            intake.context.is_busy.store(true, Relaxed);
        }
        intake.counters.records.fetch_add(records, Relaxed);
        intake.counters.bad_records.fetch_add(bad_records, Relaxed);
    }

    /// Gives each query its rows, and returns the records that went wrong for some query.
    fn give<'s>(
        &self,
        mut scan: Scan<'s, Reader>,
        watching: &mut Vec<Reader>,
        now: SystemTime,
    ) -> Vec<(usize, Miss, &'s Running)> {
        let context = &self.intake.context;
        watching.retain(|Reader { query, source, .. }| {
            query.is_running() && query.feed(context, now, |querier| scan.show(querier, *source))
        });
        let give = |(Reader { query, .. }, prepared): (&'s Reader, Prepared<'_>)| {
            let missed = query.feed(context, now, |querier| prepared.give(querier));
            missed.into_iter().map(|(row, miss)| (row, miss, &**query))
        };
        scan.prepared.drain(..).flat_map(give).collect()
    }

    /// Fails the stream at once: its queries meet none of the records that are already queued.
    fn fail(&self, reason: &str, now: SystemTime) {
        for Reader { query, .. } in self.roster.handles().filter(|reader| reader.query.is_running()) {
            query.feed(&self.intake.context, now, |querier| querier.fail(reason));
        }
        self.intake.end(Some(reason.to_owned()));
    }

    /// Waits until every earlier job of the stream is done.
    fn turn(&self) -> MutexGuard<'_, Turn> {
        let mut turn = self.intake.turns.wait_for(self.ticket);
        if !self.newcomers.is_empty() {
            turn.watching.retain(|reader| reader.query.is_running());
            turn.watching.extend_from_slice(&self.newcomers);
        }
        turn
    }
}

/// However a job ends, the next one gets its turn. If it ends in a panic, no query goes on without its records.
impl Drop for Job {
    fn drop(&mut self) {
        let mut turn = self.intake.turns.wait_for(self.ticket);
        if std::thread::panicking() {
            self.fail("a thread of the backend panicked", self.intake.context.now());
        }
        turn.ticket += 1;
        drop(turn);
        self.intake.turns.passed.notify_all();
        self.intake.context.progressed.notify_waiters();
    }
}

/// Lets the jobs of one stream act one at a time, in the order of their tickets.
#[derive(Default)]
pub(super) struct Turns {
    turn: Mutex<Turn>,
    passed: Condvar,
}

#[derive(Default)]
struct Turn {
    ticket: u64,
    /// The queries that name a field that no record has had yet.
    watching: Vec<Reader>,
}

impl Turns {
    fn wait_for(&self, ticket: u64) -> MutexGuard<'_, Turn> {
        let mut turn = self.turn.lock();
        self.passed.wait_while(&mut turn, |turn| turn.ticket != ticket);
        turn
    }
}
