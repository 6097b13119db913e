//! `COUNT(DISTINCT …)` and `APPROX_COUNT_DISTINCT`: the keys themselves while they are few, then a HyperLogLog.

use std::hash::{Hash, Hasher};

use datasketches::hll::{HllSketch, HllType, HllUnion};
use querier_record::Value;
use serde::{Deserialize, Serialize};

use super::key_set::{KeySet, with_whole_key};
use super::{Aggregate, Entry, states};
use crate::Estimate;
use crate::expr::Scope;
use crate::functions::{About, Args};
use crate::notice::Outcome;

/// 2¹⁵ registers have a standard error of 0.57%, so [`ERROR`] is three and a half of those.
const REGISTER_BITS: u8 = 15;
const ERROR: f64 = 0.02;

pub(super) fn all() -> Vec<Entry> {
    vec![
        About::new("APPROX_COUNT_DISTINCT", "value[, …]", "How many values differ: exact to 1,000, then within 2%.")
            .aliases(&["COUNT_DISTINCT", "APPROX_DISTINCT"])
            .aggregate(|_| Ok(states(CountDistinct { exact_to: 1_000 }))),
    ]
}

#[derive(Clone)]
pub(super) struct CountDistinct {
    pub(super) exact_to: usize,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Seen {
    Keys(KeySet),
    Sketch(Registers),
}

impl Default for Seen {
    fn default() -> Self {
        Self::Keys(KeySet::default())
    }
}

impl CountDistinct {
    #[inline]
    fn insert(&self, seen: &mut Seen, key: &[u8]) {
        match seen {
            Seen::Sketch(registers) => registers.0.update_value(Unframed(key)),
            Seen::Keys(keys) => {
                if keys.insert(key).0 >= self.exact_to {
                    *seen = Seen::Sketch(Registers::new().with(keys));
                }
            }
        }
    }
}

impl Aggregate for CountDistinct {
    type State = Seen;

    const HOPS: usize = KeySet::HOPS;

    #[inline]
    fn add<'a>(&self, seen: &mut Seen, args: Args<'_, 'a>) -> Outcome<'a, ()> {
        with_whole_key(args, |key| self.insert(seen, key));
        Ok(())
    }

    #[inline]
    fn prefetch(seen: &Seen, hop: usize, args: Args<'_, '_>) {
        if let Seen::Keys(keys) = seen {
            keys.prefetch(hop, args);
        }
    }

    fn merge(&self, seen: &mut Seen, later: &Seen) {
        match (&mut *seen, later) {
            (_, Seen::Keys(keys)) => keys.iter().for_each(|key| self.insert(seen, key)),
            (Seen::Keys(keys), Seen::Sketch(later)) => *seen = Seen::Sketch(later.clone().with(keys)),
            (Seen::Sketch(registers), Seen::Sketch(later)) => registers.0.update(&later.0.to_sketch(HllType::Hll8)),
        }
    }

    fn finish<'a>(&self, seen: &Seen, _: &Scope<'a>, out: &mut Vec<Value<'a>>) -> Outcome<'a, ()> {
        out.push(Value::Int(match seen {
            Seen::Keys(keys) => keys.len() as i64,
            // This estimator does not depend on the order of the keys, or on how they were split.
            Seen::Sketch(registers) => (registers.0.composite_estimate().round() as i64).max(self.exact_to as i64 + 1),
        }));
        Ok(())
    }

    #[inline]
    fn heap_bytes(seen: &Seen) -> usize {
        match seen {
            Seen::Keys(keys) => keys.heap_bytes(),
            Seen::Sketch(_) => size_of::<HllUnion>() + (1 << REGISTER_BITS),
        }
    }

    fn estimate(&self, seen: &Seen) -> Option<Estimate> {
        let bounds = || Estimate { sketch: "HyperLogLog".into(), relative_error: Some(ERROR), ..Estimate::default() };
        matches!(seen, Seen::Sketch(_)).then(bounds)
    }

    fn entries(seen: &Seen) -> usize {
        if let Seen::Keys(keys) = seen { keys.len() } else { 0 }
    }

    fn after(&self, seen: &Seen, entries: usize) -> Option<Seen> {
        if let Seen::Keys(keys) = seen { Some(Seen::Keys(keys.after(entries))) } else { None }
    }
}

/// A HyperLogLog. It is saved in the format of Apache DataSketches.
#[derive(Clone, Serialize, Deserialize)]
#[serde(into = "Vec<u8>", try_from = "Vec<u8>")]
pub(super) struct Registers(Box<HllUnion>);

impl Registers {
    fn new() -> Self {
        Self(Box::new(HllUnion::new(REGISTER_BITS).expect("the size is within the sketch's range")))
    }

    #[cold]
    fn with(mut self, keys: &KeySet) -> Self {
        keys.iter().for_each(|key| self.0.update_value(Unframed(key)));
        self
    }
}

impl From<Registers> for Vec<u8> {
    fn from(registers: Registers) -> Self {
        registers.0.serialize(HllType::Hll8)
    }
}

impl TryFrom<Vec<u8>> for Registers {
    type Error = &'static str;

    fn try_from(bytes: Vec<u8>) -> Result<Self, Self::Error> {
        let sketch = HllSketch::deserialize(&bytes).ok().filter(|sketch| sketch.lg_config_k() == REGISTER_BITS);
        let mut registers = Self::new();
        registers.0.update(&sketch.ok_or("not a HyperLogLog of this size")?);
        Ok(registers)
    }
}

/// Hashes as its bytes alone. A slice would add its length, in the machine's own width and byte order.
struct Unframed<'k>(&'k [u8]);

impl Hash for Unframed<'_> {
    #[inline]
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        hasher.write(self.0);
    }
}
