//! Functions of lists. They count places from 1, as DuckDB's do; only the subscript `a[0]` counts from 0.

use std::cmp::Ordering;

use querier_record::{Number, Spelling, Value, json};

use super::{About, Args, Function, text};
use crate::expr::truth;
use crate::notice::{Fault, Outcome};

pub(super) fn all() -> Vec<Function> {
    [making(), reading()].into_iter().flatten().collect()
}

fn making() -> Vec<Function> {
    vec![
        About::new("LIST_VALUE", "[value, …]", "A list of the values, as `[a, b]` is.")
            .aliases(&["JSON_ARRAY", "LIST_PACK"])
            .example("LIST_VALUE(1, 'a')", r#"[1,"a"]"#)
            .body(|args| args.give_list(args.all()))
            .passes_through(),
        About::new("LIST_CONCAT", "list, …", "The lists, one after another. Nulls are left out.")
            .aliases(&["ARRAY_CONCAT", "LIST_CAT", "ARRAY_CAT"])
            .example("LIST_CONCAT([1], [2, 3])", "[1,2,3]")
            .body(concatenate),
        About::new("LIST_APPEND", "list, value", "The list, or an empty one for null, with one more element.")
            .aliases(&["ARRAY_APPEND"])
            .example("LIST_APPEND([1], 2)", "[1,2]")
            .body(|args| args.give_list(inside(args, or_empty(args.any(0))?).chain([args.any(1)])))
            .passes_through(),
        About::new("LIST_SLICE", "list, first, last", "The elements from one place to another, counted from 1.")
            .aliases(&["ARRAY_SLICE"])
            .example("LIST_SLICE([10, 20, 30], 2, -1)", "[20,30]")
            .body(|args| {
                let count = elements(args, 0)?.count() as i64;
                let place = |index| args.integer(index).map(|place| if place < 0 { count + 1 + place } else { place });
                let (skipped, end) = (place(1)?.max(1) - 1, place(2)?.max(0));
                args.give_list(elements(args, 0)?.take(end as usize).skip(skipped as usize))
            }),
        About::new("LIST_REVERSE", "list", "The elements, last first.")
            .aliases(&["ARRAY_REVERSE"])
            .example("LIST_REVERSE([1, 2])", "[2,1]")
            .body(|args| args.give_list(gathered(args, 0)?.into_iter().rev())),
        About::new("LIST_SORT", "list[, direction]", "The elements as ORDER BY sorts them: 'ASC' or 'DESC'.")
            .aliases(&["ARRAY_SORT"])
            .example("LIST_SORT([2, NULL, 1])", "[1,2,null]")
            .prepared(
                [1],
                |[word]| super::prepared::choose(1, "direction", word, &[(&["ASC", ""], false), (&["DESC"], true)]),
                |&descending, args| sort(args, descending),
            ),
        About::new("LIST_REVERSE_SORT", "list", "The elements, greatest first and nulls last.")
            .aliases(&["ARRAY_REVERSE_SORT"])
            .example("LIST_REVERSE_SORT([1, 2])", "[2,1]")
            .body(|args| sort(args, true)),
        About::new("LIST_DISTINCT", "list", "The first of each different element, without nulls.")
            .aliases(&["ARRAY_DISTINCT"])
            .example("LIST_DISTINCT([2, 1, 2, NULL])", "[2,1]")
            .body(distinct),
        About::new("FLATTEN", "lists", "The elements of a list's lists.")
            .example("FLATTEN([[1], [2, 3]])", "[1,2,3]")
            .body(|args| flatten(args, &gathered(args, 0)?)),
        About::new("FILTER", "list, mask", "The elements at the places where a list of booleans is true.")
            .aliases(&["LIST_WHERE"])
            .example("FILTER(['a', 'b'], [FALSE, TRUE])", r#"["b"]"#)
            .body(filter),
        About::new("RANGE", "a[, b[, step]]", "The integers from 0 up to `a`, or from `a` up to `b`, without the end.")
            .example("RANGE(1, 7, 2)", "[1,3,5]")
            .body(|args| range(args, false)),
        About::new("GENERATE_SERIES", "a[, b[, step]]", "As `RANGE`, with the end.")
            .example("GENERATE_SERIES(1, 3)", "[1,2,3]")
            .body(|args| range(args, true)),
    ]
}

fn reading() -> Vec<Function> {
    vec![
        About::new("LIST_EXTRACT", "list, place", "The element at a place, counted from 1, or from the end.")
            .aliases(&["LIST_ELEMENT", "ARRAY_EXTRACT"])
            .example("LIST_EXTRACT([10, 20], 1)", "10")
            .body(|args| {
                let list = args.list(0)?;
                let index = index(args.integer(1)?, || json::elements(list).count());
                index.and_then(|index| inside(args, list).nth(index)).ok_or(Fault::Null)
            }),
        About::new("LIST_CONTAINS", "list, value", "Whether an element equals the value.")
            .aliases(&["ARRAY_CONTAINS", "LIST_HAS", "ARRAY_HAS"])
            .example("LIST_CONTAINS([1, NULL], 2)", "false")
            .body(|args| contains(args).map(Value::Bool)),
        About::new("LIST_POSITION", "list, value", "The place of the first equal element, from 1; null if none.")
            .aliases(&["ARRAY_POSITION", "LIST_INDEXOF"])
            .example("LIST_POSITION(['a', 'b'], 'b')", "2")
            .body(|args| Ok(Value::Int(position(args, args.any(1))?.ok_or(Fault::Null)? as i64 + 1))),
        About::new("LIST_HAS_ANY", "list, others", "Whether the two lists share an element.")
            .aliases(&["ARRAY_HAS_ANY"])
            .example("LIST_HAS_ANY([1, 2], [2, 3])", "true")
            .body(|args| Ok(Value::Bool(found(args)?.any(|found| found)))),
        About::new("LIST_HAS_ALL", "list, others", "Whether the list has every one of the others.")
            .aliases(&["ARRAY_HAS_ALL"])
            .example("LIST_HAS_ALL([1, 2], [2, 3])", "false")
            .body(|args| Ok(Value::Bool(found(args)?.all(|found| found)))),
        About::new("ARRAY_TO_STRING", "list, separator", "The elements that are not null, as one text.")
            .aliases(&["ARRAY_JOIN"])
            .example("ARRAY_TO_STRING([1, 2], '+')", r#""1+2""#)
            .body(|args| {
                let only_nulls = elements(args, 0)?.next().is_some() && present(args, 0)?.next().is_none();
                if only_nulls { Err(Fault::Null) } else { text::join(args, elements(args, 0)?, args.text(1)?) }
            }),
        About::new("LIST_MIN", "list", "The least element, as `MIN` sees it.")
            .example("LIST_MIN([3, 1, NULL])", "1")
            .body(|args| present(args, 0)?.min_by(|a, b| a.order(*b)).ok_or(Fault::Null)),
        About::new("LIST_MAX", "list", "The greatest element, as `MAX` sees it.")
            .example("LIST_MAX([3, 1, NULL])", "3")
            .body(|args| present(args, 0)?.max_by(|a, b| a.order(*b)).ok_or(Fault::Null)),
        About::new("LIST_SUM", "list", "The sum of the elements that are not null.")
            .example("LIST_SUM([1, 2, NULL])", "3")
            .body(|args| match sum(args)?.0 {
                Number::Int(sum) => Ok(Value::integer(sum, args.arena())),
                float => args.give_number(float),
            }),
        About::new("LIST_AVG", "list", "The mean of the elements that are not null.")
            .example("LIST_AVG([1, 2, NULL])", "1.5")
            .body(|args| sum(args).and_then(|(sum, count)| args.give_number(Number::Float(sum.to_float() / count)))),
    ]
}

/// The index of a place that is counted from 1, or from the end if it is negative.
pub(super) fn index(place: i64, count: impl FnOnce() -> usize) -> Option<usize> {
    usize::try_from(if place < 0 { count() as i64 + place } else { place - 1 }).ok()
}

/// Whether the first argument holds the second. An empty list holds nothing, so not even null leaves a doubt.
pub(super) fn contains<'a>(args: Args<'_, 'a>) -> Outcome<'a, bool> {
    Ok(elements(args, 0)?.next().is_some() && position(args, args.value(1)?)?.is_some())
}

/// The index of the value in the first argument.
fn position<'a>(args: Args<'_, 'a>, value: Value<'a>) -> Outcome<'a, Option<usize>> {
    let equals = |element: Value<'a>| {
        element.compare(value, args.zone()).map_or(element.is_null() && value.is_null(), Ordering::is_eq)
    };
    Ok(elements(args, 0)?.position(equals))
}

pub(super) fn concatenate<'a>(args: Args<'_, 'a>) -> Outcome<'a> {
    flatten(args, &args.all().collect::<Vec<_>>())
}

/// The elements of an argument that is a list.
pub(super) fn elements<'a>(args: Args<'_, 'a>, index: usize) -> Outcome<'a, impl Iterator<Item = Value<'a>> + use<'a>> {
    Ok(inside(args, args.list(index)?))
}

fn inside<'a>(args: Args<'_, 'a>, list: &'a str) -> impl Iterator<Item = Value<'a>> + use<'a> {
    let arena = args.arena();
    json::elements(list).map(move |raw| json::read(raw, Spelling::Kept, arena))
}

fn present<'a>(args: Args<'_, 'a>, index: usize) -> Outcome<'a, impl Iterator<Item = Value<'a>> + use<'a>> {
    Ok(elements(args, index)?.filter(|element| !element.is_null()))
}

/// The elements, all at once. A value takes many times the two bytes that an element may.
fn gathered<'a>(args: Args<'_, 'a>, index: usize) -> Outcome<'a, Vec<Value<'a>>> {
    args.scope.has_room(json::elements(args.list(index)?).count() * size_of::<Value<'_>>())?;
    Ok(elements(args, index)?.collect())
}

fn or_empty(value: Value<'_>) -> Outcome<'_, &str> {
    match value {
        Value::List(list) => Ok(list),
        Value::Null | Value::Missing => Ok("[]"),
        other => Err(Fault::Expected("a list", other)),
    }
}

fn flatten<'a>(args: Args<'_, 'a>, lists: &[Value<'a>]) -> Outcome<'a> {
    let lists: Vec<&str> = lists.iter().map(|&list| or_empty(list)).collect::<Result<_, _>>()?;
    args.give_list(lists.into_iter().flat_map(|list| inside(args, list)))
}

fn sort<'a>(args: Args<'_, 'a>, descending: bool) -> Outcome<'a> {
    let mut values = gathered(args, 0)?;
    values.sort_by(|&a, &b| if descending && !a.is_null() && !b.is_null() { b.order(a) } else { a.order(b) });
    args.give_list(values)
}

fn distinct<'a>(args: Args<'_, 'a>) -> Outcome<'a> {
    let values = gathered(args, 0)?;
    let mut firsts: Vec<usize> = (0..values.len()).filter(|&index| !values[index].is_null()).collect();
    firsts.sort_by(|&a, &b| values[a].order(values[b]));
    firsts.dedup_by(|a, b| values[*a].order(values[*b]).is_eq());
    firsts.sort_unstable();
    args.give_list(firsts.into_iter().map(|index| values[index]))
}

/// Whether each element of the second list is in the first.
fn found<'a>(args: Args<'_, 'a>) -> Outcome<'a, impl Iterator<Item = bool> + use<'a>> {
    let mut sorted = gathered(args, 0)?;
    sorted.sort_by(|a, b| a.order(*b));
    Ok(present(args, 1)?.map(move |wanted| sorted.binary_search_by(|element| element.order(wanted)).is_ok()))
}

fn filter<'a>(args: Args<'_, 'a>) -> Outcome<'a> {
    let (values, mut mask) = (elements(args, 0)?, elements(args, 1)?);
    let mut kept = Vec::new();
    for value in values {
        let flag = mask.next().ok_or(Fault::other("the mask is shorter than the list"))?;
        if !flag.is_null() && truth(flag)? {
            kept.push(value);
        }
    }
    args.give_list(kept)
}

fn range<'a>(args: Args<'_, 'a>, with_end: bool) -> Outcome<'a> {
    let (first, step) = (args.integer(0)?, i128::from(args.optional(2, Args::integer)?.unwrap_or(1)));
    let (start, end) = args.optional(1, Args::integer)?.map_or((0, first), |end| (first, end));
    let distance = (i128::from(end) - i128::from(start)) * step.signum() + i128::from(with_end);
    let count = if step == 0 { 0 } else { (distance.max(0) + step.abs() - 1) / step.abs() };
    args.scope.has_room(usize::try_from(count * 2).unwrap_or(usize::MAX))?;
    args.give_list((0..count).map(|steps| Value::Int((i128::from(start) + steps * step) as i64)))
}

/// The sum, and how many elements it has.
fn sum<'a>(args: Args<'_, 'a>) -> Outcome<'a, (Number, f64)> {
    let (sum, count) = present(args, 0)?.try_fold((Number::Int(0), 0.0), |(sum, count), element| {
        let number = match element {
            Value::Bool(truth) => Number::Int(truth.into()),
            _ => element.number().ok_or(Fault::Expected("a number", element))?,
        };
        let sum = match (sum, number) {
            (Number::Int(a), Number::Int(b)) => Number::Int(a.checked_add(b).ok_or(Fault::OVERFLOW)?),
            (a, b) => Number::Float(a.to_float() + b.to_float()),
        };
        Ok((sum, count + 1.0))
    })?;
    if count == 0.0 { Err(Fault::Null) } else { Ok((sum, count)) }
}
