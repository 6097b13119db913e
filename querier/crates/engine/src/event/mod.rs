//! What stands between a query's sources and its operators: event time, and the order in which sources may pass.

mod clock;
mod gate;
mod stamp;

use std::time::Duration;

use querier_record::{Column, Value};

use clock::{Clock, Standing};
use gate::Gate;
pub(crate) use stamp::{STAMP_WIDTH, Stamp};

use crate::error::Result;
use crate::expr::Selection;
use crate::notice::Notices;
use crate::operator::{Chain, Run};
use crate::plan::{Role, Source};
use crate::rows::Rows;
use crate::{Micros, Plan};

const ALIGNED: Role = Role::Windowed { aligns: true };

/// What a host learns of one partition of a stream: a file, a pipe, or a partition of a topic.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    /// It has records that are yet to be read, and so holds windows open.
    Busy,
    /// All its records have been given, and no more have come for this long.
    Quiet(Duration),
    /// It will give no more.
    Ended,
}

/// Why a record did not count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Miss {
    /// It came after its window had closed.
    #[error("the record is late: its window had closed")]
    Late,
    /// Its event time is missing, or is no time.
    #[error("the record has no event time")]
    NoTime,
}

/// One block's rows for one source of a query.
pub(crate) struct Arrival<'a> {
    pub(crate) source: usize,
    /// `None` for records that come by a plain call, with no host to tell of their progress.
    pub(crate) partition: Option<u32>,
    pub(crate) rows: Rows<'a>,
    /// The event time of each of the block's records, whether or not it has rows; if the source needs times.
    pub(crate) times: Vec<Option<Micros>>,
}

#[derive(Clone)]
pub(crate) struct Inputs {
    clocks: Vec<Clock>,
    gate: Gate,
    /// What the operators were last told.
    watermarks: Vec<Micros>,
    late: u64,
    untimed: u64,
}

impl Inputs {
    pub(crate) fn new(plan: &Plan, now: Micros) -> Self {
        let clocks = plan.sources.iter().map(|source| Clock::new(source.role, now)).collect();
        Self { clocks, gate: Gate::new(plan.sources.len()), watermarks: Vec::new(), late: 0, untimed: 0 }
    }

    /// Passes rows on, and gives the records that did not count, each by its row in the block.
    #[inline]
    pub(crate) fn take(
        &mut self,
        arrival: Arrival<'_>,
        chain: &mut Chain<'_>,
        run: &mut Run<'_>,
    ) -> Result<Vec<(usize, Miss)>> {
        let plan = run.plan;
        if plan.is_plain() {
            return chain.push(&arrival.rows, run).map(|()| Vec::new());
        }
        let Arrival { source, partition, mut rows, times } = arrival;
        let (mut missed, role) = (Vec::new(), plan.sources[source].role);
        if self.clocks[source].has_ended() {
            return Ok(missed);
        }
        let marks = self.clocks[source].observe(partition, &times, run.now);
        if !times.is_empty() && rows.len > 0 {
            let record = |rows: &Rows<'_>, row| Stamp::of(rows, row).record.unwrap_or(0) as usize;
            if times.contains(&None) {
                let timed = Selection::All(rows.len).keep(|row| {
                    missed.extend(times[record(&rows, row)].is_none().then(|| (record(&rows, row), Miss::NoTime)));
                    times[record(&rows, row)].is_some()
                });
                rows = rows.take(&timed);
            }
            let records: Vec<usize> = (0..rows.len).map(|row| record(&rows, row)).collect();
            let column = |of: &dyn Fn(usize) -> Micros| {
                records.iter().map(|&record| Value::Int(of(record))).collect::<Column<'_>>()
            };
            Stamp::set_times(&mut rows, column(&|record| times[record].unwrap_or(0)), column(&|record| marks[record]));
        }
        if role != Role::Lookup && (role == ALIGNED || self.awaited_lookup(plan).is_some()) {
            self.gate.hold(source, &rows, role == ALIGNED);
        } else {
            chain.from(plan.sources[source].entry).push(&rows, run)?;
        }
        missed.dedup();
        self.untimed += missed.len() as u64;
        missed.extend(self.count_late(run).into_iter().map(|record| (record as usize, Miss::Late)));
        missed.sort_by_key(|&(record, _)| record);
        self.advance(chain, run).map(|()| missed)
    }

    pub(crate) fn note(&mut self, source: usize, partition: u32, progress: Progress) {
        self.clocks[source].note(partition, progress);
    }

    pub(crate) fn end(&mut self, source: usize) {
        self.clocks[source].end();
    }

    pub(crate) fn end_all(&mut self) {
        self.clocks.iter_mut().for_each(Clock::end);
    }

    pub(crate) fn have_ended(&self) -> bool {
        self.clocks.iter().all(Clock::has_ended)
    }

    /// Lets through the rows that may now pass, and tells the operators how far time has come.
    pub(crate) fn advance(&mut self, chain: &mut Chain<'_>, run: &mut Run<'_>) -> Result<()> {
        let plan = run.plan;
        // The joins must know that their lookups are whole before any row meets them.
        let is_whole = |(clock, source): (&Clock, &Source)| source.role == Role::Lookup && clock.has_ended();
        let of_lookups =
            self.clocks.iter().zip(&plan.sources).map(|each| if is_whole(each) { Micros::MAX } else { Micros::MIN });
        self.tell(of_lookups.collect(), chain, run)?;
        if self.awaited_lookup(plan).is_none() {
            let standings: Vec<Standing> = self.clocks.iter().map(|clock| clock.standing(run.now)).collect();
            let expects = |source: usize| {
                plan.sources[source].role == ALIGNED && matches!(standings[source], Standing::Active(_))
            };
            self.gate.release(expects, chain, run)?;
            self.count_late(run);
            let watermarks = self.watermarks(plan, &standings);
            self.tell(watermarks, chain, run)?;
        }
        self.report(plan, false, run.notices);
        Ok(())
    }

    /// When time next moves by itself, for records that come with no host to say that they are quiet.
    pub(crate) fn deadline(&self) -> Option<Micros> {
        self.clocks.iter().filter_map(Clock::deadline).min()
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
        if self.late > 0 {
            let advice = "state a longer GRACE PERIOD to wait for such records";
            notices
                .add("late", || format!("a record was late, and is missing from a window that had closed; {advice}"));
        }
        if self.untimed > 0 {
            let fields: Vec<String> = plan
                .sources
                .iter()
                .filter_map(|source| plan.settings.of_stream(&source.stream).describe_timestamp())
                .collect();
            notices.add("untimed", || {
                format!("a record has no time in {}, and is left out", fields.first().map_or("it", String::as_str))
            });
        }
        for (count, what) in [(self.late, "late"), (self.untimed, "without a time")]
            .into_iter()
            .filter(|&(count, _)| is_last && count > 0)
        {
            notices.add(&format!("{what} in all"), || format!("records {what}: {count}"));
        }
    }

    fn awaited_lookup(&self, plan: &Plan) -> Option<usize> {
        plan.sources
            .iter()
            .zip(&self.clocks)
            .position(|(source, clock)| source.role == Role::Lookup && !clock.has_ended())
    }

    /// The block's records that the operators found late, each once.
    fn count_late(&mut self, run: &mut Run<'_>) -> Vec<u32> {
        let (mut records, all): (Vec<u32>, _) = (run.late.iter().flatten().copied().collect(), run.late.len());
        let of_earlier_blocks = all - records.len();
        run.late.clear();
        records.sort_unstable();
        records.dedup();
        self.late += (records.len() + of_earlier_blocks) as u64;
        records
    }

    /// An idle source holds nothing open: it keeps up with the slowest active one, or with the clock if none is.
    fn watermarks(&mut self, plan: &Plan, standings: &[Standing]) -> Vec<Micros> {
        let timed =
            || standings.iter().zip(&plan.sources).filter(|(_, source)| matches!(source.role, Role::Timed { .. }));
        let active =
            timed().filter_map(|(standing, _)| if let Standing::Active(mark) = standing { Some(*mark) } else { None });
        let idle =
            timed().filter_map(|(standing, _)| if let Standing::Idle(mark) = standing { Some(*mark) } else { None });
        let of_idle = active.min().or(idle.max()).unwrap_or(Micros::MIN);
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
