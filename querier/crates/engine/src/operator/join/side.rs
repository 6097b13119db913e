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

/// Where a row is: its arrival, the hash of its key, and its place.
type Address = (u64, u64, i64);

#[derive(Clone, Default)]
pub(super) struct Side {
    /// The rows for each hash of a key, in order of place.
    by_key: HashMap<u64, VecDeque<Kept>>,
    to_settle: Queue,
    to_drop: Queue,
    /// For a table that changes: the rows that each of its keys has given.
    owned: HashMap<Box<str>, Vec<Address>>,
    /// The rows that have come, changed or been deleted since the last checkpoint, if that holds any of this side.
    changed: Option<Vec<Address>>,
    bytes: usize,
}

impl Side {
    /// Keeps a row. One that `expires` is dropped by [`Side::drop_before`], and any other only with the whole side.
    pub(super) fn insert(&mut self, key: u64, kept: Kept, expires: bool) {
        self.bytes += kept.row.len() + OVERHEAD;
        self.changed.iter_mut().for_each(|changed| changed.push((kept.arrival, key, kept.place)));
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
    pub(super) fn find(&self, key: Option<u64>, places: RangeInclusive<i64>) -> impl Iterator<Item = (usize, &Kept)> {
        static NONE: VecDeque<Kept> = VecDeque::new();
        let rows = key.and_then(|key| self.by_key.get(&key)).unwrap_or(&NONE);
        at(rows, &places).map(|index| (index, &rows[index]))
    }

    /// A row that is about to be changed.
    pub(super) fn change(&mut self, key: u64, index: usize) -> Option<&mut Kept> {
        let kept = self.by_key.get_mut(&key)?.get_mut(index)?;
        self.changed.iter_mut().for_each(|changed| changed.push((kept.arrival, key, kept.place)));
        Some(kept)
    }

    /// Notes that a row is one of those of a table's key.
    pub(super) fn note_owner(&mut self, owner: &str, key: u64, arrival: u64) {
        self.bytes += owner.len() + OVERHEAD;
        self.owned.entry(owner.into()).or_insert_with(|| Vec::with_capacity(1)).push((arrival, key, 0));
    }

    /// Drops the rows of a table's key.
    pub(super) fn delete(&mut self, owner: &str) {
        for address @ (_, key, _) in self.owned.remove(owner).unwrap_or_default() {
            let Entry::Occupied(mut rows) = self.by_key.entry(key) else { continue };
            let deleted = index_of(rows.get(), address).and_then(|index| rows.get_mut().remove(index));
            self.bytes -= deleted.map_or(0, |kept| kept.row.len() + owner.len() + 2 * OVERHEAD);
            if rows.get().is_empty() {
                rows.remove();
            }
            self.changed.iter_mut().for_each(|changed| changed.push(address));
        }
    }

    /// Settles the unmatched rows before a place, and gives them in the order of their place and their arrival.
    pub(super) fn settle_before(&mut self, place: i64) -> Vec<Kept> {
        let mut unmatched = Vec::new();
        while let Some((place, key)) = pop_before(&mut self.to_settle, place) {
            let Some(rows) = self.by_key.get_mut(&key) else { continue };
            let range = at(rows, &(place..=place));
            for row in rows.range_mut(range).filter(|row| !row.is_settled) {
                row.is_settled = true;
                self.changed.iter_mut().for_each(|changed| changed.push((row.arrival, key, place)));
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
        self.changed = None;
        for (&key, rows) in &mut self.by_key {
            rows.iter_mut().for_each(|row| row.is_settled = false);
            self.to_settle.push(Reverse((0, key)));
        }
    }

    pub(super) fn bytes(&self) -> usize {
        self.bytes + self.changed.as_deref().map_or(0, size_of_val)
    }

    /// What a checkpoint lacks, in order of arrival: whether it starts afresh, and each row, or `None` if it is gone.
    pub(super) fn take_changes(&mut self, all: bool) -> (bool, Vec<(u64, Option<&Kept>)>) {
        let changed = self.changed.replace(Vec::new()).filter(|_| !all);
        let find = |address: &Address| {
            let rows = self.by_key.get(&address.1)?;
            index_of(rows, *address).map(|index| &rows[index])
        };
        let mut rows: Vec<_> = match &changed {
            Some(changed) => changed.iter().map(|address| (address.0, find(address))).collect(),
            None => self.by_key.values().flatten().map(|kept| (kept.arrival, Some(kept))).collect(),
        };
        rows.sort_unstable_by_key(|&(arrival, _)| arrival);
        rows.dedup_by_key(|&mut (arrival, _)| arrival);
        (changed.is_none(), rows)
    }

    pub(super) fn all_saved(&mut self) {
        self.changed = Some(Vec::new());
    }
}

/// A key's rows at one place are in order of arrival.
fn index_of(rows: &VecDeque<Kept>, (arrival, _, place): Address) -> Option<usize> {
    rows.binary_search_by_key(&(place, arrival), |row| (row.place, row.arrival)).ok()
}

/// Which of a key's rows are at these places.
#[inline]
fn at(rows: &VecDeque<Kept>, places: &RangeInclusive<i64>) -> Range<usize> {
    if rows.front().into_iter().chain(rows.back()).all(|row| places.contains(&row.place)) {
        return 0..rows.len();
    }
    rows.partition_point(|row| row.place < *places.start())..rows.partition_point(|row| row.place <= *places.end())
}

fn pop_before(queue: &mut Queue, place: i64) -> Option<(i64, u64)> {
    queue.peek().is_some_and(|Reverse((first, _))| *first < place).then(|| queue.pop())?.map(|Reverse(entry)| entry)
}
