//! What a query made of a segment, kept for the next time that it is asked.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use parking_lot::Mutex;
use querier_engine::{Roster, Worker, host};
use querier_history::Reader;
use querier_record::Block;

use super::load::{Needs, Whole};
use crate::backend::Context;
use crate::backend::feed::{Fed, Feed, Load};
use crate::{Mode, Querier};

const CACHE_BYTES: usize = 64 << 20;
/// What an entry costs beside its content.
const OVERHEAD: usize = 128;
/// A query with more state than this for one segment gains little by merging it.
const LARGEST_STATE: usize = 2 << 20;

/// A plan's fingerprint, and a segment's checksum. So no entry is ever stale.
pub(super) type Key = (u128, u64);

/// The oldest entries make room for new ones.
#[derive(Default)]
pub(super) struct Cache(Mutex<Entries>);

#[derive(Default)]
struct Entries {
    partials: HashMap<Key, Arc<[u8]>>,
    order: VecDeque<Key>,
    bytes: usize,
}

impl Cache {
    pub(super) fn get(&self, key: Key) -> Option<Arc<[u8]>> {
        self.0.lock().partials.get(&key).cloned()
    }

    pub(super) fn insert(&self, key: Key, partial: &Arc<[u8]>) {
        let Entries { partials, order, bytes } = &mut *self.0.lock();
        if partials.contains_key(&key) {
            return;
        }
        partials.insert(key, Arc::clone(partial));
        order.push_back(key);
        *bytes += partial.len() + OVERHEAD;
        while *bytes > CACHE_BYTES
            && let Some(oldest) = order.pop_front().and_then(|oldest| partials.remove(&oldest))
        {
            *bytes -= oldest.len() + OVERHEAD;
        }
    }
}

/// A query's partial result of a whole segment, if that is small and stands exactly for the records. If anything goes
/// wrong there is none, and the query meets the fault itself.
pub(super) fn partial(reader: Arc<Reader>, needs: &Arc<Needs>, context: &Context) -> Option<Arc<[u8]>> {
    let (now, feed, mut roster) = (context.now(), Feed::new("", 0), Roster::new(&context.options.settings));
    let mut querier = Querier::new("", &needs.query, Mode::Partition, now);
    let (mut worker, mut block) = (Worker::default(), Block::default());
    roster.add(&needs.query, [(0, ())]);
    for group in reader.groups() {
        let mut load = Whole::new(group, needs);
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_oldest_entries_make_room() {
        let (cache, partial) = (Cache::default(), Arc::from(vec![0; CACHE_BYTES / 3]));
        [0, 1, 1, 2].into_iter().for_each(|segment| cache.insert((7, segment), &partial));
        assert_eq!([0, 1, 2].map(|segment| cache.get((7, segment)).is_some()), [false, true, true]);
    }
}
