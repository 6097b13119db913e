//! Evaluation. A branch, or the right side of `AND` or `OR`, runs only on the rows that reach it.

use querier_record::{Column, Number, Value, json};
use querier_sql::{Comparison, Pseudo};

use super::frame::Computed;
use super::{Expr, Frame, Kind, Scope, Selection, compare};
use crate::functions::Call;
use crate::notice::{Fault, Outcome};

impl Expr {
    /// The value in each selected row.
    pub(crate) fn eval<'a>(&'a self, frame: &Frame<'_, 'a>, rows: Selection<'_>, scope: &Scope<'a>) -> Column<'a> {
        if let Kind::Constant(value) = &self.kind {
            return Column::constant(value.get());
        }
        self.shared(frame, rows, scope).unwrap_or_else(|| self.compute(frame, rows, scope))
    }

    /// The selected rows in which it is true.
    pub(crate) fn select<'a>(&'a self, frame: &Frame<'_, 'a>, rows: Selection<'_>, scope: &Scope<'a>) -> Vec<u32> {
        match (&self.kind, &self.args[..]) {
            (Kind::And, [first, rest @ ..]) => rest.iter().fold(first.select(frame, rows, scope), |kept, next| {
                if kept.is_empty() { kept } else { next.select(frame, Selection::Some(&kept), scope) }
            }),
            _ => {
                let column = self.eval(frame, rows, scope);
                rows.keep(|place| self.truth(column.get(place), scope) == Some(true))
            }
        }
    }

    /// The column from the block's store, where it is worth keeping there: it is computed for the whole block
    /// once the queries have asked for that many rows of it.
    fn shared<'a>(&'a self, frame: &Frame<'_, 'a>, rows: Selection<'_>, scope: &Scope<'a>) -> Option<Column<'a>> {
        let (scanned, identity) = (frame.scanned.filter(|_| frame.records.is_none())?, self.identity?);
        if !matches!(self.kind, Kind::Field(..)) && !scanned.shared.contains(&identity) {
            return None;
        }
        let all = scanned.batch.len();
        match scanned.computed.borrow_mut().entry(identity).or_insert(Computed::Partly(0)) {
            Computed::Whole(column) => return Some(rows.of(column)),
            Computed::Unshareable => return None,
            Computed::Partly(asked) => {
                // A field costs several times as much in scattered rows, each of which misses the cache.
                *asked += rows.len() * if matches!(self.kind, Kind::Field(..)) && *asked > 0 { 8 } else { 1 };
                if *asked < all {
                    return None;
                }
            }
        }
        let apart = Scope::new(scope.arena, scope.settings, scope.now);
        let whole = self.compute(frame, Selection::All(all), &apart).shared(scope.arena);
        let selected = apart.is_clean().then(|| rows.of(&whole));
        let computed = if apart.is_clean() { Computed::Whole(whole) } else { Computed::Unshareable };
        scanned.computed.borrow_mut().insert(identity, computed);
        selected
    }

    fn compute<'a>(&'a self, frame: &Frame<'_, 'a>, rows: Selection<'_>, scope: &Scope<'a>) -> Column<'a> {
        let arg = |index: usize| self.args[index].eval(frame, rows, scope);
        let call = Call { scope, span: self.span, len: rows.len() };
        match &self.kind {
            Kind::Constant(value) => Column::constant(value.get()),
            Kind::Variable(index) => rows.of(&frame.variables[*index]),
            Kind::Pseudo(Pseudo::WindowStart) => Column::constant(Value::Time(scope.window.0)),
            Kind::Pseudo(Pseudo::WindowEnd) => Column::constant(Value::Time(scope.window.1)),
            Kind::Record => rows.rows().map(|row| Value::Int(frame.record(row as usize) as i64)).collect(),
            Kind::Field(..) | Kind::Pseudo(_) => self.read(frame, rows, scope),
            Kind::Lookup(path, spelling) => arg(0).map(|value| match value {
                Value::Map(map) => json::read(json::lookup(map, path).unwrap_or_default(), *spelling, scope.arena),
                _ => Value::Missing,
            }),
            Kind::And => self.connect(false, frame, rows, scope),
            Kind::Or => self.connect(true, frame, rows, scope),
            Kind::Case { operand } => self.choose(*operand, frame, rows, scope),
            Kind::Coalesce => self.coalesce(frame, rows, scope),
            Kind::Compare(comparison) => compare::columns(*comparison, &arg(0), &arg(1), call),
            Kind::In(set) => {
                arg(0).map(|value| call.settle(set.contains(value, &scope.settings.zone).map(Value::Bool)))
            }
            Kind::Row(layout) => layout.render(&self.arguments(frame, rows, scope), call),
            Kind::Call { kernel, .. } => kernel(&self.arguments(frame, rows, scope), call),
        }
    }

    fn arguments<'a>(&'a self, frame: &Frame<'_, 'a>, rows: Selection<'_>, scope: &Scope<'a>) -> Vec<Column<'a>> {
        self.args.iter().map(|arg| arg.eval(frame, rows, scope)).collect()
    }

    /// A field or a pseudo-column.
    fn read<'a>(&self, frame: &Frame<'_, 'a>, rows: Selection<'_>, scope: &Scope<'a>) -> Column<'a> {
        let records = rows.rows().map(|row| frame.record(row as usize));
        match (&self.kind, frame.scanned) {
            (Kind::Field(path, spelling), Some(scanned)) => match scanned.batch.field(path) {
                field if field.is_unknown() => Column::constant(Value::Missing),
                field if frame.records.is_none() && matches!(rows, Selection::All(_)) => {
                    field.read_all(rows.len(), *spelling, scope.arena)
                }
                field => field.read(records, *spelling, scope.arena),
            },
            (Kind::Pseudo(pseudo), Some(scanned)) => records
                .map(|record| match scanned.origin.pseudo(*pseudo, scanned.batch.line(record), scope.arena) {
                    Value::Null if *pseudo == Pseudo::Time => Value::Time(scope.now),
                    value => value,
                })
                .collect(),
            _ => Column::constant(Value::Missing),
        }
    }

    /// `OR` if true decides it, `AND` if false does.
    fn connect<'a>(
        &'a self,
        decides: bool,
        frame: &Frame<'_, 'a>,
        rows: Selection<'_>,
        scope: &Scope<'a>,
    ) -> Column<'a> {
        let mut open = Open::new(rows, Value::Bool(!decides));
        for arg in &self.args {
            let Some(column) = open.eval(arg, frame, scope) else { break };
            open.close(|place, value| match arg.truth(column.get(place), scope) {
                Some(truth) if truth != decides => false,
                truth => {
                    *value = truth.into();
                    truth.is_some()
                }
            });
        }
        open.values.into()
    }

    fn coalesce<'a>(&'a self, frame: &Frame<'_, 'a>, rows: Selection<'_>, scope: &Scope<'a>) -> Column<'a> {
        let mut open = Open::new(rows, Value::Null);
        for arg in &self.args {
            let Some(column) = open.eval(arg, frame, scope) else { break };
            open.close(|place, value| {
                let found = !column.get(place).is_null();
                *value = if found { column.get(place) } else { Value::Null };
                found
            });
        }
        open.values.into()
    }

    fn choose<'a>(
        &'a self,
        operand: bool,
        frame: &Frame<'_, 'a>,
        rows: Selection<'_>,
        scope: &Scope<'a>,
    ) -> Column<'a> {
        let mut open = Open::new(rows, Value::Null);
        let subject = operand.then(|| self.args[0].eval(frame, rows, scope));
        for arm in self.args[usize::from(operand)..].chunks(2) {
            let mut taken = vec![true; open.rows.len()];
            if let [when, _] = arm {
                let Some(mut test) = open.eval(when, frame, scope) else { break };
                if let Some(subject) = &subject {
                    let call = Call { scope, span: self.span, len: taken.len() };
                    test = compare::columns(Comparison::Equal, &subject.take(&open.places), &test, call);
                }
                (0..taken.len()).for_each(|place| taken[place] = when.truth(test.get(place), scope) == Some(true));
            }
            let chosen = Selection::Some(&open.rows).keep(|place| taken[place]);
            if let Some(then) = arm.last().filter(|_| !chosen.is_empty()) {
                let (column, mut next) = (then.eval(frame, Selection::Some(&chosen), scope), 0);
                open.close(|place, value| {
                    if taken[place] {
                        (*value, next) = (column.get(next), next + 1);
                    }
                    taken[place]
                });
            }
        }
        open.values.into()
    }

    #[inline]
    fn truth(&self, value: Value<'_>, scope: &Scope<'_>) -> Option<bool> {
        match value {
            Value::Bool(truth) => Some(truth),
            _ => scope.settle(truth(value).map(Some), self.span),
        }
    }
}

/// The value as a boolean: a number is true unless it is 0.
#[inline]
pub(crate) fn truth(value: Value<'_>) -> Outcome<'_, bool> {
    match value {
        Value::Bool(truth) => Ok(truth),
        Value::Int(_) | Value::Float(_) | Value::Digits(_) => {
            Ok(value.number().is_some_and(|number| number.compare(Number::Int(0)).is_ne()))
        }
        _ => Err(Fault::not("a boolean", value)),
    }
}

/// A result that is decided for more rows with each argument.
struct Open<'a> {
    values: Vec<Value<'a>>,
    /// The frame's rows that are still undecided, and their places in `values`.
    rows: Vec<u32>,
    places: Vec<u32>,
}

impl<'a> Open<'a> {
    fn new(rows: Selection<'_>, otherwise: Value<'a>) -> Self {
        Self {
            values: vec![otherwise; rows.len()],
            rows: rows.rows().collect(),
            places: (0..rows.len() as u32).collect(),
        }
    }

    /// The expression's value in the undecided rows, if there are any.
    fn eval(&self, expr: &'a Expr, frame: &Frame<'_, 'a>, scope: &Scope<'a>) -> Option<Column<'a>> {
        (!self.rows.is_empty()).then(|| expr.eval(frame, Selection::Some(&self.rows), scope))
    }

    /// Lets the function set the value of each undecided row, and say whether that decides it.
    #[inline]
    fn close(&mut self, mut decide: impl FnMut(usize, &mut Value<'a>) -> bool) {
        let mut count = 0;
        for index in 0..self.rows.len() {
            let place = self.places[index];
            (self.rows[count], self.places[count]) = (self.rows[index], place);
            count += usize::from(!decide(index, &mut self.values[place as usize]));
        }
        self.rows.truncate(count);
        self.places.truncate(count);
    }
}
