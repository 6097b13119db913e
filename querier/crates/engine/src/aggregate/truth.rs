//! `COUNT_IF`, `BOOL_AND` and `BOOL_OR`.

use querier_record::Value;

use super::{Aggregate, Entry};
use crate::expr::Scope;
use crate::functions::{About, Args};
use crate::notice::Outcome;

pub(super) fn all() -> Vec<Entry> {
    vec![
        About::new("COUNT_IF", "test", "How many rows pass the test; null if every test is null.")
            .aliases(&["COUNTIF"])
            .aggregate(|binding| Ok(binding.states(Truths::Count))),
        About::new("BOOL_AND", "test", "Whether every test that is not null is true.")
            .aggregate(|binding| Ok(binding.states(Truths::All))),
        About::new("BOOL_OR", "test", "Whether any test is true.").aggregate(|binding| Ok(binding.states(Truths::Any))),
    ]
}

#[derive(Clone)]
enum Truths {
    Count,
    All,
    Any,
}

impl Aggregate for Truths {
    /// How many were false, and how many true.
    type State = [i64; 2];

    #[inline]
    fn add<'a>(&self, counts: &mut [i64; 2], args: Args<'_, 'a>) -> Outcome<'a, ()> {
        args.boolean(0).map(|truth| counts[usize::from(truth)] += 1)
    }

    fn merge(&self, counts: &mut [i64; 2], later: &[i64; 2]) {
        *counts = [0, 1].map(|truth| counts[truth].saturating_add(later[truth]));
    }

    fn finish<'a>(&self, &[failed, passed]: &[i64; 2], _: &Scope<'a>, out: &mut Vec<Value<'a>>) -> Outcome<'a, ()> {
        out.push(match self {
            _ if failed == 0 && passed == 0 => Value::Null,
            Self::Count => Value::Int(passed),
            Self::All => Value::Bool(failed == 0),
            Self::Any => Value::Bool(passed > 0),
        });
        Ok(())
    }
}
