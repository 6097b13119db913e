//! Plans a query level by level, from the innermost out.

use std::sync::Arc;

use querier_record::{Path, Spelling, Value};
use querier_sql::{Emit, Error, Item, Select, SourceKind, Span, Window};

use super::compile::Names;
use super::{Persistent, Role, Source, StreamName, tables};
use crate::Settings;
use crate::event::STAMP_WIDTH;
use crate::expr::{Expr, Kind};
use crate::operator::{Barrier, Blame, Direction, Distinct, Limit, Map, Novel, Operator, Sort, Step, Windowing};

pub(super) type Result<T> = std::result::Result<T, Error>;

/// One column of a level's result. With no name it is a `*`, whose value is a map.
#[derive(Clone)]
pub(super) struct Output {
    pub(super) name: Option<String>,
    pub(super) value: Expr,
}

/// A level's result: the outputs of each item of its select list.
pub(super) type Outputs = Vec<Vec<Output>>;

pub(super) struct Planner<'p> {
    pub(super) text: &'p str,
    pub(super) settings: &'p Settings,
    pub(super) sources: Vec<Source>,
    pub(super) operators: Vec<Box<dyn Operator>>,
    /// The stream whose head is the map that is being built, and the fields that it reads so far. While there is
    /// one, expressions can read the record.
    pub(super) reading: Option<(StreamName, Span)>,
    pub(super) paths: Vec<(Path, Span)>,
    /// The map that is being built, and how many variables its frame has so far.
    pub(super) steps: Vec<Step>,
    pub(super) variables: usize,
    /// The columns of a row's stamp in that map, until an operator drops it.
    pub(super) stamp: Option<Vec<Expr>>,
    /// The query's `WINDOWING`, and whether it is still to be placed, before the next operator.
    pub(super) windowing: Option<querier_sql::Windowing>,
    pub(super) is_window_due: bool,
    /// How many levels are being planned: 1 for the outermost.
    pub(super) depth: usize,
    pub(super) unrunnable: Option<Error>,
    pub(super) persistent: Option<&'p Persistent>,
    /// For a persistent table, what a row is written with in that map: its key, and its place if it is offered.
    pub(super) key: Vec<Expr>,
    /// Whether the rows of that map come straight from the joins, with their stamps.
    pub(super) takes_joined: bool,
}

impl<'p> Planner<'p> {
    pub(super) fn new(text: &'p str, settings: &'p Settings) -> Self {
        Self {
            text,
            settings,
            sources: Vec::new(),
            operators: Vec::new(),
            reading: None,
            paths: Vec::new(),
            steps: Vec::new(),
            variables: 0,
            stamp: None,
            windowing: None,
            is_window_due: false,
            depth: 0,
            unrunnable: None,
            persistent: None,
            key: Vec::new(),
            takes_joined: false,
        }
    }

    pub(super) fn level(&mut self, select: &Select) -> Result<Outputs> {
        // This is the recursion, so the work is in another function, and its frame stays small.
        tables::check(select, self.settings)?;
        self.depth += 1;
        let names = if select.joins.is_empty() {
            Names { select: Some(select), inner: self.source(&select.source)?, ..Names::default() }
        } else {
            Names { select: Some(select), joined: Some(self.joins(select)?), ..Names::default() }
        };
        let outputs = self.clauses(select, names);
        self.depth -= 1;
        outputs
    }

    #[inline(never)]
    fn clauses<'s>(&mut self, select: &'s Select, mut names: Names<'s>) -> Result<Outputs> {
        for view in &select.views {
            let value = self.compile(&view.value, &names, Spelling::Parsed)?;
            self.steps.push(Step::Explode { value, members: view.names.len() == 2, outer: view.outer });
            names.elements.extend(self.variables..self.variables + view.names.len());
            self.variables += view.names.len();
        }
        self.filter(select.filter.as_ref(), &names)?;
        names.joined.iter().for_each(|joined| self.push_down(select, joined));
        let event_window = match select.window {
            Some(Window::Event { shape, grace }) => Some((shape, grace)),
            Some(Window::Processing(clause)) => {
                // A join may have placed it already.
                self.is_window_due = self.windowing.replace(clause).is_none();
                None
            }
            None => None,
        };
        if let Some(grouping) = &select.grouping {
            let (columns, groups) = self.grouping(grouping, &names)?;
            if let Some(window) = event_window {
                self.event_window(select, window, columns, Some(groups))?;
            } else {
                self.whole_groups(select, columns, groups);
            }
            self.variables = super::grouping::width(grouping);
            self.find_key(grouping.keys.len(), event_window.is_some());
            names = Names { select: Some(select), grouping: Some(grouping), ..Names::default() };
            self.filter(select.having.as_ref(), &names)?;
        } else if let Some(key) = select.order.first().filter(|_| select.emit == Emit::Changes) {
            let error = Error::new("EMIT CHANGES can sort only groups", key.value.span);
            return Err(error.help("add GROUP BY, or leave out EMIT CHANGES to sort at the end"));
        }
        let mut outputs =
            select.items.iter().map(|item| self.item(item, select, &names)).collect::<Result<Outputs>>()?;
        let keys = select.order.iter().map(|key| self.compile(&key.value, &names, Spelling::Parsed));
        let mut keys = keys.collect::<Result<Vec<_>>>()?;
        if let Some(window) = event_window.filter(|_| select.grouping.is_none()) {
            let mut columns = Vec::new();
            outputs
                .iter_mut()
                .flatten()
                .map(|output| &mut output.value)
                .chain(&mut keys)
                .for_each(|value| value.hoist(&mut columns));
            self.event_window(select, window, columns, None)?;
        }
        self.arrange(select, keys, &mut outputs);
        Ok(outputs)
    }

    /// The outputs of the subquery, if the source is one.
    pub(super) fn source(&mut self, source: &querier_sql::Source) -> Result<Option<Outputs>> {
        let stream = match &source.kind {
            SourceKind::Default => StreamName::Default,
            SourceKind::Named(name) => StreamName::Named(name.clone()),
            SourceKind::Location(location) => StreamName::Location(location.clone()),
            SourceKind::Query(inner) => {
                let mut outputs = self.level(inner)?;
                if self.is_window_due {
                    // The window counts the inner rows, whatever the outer level drops.
                    self.carry(Vec::new(), &mut outputs, Vec::new(), 0);
                }
                self.bind(&mut outputs);
                return Ok(Some(outputs));
            }
        };
        // The source's clock fills in the rest.
        let mut stamp = vec![Expr::constant(Value::Null, source.span); STAMP_WIDTH];
        stamp[0] = Expr::new(Kind::Record, Vec::new(), source.span);
        (self.reading, self.stamp) = (Some((stream, source.span)), Some(stamp));
        Ok(None)
    }

    fn filter(&mut self, test: Option<&querier_sql::Expr>, names: &Names<'_>) -> Result<()> {
        if let Some(test) = test {
            let test = self.compile(test, names, Spelling::Parsed)?;
            self.steps.push(Step::Filter(test));
        }
        Ok(())
    }

    fn item(&mut self, item: &Item, select: &Select, names: &Names<'_>) -> Result<Vec<Output>> {
        let only = match item {
            Item::Star(only) => *only,
            Item::Column(name, value) => {
                return Ok(vec![Output {
                    name: Some(name.clone()),
                    value: self.compile(value, names, Spelling::Kept)?,
                }]);
            }
        };
        let mut outputs = names.joined.as_ref().map_or_else(|| Self::star(names), |joined| joined.star(only));
        let defined =
            select.views.iter().flat_map(|view| view.names.iter().map(|name| (name, view.lateral && only.is_none())));
        for ((name, _), &variable) in defined.zip(&names.elements).filter(|((_, is_shown), _)| *is_shown) {
            outputs.push(Output { name: Some(name.clone()), value: Expr::variable(variable) });
        }
        Ok(outputs)
    }

    /// All that one source has: its record, or its subquery's outputs.
    pub(super) fn star(names: &Names<'_>) -> Vec<Output> {
        let record = || Expr::new(Kind::Field(Path::new([""; 0]), Spelling::Kept), Vec::new(), Span::default());
        names.inner.as_ref().map_or_else(|| vec![Output { name: None, value: record() }], |inner| inner.concat())
    }

    /// `DISTINCT`, `ORDER BY` with these keys, and `LIMIT`.
    fn arrange(&mut self, select: &Select, mut keys: Vec<Expr>, outputs: &mut Outputs) {
        let width = outputs.iter().map(Vec::len).sum();
        let limit =
            (select.limit.is_some() || select.offset > 0).then(|| Box::new(Limit::new(select.offset, select.limit)));
        let (of_sorted, of_all) = if keys.is_empty() { (None, limit) } else { (limit, None) };
        if select.distinct {
            let count = keys.len();
            self.carry(Vec::new(), outputs, keys, width);
            self.operators.push(Box::new(Distinct::new(width)));
            keys = (width..width + count).map(Expr::variable).collect();
        }
        if !keys.is_empty() {
            self.carry(keys, outputs, Vec::new(), 0);
            let directions =
                select.order.iter().map(|key| Direction { descending: key.descending, nulls_first: key.nulls_first });
            let keep = select.limit.map(|limit| limit.saturating_add(select.offset));
            self.operators.push(Box::new(Sort::new(directions.collect(), self.variables, keep)));
            self.operators.extend(of_sorted.map(|limit| limit as _));
            self.operators.extend((select.emit == Emit::Changes).then(|| Box::new(Novel::default()) as _));
        }
        if matches!(select.window, Some(Window::Event { .. })) {
            self.operators.push(Box::new(Barrier));
        }
        if let Some(limit) = of_all {
            if !select.distinct {
                self.carry(Vec::new(), outputs, Vec::new(), 0);
            }
            self.operators.push(limit);
        }
    }

    /// Ends the map with the outputs between some other columns. From here on, each output is a variable.
    fn carry(&mut self, mut columns: Vec<Expr>, outputs: &mut Outputs, after: Vec<Expr>, keys: usize) {
        for output in outputs.iter_mut().flatten() {
            columns.push(std::mem::replace(&mut output.value, Expr::variable(columns.len())));
        }
        columns.extend(after);
        for part in &mut self.key {
            columns.push(std::mem::replace(part, Expr::variable(columns.len())));
        }
        self.cut(columns, keys);
    }

    /// Makes a variable of each output that takes any work, so that the outer level computes it once.
    fn bind(&mut self, outputs: &mut Outputs) {
        let mut values = Vec::new();
        for output in outputs
            .iter_mut()
            .flatten()
            .filter(|output| !output.value.args.is_empty() || output.value.identity.is_none())
        {
            if !matches!(output.value.kind, Kind::Variable(_)) {
                values.push(std::mem::replace(&mut output.value, Expr::variable(self.variables)));
                self.variables += 1;
            }
        }
        if !values.is_empty() {
            self.steps.push(Step::Let(values));
        }
    }

    /// Ends the map with these columns, which become the variables of the next.
    pub(super) fn cut(&mut self, outputs: Vec<Expr>, keys: usize) {
        (self.variables, self.stamp) = (outputs.len(), None);
        let map = Map { steps: std::mem::take(&mut self.steps), outputs, keys };
        if let Some((stream, span)) = self.reading.take() {
            let (mut paths, mut named) = (std::mem::take(&mut self.paths), foldhash::HashSet::default());
            paths.retain(|(path, _)| named.insert(path.clone()));
            let (role, is_table) = (Role::Plain, self.settings.of_stream(&stream).table.is_some());
            self.sources.push(Source { stream, span, head: map, paths, role, time: None, entry: 0, is_table });
        } else {
            let map = Arc::new(map);
            if std::mem::take(&mut self.takes_joined) {
                self.blame(Blame::Map(Arc::clone(&map)));
            }
            self.operators.push(Box::new(map));
        }
        if let Some(clause) = self.windowing.filter(|_| std::mem::take(&mut self.is_window_due)) {
            self.operators.push(Box::new(Windowing::new(clause, self.variables)));
        }
    }
}
