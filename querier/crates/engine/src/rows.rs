//! Rows on their way from one operator to the next, and rows that an operator keeps.

use querier_record::{Column, Value, codec, prefetch};
use serde::{Deserialize, Serialize};

use crate::keys::Keys;

/// How many rows an operator hands on at a time.
pub(crate) const CHUNK: usize = 2048;

/// Some rows, as columns.
#[derive(Debug)]
pub(crate) struct Rows<'a> {
    pub(crate) len: usize,
    pub(crate) columns: Vec<Column<'a>>,
    /// The leading columns as group keys, if they were encoded ahead of the ordered step.
    pub(crate) keys: Option<Keys>,
}

impl<'a> Rows<'a> {
    pub(crate) fn new(len: usize, columns: Vec<Column<'a>>) -> Self {
        Self { len, columns, keys: None }
    }

    /// Rows from runs of encoded values, each `width` long.
    pub(crate) fn decode(runs: impl Iterator<Item = &'a [u8]>, width: usize) -> Self {
        let mut runs: Vec<&[u8]> = runs.collect();
        let column = |_| {
            let mut values = vec![Value::Null; runs.len()];
            values.iter_mut().zip(&mut runs).for_each(|(value, run)| *value = codec::decode(run).unwrap_or_default());
            Column::from(values)
        };
        let columns = (0..width).map(column).collect();
        Self::new(runs.len(), columns)
    }

    /// As [`Rows::decode`], where the very same run may come again and again, and is then decoded once.
    pub(crate) fn decode_repeated(runs: impl Iterator<Item = &'a [u8]>, width: usize) -> Self {
        let (mut distinct, mut recent) = (Vec::<&[u8]>::new(), [0_u32; 512]);
        let place = |run: &'a [u8]| {
            let place = &mut recent[(run.as_ptr().addr() as u32).wrapping_mul(0x9E37_79B9) as usize >> 23];
            if !distinct.get(*place as usize).is_some_and(|&known| std::ptr::eq(known, run)) {
                *place = distinct.len() as u32;
                distinct.push(run);
            }
            *place
        };
        let places: Vec<u32> = runs.map(place).collect();
        let rows = Self::decode(distinct.into_iter(), width);
        if rows.len == places.len() { rows } else { rows.take(&places) }
    }

    /// These rows, in this order.
    pub(crate) fn take(&self, rows: &[u32]) -> Self {
        let columns = self.columns.iter().map(|column| column.take(rows)).collect();
        Self { len: rows.len(), columns, keys: self.keys.as_ref().map(|keys| keys.take(rows)) }
    }

    /// The rows in a range.
    pub(crate) fn slice(&self, range: std::ops::Range<usize>) -> Self {
        self.take(&range.map(|row| row as u32).collect::<Vec<_>>())
    }

    /// Calls the function with the first `width` columns as group keys.
    #[inline]
    pub(crate) fn with_keys<T>(&self, width: usize, function: impl FnOnce(&Keys) -> T) -> T {
        match &self.keys {
            Some(keys) => function(keys),
            None => function(&Keys::new(&self.columns[..width], self.len)),
        }
    }

    /// Appends one row as encoded values.
    #[inline]
    pub(crate) fn encode(&self, row: usize, bytes: &mut Vec<u8>) {
        self.columns.iter().for_each(|column| codec::encode(bytes, column.get(row)));
    }
}

/// A list of byte strings in one allocation: encoded keys, or encoded rows.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Runs {
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl Runs {
    pub(crate) fn with_capacity(runs: usize, bytes: usize) -> Self {
        Self { bytes: Vec::with_capacity(bytes), ends: Vec::with_capacity(runs) }
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.ends.len()
    }

    #[inline]
    pub(crate) fn get(&self, index: usize) -> &[u8] {
        &self.bytes[index.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[index]]
    }

    #[inline]
    pub(crate) fn iter(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        (0..self.len()).map(|index| self.get(index))
    }

    #[inline]
    pub(crate) fn push(&mut self, run: &[u8]) {
        self.push_with(|bytes| bytes.extend_from_slice(run));
    }

    /// Adds what the function appends.
    #[inline]
    pub(crate) fn push_with(&mut self, write: impl FnOnce(&mut Vec<u8>)) {
        write(&mut self.bytes);
        self.ends.push(self.bytes.len());
    }

    /// Asks for the places that a push writes to be brought into the cache.
    #[inline]
    pub(crate) fn prefetch_end(&self) {
        self.bytes.last().into_iter().for_each(prefetch);
        self.ends.last().into_iter().for_each(prefetch);
    }

    /// The runs as rows with this many columns, as many at a time as an operator takes.
    pub(crate) fn chunks(&self, width: usize) -> impl Iterator<Item = Rows<'_>> {
        let chunk = move |start| Rows::decode((start..self.len().min(start + CHUNK)).map(|row| self.get(row)), width);
        (0..self.len()).step_by(CHUNK).map(chunk)
    }

    /// The memory in use. Room that was never written takes none.
    pub(crate) fn bytes(&self) -> usize {
        self.bytes.len() + size_of_val(&self.ends[..])
    }

    /// Whether runs that came from elsewhere are in order, and each holds exactly `width` values.
    pub(crate) fn is_valid(&self, width: usize) -> bool {
        let holds = |mut run: &[u8]| (0..width).all(|_| codec::decode(&mut run).is_some()) && run.is_empty();
        self.ends.is_sorted() && self.ends.last().unwrap_or(&0) == &self.bytes.len() && self.iter().all(holds)
    }
}

impl<'r> FromIterator<&'r [u8]> for Runs {
    fn from_iter<I: IntoIterator<Item = &'r [u8]>>(runs: I) -> Self {
        let mut all = Self::default();
        runs.into_iter().for_each(|run| all.push(run));
        all
    }
}
