//! Looking into valid JSON. Given any other text, these give some wrong answer, and do not panic.

use std::borrow::Cow;

use hashbrown::HashMap;

use crate::{Arena, Path, Spelling, Value, number};

/// The value that the text is, with no space around it. Empty text is a missing value.
#[inline]
pub fn read<'a>(raw: &'a str, spelling: Spelling, arena: &'a Arena) -> Value<'a> {
    match raw.as_bytes() {
        [] => Value::Missing,
        [b'"', ..] => Value::Text(text(raw, arena)),
        [b'0'..=b'9', ..] | [b'-', b'0'..=b'9', ..] => number::read(raw, spelling),
        [b't', ..] => Value::Bool(true),
        [b'f', ..] => Value::Bool(false),
        [b'[', ..] => Value::List(raw),
        [b'{', ..] => Value::Map(raw),
        _ => Value::Null,
    }
}

/// The elements of a list, each as its JSON text.
pub fn elements(list: &str) -> impl Iterator<Item = &str> {
    let mut rest = list.get(1..).unwrap_or_default();
    std::iter::from_fn(move || {
        let separators = rest.bytes().take_while(|byte| matches!(byte, b',' | b':' | ..=b' ')).count();
        rest = &rest[separators..];
        let (value, after) = rest.split_at_checked(length(rest.as_bytes()))?;
        rest = after;
        (!value.is_empty()).then_some(value)
    })
}

/// The keys of a map, each with its value as JSON text. A repeated key has its first place and its last value.
pub fn members<'a>(map: &'a str, arena: &'a Arena) -> Vec<(&'a str, &'a str)> {
    const FEW: usize = 24;
    let mut members: Vec<(&str, &str)> = Vec::new();
    let mut later_places = HashMap::with_hasher(foldhash::fast::RandomState::default());
    for (key, value) in pairs(map) {
        let (key, end) = (text(key, arena), members.len());
        let place = members.iter().take(FEW).position(|&(known, _)| known == key);
        match place.unwrap_or_else(|| if end < FEW { end } else { *later_places.entry(key).or_insert(end) }) {
            place if place < end => members[place].1 = value,
            _ => members.push((key, value)),
        }
    }
    members
}

/// The JSON text that a map has under a key.
pub fn member<'a>(map: &'a str, key: &str) -> Option<&'a str> {
    pairs(map).filter(|(quoted, _)| unescape(inside(quoted)) == key).last().map(|(_, value)| value)
}

/// The JSON text at a path, found as the scanner would find it.
pub fn lookup<'a>(record: &'a str, path: &Path) -> Option<&'a str> {
    let follow =
        |keys: &[String]| keys.iter().try_fold(record, |at, key| member(at.starts_with('{').then_some(at)?, key));
    follow(path.keys()).or_else(|| path.dotted().iter().find_map(|keys| follow(keys)))
}

/// The same value as strict JSON on one line: no `NaN`, `Infinity`, half a surrogate pair, tab or line end. All else
/// keeps its spelling, so a value reads the same whether or not others in its block need this.
pub fn repair(raw: &str) -> String {
    let mut strict = String::with_capacity(raw.len());
    let mut rest = raw;
    while let Some(first) = rest.chars().next() {
        let whole = matches!(first, '"' | '-' | '0'..='9' | 'A'..='Z');
        let size = if whole { length(rest.as_bytes()) } else { first.len_utf8() };
        let Some((token, after)) = rest.split_at_checked(size) else { break };
        match token {
            "NaN" | "Infinity" | "-Infinity" => strict.push_str("null"),
            "\t" | "\r" | "\n" => {}
            _ if has_half_a_pair(token.as_bytes()) => super::write_text(&mut strict, &unescape(inside(token))),
            _ => strict.push_str(token),
        }
        rest = after;
    }
    strict
}

fn has_half_a_pair(mut text: &[u8]) -> bool {
    while let Some(slash) = memchr::memchr(b'\\', text) {
        let escape = &text[slash..];
        let size = match code_unit(escape) {
            Some(0xD800..0xDC00) if matches!(code_unit(&escape[6..]), Some(0xDC00..0xE000)) => 12,
            Some(0xD800..0xE000) => return true,
            _ => 2,
        };
        text = escape.get(size..).unwrap_or_default();
    }
    false
}

fn pairs(map: &str) -> impl Iterator<Item = (&str, &str)> {
    let mut parts = elements(map);
    std::iter::from_fn(move || Some((parts.next()?, parts.next()?)))
}

/// The length of the value that the bytes begin with; zero at a closing bracket.
fn length(bytes: &[u8]) -> usize {
    match bytes.first() {
        Some(b'"') => string_end(bytes, 1),
        Some(b'[' | b'{') => {
            let (mut at, mut depth) = (1, 1_usize);
            while depth > 0 && at < bytes.len() {
                match bytes[at] {
                    b'"' => at = string_end(bytes, at + 1) - 1,
                    b'[' | b'{' => depth += 1,
                    b']' | b'}' => depth -= 1,
                    _ => {}
                }
                at += 1;
            }
            at
        }
        _ => bytes.iter().take_while(|byte| !matches!(byte, b',' | b']' | b'}' | ..=b' ')).count(),
    }
}

fn string_end(bytes: &[u8], mut at: usize) -> usize {
    while let Some(found) = bytes.get(at..).and_then(|rest| memchr::memchr2(b'"', b'\\', rest)) {
        if bytes[at + found] == b'"' {
            return at + found + 1;
        }
        at += found + 2;
    }
    bytes.len()
}

#[inline]
fn inside(quoted: &str) -> &str {
    quoted.get(1..quoted.len().saturating_sub(1)).unwrap_or_default()
}

#[inline]
fn text<'a>(quoted: &'a str, arena: &'a Arena) -> &'a str {
    match unescape(inside(quoted)) {
        Cow::Borrowed(plain) => plain,
        Cow::Owned(unescaped) => arena.alloc_str(&unescaped),
    }
}

/// The text that the inside of a JSON string stands for.
#[inline]
pub(crate) fn unescape(escaped: &str) -> Cow<'_, str> {
    match memchr::memchr(b'\\', escaped.as_bytes()) {
        None => Cow::Borrowed(escaped),
        Some(_) => Cow::Owned(resolve_escapes(escaped)),
    }
}

fn resolve_escapes(mut rest: &str) -> String {
    let mut text = String::with_capacity(rest.len());
    while let Some(slash) = rest.find('\\') {
        text.push_str(&rest[..slash]);
        let escape = &rest.as_bytes()[slash..];
        let (character, size) = match escape.get(1) {
            Some(b'u') => {
                let units = [escape, escape.get(6..).unwrap_or_default()].into_iter().map_while(code_unit);
                let decoded = char::decode_utf16(units).next().and_then(Result::ok);
                let character = decoded.unwrap_or(char::REPLACEMENT_CHARACTER);
                (character, 6 * character.len_utf16())
            }
            Some(b'b') => ('\u{8}', 2),
            Some(b'f') => ('\u{c}', 2),
            Some(b'n') => ('\n', 2),
            Some(b'r') => ('\r', 2),
            Some(b't') => ('\t', 2),
            other => (other.map_or('\\', |&byte| byte.into()), 2),
        };
        text.push(character);
        rest = rest.get(slash + size..).unwrap_or_default();
    }
    text.push_str(rest);
    text
}

/// The UTF-16 unit of the `\uXXXX` that the bytes begin with.
pub(crate) fn code_unit(bytes: &[u8]) -> Option<u16> {
    let digits = bytes.strip_prefix(b"\\u")?.first_chunk::<4>()?;
    digits.iter().try_fold(0, |unit, &digit| Some(unit << 4 | char::from(digit).to_digit(16)? as u16))
}
