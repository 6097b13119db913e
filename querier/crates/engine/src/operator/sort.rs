//! `ORDER BY`. It is stable, and under a `LIMIT` it keeps only the rows that may still be given.

use std::cmp::Ordering;
use std::sync::Arc;

use querier_record::{OwnedValue, Value, codec};

use super::{Chain, Operator, Run};
use crate::checkpoint::{Reader, Writer};
use crate::error::Result;
use crate::partial::State;
use crate::rows::{CHUNK, Rows, Runs};

/// How one key sorts.
#[derive(Clone, Copy)]
pub(crate) struct Direction {
    pub(crate) descending: bool,
    pub(crate) nulls_first: bool,
}

/// Sorts rows by their leading columns.
#[derive(Clone)]
pub(crate) struct Sort {
    directions: Arc<[Direction]>,
    width: usize,
    /// How many rows are wanted.
    keep: usize,
    rows: Runs,
    /// How many of those are in a checkpoint.
    saved: usize,
    /// The keys that a row must beat, once `keep` rows are known that are at least as good.
    worst: Option<Vec<OwnedValue>>,
}

impl Sort {
    pub(crate) fn new(directions: Vec<Direction>, width: usize, keep: Option<u64>) -> Self {
        let keep = keep.and_then(|keep| keep.try_into().ok()).unwrap_or(usize::MAX);
        Self { directions: directions.into(), width, keep, rows: Runs::default(), saved: 0, worst: None }
    }

    #[inline]
    fn compare<'a, 'b>(&self, a: impl Fn(usize) -> Value<'a>, b: impl Fn(usize) -> Value<'b>) -> Ordering {
        let by_key = |(key, direction): (usize, &Direction)| {
            let (a, b) = (a(key), b(key));
            let reversed = if a.is_null() || b.is_null() { direction.nulls_first } else { direction.descending };
            if reversed { b.order(a) } else { a.order(b) }
        };
        self.directions.iter().enumerate().map(by_key).find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
    }

    /// The numbers of the wanted rows, in order.
    fn sorted(&self) -> Vec<usize> {
        let width = self.directions.len();
        // The first key sits beside the row's number, so most comparisons read nothing else.
        let mut order = Vec::with_capacity(self.rows.len());
        let mut others = Vec::with_capacity(self.rows.len() * (width - 1));
        for (row, run) in self.rows.iter().enumerate() {
            let mut keys = codec::values(run).take(width);
            order.push((keys.next().unwrap_or_default(), row));
            others.extend(keys);
        }
        order.sort_unstable_by(|a, b| {
            let key = |(first, row), key: usize| if key == 0 { first } else { others[row * (width - 1) + key - 1] };
            self.compare(|index| key(*a, index), |index| key(*b, index)).then(a.1.cmp(&b.1))
        });
        order.into_iter().take(self.keep).map(|(_, row)| row).collect()
    }

    fn prune(&mut self) {
        self.rows = self.sorted().into_iter().map(|row| self.rows.get(row)).collect();
        self.saved = 0;
        let keys = |run| codec::values(run).take(self.directions.len()).map(OwnedValue::from).collect();
        self.worst = self.rows.iter().last().map(keys);
    }
}

impl Operator for Sort {
    fn push(&mut self, rows: &Rows<'_>, _: Chain<'_>, _: &mut Run<'_>) -> Result<()> {
        for row in 0..rows.len {
            let beats = |worst: &Vec<OwnedValue>| {
                self.compare(|key| rows.columns[key].get(row), |key| worst[key].get()).is_lt()
            };
            if self.worst.as_ref().is_none_or(beats) {
                self.rows.push_with(|bytes| rows.encode(row, bytes));
                if self.rows.len() / 2 >= self.keep.max(16) {
                    self.prune();
                }
            }
        }
        Ok(())
    }

    fn flush(&mut self, mut next: Chain<'_>, run: &mut Run<'_>) -> Result<()> {
        for chunk in self.sorted().chunks(CHUNK) {
            next.push(&Rows::decode(chunk.iter().map(|&row| self.rows.get(row)), self.width), run)?;
        }
        (self.rows, self.saved, self.worst) = (Runs::default(), 0, None);
        next.flush(run)
    }

    /// With what sorting them will take.
    fn bytes(&self) -> usize {
        self.rows.bytes() + self.rows.len() * (self.directions.len() * size_of::<Value<'_>>() + size_of::<usize>())
    }

    fn partition(&self, _: &[Box<dyn Operator>]) -> Box<dyn Operator> {
        Box::new(self.clone())
    }

    fn save(&self, _: &[Box<dyn Operator>]) -> Result<State> {
        Ok(State::Rows(self.rows.clone()))
    }

    fn checkpoint(&mut self, part: &mut Writer) {
        part.tail(&self.rows, &mut self.saved);
    }

    fn restore(&mut self, parts: &mut [Reader<'_>], _: &mut Run<'_>) -> Result<()> {
        parts.iter_mut().try_for_each(|part| part.extend(&mut self.rows, &mut self.saved, self.width))
    }
}
