//! Operators: the steps of a query that take rows in input order. Each hands what it gives to the next.

mod blame;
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

use querier_record::Arena;

pub(crate) use blame::{Blame, culprits};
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

use crate::checkpoint::{Reader, Writer};
use crate::error::{Error, Result};
use crate::expr::Scope;
use crate::notice::Notices;
use crate::output::Output;
use crate::partial::{self, State};
use crate::rows::Rows;
use crate::{Micros, Plan, Settings};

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

    /// Takes in groups that were saved in a partition.
    fn combine(&mut self, groups: &[u8], mut next: Chain<'_>, run: &mut Run<'_>) -> Result<()> {
        next.combine(groups, run)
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

/// The operators from some point to the end.
pub(crate) struct Chain<'c>(pub(crate) &'c mut [Box<dyn Operator>]);

impl Chain<'_> {
    pub(crate) fn push(&mut self, rows: &Rows<'_>, run: &mut Run<'_>) -> Result<()> {
        if rows.len == 0 {
            return Ok(());
        }
        run.has_moved = true;
        self.with_first(|first, next| {
            first.push(rows, next, run)?;
            // The query as a whole is weighed after each block. This stops a step that grows within one.
            let budget = &run.settings.budget;
            if first.bytes() > budget.limit() { Err(budget.exceeded()) } else { Ok(()) }
        })
    }

    pub(crate) fn change(&mut self, source: usize, keys: &[&str], rows: &Rows<'_>, run: &mut Run<'_>) -> Result<()> {
        self.with_first(|first, next| first.change(source, keys, rows, next, run))
    }

    pub(crate) fn refresh(&mut self, stale: Stale, run: &mut Run<'_>) -> Result<()> {
        (0..self.0.len()).try_for_each(|place| self.from(place).with_first(|it, next| it.refresh(stale, next, run)))
    }

    pub(crate) fn flush(&mut self, run: &mut Run<'_>) -> Result<()> {
        run.has_moved = true;
        self.with_first(|first, next| first.flush(next, run))
    }

    pub(crate) fn watermark(&mut self, watermarks: &mut [Micros], run: &mut Run<'_>) -> Result<()> {
        self.with_first(|first, next| first.watermark(watermarks, next, run))
    }

    /// The operators from this place on.
    pub(crate) fn from(&mut self, place: usize) -> Chain<'_> {
        Chain(&mut self.0[place..])
    }

    pub(crate) fn combine(&mut self, groups: &[u8], run: &mut Run<'_>) -> Result<()> {
        if self.0.is_empty() {
            return Err(partial::damaged("it holds groups, and the query has none"));
        }
        self.with_first(|first, next| first.combine(groups, next, run))
    }

    /// Ticks each operator whose deadline has come.
    pub(crate) fn tick(&mut self, run: &mut Run<'_>) -> Result<()> {
        for place in 0..self.0.len() {
            if self.0[place].deadline().is_some_and(|deadline| deadline <= run.now) {
                self.from(place).with_first(|first, next| first.tick(next, run))?;
            }
        }
        Ok(())
    }

    /// Gives what a flush would, and changes no operator.
    pub(crate) fn preview(&self, run: &mut Run<'_>) -> Result<()> {
        Chain(&mut self.0.to_vec()).flush(run)
    }

    #[inline]
    fn with_first(&mut self, work: impl FnOnce(&mut dyn Operator, Chain<'_>) -> Result<()>) -> Result<()> {
        self.0.split_first_mut().map_or(Ok(()), |(first, next)| work(&mut **first, Chain(next)))
    }
}

/// What a running query's operators share.
pub(crate) struct Run<'r> {
    pub(crate) settings: &'r Settings,
    pub(crate) plan: &'r Plan,
    pub(crate) now: Micros,
    pub(crate) notices: &'r mut Notices,
    pub(crate) output: &'r mut Output,
    /// The bounds of the event-time window whose rows are being handed on.
    pub(crate) window: Option<(Micros, Micros)>,
    /// The number of the record of each row that was found to be late.
    pub(crate) late: Vec<i64>,
    /// The number of each record that was [blamed](Blame) for a fault, and the reason.
    pub(crate) failed: Vec<(i64, String)>,
    /// The rows of a persistent table that are being handed on.
    pub(crate) offers: Vec<Offer>,
    /// Whether an operator has been given rows or flushed. Time that moves without either calls for no checkpoint.
    pub(crate) has_moved: bool,
}

impl<'r> Run<'r> {
    pub(crate) fn new(plan: &'r Plan, now: Micros, notices: &'r mut Notices, output: &'r mut Output) -> Self {
        let (settings, (late, failed, offers)) = (&plan.settings, Default::default());
        Self { settings, plan, now, notices, output, window: None, late, failed, offers, has_moved: false }
    }

    /// Does some work on the rows of one event-time window.
    pub(crate) fn in_window<T>(&mut self, bounds: (Micros, Micros), work: impl FnOnce(&mut Self) -> T) -> T {
        self.window = Some(bounds);
        let result = work(self);
        self.window = None;
        result
    }

    /// Does some work in a scope of its own, and gives notice of its faults.
    #[inline]
    pub(crate) fn scoped<'a, T>(
        &mut self,
        arena: &'a Arena,
        work: impl FnOnce(&Scope<'a>, &mut Output) -> T,
    ) -> Result<T>
    where
        'r: 'a,
    {
        let mut scope = Scope::new(arena, self.settings, self.now);
        scope.window = self.window.unwrap_or_default();
        let result = work(&scope, self.output);
        self.notices.add_faults(scope.finish()?, &self.plan.text);
        Ok(result)
    }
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
