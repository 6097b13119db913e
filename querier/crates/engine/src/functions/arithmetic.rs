//! `+`, `-`, `*`, `/`, `//` and `%`.

use querier_record::{Kind, Number, Value, time};
use querier_sql::Arithmetic;

use super::call::is_64_bits;
use super::{Args, Kernel, kernel};
use crate::notice::{Fault, Outcome};

pub(crate) fn arithmetic(operator: Arithmetic) -> Kernel {
    match operator {
        Arithmetic::Add => typed(operator, i64::checked_add, |a, b| a + b),
        Arithmetic::Subtract => typed(operator, i64::checked_sub, |a, b| a - b),
        Arithmetic::Multiply => typed(operator, i64::checked_mul, |a, b| a * b),
        Arithmetic::Divide => typed(operator, |_, _| None, |a, b| a / b),
        Arithmetic::Quotient => typed(operator, i64::checked_div, |_, _| f64::NAN),
        Arithmetic::Remainder => typed(operator, i64::checked_rem, |a, b| a % b),
    }
}

/// Columns of plain integers and floats try the typed operations first; what those cannot give takes the general way.
fn typed(
    operator: Arithmetic,
    on_integers: impl Fn(i64, i64) -> Option<i64> + Send + Sync + 'static,
    on_floats: impl Fn(f64, f64) -> f64 + Send + Sync + 'static,
) -> Kernel {
    kernel(move |columns, call| {
        if columns.iter().all(|column| column.kinds().only(Kind::Int)) && operator != Arithmetic::Divide {
            return call.each(columns, |args| match (args.any(0), args.any(1)) {
                (Value::Int(a), Value::Int(b)) => {
                    on_integers(a, b).map_or_else(|| general(operator, args), |n| Ok(Value::Int(n)))
                }
                _ => Err(Fault::Null),
            });
        }
        call.each(columns, |args| {
            let float = match (args.any(0), args.any(1)) {
                (Value::Float(a), Value::Float(b)) => on_floats(a, b),
                (Value::Float(a), Value::Int(b)) => on_floats(a, b as f64),
                (Value::Int(a), Value::Float(b)) => on_floats(a as f64, b),
                _ => f64::NAN,
            };
            if float.is_finite() { Ok(Value::Float(float)) } else { general(operator, args) }
        })
    })
}

pub(super) fn general<'a>(operator: Arithmetic, args: Args<'_, 'a>) -> Outcome<'a> {
    let (left, right) = (args.value(0)?, args.value(1)?);
    let beside = |value: Value<'a>, other: Value<'a>| match (value, other) {
        (Value::Text(text), Value::Time(_)) => time::parse(text, args.zone()).map_or(value, Value::Time),
        _ => value,
    };
    let (left, right) = match (beside(left, right), beside(right, left)) {
        // Epoch milliseconds as floats have no room for every microsecond, and a difference has.
        (Value::Time(a), Value::Time(b)) if operator == Arithmetic::Subtract => (Value::Time(a - b), Value::Int(0)),
        sides => sides,
    };
    let operand = |value: Value<'a>| value.number().ok_or(Fault::Expected("a number", value));
    let (a, b) = (operand(left)?, operand(right)?);
    let divides = matches!(operator, Arithmetic::Divide | Arithmetic::Quotient | Arithmetic::Remainder);
    if divides && b.to_float() == 0.0 {
        return Err(Fault::other("division by zero"));
    }
    match (a, b) {
        (Number::Int(a), Number::Int(b)) if operator != Arithmetic::Divide => {
            let result = match operator {
                Arithmetic::Add => a.checked_add(b),
                Arithmetic::Subtract => a.checked_sub(b),
                Arithmetic::Multiply => a.checked_mul(b),
                Arithmetic::Remainder => a.checked_rem(b),
                Arithmetic::Divide | Arithmetic::Quotient => a.checked_div(b),
            };
            // A sum that has already left 64 bits can go on in 128.
            let fits = |&result: &i128| is_64_bits(result) || !is_64_bits(a) || !is_64_bits(b);
            result.filter(fits).map(|result| Value::integer(result, args.arena())).ok_or(Fault::OVERFLOW)
        }
        _ => {
            let (a, b) = (a.to_float(), b.to_float());
            let result = Number::Float(match operator {
                Arithmetic::Add => a + b,
                Arithmetic::Subtract => a - b,
                Arithmetic::Multiply => a * b,
                Arithmetic::Divide => a / b,
                Arithmetic::Quotient => (a / b).trunc(),
                Arithmetic::Remainder => a % b,
            });
            let whole =
                result.to_exact_integer().filter(|&whole| operator == Arithmetic::Quotient && is_64_bits(whole));
            args.give_number(whole.map_or(result, Number::Int))
        }
    }
}
