//! The operators of a running query, as each sees those after it, and what they share.

use querier_record::Arena;

use super::{Offer, Operator, Stale};
use crate::error::Result;
use crate::expr::Scope;
use crate::notice::Notices;
use crate::output::Output;
use crate::partial::Pane;
use crate::rows::Rows;
use crate::{Micros, Plan, Settings, partial};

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

    pub(crate) fn combine_panes(&mut self, panes: Vec<Pane>, run: &mut Run<'_>) -> Result<usize> {
        self.0.split_first_mut().map_or(Ok(0), |(first, next)| first.combine_panes(panes, Chain(next), run))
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
    /// The number of each record that was [blamed](super::Blame) for a fault, and the reason.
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
