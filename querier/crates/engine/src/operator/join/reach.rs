//! Which rows of the other side a row can match, and until when.

use std::ops::RangeInclusive;

use crate::Micros;
use crate::event::Stamp;
use crate::operator::Grid;

pub(super) const LEFT: usize = 0;
pub(super) const RIGHT: usize = 1;

/// A join's kind of time. Each row has a place: its time, its window's number, or 0.
#[derive(Clone)]
pub(crate) enum Reach {
    /// Any row matches any other, until its input or its `WINDOWING` ends.
    Whole,
    /// `WITHIN`: how long after a left row its partners may be, and how long after a right one.
    Within([Micros; 2]),
    /// Rows of the same event-time window.
    Window(Grid),
}

impl Reach {
    /// The places of a row that are still open to it, and whether it has lost any by being late.
    #[inline]
    pub(super) fn places(&self, side: usize, stamp: Stamp) -> (RangeInclusive<i64>, bool) {
        let (first, last) = match (self, stamp.window, stamp.time) {
            (Self::Whole, ..) => (0, 0),
            (Self::Within(_), _, Some(time)) => (time, time),
            (Self::Window(_), Some(window), _) => (window, window),
            (Self::Window(grid), None, Some(time)) => grid.windows(time),
            (_, _, None) => return (RangeInclusive::new(0, -1), true),
        };
        let open = self.closed_before(side, stamp.mark);
        (first.max(open)..=last, open > first)
    }

    /// The places of the other side that a row at this place matches.
    #[inline]
    pub(super) fn partners(&self, side: usize, place: i64) -> RangeInclusive<i64> {
        match self {
            Self::Within(after) => place - after[1 - side]..=place + after[side],
            Self::Whole | Self::Window(_) => place..=place,
        }
    }

    /// Once time has come this far, the windows of a side's rows before this place have closed.
    #[inline]
    pub(super) fn closed_before(&self, side: usize, time: Micros) -> i64 {
        match self {
            _ if time == Micros::MAX => i64::MAX,
            Self::Whole => i64::MIN,
            Self::Within(after) => time.saturating_sub(after[side]),
            Self::Window(grid) => grid.first_open(time),
        }
    }

    /// Once the other side has come this far, none of its rows that is in time can match a row before this place.
    pub(super) fn unreachable_before(&self, side: usize, watermark: Micros) -> i64 {
        match self {
            Self::Within(after) if watermark < Micros::MAX => watermark.saturating_sub(after[LEFT] + after[RIGHT]),
            _ => self.closed_before(side, watermark),
        }
    }

    /// The watermark of the joined rows.
    pub(super) fn watermark(&self, sides: [Micros; 2]) -> Micros {
        let slowest = sides[LEFT].min(sides[RIGHT]);
        match self {
            Self::Within(after) if slowest < Micros::MAX => slowest.saturating_sub(after[LEFT].max(after[RIGHT])),
            _ => slowest,
        }
    }

    /// The stamp of a row that comes of this one at a place, and of its partner if it has one.
    #[inline]
    pub(super) fn stamp(&self, place: i64, own: Stamp, partner: Option<Stamp>) -> Stamp {
        let partner = partner.unwrap_or(own);
        let window = if let Self::Window(_) = self { Some(place) } else { own.window.or(partner.window) };
        Stamp { window, time: own.time.max(partner.time), mark: Micros::MIN, ..own }
    }
}
