//! An expression that the index tests, and the values of it that the index cannot speak for.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use querier_record::{Arena, Column, Kind, Value};

use super::Candidates;
use crate::error::contain;
use crate::expr::{Expr, Frame, Scanned, Scope, Selection};
use crate::{Micros, Query};

const KINDS: [Kind; 7] = [Kind::Bool, Kind::Int, Kind::Float, Kind::Digits, Kind::Time, Kind::List, Kind::Map];
/// Two more sorts of value, after those of `KINDS`.
const NUMBER_TEXT: usize = 7;
const OTHER_TEXT: usize = 8;

pub(super) struct Subject {
    expr: Expr,
    /// A query that has it, for its settings.
    owner: Query,
    queries: Vec<u32>,
    /// The sorts of value met so far, one bit each.
    met: AtomicU32,
    /// Whether its queries look at every record after all.
    unindexed: bool,
}

impl Subject {
    pub(super) fn new(expr: &Expr, owner: &Query) -> Self {
        Self { expr: expr.clone(), owner: owner.clone(), queries: Vec::new(), met: AtomicU32::new(0), unindexed: false }
    }

    pub(super) fn add(&mut self, query: u32) {
        if self.queries.last() != Some(&query) {
            self.queries.push(query);
        }
    }

    pub(super) fn give_up(&mut self) {
        self.unindexed = true;
    }

    /// Its value in every record. Rows that its queries must see whatever the index says are added to the candidates.
    pub(super) fn eval<'a>(
        &'a self,
        scanned: &Scanned<'a>,
        arena: &'a Arena,
        now: Micros,
        found: &mut Candidates,
    ) -> Column<'a> {
        let len = scanned.batch.len();
        let scope = Scope::new(arena, &self.owner.0.settings, now);
        let column = contain(|| Ok(self.expr.eval(&Frame::of_records(scanned), Selection::All(len), &scope)));
        let mut show = |row| self.queries.iter().for_each(|&query| found.doubt(query, row));
        let Some(column) = column.ok().filter(|_| scope.is_clean() && !self.unindexed) else {
            // Each query must meet the fault itself, or find that its filter never gets that far.
            (0..len).for_each(show);
            return Column::constant(Value::Null);
        };
        let first = |test: &dyn Fn(Value<'_>) -> bool| (0..len).find(|&row| test(column.get(row)));
        let met = self.met.load(Relaxed);
        // The first value of each sort goes to every query, so that one that cannot compare with it gives its notice.
        for sort in (0..=OTHER_TEXT).filter(|sort| met & 1 << sort == 0) {
            let row = match KINDS.get(sort) {
                Some(&kind) if column.kinds().has(kind) => first(&|value| value.kind() == kind),
                None if column.kinds().has(Kind::Text) && (sort == OTHER_TEXT || met & 1 << OTHER_TEXT == 0) => first(
                    &|value| matches!(value, Value::Text(text) if Value::spelt(text).is_some() == (sort == NUMBER_TEXT)),
                ),
                _ => None,
            };
            if let Some(row) = row {
                self.met.fetch_or(1 << sort, Relaxed);
                show(row);
            }
        }
        // A timestamp equals text that spells it, and a list or a map may hold what CONTAINS looks for.
        if [Kind::Time, Kind::List, Kind::Map].iter().any(|&kind| column.kinds().has(kind)) {
            (0..len)
                .filter(|&row| matches!(column.get(row), Value::Time(_) | Value::List(_) | Value::Map(_)))
                .for_each(show);
        }
        column
    }
}
