//! Plans a query level by level, from the innermost out.

use std::sync::Arc;

use querier_record::{Path, Spelling};
use querier_sql::{Emit, Error, Item, Query, Select, SourceKind, Span, Window};

use super::compile::Names;
use super::{Plan, Source, StreamName};
use crate::Settings;
use crate::expr::{Expr, Kind, Layout};
use crate::operator::{Changes, Direction, Distinct, Group, Limit, Map, Novel, Operator, Sort, Step, Windowing, Write};

pub(super) type Result<T> = std::result::Result<T, Error>;

/// One column of a level's result. With no name it is a `*`, whose value is a map.
#[derive(Clone)]
pub(super) struct Output {
    pub(super) name: Option<String>,
    pub(super) value: Expr,
}

/// A level's result: the outputs of each item of its select list.
pub(super) type Outputs = Vec<Vec<Output>>;

pub(super) fn plan(query: &Query, text: &str, settings: &Settings) -> Result<Plan> {
    let mut planner = Planner {
        text,
        settings,
        stream: (StreamName::Default, Span::default()),
        paths: Vec::new(),
        head: None,
        operators: Vec::new(),
        steps: Vec::new(),
        variables: 0,
        window: None,
        windowing: None,
    };
    let select = &query.select;
    let (names, values): (Vec<_>, _) = planner.level(select)?.into_iter().flatten().map(|o| (o.name, o.value)).unzip();
    let row = Expr::new(Kind::Row(Arc::new(Layout::new(names.clone()))), values, Span::default());
    planner.cut(vec![row], 0);
    if select.emit == Emit::Changes && !select.order.is_empty() {
        planner.operators.push(Box::new(Novel::default()));
    }
    planner.operators.push(Box::new(Write));
    let Planner { stream: (stream, span), mut paths, head, operators, windowing, .. } = planner;
    let mut named = foldhash::HashSet::default();
    paths.retain(|(path, _)| named.insert(path.clone()));
    Ok(Plan {
        text: text.to_owned(),
        settings: settings.clone(),
        sources: head.map(|head| Source { stream, span, head, paths }).into_iter().collect(),
        operators,
        columns: names.into_iter().collect(),
        duration: query.duration,
        windowing,
        holds_rows: windowing.is_some() && select.emit == Emit::Final,
        answer: None,
    })
}

pub(super) struct Planner<'p> {
    pub(super) text: &'p str,
    pub(super) settings: &'p Settings,
    stream: (StreamName, Span),
    pub(super) paths: Vec<(Path, Span)>,
    /// The first map, once it is complete. Until then, expressions can read the record.
    pub(super) head: Option<Map>,
    operators: Vec<Box<dyn Operator>>,
    /// The map that is being built, and how many variables its frame has so far.
    steps: Vec<Step>,
    variables: usize,
    /// A window that is still to be placed, before the next operator.
    window: Option<querier_sql::Windowing>,
    windowing: Option<querier_sql::Windowing>,
}

impl Planner<'_> {
    fn level(&mut self, select: &Select) -> Result<Outputs> {
        let mut names = Names { inner: self.source(select)?, elements: Vec::new(), grouping: None };
        for view in &select.views {
            let value = self.compile(&view.value, &names, Spelling::Parsed)?;
            self.steps.push(Step::Explode { value, members: view.names.len() == 2, outer: view.outer });
            names.elements.extend(self.variables..self.variables + view.names.len());
            self.variables += view.names.len();
        }
        self.filter(select.filter.as_ref(), &names)?;
        match select.window {
            Some(Window::Processing(clause)) => (self.window, self.windowing) = (Some(clause), Some(clause)),
            Some(Window::Event { .. }) => return Err(Error::new("WINDOW is not supported", select.source.span)),
            None => {}
        }
        let ranks_changes = select.emit == Emit::Changes && !select.order.is_empty();
        if let Some(grouping) = &select.grouping {
            let (columns, groups) = self.grouping(grouping, &names)?;
            self.cut(columns, grouping.keys.len());
            self.operators.push(match select.emit {
                Emit::Final => Box::new(Group(groups)),
                Emit::Changes => Box::new(Changes::new(Group(groups), ranks_changes)),
            });
            self.variables = super::grouping::width(grouping);
            names = Names { inner: None, elements: Vec::new(), grouping: Some(grouping) };
            self.filter(select.having.as_ref(), &names)?;
        } else if ranks_changes {
            let error = Error::new("EMIT CHANGES can sort only groups", select.order[0].value.span);
            return Err(error.help("add GROUP BY, or leave out EMIT CHANGES to sort at the end"));
        }
        let outputs = select.items.iter().map(|item| self.item(item, select, &names)).collect::<Result<_>>()?;
        self.arrange(select, &names, outputs)
    }

    /// The outputs of the subquery, if the source is one.
    fn source(&mut self, select: &Select) -> Result<Option<Outputs>> {
        if let Some(join) = select.joins.first() {
            return Err(Error::new("JOIN is not supported", join.source.span));
        }
        let stream = match &select.source.kind {
            SourceKind::Default => StreamName::Default,
            SourceKind::Named(name) => StreamName::Named(name.clone()),
            SourceKind::Location(location) => StreamName::Location(location.clone()),
            SourceKind::Query(inner) => {
                let mut outputs = self.level(inner)?;
                if self.window.is_some() {
                    // The window counts the inner rows, whatever the outer level drops.
                    self.carry(Vec::new(), &mut outputs, Vec::new(), 0);
                }
                self.bind(&mut outputs);
                return Ok(Some(outputs));
            }
        };
        self.stream = (stream, select.source.span);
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
        if let Item::Column(name, value) = item {
            return Ok(vec![Output { name: Some(name.clone()), value: self.compile(value, names, Spelling::Kept)? }]);
        }
        let mut outputs = names.inner.as_ref().map_or_else(
            || {
                let record = Kind::Field(Path::new([""; 0]), Spelling::Kept);
                vec![Output { name: None, value: Expr::new(record, Vec::new(), Span::default()) }]
            },
            |inner| inner.concat(),
        );
        let defined = select.views.iter().flat_map(|view| view.names.iter().map(|name| (name, view.lateral)));
        for ((name, _), &variable) in defined.zip(&names.elements).filter(|((_, lateral), _)| *lateral) {
            outputs.push(Output { name: Some(name.clone()), value: Expr::variable(variable) });
        }
        Ok(outputs)
    }

    /// `DISTINCT`, `ORDER BY` and `LIMIT`.
    fn arrange(&mut self, select: &Select, names: &Names<'_>, mut outputs: Outputs) -> Result<Outputs> {
        let keys = select.order.iter().map(|key| self.compile(&key.value, names, Spelling::Parsed));
        let mut keys = keys.collect::<Result<Vec<_>>>()?;
        let width = outputs.iter().map(Vec::len).sum();
        if select.distinct {
            let count = keys.len();
            self.carry(Vec::new(), &mut outputs, keys, width);
            self.operators.push(Box::new(Distinct::new(width)));
            keys = (width..width + count).map(Expr::variable).collect();
        }
        if !keys.is_empty() {
            self.carry(keys, &mut outputs, Vec::new(), 0);
            let directions =
                select.order.iter().map(|key| Direction { descending: key.descending, nulls_first: key.nulls_first });
            let keep = select.limit.map(|limit| limit.saturating_add(select.offset));
            self.operators.push(Box::new(Sort::new(directions.collect(), self.variables, keep)));
        }
        if select.limit.is_some() || select.offset > 0 {
            if select.order.is_empty() && !select.distinct {
                self.carry(Vec::new(), &mut outputs, Vec::new(), 0);
            }
            self.operators.push(Box::new(Limit::new(select.offset, select.limit)));
        }
        Ok(outputs)
    }

    /// Ends the map with the outputs between some other columns. From here on, each output is a variable.
    fn carry(&mut self, mut columns: Vec<Expr>, outputs: &mut Outputs, after: Vec<Expr>, keys: usize) {
        for output in outputs.iter_mut().flatten() {
            columns.push(std::mem::replace(&mut output.value, Expr::variable(columns.len())));
        }
        columns.extend(after);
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
    fn cut(&mut self, outputs: Vec<Expr>, keys: usize) {
        self.variables = outputs.len();
        let map = Map { steps: std::mem::take(&mut self.steps), outputs, keys };
        match self.head {
            None => self.head = Some(map),
            Some(_) => self.operators.push(Box::new(Arc::new(map))),
        }
        if let Some(clause) = self.window.take() {
            self.operators.push(Box::new(Windowing::new(clause, self.variables)));
        }
    }
}
