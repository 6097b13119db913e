//! How far a subscriber has got in one partition.

use std::collections::BTreeMap;

use pubsub_core::Record;
use tokio::time::Instant;

use crate::store::groups::lane_of;

pub(super) struct Place {
    /// The next offset to read.
    pub offset: u64,
    /// For a member: its lanes, each with the offset at which it took the lane over.
    lanes: Option<BTreeMap<u32, u64>>,
    /// Just after the last record handed to the subscriber, if any was.
    handed: Option<u64>,
    /// The subscriber has settled all that it was handed before this.
    settled: u64,
    /// The file has the lanes committed up to this.
    pub stored: u64,
    /// The end at which the subscriber was last told that it had caught up.
    pub told_end: Option<u64>,
    /// Since when reading rests, because the member's lanes are changing.
    pub paused: Option<Instant>,
}

/// An offset to store for some of a partition's lanes.
#[derive(Clone, Copy)]
pub(super) struct Commit {
    pub partition: u32,
    /// One bit for each lane.
    pub lanes: u32,
    pub offset: u64,
}

impl Place {
    pub(super) fn whole(offset: u64) -> Self {
        Self { offset, lanes: None, handed: None, settled: offset, stored: offset, told_end: None, paused: None }
    }

    pub(super) fn in_lanes(lanes: BTreeMap<u32, u64>) -> Self {
        let offset = lanes.values().copied().min().unwrap_or_default();
        Self { lanes: Some(lanes), ..Self::whole(offset) }
    }

    pub(super) fn has_lanes(&self, lanes: &BTreeMap<u32, u64>) -> bool {
        self.lanes.as_ref().is_some_and(|own| own.keys().eq(lanes.keys()))
    }

    pub(super) fn has_handed_any(&self) -> bool {
        self.handed.is_some()
    }

    /// Whether reading could start over from the file and repeat nothing.
    pub(super) fn is_drained(&self) -> bool {
        self.handed.is_none_or(|handed| handed <= self.stored)
    }

    /// Moves past `record`, which is at `offset` in a topic of so many partitions, and says whether to hand it out.
    pub(super) fn takes(&mut self, record: &Record, offset: u64, partitions: u32) -> bool {
        let is_ours = |lanes: &BTreeMap<u32, u64>| {
            let lane = lane_of(record.key().map(|key| &key[..]), offset, partitions);
            lanes.get(&lane).is_some_and(|&start| offset >= start)
        };
        let takes = offset >= self.offset && self.lanes.as_ref().is_none_or(is_ours);
        self.offset = self.offset.max(offset + 1);
        if takes {
            self.handed = Some(offset + 1);
        }
        takes
    }

    pub(super) fn settle(&mut self, offset: u64) {
        self.settled = self.settled.max(offset);
    }

    /// What there is to store. Once all is settled that includes the other members' messages that were passed over,
    /// so that a quiet lane does not hold back retention.
    pub(super) fn commit(&self, partition: u32) -> Option<Commit> {
        let lanes = self.lanes.as_ref()?.keys().fold(0, |bits, lane| bits | 1 << lane);
        let offset = if self.is_settled() { self.offset } else { self.settled };
        Some(Commit { partition, lanes, offset })
    }

    pub(super) fn is_settled(&self) -> bool {
        self.handed.is_none_or(|handed| handed <= self.settled)
    }
}
