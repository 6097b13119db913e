//! Functions of any value.

use std::cmp::Ordering;

use querier_record::{Number, Spelling, Value, json};

use super::{About, Args, Function};
use crate::notice::{Fault, Outcome};

pub(super) fn all() -> Vec<Function> {
    vec![
        About::new("TYPEOF", "value", "The type's name. A field that the record lacks is `missing`, not `null`.")
            .example("TYPEOF(1.5)", r#""float""#)
            .body(|args| Ok(Value::Text(args.any(0).type_name()))),
        About::new("NULLIF", "a, b", "Null if the two are equal, else `a`.")
            .example("NULLIF('-', '-')", "null")
            .body(|args| {
                let value = args.value(0)?;
                let equal = value.compare(args.any(1), args.zone()).is_some_and(Ordering::is_eq);
                Ok(if equal { Value::Null } else { value })
            })
            .passes_through(),
        About::new("GREATEST", "value, …", "The greatest of the values that are not null.")
            .example("GREATEST(3, NULL, 7)", "7")
            .body(|args| extreme(args, Ordering::Greater))
            .passes_through(),
        About::new("LEAST", "value, …", "The least of the values that are not null.")
            .example("LEAST('b', 'a')", r#""a""#)
            .body(|args| extreme(args, Ordering::Less))
            .passes_through(),
        About::new("LENGTH", "value", "The number of characters in a text, elements in a list, or keys in a map.")
            .aliases(&["LEN", "CHAR_LENGTH", "CHARACTER_LENGTH", "ARRAY_LENGTH", "CARDINALITY"])
            .example("LENGTH('två')", "3")
            .body(|args| size(args).map(Value::Int)),
        About::new("SIZEOF", "value", "BQL's name for `LENGTH`. Its parentheses may be left out.")
            .example("SIZEOF [1, 2]", "2")
            .body(|args| size(args).map(Value::Int)),
        About::new("SIZEIS", "value, size", "Whether a text, a list or a map has this length.")
            .example("SIZEIS([1, 2], 2)", "true")
            .body(|args| Ok(Value::Bool(Number::Int(size(args)?.into()).compare(args.number(1)?).is_eq()))),
        About::new("HASH", "value", "Java's 32-bit hash code of the value; 0 for null.")
            .example("HASH('ab')", "3105")
            .body(|args| Ok(Value::Int(hash(args.any(0), args).into()))),
    ]
}

fn extreme<'a>(args: Args<'_, 'a>, wanted: Ordering) -> Outcome<'a> {
    let mut values = args.all().filter(|value| !value.is_null());
    let first = values.next().ok_or(Fault::Null)?;
    values.try_fold(first, |best, value| {
        let order = value.compare(best, args.zone()).ok_or(Fault::Incomparable(best, value))?;
        Ok(if order == wanted { value } else { best })
    })
}

fn size<'a>(args: Args<'_, 'a>) -> Outcome<'a, i64> {
    match args.any(0) {
        Value::Text(text) => Ok(text.chars().count() as i64),
        Value::List(list) => Ok(json::elements(list).count() as i64),
        Value::Map(map) => Ok(json::members(map, args.arena()).len() as i64),
        other => Err(Fault::not("text, a list or a map", other)),
    }
}

fn hash<'a>(value: Value<'a>, args: Args<'_, 'a>) -> i32 {
    let step = |hash: i32, next: i32| hash.wrapping_mul(31).wrapping_add(next);
    let halves = |bits: u64| (bits ^ (bits >> 32)) as i32;
    let inner = |raw| hash(json::read(raw, Spelling::Parsed, args.arena()), args);
    match value {
        Value::Bool(true) => 1231,
        Value::Bool(false) => 1237,
        Value::Text(text) => text.encode_utf16().map(i32::from).fold(0, step),
        Value::List(list) => json::elements(list).map(inner).fold(1, step),
        Value::Map(map) => json::members(map, args.arena())
            .into_iter()
            .map(|(key, raw)| hash(Value::Text(key), args) ^ inner(raw))
            .fold(0, i32::wrapping_add),
        _ => match value.number() {
            Some(Number::Int(integer)) => i32::try_from(integer).unwrap_or_else(|_| halves(integer as u64)),
            Some(Number::Float(float)) => halves(float.to_bits()),
            None => 0,
        },
    }
}
