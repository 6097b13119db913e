//! Finds the records on which a persistent query's expressions fail, for the processing log.

use std::sync::Arc;

use querier_record::{Arena, Column};

use super::{Chain, Map, Operator, Run};
use crate::aggregate::Groups;
use crate::error::Result;
use crate::event::Stamp;
use crate::expr::{Frame, Scope, Selection};
use crate::notice::Faults;
use crate::rows::{CHUNK, Rows};

/// The most failures that one step gives for a block.
const MOST_BLAMED: usize = 8;

/// Rows are tried a chunk at a time, then this many at a time, and only then one by one.
const STRIDE: usize = 32;

/// Stands before a step whose rows have stamps. When there is a fault, it repeats that step's work to see whose it is.
#[derive(Clone)]
pub(crate) enum Blame {
    Map(Arc<Map>),
    /// With no rows.
    Groups(Groups),
    /// The same for sessions. These aggregate a row after its block has gone, so every block is tried.
    Sessions(Groups),
}

impl Operator for Blame {
    fn push(&mut self, rows: &Rows<'_>, mut next: Chain<'_>, run: &mut Run<'_>) -> Result<()> {
        let before = run.notices.faults;
        next.push(rows, run)?;
        if run.notices.faults == before && !matches!(self, Self::Sessions(_)) {
            return Ok(());
        }
        let attempt = |some: &[u32]| {
            let arena = Arena::new();
            let scope = Scope::new(&arena, run.settings, run.now);
            match &*self {
                Self::Map(map) => {
                    let frame = Frame::of_columns(rows.columns.iter().map(Column::view).collect());
                    map.apply(0, frame, Selection::Some(some), &scope);
                }
                Self::Groups(groups) | Self::Sessions(groups) => drop(groups.clone().add(&rows.take(some), &scope)),
            }
            scope.finish().unwrap_or_default()
        };
        let failed = culprits(Selection::All(rows.len), &run.plan.text, attempt);
        run.failed.extend(failed.into_iter().map(|(row, reason)| (Stamp::of(rows, row).record, reason)));
        Ok(())
    }
}

/// The first few rows that give a fault when they are attempted, each with its reason.
pub(crate) fn culprits(rows: Selection<'_>, query: &str, attempt: impl Fn(&[u32]) -> Faults) -> Vec<(usize, String)> {
    let rows = Vec::from_iter(rows.rows());
    let has_fault = |some: &&[u32]| !attempt(some).is_empty();
    let suspects =
        rows.chunks(CHUNK).filter(has_fault).flat_map(|many| many.chunks(STRIDE)).filter(has_fault).flatten();
    let blame = |&row: &u32| Some((row as usize, attempt(&[row]).describe_first(query)?));
    suspects.filter_map(blame).take(MOST_BLAMED).collect()
}
