//! How far a reader has come in a topic.

use std::collections::BTreeMap;
use std::time::SystemTime;

use pubsub_connect::{Position, Start};
use serde::{Deserialize, Serialize};

use super::stamp::Seen;

/// All that it takes to go on reading, with nothing missed or counted twice. By default it is at the earliest.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(in crate::backend) struct Cursor {
    /// Where a partition that has no place starts, if not at its earliest.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    since: Option<SystemTime>,
    places: BTreeMap<u32, Place>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Place {
    /// After the last message that was read.
    pub(super) next: Position,
    #[serde(default, skip_serializing_if = "Seen::is_empty")]
    pub(super) seen: Seen,
}

impl Cursor {
    pub(in crate::backend) fn at(positions: &[Position]) -> Self {
        let place = |&next: &Position| (next.partition(), Place { next, seen: Seen::default() });
        Self { since: None, places: positions.iter().map(place).collect() }
    }

    pub(in crate::backend) fn since(time: SystemTime) -> Self {
        Self { since: Some(time), places: BTreeMap::new() }
    }

    pub(in crate::backend) fn positions(&self) -> impl Iterator<Item = Position> {
        self.places.values().map(|place| place.next)
    }

    pub(in crate::backend) fn next_in(&self, partition: u32) -> Option<Position> {
        self.places.get(&partition).map(|place| place.next)
    }

    /// Where a partition that has no place starts, if not at its earliest.
    #[cfg(feature = "history")]
    pub(in crate::backend) fn time(&self) -> Option<SystemTime> {
        self.since
    }

    /// Whether it has passed all that the other has.
    pub(in crate::backend) fn has_reached(&self, other: &Self) -> bool {
        other.positions().all(|position| self.next_in(position.partition()) >= Some(position))
    }

    /// Moves to where the other is, in each partition where that is further.
    pub(in crate::backend) fn catch_up(&mut self, other: &Self) {
        for (&partition, theirs) in &other.places {
            match self.places.get_mut(&partition) {
                Some(ours) if ours.next > theirs.next => {}
                Some(ours) if ours.next == theirs.next => ours.seen.merge(&theirs.seen),
                _ => drop(self.places.insert(partition, theirs.clone())),
            }
        }
    }

    /// Where to subscribe. That may be too early for some of the partitions, whose reader then skips.
    pub(super) fn start(&self, partitions: usize) -> Start {
        match self.since {
            Some(time) if self.places.len() < partitions => Start::Time(time),
            _ if self.places.is_empty() => Start::Earliest,
            _ => Start::Positions(self.positions().collect()),
        }
    }

    pub(super) fn places(&self) -> impl Iterator<Item = &Place> {
        self.places.values()
    }

    /// The place of a position's partition, which begins there if it has none.
    pub(super) fn place(&mut self, next: Position) -> &mut Place {
        self.places.entry(next.partition()).or_insert_with(|| Place { next, seen: Seen::default() })
    }
}
