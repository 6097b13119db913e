//! Encoded rows that wait their turn.

use std::collections::VecDeque;

use crate::checkpoint::{Reader, Writer, ensure};
use crate::error::Result;
use crate::rows::Rows;

/// What a row takes beside its bytes.
const OVERHEAD: usize = 48;

/// Rows, first in and first out. Each has a place: a time or a count.
#[derive(Clone, Default)]
pub(crate) struct Queue {
    rows: VecDeque<(i64, Box<[u8]>)>,
    bytes: usize,
    /// How many of the first rows are in a checkpoint.
    saved: usize,
}

impl Queue {
    pub(crate) fn push(&mut self, place: i64, rows: &Rows<'_>, row: usize) {
        let mut bytes = Vec::new();
        rows.encode(row, &mut bytes);
        self.push_run(place, bytes.into());
    }

    pub(crate) fn first_place(&self) -> Option<i64> {
        self.rows.front().map(|&(place, _)| place)
    }

    pub(crate) fn last_place(&self) -> Option<i64> {
        self.rows.back().map(|&(place, _)| place)
    }

    pub(crate) fn pop(&mut self) -> Option<Box<[u8]>> {
        let (_, row) = self.rows.pop_front()?;
        self.bytes -= row.len() + OVERHEAD;
        self.saved = self.saved.saturating_sub(1);
        Some(row)
    }

    pub(crate) fn iter(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        self.rows.iter().map(|(_, row)| &**row)
    }

    pub(crate) fn bytes(&self) -> usize {
        self.bytes
    }

    /// Writes how many of the saved rows still wait, and then the new ones.
    pub(crate) fn checkpoint(&mut self, part: &mut Writer) {
        let known = if part.is_whole() { 0 } else { self.saved };
        part.put(&(known, self.rows.len() - known));
        for (place, row) in self.rows.range(known..) {
            part.put(place);
            part.run(row);
        }
        self.saved = self.rows.len();
    }

    pub(crate) fn restore(&mut self, part: &mut Reader<'_>, width: usize) -> Result<()> {
        let (known, count): (usize, usize) = part.take()?;
        ensure(known <= self.rows.len())?;
        (known..self.rows.len()).for_each(|_| drop(self.pop()));
        for _ in 0..count {
            self.push_run(part.take()?, part.run(width)?.into());
        }
        self.saved = self.rows.len();
        Ok(())
    }

    fn push_run(&mut self, place: i64, row: Box<[u8]>) {
        self.bytes += row.len() + OVERHEAD;
        self.rows.push_back((place, row));
    }
}
