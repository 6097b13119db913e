//! Finding, replacing and splitting at plain text.

use memchr::memmem::Finder;
use querier_record::{Value, json};

use super::{About, Args, Function, Kernel, kernel, list};
use crate::notice::{Fault, Outcome};

pub(super) fn all() -> Vec<Function> {
    vec![
        About::new("STARTS_WITH", "text, prefix", "Whether the text begins with the prefix.")
            .aliases(&["PREFIX"])
            .example("STARTS_WITH('/api/v1', '/api')", "true")
            .body(|args| Ok(Value::Bool(args.text(0)?.starts_with(args.text(1)?)))),
        About::new("ENDS_WITH", "text, suffix", "Whether the text ends with the suffix.")
            .aliases(&["SUFFIX"])
            .example("ENDS_WITH('a.png', '.jpg')", "false")
            .body(|args| Ok(Value::Bool(args.text(0)?.ends_with(args.text(1)?)))),
        About::new("CONTAINS", "whole, part", "Whether a text holds a text, a list an element, or a map a key.")
            .example("CONTAINS('timed out', 'out')", "true")
            .bind(|constants| Ok(bind_contains(constants[1]))),
        About::new("STRPOS", "text, part", "Where the part first begins, from 1; 0 if nowhere.")
            .aliases(&["INSTR"])
            .example("STRPOS('a@b', '@')", "2")
            .body(|args| {
                let text = args.text(0)?;
                Ok(Value::Int(text.find(args.text(1)?).map_or(0, |at| text[..at].chars().count() as i64 + 1)))
            }),
        About::new("REPLACE", "text, from, to", "The text with every `from` turned into `to`.")
            .example("REPLACE('a-b-c', '-', '+')", r#""a+b+c""#)
            .body(replace),
        About::new(
            "TRANSLATE",
            "text, from, to",
            "The text with each character of `from` turned into the one at its place in `to`, or dropped.",
        )
        .example("TRANSLATE('1.234,5', ',.', '.')", r#""1234.5""#)
        .body(translate),
        About::new("SPLIT", "text, separator", "The list of the parts between separators.")
            .aliases(&["STRING_SPLIT", "STR_SPLIT", "STRING_TO_ARRAY"])
            .example("SPLIT('a,b', ',')", r#"["a","b"]"#)
            .body(|args| args.give_list(parts(args.text(0)?, args.text(1)?).map(Value::Text))),
        About::new(
            "SPLIT_PART",
            "text, separator, place",
            "One part between separators, counted from 1, or from the end if negative; empty if there is none.",
        )
        .example("SPLIT_PART('/api/users/7', '/', 3)", r#""users""#)
        .body(|args| {
            let (text, separator, place) = (args.text(0)?, args.text(1)?, args.integer(2)?);
            let index = list::index(place, || parts(text, separator).count());
            Ok(Value::Text(index.and_then(|index| parts(text, separator).nth(index)).unwrap_or_default()))
        }),
    ]
}

fn bind_contains(part: Option<Value<'_>>) -> Kernel {
    let finder = match part {
        Some(Value::Text(part)) => Some(Finder::new(part).into_owned()),
        _ => None,
    };
    kernel(move |columns, call| {
        call.each(columns, |args| {
            Ok(Value::Bool(match (args.any(0), &finder) {
                (Value::Text(text), Some(finder)) => finder.find(text.as_bytes()).is_some(),
                (Value::Text(text), None) => text.contains(args.text(1)?),
                (Value::List(_), _) => list::contains(args)?,
                (Value::Map(map), _) => json::member(map, args.text(1)?).is_some(),
                (other, _) => return Err(Fault::not("text, a list or a map", other)),
            }))
        })
    })
}

fn replace<'a>(args: Args<'_, 'a>) -> Outcome<'a> {
    let (text, from, to) = (args.text(0)?, args.text(1)?, args.text(2)?);
    let finder = Finder::new(from);
    match if from.is_empty() { 0 } else { finder.find_iter(text.as_bytes()).count() } {
        0 => Ok(Value::Text(text)),
        count => {
            let bytes = count.saturating_mul(to.len()).saturating_add(text.len() - count * from.len());
            args.make_text(bytes, || {
                let (mut replaced, mut end) = (String::with_capacity(bytes), 0);
                for start in finder.find_iter(text.as_bytes()) {
                    replaced.extend([&text[end..start], to]);
                    end = start + from.len();
                }
                replaced + &text[end..]
            })
        }
    }
}

fn translate<'a>(args: Args<'_, 'a>) -> Outcome<'a> {
    let (text, from, mut to) = (args.text(0)?, args.text(1)?, args.text(2)?.chars());
    let mut table = foldhash::HashMap::default();
    for character in from.chars() {
        table.entry(character).or_insert(to.next());
    }
    let translated = text.chars().filter_map(|character| table.get(&character).copied().unwrap_or(Some(character)));
    args.give_text(&translated.collect::<String>())
}

/// An empty separator gives the characters.
fn parts<'t>(text: &'t str, separator: &str) -> impl Iterator<Item = &'t str> {
    text.split(separator).filter(move |part| !(separator.is_empty() && part.is_empty()))
}
