//! The panes of a share of the records, and how they join those of the whole.

use std::collections::BTreeMap;

use super::{Hopping, Span};
use crate::Micros;
use crate::error::Result;
use crate::operator::{Chain, Operator, Run};
use crate::partial::{self, Pane, State};
use crate::rows::Rows;

/// Fills panes and closes no window: only the querier that has every share knows how far time has come.
#[derive(Clone)]
pub(super) struct Share {
    windows: Hopping,
    /// How many rows each pane has had, to count them if it comes too late.
    rows: BTreeMap<Span, usize>,
}

impl Share {
    pub(super) fn of(whole: &Hopping) -> Self {
        Self { windows: Hopping::new(whole.grid.clone(), whole.empty.partition(), false), rows: BTreeMap::new() }
    }

    fn count(&mut self, span: Span, rows: usize) {
        let count = self.rows.entry(span).or_default();
        *count = count.saturating_add(rows);
    }
}

impl Operator for Share {
    fn push(&mut self, rows: &Rows<'_>, mut next: Chain<'_>, run: &mut Run<'_>) -> Result<()> {
        for (span, members) in self.windows.sort(rows, run) {
            self.count(span, members.len());
            self.windows.add_members(span, rows, &members, &mut next, run)?;
        }
        Ok(())
    }

    fn watermark(&mut self, _: &mut [Micros], _: Chain<'_>, _: &mut Run<'_>) -> Result<()> {
        Ok(())
    }

    fn bytes(&self) -> usize {
        self.windows.bytes
    }

    fn save(&self, _: &[Box<dyn Operator>]) -> Result<State> {
        let panes = self.windows.panes.iter().zip(self.rows.values());
        let panes = panes.map(|((&span, content), &rows)| Ok(Pane { span, rows, held: content.save()? }));
        Ok(State::Panes(panes.collect::<Result<_>>()?, Default::default()))
    }

    fn combine_panes(&mut self, panes: Vec<Pane>, next: Chain<'_>, run: &mut Run<'_>) -> Result<usize> {
        let counts: Vec<_> = panes.iter().map(|pane| (pane.span, pane.rows)).collect();
        self.windows.take_in(panes, next, run)?;
        counts.into_iter().for_each(|(span, rows)| self.count(span, rows));
        Ok(0)
    }
}

impl Hopping {
    /// Takes all the panes or none, and says how many of their rows are late for a window.
    pub(super) fn take_in(&mut self, panes: Vec<Pane>, mut next: Chain<'_>, run: &mut Run<'_>) -> Result<usize> {
        let width = run.plan.sources[0].head.outputs.len();
        let load = |Pane { span, rows, held }| {
            Some((span, rows, self.empty.load(held, width).filter(|_| self.grid.is_span(span))?))
        };
        let panes: Option<Vec<_>> = panes.into_iter().map(load).collect();
        let mut late = 0_usize;
        for ((first, last), rows, content) in panes.ok_or_else(|| partial::damaged("its windows cannot be read"))? {
            if first < self.next_window {
                late = late.saturating_add(rows);
            }
            if self.next_window <= last {
                let open = (first.max(self.next_window), last);
                self.add(open, run, |pane, bounds, run| pane.absorb(&content, bounds, &mut next, run))?;
            }
        }
        Ok(late)
    }
}
