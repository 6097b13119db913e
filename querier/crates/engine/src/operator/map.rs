//! The work on rows that needs no state: filters, `EXPLODE`, and computing columns.

use std::sync::Arc;

use querier_record::{Arena, Column, Spelling, Value, json};

use super::{Chain, Operator, Run};
use crate::error::Result;
use crate::expr::{Expr, Frame, Scope, Selection};
use crate::keys::Keys;
use crate::notice::{Fault, Outcome};
use crate::rows::Rows;

/// Some steps, and then the columns to hand on.
pub(crate) struct Map {
    pub(crate) steps: Vec<Step>,
    pub(crate) outputs: Vec<Expr>,
    /// How many leading outputs the next operator takes as keys.
    pub(crate) keys: usize,
}

pub(crate) enum Step {
    /// Keeps the rows where it is true.
    Filter(Expr),
    /// Adds a variable for each.
    Let(Vec<Expr>),
    /// Gives a row for each element of a list, with one more variable, or for each member of a map, with two.
    Explode { value: Expr, members: bool, outer: bool },
}

impl Map {
    /// What the selected rows give, from the step with this index on.
    pub(crate) fn apply<'a>(
        &'a self,
        first: usize,
        mut frame: Frame<'_, 'a>,
        rows: Selection<'_>,
        scope: &Scope<'a>,
    ) -> Rows<'a> {
        let mut kept;
        let mut rows = rows;
        for step in &self.steps[first..] {
            match step {
                Step::Filter(test) => {
                    kept = test.select(&frame, rows, scope);
                    rows = Selection::Some(&kept);
                }
                Step::Let(values) => {
                    let columns: Vec<_> = values.iter().map(|value| value.eval(&frame, rows, scope)).collect();
                    if let Selection::Some(kept) = rows {
                        frame = frame.take(kept);
                    }
                    frame.variables.extend(columns);
                    rows = Selection::All(rows.len());
                }
                Step::Explode { value, members, outer } => {
                    let (parents, columns) = explode(value, *members, *outer, &frame, rows, scope);
                    frame = frame.take(&parents);
                    frame.variables.extend(columns);
                    rows = Selection::All(parents.len());
                }
            }
            if rows.len() == 0 {
                return Rows::new(0, Vec::new());
            }
        }
        let columns: Vec<_> = self.outputs.iter().map(|output| output.eval(&frame, rows, scope)).collect();
        let keys = (self.keys > 0).then(|| Keys::new(&columns[..self.keys], rows.len()));
        Rows { len: rows.len(), columns, keys }
    }

    /// The filter that every record meets first, if there is one.
    pub(crate) fn first_filter(&self) -> Option<&Expr> {
        match self.steps.first() {
            Some(Step::Filter(test)) => Some(test),
            _ => None,
        }
    }

    pub(crate) fn expressions(&self) -> impl Iterator<Item = &Expr> {
        let of_steps = self.steps.iter().flat_map(|step| match step {
            Step::Filter(value) | Step::Explode { value, .. } => std::slice::from_ref(value),
            Step::Let(values) => values,
        });
        of_steps.chain(&self.outputs)
    }
}

impl Operator for Arc<Map> {
    fn push(&mut self, rows: &Rows<'_>, mut next: Chain<'_>, run: &mut Run<'_>) -> Result<()> {
        let (arena, frame) = (Arena::new(), Frame::of_columns(rows.columns.iter().map(Column::view).collect()));
        let mapped = run.scoped(&arena, |scope, _| self.apply(0, frame, Selection::All(rows.len), scope))?;
        next.push(&mapped, run)
    }
}

/// The frame's row behind each new row, and the new columns.
fn explode<'a>(
    value: &'a Expr,
    members: bool,
    outer: bool,
    frame: &Frame<'_, 'a>,
    rows: Selection<'_>,
    scope: &Scope<'a>,
) -> (Vec<u32>, Vec<Column<'a>>) {
    let containers = value.eval(frame, rows, scope);
    let (mut parents, mut keys, mut values) = (Vec::new(), Vec::new(), Vec::new());
    // A row costs its variables, and about as much again for what is computed from it.
    let row_bytes = 2 * (frame.variables.len() + 3) * size_of::<Value<'_>>();
    for (place, row) in rows.rows().enumerate() {
        let parts = scope.settle(parts(containers.get(place), members, scope.arena), value.span);
        if scope.reserve(parts.len() * row_bytes).is_err() {
            return Default::default();
        }
        let nothing = (outer && parts.is_empty()).then_some((Value::Null, "null"));
        for (key, raw) in parts.into_iter().chain(nothing) {
            parents.push(row);
            keys.extend(members.then_some(key));
            values.push(json::read(raw, Spelling::Kept, scope.arena));
        }
    }
    (parents, members.then(|| keys.into()).into_iter().chain([values.into()]).collect())
}

fn parts<'a>(container: Value<'a>, members: bool, arena: &'a Arena) -> Outcome<'a, Vec<(Value<'a>, &'a str)>> {
    match (container, members) {
        (Value::List(list), false) => Ok(json::elements(list).map(|raw| (Value::Null, raw)).collect()),
        (Value::Map(map), true) => {
            Ok(json::members(map, arena).into_iter().map(|(key, raw)| (Value::Text(key), raw)).collect())
        }
        (_, false) => Err(Fault::not("a list (a map needs two names)", container)),
        (_, true) => Err(Fault::not("a map (a list needs one name)", container)),
    }
}
