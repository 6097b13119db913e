//! The query index: for each record of a block, the queries whose filter it may pass.
//!
//! Equalities are looked up by hash, ranges in an interval tree, and substrings by one search for them all. Where those
//! are the whole filter, it is not run. Any other filter is run on the rows that they find.

mod bounds;
mod candidates;
mod equalities;
mod guard;
mod intervals;
mod subject;
mod substrings;

use foldhash::HashMap;
use querier_record::{Arena, Column, Kind};

pub(crate) use candidates::{Candidates, Found};
use equalities::Equalities;
pub(crate) use guard::Guard;
use guard::Test;
use intervals::Intervals;
use subject::Subject;
use substrings::Substrings;

use crate::expr::{Expr, Scanned};
use crate::{Micros, Query};

/// With fewer filters than this, running each is as quick as looking them up.
const FEWEST_WORTH_INDEXING: usize = 4;

/// Queries are known by their place in the list that the index was built from.
#[derive(Default)]
pub(crate) struct Index {
    subjects: Vec<Subject>,
    /// For each list of subjects, the queries that want each row of their values.
    equalities: Vec<(Vec<usize>, Equalities)>,
    ranges: Vec<(usize, Intervals)>,
    substrings: Vec<(usize, Substrings)>,
    /// Whether a record that the index finds for a query is known to pass its filter.
    sufficient: Vec<bool>,
    unguarded: Vec<u32>,
}

impl Index {
    /// An index of queries, each with the filter that its records meet first.
    pub(crate) fn new<'q>(queries: impl Iterator<Item = (Option<&'q Expr>, &'q Query)>) -> Self {
        let mut guards: Vec<_> = queries.map(|(filter, query)| (filter.and_then(Guard::of), query)).collect();
        if guards.iter().filter(|(guard, _)| guard.is_some()).count() < FEWEST_WORTH_INDEXING {
            guards.iter_mut().for_each(|(guard, _)| *guard = None);
        }
        let (mut index, mut known) = (Self::default(), HashMap::default());
        let mut equalities: HashMap<Vec<usize>, Equalities> = HashMap::default();
        let mut ranges: HashMap<usize, Vec<_>> = HashMap::default();
        let mut substrings: HashMap<usize, HashMap<&str, Vec<u32>>> = HashMap::default();
        for (number, (guard, query)) in (0..).zip(guards) {
            index.sufficient.push(guard.as_ref().is_some_and(|guard| guard.sufficient));
            index.unguarded.extend(guard.is_none().then_some(number));
            let mut place = |subject: &Expr| {
                let place = *known.entry(subject.identity).or_insert(index.subjects.len());
                index.subjects.extend((place == index.subjects.len()).then(|| Subject::new(subject, query)));
                index.subjects[place].add(number);
                place
            };
            for test in guard.into_iter().flat_map(|guard| guard.tests) {
                match test {
                    Test::Equal { subjects, rows } => {
                        let places: Vec<usize> = subjects.into_iter().map(&mut place).collect();
                        let mut order: Vec<usize> = (0..places.len()).collect();
                        order.sort_by_key(|&subject| places[subject]);
                        let table =
                            equalities.entry(order.iter().map(|&subject| places[subject]).collect()).or_default();
                        for row in rows {
                            table.insert(&order.iter().map(|&subject| row[subject]).collect::<Vec<_>>(), number);
                        }
                    }
                    Test::Range { subject, low, high } => {
                        ranges.entry(place(subject)).or_default().push((low, high, number))
                    }
                    Test::Contains { subject, text } => {
                        substrings.entry(place(subject)).or_default().entry(text).or_default().push(number)
                    }
                }
            }
        }
        index.equalities = equalities.into_iter().collect();
        index.ranges = ranges.into_iter().map(|(subject, ranges)| (subject, Intervals::new(&ranges))).collect();
        for (subject, texts) in substrings {
            match Substrings::new(texts) {
                Ok(search) => index.substrings.push((subject, search)),
                Err(_) => index.subjects[subject].give_up(),
            }
        }
        index
    }

    /// The queries that must look at every record.
    pub(crate) fn unguarded(&self) -> impl Iterator<Item = usize> {
        self.unguarded.iter().map(|&query| query as usize)
    }

    /// Starts on a block.
    pub(crate) fn start(&self, found: &mut Candidates) {
        found.start(self.sufficient.len());
    }

    /// Finds the rows that each of the other queries must look at, in the next part of the block.
    pub(crate) fn find<'a>(&'a self, scanned: &Scanned<'a>, arena: &'a Arena, now: Micros, found: &mut Candidates) {
        let len = scanned.batch.len();
        let columns: Vec<Column<'a>> =
            self.subjects.iter().map(|subject| subject.eval(scanned, arena, now, found)).collect();
        for (subjects, equalities) in &self.equalities {
            let columns: Vec<_> = subjects.iter().map(|&subject| &columns[subject]).collect();
            equalities.find(&columns, len, |query, row| found.add(query, row));
        }
        for (subject, intervals) in &self.ranges {
            intervals.find(&columns[*subject], len, |query, row| found.add(query, row));
        }
        for (subject, substrings) in
            self.substrings.iter().filter(|(subject, _)| columns[*subject].kinds().has(Kind::Text))
        {
            substrings.find(&columns[*subject], len, |query, row| found.add(query, row));
        }
        found.pass(len);
    }

    /// Ends the block.
    pub(crate) fn finish(&self, found: &mut Candidates) {
        found.finish(&self.sufficient);
    }
}
