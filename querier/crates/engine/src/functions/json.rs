//! JSON that is held in text.

use querier_record::{Spelling, Value, json};
use serde::de::IgnoredAny;

use super::prepared::quoted;
use super::{About, Args, Function, Refusal};
use crate::notice::{Fault, Outcome};

pub(super) fn all() -> Vec<Function> {
    vec![
        About::new("PARSE_JSON", "text", "The value that a JSON text holds. A list or a map stays as it is.")
            .aliases(&["JSON"])
            .example(r#"PARSE_JSON('{"a":[1,2]}').a[1]"#, "2")
            .body(|args| read(document(args)?, args)),
        About::new("TO_JSON", "value", "The value as JSON text.")
            .example("TO_JSON(['a'])", r#""[\"a\"]""#)
            .body(|args| args.give_text(&args.value(0)?.to_string()))
            .passes_through(),
        About::new("JSON_VALID", "text", "Whether the text is JSON.")
            .example("JSON_VALID('{a:1}')", "false")
            .body(|args| args.value(0).map(|_| Value::Bool(document(args).is_ok()))),
        About::new(
            "JSON_EXTRACT",
            "json, path",
            "The value at a path such as `$.a[0]` or `/a/0`, or under a key, in JSON text, a list or a map.",
        )
        .example(r#"JSON_EXTRACT('{"a":[1,2]}', '$.a[0]')"#, "1")
        .prepared([1], steps, |steps, args| read(follow(steps, args)?, args)),
        About::new("JSON_EXTRACT_STRING", "json, path", "As `JSON_EXTRACT`, cast to text.")
            .aliases(&["JSON_EXTRACT_PATH_TEXT", "EXTRACTJSONFIELD"])
            .example(r#"JSON_EXTRACT_STRING('{"a":7}', 'a')"#, r#""7""#)
            .prepared([1], steps, |steps, args| {
                read(follow(steps, args)?, args)?.to_text(args.arena()).map(Value::Text).ok_or(Fault::Null)
            }),
        About::new("JSON_KEYS", "json[, path]", "The keys of the map at a path; none for any other value.")
            .example(r#"JSON_KEYS('{"a":1,"b":2}')"#, r#"["a","b"]"#)
            .prepared([1], steps, |steps, args| {
                let map = Some(follow(steps, args)?).filter(|raw| raw.starts_with('{')).unwrap_or("{}");
                args.give_list(json::members(map, args.arena()).into_iter().map(|(key, _)| Value::Text(key)))
            }),
        About::new("JSON_ARRAY_LENGTH", "json[, path]", "The length of the list at a path; 0 for any other value.")
            .example("JSON_ARRAY_LENGTH('[1,[2,3]]')", "2")
            .prepared([1], steps, |steps, args| {
                let list = Some(follow(steps, args)?).filter(|raw| raw.starts_with('[')).unwrap_or("[]");
                Ok(Value::Int(json::elements(list).count() as i64))
            }),
    ]
}

/// The first argument as JSON that a record could hold.
fn document<'a>(args: Args<'_, 'a>) -> Outcome<'a, &'a str> {
    let value = args.value(0)?;
    let Value::Text(text) = value else {
        return match value {
            Value::List(json) | Value::Map(json) => Ok(json),
            _ => args.scope.keep(&value.to_string()),
        };
    };
    let is_strict = |text: &str| serde_json::from_str::<IgnoredAny>(text).is_ok();
    // `[]` is valid just where any value is, and harmless inside a string.
    let without_allowances = || text.replace("-Infinity", "[]").replace("Infinity", "[]").replace("NaN", "[]");
    if !is_strict(text) && !is_strict(&without_allowances()) {
        return Err(Fault::Expected("JSON", value));
    }
    match args.scope.settings.record.depth {
        limit if text.len() > limit && depth(text) > limit => {
            Err(Fault::other(format!("the JSON is nested more than {limit} deep")))
        }
        _ => Ok(text.trim()),
    }
}

fn depth(json: &str) -> usize {
    let (mut bytes, mut in_string, mut depth, mut deepest) = (json.bytes(), false, 0, 0);
    while let Some(byte) = bytes.next() {
        match (byte, in_string) {
            (b'"', _) => in_string = !in_string,
            (b'\\', _) => _ = bytes.next(),
            (b'[' | b'{', false) => (depth, deepest) = (depth + 1, deepest.max(depth + 1)),
            (b']' | b'}', false) => depth -= 1,
            _ => {}
        }
    }
    deepest
}

fn read<'a>(raw: &str, args: Args<'_, 'a>) -> Outcome<'a> {
    Ok(json::read(args.scope.keep(&json::repair(raw))?, Spelling::Kept, args.arena()))
}

/// What a step takes from a map, and what from a list.
struct Step {
    key: Option<String>,
    index: Option<i64>,
}

fn follow<'a>(steps: &[Step], args: Args<'_, 'a>) -> Outcome<'a, &'a str> {
    let take = |raw: &'a str, step: &Step| match raw.bytes().next()? {
        b'{' => json::member(raw, step.key.as_deref()?),
        b'[' => {
            let from = if step.index? < 0 { json::elements(raw).count() as i64 } else { 0 };
            json::elements(raw).nth(usize::try_from(from + step.index?).ok()?)
        }
        _ => None,
    };
    steps.iter().try_fold(document(args)?, take).ok_or(Fault::Null)
}

fn steps([path]: [&str; 1]) -> Result<Vec<Step>, Refusal> {
    let of_pointer =
        |part: &str| Step { key: Some(part.replace("~1", "/").replace("~0", "~")), index: part.parse().ok() };
    match path.bytes().next() {
        None => Ok(Vec::new()),
        Some(b'/') => Ok(path[1..].split('/').map(of_pointer).collect()),
        Some(b'$') => dotted(&path[1..]).ok_or_else(|| {
            Refusal::new(1, format!("{} is not a path to one value", quoted(path)))
                .help(r#"write it like '$.a."b c"[0]'; EXPLODE goes through a list"#)
        }),
        Some(_) => Ok(vec![Step { key: Some(path.to_owned()), index: None }]),
    }
}

/// What follows the `$` of a path.
fn dotted(mut rest: &str) -> Option<Vec<Step>> {
    let mut steps = Vec::new();
    while !rest.is_empty() {
        let part;
        steps.push(if let Some(inside) = rest.strip_prefix('[') {
            (part, rest) = inside.split_once(']')?;
            Step { key: None, index: Some(part.trim_start_matches('#').parse().ok()?) }
        } else {
            let key = rest.strip_prefix('.').filter(|key| !key.starts_with(['*', '.', '[']) && !key.is_empty())?;
            (part, rest) = match key.strip_prefix('"') {
                Some(inside) => inside.split_once('"')?,
                None => key.split_at(key.find(['.', '[']).unwrap_or(key.len())),
            };
            Step { key: Some(part.to_owned()), index: None }
        });
    }
    Some(steps)
}
