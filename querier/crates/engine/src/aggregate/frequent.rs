//! BQL's `TOP`, and `MODE`.
//!
//! Keys are counted exactly until there are too many. Then the rarer half is forgotten, as in the Space-Saving sketch.
//! A frequent key is never in that half, so its count mostly stays exact.

use std::cmp::{Ordering, Reverse};

use querier_record::{Value, codec};
use serde::{Deserialize, Serialize};

use super::key_set::{KeySet, with_key};
use super::{Aggregate, Entry};
use crate::Estimate;
use crate::expr::Scope;
use crate::functions::{About, Args};
use crate::notice::Outcome;

/// `TOP` holds this many keys, or four for each row that it gives if that is more.
const LEAST_CAPACITY: usize = 10_000;

pub(super) fn all() -> Vec<Entry> {
    const MODE: Frequent = Frequent { size: 1, threshold: 0, capacity: usize::MAX, is_mode: true };
    vec![
        About::new("MODE", "value", "The most frequent value. Of several, the first in sort order.")
            .aggregate(|binding| Ok(binding.states(MODE))),
    ]
}

#[derive(Clone)]
pub(super) struct Frequent {
    size: usize,
    threshold: u64,
    capacity: usize,
    /// Whether it skips nulls and gives no count.
    is_mode: bool,
}

impl Frequent {
    pub(super) fn top(size: u64, threshold: u64) -> Self {
        let size = size.try_into().unwrap_or(usize::MAX);
        Self { size, threshold, capacity: size.saturating_mul(4).max(LEAST_CAPACITY), is_mode: false }
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Tally {
    keys: KeySet,
    counts: Vec<Count>,
    /// The most times that a key which is not held can have come.
    forgotten: u64,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Count {
    seen: u64,
    /// The most times that the key can have come while it was not held.
    missed: u64,
}

impl Tally {
    #[inline]
    fn count_of(&mut self, key: &[u8]) -> &mut Count {
        let (number, is_new) = self.keys.insert(key);
        if is_new {
            self.counts.push(Count { seen: 0, missed: self.forgotten });
        }
        &mut self.counts[number]
    }

    fn entries(&self) -> impl Iterator<Item = (&[u8], Count)> {
        self.keys.iter().zip(self.counts.iter().copied())
    }

    /// Forgets all but this many keys, which is fewer than it has.
    #[cold]
    fn keep(&mut self, keys: usize) {
        let most = |count: Count| count.seen.saturating_add(count.missed);
        let mut entries: Vec<_> = self.entries().collect();
        let (kept, &mut (_, next), _) = entries.select_nth_unstable_by_key(keys, |&(_, count)| Reverse(most(count)));
        let (keys, counts) = kept.iter().copied().unzip::<_, _, Vec<_>, _>();
        *self = Self { keys: keys.into_iter().collect(), counts, forgotten: self.forgotten.max(most(next)) };
    }
}

impl Aggregate for Frequent {
    type State = Tally;

    #[inline]
    fn add<'a>(&self, tally: &mut Tally, args: Args<'_, 'a>) -> Outcome<'a, ()> {
        if self.is_mode {
            args.value(0)?;
        }
        with_key(args.all(), |key| tally.count_of(key).seen += 1);
        if tally.counts.len() > self.capacity {
            tally.keep(self.capacity / 2);
        }
        Ok(())
    }

    fn merge(&self, tally: &mut Tally, later: &Tally) {
        // Every key is first taken for one that the later tally forgot, and then put right if that one holds it.
        for (key, count) in later.entries() {
            let sum = tally.count_of(key);
            sum.seen = sum.seen.saturating_add(count.seen);
            sum.missed = sum.missed.wrapping_add(count.missed).wrapping_sub(later.forgotten);
        }
        if later.forgotten > 0 {
            tally.counts.iter_mut().for_each(|count| count.missed = count.missed.wrapping_add(later.forgotten));
            tally.forgotten = tally.forgotten.saturating_add(later.forgotten);
        }
        if tally.counts.len() > self.capacity {
            tally.keep(self.capacity / 2);
        }
    }

    fn finish<'a>(&self, tally: &'a Tally, _: &Scope<'a>, out: &mut Vec<Value<'a>>) -> Outcome<'a, ()> {
        let order = |a: &(&[u8], Count), b: &(&[u8], Count)| {
            let mut by_key = codec::values(a.0).zip(codec::values(b.0)).map(|(a, b)| a.order(b));
            b.1.seen.cmp(&a.1.seen).then_with(|| by_key.find(|order| order.is_ne()).unwrap_or(Ordering::Equal))
        };
        let mut rows: Vec<_> = tally.entries().filter(|(_, count)| count.seen >= self.threshold).collect();
        if rows.len() > self.size {
            rows.select_nth_unstable_by(self.size, order);
            rows.truncate(self.size);
        }
        rows.sort_unstable_by(order);
        for (key, count) in rows {
            out.extend(codec::values(key).chain((!self.is_mode).then_some(Value::Int(count.seen as i64))));
        }
        Ok(())
    }

    #[inline]
    fn heap_bytes(tally: &Tally) -> usize {
        tally.keys.heap_bytes() + tally.counts.capacity() * size_of::<Count>()
    }

    fn estimate(&self, tally: &Tally) -> Option<Estimate> {
        let count_error = Some(tally.forgotten as f64);
        (tally.forgotten > 0).then(|| Estimate { sketch: "Space-Saving".into(), count_error, ..Estimate::default() })
    }
}
