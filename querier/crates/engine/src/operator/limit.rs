//! `LIMIT` and `OFFSET`.

use super::{Chain, Collect, Operator, Run, is_full};
use crate::checkpoint::{Reader, Writer};
use crate::error::Result;
use crate::rows::Rows;

#[derive(Clone)]
pub(crate) struct Limit {
    /// Rows are handed on from this count up to `end`.
    start: u64,
    end: u64,
    count: u64,
}

impl Limit {
    pub(crate) fn new(offset: u64, limit: Option<u64>) -> Self {
        Self { start: offset, end: offset.saturating_add(limit.unwrap_or(u64::MAX)), count: 0 }
    }
}

impl Operator for Limit {
    fn push(&mut self, rows: &Rows<'_>, mut next: Chain<'_>, run: &mut Run<'_>) -> Result<()> {
        let [start, end] =
            [self.start, self.end].map(|bound| bound.saturating_sub(self.count).min(rows.len as u64) as usize);
        self.count += rows.len as u64;
        if end - start == rows.len { next.push(rows, run) } else { next.push(&rows.slice(start..end), run) }
    }

    fn flush(&mut self, mut next: Chain<'_>, run: &mut Run<'_>) -> Result<()> {
        self.count = 0;
        next.flush(run)
    }

    fn is_full(&self, next: &[Box<dyn Operator>]) -> bool {
        self.count >= self.end || is_full(next)
    }

    fn partition(&self, _: &[Box<dyn Operator>]) -> Box<dyn Operator> {
        Box::new(Collect::new(Some(self.end)))
    }

    fn checkpoint(&mut self, part: &mut Writer) {
        part.put(&self.count);
    }

    fn restore(&mut self, parts: &mut [Reader<'_>], _: &mut Run<'_>) -> Result<()> {
        parts.iter_mut().try_for_each(|part| part.take().map(|count| self.count = count))
    }
}
