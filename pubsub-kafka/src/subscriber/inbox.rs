//! Where a pump's thread and the async side meet: records go one way, and settled positions the other.

use std::collections::{BTreeMap, VecDeque};
use std::mem::{replace, take};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use pubsub_core::backend::Fetched;
use pubsub_core::{Error, Event, Limit, Position, Record, Result};
use tokio::sync::Notify;

/// The pump reads ahead this far.
const FULL: Limit = Limit { messages: 4096, bytes: 4 << 20 };

#[derive(Default)]
pub(super) struct Inbox {
    state: Mutex<State>,
    wake_pump: Condvar,
    wake_source: Notify,
    wake_watcher: Notify,
}

#[derive(Default)]
struct State {
    /// Each with what it adds to `amount`.
    parcels: VecDeque<(Result<Fetched>, Limit)>,
    amount: Limit,
    /// The source hears of these before it gets any more records.
    taken_away: Vec<u32>,
    /// The partitions of which the source has had records since they were last assigned.
    claims: BTreeMap<u32, Claim>,
    partition_count: u32,
    /// Why nothing more will come.
    failure: Option<Error>,
    is_closed: bool,
}

#[derive(Default)]
struct Claim {
    handed_out: u64,
    settled: u64,
    is_unstored: bool,
}

/// How far ahead the pump is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Level {
    Low,
    Full,
    Overflowing,
}

impl State {
    fn level(&self) -> Level {
        match (self.amount.messages / FULL.messages).max(self.amount.bytes / FULL.bytes) {
            0 => Level::Low,
            1 => Level::Full,
            _ => Level::Overflowing,
        }
    }

    fn push(&mut self, parcel: Result<Fetched>, bytes: usize) {
        let messages = parcel.as_ref().map_or(0, |fetched| fetched.records.len()).max(1);
        self.amount += Limit { messages, bytes };
        self.parcels.push_back((parcel, Limit { messages, bytes }));
    }

    fn pop(&mut self) -> Option<Result<Fetched>> {
        if !self.taken_away.is_empty() {
            let mut fetched = Fetched::default();
            fetched.events.extend(self.taken_away.drain(..).map(|partition| Event::TakenAway { partition }));
            return Some(Ok(fetched));
        }
        let Some((parcel, amount)) = self.parcels.pop_front() else {
            return self.failure.clone().map(Err);
        };
        self.amount -= amount;
        let records = parcel.as_ref().map_or(&[][..], |fetched| &fetched.records);
        for run in records.chunk_by(|left, right| partition_of(left) == partition_of(right)) {
            if let Some(last) = run.last().and_then(|record| record.position) {
                self.claims.entry(last.partition()).or_default().handed_out = last.next().offset();
            }
        }
        Some(parcel)
    }
}

fn partition_of(record: &Record) -> Option<u32> {
    record.position.map(Position::partition)
}

/// The source's and the watcher's side.
impl Inbox {
    pub(super) async fn take(&self) -> Result<Fetched> {
        let parcel = self.wait_for(State::pop).await;
        self.wake_pump.notify_one();
        parcel
    }

    pub(super) async fn taken_away(&self) -> Vec<u32> {
        self.wait_for(|state| Some(take(&mut state.taken_away)).filter(|partitions| !partitions.is_empty())).await
    }

    async fn wait_for<T>(&self, find: impl Fn(&mut State) -> Option<T>) -> T {
        loop {
            if let Some(found) = find(&mut self.state.lock()) {
                return found;
            }
            self.wake_source.notified().await;
        }
    }

    /// Notes that all before `position` is settled, and returns whether that still counts.
    pub(super) fn settle(&self, position: Position) -> bool {
        let mut state = self.state.lock();
        let Some(claim) = state.claims.get_mut(&position.partition()) else { return false };
        (claim.settled, claim.is_unstored) = (position.offset(), true);
        self.wake_pump.notify_one();
        true
    }

    pub(super) fn holds(&self, partition: u32) -> bool {
        self.state.lock().claims.contains_key(&partition)
    }

    pub(super) async fn doubted(&self) {
        self.wake_watcher.notified().await;
    }

    pub(super) fn note_partition_count(&self, count: u32) {
        self.state.lock().partition_count = count;
    }

    /// Passes an error to the reader, unless it has yet to hear of one like it.
    pub(super) fn report(&self, error: Error) {
        let mut state = self.state.lock();
        if !matches!(state.parcels.back(), Some((Err(last), _)) if last.kind() == error.kind()) {
            state.push(Err(error), 0);
            self.wake_source.notify_one();
        }
    }

    pub(super) fn close(&self) {
        self.state.lock().is_closed = true;
        self.wake_pump.notify_one();
    }
}

/// The pump's side.
impl Inbox {
    pub(super) fn put(&self, fetched: Fetched, bytes: usize) {
        self.state.lock().push(Ok(fetched), bytes);
        self.wake_source.notify_one();
    }

    /// Has the reader get this error for ever, once it has had all else.
    pub(super) fn fail(&self, error: Error) {
        self.state.lock().failure.get_or_insert(error);
        self.wake_source.notify_one();
    }

    /// Has the watcher look at the cluster.
    pub(super) fn doubt(&self) {
        self.wake_watcher.notify_one();
    }

    pub(super) fn is_closed(&self) -> bool {
        self.state.lock().is_closed
    }

    pub(super) fn partition_count(&self) -> u32 {
        self.state.lock().partition_count
    }

    /// Waits for the level to be low, but no longer than `limit`.
    pub(super) fn wait_for_room(&self, limit: Duration) -> Level {
        let mut state = self.state.lock();
        self.wake_pump.wait_while_for(&mut state, |state| state.level() != Level::Low && !state.is_closed, limit);
        state.level()
    }

    /// The positions that were settled since the last call.
    pub(super) fn take_settled(&self) -> Vec<Position> {
        let mut state = self.state.lock();
        let settled = state.claims.iter_mut().filter_map(|(&partition, claim)| {
            replace(&mut claim.is_unstored, false).then_some(Position::from_offset(partition, claim.settled))
        });
        settled.collect()
    }

    /// Hands out no more of these partitions, and waits up to `grace` for what is out to be settled.
    pub(super) fn drain(&self, partitions: &[u32], grace: Duration) {
        let deadline = Instant::now() + grace;
        let mut state = self.state.lock();
        for fetched in state.parcels.iter_mut().filter_map(|(parcel, _)| parcel.as_mut().ok()) {
            fetched.records.retain(|record| !partition_of(record).is_some_and(|found| partitions.contains(&found)));
            fetched
                .events
                .retain(|event| !matches!(event, Event::CaughtUp { partition } if partitions.contains(partition)));
        }
        let is_busy = |state: &mut State| {
            let mut claims = partitions.iter().filter_map(|partition| state.claims.get(partition));
            claims.any(|claim| claim.settled < claim.handed_out)
        };
        self.wake_pump.wait_while_until(&mut state, is_busy, deadline);
    }

    /// Has the source forget these partitions. Settling their records no longer counts.
    pub(super) fn take_away(&self, partitions: &[u32]) {
        let mut state = self.state.lock();
        for partition in partitions {
            state.claims.remove(partition);
            if !state.taken_away.contains(partition) {
                state.taken_away.push(*partition);
            }
        }
        self.wake_source.notify_one();
    }
}
