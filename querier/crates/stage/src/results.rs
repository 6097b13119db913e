//! What some partitions of a batch have given: a partial result for each query, and what was read.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::Write;

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use bytesize::ByteSize;
use querier_engine::Querier;
use serde::{Deserialize, Serialize};

use crate::assignment::Assignment;
use crate::frame::{self, Kind};

/// A query's partial result, or else why the query fails.
pub type Partial = Result<Bytes, String>;

/// What a `filter` or a `merge` gives.
#[derive(Serialize, Deserialize)]
pub struct Results {
    token: u64,
    /// What was read.
    pub tally: Tally,
    /// In the order of the assignment's queries.
    pub partials: Vec<Partial>,
}

/// What was read of some partitions.
#[derive(Default, Serialize, Deserialize)]
pub struct Tally {
    /// By their numbers.
    pub partitions: BTreeMap<u32, Stretch>,
    /// How many records were good.
    pub records: u64,
    /// How many were not.
    pub bad_records: u64,
    /// The place of one of those, and what is wrong with it.
    pub example: Option<String>,
}

/// What was read of one partition.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stretch {
    pub(crate) first_offset: i64,
    pub(crate) last_offset: i64,
    /// When the last message was stored, in microseconds since the epoch.
    pub last_time: i64,
}

impl Results {
    /// Where they would be too large, the queries with the largest fail, and the others go on.
    pub(crate) fn of(assignment: &Assignment, tally: Tally, shares: Vec<Querier>) -> Self {
        let partial = |mut share: Querier| match share.data() {
            Ok(data) => Ok(data.into()),
            Err(error) => {
                let reason = share.finish(assignment.now).meta.errors.pop().unwrap_or_else(|| error.to_string());
                // The engine names the flag of a backend's budget.
                Err(reason.replace("with --memory", "with --task-memory"))
            }
        };
        let mut partials: Vec<Partial> = shares.into_iter().map(partial).collect();
        let (size, most) =
            (|partial: &Partial| partial.as_ref().map_or(0, Bytes::len), assignment.terms.max_partial_size);
        let mut total: usize = partials.iter().map(size).sum();
        let mut by_size: Vec<&mut Partial> = partials.iter_mut().collect();
        by_size.sort_by_key(|partial| Reverse(size(partial)));
        for partial in by_size {
            if total <= most {
                break;
            }
            total -= size(partial);
            let [own, most] = [size(partial), most].map(|bytes| ByteSize(bytes as u64).display().si());
            *partial = Err(format!(
                "the query makes {own} of one task's records, and all queries together may make {most}; ask for less \
                 with WHERE, LIMIT or an aggregate, or raise --max-partial-size"
            ));
        }
        Self { token: assignment.token, tally, partials }
    }

    /// Refuses those of any other assignment.
    pub fn decode(frame: &[u8], assignment: &Assignment) -> Result<Self> {
        let results: Self = postcard::from_bytes(frame).context("the results are damaged")?;
        let is_of_it = results.token == assignment.token && results.partials.len() == assignment.queries.len();
        ensure!(is_of_it, "the results are of another assignment");
        Ok(results)
    }

    pub(crate) fn write(&self, output: impl Write) -> Result<()> {
        frame::write(output, Kind::Results, &postcard::to_stdvec(self)?)
    }
}

impl Tally {
    /// Counts in the tally of other partitions. Gives false, and changes nothing, if it has had all of them: that
    /// is a task that ran twice.
    pub fn add(&mut self, other: &Self) -> Result<bool> {
        if other.partitions.iter().all(|(number, stretch)| self.partitions.get(number) == Some(stretch)) {
            return Ok(false);
        }
        if let Some(number) = other.partitions.keys().find(|number| self.partitions.contains_key(number)) {
            bail!("partition {number} is in two results; each must go through one filter, so set no minPartitions");
        }
        self.partitions.extend(&other.partitions);
        self.records = self.records.saturating_add(other.records);
        self.bad_records = self.bad_records.saturating_add(other.bad_records);
        self.example = self.example.take().or_else(|| other.example.clone());
        Ok(true)
    }
}

/// What goes wrong with a partial result fails its query, and no other.
pub fn combine(querier: &mut Querier, partial: &Partial) {
    match partial {
        Ok(data) => querier.combine(data).unwrap_or_else(|error| querier.fail(error)),
        Err(reason) => querier.fail(reason),
    }
}
