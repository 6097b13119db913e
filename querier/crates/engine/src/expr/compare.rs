//! The comparison operators.

use std::cmp::Ordering;

use jiff::tz::TimeZone;
use querier_record::{Column, Kind, Value};
use querier_sql::Comparison;

use crate::functions::Call;
use crate::notice::{Fault, Outcome};

/// Compares two columns. Values that all have one type take a typed loop.
pub(crate) fn columns<'a>(
    comparison: Comparison,
    left: &Column<'a>,
    right: &Column<'a>,
    call: Call<'_, 'a>,
) -> Column<'a> {
    let passes = [Ordering::Less, Ordering::Equal, Ordering::Greater].map(|order| holds(comparison, order));
    let verdict = |order: Ordering| Value::Bool(passes[(order as i8 + 1) as usize]);
    let only = |kind| left.kinds().only(kind);
    match right.as_constant() {
        Some(Value::Int(b)) if only(Kind::Int) => left.map(|a| match a {
            Value::Int(a) => verdict(a.cmp(&b)),
            _ => Value::Null,
        }),
        // Rounding cannot change how a float compares with an integer of this size.
        Some(b @ (Value::Float(_) | Value::Int(-0xFFFF_FFFF_FFFF..=0xFFFF_FFFF_FFFF))) if only(Kind::Float) => {
            let b = b.number().map_or(0.0, |number| number.to_float());
            left.map(|a| match a {
                Value::Float(a) => verdict(a.partial_cmp(&b).unwrap_or(Ordering::Equal)),
                _ => Value::Null,
            })
        }
        Some(Value::Text(b)) if only(Kind::Text) && passes[0] == passes[2] => left.map(|a| match a {
            Value::Text(a) => Value::Bool((a == b) == passes[1]),
            _ => Value::Null,
        }),
        None if only(Kind::Int) && right.kinds().only(Kind::Int) => (0..call.len)
            .map(|row| match (left.get(row), right.get(row)) {
                (Value::Int(a), Value::Int(b)) => verdict(a.cmp(&b)),
                _ => Value::Null,
            })
            .collect(),
        _ => (0..call.len)
            .map(|row| call.settle(order(left.get(row), right.get(row), &call.scope.settings.zone).map(verdict)))
            .collect(),
    }
}

/// Compares two values.
#[inline]
pub(crate) fn values<'a>(comparison: Comparison, a: Value<'a>, b: Value<'a>, zone: &TimeZone) -> Outcome<'a, bool> {
    order(a, b, zone).map(|order| holds(comparison, order))
}

/// The comparison that holds with the sides swapped.
pub(crate) fn mirrored(comparison: Comparison) -> Comparison {
    match comparison {
        Comparison::Less => Comparison::Greater,
        Comparison::LessOrEqual => Comparison::GreaterOrEqual,
        Comparison::Greater => Comparison::Less,
        Comparison::GreaterOrEqual => Comparison::LessOrEqual,
        Comparison::Equal | Comparison::NotEqual => comparison,
    }
}

/// SQL's `OR` of the tests if true decides it, and its `AND` if false does.
#[inline]
pub(crate) fn connect<'a>(decides: bool, tests: impl IntoIterator<Item = Outcome<'a, bool>>) -> Outcome<'a, bool> {
    let mut result = Ok(!decides);
    for test in tests {
        match test {
            Ok(truth) if truth == decides => return test,
            Err(fault) if matches!(result, Ok(_) | Err(Fault::Null)) => result = Err(fault),
            _ => {}
        }
    }
    result
}

#[inline]
fn order<'a>(a: Value<'a>, b: Value<'a>, zone: &TimeZone) -> Outcome<'a, Ordering> {
    a.compare(b, zone).ok_or_else(|| if a.is_null() || b.is_null() { Fault::Null } else { Fault::Incomparable(a, b) })
}

#[inline]
fn holds(comparison: Comparison, order: Ordering) -> bool {
    match comparison {
        Comparison::Equal => order.is_eq(),
        Comparison::NotEqual => order.is_ne(),
        Comparison::Less => order.is_lt(),
        Comparison::LessOrEqual => order.is_le(),
        Comparison::Greater => order.is_gt(),
        Comparison::GreaterOrEqual => order.is_ge(),
    }
}
