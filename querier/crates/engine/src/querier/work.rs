//! How a querier takes rows, moves time on, and ends.

use std::time::SystemTime;

use querier_record::Batch;
use querier_sql::Unit;

use super::{Ending, Mode, Querier};
use crate::error::{Result, contain};
use crate::event::{Arrival, Inputs, Miss};
use crate::memory::Lease;
use crate::notice::Faults;
use crate::operator::{self, Chain, Operator, Run};
use crate::output::Piece;
use crate::{Clip, Meta, Micros, Query, Signal, micros};

/// How long a query that is still running waits before it says that no record has had a field.
const MISSING_FIELD_PATIENCE: Micros = 5_000_000;

impl Querier {
    /// Takes the rows that a source's head made of a block.
    pub(crate) fn absorb(&mut self, arrival: Result<(Arrival<'_>, Faults)>, now: Micros) -> Vec<(usize, Miss)> {
        self.advance(now);
        let mut missed = Vec::new();
        if !self.is_done_at(now) {
            let matched = arrival.as_ref().map_or(0, |(arrival, _)| arrival.rows.len as u64);
            self.has_new_data |= matched > 0;
            self.matched += matched;
            self.is_unsaved = true;
            self.run(now, |inputs, chain, run| {
                let (arrival, faults) = arrival?;
                run.notices.add_faults(faults, &run.plan.text);
                inputs.take(arrival, chain, run).map(|records| missed = records)
            });
        }
        missed
    }

    pub(crate) fn notice(&mut self, text: &str) {
        self.notices.add(text, || text.to_owned());
    }

    pub(crate) fn inputs(&self) -> &Inputs {
        &self.inputs
    }

    /// Changes what is known of the sources, and does what follows from that.
    pub(crate) fn change_inputs(&mut self, now: Micros, change: impl FnOnce(&mut Inputs)) {
        let ended = self.inputs.ended();
        change(&mut self.inputs);
        self.is_unsaved |= self.inputs.ended() > ended;
        if !self.query.0.is_plain() && self.ending.is_none() {
            self.run(now, |inputs, chain, run| inputs.advance(chain, run));
        }
    }

    /// Looks for fields that it has not seen yet, and says whether there still are any.
    pub(crate) fn observe(&mut self, source: usize, batch: &Batch<'_>) -> bool {
        self.ending.is_none() && self.unseen.observe(&self.query.0, source, batch)
    }

    pub(super) fn is_done_at(&self, now: Micros) -> bool {
        let may_fill = self.mode == Mode::All || self.query.0.windowing.is_none();
        self.ending.is_some() || now >= self.expires || (may_fill && operator::is_full(&self.operators))
    }

    /// Closes the windows that are due. One that ends with the query is left for its last clip.
    pub(super) fn advance(&mut self, now: Micros) {
        let now = now.min(self.expires - 1);
        if self.operators.iter().any(|operator| operator.deadline().is_some_and(|deadline| deadline <= now)) {
            self.run(now, |_, chain, run| chain.tick(run));
        }
        if self.inputs.deadline().is_some_and(|deadline| deadline <= now) {
            self.change_inputs(now, |inputs| inputs.tick(now));
        } else if self.inputs.has_merged {
            self.change_inputs(now, |_| ());
        }
    }

    pub(super) fn close(&mut self, signal: Signal, now: SystemTime) {
        self.advance(micros(now));
        self.become_all();
        if signal == Signal::Complete && !self.is_done(now) {
            self.change_inputs(micros(now), Inputs::end_all);
        }
        if self.ending.is_none() {
            let flushed = self.work(micros(now).min(self.expires), |inputs, chain, run| inputs.flush(chain, run));
            self.inputs.report(&self.query.0, true, &mut self.notices);
            // A join that was cut short may not have read the source that has a field.
            if signal == Signal::Complete || self.query.0.sources.len() == 1 {
                self.unseen.report(&self.query.0, "had", &mut self.notices);
            }
            match flushed {
                Ok(()) => self.stop(signal, None),
                Err(error) => {
                    // Half of a sorted or grouped answer would be a wrong one.
                    self.output.open = Piece::default();
                    self.fail(error);
                }
            }
        }
    }

    pub(super) fn stop(&mut self, signal: Signal, error: Option<String>) {
        (self.ending, self.is_unsaved) = (Some(Ending { signal, error, given: false }), true);
        (self.operators, self.inputs) = (Vec::new(), Inputs::new(&self.query.0, self.started));
        self.lease = Lease::new(&self.query.0.settings.budget);
    }

    /// Turns a partition into a querier that can give the answer for its share.
    fn become_all(&mut self) {
        if self.mode == Mode::Partition && self.ending.is_none() {
            let data = self.data();
            (self.mode, self.operators) = (Mode::All, operators(&self.query, Mode::All));
            self.inputs = Inputs::new(&self.query.0, self.started);
            let opened = self.window_length().map_or(self.started, |length| self.closes.saturating_sub(length));
            self.output.windows = self.sequence;
            self.operators.iter_mut().for_each(|operator| operator.start(opened));
            let outcome = data.and_then(|data| self.combine(&data));
            self.settle(outcome);
        }
    }

    /// What it would give next, from a copy of itself.
    pub(super) fn peek(&mut self, now: SystemTime) -> Clip {
        self.advance(micros(now));
        let mode = if self.ending.is_some() { Mode::All } else { self.mode };
        let mut copy = Self::new(self.id.clone(), &self.query, mode, now);
        (copy.notices, copy.sequence, copy.started) = (self.notices.clone(), self.sequence, self.started);
        let piece = self.output.oldest().cloned().unwrap_or_else(|| {
            (copy.operators, copy.output, copy.closes) = (self.operators.clone(), self.output.clone(), self.closes);
            (copy.inputs, copy.has_new_data) = (self.inputs.clone(), self.has_new_data);
            copy.close(Signal::Complete, now);
            copy.output.take_all()
        });
        let errors =
            [&self.ending, &copy.ending].into_iter().flatten().filter_map(|ending| ending.error.clone()).collect();
        let mut clip = copy.give(piece, false);
        clip.meta.errors = errors;
        clip
    }

    pub(super) fn give(&mut self, piece: Piece, is_last: bool) -> Clip {
        self.limiter.count();
        self.sequence += 1;
        let ending = self.ending.as_mut().filter(|_| is_last).map(|ending| {
            ending.given = true;
            &*ending
        });
        let meta = Meta {
            window: piece.window,
            estimated: !piece.estimates.is_empty(),
            partial: false,
            notices: self.notices.pending.drain(..).map(|(_, text)| text).collect(),
            errors: ending.and_then(|ending| ending.error.clone()).into_iter().collect(),
            bounds: piece.estimates,
        };
        let (signal, records) = (ending.map(|ending| ending.signal), piece.records.into());
        Clip { id: self.id.clone(), sequence: self.sequence, signal, records, meta }
    }

    pub(super) fn run(
        &mut self,
        now: Micros,
        work: impl FnOnce(&mut Inputs, &mut Chain<'_>, &mut Run<'_>) -> Result<()>,
    ) {
        let outcome = self.work(now, work);
        self.settle(outcome);
    }

    pub(super) fn work(
        &mut self,
        now: Micros,
        work: impl FnOnce(&mut Inputs, &mut Chain<'_>, &mut Run<'_>) -> Result<()>,
    ) -> Result<()> {
        let mut run = Run::new(&self.query.0, now, &mut self.notices, &mut self.output);
        let outcome = contain(|| work(&mut self.inputs, &mut Chain(&mut self.operators), &mut run));
        self.is_unsaved |= run.has_moved;
        outcome
    }

    /// Weighs the query after some work, and fails it if the work or the weight calls for that.
    pub(super) fn settle(&mut self, outcome: Result<()>) {
        if let Err(error) = outcome.and_then(|()| self.weigh()) {
            self.fail(error);
        }
    }

    pub(super) fn weigh(&mut self) -> Result<()> {
        let held = if self.query.0.holds_rows { self.output.open.records.len() } else { 0 };
        let bytes = held + self.inputs.bytes() + self.operators.iter().map(|operator| operator.bytes()).sum::<usize>();
        self.lease.resize(bytes)
    }

    pub(super) fn window_length(&self) -> Option<Micros> {
        let clause = self.query.0.windowing.filter(|clause| clause.unit == Unit::Milliseconds)?;
        Some(Micros::try_from(clause.every).unwrap_or(Micros::MAX).saturating_mul(1000))
    }

    pub(super) fn partition_closes(&self) -> Micros {
        if self.mode == Mode::Partition { self.closes } else { Micros::MAX }
    }

    pub(super) fn missing_fields_due(&self) -> Option<Micros> {
        self.unseen.is_missing_any().then_some(self.started.saturating_add(MISSING_FIELD_PATIENCE))
    }
}

pub(super) fn operators(query: &Query, mode: Mode) -> Vec<Box<dyn Operator>> {
    match (mode, query.0.operators.split_first()) {
        (Mode::Partition, Some((first, next))) => vec![first.partition(next)],
        _ => query.0.operators.clone(),
    }
}
