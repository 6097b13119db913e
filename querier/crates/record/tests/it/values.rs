use std::cmp::Ordering;

use fastrand::Rng;
use jiff::tz::TimeZone;
use querier_record::{Arena, Spelling, Value, codec, json, time};

use crate::generate;

fn samples(arena: &Arena) -> Vec<Value<'_>> {
    let mut rng = Rng::with_seed(1);
    let mut values = vec![Value::Missing, Value::Time(1000), Value::Time(-1), Value::Float(9_007_199_254_740_992.0)];
    for _ in 0..150 {
        let raw = arena.alloc_str(generate::value(&mut rng, 1).trim());
        values.extend([Spelling::Parsed, Spelling::Kept].map(|spelling| json::read(raw, spelling, arena)));
    }
    values
}

#[test]
fn the_sort_order_is_total_and_its_ties_are_the_groups() {
    let arena = Arena::new();
    let mut values = samples(&arena);
    values.sort_by(|a, b| a.order(*b));
    let key = |value| {
        let mut bytes = Vec::new();
        codec::encode_key(&mut bytes, value);
        bytes
    };
    for (place, &a) in values.iter().enumerate() {
        for &b in &values[place..] {
            assert!(a.order(b).is_le() && a.order(b) == b.order(a).reverse(), "{a:?} and {b:?}");
            assert_eq!(a.order(b).is_eq(), key(a) == key(b), "{a:?} and {b:?}");
        }
    }
}

#[test]
fn encoded_values_come_back() {
    let arena = Arena::new();
    let long = "x".repeat(300);
    let values = [samples(&arena), vec![Value::Text(&long), Value::Text(&long[..255])]].concat();
    let mut bytes = Vec::new();
    values.iter().for_each(|&value| codec::encode(&mut bytes, value));
    assert_eq!(codec::values(&bytes).collect::<Vec<_>>(), values);
}

#[test]
fn integers_and_floats_compare_exactly() {
    let compare = |a: Value<'_>, b| a.compare(b, &TimeZone::UTC);
    let float = Value::Float(9_007_199_254_740_992.0);
    assert_eq!(compare(Value::Int(9_007_199_254_740_993), float), Some(Ordering::Greater));
    assert_eq!(compare(Value::Text("9007199254740992"), float), Some(Ordering::Equal));
    assert_eq!(compare(Value::Digits("18446744073709551615"), Value::Float(2_f64.powi(64))), Some(Ordering::Less));
    assert_eq!(compare(Value::Text("012"), Value::Int(12)), None);
    assert_eq!(compare(Value::Bool(true), Value::Int(1)), None);
}

#[test]
fn one_instant_is_read_from_each_spelling() {
    let texts = ["2026-03-01T11:00:00+01:00", "2026-03-01 10:00:00", "01/Mar/2026:05:00:00 -0500", "1772359200.0"];
    let numbers = [1, 1000, 1_000_000, 1_000_000_000].map(|unit| Value::Int(1_772_359_200 * unit));
    for value in texts.map(Value::Text).into_iter().chain(numbers) {
        let read = time::of_record(value, &TimeZone::UTC).map(|micros| Value::Time(micros).to_string());
        assert_eq!(read.as_deref(), Some("\"2026-03-01T10:00:00Z\""), "{value:?}");
    }
}
