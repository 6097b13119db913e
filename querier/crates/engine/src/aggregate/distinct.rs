//! `DISTINCT` before the arguments of any aggregate.

use std::sync::LazyLock;

use querier_record::{Arena, Column, Value, codec};

use super::Aggregate;
use super::key_set::{KeySet, with_key};
use crate::expr::Scope;
use crate::functions::Args;
use crate::notice::Outcome;
use crate::{Estimate, Settings};

/// Gives the aggregate each row of arguments once, spelt as a group's key is: `1.0` is `1`.
#[derive(Clone)]
pub(super) struct Distinct<A>(pub(super) A);

impl<A: Aggregate> Aggregate for Distinct<A> {
    type State = (KeySet, A::State);

    #[inline]
    fn add<'a>(&self, (seen, state): &mut Self::State, args: Args<'_, 'a>) -> Outcome<'a, ()> {
        if !with_key(args.all(), |key| seen.insert(key).1) {
            return Ok(());
        }
        self.add_new(state, args.all().map(|value| codec::canonical(value, args.arena())), args.scope)
    }

    fn merge(&self, (seen, state): &mut Self::State, (later, _): &Self::State) {
        // No aggregate reads the settings, and a row's fault was noted where the row was first seen.
        static SETTINGS: LazyLock<Settings> = LazyLock::new(Settings::default);
        let arena = Arena::new();
        let scope = Scope::new(&arena, &SETTINGS, 0);
        for key in later.iter().filter(|key| seen.insert(key).1) {
            _ = self.add_new(state, codec::values(key), &scope);
        }
    }

    fn finish<'a>(&self, (_, state): &'a Self::State, scope: &Scope<'a>, out: &mut Vec<Value<'a>>) -> Outcome<'a, ()> {
        self.0.finish(state, scope, out)
    }

    #[inline]
    fn heap_bytes((seen, state): &Self::State) -> usize {
        seen.heap_bytes() + A::heap_bytes(state)
    }

    fn estimate(&self, (_, state): &Self::State) -> Option<Estimate> {
        self.0.estimate(state)
    }

    fn entries((seen, _): &Self::State) -> usize {
        seen.len()
    }

    fn after(&self, (seen, _): &Self::State, entries: usize) -> Option<Self::State> {
        Some((seen.after(entries), A::State::default()))
    }
}

impl<A: Aggregate> Distinct<A> {
    fn add_new<'a>(
        &self,
        state: &mut A::State,
        row: impl Iterator<Item = Value<'a>>,
        scope: &Scope<'a>,
    ) -> Outcome<'a, ()> {
        let columns: Vec<_> = row.map(Column::constant).collect();
        self.0.add(state, Args { columns: &columns, row: 0, scope })
    }
}
