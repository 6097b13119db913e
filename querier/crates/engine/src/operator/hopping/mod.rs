//! `WINDOW TUMBLING` and `WINDOW HOPPING`.

mod share;

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use self::share::Share;
use super::grid::Span;
use super::{Chain, Content, Grid, Operator, Run, Stale};
use crate::Micros;
use crate::checkpoint::{Reader, Writer, ensure};
use crate::error::Result;
use crate::event::Stamp;
use crate::partial::Pane;
use crate::rows::Rows;

/// Rows that are in the same windows share one pane, so a row is aggregated once however many windows hold it.
#[derive(Clone)]
pub(crate) struct Hopping {
    grid: Grid,
    empty: Content,
    /// Whether each window is a clip of its own.
    is_outermost: bool,
    panes: BTreeMap<Span, Content>,
    /// The panes that have had rows since the last checkpoint, once there has been one.
    changed: Option<BTreeSet<Span>>,
    /// The windows before this one have been given.
    next_window: i64,
    bytes: usize,
}

impl Hopping {
    pub(crate) fn new(grid: Grid, empty: Content, is_outermost: bool) -> Self {
        Self { grid, empty, is_outermost, panes: BTreeMap::new(), changed: None, next_window: i64::MIN, bytes: 0 }
    }

    /// The rows for each span of windows. A row that some of its windows are closed to is noted as late.
    fn sort(&self, rows: &Rows<'_>, run: &mut Run<'_>) -> BTreeMap<Span, Vec<u32>> {
        let mut sorted: BTreeMap<Span, Vec<u32>> = BTreeMap::new();
        let mut row = 0;
        while row < rows.len {
            let stamp = Stamp::of(rows, row);
            let (span, pane) = match (stamp.window, stamp.time) {
                (Some(window), _) => ((window, window), 0..0),
                (None, Some(time)) => (self.grid.windows(time), self.grid.pane(self.grid.windows(time))),
                (None, None) => ((0, -1), 0..0),
            };
            let first = span.0.max(self.grid.first_open(stamp.mark)).max(self.next_window);
            let mut end = row + 1;
            if first > span.0 || span.0 > span.1 {
                run.late.push(stamp.record);
            } else {
                // Most rows fall in the pane of the row before, and need no arithmetic.
                let is_in_pane = |next: Stamp| next.mark < pane.end && next.time.is_some_and(|at| pane.contains(&at));
                let follows = |next: Stamp| next.window == stamp.window && (next.window.is_some() || is_in_pane(next));
                end += (end..rows.len).take_while(|&next| follows(Stamp::of(rows, next))).count();
            }
            if first <= span.1 {
                sorted.entry((first, span.1)).or_default().extend(row as u32..end as u32);
            }
            row = end;
        }
        sorted
    }

    fn add_members(
        &mut self,
        span: Span,
        rows: &Rows<'_>,
        members: &[u32],
        next: &mut Chain<'_>,
        run: &mut Run<'_>,
    ) -> Result<()> {
        let taken = (members.len() < rows.len).then(|| rows.take(members));
        self.add(span, run, |pane, bounds, run| pane.push(taken.as_ref().unwrap_or(rows), bounds, next, run))
    }

    /// Fills the pane of a span. Windows that are given early have a pane each, and it fills each of those.
    fn add(
        &mut self,
        (first, last): Span,
        run: &mut Run<'_>,
        mut fill: impl FnMut(&mut Content, (Micros, Micros), &mut Run<'_>) -> Result<()>,
    ) -> Result<()> {
        let is_eager = self.empty.is_eager();
        for window in first..=if is_eager { last } else { first } {
            let span = (window, if is_eager { window } else { last });
            self.bytes -= self.panes.get(&span).map_or(0, Content::bytes);
            self.changed.iter_mut().for_each(|changed| _ = changed.insert(span));
            let pane = self.panes.entry(span).or_insert_with(|| self.empty.clone());
            fill(pane, (self.grid.start(window), self.grid.end(window)), run)?;
            self.bytes += pane.bytes();
            if self.bytes > run.settings.budget.limit() {
                return Err(run.settings.budget.exceeded());
            }
        }
        Ok(())
    }

    /// Gives each window before this one that has rows.
    fn close(&mut self, open: i64, next: &mut Chain<'_>, run: &mut Run<'_>) -> Result<()> {
        while let Some(window) = self.first_window().filter(|&window| window < open) {
            let mut whole = self.gather(window);
            let bounds = (self.grid.start(window), self.grid.end(window));
            whole.iter_mut().try_for_each(|whole| whole.emit(bounds, next, run))?;
            run.in_window(bounds, |run| next.flush(run))?;
            if self.is_outermost && !self.empty.is_eager() && !run.output.open.records.is_empty() {
                run.output.label(bounds.0, bounds.1);
                run.output.close();
            }
            self.next_window = window + 1;
        }
        Ok(())
    }

    /// The first window that has rows, and has not been given.
    fn first_window(&self) -> Option<i64> {
        self.panes.keys().next().map(|&(first, _)| first.max(self.next_window))
    }

    /// Merges the panes of the first window, and drops those that no later one holds.
    fn gather(&mut self, window: i64) -> Option<Content> {
        let spans: Vec<Span> = self.panes.range(..=(window, i64::MAX)).map(|(&span, _)| span).collect();
        let mut whole: Option<Content> = None;
        for span in spans {
            let spent = if span.1 == window { self.panes.remove(&span) } else { None };
            self.bytes -= spent.as_ref().map_or(0, Content::bytes);
            let pane = spent.map_or_else(|| Cow::Borrowed(&self.panes[&span]), Cow::Owned);
            match &mut whole {
                Some(whole) => whole.merge(&pane),
                None => whole = Some(pane.into_owned()),
            }
        }
        whole
    }

    /// The panes that have had rows since the last checkpoint and are still open, or else all of them.
    fn changed_panes(&self, all: bool) -> Vec<Span> {
        match &self.changed {
            Some(changed) if !all => changed.iter().filter(|span| self.panes.contains_key(span)).copied().collect(),
            _ => self.panes.keys().copied().collect(),
        }
    }
}

impl Operator for Hopping {
    fn push(&mut self, rows: &Rows<'_>, mut next: Chain<'_>, run: &mut Run<'_>) -> Result<()> {
        for (span, members) in self.sort(rows, run) {
            self.add_members(span, rows, &members, &mut next, run)?;
        }
        Ok(())
    }

    fn watermark(&mut self, watermarks: &mut [Micros], mut next: Chain<'_>, run: &mut Run<'_>) -> Result<()> {
        self.close(self.grid.first_open(watermarks[0]), &mut next, run)
    }

    fn flush(&mut self, mut next: Chain<'_>, run: &mut Run<'_>) -> Result<()> {
        self.close(i64::MAX, &mut next, run)?;
        self.next_window = i64::MIN;
        next.flush(run)
    }

    fn bytes(&self) -> usize {
        self.bytes
    }

    fn has_panes(&self) -> bool {
        true
    }

    fn partition(&self, _: &[Box<dyn Operator>]) -> Box<dyn Operator> {
        Box::new(Share::of(self))
    }

    fn combine_panes(&mut self, panes: Vec<Pane>, next: Chain<'_>, run: &mut Run<'_>) -> Result<usize> {
        self.take_in(panes, next, run)
    }

    fn refresh(&mut self, stale: Stale, mut next: Chain<'_>, run: &mut Run<'_>) -> Result<()> {
        for span in self.changed_panes(stale == Stale::All) {
            if let Some(Content::Upserts(upserts)) = self.panes.get_mut(&span) {
                let bounds = (self.grid.start(span.0), self.grid.end(span.0));
                self.bytes -= upserts.bytes();
                run.in_window(bounds, |run| upserts.refresh(stale, next.from(0), run))?;
                self.bytes += upserts.bytes();
            }
        }
        Ok(())
    }

    /// Which panes are gone follows from the next window.
    fn checkpoint(&mut self, part: &mut Writer) {
        let spans = self.changed_panes(part.is_whole());
        part.put(&(self.next_window, &spans));
        for span in spans {
            if let Some(pane) = self.panes.get_mut(&span) {
                self.bytes -= pane.bytes();
                pane.checkpoint(part);
                self.bytes += pane.bytes();
            }
        }
        self.changed = Some(BTreeSet::new());
    }

    fn restore(&mut self, parts: &mut [Reader<'_>], run: &mut Run<'_>) -> Result<()> {
        for part in parts {
            let next_window = part.take()?;
            self.next_window = next_window;
            self.panes.extract_if(..(next_window, i64::MIN), |span, _| span.1 < next_window).for_each(drop);
            for span in part.take::<Vec<Span>>()? {
                ensure(self.grid.is_span(span) && next_window <= span.1)?;
                self.panes.entry(span).or_insert_with(|| self.empty.clone()).restore(part, run)?;
            }
        }
        (self.bytes, self.changed) = (self.panes.values().map(Content::bytes).sum(), Some(BTreeSet::new()));
        Ok(())
    }
}
