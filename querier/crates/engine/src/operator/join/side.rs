//! The rows that one side of a join keeps for the other.

use std::cmp::Reverse;
use std::collections::hash_map::Entry;
use std::collections::{BinaryHeap, VecDeque};
use std::ops::{Range, RangeInclusive};

use foldhash::HashMap;

use crate::event::Stamp;

/// What a row costs beside its bytes: itself, and its share of the table and the queues.
const OVERHEAD: usize = size_of::<Kept>() + 80;

#[derive(Clone)]
pub(super) struct Kept {
    /// What decides its partners: its time, its window, or 0 for all.
    pub(super) place: i64,
    pub(super) stamp: Stamp,
    /// How many rows came to the join before it.
    pub(super) arrival: u64,
    /// Whether it has been matched, or given as unmatched.
    pub(super) is_settled: bool,
    /// Whether it has been reported as late.
    pub(super) is_late: bool,
    /// Its side's columns, encoded.
    pub(super) row: Box<[u8]>,
}

/// Places, the least first, each with the hash of a key that has rows there.
type Queue = BinaryHeap<Reverse<(i64, u64)>>;

#[derive(Clone, Default)]
pub(super) struct Side {
    /// The rows for each hash of a key, in order of place.
    by_key: HashMap<u64, VecDeque<Kept>>,
    to_settle: Queue,
    to_drop: Queue,
    bytes: usize,
}

impl Side {
    /// Keeps a row. One that `expires` is dropped by [`Side::drop_before`], and any other only with the whole side.
    pub(super) fn insert(&mut self, key: u64, kept: Kept, expires: bool) {
        self.bytes += kept.row.len() + OVERHEAD;
        let rows = self.by_key.entry(key).or_insert_with(|| VecDeque::with_capacity(1));
        let is_last = rows.back().is_none_or(|last| last.place <= kept.place);
        let index = if is_last { rows.len() } else { rows.partition_point(|other| other.place <= kept.place) };
        let twin = index.checked_sub(1).map(|before| &rows[before]).filter(|before| before.place == kept.place);
        if expires && twin.is_none() {
            self.to_drop.push(Reverse((kept.place, key)));
        }
        if !kept.is_settled && twin.is_none_or(|twin| twin.is_settled) {
            self.to_settle.push(Reverse((kept.place, key)));
        }
        rows.insert(index, kept);
    }

    /// The rows with this key at these places, each with its index among those of the key.
    #[inline]
    pub(super) fn find(&self, key: u64, places: RangeInclusive<i64>) -> impl Iterator<Item = (usize, &Kept)> {
        self.by_key.get(&key).into_iter().flat_map(move |rows| {
            let range = at(rows, &places);
            range.clone().zip(rows.range(range))
        })
    }

    pub(super) fn get_mut(&mut self, key: u64, index: usize) -> Option<&mut Kept> {
        self.by_key.get_mut(&key)?.get_mut(index)
    }

    /// Settles the unmatched rows before a place, and gives them in the order of their place and their arrival.
    pub(super) fn settle_before(&mut self, place: i64) -> Vec<Kept> {
        let mut unmatched = Vec::new();
        while let Some((place, key)) = pop_before(&mut self.to_settle, place) {
            let Some(rows) = self.by_key.get_mut(&key) else { continue };
            let range = at(rows, &(place..=place));
            for row in rows.range_mut(range).filter(|row| !row.is_settled) {
                row.is_settled = true;
                unmatched.push(row.clone());
            }
        }
        unmatched.sort_by_key(|row| (row.place, row.arrival));
        unmatched
    }

    pub(super) fn drop_before(&mut self, place: i64) {
        if place == i64::MAX {
            *self = Self::default();
        }
        while let Some((_, key)) = pop_before(&mut self.to_drop, place) {
            if let Entry::Occupied(mut rows) = self.by_key.entry(key) {
                while let Some(row) = rows.get_mut().pop_front_if(|row| row.place < place) {
                    self.bytes -= row.row.len() + OVERHEAD;
                }
                if rows.get().is_empty() {
                    rows.remove();
                }
            }
        }
    }

    /// Makes every row unmatched again.
    pub(super) fn unsettle(&mut self) {
        for (&key, rows) in &mut self.by_key {
            rows.iter_mut().for_each(|row| row.is_settled = false);
            self.to_settle.push(Reverse((0, key)));
        }
    }

    pub(super) fn bytes(&self) -> usize {
        self.bytes
    }
}

/// Which of a key's rows are at these places.
#[inline]
fn at(rows: &VecDeque<Kept>, places: &RangeInclusive<i64>) -> Range<usize> {
    rows.partition_point(|row| row.place < *places.start())..rows.partition_point(|row| row.place <= *places.end())
}

fn pop_before(queue: &mut Queue, place: i64) -> Option<(i64, u64)> {
    queue.peek().is_some_and(|Reverse((first, _))| *first < place).then(|| queue.pop())?.map(|Reverse(entry)| entry)
}
