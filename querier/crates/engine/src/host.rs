//! What a host with several sources and partitions tells a [`Querier`], and asks of it. Sources go by their number
//! in the [`Plan`](crate::Plan). These are no methods, since `Querier` is public and they are not.

use std::time::SystemTime;

use crate::{Progress, Querier, micros};

/// A join with less state than this gains nothing by making one source wait for another.
const WORTH_WAITING: usize = 1 << 20;

/// Says how some partitions stand, once all their earlier records have been given.
pub fn note(querier: &mut Querier, source: usize, changes: &[(u32, Progress)], now: SystemTime) {
    let now = micros(now);
    querier.change_inputs(now, |inputs| {
        changes.iter().for_each(|&(partition, progress)| inputs.note(source, partition, progress, now))
    });
}

/// Says that a source has ended. When all have, so has the query.
pub fn end_source(querier: &mut Querier, source: usize, now: SystemTime) {
    querier.change_inputs(micros(now), |inputs| inputs.end(source));
    if querier.inputs().have_ended() {
        querier.end(now);
    }
}

/// How many rows have passed the filters that its records meet first.
pub fn matched(querier: &Querier) -> u64 {
    querier.matched
}

/// The source that should be read before any more of this one is, to keep the state small.
pub fn awaited(querier: &Querier, source: usize) -> Option<usize> {
    querier.inputs().awaited(&querier.query().0, source, querier.memory() > WORTH_WAITING)
}
