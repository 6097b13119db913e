//! Decides what a subscriber gets from a snapshot of the file. It does no I/O.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::ops::Range;
use std::time::Duration;

use pubsub_core::backend::Fetched;
use pubsub_core::{Error, ErrorKind, Event, Position, Result};
use tokio::time::Instant;

use super::place::{Commit, Place};
use crate::store::batch::Batch;
use crate::store::groups::Share;
use crate::store::topics::Topic;

pub(super) struct Cursors {
    topic: Topic,
    places: BTreeMap<u32, Place>,
    /// The partition that was read last. The next read starts after it, so that none starves.
    last_read: u32,
}

/// What the file held at one moment.
pub(super) struct Snapshot {
    pub shares: BTreeMap<u32, Share>,
    pub extents: Vec<Range<u64>>,
    pub batches: Vec<Batch>,
}

/// What came of a snapshot.
#[derive(Default)]
pub(super) struct Step {
    pub fetched: Fetched,
    /// Partitions that are no longer read, and where other members wait for lanes.
    pub to_release: Vec<u32>,
    /// Whether to look again without waiting for a change.
    pub has_more: bool,
    /// When to stop waiting for the commits that a paused partition needs.
    pub handover_deadline: Option<Instant>,
}

impl Cursors {
    pub(super) fn new(topic: Topic) -> Self {
        Self { topic, places: BTreeMap::new(), last_read: u32::MAX }
    }

    /// Has a broadcast read `partition` from `offset` on.
    pub(super) fn read_all_of(&mut self, partition: u32, offset: u64) {
        self.places.insert(partition, Place::whole(offset));
    }

    pub(super) fn next_to_read(&self) -> Vec<Position> {
        let reading = self.places.iter().filter(|(_, place)| place.paused.is_none());
        let mut cursors: Vec<_> = reading.map(|(&number, place)| Position::from_offset(number, place.offset)).collect();
        let had_their_turn = cursors.partition_point(|cursor| cursor.partition() <= self.last_read);
        cursors.rotate_left(had_their_turn);
        cursors
    }

    /// A member of a group gives its `patience`: how long a change of lanes waits for its commits.
    pub(super) fn advance(&mut self, snapshot: Snapshot, patience: Option<Duration>) -> Result<Step> {
        let mut step = Step::default();
        if let Some(patience) = patience {
            self.drop_changed_shares(&snapshot.shares, patience, &mut step);
        }
        // Events follow records, so these go alone.
        self.skip_gaps(&snapshot.extents, &mut step.fetched.events);
        if !step.fetched.events.is_empty() {
            return Ok(step);
        }
        self.take_records(&snapshot.batches, &mut step)?;
        step.to_release = self.to_release(&snapshot.shares);
        for (partition, share) in snapshot.shares {
            if !share.has_heir
                && let Entry::Vacant(vacant) = self.places.entry(partition)
            {
                vacant.insert(Place::in_lanes(share.lanes));
                step.has_more = true;
            }
        }
        for (partition, place, extent) in self.reading(&snapshot.extents) {
            step.has_more |= place.offset < extent.end;
            if place.offset >= extent.end && place.told_end.replace(extent.end) != Some(extent.end) {
                step.fetched.events.push(Event::CaughtUp { partition });
            }
        }
        Ok(step)
    }

    /// New lanes may be further back, and a subscriber takes a partition only in order. So when its lanes change, a
    /// member pauses until its messages are committed, and then starts the partition over.
    fn drop_changed_shares(&mut self, shares: &BTreeMap<u32, Share>, patience: Duration, step: &mut Step) {
        let now = Instant::now();
        self.places.retain(|&partition, place| {
            let share = shares.get(&partition);
            if share.is_some_and(|share| !share.has_heir && place.has_lanes(&share.lanes)) {
                place.paused = None;
                return true;
            }
            let deadline = *place.paused.get_or_insert(now) + patience;
            if share.is_some() && !place.is_drained() && now < deadline {
                step.handover_deadline = Some(step.handover_deadline.map_or(deadline, |other| other.min(deadline)));
                return true;
            }
            if place.has_handed_any() || place.told_end.is_some() {
                step.fetched.events.push(Event::TakenAway { partition });
            }
            false
        });
    }

    /// Like [`advance`](Self::advance), for a member that has no room for records.
    pub(super) fn hand_over(&mut self, shares: &BTreeMap<u32, Share>, patience: Duration) -> Step {
        let mut step = Step::default();
        self.drop_changed_shares(shares, patience, &mut step);
        Step { to_release: self.to_release(shares), ..step }
    }

    fn to_release(&self, shares: &BTreeMap<u32, Share>) -> Vec<u32> {
        let due = shares.iter().filter(|(partition, share)| share.has_heir && !self.places.contains_key(partition));
        due.map(|(&partition, _)| partition).collect()
    }

    fn skip_gaps(&mut self, extents: &[Range<u64>], events: &mut Vec<Event>) {
        for (partition, place, extent) in self.reading(extents) {
            if place.offset < extent.start {
                let [from, to] = [place.offset, extent.start].map(|offset| Position::from_offset(partition, offset));
                events.push(Event::Gap { from, to });
                place.offset = extent.start;
            }
        }
    }

    fn take_records(&mut self, batches: &[Batch], step: &mut Step) -> Result<()> {
        let records = &mut step.fetched.records;
        for batch in batches {
            let Some(place) = self.places.get_mut(&batch.partition).filter(|place| place.paused.is_none()) else {
                continue;
            };
            self.last_read = batch.partition;
            match batch.unpack() {
                Ok(unpacked) => {
                    records.reserve(unpacked.len());
                    for (record, offset) in unpacked.into_iter().zip(batch.offsets.clone()) {
                        if place.takes(&record, offset, self.topic.partitions) {
                            records.push(record);
                        }
                    }
                }
                // What came before it is delivered first.
                Err(_) if !records.is_empty() => break,
                // A newer program can read it, so it is not skipped.
                Err(error) if error.kind() == ErrorKind::Unsupported => return Err(error),
                Err(error) => {
                    place.offset = batch.offsets.end;
                    return Err(damaged(&self.topic, batch).with_source(error));
                }
            }
        }
        Ok(())
    }

    fn reading<'a>(
        &'a mut self,
        extents: &'a [Range<u64>],
    ) -> impl Iterator<Item = (u32, &'a mut Place, &'a Range<u64>)> {
        let reading = self.places.iter_mut().filter(|(_, place)| place.paused.is_none());
        reading.filter_map(|(&partition, place)| Some((partition, place, extents.get(partition as usize)?)))
    }

    /// Notes that all before `position` is settled, and gives what a member is to store.
    pub(super) fn settle(&mut self, position: Position) -> Option<Commit> {
        let place = self.places.get_mut(&position.partition())?;
        place.settle(position.offset());
        place.commit(position.partition())
    }

    /// The commits for partitions where a member has lately read only other members' messages.
    pub(super) fn passed_over(&self) -> Vec<Commit> {
        let behind = self.places.iter().filter(|(_, place)| place.is_settled() && place.stored < place.offset);
        behind.filter_map(|(&partition, place)| place.commit(partition)).collect()
    }

    pub(super) fn note_stored(&mut self, stored: Commit) {
        // The partition may have been started over meanwhile, from further back.
        if let Some(place) = self.places.get_mut(&stored.partition)
            && place
                .commit(stored.partition)
                .is_some_and(|now| now.lanes == stored.lanes && now.offset >= stored.offset)
        {
            place.stored = place.stored.max(stored.offset);
        }
    }
}

fn damaged(topic: &Topic, batch: &Batch) -> Error {
    let [from, to] = [batch.offsets.start, batch.offsets.end].map(|at| Position::from_offset(batch.partition, at));
    Error::new(ErrorKind::Gap, format!("the messages of topic {:?} from {from} up to {to} are damaged", topic.name))
}
