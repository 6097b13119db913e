//! Which of many rows of constants a record's values equal.

use std::cmp::Ordering;

use foldhash::HashMap;
use jiff::tz::TimeZone;
use querier_record::{Column, OwnedValue, Value, prefetch};

use crate::expr::set::equality_hash;

#[derive(Default)]
pub(super) struct Equalities {
    /// The last entry with each hash. `1` and `'1'` have the same, and do not equal the same values.
    by_hash: HashMap<u64, usize>,
    entries: Vec<Entry>,
    constants: Vec<OwnedValue>,
}

struct Entry {
    /// Where its constants start.
    constants: usize,
    numbers: Vec<u32>,
    /// The entry before it with the same hash.
    earlier: Option<usize>,
}

impl Equalities {
    /// Adds constants, none of them a timestamp, with a number that stands for them.
    pub(super) fn insert(&mut self, constants: &[Value<'_>], number: u32) {
        let hash = constants.iter().copied().fold(0, mix);
        let is_it = |&entry: &usize| {
            self.constants[self.entries[entry].constants..].iter().zip(constants).all(|(own, new)| own.get() == *new)
        };
        let known = self.by_hash.get(&hash).and_then(|&last| self.chain(last).find(is_it));
        if let Some(entry) = known {
            return self.entries[entry].numbers.push(number);
        }
        let earlier = self.by_hash.insert(hash, self.entries.len());
        self.entries.push(Entry { constants: self.constants.len(), numbers: vec![number], earlier });
        self.constants.extend(constants.iter().copied().map(OwnedValue::from));
    }

    /// Calls the function with each number and each row that equals that number's constants, row by row.
    /// It does not speak for a row that holds a timestamp.
    pub(super) fn find(&self, columns: &[&Column<'_>], rows: usize, mut found: impl FnMut(u32, usize)) {
        let mut hashes = vec![0; rows];
        for column in columns {
            hashes.iter_mut().enumerate().for_each(|(row, hash)| *hash = mix(*hash, column.get(row)));
        }
        let known = |(row, &hash): (usize, &u64)| Some((row, *self.by_hash.get(&hash)?));
        let hits: Vec<_> = hashes.iter().enumerate().filter_map(known).collect();
        hits.iter().for_each(|&(_, last)| self.prefetch(last));
        for (row, last) in hits {
            let equals = |(column, constant): (&&Column<'_>, &OwnedValue)| {
                column.get(row).compare(constant.get(), &TimeZone::UTC) == Some(Ordering::Equal)
            };
            for entry in self.chain(last).map(|entry| &self.entries[entry]) {
                if columns.iter().zip(&self.constants[entry.constants..]).all(equals) {
                    entry.numbers.iter().for_each(|&number| found(number, row));
                }
            }
        }
    }

    #[inline]
    fn chain(&self, last: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(last), |&entry| self.entries[entry].earlier)
    }

    #[inline]
    fn prefetch(&self, entry: usize) {
        prefetch(&self.constants[self.entries[entry].constants]);
        prefetch(&self.entries[entry].numbers[0]);
    }
}

#[inline(always)]
fn mix(hash: u64, next: Value<'_>) -> u64 {
    hash.rotate_left(23) ^ equality_hash(next)
}
