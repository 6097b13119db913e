//! What is known of some records without reading them.

use serde::{Deserialize, Serialize};

use crate::{Envelope, Micros};

/// A message's place in its partition, in the three parts that the PubSub gives it.
pub type Offset = [u64; 3];

/// Of a segment, or of one of its row groups.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Summary {
    /// How many records there are.
    pub rows: usize,
    /// Their size as JSON Lines.
    pub json_bytes: usize,
    /// One for each partition that they came from.
    pub reaches: Vec<Reach>,
}

/// The messages of one partition.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reach {
    /// The partition's number.
    pub partition: u32,
    /// The lowest of their offsets.
    pub first: Offset,
    /// The highest.
    pub last: Offset,
    /// The lowest of their times.
    pub earliest: Micros,
    /// The highest.
    pub latest: Micros,
}

impl Summary {
    /// The highest time of all.
    pub fn latest(&self) -> Micros {
        self.reaches.iter().map(|reach| reach.latest).max().unwrap_or(Micros::MIN)
    }

    pub(crate) fn add(&mut self, other: &Self) {
        (self.rows, self.json_bytes) = (self.rows + other.rows, self.json_bytes + other.json_bytes);
        other.reaches.iter().for_each(|&reach| self.extend(reach));
    }

    pub(crate) fn note(&mut self, &Envelope { time, partition, offset, .. }: &Envelope) {
        self.extend(Reach { partition, first: offset, last: offset, earliest: time, latest: time });
    }

    fn extend(&mut self, more: Reach) {
        match self.reaches.binary_search_by_key(&more.partition, |reach| reach.partition) {
            Ok(place) => {
                let reach = &mut self.reaches[place];
                (reach.first, reach.last) = (reach.first.min(more.first), reach.last.max(more.last));
                (reach.earliest, reach.latest) = (reach.earliest.min(more.earliest), reach.latest.max(more.latest));
            }
            Err(place) => self.reaches.insert(place, more),
        }
    }
}
