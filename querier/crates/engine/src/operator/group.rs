//! `GROUP BY` and aggregates, given once at the end.

use querier_record::Arena;

use super::{Chain, Operator, Run};
use crate::aggregate::Groups;
use crate::checkpoint::{Reader, Writer};
use crate::error::Result;
use crate::partial::{self, State};
use crate::rows::{CHUNK, Rows};

#[derive(Clone)]
pub(crate) struct Group(pub(crate) Groups);

impl Group {
    /// Adds rows, and gives the group of each.
    pub(super) fn add(&mut self, rows: &Rows<'_>, run: &mut Run<'_>) -> Result<Vec<u32>> {
        run.scoped(&Arena::new(), |scope, _| self.0.add(rows, scope))
    }

    /// Takes in saved groups, and gives the number of each.
    pub(super) fn add_saved(&mut self, saved: &[u8]) -> Result<Vec<u32>> {
        let later = self.0.load(saved).ok_or_else(|| partial::damaged("its groups cannot be read"))?;
        Ok(self.0.merge(&later))
    }

    /// Hands on the rows of every group.
    pub(super) fn emit(&self, next: &mut Chain<'_>, run: &mut Run<'_>) -> Result<()> {
        for start in (0..self.0.len()).step_by(CHUNK) {
            let groups: Vec<u32> = (start..self.0.len().min(start + CHUNK)).map(|group| group as u32).collect();
            let arena = Arena::new();
            let (rows, _) =
                run.scoped(&arena, |scope, output| self.0.rows(&groups, scope, &mut output.open.estimates))?;
            next.push(&rows, run)?;
        }
        Ok(())
    }
}

impl Operator for Group {
    fn push(&mut self, rows: &Rows<'_>, _: Chain<'_>, run: &mut Run<'_>) -> Result<()> {
        self.add(rows, run).map(drop)
    }

    fn flush(&mut self, mut next: Chain<'_>, run: &mut Run<'_>) -> Result<()> {
        self.emit(&mut next, run)?;
        self.0 = self.0.empty();
        next.flush(run)
    }

    fn bytes(&self) -> usize {
        self.0.bytes()
    }

    fn partition(&self, _: &[Box<dyn Operator>]) -> Box<dyn Operator> {
        Box::new(self.clone())
    }

    fn save(&self, _: &[Box<dyn Operator>]) -> Result<State> {
        self.0.save().map(State::Groups)
    }

    fn groups(&self) -> Option<&Groups> {
        Some(&self.0)
    }

    fn combine(&mut self, groups: &[u8], _: Chain<'_>, _: &mut Run<'_>) -> Result<()> {
        self.add_saved(groups).map(drop)
    }

    fn checkpoint(&mut self, part: &mut Writer) {
        self.0.checkpoint(part);
    }

    fn restore(&mut self, parts: &mut [Reader<'_>], _: &mut Run<'_>) -> Result<()> {
        parts.iter_mut().try_for_each(|part| self.0.restore(part).map(drop))
    }
}
