//! A look at a stream and its query while they run, for a person who watches.

use std::sync::atomic::Ordering::Relaxed;

use querier_engine::host;

use super::Stream;
use crate::Clip;

/// A result so far is made from a copy of the state, so a query with more than this shows none.
const LARGEST_COPIED: usize = 32 << 20;

/// How a query stands.
pub(crate) struct Glance {
    /// How many rows have passed its filter.
    pub(crate) matched: u64,
    /// What it would give if its input ended now.
    pub(crate) preview: Option<Clip>,
}

impl Stream {
    /// How many records have been scanned.
    pub(crate) fn records(&self) -> u64 {
        self.intake.counters.records.load(Relaxed)
    }

    /// How its first query stands. This waits while that query is at work, or is held up by its reader.
    pub(crate) fn glance(&self, with_preview: bool) -> Option<Glance> {
        let (query, context) = (self.intake.first_reader()?.query, &self.intake.context);
        let now = context.now();
        Some(query.feed(context, now, |querier| {
            let has_preview = with_preview && !querier.is_done(now) && querier.memory() <= LARGEST_COPIED;
            Glance { matched: host::matched(querier), preview: has_preview.then(|| querier.result(now)) }
        }))
    }
}
