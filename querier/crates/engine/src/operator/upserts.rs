//! The groups of a persistent table: each is given at a checkpoint if its row has changed, or else taken back.

use querier_record::{Arena, Value};

use super::{Chain, Group, Operator, Run};
use crate::checkpoint::{Reader, Writer};
use crate::error::Result;
use crate::rows::{CHUNK, Rows};

/// A hash of the row that the table holds for a key, or [`ABSENT`].
pub(super) type Given = u64;

pub(super) const ABSENT: Given = 0;

/// What the table holds for the key of a row that is on its way to [`Write`](super::Write), and what it is to hold.
#[derive(Clone, Copy)]
pub(crate) struct Offer {
    pub(super) before: Given,
    /// It stays [`ABSENT`] if a filter drops the row.
    pub(super) now: Given,
}

/// Which rows of a table to bring up to date.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stale {
    /// Those whose groups have changed since the last checkpoint.
    Changed,
    /// Every one, since the query has been replaced.
    All,
}

#[derive(Clone)]
pub(crate) struct Upserts {
    group: Group,
    given: Vec<Given>,
}

impl Upserts {
    pub(crate) fn new(group: Group) -> Self {
        Self { group, given: Vec::new() }
    }
}

impl Group {
    /// Hands on the rows of these groups, each with its place as one more column, and writes a tombstone for each
    /// that no longer passes. `given` has an entry for every group.
    pub(super) fn upsert(
        &self,
        groups: &[u32],
        given: &mut [Given],
        next: &mut Chain<'_>,
        run: &mut Run<'_>,
    ) -> Result<()> {
        for groups in groups.chunks(CHUNK) {
            let arena = Arena::new();
            let (mut rows, _) =
                run.scoped(&arena, |scope, output| self.0.rows(groups, scope, &mut output.open.estimates))?;
            rows.columns.push((0..rows.len as i64).map(Value::Int).collect());
            run.offers = groups.iter().map(|&group| Offer { before: given[group as usize], now: ABSENT }).collect();
            next.push(&rows, run)?;
            for (row, Offer { before, now }) in std::mem::take(&mut run.offers).into_iter().enumerate() {
                given[groups[row] as usize] = now;
                if now == ABSENT && before != ABSENT {
                    let key = rows.columns[..self.0.width()].iter().map(|column| column.get(row));
                    run.output.tombstone(key, run.window);
                }
            }
        }
        Ok(())
    }
}

impl Operator for Upserts {
    fn push(&mut self, rows: &Rows<'_>, next: Chain<'_>, run: &mut Run<'_>) -> Result<()> {
        self.group.push(rows, next, run)
    }

    fn flush(&mut self, mut next: Chain<'_>, run: &mut Run<'_>) -> Result<()> {
        self.refresh(Stale::Changed, next.from(0), run)?;
        *self = Self::new(Group(self.group.0.empty()));
        next.flush(run)
    }

    fn bytes(&self) -> usize {
        self.group.bytes() + size_of_val(&self.given[..])
    }

    fn refresh(&mut self, stale: Stale, mut next: Chain<'_>, run: &mut Run<'_>) -> Result<()> {
        let groups = match stale {
            Stale::Changed => self.group.0.changed(),
            Stale::All => (0..self.group.0.len() as u32).collect(),
        };
        self.given.resize(self.group.0.len(), ABSENT);
        self.group.upsert(&groups, &mut self.given, &mut next, run)
    }

    fn checkpoint(&mut self, part: &mut Writer) {
        for group in self.group.0.checkpoint(part) {
            part.put(&self.given[group as usize].to_le_bytes());
        }
    }

    fn restore(&mut self, parts: &mut [Reader<'_>], _: &mut Run<'_>) -> Result<()> {
        for part in parts {
            let groups = self.group.0.restore(part)?;
            self.given.resize(self.group.0.len(), ABSENT);
            for group in groups {
                self.given[group as usize] = Given::from_le_bytes(part.take()?);
            }
        }
        Ok(())
    }
}
