//! Operators: the steps of a query that take rows in input order. Each hands what it gives to the next.

mod blame;
mod chain;
mod changes;
mod collect;
mod content;
mod describe;
mod distinct;
mod grid;
mod group;
mod hopping;
mod join;
mod limit;
mod map;
mod sessions;
mod sort;
mod upserts;
mod windowing;
mod write;
mod write_keyed;

pub(crate) use blame::{Blame, culprits};
pub(crate) use chain::{Chain, Run};
pub(crate) use changes::{Changes, Novel};
pub(crate) use collect::Collect;
pub(crate) use content::{Barrier, Content, Giving};
pub(crate) use describe::Describe;
pub(crate) use distinct::Distinct;
pub(crate) use grid::Grid;
pub(crate) use group::Group;
pub(crate) use hopping::Hopping;
pub(crate) use join::{Join, JoinPlan, Reach};
pub(crate) use limit::Limit;
pub(crate) use map::{Map, Step};
pub(crate) use sessions::Sessions;
pub(crate) use sort::{Direction, Sort};
pub(crate) use upserts::{Offer, Stale, Upserts};
pub(crate) use windowing::Windowing;
pub(crate) use write::Write;
pub(crate) use write_keyed::WriteKeyed;

use crate::Micros;
use crate::aggregate::Groups;
use crate::checkpoint::{Reader, Writer};
use crate::error::{Error, Result};
use crate::partial::{self, Pane, State};
use crate::rows::Rows;

/// A step with state. A plan holds each one empty, and a running query has its own clone.
pub(crate) trait Operator: Duplicate + Send + Sync {
    /// Takes one row or more.
    fn push(&mut self, rows: &Rows<'_>, next: Chain<'_>, run: &mut Run<'_>) -> Result<()>;

    /// Takes a block of changes to the table that is this source: the key of each record, and the rows that those
    /// give which are not deletions.
    fn change(
        &mut self,
        source: usize,
        keys: &[&str],
        rows: &Rows<'_>,
        mut next: Chain<'_>,
        run: &mut Run<'_>,
    ) -> Result<()> {
        next.change(source, keys, rows, run)
    }

    /// The input, or a window, has ended: hands on what it holds, starts afresh, and flushes the next.
    fn flush(&mut self, mut next: Chain<'_>, run: &mut Run<'_>) -> Result<()> {
        next.flush(run)
    }

    /// Event time has moved: each source's next rows that are in time have this time or a later one. A join leaves
    /// that of its own rows in the first place.
    fn watermark(&mut self, watermarks: &mut [Micros], mut next: Chain<'_>, run: &mut Run<'_>) -> Result<()> {
        next.watermark(watermarks, run)
    }

    /// Starts its clock, if it has one.
    fn start(&mut self, _now: Micros) {}

    /// When it next needs a [`Operator::tick`].
    fn deadline(&self) -> Option<Micros> {
        None
    }

    /// Its deadline has come.
    fn tick(&mut self, _next: Chain<'_>, _run: &mut Run<'_>) -> Result<()> {
        Ok(())
    }

    /// The memory that it holds.
    fn bytes(&self) -> usize {
        0
    }

    /// Whether no further row could change the result.
    fn is_full(&self, next: &[Box<dyn Operator>]) -> bool {
        is_full(next)
    }

    /// What stands in for it and those after it where only a share of the records is seen.
    fn partition(&self, _next: &[Box<dyn Operator>]) -> Box<dyn Operator> {
        Box::new(Collect::new(None))
    }

    /// Its state as a partial result. Each operator that [`Operator::partition`] gives has one.
    fn save(&self, _next: &[Box<dyn Operator>]) -> Result<State> {
        Err(no_partial_result())
    }

    /// Its state, if all that it does with rows is to add them to groups.
    fn groups(&self) -> Option<&Groups> {
        None
    }

    /// Takes in groups that were saved in a partition.
    fn combine(&mut self, groups: &[u8], mut next: Chain<'_>, run: &mut Run<'_>) -> Result<()> {
        next.combine(groups, run)
    }

    /// Whether it cuts event time into panes, which merge.
    fn has_panes(&self) -> bool {
        false
    }

    /// Takes in panes that were saved in a partition, and says how many of their rows are late.
    fn combine_panes(&mut self, _panes: Vec<Pane>, _next: Chain<'_>, _run: &mut Run<'_>) -> Result<usize> {
        Err(partial::damaged("it holds windows, and the query has none"))
    }

    /// Brings the rows of a persistent table up to date, if they are its groups.
    fn refresh(&mut self, _stale: Stale, _next: Chain<'_>, _run: &mut Run<'_>) -> Result<()> {
        Ok(())
    }

    /// Writes what has changed since the last call, or all its state if the part is whole. Each operator that has
    /// state and may be in a persistent plan does; it need note no change before the first call.
    fn checkpoint(&mut self, _part: &mut Writer) {}

    /// Reads what it wrote from each part in turn.
    fn restore(&mut self, _parts: &mut [Reader<'_>], _run: &mut Run<'_>) -> Result<()> {
        Ok(())
    }
}

/// Whether no further row could change what these operators give.
pub(crate) fn is_full(operators: &[Box<dyn Operator>]) -> bool {
    operators.split_first().is_some_and(|(first, next)| first.is_full(next))
}

/// The partial result of the first of these operators.
pub(crate) fn save(operators: &[Box<dyn Operator>]) -> Result<State> {
    operators.split_first().map_or_else(|| Err(no_partial_result()), |(first, next)| first.save(next))
}

fn no_partial_result() -> Error {
    Error::Partial("can be taken from this query only in Mode::Partition, and before it ends".into())
}

/// `Clone`, for operators behind `dyn`.
pub(crate) trait Duplicate {
    fn duplicate(&self) -> Box<dyn Operator>;
}

impl<T: Operator + Clone + 'static> Duplicate for T {
    fn duplicate(&self) -> Box<dyn Operator> {
        Box::new(self.clone())
    }
}

impl Clone for Box<dyn Operator> {
    fn clone(&self) -> Self {
        (**self).duplicate()
    }
}
