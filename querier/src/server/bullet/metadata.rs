//! A result's `meta`, under Bullet's default names. As there, what is not known is left out.

use std::time::{SystemTime, UNIX_EPOCH};

use querier_sql::{GeneratorKind, Item, Op, Select, Unit, Window, Windowing};
use serde_json::{Map, Value, json};

use super::errors::BulletError;
use super::results::Results;
use crate::Clip;
use crate::client::failure;

pub(super) fn of(results: &Results, result: &Clip) -> Value {
    let (now, outermost) = (millis(SystemTime::now()), &results.question.query.select);
    let sections = |level: &Select, number: u64| {
        // The rows are the outermost level's, and say nothing of another.
        let rows = Some(result).filter(|_| std::ptr::eq(level, outermost));
        json!({"Window": window(level, number, now, result, rows), "Sketch": sketch(level, result, rows)})
    };
    let inner = outermost.levels().nth(1).filter(|_| outermost.joins.is_empty());
    let is_inner_window = inner.is_some() && outermost.window.is_none();
    let mut meta = sections(outermost, if is_inner_window { 1 } else { results.window });
    meta["Inner Query"] = json!(inner.map(|inner| sections(inner, if is_inner_window { results.window } else { 1 })));
    meta["Query"] = json!({
        "ID": results.id,
        "Query String": results.question.text,
        "Receive Time": millis(results.received),
        "Finish Time": result.is_last().then_some(now),
    });
    meta["errors"] = json!(failure(result).map(|reason| [BulletError::ended(reason)]));
    meta["Notices"] = json!(Some(&result.meta.notices).filter(|notices| !notices.is_empty()));
    meta["Partial"] = json!(result.meta.partial.then_some(true));
    remove_nulls(&mut meta);
    meta
}

pub(super) fn millis(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH).unwrap_or_default().as_millis() as u64
}

fn window(level: &Select, number: u64, now: u64, result: &Clip, rows: Option<&Clip>) -> Value {
    let mut section = json!({"Name": "Windowless", "Number": number, "Emit Time": now});
    match level.window {
        None => {}
        Some(Window::Processing(Windowing { unit: Unit::Records, .. })) => {
            section["Name"] = json!("Sliding");
            section["Size"] = json!(rows.filter(|_| level.grouping.is_none()).map(|rows| rows.lines().count()));
        }
        Some(_) => {
            let end = result.meta.window.as_ref().and_then(|window| window.end.parse::<jiff::Timestamp>().ok());
            section["Name"] = json!("Tumbling");
            section["Expected Emit Time"] = json!(end.map(jiff::Timestamp::as_millisecond));
        }
    }
    section
}

/// The family says what kind of query it is. Our sketches are others, and most answers need none.
fn sketch(level: &Select, result: &Clip, rows: Option<&Clip>) -> Option<Value> {
    let (is_estimated, bounds) = (result.meta.estimated, result.meta.bounds.first());
    let grouping = level.grouping.clone().unwrap_or_default();
    let counts_distinct = grouping.aggregates.iter().any(|call| call.distinct || call.name.contains("DISTINCT"));
    let theta = (!is_estimated).then_some(1.0);
    let mut section = match grouping.generator.map(|generator| generator.kind) {
        Some(GeneratorKind::Top { .. }) => {
            let error = bounds.and_then(|bounds| bounds.count_error).unwrap_or_default();
            json!({"Family": "FREQUENCY", "Maximum Count Error": error as u64})
        }
        Some(_) => json!({"Family": "QUANTILES"}),
        None if level.distinct || !grouping.keys.is_empty() => json!({"Family": "TUPLE", "Theta": theta}),
        None if counts_distinct => {
            let error = bounds.and_then(|bounds| bounds.relative_error).unwrap_or_default();
            let count = rows.and_then(|rows| only_aggregate(level, rows));
            json!({"Family": "ALPHA", "Theta": theta, "Standard Deviations": count.map(|n| deviations(n, error))})
        }
        None if is_estimated && level.grouping.is_some() => json!({"Family": "QUANTILES"}),
        None => return None,
    };
    section["Was Estimated"] = json!(is_estimated);
    Some(section)
}

/// The number that a level gives, if it selects one aggregate and nothing else.
fn only_aggregate(level: &Select, result: &Clip) -> Option<f64> {
    let [Item::Column(name, value)] = &level.items[..] else { return None };
    let is_bare = matches!(value.op, Op::Aggregate(_)) && level.grouping.as_ref()?.aggregates.len() == 1;
    result.rows::<Map<String, Value>>().next().filter(|_| is_bare)?.ok()?.get(name)?.as_f64()
}

/// A sketch of ours states one bound, which holds at each of Bullet's three levels of confidence.
fn deviations(count: f64, relative_error: f64) -> Value {
    let bounds = json!({"lowerBound": count * (1.0 - relative_error), "upperBound": count * (1.0 + relative_error)});
    json!({"1": bounds, "2": bounds, "3": bounds})
}

fn remove_nulls(value: &mut Value) {
    if let Value::Object(members) = value {
        members.retain(|_, member| !member.is_null());
        members.values_mut().for_each(remove_nulls);
    }
}
