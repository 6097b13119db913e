//! Where tumbling and hopping windows begin and end.

use std::time::Duration;

use jiff::tz::{Offset, TimeZone};
use querier_record::time;

use crate::Micros;

const DAY: Micros = 86_400_000_000;

/// Window `n` starts `n` advances after the epoch. Windows of whole days are laid out on the calendar of a zone.
#[derive(Clone)]
pub(crate) struct Grid {
    size: Micros,
    advance: Micros,
    calendar: Option<TimeZone>,
}

/// The first and the last of some windows.
pub(super) type Span = (i64, i64);

impl Grid {
    pub(crate) fn new(size: Duration, advance: Duration, zone: &TimeZone) -> Self {
        let [size, advance] = [size, advance].map(crate::length);
        let calendar = (size % DAY == 0 && advance % DAY == 0 && *zone != TimeZone::UTC).then(|| zone.clone());
        Self { size, advance, calendar }
    }

    /// The name of the zone whose calendar it follows, if it does.
    pub(crate) fn calendar(&self) -> Option<&str> {
        self.calendar.as_ref().and_then(TimeZone::iana_name)
    }

    /// The windows that hold a time.
    pub(super) fn windows(&self, time: Micros) -> Span {
        (self.first_open(time), self.local(time).div_euclid(self.advance))
    }

    /// Whether one time can be in all of these windows.
    pub(super) fn is_span(&self, (first, last): Span) -> bool {
        let (earliest, latest) = (self.windows(*time::RANGE.start()).0, self.windows(*time::RANGE.end()).1);
        earliest <= first
            && first <= last
            && last <= latest
            && last.abs_diff(first) <= (self.size / self.advance) as u64
    }

    /// The first window that ends after this time.
    pub(super) fn first_open(&self, time: Micros) -> i64 {
        match time {
            _ if time::RANGE.contains(&time) => (self.local(time) - self.size).div_euclid(self.advance) + 1,
            ..0 => i64::MIN,
            _ => i64::MAX,
        }
    }

    pub(super) fn start(&self, window: i64) -> Micros {
        self.instant(window.saturating_mul(self.advance))
    }

    pub(super) fn end(&self, window: i64) -> Micros {
        self.instant(window.saturating_mul(self.advance).saturating_add(self.size))
    }

    /// The times that are in exactly these windows.
    pub(super) fn pane(&self, (first, last): Span) -> std::ops::Range<Micros> {
        self.start(last).max(self.end(first - 1))..self.start(last + 1).min(self.end(first))
    }

    fn local(&self, time: Micros) -> Micros {
        let offset = self.calendar.as_ref().map_or(0, |zone| zone.to_offset(time::timestamp(time)).seconds());
        time + Micros::from(offset) * 1_000_000
    }

    fn instant(&self, local: Micros) -> Micros {
        let in_zone = |zone: &TimeZone| zone.to_timestamp(Offset::UTC.to_datetime(time::timestamp(local))).ok();
        self.calendar.as_ref().and_then(in_zone).map_or(local, |instant| instant.as_microsecond())
    }
}
