//! The groups of a query, each with the state of every aggregate.

mod checkpoint;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use querier_record::{Column, Kind, Value, codec, prefetch};
use querier_sql::Span;
use serde::{Deserialize, Serialize};

use self::checkpoint::Journal;
use super::States;
use crate::Estimate;
use crate::error::Result;
use crate::expr::Scope;
use crate::functions::Call;
use crate::keys::KeyTable;
use crate::partial;
use crate::rows::{Rows, Runs};

/// One call of an aggregate, and which columns of the incoming rows it reads.
pub(crate) struct GroupCall {
    pub(crate) args: Range<usize>,
    pub(crate) filter: Option<usize>,
    /// How many columns it generates, if it gives rows. Only the last call may.
    pub(crate) generates: Option<usize>,
    pub(crate) span: Span,
    /// The call as it is written.
    pub(crate) text: String,
}

/// Groups, numbered in the order in which they were first seen. With no keys there is always exactly one.
///
/// Rows come in as keys and then arguments, and go out as keys, aggregates and generated columns.
#[derive(Clone)]
pub(crate) struct Groups {
    width: usize,
    calls: Arc<[GroupCall]>,
    keys: KeyTable,
    /// The key as it was first seen, for groups keyed by a list or a map: the table has those sorted.
    shown: BTreeMap<u32, Vec<u8>>,
    shown_bytes: usize,
    states: Vec<Box<dyn States>>,
    journal: Journal,
}

#[derive(Serialize, Deserialize)]
struct Saved {
    keys: Runs,
    shown: BTreeMap<u32, Vec<u8>>,
    states: Vec<Vec<u8>>,
}

impl Groups {
    /// No groups yet, with this many keys.
    pub(crate) fn new(width: usize, calls: Arc<[GroupCall]>, states: Vec<Box<dyn States>>) -> Self {
        let (keys, shown, journal) = Default::default();
        let mut groups = Self { width, calls, keys, shown, shown_bytes: 0, states, journal };
        groups.grow();
        groups
    }

    /// Groups of the same query that have had no rows.
    pub(crate) fn empty(&self) -> Self {
        Self::new(self.width, Arc::clone(&self.calls), self.states.iter().map(|states| states.empty()).collect())
    }

    pub(crate) fn merges_exactly(&self) -> bool {
        self.states.iter().all(|states| states.merges_exactly())
    }

    /// How many keys a group has.
    pub(crate) fn width(&self) -> usize {
        self.width
    }

    pub(crate) fn len(&self) -> usize {
        if self.width == 0 { 1 } else { self.keys.len() }
    }

    pub(crate) fn bytes(&self) -> usize {
        let of_states: usize = self.states.iter().map(|states| states.bytes()).sum();
        self.keys.bytes() + self.shown_bytes + self.journal.bytes() + of_states
    }

    /// Adds rows, and gives the group of each.
    pub(crate) fn add<'a>(&mut self, rows: &Rows<'a>, scope: &Scope<'a>) -> Vec<u32> {
        let numbers = if self.width == 0 { vec![0; rows.len] } else { self.number(rows) };
        self.journal.mark(&numbers);
        for (states, call) in self.states.iter_mut().zip(&*self.calls) {
            let (args, filter) = (&rows.columns[call.args.clone()], call.filter.map(|filter| &rows.columns[filter]));
            states.add(&numbers, args, filter, Call { scope, span: call.span, len: rows.len });
        }
        numbers
    }

    /// Takes in groups made from later rows, and gives the number that each of them has here.
    pub(crate) fn merge(&mut self, later: &Self) -> Vec<u32> {
        let known = self.len() as u32;
        let number = |key| self.keys.number(key);
        let numbers = if self.width == 0 { vec![0] } else { later.keys.keys().iter().map(number).collect() };
        for (&group, shown) in later.shown.iter().filter(|&(&group, _)| numbers[group as usize] >= known) {
            self.show(numbers[group as usize], shown.clone());
        }
        self.grow();
        self.journal.mark(&numbers);
        for (states, later) in self.states.iter_mut().zip(&later.states) {
            states.merge(&**later, &mut (0..).zip(numbers.iter().copied()));
        }
        numbers
    }

    /// The rows of these groups, and the place in `groups` that each row comes from.
    pub(crate) fn rows<'a>(
        &'a self,
        groups: &[u32],
        scope: &Scope<'a>,
        estimates: &mut Vec<Estimate>,
    ) -> (Rows<'a>, Vec<u32>) {
        let key = |group: &u32| match self.shown.get(group) {
            _ if self.width == 0 => &[][..],
            Some(shown) => shown,
            None => self.keys.key(*group as usize),
        };
        let mut rows = Rows::decode(groups.iter().map(key), self.width);
        let mut places: Vec<u32> = (0..groups.len() as u32).collect();
        for (states, call) in self.states.iter().zip(&*self.calls) {
            let (mut values, mut estimate) = (Vec::with_capacity(groups.len()), None);
            places.clear();
            for (place, &group) in (0..).zip(groups) {
                states.finish(group, Call { scope, span: call.span, len: 1 }, &mut values, &mut estimate);
                match call.generates {
                    Some(width) => places.resize(values.len() / width, place),
                    None => {
                        places.push(place);
                        values.resize(places.len(), Value::Null);
                    }
                }
            }
            // A group's text lies wherever it was allocated, and is about to be written out.
            values.iter().filter_map(|value| value.borrowed()).for_each(prefetch);
            match call.generates {
                Some(width) => {
                    rows = rows.take(&places);
                    let column = |first| values.iter().skip(first).step_by(width).copied().collect::<Column<'_>>();
                    rows.columns.extend((0..width).map(column));
                }
                None => rows.columns.push(values.into()),
            }
            match (estimate, estimates.iter_mut().find(|known| known.of == call.text)) {
                (Some(estimate), Some(known)) => known.widen(&estimate),
                (Some(estimate), None) => estimates.push(Estimate { of: call.text.clone(), ..estimate }),
                (None, _) => {}
            }
        }
        (rows, places)
    }

    pub(crate) fn save(&self) -> Result<Vec<u8>> {
        let states =
            self.states.iter().map(|states| states.save()).collect::<Result<_, _>>().map_err(partial::damaged)?;
        let saved = Saved { keys: self.keys.keys().clone(), shown: self.shown.clone(), states };
        postcard::to_stdvec(&saved).map_err(partial::damaged)
    }

    /// The groups that [`Groups::save`] gave for the same query; `None` if the bytes are anything else.
    pub(crate) fn load(&self, bytes: &[u8]) -> Option<Self> {
        let saved: Saved = postcard::from_bytes(bytes).ok().filter(|saved: &Saved| saved.keys.is_valid(self.width))?;
        let mut groups = self.empty();
        let distinct = (0..).zip(saved.keys.iter()).all(|(number, key)| groups.keys.number(key) == number);
        let load = |(states, bytes): (&dyn States, &Vec<u8>)| states.load(bytes, groups.len());
        groups.states = self.states.iter().map(Box::as_ref).zip(&saved.states).map(load).collect::<Option<_>>()?;
        let within = saved.shown.keys().all(|&group| (group as usize) < groups.len());
        saved.shown.into_iter().for_each(|(group, shown)| groups.show(group, shown));
        (distinct && within && groups.states.len() == self.states.len()).then_some(groups)
    }

    fn number(&mut self, rows: &Rows<'_>) -> Vec<u32> {
        let (mut next, keys) = (self.len() as u32, &rows.columns[..self.width]);
        let numbers = rows.with_keys(self.width, |keys| self.keys.number_all(keys));
        if keys.iter().any(|column| column.kinds().has(Kind::Map) || column.kinds().has(Kind::List)) {
            for (row, &number) in numbers.iter().enumerate() {
                if number == next {
                    let mut shown = Vec::new();
                    keys.iter().map(|column| column.get(row)).for_each(|key| match key {
                        Value::List(_) | Value::Map(_) => codec::encode(&mut shown, key),
                        _ => codec::encode_key(&mut shown, key),
                    });
                    if shown != self.keys.key(number as usize) {
                        self.show(number, shown);
                    }
                    next += 1;
                }
            }
        }
        self.grow();
        numbers
    }

    fn show(&mut self, group: u32, shown: Vec<u8>) {
        self.shown_bytes += shown.capacity() + 64;
        self.shown.insert(group, shown);
    }

    fn grow(&mut self) {
        let groups = self.len();
        self.states.iter_mut().for_each(|states| states.grow(groups));
    }
}
