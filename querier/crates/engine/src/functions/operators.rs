//! The operators that are neither arithmetic nor patterns.

use querier_record::{Spelling, Value, json};
use querier_sql::Comparison;

use super::{About, Args, Function, Kernel, kernel, list, text};
use crate::expr::compare;
use crate::notice::Outcome;

pub(super) fn all() -> Vec<Function> {
    let operator = |name| About::new(name, "", "");
    vec![
        operator("[]").body(subscript),
        operator("[,]").body(|args| args.give_list(args.all())).passes_through(),
        operator("IS NULL").body(|args| Ok(Value::Bool(args.any(0).is_null()))),
        operator("XOR").body(|args| Ok(Value::Bool(args.boolean(0)? != args.boolean(1)?))),
        operator("IS DISTINCT FROM").body(|args| {
            let (a, b) = (args.any(0), args.any(1));
            let same = a.compare(b, args.zone()).map_or(a.is_null() && b.is_null(), |order| order.is_eq());
            Ok(Value::Bool(!same))
        }),
        operator("BETWEEN").body(|args| {
            if let (Value::Int(value), Value::Int(low), Value::Int(high)) = (args.any(0), args.any(1), args.any(2)) {
                return Ok(Value::Bool((low..=high).contains(&value)));
            }
            let bound = |(comparison, index)| compare::values(comparison, args.any(0), args.any(index), args.zone());
            compare::connect(false, [(Comparison::GreaterOrEqual, 1), (Comparison::LessOrEqual, 2)].map(bound))
                .map(Value::Bool)
        }),
        operator("||").body(concatenate),
    ]
}

/// `NOT a`
pub(crate) fn negation() -> Kernel {
    kernel(|columns, call| call.each(columns, |args| Ok(Value::Bool(!args.boolean(0)?))))
}

/// `a IN (b, c, …)`, where the list is not all constants.
pub(crate) fn membership() -> Kernel {
    kernel(|columns, call| {
        call.each(columns, |args| {
            let equals = |member| compare::values(Comparison::Equal, args.any(0), member, args.zone());
            compare::connect(true, args.all().skip(1).map(equals)).map(Value::Bool)
        })
    })
}

/// `a = ANY list` if `any`, else `a = ALL list`.
pub(crate) fn quantified(comparison: Comparison, any: bool) -> Kernel {
    kernel(move |columns, call| {
        call.each(columns, |args| {
            let (value, list) = (args.value(0)?, args.list(1)?);
            let test =
                |raw| compare::values(comparison, value, json::read(raw, Spelling::Parsed, args.arena()), args.zone());
            compare::connect(any, json::elements(list).map(test)).map(Value::Bool)
        })
    })
}

/// A step into what has no such part finds it missing, as a step of a path does.
fn subscript<'a>(args: Args<'_, 'a>) -> Outcome<'a> {
    let raw = match (args.any(0), args.value(1)?) {
        (Value::Map(map), key) => key.to_text(args.arena()).and_then(|key| json::member(map, key)),
        (Value::List(list), key) if key.number().is_some() => {
            let index = args.integer(1)?;
            let from = if index < 0 { json::elements(list).count() as i64 } else { 0 };
            usize::try_from(from + index).ok().and_then(|index| json::elements(list).nth(index))
        }
        _ => None,
    };
    Ok(json::read(raw.unwrap_or_default(), Spelling::Kept, args.arena()))
}

fn concatenate<'a>(args: Args<'_, 'a>) -> Outcome<'a> {
    let (a, b) = (args.value(0)?, args.value(1)?);
    if let (Value::List(_), Value::List(_)) = (a, b) {
        list::concatenate(args)
    } else {
        text::join(args, args.all(), "")
    }
}
