//! The records that did not count: the late ones, and those with no time.

use serde::{Deserialize, Serialize};

use super::Stamp;
use crate::expr::Selection;
use crate::notice::Notices;
use crate::operator::Run;
use crate::rows::Rows;
use crate::{Micros, Plan};

/// Why a record did not count, or not in full.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Miss {
    /// It came after its window had closed.
    #[error("the record is late: its window had closed")]
    Late,
    /// Its event time is missing, or is no time.
    #[error("the record has no event time")]
    NoTime,
    /// An expression of a persistent query failed on it, and was taken as null. It counted all the same.
    #[error("{0}")]
    Failed(String),
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Misses {
    late: usize,
    untimed: usize,
    /// The first source that had a record with no time.
    untimed_source: Option<usize>,
}

impl Misses {
    /// Drops the rows of the records that have no time, and gives those records by their row in the block.
    pub(super) fn drop_untimed(
        &mut self,
        source: usize,
        rows: &mut Rows<'_>,
        times: &[Option<Micros>],
    ) -> Vec<(usize, Miss)> {
        let mut untimed = Vec::new();
        if times.contains(&None) {
            let timed = Selection::All(rows.len).keep(|row| {
                let record = Stamp::of(rows, row).record as usize;
                untimed.extend(times[record].is_none().then_some((record, Miss::NoTime)));
                times[record].is_some()
            });
            *rows = rows.take(&timed);
        }
        untimed.dedup();
        self.untimed += untimed.len();
        self.untimed_source = self.untimed_source.or(untimed.first().map(|_| source));
        untimed
    }

    /// Takes the numbers of the records that the operators found late, each once.
    pub(super) fn count_late(&mut self, run: &mut Run<'_>) -> Vec<i64> {
        let mut records = std::mem::take(&mut run.late);
        records.sort_unstable();
        records.dedup();
        self.late += records.len();
        records
    }

    pub(super) fn merge(&mut self, other: &Self, more_late: usize) {
        self.late = self.late.saturating_add(other.late).saturating_add(more_late);
        self.untimed = self.untimed.saturating_add(other.untimed);
        self.untimed_source = self.untimed_source.or(other.untimed_source);
    }

    pub(super) fn report(&self, plan: &Plan, is_last: bool, notices: &mut Notices) {
        if self.late > 0 {
            let what = "a record was late, and is missing from a window that had closed";
            notices.add("late", || format!("{what}; state a longer GRACE PERIOD to wait for such records"));
        }
        if let Some(source) = self.untimed_source.and_then(|source| plan.sources.get(source)) {
            notices.add("untimed", || match &plan.settings.of_stream(&source.stream).timestamp {
                Some(field) => format!("a record has no time in `{field}`, and is left out"),
                None => "a record has no time, and is left out".to_owned(),
            });
        }
        for (count, what) in [(self.late, "late"), (self.untimed, "without a time")] {
            if is_last && count > 0 {
                notices.add(&format!("{what} in all"), || format!("records {what}: {count}"));
            }
        }
    }
}

/// The records that the operators have blamed for a fault, of the block whose first record has this number.
pub(super) fn blamed(run: &mut Run<'_>, first_record: i64) -> Vec<(usize, Miss)> {
    let in_block = |(record, reason): (i64, _)| Some(((record - first_record).try_into().ok()?, Miss::Failed(reason)));
    run.failed.drain(..).filter_map(in_block).collect()
}
