//! What queries have made of sealed records, kept for the next time that they are asked.
//!
//! A partial result stands for one segment, and so serves any span of time that takes it in. But sums of floats and
//! sketches do not merge to the last digit. For those too, a memo stands for all the segments of one span.

use std::hash::Hash;
use std::ops::Range;
use std::sync::Arc;

use hashlink::LruCache;
use parking_lot::Mutex;
use querier_engine::Memo;
use querier_record::time::Micros;

use crate::backend::topic::Cursor;

/// Of each of the two.
const CACHE_BYTES: usize = 64 << 20;
/// What an entry costs beside its content.
const OVERHEAD: usize = 1 << 10;

#[derive(Default)]
pub(super) struct Caches {
    /// By a plan's fingerprint and a segment's checksum, so no entry is ever stale.
    pub(super) partials: Cache<(u128, u64), [u8]>,
    /// Each with the cursor that it has come to.
    pub(super) memos: Cache<Question, (Memo, Cursor)>,
}

/// Two queries that are alike in these meet the same records first, and make the same of them.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Question {
    pub(super) fingerprint: u128,
    pub(super) stream: u64,
    /// How many records retention has removed.
    pub(super) expired: usize,
    pub(super) span: Range<Micros>,
}

/// The entries that were used least recently make room for new ones.
pub(super) struct Cache<K, V: ?Sized>(Mutex<Entries<K, V>>);

struct Entries<K, V: ?Sized> {
    /// Each with its size.
    values: LruCache<K, (Arc<V>, usize)>,
    bytes: usize,
}

impl<K: Eq + Hash, V: ?Sized> Cache<K, V> {
    pub(super) fn get(&self, key: &K) -> Option<Arc<V>> {
        self.0.lock().values.get(key).map(|(value, _)| Arc::clone(value))
    }

    pub(super) fn insert(&self, key: K, value: Arc<V>, size: usize) {
        let (Entries { values, bytes }, size) = (&mut *self.0.lock(), size + OVERHEAD);
        *bytes = *bytes + size - values.insert(key, (value, size)).map_or(0, |(_, replaced)| replaced);
        while *bytes > CACHE_BYTES
            && let Some((_, (_, size))) = values.remove_lru()
        {
            *bytes -= size;
        }
    }
}

impl<K: Eq + Hash, V: ?Sized> Default for Cache<K, V> {
    fn default() -> Self {
        Self(Mutex::new(Entries { values: LruCache::new_unbounded(), bytes: 0 }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_entries_that_were_used_least_recently_make_room() {
        let cache = Cache::default();
        let insert = |key| cache.insert(key, Arc::new(()), CACHE_BYTES / 3);
        [0, 1, 1, 1].into_iter().for_each(insert);
        assert!(cache.get(&0).is_some());
        insert(2);
        assert_eq!([0, 1, 2].map(|key| cache.get(&key).is_some()), [true, false, true]);
    }
}
