//! A topic's messages, and a reader's place among them.

use std::collections::VecDeque;
use std::time::SystemTime;

use crate::{Event, Position, PubSubMessage, Record, Result, Start, SubscribeOptions};

pub(super) struct Log {
    partitions: Vec<Partition>,
    used: usize,
    capacity: usize,
}

#[derive(Default)]
struct Partition {
    first: u64,
    entries: VecDeque<Entry>,
}

pub(super) struct Entry {
    pub message: PubSubMessage,
    pub size: usize,
    pub stored: SystemTime,
}

impl Entry {
    fn cost(&self) -> usize {
        self.size + size_of::<Self>()
    }
}

impl Partition {
    fn end(&self) -> u64 {
        self.first + self.entries.len() as u64
    }
}

impl Log {
    pub(super) fn new(partitions: u32, capacity: usize) -> Self {
        Self { partitions: (0..partitions).map(|_| Partition::default()).collect(), used: 0, capacity }
    }

    fn at(&self, partition: u32) -> &Partition {
        &self.partitions[partition as usize]
    }

    pub(super) fn ends(&self) -> impl Iterator<Item = Position> {
        (0..).zip(&self.partitions).map(|(number, partition)| Position::from_offset(number, partition.end()))
    }

    /// An empty log has room for any one message.
    pub(super) fn has_room_for(&self, entry: &Entry) -> bool {
        self.used == 0 || self.used + entry.cost() <= self.capacity
    }

    #[inline]
    pub(super) fn append(&mut self, number: u32, mut entry: Entry) -> Position {
        let partition = &mut self.partitions[number as usize];
        // Times never go back within a partition, so that they can be searched.
        entry.stored = partition.entries.back().map_or(entry.stored, |last| last.stored.max(entry.stored));
        self.used += entry.cost();
        partition.entries.push_back(entry);
        Position::from_offset(number, partition.end() - 1)
    }

    /// Removes the oldest message that is first in its partition and not `is_held`. Says whether there was one.
    pub(super) fn remove_oldest(&mut self, is_held: impl Fn(Position) -> bool) -> bool {
        let oldest = (0..)
            .zip(&mut self.partitions)
            .filter(|(number, log)| !log.entries.is_empty() && !is_held(Position::from_offset(*number, log.first)))
            .min_by_key(|(_, partition)| partition.entries[0].stored);
        let Some((_, partition)) = oldest else { return false };
        partition.first += 1;
        self.used -= partition.entries[0].cost();
        partition.entries.pop_front();
        true
    }
}

/// Where a group or a broadcast subscriber is in each partition that it reads.
pub(super) struct Cursor {
    /// In order of partition.
    places: Vec<Place>,
    /// The place to read next, so that no partition starves.
    turn: usize,
}

struct Place {
    partition: u32,
    offset: u64,
}

impl Cursor {
    pub(super) fn new(topic: &str, log: &Log, options: &SubscribeOptions) -> Result<Self> {
        let place = |number| {
            let partition = log.at(number);
            let offset = match &options.start {
                Start::Latest => partition.end(),
                Start::Time(time) => {
                    partition.first + partition.entries.partition_point(|entry| entry.stored < *time) as u64
                }
                start => {
                    let saved = start.position_up_to(topic, Position::from_offset(number, partition.end()))?;
                    saved.map_or(partition.first, Position::offset)
                }
            };
            Ok(Place { partition: number, offset })
        };
        let chosen = options.partitions_to_read(topic, log.partitions.len() as u32)?;
        Ok(Self { places: chosen.into_iter().map(place).collect::<Result<_>>()?, turn: 0 })
    }

    /// The next position to be read in `partition`, if that is read at all.
    pub(super) fn next_in(&self, partition: u32) -> Option<Position> {
        let index = self.places.binary_search_by_key(&partition, |place| place.partition).ok()?;
        Some(Position::from_offset(partition, self.places[index].offset))
    }

    /// Moves forward to `position`, and never back.
    pub(super) fn skip_to(&mut self, position: Position) {
        if let Some(place) = self.places.iter_mut().find(|place| place.partition == position.partition()) {
            place.offset = place.offset.max(position.offset());
        }
    }

    /// Moves past messages that were removed unread, if there are any.
    pub(super) fn skip_gap(&mut self, log: &Log) -> Option<Event> {
        let place = self.places.iter_mut().find(|place| place.offset < log.at(place.partition).first)?;
        let from = Position::from_offset(place.partition, place.offset);
        place.offset = log.at(place.partition).first;
        Some(Event::Gap { from, to: Position::from_offset(place.partition, place.offset) })
    }

    /// The next record and its size. A partition with a gap gives none until the gap is skipped.
    #[inline(always)]
    pub(super) fn read(&mut self, log: &Log) -> Option<(Record, usize)> {
        for _ in 0..self.places.len() {
            self.turn = if self.turn + 1 < self.places.len() { self.turn + 1 } else { 0 };
            let place = &mut self.places[self.turn];
            let partition = log.at(place.partition);
            let index = place.offset.checked_sub(partition.first);
            if let Some(entry) = index.and_then(|index| partition.entries.get(index as usize)) {
                let position = Position::from_offset(place.partition, place.offset);
                place.offset += 1;
                let record = Record::new(entry.message.clone()).with_position(position).with_stored(entry.stored);
                return Some((record, entry.size));
            }
        }
        None
    }

    /// How many messages are still to be read.
    pub(super) fn backlog(&self, log: &Log) -> usize {
        self.places.iter().map(|place| (log.at(place.partition).end() - place.offset) as usize).sum()
    }

    /// The end of each partition that has been read to its end.
    pub(super) fn ends_reached(&self, log: &Log) -> impl Iterator<Item = Position> {
        let reached = self.places.iter().filter(|place| place.offset == log.at(place.partition).end());
        reached.map(|place| Position::from_offset(place.partition, place.offset))
    }
}
