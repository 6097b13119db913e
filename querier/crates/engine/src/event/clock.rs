//! How far event time has come in one source, partition by partition.

use std::collections::BTreeMap;

use super::Progress;
use super::share::Latest;
use crate::Micros;
use crate::checkpoint::{Reader, Writer};
use crate::error::Result;
use crate::plan::Role;

/// A partition that has been quiet for this long is idle.
const IDLE_AFTER: Micros = 2_000_000;

/// A time further ahead of the clock than this closes nothing.
const FURTHEST_AHEAD: Micros = 3_600_000_000;

/// How often the time of a quiet partition with no host moves on.
const TICK: Micros = 250_000;

#[derive(Clone)]
pub(super) struct Clock {
    pub(super) role: Role,
    partitions: BTreeMap<Option<u32>, Partition>,
    /// When the query started, or else when a partition last ended.
    changed: Micros,
    /// The latest time of the partitions that have ended.
    latest_of_ended: Micros,
    /// For the partition with no host: when its last record came, and when it was last looked at.
    unhosted: Option<(Micros, Micros)>,
    /// What the operators have been told. It never goes back.
    watermark: Micros,
    has_ended: bool,
}

#[derive(Clone, Copy)]
struct Partition {
    /// The latest time that it has had.
    latest: Micros,
    quiet_for: Micros,
}

const BUSY: Partition = Partition { latest: Micros::MIN, quiet_for: 0 };

/// A source's own view of its watermark.
#[derive(Clone, Copy)]
pub(super) enum Standing {
    /// Its slowest active partition has come this far.
    Active(Micros),
    /// No partition is active. Had its time gone on with the clock, it would have come this far.
    Idle(Micros),
    Ended,
}

impl Standing {
    pub(super) fn active(self) -> Option<Micros> {
        if let Self::Active(watermark) = self { Some(watermark) } else { None }
    }

    pub(super) fn idle(self) -> Option<Micros> {
        if let Self::Idle(watermark) = self { Some(watermark) } else { None }
    }
}

impl Clock {
    pub(super) fn new(role: Role, now: Micros) -> Self {
        Self {
            role,
            partitions: BTreeMap::new(),
            changed: now,
            latest_of_ended: Micros::MIN,
            unhosted: None,
            watermark: Micros::MIN,
            has_ended: false,
        }
    }

    /// Takes the times of a block's records, and gives each one's mark.
    pub(super) fn observe(&mut self, partition: Option<u32>, times: &[Option<Micros>], now: Micros) -> Vec<Micros> {
        if partition.is_none() && !times.is_empty() {
            self.unhosted = Some((now, now));
        }
        let mut latest = self.partitions.get(&partition).unwrap_or(&BUSY).latest;
        let mark = |&time: &Option<Micros>| {
            let before = latest;
            latest = latest.max(time.filter(|&time| time <= now + FURTHEST_AHEAD).unwrap_or(Micros::MIN));
            self.less_grace(before).max(self.watermark)
        };
        let marks = times.iter().map(mark).collect();
        self.partitions.insert(partition, Partition { latest, quiet_for: 0 });
        marks
    }

    pub(super) fn note(&mut self, partition: u32, progress: Progress, now: Micros) {
        match progress {
            Progress::Busy => self.partitions.entry(Some(partition)).or_insert(BUSY).quiet_for = 0,
            Progress::Quiet(span) => {
                self.partitions.entry(Some(partition)).or_insert(BUSY).quiet_for = crate::length(span)
            }
            Progress::Ended => {
                let ended = self.partitions.remove(&Some(partition)).unwrap_or(BUSY);
                (self.latest_of_ended, self.changed) = (self.latest_of_ended.max(ended.latest), now);
            }
        }
    }

    pub(super) fn end(&mut self) {
        (self.has_ended, self.unhosted) = (true, None);
    }

    pub(super) fn has_ended(&self) -> bool {
        self.has_ended
    }

    pub(super) fn deadline(&self) -> Option<Micros> {
        self.unhosted.map(|(fed, looked)| (fed + IDLE_AFTER).max(looked + TICK))
    }

    pub(super) fn tick(&mut self, now: Micros) {
        if let (Some((fed, looked)), Some(partition)) = (&mut self.unhosted, self.partitions.get_mut(&None)) {
            (partition.quiet_for, *looked) = (now - *fed, now);
        }
    }

    pub(super) fn standing(&self, now: Micros) -> Standing {
        if self.has_ended {
            return Standing::Ended;
        }
        let partitions = || self.partitions.values();
        let active = partitions().filter(|partition| partition.quiet_for < IDLE_AFTER);
        if let Some(slowest) = active.map(|partition| partition.latest).min() {
            return Standing::Active(self.less_grace(slowest));
        }
        let quiet_for = partitions().map(|partition| partition.quiet_for).min().unwrap_or(now - self.changed);
        if quiet_for < IDLE_AFTER || self.role == (Role::Timed { grace: None }) {
            return Standing::Active(Micros::MIN);
        }
        match partitions().map(|partition| partition.latest).fold(self.latest_of_ended, Micros::max) {
            Micros::MIN => Standing::Idle(Micros::MIN),
            latest => Standing::Idle(self.less_grace(latest.saturating_add(quiet_for))),
        }
    }

    /// Raises the watermark of a source that has one, and gives it.
    pub(super) fn raise(&mut self, watermark: Micros) -> Micros {
        if matches!(self.role, Role::Timed { grace: Some(_) }) {
            self.watermark = self.watermark.max(watermark);
        }
        self.watermark
    }

    /// The watermark of a source that has ended. A join by `WINDOWING` is not told, since it may see its rows again.
    pub(super) fn last_watermark(&self) -> Micros {
        if matches!(self.role, Role::Windowed { .. }) { Micros::MIN } else { Micros::MAX }
    }

    /// The latest time of a source that has a backlog, if reading it in step with others keeps the state small.
    pub(super) fn front(&self) -> Option<Micros> {
        let keeps_step = matches!(self.role, Role::Timed { grace: Some(_) } | Role::Windowed { aligns: true });
        let busy = self.partitions.values().filter(|partition| partition.quiet_for == 0);
        busy.map(|partition| partition.latest).max().filter(|_| keeps_step && !self.has_ended)
    }

    /// The latest time of the partitions that pass a test of whether they are busy.
    pub(super) fn latest(&self, test: impl Fn(bool) -> bool) -> Latest {
        let partitions = self.partitions.iter().filter(|(_, partition)| test(partition.quiet_for == 0));
        partitions.map(|(&number, partition)| (number, partition.latest)).collect()
    }

    /// Takes in the latest times that another clock has had.
    pub(super) fn merge(&mut self, latest: &Latest, are_busy: bool) {
        for &(number, latest) in latest {
            let known = self.partitions.entry(number).or_insert(BUSY);
            *known = Partition { latest: known.latest.max(latest), quiet_for: if are_busy { 0 } else { IDLE_AFTER } };
        }
    }

    pub(super) fn last_raised(&self) -> Micros {
        self.watermark
    }

    pub(super) fn checkpoint(&self, part: &mut Writer) {
        part.put(&(self.latest(|_| true), self.latest_of_ended, self.watermark, self.has_ended));
    }

    /// Every partition counts as busy again: nothing is known of what came while the query was down.
    pub(super) fn restore(&mut self, part: &mut Reader<'_>, now: Micros) -> Result<()> {
        let latest: Latest;
        (latest, self.latest_of_ended, self.watermark, self.has_ended) = part.take()?;
        self.partitions = latest.into_iter().map(|(number, latest)| (number, Partition { latest, ..BUSY })).collect();
        self.unhosted = (self.partitions.contains_key(&None) && !self.has_ended).then_some((now, now));
        Ok(())
    }

    fn less_grace(&self, time: Micros) -> Micros {
        match self.role {
            Role::Timed { grace: Some(grace) } => time.saturating_sub(grace),
            _ => Micros::MIN,
        }
    }
}
