//! `WINDOWING`: windows by the clock on the wall, or by count. All that follows applies to each window afresh.

use querier_sql::Unit;

use super::{Chain, Collect, Operator, Run};
use crate::Micros;
use crate::checkpoint::{Reader, Writer, ensure};
use crate::error::Result;
use crate::partial::State;
use crate::queue::Queue;
use crate::rows::{CHUNK, Rows};

/// Its places are counts of rows, or microseconds.
#[derive(Clone)]
pub(crate) struct Windowing {
    unit: Unit,
    every: i64,
    /// `None` if a window holds everything so far.
    holds: Option<i64>,
    /// The place at which the open window closes.
    closes: i64,
    count: i64,
    started: Micros,
    /// When the last window closed, or else the query started.
    opened: Micros,
    /// When the query was restored. Windows by time that passed empty while it was down are not given.
    resumed: Micros,
    /// For windows that overlap or leave gaps: the rows that a window may still hold, with their places.
    kept: Queue,
    width: usize,
}

impl Windowing {
    /// Windows over rows with this many columns.
    pub(crate) fn new(clause: querier_sql::Windowing, width: usize) -> Self {
        let scale = if clause.unit == Unit::Milliseconds { 1000 } else { 1 };
        let length = |length: u64| i64::try_from(length).unwrap_or(i64::MAX).saturating_mul(scale);
        let (unit, every, holds) = (clause.unit, length(clause.every), clause.holds.map(length));
        Self {
            unit,
            every,
            holds,
            closes: every,
            count: 0,
            started: 0,
            opened: 0,
            resumed: Micros::MIN,
            kept: Queue::default(),
            width,
        }
    }

    fn hops(&self) -> bool {
        self.holds.is_some_and(|holds| holds != self.every)
    }

    /// The first place of the window that closes at this one.
    fn start_of(&self, closes: i64) -> i64 {
        self.holds.map_or(i64::MIN, |holds| closes.saturating_sub(holds))
    }

    fn take(&mut self, rows: &Rows<'_>, next: &mut Chain<'_>, run: &mut Run<'_>) -> Result<()> {
        let first = self.count;
        self.count += rows.len as i64;
        if !self.hops() {
            return next.push(rows, run);
        }
        for row in 0..rows.len {
            self.kept.push(if self.unit == Unit::Records { first + row as i64 } else { run.now }, rows, row);
        }
        Ok(())
    }

    /// Gives the open window's rows, which ends at this time, and opens the next.
    fn emit(&mut self, end: Micros, next: &mut Chain<'_>, run: &mut Run<'_>) -> Result<()> {
        // The last window by count is cut short, and holds the rows before its own end.
        let closes = if self.unit == Unit::Records { self.count } else { self.closes };
        let from = self.start_of(closes);
        while self.kept.first_place().is_some_and(|place| place < from) {
            self.kept.pop();
        }
        let mut kept = self.kept.iter();
        while kept.len() > 0 {
            next.push(&Rows::decode(kept.by_ref().take(CHUNK), self.width), run)?;
        }
        if self.holds.is_some() { next.flush(run) } else { next.preview(run) }?;
        let start =
            if self.unit == Unit::Records && self.holds.is_some() { self.opened } else { from.max(self.started) };
        run.output.label(start, end);
        (self.opened, self.closes) = (end, closes.saturating_add(self.every));
        Ok(())
    }
}

impl Operator for Windowing {
    fn push(&mut self, rows: &Rows<'_>, mut next: Chain<'_>, run: &mut Run<'_>) -> Result<()> {
        if self.unit == Unit::Milliseconds {
            return self.take(rows, &mut next, run);
        }
        let mut start = 0;
        while start < rows.len {
            let end = start + (self.closes - self.count).min((rows.len - start) as i64) as usize;
            self.take(&rows.slice(start..end), &mut next, run)?;
            if self.count == self.closes {
                self.emit(run.now, &mut next, run)?;
                run.output.close();
            }
            start = end;
        }
        Ok(())
    }

    fn flush(&mut self, mut next: Chain<'_>, run: &mut Run<'_>) -> Result<()> {
        let is_empty = self.unit == Unit::Records && self.closes - self.count == self.every;
        if is_empty { Ok(()) } else { self.emit(run.now, &mut next, run) }
    }

    fn start(&mut self, now: Micros) {
        (self.started, self.opened) = (now, now);
        if self.unit == Unit::Milliseconds {
            self.closes = now.saturating_add(self.every);
        }
    }

    fn deadline(&self) -> Option<Micros> {
        (self.unit == Unit::Milliseconds).then_some(self.closes)
    }

    fn tick(&mut self, mut next: Chain<'_>, run: &mut Run<'_>) -> Result<()> {
        while self.closes <= run.now {
            self.emit(self.closes, &mut next, run)?;
            run.output.close();
            if self.closes <= self.resumed
                && self.kept.last_place().is_none_or(|place| place < self.start_of(self.closes))
            {
                self.closes += ((self.resumed - self.closes) / self.every + 1) * self.every;
            }
            if run.output.bytes() > run.settings.budget.scratch() {
                return Err(run.settings.budget.exceeded());
            }
        }
        Ok(())
    }

    fn bytes(&self) -> usize {
        self.kept.bytes()
    }

    fn is_full(&self, _: &[Box<dyn Operator>]) -> bool {
        false
    }

    fn save(&self, next: &[Box<dyn Operator>]) -> Result<State> {
        super::save(if self.unit == Unit::Milliseconds && !self.hops() { next } else { &[] })
    }

    fn partition(&self, next: &[Box<dyn Operator>]) -> Box<dyn Operator> {
        match next.split_first() {
            Some((first, next)) if self.unit == Unit::Milliseconds && !self.hops() => first.partition(next),
            _ => Box::new(Collect::new(None)),
        }
    }

    fn checkpoint(&mut self, part: &mut Writer) {
        part.put(&(self.closes, self.count, self.started, self.opened));
        self.kept.checkpoint(part);
    }

    fn restore(&mut self, parts: &mut [Reader<'_>], run: &mut Run<'_>) -> Result<()> {
        self.resumed = run.now;
        for part in parts {
            (self.closes, self.count, self.started, self.opened) = part.take()?;
            self.kept.restore(part, self.width)?;
        }
        ensure(self.unit == Unit::Milliseconds || (0..self.closes).contains(&self.count))
    }
}
