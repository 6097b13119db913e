//! The aggregates that pick one row's value: by its place in the input, or by another value.

use std::cmp::Ordering;

use querier_record::{OwnedValue, Value};

use super::{Aggregate, Entry};
use crate::expr::Scope;
use crate::functions::{About, Args};
use crate::notice::{Fault, Outcome};

pub(super) fn all() -> Vec<Entry> {
    let entries = [
        About::new("EARLIEST", "value", "The first value to arrive that is not null.")
            .aliases(&["EARLIEST_BY_OFFSET", "ANY_VALUE"])
            .aggregate(|binding| Ok(binding.states(ByArrival { last: false, takes_null: false }))),
        About::new("LATEST", "value", "The last value to arrive that is not null.")
            .aliases(&["LATEST_BY_OFFSET"])
            .aggregate(|binding| Ok(binding.states(ByArrival { last: true, takes_null: false }))),
        About::new("FIRST", "value", "The first value to arrive, null or not.")
            .aliases(&["ARBITRARY"])
            .aggregate(|binding| Ok(binding.states(ByArrival { last: false, takes_null: true }))),
        About::new("LAST", "value", "The last value to arrive, null or not.")
            .aggregate(|binding| Ok(binding.states(ByArrival { last: true, takes_null: true }))),
        About::new(
            "ARG_MIN",
            "value, key",
            "The value in the first row with the least key. It skips rows with a null.",
        )
        .aliases(&["MIN_BY", "ARGMIN"])
        .aggregate(|binding| Ok(binding.states(ByKey(Ordering::Less)))),
        About::new(
            "ARG_MAX",
            "value, key",
            "The value in the first row with the greatest key. It skips rows with a null.",
        )
        .aliases(&["MAX_BY", "ARGMAX"])
        .aggregate(|binding| Ok(binding.states(ByKey(Ordering::Greater)))),
    ];
    entries.map(Entry::passes_through).into()
}

#[derive(Clone)]
struct ByArrival {
    last: bool,
    takes_null: bool,
}

impl Aggregate for ByArrival {
    type State = Option<OwnedValue>;

    #[inline]
    fn add<'a>(&self, picked: &mut Self::State, args: Args<'_, 'a>) -> Outcome<'a, ()> {
        if self.last || picked.is_none() {
            *picked = Some(if self.takes_null { args.any(0) } else { args.value(0)? }.into());
        }
        Ok(())
    }

    fn merge(&self, picked: &mut Self::State, later: &Self::State) {
        if later.is_some() && (self.last || picked.is_none()) {
            picked.clone_from(later);
        }
    }

    fn finish<'a>(&self, picked: &'a Self::State, _: &Scope<'a>, out: &mut Vec<Value<'a>>) -> Outcome<'a, ()> {
        out.push(picked.as_ref().ok_or(Fault::Null)?.get());
        Ok(())
    }

    #[inline]
    fn heap_bytes(picked: &Self::State) -> usize {
        picked.as_ref().map_or(0, OwnedValue::heap_bytes)
    }
}

/// Keeps the row whose key stands in this order to every other.
#[derive(Clone)]
struct ByKey(Ordering);

impl ByKey {
    #[inline(always)]
    fn offer(&self, best: &mut [OwnedValue; 2], [value, key]: [Value<'_>; 2]) {
        if !key.is_null() && (best[1].get().is_null() || key.order(best[1].get()) == self.0) {
            best[0].set(value);
            best[1].set(key);
        }
    }
}

impl Aggregate for ByKey {
    /// The value and its key.
    type State = [OwnedValue; 2];

    #[inline]
    fn add<'a>(&self, best: &mut Self::State, args: Args<'_, 'a>) -> Outcome<'a, ()> {
        args.value(0).map(|value| self.offer(best, [value, args.any(1)]))
    }

    fn merge(&self, best: &mut Self::State, later: &Self::State) {
        self.offer(best, later.each_ref().map(OwnedValue::get));
    }

    fn finish<'a>(&self, [value, _]: &'a Self::State, _: &Scope<'a>, out: &mut Vec<Value<'a>>) -> Outcome<'a, ()> {
        out.push(value.get());
        Ok(())
    }

    #[inline]
    fn heap_bytes([value, key]: &Self::State) -> usize {
        value.heap_bytes() + key.heap_bytes()
    }
}
