//! Makes segments ready for one query, a few ahead of the one that it is being given.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use querier_engine::{Roster, Worker, host};
use querier_history::{Reader, Segment};
use querier_record::Block;

use super::History;
use super::load::{Needs, Whole};
use super::wanted::Share;
use crate::backend::feed::{Fed, Feed, Load};
use crate::backend::{Context, blocking};
use crate::{Mode, Querier, Result};

/// A query with more state than this for one segment gains little by merging it.
const LARGEST_STATE: usize = 2 << 20;

pub(super) struct Opener {
    pub(super) context: Arc<Context>,
    pub(super) history: Arc<History>,
    pub(super) needs: Arc<Needs>,
    /// Present if what the query makes of records can be cached.
    pub(super) fingerprint: Option<u128>,
    /// Whether a segment has had no partial result, so that the next is not likely to have one.
    pub(super) has_given_up: AtomicBool,
}

pub(super) enum Opened {
    Records(Arc<Reader>),
    Partial(Arc<[u8]>),
    Damaged(String),
}

impl Opener {
    pub(super) async fn open(self: Arc<Self>, segment: Arc<Segment>, share: Share) -> Result<Opened> {
        let (histories, this) = (&self.context.histories, Arc::clone(&self));
        let key = self.fingerprint.filter(|_| share == Share::All).map(|plan| (plan, segment.checksum()));
        if let Some(partial) = key.and_then(|key| histories.caches.partials.get(&key)) {
            self.count_hits(1);
            return Ok(Opened::Partial(partial));
        }
        metrics::counter!("querier_history_read_segments_total", &self.history.label()).increment(1);
        let _permit = histories.readers.acquire().await;
        blocking(move || this.read(&segment, key)).await
    }

    pub(super) fn count_hits(&self, segments: usize) {
        metrics::counter!("querier_history_cache_hits_total", &self.history.label()).increment(segments as u64);
    }

    fn read(&self, segment: &Segment, key: Option<(u128, u64)>) -> Result<Opened> {
        let reader = match segment.open() {
            Err(damaged @ querier_history::Error::Damaged(_)) => return Ok(Opened::Damaged(damaged.to_string())),
            opened => opened?,
        };
        if let Some(key) = key.filter(|_| !self.has_given_up.load(Relaxed)) {
            if let Some(partial) = self.partial(Arc::clone(&reader)) {
                self.context.histories.caches.partials.insert(key, Arc::clone(&partial), partial.len());
                return Ok(Opened::Partial(partial));
            }
            self.has_given_up.store(true, Relaxed);
        }
        Ok(Opened::Records(reader))
    }

    /// The partial result of a whole segment, if that is small and stands exactly for the records. If anything goes
    /// wrong there is none, and the query meets the fault itself.
    fn partial(&self, reader: Arc<Reader>) -> Option<Arc<[u8]>> {
        let (query, now, feed) = (&self.needs.query, self.context.now(), Feed::new("", 0));
        let (mut querier, mut roster) =
            (Querier::new("", query, Mode::Partition, now), Roster::new(&self.context.options.settings));
        let (mut worker, mut block) = (Worker::default(), Block::default());
        roster.add(query, [(0, ())]);
        for group in reader.groups() {
            let mut load = Whole::new(group, &self.needs);
            block.clear();
            load.fill(&mut block).ok()?;
            let origin = Fed(&feed, &load);
            let mut scan = worker.scan(&roster, &mut block, &origin, now, |()| true);
            scan.show(&mut querier, 0);
            scan.prepared.drain(..).for_each(|((), prepared)| drop(prepared.give(&mut querier)));
            if !host::merges_exactly(&querier) || querier.memory() > LARGEST_STATE {
                return None;
            }
        }
        querier.data().ok().map(Arc::from)
    }
}
