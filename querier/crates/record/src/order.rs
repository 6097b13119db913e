//! How values compare, and how they sort.

use std::cmp::Ordering;

use jiff::tz::TimeZone;

use crate::{Arena, Spelling, Value, json, number, time};

impl Value<'_> {
    /// What `=` and `<` see. `None` if either side is null, or the two types do not mix.
    ///
    /// Text counts as the number or the time that it spells, beside one of those.
    #[inline]
    pub fn compare(self, other: Value<'_>, zone: &TimeZone) -> Option<Ordering> {
        match (self, other) {
            (Value::Int(a), Value::Int(b)) => Some(a.cmp(&b)),
            (Value::Float(a), Value::Float(b)) => a.partial_cmp(&b),
            (Value::Text(a), Value::Text(b)) => Some(a.cmp(b)),
            _ => compare_mixed(self, other, zone),
        }
    }

    /// What `ORDER BY`, `MIN` and `MAX` see: booleans, numbers, text, timestamps, lists, maps, and nulls last.
    #[inline]
    pub fn order(self, other: Value<'_>) -> Ordering {
        match (self, other) {
            (Value::Int(a), Value::Int(b)) => a.cmp(&b),
            (Value::Float(a), Value::Float(b)) => a.partial_cmp(&b).unwrap_or(Ordering::Equal),
            (Value::Text(a), Value::Text(b)) => a.cmp(b),
            _ => order_mixed(self, other),
        }
    }
}

fn compare_mixed(a: Value<'_>, b: Value<'_>, zone: &TimeZone) -> Option<Ordering> {
    use Value::{Bool, Digits, Float, Int, List, Map, Text, Time};
    match (a, b) {
        (Bool(_), Bool(_)) | (Time(_), Time(_)) | (List(_), List(_)) | (Map(_), Map(_)) => Some(a.order(b)),
        (Int(_) | Float(_) | Digits(_) | Time(_), Int(_) | Float(_) | Digits(_) | Time(_)) => numbers(a, b),
        (Text(text), Int(_) | Float(_) | Digits(_)) => numbers(Value::spelt(text)?, b),
        (Text(text), Time(micros)) => match Value::spelt(text) {
            Some(number) => numbers(number, b),
            None => Some(time::parse(text, zone)?.cmp(&micros)),
        },
        (Int(_) | Float(_) | Digits(_) | Time(_), Text(_)) => compare_mixed(b, a, zone).map(Ordering::reverse),
        _ => None,
    }
}

fn numbers(a: Value<'_>, b: Value<'_>) -> Option<Ordering> {
    match (a, b) {
        // Integers of any length compare by their digits.
        (Value::Digits(a), Value::Digits(b)) if [a, b].iter().all(|n| n.len() > 20 && number::is_integer(n)) => {
            Some(match (a.starts_with('-'), b.starts_with('-')) {
                (false, false) => (a.len(), a).cmp(&(b.len(), b)),
                (true, true) => (b.len(), b).cmp(&(a.len(), a)),
                (a_negative, b_negative) => b_negative.cmp(&a_negative),
            })
        }
        _ => {
            let order = a.number()?.compare(b.number()?);
            // An integer beyond 128 bits was rounded on the way, so it equals no float: it is taken as just past it.
            Some(order.then_with(|| rounded(a).cmp(&rounded(b))))
        }
    }
}

fn rounded(value: Value<'_>) -> bool {
    matches!(value, Value::Digits(digits) if number::is_integer(digits) && digits.parse::<i128>().is_err())
}

fn order_mixed(a: Value<'_>, b: Value<'_>) -> Ordering {
    match (a, b) {
        (Value::Bool(a), Value::Bool(b)) => a.cmp(&b),
        (Value::Time(a), Value::Time(b)) => a.cmp(&b),
        (Value::List(a), Value::List(b)) => {
            let arena = Arena::new();
            let values = |list| json::elements(list).map(|raw| json::read(raw, Spelling::Parsed, &arena));
            in_turn(values(a), values(b))
        }
        (Value::Map(a), Value::Map(b)) => {
            let arena = Arena::new();
            let values = |map| {
                let mut members = json::members(map, &arena);
                members.sort_unstable();
                members.into_iter().flat_map(|(key, raw)| [Value::Text(key), json::read(raw, Spelling::Parsed, &arena)])
            };
            in_turn(values(a), values(b))
        }
        _ => rank(a).cmp(&rank(b)).then_with(|| numbers(a, b).unwrap_or(Ordering::Equal)),
    }
}

fn in_turn<'a>(mut a: impl Iterator<Item = Value<'a>>, mut b: impl Iterator<Item = Value<'a>>) -> Ordering {
    loop {
        match (a.next(), b.next()) {
            (Some(a), Some(b)) => match a.order(b) {
                Ordering::Equal => {}
                unequal => return unequal,
            },
            (a, b) => return a.is_some().cmp(&b.is_some()),
        }
    }
}

fn rank(value: Value<'_>) -> u8 {
    match value {
        Value::Bool(_) => 0,
        Value::Int(_) | Value::Float(_) | Value::Digits(_) => 1,
        Value::Text(_) => 2,
        Value::Time(_) => 3,
        Value::List(_) => 4,
        Value::Map(_) => 5,
        Value::Null | Value::Missing => 6,
    }
}
