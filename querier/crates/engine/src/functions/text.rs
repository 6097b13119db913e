//! Cutting, padding and joining text. Places and lengths count characters.

use querier_record::Value;

use super::{About, Args, Function, as_text, list};
use crate::notice::{Fault, Outcome};

pub(super) fn all() -> Vec<Function> {
    vec![
        About::new("LOWER", "text", "The text in lower case.")
            .aliases(&["LCASE"])
            .example("LOWER('Två')", r#""två""#)
            .body(|args| recase(args, str::make_ascii_lowercase, |c| c.to_lowercase().next().unwrap_or(c))),
        About::new("UPPER", "text", "The text in upper case.")
            .aliases(&["UCASE"])
            .example("UPPER('Två')", r#""TVÅ""#)
            .body(|args| recase(args, str::make_ascii_uppercase, upper)),
        About::new("TRIM", "text[, characters]", "The text without white space, or these characters, at its ends.")
            .example("TRIM('  a b ')", r#""a b""#)
            .body(|args| Ok(Value::Text(args.text(0)?.trim_matches(unwanted(args)?)))),
        About::new("LTRIM", "text[, characters]", "The text without white space, or these characters, at its start.")
            .example("LTRIM('0070', '0')", r#""70""#)
            .body(|args| Ok(Value::Text(args.text(0)?.trim_start_matches(unwanted(args)?)))),
        About::new("RTRIM", "text[, characters]", "The text without white space, or these characters, at its end.")
            .example("RTRIM('/docs//', '/')", r#""/docs""#)
            .body(|args| Ok(Value::Text(args.text(0)?.trim_end_matches(unwanted(args)?)))),
        About::new(
            "SUBSTRING",
            "text, start[, length]",
            "The part from a place, counted from 1, or from the end if negative. A negative length goes backwards.",
        )
        .aliases(&["SUBSTR"])
        .example("SUBSTRING('stream', 2, 3)", r#""tre""#)
        .body(substring),
        About::new("LEFT", "text, count", "The first characters; with a negative count, all but the last.")
            .example("LEFT('stream', 3)", r#""str""#)
            .body(|args| {
                let (text, count) = (args.text(0)?, args.integer(1)?);
                Ok(Value::Text(&text[..if count < 0 { from_end(text, count) } else { from_start(text, count) }]))
            }),
        About::new("RIGHT", "text, count", "The last characters; with a negative count, all but the first.")
            .example("RIGHT('stream', 3)", r#""eam""#)
            .body(|args| {
                let (text, count) = (args.text(0)?, args.integer(1)?);
                Ok(Value::Text(&text[if count < 0 { from_start(text, count) } else { from_end(text, count) }..]))
            }),
        About::new("LPAD", "text, length[, fill]", "The text cut to a length, or filled up to it on the left.")
            .example("LPAD('7', 3, '0')", r#""007""#)
            .body(|args| pad(args, true)),
        About::new("RPAD", "text, length[, fill]", "The text cut to a length, or filled up to it on the right.")
            .example("RPAD('ab', 5, '.')", r#""ab...""#)
            .body(|args| pad(args, false)),
        About::new("REPEAT", "text, count", "The text, that many times.").example("REPEAT('ab', 2)", r#""abab""#).body(
            |args| {
                let (text, count) = (args.text(0)?, usize::try_from(args.integer(1)?).unwrap_or(0));
                args.make_text(text.len().saturating_mul(count), || text.repeat(count))
            },
        ),
        About::new("REVERSE", "text", "The characters, last first.")
            .example("REVERSE('abc')", r#""cba""#)
            .body(|args| args.give_text(&args.text(0)?.chars().rev().collect::<String>())),
        About::new("CONCAT", "value, …", "The values as one text, or lists as one list. Nulls are left out.")
            .example("CONCAT('v', 2, NULL)", r#""v2""#)
            .body(|args| {
                let present = || args.all().filter(|value| !value.is_null());
                let lists = present().next().is_some() && present().all(|value| matches!(value, Value::List(_)));
                if lists { list::concatenate(args) } else { join(args, args.all(), "") }
            }),
        About::new("CONCAT_WS", "separator, value, …", "The values with a separator between them. Nulls are left out.")
            .example("CONCAT_WS('-', 'a', NULL, 1)", r#""a-1""#)
            .body(|args| join(args, args.all().skip(1), args.text(0)?)),
        About::new("STRLEN", "text", "The number of bytes that the text has in UTF-8.")
            .aliases(&["OCTET_LENGTH"])
            .example("STRLEN('två')", "4")
            .body(|args| Ok(Value::Int(args.text(0)?.len() as i64))),
        About::new("ASCII", "text", "The code point of the first character; 0 for empty text.")
            .example("ASCII('A')", "65")
            .body(|args| Ok(Value::Int(args.text(0)?.chars().next().map_or(0, |first| u32::from(first).into())))),
        About::new("UNICODE", "text", "The code point of the first character; -1 for empty text.")
            .aliases(&["ORD"])
            .example("UNICODE('å')", "229")
            .body(|args| Ok(Value::Int(args.text(0)?.chars().next().map_or(-1, |first| u32::from(first).into())))),
        About::new("CHR", "code", "The character with this code point.").example("CHR(229)", r#""å""#).body(|args| {
            let character = u32::try_from(args.integer(0)?).ok().and_then(char::from_u32);
            args.give_text(character.ok_or(Fault::Expected("a code point", args.any(0)))?.encode_utf8(&mut [0; 4]))
        }),
    ]
}

/// The values that are not null, as text, with a separator between them.
pub(super) fn join<'a>(args: Args<'_, 'a>, values: impl Iterator<Item = Value<'a>>, separator: &str) -> Outcome<'a> {
    let parts: Vec<&str> = values.filter_map(|value| as_text(value, args.arena())).collect();
    let bytes = parts.iter().fold(0_usize, |bytes, part| bytes.saturating_add(part.len() + separator.len()));
    args.make_text(bytes, || parts.join(separator))
}

fn recase<'a>(args: Args<'_, 'a>, ascii: impl Fn(&mut str), other: impl Fn(char) -> char) -> Outcome<'a> {
    let text = args.text(0)?;
    if !text.is_ascii() {
        return args.give_text(&text.chars().map(other).collect::<String>());
    }
    args.scope.reserve(text.len())?;
    let copy = args.arena().alloc_str(text);
    ascii(copy);
    Ok(Value::Text(copy))
}

/// One character for one, so that the length stays.
fn upper(character: char) -> char {
    let mut upper = character.to_uppercase();
    match (upper.next(), upper.next()) {
        (Some(single), None) => single,
        _ if character == 'ß' => 'ẞ',
        _ => character,
    }
}

fn unwanted<'a>(args: Args<'_, 'a>) -> Outcome<'a, impl Fn(char) -> bool + use<'a>> {
    let characters = args.optional(1, Args::text)?;
    Ok(move |character: char| characters.map_or(character.is_whitespace(), |among| among.contains(character)))
}

/// Where the text's first characters end, whatever the sign of their count.
fn from_start(text: &str, count: i64) -> usize {
    text.char_indices().nth(count.unsigned_abs() as usize).map_or(text.len(), |(at, _)| at)
}

/// Where the text's last characters begin, whatever the sign of their count.
fn from_end(text: &str, count: i64) -> usize {
    text.char_indices().rev().take(count.unsigned_abs() as usize).last().map_or(text.len(), |(at, _)| at)
}

fn substring<'a>(args: Args<'_, 'a>) -> Outcome<'a> {
    let (text, place, length) = (args.text(0)?, args.integer(1)?, args.optional(2, Args::integer)?);
    let start = if place < 0 { text.chars().count() as i64 + place } else { place - 1 };
    let end = length.map_or(i64::MAX, |length| start.saturating_add(length));
    let (start, end) = (start.min(end).max(0), start.max(end).max(0));
    let rest = &text[from_start(text, start)..];
    Ok(Value::Text(if length.is_some() { &rest[..from_start(rest, end - start)] } else { rest }))
}

fn pad<'a>(args: Args<'_, 'a>, left: bool) -> Outcome<'a> {
    let (text, length, fill) = (args.text(0)?, args.integer(1)?.max(0), args.optional(2, Args::text)?.unwrap_or(" "));
    let missing = (length as usize).saturating_sub(text.chars().count());
    if missing == 0 {
        return Ok(Value::Text(&text[..from_start(text, length)]));
    }
    let width = fill.chars().count();
    let whole = missing.checked_div(width).ok_or(Fault::other("there is nothing to fill with"))?;
    let part = &fill[..from_start(fill, (missing % width) as i64)];
    args.make_text(fill.len().saturating_mul(whole).saturating_add(part.len() + text.len()), || {
        if left { fill.repeat(whole) + part + text } else { [text, &fill.repeat(whole), part].concat() }
    })
}
