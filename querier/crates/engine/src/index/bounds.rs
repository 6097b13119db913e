//! Whether a filter can pass any of some records, by the least and the greatest value of their fields.

use querier_record::{Path, Value};

use super::guard::{Guard, Test};
use crate::expr::{Expr, Kind};

impl Guard<'_> {
    /// Bounds are two numbers or two texts. Values of other types are compared in ways that bounds say nothing of.
    pub(crate) fn may_pass<'v>(&self, bounds: &dyn Fn(&Path) -> Option<(Value<'v>, Value<'v>)>) -> bool {
        let of = |subject: &Expr| if let Kind::Field(path, _) = &subject.kind { bounds(path) } else { None };
        let may_equal = |(subject, constant): (&&Expr, &Value<'_>)| match (of(subject), *constant) {
            (Some((Value::Text(least), Value::Text(most))), Value::Text(text)) => least <= text && text <= most,
            (bounds, constant) => float(constant).is_none_or(|number| may_overlap(bounds, number, number)),
        };
        self.tests.iter().any(|test| match test {
            Test::Equal { subjects, rows } => rows.iter().any(|row| subjects.iter().zip(row).all(may_equal)),
            Test::Range { subject, low, high } => may_overlap(of(subject), *low, *high),
            Test::Contains { .. } => true,
        })
    }
}

/// Rounding to floats keeps the order, so what does not overlap after it did not before.
fn may_overlap(bounds: Option<(Value<'_>, Value<'_>)>, low: f64, high: f64) -> bool {
    let numbers = bounds.and_then(|(least, most)| float(least).zip(float(most)));
    numbers.is_none_or(|(least, most)| least <= high && low <= most)
}

fn float(value: Value<'_>) -> Option<f64> {
    let number = if let Value::Int(_) | Value::Float(_) | Value::Digits(_) = value { value.number() } else { None };
    number.map(|number| number.to_float())
}
