//! The keys of a persistent query's rows, as other programs see them.

use querier_record::{Arena, Spelling, Value, codec, json};
use xxhash_rust::xxh3::xxh3_64;

/// Appends a key as JSON, in the one spelling of its group: its only part, or else a list of the parts.
pub(crate) fn write<'v>(out: &mut String, parts: impl Iterator<Item = Value<'v>> + Clone) {
    let (arena, is_list) = (Arena::new(), parts.clone().count() != 1);
    out.extend(is_list.then_some('['));
    for (place, part) in parts.enumerate() {
        out.extend((place > 0).then_some(','));
        json::write(out, codec::canonical(part, &arena));
    }
    out.extend(is_list.then_some(']'));
}

/// A hash that is the same in every process and version, and for any two keys whose parts are `=`, but for a
/// timestamp and the text that spells it.
pub(crate) fn lookup_hash<'v>(parts: impl Iterator<Item = Value<'v>>) -> u64 {
    let mut bytes = Vec::new();
    for part in parts {
        match (part.number(), part) {
            // Adding zero makes the two zeros one.
            (Some(number), _) => codec::encode(&mut bytes, Value::Float(number.to_float() + 0.0)),
            (None, Value::Text(_) | Value::Bool(_)) => codec::encode(&mut bytes, part),
            (None, _) => codec::encode(&mut bytes, Value::Null),
        }
    }
    xxh3_64(&bytes)
}

/// The values of some parts, each of which is valid JSON.
pub(crate) fn read<'a>(parts: &'a [&'a str], arena: &'a Arena) -> impl Iterator<Item = Value<'a>> + Clone {
    parts.iter().map(|part| json::read(part.trim(), Spelling::Parsed, arena))
}
