//! One aggregate's state for every group, behind one interface.

use std::any::Any;
use std::collections::BTreeMap;

use querier_record::{Column, Value, prefetch};

use super::Aggregate;
use crate::Estimate;
use crate::checkpoint::{Reader, Writer};
use crate::error::Result;
use crate::expr::{Selection, truth};
use crate::functions::{Args, Call};
use crate::notice::Fault;

/// A state with fewer entries than this is written whole whenever it changes.
const FEW_ENTRIES: usize = 32;

/// The states of one call of an aggregate, by group number.
pub(crate) trait States: Any + Send + Sync {
    /// Makes room for this many groups.
    fn grow(&mut self, groups: usize);
    /// Adds each row that passes the filter to its group.
    fn add<'a>(&mut self, groups: &[u32], args: &[Column<'a>], filter: Option<&Column<'a>>, call: Call<'_, 'a>);
    /// Merges a group of the later states, which are of the same call, into a group of these; for each such pair.
    fn merge(&mut self, later: &dyn States, pairs: &mut dyn Iterator<Item = (u32, u32)>);
    /// Appends a group's result, and widens the estimate if it is one. On a fault, nothing is appended.
    fn finish<'a>(&'a self, group: u32, call: Call<'_, 'a>, out: &mut Vec<Value<'a>>, estimate: &mut Option<Estimate>);
    fn merges_exactly(&self) -> bool;
    fn bytes(&self) -> usize;
    fn duplicate(&self) -> Box<dyn States>;
    /// States of the same call, for no groups.
    fn empty(&self) -> Box<dyn States>;
    fn save(&self) -> postcard::Result<Vec<u8>>;
    /// What `save` gave, if it holds this many groups.
    fn load(&self, bytes: &[u8], groups: usize) -> Option<Box<dyn States>>;
    /// Writes the states of these groups. If `is_afresh`, no earlier part holds any of them.
    fn checkpoint(&mut self, groups: &[u32], is_afresh: bool, part: &mut Writer);
    /// Takes in what `checkpoint` wrote of these groups.
    fn restore(&mut self, groups: &[u32], part: &mut Reader<'_>) -> Result<()>;
}

/// States with more bytes than this are unlikely to be in the cache, so those of this many rows are fetched at once.
const MOST_CACHED: usize = 256 << 10;
const FETCHED: usize = 64;

pub(crate) fn states(aggregate: impl Aggregate) -> Box<dyn States> {
    Box::new(StatesOf { aggregate, states: Vec::new(), heap: 0, saved: BTreeMap::new() })
}

#[derive(Clone)]
struct StatesOf<A: Aggregate> {
    aggregate: A,
    states: Vec<A::State>,
    heap: usize,
    /// For each state with many [entries](Aggregate::entries), how many of them are in a checkpoint.
    saved: BTreeMap<u32, usize>,
}

impl<A: Aggregate> StatesOf<A> {
    #[inline]
    fn change<T>(&mut self, group: u32, change: impl FnOnce(&A, &mut A::State) -> T) -> T {
        let state = &mut self.states[group as usize];
        let before = A::heap_bytes(state);
        let result = change(&self.aggregate, state);
        self.heap = (self.heap + A::heap_bytes(state)).saturating_sub(before);
        result
    }

    #[inline]
    fn note_saved(&mut self, group: u32) {
        if let entries @ FEW_ENTRIES.. = A::entries(&self.states[group as usize]) {
            self.saved.insert(group, entries);
        }
    }
}

impl<A: Aggregate> States for StatesOf<A> {
    fn grow(&mut self, groups: usize) {
        self.states.resize_with(groups, A::State::default);
    }

    fn add<'a>(&mut self, groups: &[u32], columns: &[Column<'a>], filter: Option<&Column<'a>>, call: Call<'_, 'a>) {
        let all = Selection::All(groups.len());
        let passed = filter.map(|filter| all.keep(|row| matches!(truth(filter.get(row)), Ok(true))));
        let (rows, is_cached) = (passed.as_deref().map_or(all, Selection::Some), self.bytes() <= MOST_CACHED);
        for start in (0..rows.len()).step_by(FETCHED) {
            let some = (start..rows.len().min(start + FETCHED)).map(|place| rows.row(place) as usize);
            let some = some.map(|row| (groups[row], Args { columns, row, scope: call.scope }));
            if !is_cached {
                some.clone().for_each(|(group, _)| prefetch(&self.states[group as usize]));
                for hop in 0..A::HOPS {
                    some.clone().for_each(|(group, args)| A::prefetch(&self.states[group as usize], hop, args));
                }
            }
            for (group, args) in some {
                call.scope.settle(self.change(group, |aggregate, state| aggregate.add(state, args)), call.span);
            }
        }
    }

    fn merge(&mut self, later: &dyn States, pairs: &mut dyn Iterator<Item = (u32, u32)>) {
        let later: &Self = (later as &dyn Any).downcast_ref().expect("both are states of one call");
        for (from, into) in pairs {
            self.change(into, |aggregate, state| aggregate.merge(state, &later.states[from as usize]));
        }
    }

    fn finish<'a>(&'a self, group: u32, call: Call<'_, 'a>, out: &mut Vec<Value<'a>>, estimate: &mut Option<Estimate>) {
        let (state, before) = (&self.states[group as usize], out.len());
        let finished = self.aggregate.finish(state, call.scope, out).inspect_err(|_: &Fault<'_>| out.truncate(before));
        call.scope.settle(finished, call.span);
        if let Some(bounds) = self.aggregate.estimate(state) {
            estimate.get_or_insert_with(|| bounds.clone()).widen(&bounds);
        }
    }

    fn merges_exactly(&self) -> bool {
        self.states.iter().all(A::merges_exactly)
    }

    fn bytes(&self) -> usize {
        size_of_val(&self.states[..]) + self.heap
    }

    fn duplicate(&self) -> Box<dyn States> {
        Box::new(self.clone())
    }

    fn empty(&self) -> Box<dyn States> {
        states(self.aggregate.clone())
    }

    fn save(&self) -> postcard::Result<Vec<u8>> {
        postcard::to_stdvec(&self.states)
    }

    fn load(&self, bytes: &[u8], groups: usize) -> Option<Box<dyn States>> {
        let states = postcard::from_bytes(bytes).ok().filter(|states: &Vec<A::State>| states.len() == groups)?;
        let heap = states.iter().map(A::heap_bytes).sum();
        Some(Box::new(Self { aggregate: self.aggregate.clone(), states, heap, saved: BTreeMap::new() }))
    }

    fn checkpoint(&mut self, groups: &[u32], is_afresh: bool, part: &mut Writer) {
        if is_afresh {
            self.saved.clear();
        }
        for &group in groups {
            let state = &self.states[group as usize];
            let later = self.saved.get(&group).and_then(|&entries| self.aggregate.after(state, entries));
            part.put(&(later.is_some(), later.as_ref().unwrap_or(state)));
            self.note_saved(group);
        }
    }

    fn restore(&mut self, groups: &[u32], part: &mut Reader<'_>) -> Result<()> {
        for &group in groups {
            let (is_later, read): (bool, A::State) = part.take()?;
            self.change(group, |aggregate, state| if is_later { aggregate.merge(state, &read) } else { *state = read });
            self.note_saved(group);
        }
        Ok(())
    }
}

impl Clone for Box<dyn States> {
    fn clone(&self) -> Self {
        self.duplicate()
    }
}
