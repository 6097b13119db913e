//! Functions of maps, and BQL's searches through lists and maps.

use querier_record::{Spelling, Value, json};
use querier_sql::Comparison;

use super::{About, Args, Function, list};
use crate::expr::compare;
use crate::notice::{Fault, Outcome};

pub(super) fn all() -> Vec<Function> {
    vec![
        About::new("MAP", "keys, values", "A map from a list of keys and a list of values.")
            .example("MAP(['a', 'b'], [1, 2])", r#"{"a":1,"b":2}"#)
            .body(|args| {
                let (keys, values) = (|| list::elements(args, 0), || list::elements(args, 1));
                if keys()?.count() != values()?.count() {
                    return Err(Fault::other("the keys and the values differ in number"));
                }
                make(args, keys()?.zip(values()?))
            }),
        About::new("JSON_OBJECT", "[key, value, …]", "A map from keys and values in turn.")
            .example("JSON_OBJECT('id', 7, 'ok', TRUE)", r#"{"id":7,"ok":true}"#)
            .bind(|constants| {
                if constants.len() % 2 == 1 {
                    let refusal = super::Refusal::new(constants.len() - 1, "this key has no value");
                    return Err(refusal.help("write JSON_OBJECT('key', value, 'key', value)"));
                }
                Ok(super::kernel(|columns, call| {
                    call.each(columns, |args| make(args, args.all().step_by(2).zip(args.all().skip(1).step_by(2))))
                }))
            })
            .passes_through(),
        About::new("MAP_KEYS", "map", "The list of a map's keys.")
            .example("MAP_KEYS(MAP(['a'], [1]))", r#"["a"]"#)
            .body(|args| args.give_list(members(args)?.map(|(key, _)| Value::Text(key)))),
        About::new("MAP_VALUES", "map", "The list of a map's values.")
            .example("MAP_VALUES(MAP(['a'], [1]))", "[1]")
            .body(|args| args.give_list(members(args)?.map(|(_, value)| value))),
        About::new("MAP_CONTAINS", "map, key", "Whether the map has the key.")
            .example("MAP_CONTAINS(MAP(['a'], [1]), 'a')", "true")
            .body(|args| Ok(Value::Bool(json::member(map(args)?, args.text(1)?).is_some()))),
        About::new("CONTAINSKEY", "container, key", "Whether a map has the key, or a map in the list or map does.")
            .example("CONTAINSKEY([MAP(['a'], [1])], 'a')", "true")
            .body(contains_key),
        About::new(
            "CONTAINSVALUE",
            "container, value",
            "Whether a list or a map holds the value, or a map in it does. The same as `value IN container`.",
        )
        .example("CONTAINSVALUE([1, 2], 2)", "true")
        .body(contains_value),
    ]
}

fn map<'a>(args: Args<'_, 'a>) -> Outcome<'a, &'a str> {
    match args.any(0) {
        Value::Map(map) => Ok(map),
        other => Err(Fault::not("a map", other)),
    }
}

fn members<'a>(args: Args<'_, 'a>) -> Outcome<'a, impl Iterator<Item = (&'a str, Value<'a>)> + use<'a>> {
    let arena = args.arena();
    let read = move |(key, raw)| (key, json::read(raw, Spelling::Kept, arena));
    Ok(json::members(map(args)?, arena).into_iter().map(read))
}

/// Of two equal keys, the last one's value takes the first one's place.
fn make<'a>(args: Args<'_, 'a>, pairs: impl Iterator<Item = (Value<'a>, Value<'a>)>) -> Outcome<'a> {
    let (mut members, mut places) = (Vec::new(), foldhash::HashMap::default());
    for (key, value) in pairs {
        let key = key.to_text(args.arena()).ok_or(Fault::other("a key is null"))?;
        args.scope.reserve(key.len() + value.borrowed().map_or(0, str::len) + size_of_val(&(key, value)))?;
        match *places.entry(key).or_insert(members.len()) {
            place if place < members.len() => members[place] = (key, value),
            _ => members.push((key, value)),
        }
    }
    Ok(json::map(members, args.arena()))
}

/// A list's elements or a map's values.
fn contents<'a>(container: Value<'a>, args: Args<'_, 'a>) -> Outcome<'a, impl Iterator<Item = Value<'a>> + use<'a>> {
    let arena = args.arena();
    let (list, members) = match container {
        Value::List(list) => (list, Vec::new()),
        Value::Map(map) => ("[]", json::members(map, arena)),
        other => return Err(Fault::not("a list or a map", other)),
    };
    let raws = json::elements(list).chain(members.into_iter().map(|(_, raw)| raw));
    Ok(raws.map(move |raw| json::read(raw, Spelling::Parsed, arena)))
}

/// A miss is null if a null stood among the inner maps, since it might have been the one.
fn contains_key<'a>(args: Args<'_, 'a>) -> Outcome<'a> {
    let (container, key) = (args.value(0)?, args.text(1)?);
    let has = |value| matches!(value, Value::Map(map) if json::member(map, key).is_some());
    if has(container) {
        return Ok(Value::Bool(true));
    }
    let (mut nulls, mut of_maps) = (false, matches!(container, Value::List(_)));
    for value in contents(container, args)? {
        if has(value) {
            return Ok(Value::Bool(true));
        }
        (nulls, of_maps) = (nulls || value.is_null(), of_maps || matches!(value, Value::Map(_)));
    }
    Ok(if nulls && of_maps { Value::Null } else { Value::Bool(false) })
}

fn contains_value<'a>(args: Args<'_, 'a>) -> Outcome<'a> {
    let (values, wanted) = (contents(args.any(0), args)?, args.value(1)?);
    let equals = |value| compare::values(Comparison::Equal, wanted, value, args.zone());
    let holds = |value| match value {
        Value::Map(_) if !matches!(wanted, Value::Map(_)) => compare::connect(true, contents(value, args)?.map(equals)),
        _ => equals(value),
    };
    compare::connect(true, values.map(holds)).map(Value::Bool)
}
