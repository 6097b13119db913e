//! What an event-time window holds, and how it is given.

use super::{Chain, Changes, Group, Operator, Run, Stale, Upserts};
use crate::Micros;
use crate::checkpoint::{Reader, Writer};
use crate::error::Result;
use crate::rows::{CHUNK, Rows, Runs};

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

    /// Hands on what has not been given, as rows of the window with these bounds.
    pub(super) fn emit(&mut self, bounds: (Micros, Micros), next: &mut Chain<'_>, run: &mut Run<'_>) -> Result<()> {
        run.in_window(bounds, |run| match self {
            Self::Groups(group) => group.emit(next, run),
            Self::Upserts(upserts) => upserts.refresh(Stale::Changed, next.from(0), run),
            Self::Rows { rows, width, .. } => (0..rows.len()).step_by(CHUNK).try_for_each(|start| {
                next.push(&Rows::decode((start..rows.len().min(start + CHUNK)).map(|row| rows.get(row)), *width), run)
            }),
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
            Self::Changes(_) | Self::Passing => {}
        }
    }

    pub(super) fn restore(&mut self, part: &mut Reader<'_>, run: &mut Run<'_>) -> Result<()> {
        match self {
            Self::Groups(group) => group.restore(std::slice::from_mut(part), run),
            Self::Upserts(upserts) => upserts.restore(std::slice::from_mut(part), run),
            Self::Rows { rows, width, saved } => part.extend(rows, saved, *width),
            Self::Changes(_) | Self::Passing => Ok(()),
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
