//! What becomes of segments in time: they are merged, handed off and removed.

use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::segment::Listing;
use super::{Archive, Segment, disk};
use crate::error::at;
use crate::{Error, Micros, Part, Result};

/// A merged segment holds at most this much JSON, and this many records.
const MERGED_BYTES: usize = 64 << 20;
const MERGED_ROWS: usize = 500_000;
/// In a bucket that is still open, it takes this many segments to be worth merging.
const WORTH_MERGING: usize = 8;

/// A bucket is this share of the retention, within the bounds.
const BUCKETS: Micros = 24;
const NARROWEST_BUCKET: Micros = 1_000_000;
const WIDEST_BUCKET: Micros = 3_600_000_000;

/// What is kept, and where.
#[derive(Clone, Debug)]
pub struct Policy {
    /// A segment is removed once all its records are older than this.
    pub age: Micros,
    /// The oldest are removed while the files take more bytes than this.
    pub file_bytes: u64,
    /// Where the segments of finished buckets go.
    pub hand_off: Option<PathBuf>,
}

/// What was done, and to how many segments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Upkeep {
    /// They were removed.
    Expired(usize),
    /// They became one.
    Merged(usize),
    /// One was moved.
    HandedOff,
}

impl Policy {
    fn bucket(&self, time: Micros) -> Micros {
        time.div_euclid((self.age / BUCKETS).clamp(NARROWEST_BUCKET, WIDEST_BUCKET))
    }

    fn bucket_of(&self, segment: &Segment) -> Micros {
        self.bucket(segment.summary().latest())
    }
}

impl<C: Clone + Default + Serialize + DeserializeOwned> Archive<C> {
    /// Does the most urgent thing that is due, if any is. After an error nothing has changed.
    pub fn upkeep(&self, policy: &Policy, now: Micros) -> Result<Option<Upkeep>> {
        let (is_destroyed, before) = (self.is_destroyed.lock(), self.snapshot());
        let (segments, mut ledger) = (&before.segments, before.ledger.clone());
        if *is_destroyed {
            return Ok(None);
        }
        if let count @ 1.. = count_expired(segments, policy, now) {
            segments[..count].iter().for_each(|segment| ledger.expired.add(segment.summary()));
            return self.replace(0..count, None, ledger).map(|()| Some(Upkeep::Expired(count)));
        }
        if let Some(run) = mergeable(segments, policy, now) {
            let merged = self.merge(&segments[run.clone()])?;
            return self.replace(run.clone(), Some(merged), ledger).map(|()| Some(Upkeep::Merged(run.len())));
        }
        let Some(root) = &policy.hand_off else { return Ok(None) };
        let is_finished = |segment: &Segment| policy.bucket_of(segment) < policy.bucket(now) && is_local(segment);
        let Some(place) = segments.iter().position(|segment| is_finished(segment)) else { return Ok(None) };
        let copy = self.copy(&segments[place], &root.join(ledger.home.key()))?;
        self.replace(place..place + 1, Some(copy), ledger).map(|()| Some(Upkeep::HandedOff))
    }

    fn merge(&self, run: &[Arc<Segment>]) -> Result<Arc<Segment>> {
        let mut part = Part::default();
        part.loss = run.iter().find_map(|segment| segment.listing.loss.clone());
        run.iter().try_for_each(|segment| segment.open()?.unseal(&mut part))?;
        Segment::write(&part, run[0].listing.number, &self.folder)
    }

    fn copy(&self, segment: &Segment, folder: &Path) -> Result<Arc<Segment>> {
        let unfit = |reason| Error::Io(folder.to_owned(), io::Error::other(reason));
        let folder = std::path::absolute(folder).map_err(at(folder))?;
        folder.to_str().ok_or_else(|| unfit("its name is not UTF-8"))?;
        if folder.canonicalize().is_ok_and(|real| self.folder.canonicalize().is_ok_and(|own| own == real)) {
            return Err(unfit("the segments are there already; hand them off to another folder"));
        }
        let copy = Segment::listed(Listing { folder: Some(folder), ..segment.listing.clone() }, &self.folder);
        disk::write(&copy.path, &segment.bytes()?).map(|()| copy)
    }
}

/// Only the oldest go, so that what is left has no hole.
fn count_expired(segments: &[Arc<Segment>], policy: &Policy, now: Micros) -> usize {
    let mut left: u64 = segments.iter().map(|segment| segment.file_bytes()).sum();
    let is_expired = |segment: &&Arc<Segment>| {
        let is_too_much = left > policy.file_bytes;
        left -= segment.file_bytes();
        is_too_much || segment.summary().latest() < now.saturating_sub(policy.age)
    };
    segments.iter().take_while(is_expired).count()
}

/// Neighbours in one bucket that fit in one segment. While the bucket is open, the first must not outweigh the others,
/// so that a record is rewritten only a few times.
fn mergeable(segments: &[Arc<Segment>], policy: &Policy, now: Micros) -> Option<Range<usize>> {
    (0..segments.len()).find_map(|start| {
        let (first, bucket) = (segments[start].summary().json_bytes, policy.bucket_of(&segments[start]));
        let (mut end, mut json_bytes, mut rows, mut file_bytes) = (start, 0, 0, 0);
        for segment in &segments[start..] {
            let (summary, size) = (segment.summary(), file_bytes + segment.file_bytes());
            let fits = json_bytes + summary.json_bytes <= MERGED_BYTES && rows + summary.rows <= MERGED_ROWS;
            // Retention by size must not have to take much of the history at once.
            if !fits || size > policy.file_bytes / 8 || policy.bucket_of(segment) != bucket {
                break;
            }
            (end, json_bytes, rows, file_bytes) = (end + 1, json_bytes + summary.json_bytes, rows + summary.rows, size);
        }
        let is_open = bucket >= policy.bucket(now);
        let is_worth = |count| if is_open { count >= WORTH_MERGING && first * 2 <= json_bytes } else { count > 1 };
        let run = Some(start..end).filter(|run| is_worth(run.len()))?;
        segments[run.clone()].iter().all(|segment| is_local(segment)).then_some(run)
    })
}

/// Whether it is neither handed off nor set aside.
fn is_local(segment: &Segment) -> bool {
    segment.listing.folder.is_none() && segment.path.exists()
}
