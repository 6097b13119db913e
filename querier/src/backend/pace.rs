//! What queries with event time or joins need of a stream beside its records: which of its partitions are quiet, and
//! that it does not run far ahead of the streams that it is joined to.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::{Arc, Weak};
use std::time::Duration;

use tokio::time::MissedTickBehavior;

use super::feed::Feed;
use super::intake::Intake;

/// How often partitions are looked at. Quiet time is counted in these steps, so a process that was stopped, or a
/// reader that was held up, counts none.
pub(super) const TICK: Duration = Duration::from_millis(250);

/// Tells the stream's timed queries how its partitions stand, for as long as it has such queries.
pub(super) async fn report_quiet(intake: Weak<Intake>) {
    let mut ticks = tokio::time::interval_at(tokio::time::Instant::now() + TICK, TICK);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        ticks.tick().await;
        if !intake.upgrade().is_some_and(|intake| intake.tick()) {
            return;
        }
    }
}

/// Waits while a join needs another stream's records first: a lookup's, or those of a stream that lags in time.
pub(super) async fn keep_step(intake: &Arc<Intake>, feed: &Feed) {
    let mut was_caught_up = None;
    loop {
        let progressed = intake.context.progressed.notified();
        intake.is_waiting.store(true, SeqCst);
        // A stream never waits for one that is held up too, itself included, so no circle of them can stall.
        let is_held_up = |other: Arc<Intake>| other.is_waiting.load(SeqCst) && awaited(&other).next().is_some();
        if awaited(intake).all(is_held_up) {
            break;
        }
        was_caught_up.get_or_insert_with(|| feed.is_caught_up.swap(false, Relaxed));
        let _ = tokio::time::timeout(TICK, progressed).await;
    }
    intake.is_waiting.store(false, SeqCst);
    was_caught_up.into_iter().for_each(|was| feed.is_caught_up.store(was, Relaxed));
}

/// The streams that should be read before any more of this one is.
fn awaited(intake: &Intake) -> impl Iterator<Item = Arc<Intake>> {
    intake.timed_readers().into_iter().filter_map(|reader| reader.query.awaited(reader.source))
}
