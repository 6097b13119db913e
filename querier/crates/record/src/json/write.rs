//! Values as JSON text.

use std::fmt::Write;

use crate::{Arena, Value, time};

/// Appends the value as JSON.
#[inline]
pub fn write(out: &mut String, value: Value<'_>) {
    match value {
        Value::Missing | Value::Null => out.push_str("null"),
        Value::Bool(truth) => out.push_str(if truth { "true" } else { "false" }),
        Value::Int(integer) => out.push_str(itoa::Buffer::new().format(integer)),
        Value::Float(float) if float.is_finite() => out.push_str(zmij::Buffer::new().format_finite(float)),
        Value::Float(_) => out.push_str("null"),
        Value::Digits(json) | Value::List(json) | Value::Map(json) => out.push_str(json),
        Value::Text(text) => write_text(out, text),
        Value::Time(micros) => {
            // Writing to a string cannot fail.
            let _ = write!(out, "\"{}\"", time::timestamp(micros));
        }
    }
}

/// Appends the text as a JSON string.
#[inline]
pub fn write_text(out: &mut String, text: &str) {
    out.push('"');
    // With no early exit, the test is done a vector at a time.
    if text.bytes().fold(false, |any, byte| any | (byte < b' ') | (byte == b'"') | (byte == b'\\')) {
        escape(out, text);
    } else {
        out.push_str(text);
    }
    out.push('"');
}

fn escape(out: &mut String, text: &str) {
    for character in text.chars() {
        match character {
            '"' => out.push_str("\\\""),
            '\\' => out.push_str("\\\\"),
            '\n' => out.push_str("\\n"),
            '\r' => out.push_str("\\r"),
            '\t' => out.push_str("\\t"),
            ..' ' => {
                let _ = write!(out, "\\u{:04x}", u32::from(character));
            }
            _ => out.push(character),
        }
    }
}

/// A list of these values.
pub fn list<'a, 'v>(values: impl IntoIterator<Item = Value<'v>>, arena: &'a Arena) -> Value<'a> {
    Value::List(arena.alloc_str(&enclose(['[', ']'], values, write)))
}

/// A map of these keys and values.
pub fn map<'a, 'v>(members: impl IntoIterator<Item = (&'v str, Value<'v>)>, arena: &'a Arena) -> Value<'a> {
    let json = enclose(['{', '}'], members, |out, (key, value)| {
        write_text(out, key);
        out.push(':');
        write(out, value);
    });
    Value::Map(arena.alloc_str(&json))
}

fn enclose<T>([open, close]: [char; 2], items: impl IntoIterator<Item = T>, write: impl Fn(&mut String, T)) -> String {
    let mut json = String::from(open);
    for item in items {
        if json.len() > 1 {
            json.push(',');
        }
        write(&mut json, item);
    }
    json.push(close);
    json
}
