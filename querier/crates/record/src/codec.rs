//! Values as bytes: a tag, then eight bytes for a number, or a length and text.
//!
//! Group keys, buffered rows and partial results are all runs of such values.

use crate::{Arena, Number, Spelling, Value, json, number, time};

const NULL: u8 = 0;
const FALSE: u8 = 1;
const TRUE: u8 = 2;
const INT: u8 = 3;
const FLOAT: u8 = 4;
const TIME: u8 = 5;
const DIGITS: u8 = 6;
const TEXT: u8 = 7;
const LIST: u8 = 8;
const MAP: u8 = 9;
const MISSING: u8 = 10;

/// Stands for a length that follows in four bytes.
const LONG: u8 = u8::MAX;

/// Appends the value as it is.
#[inline]
pub fn encode(out: &mut Vec<u8>, value: Value<'_>) {
    match value {
        Value::Missing => out.push(MISSING),
        Value::Null => out.push(NULL),
        Value::Bool(truth) => out.push(if truth { TRUE } else { FALSE }),
        Value::Int(integer) => out.extend_from_slice(&of_integer(integer)),
        Value::Float(float) => out.extend_from_slice(&word(FLOAT, float.to_le_bytes())),
        Value::Time(micros) => out.extend_from_slice(&word(TIME, micros.to_le_bytes())),
        Value::Digits(digits) => text(out, DIGITS, digits),
        Value::Text(content) => text(out, TEXT, content),
        Value::List(list) => text(out, LIST, list),
        Value::Map(map) => text(out, MAP, map),
    }
}

/// Appends the value as a key: two values give the same bytes exactly if they are one group.
#[inline]
pub fn encode_key(out: &mut Vec<u8>, value: Value<'_>) {
    match value {
        Value::Int(integer) => out.extend_from_slice(&of_integer(integer)),
        Value::Text(content) => text(out, TEXT, content),
        Value::Missing | Value::Null => out.push(NULL),
        _ => encode(out, canonical(value, &Arena::new())),
    }
}

/// An integer's bytes, as a value and as a key.
#[inline]
pub fn of_integer(integer: i64) -> [u8; 9] {
    word(INT, integer.to_le_bytes())
}

/// The integer, if the bytes are one and nothing else.
#[inline]
pub fn as_integer(bytes: &[u8]) -> Option<i64> {
    bytes.strip_prefix(&[INT])?.try_into().ok().map(i64::from_le_bytes)
}

/// The one spelling of all the values that are one group: `1.0` is `1`, and a map's keys are sorted.
pub fn canonical<'a>(value: Value<'a>, arena: &'a Arena) -> Value<'a> {
    let inner = |raw| canonical(json::read(raw, Spelling::Parsed, arena), arena);
    match value {
        Value::Missing => Value::Null,
        Value::Float(float) => Number::Float(float).to_exact_integer().map_or(value, |n| Value::integer(n, arena)),
        Value::Digits(digits) => match number::read(digits, Spelling::Parsed) {
            Value::Digits(_) => value,
            parsed => canonical(parsed, arena),
        },
        Value::List(list) => json::list(json::elements(list).map(inner), arena),
        Value::Map(map) => {
            let mut members = json::members(map, arena);
            members.sort_unstable();
            json::map(members.into_iter().map(|(key, raw)| (key, inner(raw))), arena)
        }
        _ => value,
    }
}

/// Takes one value off the front. `None` at the end, and for bytes that [`encode`] did not write.
#[inline(always)]
pub fn decode<'a>(bytes: &mut &'a [u8]) -> Option<Value<'a>> {
    let tag = *bytes.split_off_first()?;
    Some(match tag {
        MISSING => Value::Missing,
        NULL => Value::Null,
        FALSE | TRUE => Value::Bool(tag == TRUE),
        INT => Value::Int(i64::from_le_bytes(take(bytes)?)),
        FLOAT => Value::Float(Some(f64::from_le_bytes(take(bytes)?)).filter(|float| float.is_finite())?),
        TIME => Value::Time(time::checked(i64::from_le_bytes(take(bytes)?).into())?),
        DIGITS => Value::Digits(take_text(bytes)?),
        TEXT => Value::Text(take_text(bytes)?),
        LIST => Value::List(take_text(bytes)?),
        MAP => Value::Map(take_text(bytes)?),
        _ => return None,
    })
}

/// The values of a run.
#[inline]
pub fn values(mut bytes: &[u8]) -> impl Iterator<Item = Value<'_>> {
    std::iter::from_fn(move || decode(&mut bytes))
}

#[inline]
fn word(tag: u8, word: [u8; 8]) -> [u8; 9] {
    let mut bytes = [tag; 9];
    bytes[1..].copy_from_slice(&word);
    bytes
}

#[inline]
fn text(out: &mut Vec<u8>, tag: u8, text: &str) {
    match u8::try_from(text.len()) {
        Ok(short) if short != LONG => out.extend_from_slice(&[tag, short]),
        _ => {
            out.extend_from_slice(&[tag, LONG]);
            out.extend_from_slice(&(text.len() as u32).to_le_bytes());
        }
    }
    out.extend_from_slice(text.as_bytes());
}

#[inline]
fn take<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    bytes.split_off(..N)?.try_into().ok()
}

#[inline]
fn take_text<'a>(bytes: &mut &'a [u8]) -> Option<&'a str> {
    let length = match *bytes.split_off_first()? {
        LONG => u32::from_le_bytes(take(bytes)?) as usize,
        short => short.into(),
    };
    str::from_utf8(bytes.split_off(..length)?).ok()
}
