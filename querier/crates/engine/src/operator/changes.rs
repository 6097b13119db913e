//! `EMIT CHANGES`: the rows that changed, after each block.

use foldhash::HashSet;
use querier_record::Arena;

use super::{Chain, Group, Operator, Run};
use crate::checkpoint::{Reader, Writer};
use crate::error::Result;
use crate::expr::Selection;
use crate::keys::hash;
use crate::rows::{CHUNK, Rows};

/// Groups that are handed on whenever their aggregates change.
#[derive(Clone)]
pub(crate) struct Changes {
    pub(super) group: Group,
    /// With `ORDER BY`, a change in one group may move any other, so all are handed on, and [`Novel`] sifts the result.
    ranked: bool,
    /// A hash of the rows that each group last gave.
    given: Vec<u64>,
    has_given: bool,
}

impl Changes {
    pub(crate) fn new(group: Group, ranked: bool) -> Self {
        Self { group, ranked, given: Vec::new(), has_given: false }
    }

    pub(super) fn merge(&mut self, later: &Group, next: Chain<'_>, run: &mut Run<'_>) -> Result<()> {
        let touched = self.group.0.merge(&later.0);
        self.emit(touched, next, run)
    }

    fn emit(&mut self, mut touched: Vec<u32>, mut next: Chain<'_>, run: &mut Run<'_>) -> Result<()> {
        self.has_given = true;
        if self.ranked {
            self.group.emit(&mut next, run)?;
            return next.flush(run);
        }
        touched.sort_unstable();
        touched.dedup();
        self.given.resize(self.group.0.len(), 0);
        for groups in touched.chunks(CHUNK) {
            let arena = Arena::new();
            let (rows, places) =
                run.scoped(&arena, |scope, output| self.group.0.rows(groups, scope, &mut output.open.estimates))?;
            let mut hashes = vec![0; groups.len()];
            for (row, &place) in places.iter().enumerate() {
                hashes[place as usize] = hash((hashes[place as usize], row_hash(&rows, row)));
            }
            let replace = |(&group, new): (&u32, u64)| std::mem::replace(&mut self.given[group as usize], new) != new;
            let changed: Vec<bool> = groups.iter().zip(hashes).map(replace).collect();
            next.push(&rows.take(&Selection::All(rows.len).keep(|row| changed[places[row] as usize])), run)?;
        }
        Ok(())
    }
}

impl Operator for Changes {
    fn push(&mut self, rows: &Rows<'_>, next: Chain<'_>, run: &mut Run<'_>) -> Result<()> {
        let touched = self.group.add(rows, run)?;
        self.emit(touched, next, run)
    }

    fn flush(&mut self, next: Chain<'_>, run: &mut Run<'_>) -> Result<()> {
        // Aggregates with no keys have a row even if no record came.
        let empty = Group(self.group.0.empty());
        let Self { mut group, has_given, .. } = std::mem::replace(self, Self::new(empty, self.ranked));
        if has_given { { next }.flush(run) } else { group.flush(next, run) }
    }

    fn bytes(&self) -> usize {
        self.group.bytes() + size_of_val(&self.given[..])
    }

    fn partition(&self, next: &[Box<dyn Operator>]) -> Box<dyn Operator> {
        self.group.partition(next)
    }

    fn combine(&mut self, groups: &[u8], next: Chain<'_>, run: &mut Run<'_>) -> Result<()> {
        let touched = self.group.add_saved(groups)?;
        self.emit(touched, next, run)
    }

    /// The hashes are this process's own, so after a restart a row may be given once more as it was.
    fn checkpoint(&mut self, part: &mut Writer) {
        part.put(&self.has_given);
        self.group.checkpoint(part);
    }

    fn restore(&mut self, parts: &mut [Reader<'_>], run: &mut Run<'_>) -> Result<()> {
        for part in parts {
            self.has_given = part.take()?;
            self.group.restore(std::slice::from_mut(part), run)?;
        }
        Ok(())
    }
}

/// Hands on the rows that did not also come before the last flush.
#[derive(Clone, Default)]
pub(crate) struct Novel {
    before: HashSet<u64>,
    now: HashSet<u64>,
}

impl Operator for Novel {
    fn push(&mut self, rows: &Rows<'_>, mut next: Chain<'_>, run: &mut Run<'_>) -> Result<()> {
        let novel = Selection::All(rows.len).keep(|row| {
            let hash = hash((run.window, row_hash(rows, row)));
            self.now.insert(hash);
            !self.before.contains(&hash)
        });
        next.push(&rows.take(&novel), run)
    }

    fn flush(&mut self, mut next: Chain<'_>, run: &mut Run<'_>) -> Result<()> {
        self.before = std::mem::take(&mut self.now);
        next.flush(run)
    }

    fn bytes(&self) -> usize {
        (self.before.capacity() + self.now.capacity()) * size_of::<u64>()
    }
}

fn row_hash(rows: &Rows<'_>, row: usize) -> u64 {
    let mut bytes = Vec::new();
    rows.encode(row, &mut bytes);
    hash(bytes)
}
