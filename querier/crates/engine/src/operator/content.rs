//! What an event-time window holds, and how it is given.

use super::{Chain, Changes, Group, Operator, Run, Stale, Upserts};
use crate::Micros;
use crate::checkpoint::{Reader, Writer};
use crate::error::Result;
use crate::partial::Held;
use crate::rows::{Rows, Runs};

/// When the rows of an event-time window are handed on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Giving {
    WhenClosed,
    /// After each block that changes them.
    AtOnce,
    /// At a checkpoint, and when it closes, if they have changed: they are rows of a persistent table.
    AtCheckpoints,
}

/// The rows of a window, or of a part of one, in the form that its level needs.
#[derive(Clone)]
pub(crate) enum Content {
    Groups(Group),
    /// Groups that are given as they change.
    Changes(Changes),
    /// Groups that are given at checkpoints, if they have changed.
    Upserts(Upserts),
    /// Rows with this many columns, and how many of them are in a checkpoint.
    Rows {
        rows: Runs,
        width: usize,
        saved: usize,
    },
    /// Rows that are given as they come.
    Passing,
}

impl Content {
    /// Whether rows are given before their window closes.
    pub(super) fn is_eager(&self) -> bool {
        matches!(self, Self::Changes(_) | Self::Upserts(_) | Self::Passing)
    }

    /// Takes rows of the window with these bounds.
    pub(super) fn push(
        &mut self,
        rows: &Rows<'_>,
        bounds: (Micros, Micros),
        next: &mut Chain<'_>,
        run: &mut Run<'_>,
    ) -> Result<()> {
        match self {
            Self::Groups(group) => group.add(rows, run).map(drop),
            Self::Changes(changes) => run.in_window(bounds, |run| changes.push(rows, next.from(0), run)),
            Self::Upserts(upserts) => upserts.push(rows, next.from(0), run),
            Self::Passing => run.in_window(bounds, |run| next.push(rows, run)),
            Self::Rows { rows: kept, .. } => {
                (0..rows.len).for_each(|row| kept.push_with(|bytes| rows.encode(row, bytes)));
                Ok(())
            }
        }
    }

    /// Takes in a later part of the same window.
    pub(super) fn merge(&mut self, later: &Self) {
        match (self, later) {
            (Self::Groups(group), Self::Groups(later)) => drop(group.0.merge(&later.0)),
            (Self::Rows { rows, .. }, Self::Rows { rows: later, .. }) => later.iter().for_each(|row| rows.push(row)),
            _ => {}
        }
    }

    /// What stands in for it where only a share of the records is seen.
    pub(super) fn partition(&self) -> Self {
        match self {
            Self::Groups(group) | Self::Changes(Changes { group, .. }) => Self::Groups(group.clone()),
            _ => Self::Rows { rows: Runs::default(), width: 0, saved: 0 },
        }
    }

    /// A [partition](Self::partition)'s content as a partial result.
    pub(super) fn save(&self) -> Result<Held> {
        match self {
            Self::Groups(group) => group.0.save().map(Held::Groups),
            Self::Rows { rows, .. } => Ok(Held::Rows(rows.clone())),
            _ => Err(super::no_partial_result()),
        }
    }

    /// What a partition of it has saved, of rows with this many columns; `None` for anything else.
    pub(super) fn load(&self, held: Held, width: usize) -> Option<Self> {
        match (self.partition(), held) {
            (Self::Groups(group), Held::Groups(saved)) => group.0.load(&saved).map(Group).map(Self::Groups),
            (Self::Rows { .. }, Held::Rows(rows)) if rows.is_valid(width) => Some(Self::Rows { rows, width, saved: 0 }),
            _ => None,
        }
    }

    /// Takes in what was [loaded](Self::load), for the window with these bounds.
    pub(super) fn absorb(
        &mut self,
        share: &Self,
        bounds: (Micros, Micros),
        next: &mut Chain<'_>,
        run: &mut Run<'_>,
    ) -> Result<()> {
        match (&mut *self, share) {
            (Self::Changes(changes), Self::Groups(later)) => {
                run.in_window(bounds, |run| changes.merge(later, next.from(0), run))
            }
            (Self::Groups(_) | Self::Rows { .. }, _) => {
                self.merge(share);
                Ok(())
            }
            (_, Self::Rows { rows, width, .. }) => {
                rows.chunks(*width).try_for_each(|rows| self.push(&rows, bounds, next, run))
            }
            _ => Ok(()),
        }
    }

    /// Hands on what has not been given, as rows of the window with these bounds.
    pub(super) fn emit(&mut self, bounds: (Micros, Micros), next: &mut Chain<'_>, run: &mut Run<'_>) -> Result<()> {
        run.in_window(bounds, |run| match self {
            Self::Groups(group) => group.emit(next, run),
            Self::Upserts(upserts) => upserts.refresh(Stale::Changed, next.from(0), run),
            Self::Rows { rows, width, .. } => rows.chunks(*width).try_for_each(|rows| next.push(&rows, run)),
            Self::Changes(_) | Self::Passing => Ok(()),
        })
    }

    pub(super) fn bytes(&self) -> usize {
        // About what the tables and lists of an empty one take.
        const EMPTY: usize = 400;
        EMPTY
            + match self {
                Self::Groups(group) => group.bytes(),
                Self::Changes(changes) => changes.bytes(),
                Self::Upserts(upserts) => upserts.bytes(),
                Self::Rows { rows, .. } => rows.bytes(),
                Self::Passing => 0,
            }
    }

    pub(super) fn checkpoint(&mut self, part: &mut Writer) {
        match self {
            Self::Groups(group) => group.checkpoint(part),
            Self::Upserts(upserts) => upserts.checkpoint(part),
            Self::Rows { rows, saved, .. } => part.tail(rows, saved),
            Self::Changes(changes) => changes.checkpoint(part),
            Self::Passing => {}
        }
    }

    pub(super) fn restore(&mut self, part: &mut Reader<'_>, run: &mut Run<'_>) -> Result<()> {
        match self {
            Self::Groups(group) => group.restore(std::slice::from_mut(part), run),
            Self::Upserts(upserts) => upserts.restore(std::slice::from_mut(part), run),
            Self::Rows { rows, width, saved } => part.extend(rows, saved, *width),
            Self::Changes(changes) => changes.restore(std::slice::from_mut(part), run),
            Self::Passing => Ok(()),
        }
    }
}

/// Stands after the operators that work per event-time window, and keeps a window's end from those that follow.
#[derive(Clone)]
pub(crate) struct Barrier;

impl Operator for Barrier {
    fn push(&mut self, rows: &Rows<'_>, mut next: Chain<'_>, run: &mut Run<'_>) -> Result<()> {
        next.push(rows, run)
    }

    fn flush(&mut self, mut next: Chain<'_>, run: &mut Run<'_>) -> Result<()> {
        if run.window.is_some() { Ok(()) } else { next.flush(run) }
    }
}
