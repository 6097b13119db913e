//! `SELECT DISTINCT`, which hands on each row the first time it comes.

use querier_record::{Arena, Column, Value, codec};

use super::{Chain, Collect, Operator, Run};
use crate::checkpoint::{Reader, Writer, ensure};
use crate::error::Result;
use crate::expr::Selection;
use crate::keys::KeyTable;
use crate::rows::Rows;

#[derive(Clone)]
pub(crate) struct Distinct {
    /// How many leading columns tell rows apart. The others are sort keys.
    width: usize,
    seen: KeyTable,
    /// How many of those are in a checkpoint.
    saved: usize,
}

impl Distinct {
    pub(crate) fn new(width: usize) -> Self {
        Self { width, seen: KeyTable::default(), saved: 0 }
    }

    /// The rows that come for the first time.
    pub(super) fn sift(&mut self, rows: &Rows<'_>) -> Vec<u32> {
        let mut unused = self.seen.len() as u32;
        let numbers = rows.with_keys(self.width, |keys| self.seen.number_all(keys));
        Selection::All(rows.len).keep(|row| {
            let is_new = numbers[row] == unused;
            unused += u32::from(is_new);
            is_new
        })
    }
}

impl Operator for Distinct {
    fn push(&mut self, rows: &Rows<'_>, mut next: Chain<'_>, run: &mut Run<'_>) -> Result<()> {
        let first = self.sift(rows);
        // As in a group's key, `1.0` shows as `1`.
        let arena = Arena::new();
        let show = |value| {
            if let Value::Float(_) | Value::Digits(_) = value { codec::canonical(value, &arena) } else { value }
        };
        let columns: Vec<Column<'_>> = rows.columns.iter().map(|column| column.take(&first).map(show)).collect();
        next.push(&Rows::new(first.len(), columns), run)
    }

    fn flush(&mut self, mut next: Chain<'_>, run: &mut Run<'_>) -> Result<()> {
        *self = Self::new(self.width);
        next.flush(run)
    }

    fn bytes(&self) -> usize {
        self.seen.bytes()
    }

    fn partition(&self, _: &[Box<dyn Operator>]) -> Box<dyn Operator> {
        Box::new(Collect::distinct(Self::new(self.width)))
    }

    fn checkpoint(&mut self, part: &mut Writer) {
        part.tail(self.seen.keys(), &mut self.saved);
    }

    fn restore(&mut self, parts: &mut [Reader<'_>], _: &mut Run<'_>) -> Result<()> {
        for part in parts {
            let tail = part.tail(self.seen.len(), self.width)?;
            if tail.is_afresh {
                *self = Self::new(self.width);
            }
            tail.runs.into_iter().try_for_each(|key| ensure(self.seen.len() == self.seen.number(key) as usize))?;
        }
        self.saved = self.seen.len();
        Ok(())
    }
}
