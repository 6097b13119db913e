//! `COUNT`, `SUM`, `AVG`, `MIN` and `MAX`.

use std::cmp::Ordering;

use querier_record::{Number, OwnedValue, Value};
use serde::{Deserialize, Serialize};

use super::cardinality::CountDistinct;
use super::{Aggregate, Entry, states};
use crate::expr::Scope;
use crate::functions::{About, Args};
use crate::notice::{Fault, Outcome};

pub(super) fn all() -> Vec<Entry> {
    vec![
        About::new("COUNT", "[value, …]", "How many rows there are, or how many have no null. With DISTINCT, it is exact to a million, then within 2%.")
            .aggregate(|binding| Ok(if binding.distinct { states(CountDistinct { exact_to: 1_000_000 }) } else { states(Count) })),
        About::new("SUM", "number", "The sum. Integers sum exactly, in 128 bits.").aggregate(|binding| Ok(binding.states(Sum))),
        About::new("AVG", "number", "The mean.").aliases(&["MEAN"]).aggregate(|binding| Ok(binding.states(Average))),
        About::new("MIN", "value", "The first value in sort order.").aggregate(|_| Ok(states(Extreme(Ordering::Less)))),
        About::new("MAX", "value", "The last value in sort order.")
            .aggregate(|_| Ok(states(Extreme(Ordering::Greater)))),
    ]
}

/// The first argument as a number to sum: a boolean is 0 or 1.
#[inline(always)]
pub(super) fn summand<'a>(args: Args<'_, 'a>) -> Outcome<'a, Number> {
    match args.any(0) {
        Value::Int(integer) => Ok(Number::Int(integer.into())),
        Value::Float(float) => Ok(Number::Float(float)),
        Value::Null | Value::Missing => Err(Fault::Null),
        Value::Bool(truth) => Ok(Number::Int(truth.into())),
        _ => args.number(0),
    }
}

#[derive(Clone)]
struct Count;

impl Aggregate for Count {
    type State = i64;

    #[inline]
    fn add<'a>(&self, count: &mut i64, args: Args<'_, 'a>) -> Outcome<'a, ()> {
        *count += i64::from(!args.all().any(Value::is_null));
        Ok(())
    }

    fn merge(&self, count: &mut i64, later: &i64) {
        *count = count.saturating_add(*later);
    }

    fn merges_exactly(_: &i64) -> bool {
        true
    }

    fn finish<'a>(&self, count: &i64, _: &Scope<'a>, out: &mut Vec<Value<'a>>) -> Outcome<'a, ()> {
        out.push(Value::Int(*count));
        Ok(())
    }
}

/// Integers and floats are summed apart, so that the integers stay exact.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Total {
    integers: i128,
    floats: f64,
    seen: Seen,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
enum Seen {
    #[default]
    Nothing,
    Integers,
    Floats,
    Overflow,
}

impl Total {
    #[inline]
    fn add(&mut self, number: Number) {
        let seen = match number {
            Number::Int(integer) => {
                let (sum, overflowed) = self.integers.overflowing_add(integer);
                self.integers = sum;
                if overflowed { Seen::Overflow } else { Seen::Integers }
            }
            Number::Float(float) => {
                self.floats += float;
                Seen::Floats
            }
        };
        // Storing it for each row would stall the next row of the same group.
        if self.seen < seen {
            self.seen = seen;
        }
    }

    fn merge(&mut self, later: &Self) {
        if later.seen != Seen::Nothing {
            self.add(Number::Int(later.integers));
            self.floats += later.floats;
            self.seen = self.seen.max(later.seen);
        }
    }

    fn number<'a>(&self) -> Outcome<'a, Number> {
        let float = self.integers as f64 + self.floats;
        match self.seen {
            Seen::Nothing => Err(Fault::Null),
            Seen::Integers => Ok(Number::Int(self.integers)),
            Seen::Floats if float.is_finite() => Ok(Number::Float(float)),
            Seen::Floats | Seen::Overflow => Err(Fault::OVERFLOW),
        }
    }
}

#[derive(Clone)]
struct Sum;

impl Aggregate for Sum {
    type State = Total;

    #[inline]
    fn add<'a>(&self, total: &mut Total, args: Args<'_, 'a>) -> Outcome<'a, ()> {
        summand(args).map(|number| total.add(number))
    }

    fn merge(&self, total: &mut Total, later: &Total) {
        total.merge(later);
    }

    fn merges_exactly(total: &Total) -> bool {
        total.seen <= Seen::Integers
    }

    fn finish<'a>(&self, total: &Total, scope: &Scope<'a>, out: &mut Vec<Value<'a>>) -> Outcome<'a, ()> {
        out.push(match total.number()? {
            Number::Int(integer) => Value::integer(integer, scope.arena),
            Number::Float(float) => Value::Float(float),
        });
        Ok(())
    }
}

#[derive(Clone)]
struct Average;

impl Aggregate for Average {
    type State = (Total, u64);

    #[inline]
    fn add<'a>(&self, (total, count): &mut (Total, u64), args: Args<'_, 'a>) -> Outcome<'a, ()> {
        total.add(summand(args)?);
        *count += 1;
        Ok(())
    }

    fn merge(&self, (total, count): &mut (Total, u64), later: &(Total, u64)) {
        total.merge(&later.0);
        *count = count.saturating_add(later.1);
    }

    fn merges_exactly((total, _): &(Total, u64)) -> bool {
        total.seen <= Seen::Integers
    }

    fn finish<'a>(&self, (total, count): &(Total, u64), _: &Scope<'a>, out: &mut Vec<Value<'a>>) -> Outcome<'a, ()> {
        out.push(Value::Float(total.number()?.to_float() / (*count).max(1) as f64));
        Ok(())
    }
}

/// Keeps the value that every other stands in this order to.
#[derive(Clone)]
struct Extreme(Ordering);

impl Extreme {
    #[inline]
    fn offer(&self, best: &mut OwnedValue, value: Value<'_>) {
        if !value.is_null() && (best.get().is_null() || value.order(best.get()) == self.0) {
            best.set(value);
        }
    }
}

impl Aggregate for Extreme {
    type State = OwnedValue;

    #[inline]
    fn add<'a>(&self, best: &mut OwnedValue, args: Args<'_, 'a>) -> Outcome<'a, ()> {
        self.offer(best, args.any(0));
        Ok(())
    }

    fn merge(&self, best: &mut OwnedValue, later: &OwnedValue) {
        self.offer(best, later.get());
    }

    fn merges_exactly(_: &OwnedValue) -> bool {
        true
    }

    fn finish<'a>(&self, best: &'a OwnedValue, _: &Scope<'a>, out: &mut Vec<Value<'a>>) -> Outcome<'a, ()> {
        out.push(best.get());
        Ok(())
    }

    #[inline]
    fn heap_bytes(best: &OwnedValue) -> usize {
        best.heap_bytes()
    }
}
