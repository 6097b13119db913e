//! `CAST` and `TRY_CAST`.

use querier_record::{Arena, Number, Value, time};
use querier_sql::Type;

use super::{Args, Kernel, kernel};
use crate::notice::{Fault, Outcome};

pub(crate) fn cast(to: Type, quiet: bool) -> Kernel {
    kernel(move |columns, call| {
        call.each(columns, |args| convert(to, args).map_err(|fault| if quiet { Fault::Null } else { fault }))
    })
}

fn convert<'a>(to: Type, args: Args<'_, 'a>) -> Outcome<'a> {
    let value = args.value(0)?;
    match to {
        Type::Text => Ok(as_text(value, args.arena()).map_or(Value::Null, Value::Text)),
        Type::Boolean => match value {
            Value::Text(text) => spelt_boolean(text).map(Value::Bool).ok_or(Fault::Expected("a boolean", value)),
            _ => args.boolean(0).map(Value::Bool),
        },
        Type::Integer => {
            let whole = match number(value)? {
                Number::Float(float) => Number::Float(float.trunc()).to_exact_integer().ok_or(Fault::OVERFLOW)?,
                Number::Int(integer) => integer,
            };
            args.give_number(Number::Int(whole))
        }
        Type::Float => args.give_number(Number::Float(number(value)?.to_float())),
        Type::Timestamp => timestamp(value, args).map(Value::Time),
        Type::Date => {
            let day = time::timestamp(timestamp(value, args)?).to_zoned_datetime(args.zone().clone()).start_of_day();
            let start = day.ok().and_then(|day| time::checked(day.timestamp().as_microsecond().into()));
            start.map(Value::Time).ok_or(Fault::OVERFLOW)
        }
    }
}

/// What a cast to text gives; `None` for null. A small float has an exponent of two digits or more, as in DuckDB.
pub(crate) fn as_text<'a>(value: Value<'a>, arena: &'a Arena) -> Option<&'a str> {
    match value {
        Value::Float(float) if float != 0.0 && float.abs() < 1e-4 => {
            let scientific = format!("{float:e}");
            let (digits, exponent) = scientific.split_once("e-")?;
            Some(arena.alloc_str(&format!("{digits}e-{exponent:0>2}")))
        }
        _ => value.to_text(arena),
    }
}

/// A cast reads more than JSON spells: ` 7`, `+7`, `007`, `1_000` and `.5`.
fn number(value: Value<'_>) -> Outcome<'_, Number> {
    let number = match value {
        Value::Bool(truth) => Some(Number::Int(truth.into())),
        Value::Text(text) if text.contains(|c: char| c.is_ascii_digit()) => {
            let is_digit = |byte: Option<&u8>| byte.is_some_and(u8::is_ascii_digit);
            let groups = |(at, _)| is_digit(text.as_bytes()[..at].last()) && is_digit(text.as_bytes().get(at + 1));
            let joined;
            let text = if text.contains('_') && text.match_indices('_').all(groups) {
                joined = text.replace('_', "");
                joined.trim()
            } else {
                text.trim()
            };
            text.parse().map(Number::Int).or_else(|_| text.parse().map(Number::Float)).ok()
        }
        _ => value.number(),
    };
    number.ok_or(Fault::Expected("a number", value))
}

fn timestamp<'a>(value: Value<'a>, args: Args<'_, 'a>) -> Outcome<'a, i64> {
    let micros = match (value, value.number()) {
        (Value::Time(micros), _) => Some(micros),
        (_, Some(millis)) => time::from_epoch(millis, 1_000_000),
        (Value::Text(text), None) => time::parse(text, args.zone()),
        _ => None,
    };
    micros.ok_or(Fault::Expected("a time", value))
}

fn spelt_boolean(text: &str) -> Option<bool> {
    let is_one_of = |words: [&str; 5]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
    let (yes, no) = (is_one_of(["true", "t", "yes", "y", "1"]), is_one_of(["false", "f", "no", "n", "0"]));
    (yes || no).then_some(yes)
}
