//! Keeps a stream from running far ahead of the streams that it is joined to, or of whoever takes its queries' output.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::time::Instant;

use parking_lot::Mutex;
use tokio::sync::watch;

use super::feed::{Feed, TICK};
use super::intake::Intake;

/// Persistent queries' output is committed at once when there is this much, and at twice as much their inputs wait.
const WORTH_COMMITTING: usize = 16 << 20;

/// How many bytes of persistent queries' output wait for a checkpoint.
#[derive(Debug, Default)]
pub(super) struct Uncommitted(watch::Sender<usize>);

impl Uncommitted {
    /// One query's share has changed.
    pub(super) fn change(&self, before: usize, after: usize) {
        self.0.send_if_modified(|total| {
            let level = std::mem::replace(total, *total + after - before) / WORTH_COMMITTING;
            level != *total / WORTH_COMMITTING
        });
    }

    pub(super) async fn is_much(&self) {
        let _ = self.0.subscribe().wait_for(|&total| total >= WORTH_COMMITTING).await;
    }

    async fn has_room(&self) {
        let _ = self.0.subscribe().wait_for(|&total| total < 2 * WORTH_COMMITTING).await;
    }
}

/// Until when the queries that write a stream are known to have nothing in hand for it; `None` if there are none.
/// A stream whose writers are behind has a backlog, though its topic is silent.
#[derive(Clone, Default)]
pub(super) struct Upstream(Arc<Mutex<Option<Instant>>>);

impl Upstream {
    pub(super) fn is_clear_until(&self, time: Option<Instant>) {
        *self.0.lock() = time;
    }

    pub(super) fn is_behind(&self) -> bool {
        self.0.lock().is_some_and(|time| time <= Instant::now())
    }
}

/// Waits while output is behind, or a join needs another stream's records first: a lookup's, or those of a stream that
/// lags in time. Meanwhile the feed has a backlog, and is not quiet.
pub(super) async fn keep_step(intake: &Arc<Intake>, feed: &Feed) {
    let _held = Held { intake, feed, was_caught_up: feed.is_caught_up.swap(false, Relaxed) };
    intake.context.uncommitted.has_room().await;
    if let Some(owner) = &intake.owner {
        owner.wait_for_reader(&intake.context).await;
    }
    loop {
        let progressed = intake.context.progressed.notified();
        intake.is_waiting.store(true, SeqCst);
        // A stream never waits for one that is held up too, itself included, so no circle of them can stall.
        let is_held_up = |other: Arc<Intake>| other.is_waiting.load(SeqCst) && awaited(&other).next().is_some();
        if awaited(intake).all(is_held_up) {
            break;
        }
        let _ = tokio::time::timeout(TICK, progressed).await;
    }
}

/// A feed that waits. Dropping this puts its marks back, also if the wait is cancelled.
struct Held<'a> {
    intake: &'a Intake,
    feed: &'a Feed,
    was_caught_up: bool,
}

impl Drop for Held<'_> {
    fn drop(&mut self) {
        self.intake.is_waiting.store(false, SeqCst);
        self.feed.is_caught_up.store(self.was_caught_up, Relaxed);
    }
}

/// The streams that should be read before any more of this one is.
fn awaited(intake: &Intake) -> impl Iterator<Item = Arc<Intake>> {
    intake.timed_readers().into_iter().filter_map(|reader| reader.query.awaited(reader.source))
}
