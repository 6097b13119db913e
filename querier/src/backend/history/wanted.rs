//! Which records of a history a query wants.

use std::ops::Range;

use pubsub_connect::Position;
use querier_history::{Envelopes, Offset, Reach, Snapshot, Summary};
use querier_record::time::Micros;

use super::micros;
use crate::backend::topic::{Cursor, Until};

/// Those after a cursor, whose messages were stored in a span of time.
pub(super) struct Wanted {
    from: Cursor,
    times: Range<Micros>,
}

/// How many of some records are wanted.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Share {
    None,
    Some,
    All,
}

impl Wanted {
    pub(super) fn new(from: &Cursor, until: Option<Until>) -> Self {
        let end = if let Some(Until::Time(end)) = until { micros(end) } else { Micros::MAX };
        Self { from: from.clone(), times: from.time().map_or(Micros::MIN, micros)..end }
    }

    /// Whether the query has begun, and retention has removed what comes next for it.
    pub(super) fn has_expired(&self, snapshot: &Snapshot<Cursor>) -> bool {
        let has_begun = |reach: &&Reach| self.from.next_in(reach.partition).is_some();
        snapshot.expired().reaches.iter().filter(has_begun).any(|reach| self.is_ahead(reach.partition, reach.last))
    }

    /// The span, with each end open that cuts nothing off a snapshot. So `SINCE 1 DAY AGO` stays the same span of a
    /// younger history, as time goes by. There is none for a query that has begun.
    pub(super) fn span(&self, snapshot: &Snapshot<Cursor>) -> Option<Range<Micros>> {
        let kept = snapshot.times().filter(|_| !self.has_begun())?;
        let start = if self.times.start <= *kept.start() { Micros::MIN } else { self.times.start };
        Some(start..if self.times.end > *kept.end() { Micros::MAX } else { self.times.end })
    }

    /// Where a history begins, if the query names a time that has expired, or ends before then.
    pub(super) fn shortfall(&self, snapshot: &Snapshot<Cursor>) -> Option<Micros> {
        let expired = snapshot.expired().latest();
        let after_expired = (snapshot.expired().rows > 0).then_some(expired + 1);
        let earliest = snapshot.times().map(|times| *times.start()).or(after_expired)?;
        let is_short = self.times.end <= earliest || (self.from.time().is_some() && self.times.start <= expired);
        (is_short && !self.has_begun()).then_some(earliest)
    }

    /// Wants nothing before a cursor any more.
    pub(super) fn skip_to(&mut self, cursor: &Cursor) {
        self.from.catch_up(cursor);
    }

    pub(super) fn share(&self, summary: &Summary) -> Share {
        let has_all = |it: &Reach| {
            self.is_ahead(it.partition, it.first) && self.times.start <= it.earliest && it.latest < self.times.end
        };
        let has_some = |it: &Reach| {
            self.is_ahead(it.partition, it.last) && self.times.start <= it.latest && it.earliest < self.times.end
        };
        match summary.reaches.iter() {
            reaches if reaches.clone().all(has_all) => Share::All,
            reaches if reaches.clone().any(has_some) => Share::Some,
            _ => Share::None,
        }
    }

    /// The rows that are wanted, in runs of one partition.
    pub(super) fn runs(&self, envelopes: &Envelopes, rows: usize) -> Vec<(u32, Range<usize>)> {
        let mut runs: Vec<(u32, Range<usize>)> = Vec::new();
        for row in (0..rows).filter(|&row| self.times.contains(&envelopes.time(row))) {
            let partition = envelopes.partition(row);
            match runs.last_mut() {
                _ if !self.is_ahead(partition, envelopes.offset(row)) => {}
                Some((of, run)) if (*of, run.end) == (partition, row) => run.end += 1,
                _ => runs.push((partition, row..row + 1)),
            }
        }
        runs
    }

    /// Where it goes on in the topic.
    pub(super) fn end(&self, snapshot: &Snapshot<Cursor>) -> Cursor {
        let mut end = self.from.clone();
        end.catch_up(snapshot.cursor());
        end
    }

    fn has_begun(&self) -> bool {
        self.from.positions().next().is_some()
    }

    fn is_ahead(&self, partition: u32, offset: Offset) -> bool {
        self.from.next_in(partition) <= Some(Position::from_parts(partition, offset))
    }
}

/// How far a query has come once it has had its share of some records.
pub(super) fn after(summary: &Summary) -> Cursor {
    let next = |reach: &Reach| Position::from_parts(reach.partition, reach.last).next();
    Cursor::at(&Vec::from_iter(summary.reaches.iter().map(next)))
}
