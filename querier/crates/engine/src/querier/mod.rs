//! One running query, as its host sees it.

mod durable;
mod memo;
mod spread;
mod work;

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use querier_record::Block;
use querier_sql::Unit;

pub use self::memo::Memo;
use self::work::operators;
use crate::checkpoint::Series;
use crate::error::{Error, Result};
use crate::event::Inputs;
use crate::memory::Lease;
use crate::notice::Notices;
use crate::operator::{self, Chain, Operator, Run};
use crate::output::{Output, Piece};
use crate::partial::{self, Partial, State};
use crate::rate::RateLimiter;
use crate::rows::Runs;
use crate::unseen::Unseen;
use crate::{Clip, Meta, Micros, Query, Roster, Signal, Worker, micros};

/// Whether a [`Querier`] sees all the records, or a share of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Mode {
    /// It sees a share, and gives its partial result with [`Querier::data`].
    Partition,
    /// It sees all the records, or all the partial results, and gives the answer.
    All,
}

/// One running query: Bullet's `Querier`. It has no thread and no clock; its host calls it, and says what time it is.
///
/// The simplest host calls [`consume`](Self::consume) with records and [`poll`](Self::poll) for clips, and
/// [`end`](Self::end) when the input does. To spread a query over workers, give each a querier in [`Mode::Partition`],
/// and [`combine`](Self::combine) their [`data`](Self::data) in one of [`Mode::All`]. For aggregates that ignore order,
/// the answer is the same however the records were split.
pub struct Querier {
    id: String,
    query: Query,
    mode: Mode,
    operators: Vec<Box<dyn Operator>>,
    inputs: Inputs,
    notices: Notices,
    output: Output,
    unseen: Unseen,
    lease: Lease,
    limiter: RateLimiter,
    started: Micros,
    /// When its duration is over.
    expires: Micros,
    /// When the open window of a partition closes.
    closes: Micros,
    sequence: u64,
    has_new_data: bool,
    /// How many rows its sources' heads have given it.
    pub(crate) matched: u64,
    ending: Option<Ending>,
    /// Whether its state has changed since its last checkpoint.
    is_unsaved: bool,
    series: Series,
    reader: Option<Box<(Roster<()>, Worker, Block)>>,
}

struct Ending {
    signal: Signal,
    error: Option<String>,
    /// Whether the last clip has been given.
    given: bool,
}

impl Querier {
    /// Starts a query. The id goes into its clips.
    pub fn new(id: impl Into<String>, query: &Query, mode: Mode, now: SystemTime) -> Self {
        let (plan, started) = (&query.0, micros(now));
        let lifetime = plan.duration.map(crate::length);
        let mut querier = Self {
            id: id.into(),
            query: query.clone(),
            mode,
            operators: operators(query, mode),
            inputs: Inputs::new(plan, started),
            notices: Notices::default(),
            output: Output::default(),
            unseen: Unseen::new(plan),
            lease: Lease::new(&plan.settings.budget),
            limiter: RateLimiter::new(plan.settings.rate_limit.filter(|_| plan.persistent.is_none()), started),
            started,
            expires: started.saturating_add(lifetime.unwrap_or(Micros::MAX)),
            closes: Micros::MAX,
            sequence: 0,
            has_new_data: false,
            matched: 0,
            ending: None,
            is_unsaved: true,
            series: Series::default(),
            reader: None,
        };
        querier.inputs.is_share = mode == Mode::Partition;
        querier.restart(now);
        if let Some(answer) = &plan.answer {
            querier.output.open.records.clone_from(answer);
            querier.end(now);
        } else if let Err(mistake) = plan.check() {
            querier.fail(mistake);
        } else if let Some(clause) = plan.unmergeable().filter(|_| mode == Mode::Partition) {
            querier.fail(format_args!("a query with {clause} has no partial result; run it in Mode::All"));
        }
        querier
    }

    /// Its id.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// Its query.
    pub fn query(&self) -> &Query {
        &self.query
    }

    /// Takes records as JSON Lines, unless it [is done](Self::is_done). A bad line costs only itself.
    pub fn consume(&mut self, lines: &[u8], now: SystemTime) -> Result<()> {
        let mut reader = self.reader.take().unwrap_or_else(|| {
            let mut roster = Roster::new(&self.query.0.settings);
            roster.add(&self.query, (0..self.query.0.sources.len()).map(|source| (source, ())));
            Box::new((roster, Worker::default(), Block::default()))
        });
        let (roster, worker, block) = &mut *reader;
        let result = worker.scan_lines(roster, block, lines, now, |scan| {
            for source in 0..self.query.0.sources.len() {
                scan.show(self, source);
            }
            scan.prepared.drain(..).for_each(|((), prepared)| drop(prepared.give(self)));
        });
        self.reader = Some(reader);
        result
    }

    /// Takes in the [`data`](Self::data) of another querier of the same query, even if its window or its time is over.
    ///
    /// No event-time window closes before the next [`poll`](Self::poll), so combine the data of all workers first.
    pub fn combine(&mut self, data: &[u8]) -> Result<()> {
        if let Some(clause) = self.query.0.unmergeable() {
            return Err(Error::Partial(format!("cannot be taken by a query with {clause}")));
        }
        if self.ending.is_some() {
            return Err(Error::Partial("came after the query had ended".into()));
        }
        let plan = Arc::clone(&self.query.0);
        let Partial { state, notices, unseen } = Partial::decode(data, &plan.text)?;
        let width = plan.sources.first().map_or(0, |source| source.head.outputs.len());
        let is_empty = matches!(&state, State::Rows(rows) if rows.len() == 0);
        let take_in = |inputs: &mut Inputs, chain: &mut Chain<'_>, run: &mut Run<'_>| match state {
            State::Panes(panes, advance) => chain.combine_panes(panes, run).map(|late| inputs.merge(advance, late)),
            _ if !plan.is_plain() => Err(partial::damaged("it holds no windows, and the query has some")),
            State::Groups(groups) => chain.combine(&groups, run),
            State::Rows(rows) if rows.is_valid(width) => rows.chunks(width).try_for_each(|rows| chain.push(&rows, run)),
            State::Rows(_) => Err(partial::damaged("its rows cannot be read")),
        };
        // A partial result does not move the clock: it belongs to the window that is open.
        let now =
            self.operators.iter().find_map(|operator| operator.deadline()).map_or(self.started, |closes| closes - 1);
        match self.work(now, take_in) {
            Err(error @ Error::Partial(_)) => return Err(error),
            outcome => self.settle(outcome),
        }
        notices.into_iter().for_each(|(subject, text)| self.notices.add(&subject, || text));
        self.unseen.merge(&unseen);
        self.has_new_data |= !is_empty;
        self.is_unsaved |= !is_empty;
        Ok(())
    }

    /// Takes in another querier's [`data`](Self::data).
    pub fn merge(&mut self, other: &mut Self) -> Result<()> {
        self.combine(&other.data()?)
    }

    /// What it holds since the last [`reset`](Self::reset), as versioned bytes for [`combine`](Self::combine).
    ///
    /// In [`Mode::All`] only groups and rows that wait to be sorted can be given: other rows are results at once.
    pub fn data(&mut self) -> Result<Vec<u8>> {
        self.limiter.count();
        if let Some(error) = self.ending.as_ref().and_then(|ending| ending.error.as_ref()) {
            return Err(Error::Partial(format!("cannot be made, since the query has failed: {error}")));
        }
        let state = match operator::save(&self.operators)? {
            State::Panes(panes, _) => State::Panes(panes, self.inputs.advance_of_share()),
            // Its one group of nothing would look like a change to `EMIT CHANGES`.
            _ if self.mode == Mode::Partition && !self.has_new_data => State::Rows(Runs::default()),
            state => state,
        };
        Partial { state, notices: self.notices.pending.clone(), unseen: self.unseen.clone() }.encode(self.query.text())
    }

    /// The oldest window that has closed, or else the result so far. Nothing is taken: see [`reset`](Self::reset).
    pub fn result(&mut self, now: SystemTime) -> Clip {
        self.limiter.count();
        self.peek(now)
    }

    /// The rows of [`result`](Self::result).
    pub fn records<T: serde::de::DeserializeOwned>(&mut self, now: SystemTime) -> Result<Vec<T>> {
        self.result(now).rows().collect()
    }

    /// The metadata of [`result`](Self::result).
    pub fn metadata(&mut self, now: SystemTime) -> Meta {
        self.peek(now).meta
    }

    /// Whether a record has matched, here or in a partial result, since the last [`reset`](Self::reset).
    pub fn has_new_data(&self) -> bool {
        self.has_new_data
    }

    /// Whether it is time to take the [`result`](Self::result), or a partition's [`data`](Self::data), and
    /// [`reset`](Self::reset): a window has closed, or a query with no window has reached its `LIMIT`.
    pub fn is_closed(&mut self, now: SystemTime) -> bool {
        self.advance(micros(now));
        match (self.mode, self.query.0.windowing) {
            (_, None) => self.output.oldest().is_some() || operator::is_full(&self.operators),
            (Mode::All, Some(_)) => self.output.oldest().is_some(),
            (Mode::Partition, Some(clause)) if clause.unit == Unit::Records => self.has_new_data,
            (Mode::Partition, Some(_)) => micros(now) >= self.closes,
        }
    }

    /// Whether it takes no more records: its time is over, it has reached its `LIMIT`, or it has ended or failed.
    pub fn is_done(&self, now: SystemTime) -> bool {
        self.is_done_at(micros(now))
    }

    /// Drops what [`result`](Self::result) or [`data`](Self::data) gave, and goes on with the next window.
    pub fn reset(&mut self, now: SystemTime) {
        self.notices.pending.clear();
        self.sequence += 1;
        if self.mode == Mode::Partition {
            self.operators = operators(&self.query, self.mode);
            self.inputs.forget_misses();
            self.closes = self.closes.saturating_add(self.window_length().unwrap_or(0));
            self.settle(Ok(()));
        } else if self.output.take_oldest().is_none() {
            self.run(micros(now), |_, chain, run| chain.flush(run));
            self.output.take_all();
        }
        self.has_new_data = false;
    }

    /// Starts the clock of its windows again. Its data and the end of its duration stay.
    pub fn restart(&mut self, now: SystemTime) {
        self.operators.iter_mut().for_each(|operator| operator.start(micros(now)));
        self.closes = micros(now).saturating_add(self.window_length().unwrap_or(Micros::MAX));
    }

    /// Whether a host should wait for the last partial results once the query is done: true unless it has windows by
    /// time. Those a host starts a little late instead, with [`restart`](Self::restart).
    pub fn should_buffer(&self) -> bool {
        self.window_length().is_none()
    }

    /// Checks the rate limit, if there is one. Once this is true, it stays so.
    pub fn is_exceeding_rate_limit(&mut self, now: SystemTime) -> bool {
        self.limiter.check(micros(now))
    }

    /// What an earlier check of the rate limit found.
    pub fn rate_limit_error(&self) -> Option<&Error> {
        self.limiter.error()
    }

    /// Ends the query, and gives all that has not been taken as its last clip.
    pub fn finish(&mut self, now: SystemTime) -> Clip {
        self.end(now);
        let piece = self.output.take_all();
        self.give(piece, true)
    }

    /// Says that the input has ended. [`poll`](Self::poll) then gives the remaining clips.
    pub fn end(&mut self, now: SystemTime) {
        self.close(Signal::Complete, now);
    }

    /// Ends the query early. [`poll`](Self::poll) then gives the result so far, with [`Signal::Kill`].
    pub fn kill(&mut self, now: SystemTime) {
        self.close(Signal::Kill, now);
    }

    /// Ends the query with an error, unless it has ended. What was final before is still given.
    pub fn fail(&mut self, reason: impl fmt::Display) {
        if self.ending.is_none() {
            if self.query.0.holds_rows {
                self.output.open = Piece::default();
            }
            self.stop(Signal::Fail, Some(reason.to_string()));
        }
    }

    /// The next clip that is ready, in [`Mode::All`]. It does what a host would do with the methods above: it gives
    /// each window as it closes, rows that need no window at once, and exactly one last clip.
    pub fn poll(&mut self, now: SystemTime) -> Option<Clip> {
        let at = micros(now);
        self.advance(at);
        if self.is_done_at(at) {
            self.end(now);
        } else if self.limiter.check(at) {
            self.limiter.error().cloned().into_iter().for_each(|error| self.fail(error));
        } else if self.missing_fields_due().is_some_and(|due| due <= at) {
            self.unseen.report(&self.query.0, "so far has had", &mut self.notices);
        }
        if let Some(window) = self.output.take_oldest() {
            return Some(self.give(window, false));
        }
        let is_last = self.ending.as_ref().is_some_and(|ending| !ending.given);
        let has_rows = !self.query.0.holds_rows && !self.output.open.records.is_empty();
        let piece = if is_last || has_rows { std::mem::take(&mut self.output.open) } else { Piece::default() };
        (is_last || has_rows || !self.notices.pending.is_empty()).then(|| self.give(piece, is_last))
    }

    /// When [`poll`](Self::poll) may next have a clip even if no record comes.
    pub fn deadline(&self) -> Option<SystemTime> {
        let of_operators =
            self.operators.iter().filter_map(|operator| operator.deadline()).chain(self.inputs.deadline());
        let soonest =
            of_operators.chain(self.missing_fields_due()).fold(self.expires.min(self.partition_closes()), Micros::min);
        let soonest = Some(soonest).filter(|&soonest| soonest < Micros::MAX && self.ending.is_none())?;
        SystemTime::UNIX_EPOCH.checked_add(Duration::from_micros(soonest.try_into().unwrap_or(0)))
    }

    /// How many bytes of results wait for [`poll`](Self::poll) to take them.
    pub fn backlog(&self) -> usize {
        let held = if self.query.0.holds_rows { self.output.open.records.len() } else { 0 };
        self.output.bytes() - held + self.notices.pending.len()
    }

    /// The bytes of the memory budget that it holds.
    pub fn memory(&self) -> usize {
        self.lease.held()
    }
}

impl fmt::Debug for Querier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Querier")
            .field("id", &self.id)
            .field("query", &self.query.text())
            .field("mode", &self.mode)
            .finish()
    }
}

impl fmt::Display for Querier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.id, self.query.text())
    }
}
