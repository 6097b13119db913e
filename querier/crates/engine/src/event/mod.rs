//! What stands between a query's sources and its operators: event time, and the order in which sources may pass.

mod arrival;
mod clock;
mod gate;
mod misses;
mod share;
mod stamp;

pub(crate) use arrival::Arrival;
pub use arrival::Progress;
use clock::{Clock, Standing};
use gate::Gate;
pub use misses::Miss;
use misses::{Misses, blamed};
pub(crate) use share::Advance;
pub(crate) use stamp::{STAMP_WIDTH, Stamp};

use crate::checkpoint::{Reader, Writer, ensure};
use crate::error::Result;
use crate::notice::Notices;
use crate::operator::{Chain, Run};
use crate::plan::{Role, Source};
use crate::{Micros, Plan};

const ALIGNED: Role = Role::Windowed { aligns: true };

/// The sources of a running query.
#[derive(Clone)]
pub(crate) struct Inputs {
    clocks: Vec<Clock>,
    gate: Gate,
    /// What the operators were last told.
    watermarks: Vec<Micros>,
    /// How many records with event time have come. Each is known by its number.
    records: i64,
    misses: Misses,
    /// Whether it sees only a share of the records, and so cannot tell how far time has come.
    pub(crate) is_share: bool,
    /// Whether shares have been merged since it last [advanced](Self::advance).
    pub(crate) has_merged: bool,
}

impl Inputs {
    pub(crate) fn new(plan: &Plan, now: Micros) -> Self {
        let clocks = plan.sources.iter().map(|source| Clock::new(source.role, now)).collect();
        let gate = Gate::new(plan.sources.len());
        let (watermarks, records, misses, is_share, has_merged) = Default::default();
        Self { clocks, gate, watermarks, records, misses, is_share, has_merged }
    }

    /// Passes rows on, and gives the records that did not count in full, each by its row in the block.
    #[inline]
    pub(crate) fn take(
        &mut self,
        mut arrival: Arrival<'_>,
        chain: &mut Chain<'_>,
        run: &mut Run<'_>,
    ) -> Result<Vec<(usize, Miss)>> {
        let of_head = std::mem::take(&mut arrival.failed).into_iter().map(|(row, reason)| (row, Miss::Failed(reason)));
        let mut missed = if !arrival.keys.is_empty() {
            chain.change(arrival.source, &arrival.keys, &arrival.rows, run).map(|()| Vec::new())
        } else if run.plan.is_plain() {
            chain.push(&arrival.rows, run).map(|()| blamed(run, 0))
        } else {
            self.take_in_time(arrival, chain, run)
        }?;
        missed.extend(of_head);
        missed.sort_by_key(|&(row, _)| row);
        missed.dedup();
        Ok(missed)
    }

    fn take_in_time(
        &mut self,
        Arrival { source, partition, mut rows, times, .. }: Arrival<'_>,
        chain: &mut Chain<'_>,
        run: &mut Run<'_>,
    ) -> Result<Vec<(usize, Miss)>> {
        let plan = run.plan;
        if self.clocks[source].has_ended() {
            return Ok(Vec::new());
        }
        let (role, first_record) = (plan.sources[source].role, self.records);
        self.records += times.len() as i64;
        let marks = self.clocks[source].observe(partition, &times, run.now);
        let mut missed = Vec::new();
        if !times.is_empty() && rows.len > 0 {
            plan.settings.of_stream(&plan.sources[source].stream).doubt(&times, run.notices);
            missed = self.misses.drop_untimed(source, &mut rows, &times);
            Stamp::complete(&mut rows, first_record, &times, &marks);
        }
        if role != Role::Lookup && (role == ALIGNED || self.awaited_lookup(plan).is_some()) {
            self.gate.hold(source, &rows, role == ALIGNED);
        } else {
            chain.from(plan.sources[source].entry).push(&rows, run)?;
        }
        let late = self.misses.count_late(run).into_iter().filter(|&record| record >= first_record);
        missed.extend(late.map(|record| ((record - first_record) as usize, Miss::Late)));
        missed.extend(blamed(run, if times.is_empty() { 0 } else { first_record }));
        self.advance(chain, run).map(|()| missed)
    }

    pub(crate) fn note(&mut self, source: usize, partition: u32, progress: Progress, now: Micros) {
        self.clocks[source].note(partition, progress, now);
    }

    pub(crate) fn end(&mut self, source: usize) {
        self.clocks[source].end();
    }

    pub(crate) fn end_all(&mut self) {
        self.clocks.iter_mut().for_each(Clock::end);
    }

    /// How many sources have ended.
    pub(crate) fn ended(&self) -> usize {
        self.clocks.iter().filter(|clock| clock.has_ended()).count()
    }

    pub(crate) fn have_ended(&self) -> bool {
        self.clocks.iter().all(Clock::has_ended)
    }

    /// Lets through the rows that may now pass, and tells the operators how far time has come.
    pub(crate) fn advance(&mut self, chain: &mut Chain<'_>, run: &mut Run<'_>) -> Result<()> {
        self.has_merged = false;
        if self.is_share {
            return Ok(());
        }
        let plan = run.plan;
        // The joins must know that their lookups are whole before any row meets them.
        let if_whole = |(clock, source): (&Clock, &Source)| {
            if source.role == Role::Lookup && clock.has_ended() { Micros::MAX } else { Micros::MIN }
        };
        self.tell(self.clocks.iter().zip(&plan.sources).map(if_whole).collect(), chain, run)?;
        if self.awaited_lookup(plan).is_none() {
            let standings: Vec<Standing> = self.clocks.iter().map(|clock| clock.standing(run.now)).collect();
            let expects = |source: usize| plan.sources[source].role == ALIGNED && standings[source].active().is_some();
            self.gate.release(expects, chain, run)?;
            let watermarks = self.watermarks(plan, &standings);
            self.tell(watermarks, chain, run)?;
            self.misses.count_late(run);
        }
        self.report(plan, false, run.notices);
        Ok(())
    }

    /// The query is ending: lets through the rows that wait for another source's time, and flushes the operators.
    pub(crate) fn flush(&mut self, chain: &mut Chain<'_>, run: &mut Run<'_>) -> Result<()> {
        if self.awaited_lookup(run.plan).is_none() {
            self.gate.release(|_| false, chain, run)?;
        }
        chain.flush(run)
    }

    /// When time next moves by itself, for records that come with no host to say that they are quiet.
    pub(crate) fn deadline(&self) -> Option<Micros> {
        self.clocks.iter().filter_map(Clock::deadline).min().filter(|_| !self.is_share)
    }

    pub(crate) fn tick(&mut self, now: Micros) {
        self.clocks.iter_mut().for_each(|clock| clock.tick(now));
    }

    /// The source that should be read before any more of this one is: a lookup, or with `is_large`, one that lags.
    pub(crate) fn awaited(&self, plan: &Plan, source: usize, is_large: bool) -> Option<usize> {
        if plan.sources[source].role == Role::Lookup {
            return None;
        }
        let lagging = || {
            let own = self.clocks[source].front().filter(|_| is_large)?;
            let fronts = self.clocks.iter().enumerate().filter_map(|(other, clock)| Some((clock.front()?, other)));
            fronts.min().filter(|&(front, _)| front < own).map(|(_, other)| other)
        };
        self.awaited_lookup(plan).or_else(lagging)
    }

    pub(crate) fn bytes(&self) -> usize {
        self.gate.bytes()
    }

    /// Gives notice of the first record of each kind that did not count, and in the end of how many did not.
    pub(crate) fn report(&self, plan: &Plan, is_last: bool, notices: &mut Notices) {
        self.misses.report(plan, is_last, notices);
    }

    pub(crate) fn checkpoint(&mut self, plan: &Plan, part: &mut Writer) {
        if !plan.is_plain() {
            part.put(&(&self.watermarks, self.records, &self.misses));
            self.clocks.iter().for_each(|clock| clock.checkpoint(part));
            self.gate.checkpoint(part);
        }
    }

    pub(crate) fn restore(&mut self, parts: &mut [Reader<'_>], run: &Run<'_>) -> Result<()> {
        for part in parts.iter_mut().filter(|_| !run.plan.is_plain()) {
            (self.watermarks, self.records, self.misses) = part.take()?;
            self.clocks.iter_mut().try_for_each(|clock| clock.restore(part, run.now))?;
            self.gate.restore(part, run.plan.sources[0].head.outputs.len())?;
        }
        ensure(self.watermarks.is_empty() || self.watermarks.len() == self.clocks.len())
    }

    fn awaited_lookup(&self, plan: &Plan) -> Option<usize> {
        plan.sources
            .iter()
            .zip(&self.clocks)
            .position(|(source, clock)| source.role == Role::Lookup && !clock.has_ended())
    }

    /// An idle source holds nothing open: it keeps up with the slowest active one, or with the clock if none is.
    fn watermarks(&mut self, plan: &Plan, standings: &[Standing]) -> Vec<Micros> {
        let timed = standings.iter().zip(&plan.sources).filter(|(_, source)| matches!(source.role, Role::Timed { .. }));
        let slowest_active = timed.clone().filter_map(|(standing, _)| standing.active()).min();
        let furthest_idle = timed.filter_map(|(standing, _)| standing.idle()).max();
        let of_idle = slowest_active.or(furthest_idle).unwrap_or(Micros::MIN);
        let raise = |(clock, standing): (&mut Clock, &Standing)| match *standing {
            Standing::Active(mark) => clock.raise(mark),
            Standing::Idle(_) => clock.raise(of_idle),
            Standing::Ended => clock.last_watermark(),
        };
        self.clocks.iter_mut().zip(standings).map(raise).collect()
    }

    fn tell(&mut self, mut watermarks: Vec<Micros>, chain: &mut Chain<'_>, run: &mut Run<'_>) -> Result<()> {
        watermarks.iter_mut().zip(&self.watermarks).for_each(|(now, before)| *now = (*now).max(*before));
        if watermarks == self.watermarks {
            return Ok(());
        }
        self.watermarks.clone_from(&watermarks);
        chain.watermark(&mut watermarks, run)
    }
}
