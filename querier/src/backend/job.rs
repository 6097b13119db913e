//! One block's way through a stream's queries: scanned on any thread, then given to them in turn.

use std::sync::Arc;
use std::time::SystemTime;

use parking_lot::{Condvar, Mutex, MutexGuard};
use querier_engine::{Roster, Scan};
use querier_record::Block;
use tokio::sync::{OwnedSemaphorePermit, oneshot};

use super::feed::{BadRecord, Feed, Load};
use super::intake::Intake;
use super::running::Reader;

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
    /// The stream has ended for these readers, or failed.
    End {
        readers: Vec<Reader>,
        failure: Option<String>,
    },
}

impl Job {
    pub(super) fn run(mut self, block: &mut Block) {
        let context = Arc::clone(&self.intake.context);
        match std::mem::replace(&mut self.work, Work::End { readers: Vec::new(), failure: None }) {
            Work::Records { feed, load, _permit } => {
                let load = load.lock().take();
                self.scan(&feed, &mut *load.expect("only its job takes a load"), block);
            }
            Work::Flush(done) => {
                drop(self.turn());
                let _ = done.send(());
            }
            Work::End { readers, failure } => {
                let _turn = self.turn();
                for Reader { query, .. } in readers.iter().filter(|reader| reader.query.is_running()) {
                    match &failure {
                        Some(reason) => query.feed(&context, context.now(), |querier| querier.fail(reason)),
                        None => query.end_source(context.now()),
                    }
                }
            }
        }
    }

    fn scan(&self, feed: &Feed, load: &mut dyn Load, block: &mut Block) {
        let context = &self.intake.context;
        block.clear();
        let filled = load.fill(block);
        let mut worker = self.intake.workers.lock().pop().unwrap_or_default();
        let (now, is_running) = (context.now(), |reader: &Reader| reader.query.is_running());
        let mut scan = worker.scan(&self.roster, block, load.origin(), now, is_running);
        let stop = scan.batch.bad().first().filter(|_| context.options.strict).cloned();
        if let Some(bad) = &stop {
            // The queries meet the records before the bad one, and none after it.
            drop(scan);
            let feeds = memchr::memchr_iter(b'\n', block.bytes());
            block.truncate(feeds.take(bad.line).last().map_or(0, |feed| feed + 1));
            scan = worker.scan(&self.roster, block, load.origin(), now, is_running);
        }

        let mut turn = self.turn();
        let mut progress = feed.progress.lock();
        let first_line = progress.lines + 1;
        let describe = |bad: &querier_record::BadRecord| {
            (format!("{}:{}", feed.name, first_line + bad.line as u64), bad.to_string())
        };
        if let Err(cause) = filled {
            self.fail(&format!("cannot read {}: {cause}", feed.name), now);
            progress.error.get_or_insert(cause);
        }
        for bad in scan.batch.bad() {
            let (place, reason) = describe(bad);
            (context.options.on_bad_record)(&BadRecord { place, reason, bytes: &bad.bytes });
        }
        progress.lines += scan.batch.lines() as u64;
        progress.tally.records += scan.batch.len() as u64;
        progress.tally.bad += scan.batch.bad().len() as u64;
        self.give(scan, &mut turn.watching, now);
        if let Some((place, reason)) = stop.as_ref().map(describe) {
            self.fail(&format!("{place}: {reason}"), now);
        }
        drop((progress, turn));
        self.intake.workers.lock().push(worker);
    }

    fn give(&self, mut scan: Scan<'_, Reader>, watching: &mut Vec<Reader>, now: SystemTime) {
        let context = &self.intake.context;
        watching.retain(|Reader { query, source }| {
            query.is_running() && query.feed(context, now, |querier| scan.show(querier, *source))
        });
        for (Reader { query, .. }, prepared) in scan.prepared.drain(..) {
            query.feed(context, now, |querier| prepared.give(querier));
        }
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
        turn.watching.extend_from_slice(&self.newcomers);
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
