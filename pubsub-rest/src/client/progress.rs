//! How far a subscriber has read, so that it can go on when the broker has forgotten its subscription.

use std::collections::{BTreeMap, BTreeSet};
use std::time::SystemTime;

use pubsub_core::{Position, Record};

#[derive(Default)]
pub(super) struct Progress {
    /// For each partition, where the messages begin that were never delivered.
    next: BTreeMap<u32, Position>,
    /// Delivered, and not committed.
    unsettled: BTreeSet<Position>,
    /// Where a broadcast that now goes on from positions first started. A partition that had given nothing is read
    /// from its earliest, up to this time in vain.
    start_time: Option<SystemTime>,
}

impl Progress {
    /// Of several positions in one partition the least counts, as it does where a subscription starts.
    pub(super) fn at(positions: impl IntoIterator<Item = Position>, start_time: Option<SystemTime>) -> Self {
        let mut next = BTreeMap::new();
        for position in positions {
            let least = next.entry(position.partition()).or_insert(position);
            *least = position.min(*least);
        }
        Self { next, unsettled: BTreeSet::new(), start_time }
    }

    pub(super) fn deliver(&mut self, position: Position) {
        let next = self.next.entry(position.partition()).or_insert(position);
        *next = position.next().max(*next);
        self.unsettled.insert(position);
    }

    pub(super) fn commit(&mut self, position: Position) {
        self.unsettled.remove(&position);
    }

    /// Where to go on in each partition that has been read, so as to repeat messages and never skip one.
    pub(super) fn positions(&self) -> Vec<Position> {
        let lowest = |(&partition, &next)| {
            self.unsettled.range(Position::from_offset(partition, 0)..next).next().copied().unwrap_or(next)
        };
        self.next.iter().map(lowest).collect()
    }

    pub(super) fn is_before_start(&self, record: &Record) -> bool {
        let (Some(start), Some(stored), Some(position)) = (self.start_time, record.stored, record.position) else {
            return false;
        };
        stored < start && !self.next.contains_key(&position.partition())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reading_goes_on_from_the_least_of_a_partitions_start_positions() {
        let [early, late] = [2, 5].map(|offset| Position::from_offset(0, offset));
        for start in [[early, late], [late, early]] {
            assert_eq!(Progress::at(start, None).positions(), [early]);
        }
    }
}
