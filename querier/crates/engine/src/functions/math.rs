//! Functions of numbers.

use std::f64::consts::PI;

use querier_record::{Number, Value};
use querier_sql::Arithmetic;

use super::{About, Args, Function, arithmetic};
use crate::notice::{Fault, Outcome};

pub(super) fn all() -> Vec<Function> {
    [exact(), floating()].into_iter().flatten().collect()
}

/// The functions that keep an integer an integer.
fn exact() -> Vec<Function> {
    vec![
        About::new("ABS", "number", "The number without its sign.").example("ABS(-7)", "7").body(|args| {
            match args.number(0)? {
                Number::Int(integer) => give_integer(args, integer.checked_abs()),
                Number::Float(float) => args.give_number(Number::Float(float.abs())),
            }
        }),
        About::new("SIGN", "number", "-1, 0 or 1.")
            .example("SIGN(-2.5)", "-1")
            .body(|args| Ok(Value::Int(args.number(0)?.compare(Number::Int(0)) as i64))),
        About::new("ROUND", "number[, places]", "The nearest number with that many decimals; halves go away from 0.")
            .example("ROUND(3.14159, 2)", "3.14")
            .body(|args| round(args, f64::round, |step| step / 2)),
        About::new("TRUNC", "number[, places]", "The number with its further decimals cut off.")
            .example("TRUNC(-2.79, 1)", "-2.7")
            .body(|args| round(args, f64::trunc, |_| 0)),
        About::new("FLOOR", "number", "The nearest whole number at or below it.")
            .example("FLOOR(-2.5)", "-3.0")
            .body(|args| round(args, f64::floor, |_| 0)),
        About::new("CEIL", "number", "The nearest whole number at or above it.")
            .aliases(&["CEILING"])
            .example("CEIL(2.1)", "3.0")
            .body(|args| round(args, f64::ceil, |_| 0)),
        About::new("MOD", "a, b", "The same as `a % b`.")
            .example("MOD(-7, 3)", "-1")
            .bind(|_| Ok(arithmetic(Arithmetic::Remainder))),
    ]
}

fn floating() -> Vec<Function> {
    let of_one = |name, help| About::new(name, "number", help);
    vec![
        of_one("SQRT", "The square root.").example("SQRT(9)", "3.0").float(f64::sqrt),
        of_one("CBRT", "The cube root.").example("CBRT(8)", "2.0").float(f64::cbrt),
        of_one("EXP", "e to this power.").example("EXP(0)", "1.0").float(f64::exp),
        of_one("LN", "The natural logarithm.").example("LN(1)", "0.0").logarithm(f64::ln),
        of_one("LOG2", "The logarithm to base 2.").example("LOG2(8)", "3.0").logarithm(f64::log2),
        of_one("LOG10", "The logarithm to base 10.").example("LOG10(100)", "2.0").logarithm(f64::log10),
        About::new("LOG", "a[, b]", "The logarithm of `a` to base 10, or of `b` to base `a`.")
            .example("LOG(100)", "2.0")
            .body(|args| {
                let (a, b) = (positive(args, 0)?.log10(), args.optional(1, positive)?);
                args.give_number(Number::Float(b.map_or(a, |b| b.log10() / a)))
            }),
        About::new("POW", "base, exponent", "The base to this power, as a float. Also `base ^ exponent`.")
            .aliases(&["POWER"])
            .example("POW(2, 10)", "1024.0")
            .body(|args| args.give_number(Number::Float(args.float(0)?.powf(args.float(1)?)))),
        of_one("SIN", "The sine of an angle in radians.").example("SIN(0)", "0.0").float(f64::sin),
        of_one("COS", "The cosine of an angle in radians.").example("COS(0)", "1.0").float(f64::cos),
        of_one("TAN", "The tangent of an angle in radians.").example("TAN(0)", "0.0").float(f64::tan),
        of_one("ASIN", "The angle with this sine.").example("ASIN(0)", "0.0").float(f64::asin),
        of_one("ACOS", "The angle with this cosine.").example("ACOS(1)", "0.0").float(f64::acos),
        of_one("ATAN", "The angle with this tangent.").example("ATAN(0)", "0.0").float(f64::atan),
        About::new("ATAN2", "y, x", "The angle from the x axis to a point.")
            .example("ATAN2(0, 1)", "0.0")
            .body(|args| args.give_number(Number::Float(args.float(0)?.atan2(args.float(1)?)))),
        of_one("DEGREES", "Radians as degrees.").example("DEGREES(PI())", "180.0").float(f64::to_degrees),
        of_one("RADIANS", "Degrees as radians.").example("RADIANS(180) = PI()", "true").float(f64::to_radians),
        About::new("PI", "", "π.").example("PI()", "3.141592653589793").body(|_| Ok(Value::Float(PI))),
        About::new("RANDOM", "", "A new float for each row, from 0 up to 1: `WHERE RANDOM() < 0.01` takes a sample.")
            .example("RANDOM() < 1", "true")
            .body(|_| Ok(Value::Float(fastrand::f64())))
            .volatile(),
    ]
}

impl About {
    fn float(self, function: impl Fn(f64) -> f64 + Copy + Send + Sync + 'static) -> Function {
        self.body(move |args| args.give_number(Number::Float(function(args.float(0)?))))
    }

    fn logarithm(self, function: impl Fn(f64) -> f64 + Copy + Send + Sync + 'static) -> Function {
        self.body(move |args| args.give_number(Number::Float(function(positive(args, 0)?))))
    }
}

fn positive<'a>(args: Args<'_, 'a>, index: usize) -> Outcome<'a, f64> {
    Some(args.float(index)?).filter(|&float| float > 0.0).ok_or(Fault::Expected("a number above 0", args.any(index)))
}

/// An integer that is no larger than its argument may be as wide as a sum is.
fn give_integer<'a>(args: Args<'_, 'a>, integer: Option<i128>) -> Outcome<'a> {
    integer.map(|integer| Value::integer(integer, args.arena())).ok_or(Fault::OVERFLOW)
}

/// `nudge` is what takes an integer away from 0 before it is cut down to a multiple of the step.
fn round<'a>(args: Args<'_, 'a>, to_whole: impl Fn(f64) -> f64, nudge: impl Fn(i128) -> i128) -> Outcome<'a> {
    let (number, places) = (args.number(0)?, args.optional(1, Args::integer)?.unwrap_or(0).clamp(-400, 400));
    match number {
        Number::Int(integer) if places >= 0 => give_integer(args, Some(integer)),
        Number::Int(integer) => {
            let Some(step) = 10_i128.checked_pow(places.unsigned_abs() as u32) else { return Ok(Value::Int(0)) };
            give_integer(args, integer.checked_add(nudge(step) * integer.signum()).map(|nudged| nudged / step * step))
        }
        Number::Float(float) => {
            let scale = if places == 0 { 1.0 } else { 10_f64.powf(places.abs() as f64) };
            let rounded = if places < 0 { to_whole(float / scale) * scale } else { to_whole(float * scale) / scale };
            args.give_number(Number::Float(match rounded {
                _ if rounded.is_finite() => rounded,
                _ if places >= 0 => float,
                _ if scale.is_infinite() => 0.0,
                overflow => overflow,
            }))
        }
    }
}
