//! Equality by hash: the constants of an `IN`, and the hash that the query index shares with them.

use hashbrown::HashTable;
use jiff::tz::TimeZone;
use querier_record::{Kind, OwnedValue, Value, time};
use querier_sql::Comparison::Equal;

use super::compare;
use crate::keys::hash;
use crate::notice::{Fault, Outcome};

/// A hash that is the same for any two values that are `=`, but for a timestamp and the text that spells it.
///
/// So text that spells a number hashes as that number. Equal hashes prove nothing: `=` has the last word.
#[inline(always)]
pub(crate) fn equality_hash(value: Value<'_>) -> u64 {
    match value {
        Value::Int(integer) => hash((integer as f64).to_bits()),
        Value::Text(text) if !matches!(text.as_bytes(), [b'-' | b'0'..=b'9', ..]) => hash(text),
        _ => other_hash(value),
    }
}

fn other_hash(value: Value<'_>) -> u64 {
    match (value.number(), value) {
        // Adding zero makes the two zeros one.
        (Some(number), _) => hash((number.to_float() + 0.0).to_bits()),
        (None, Value::Text(text)) => hash(text),
        (None, Value::Bool(truth)) => hash(truth),
        (None, _) => 0,
    }
}

/// The constants of an `IN`.
pub(crate) struct Set {
    members: Vec<OwnedValue>,
    by_hash: HashTable<u32>,
    /// One member of each sort, to tell a plain miss from a comparison that gives null.
    samples: Vec<u32>,
    has_time: bool,
}

impl Set {
    pub(crate) fn new(members: Vec<OwnedValue>, zone: &TimeZone) -> Self {
        let (mut by_hash, mut sorts, mut samples) = (HashTable::new(), Vec::new(), Vec::new());
        let hash_of = |&index: &u32| equality_hash(members[index as usize].get());
        for (index, member) in (0..).zip(members.iter().map(OwnedValue::get)) {
            let is_twin = |&other: &u32| members[other as usize].get() == member;
            by_hash.entry(hash_of(&index), is_twin, hash_of).or_insert(index);
            let spells_time = matches!(member, Value::Text(text) if time::parse(text, zone).is_some());
            let sort = (member.kind(), member.number().is_some(), spells_time);
            if !sorts.contains(&sort) {
                sorts.push(sort);
                samples.push(index);
            }
        }
        let has_time = sorts.iter().any(|&(kind, ..)| kind == Kind::Time);
        Self { members, by_hash, samples, has_time }
    }

    pub(crate) fn values(&self) -> impl Iterator<Item = Value<'_>> {
        self.members.iter().map(OwnedValue::get)
    }

    /// What `value = a OR value = b OR …` gives.
    #[inline]
    pub(crate) fn contains<'a>(&'a self, value: Value<'a>, zone: &TimeZone) -> Outcome<'a, bool> {
        let equals = |member| compare::values(Equal, value, member, zone);
        let equals_at = |&index: &u32| equals(self.members[index as usize].get());
        match value {
            Value::Null | Value::Missing => Err(Fault::Null),
            _ if self.has_time || value.kind() == Kind::Time => compare::connect(true, self.values().map(equals)),
            _ if self.by_hash.find(equality_hash(value), |at| matches!(equals_at(at), Ok(true))).is_some() => Ok(true),
            _ => compare::connect(true, self.samples.iter().map(equals_at)),
        }
    }
}
