//! Plans the sources and joins of a level.

use std::sync::Arc;

use querier_record::{Spelling, Value, json};
use querier_sql::{Comparison, Error, Item, JoinKind, Op, Pseudo, Select, Shape, Span, Unit, Window};

use super::Role;
use super::compile::Names;
use super::level::{Output, Planner, Result};
use crate::Extent;
use crate::event::STAMP_WIDTH;
use crate::expr::{Expr, Kind, Layout};
use crate::functions::kernel;
use crate::notice::Fault;
use crate::operator::{Grid, Join, JoinPlan, Reach, Windowing};

/// Something that a level reads of one source.
#[derive(Clone, PartialEq)]
pub(super) enum Need {
    Field(Vec<String>),
    Pseudo(Pseudo),
    Record,
}

/// The columns of a level's joined rows: the source's number, what is needed of each source in turn, and the stamp.
#[derive(Clone)]
pub(super) struct Joined {
    /// Each need with its source, its place in the query, and whether the query named the source.
    needs: Vec<(usize, Need, Span, bool)>,
    names: Vec<Option<String>>,
    /// How many sources a bare name may mean.
    visible: usize,
}

impl Joined {
    fn of(select: &Select) -> Self {
        let names: Vec<_> = sources(select).map(|source| source.name.clone()).collect();
        let mut joined = Self { needs: Vec::new(), visible: names.len(), names };
        let grouping = select.grouping.iter().flat_map(|grouping| {
            let aggregates = grouping.aggregates.iter().flat_map(|call| call.args.iter().chain(&call.filter));
            grouping
                .keys
                .iter()
                .chain(aggregates)
                .chain(grouping.generator.iter().flat_map(|call| call.args.iter().chain(&call.filter)))
        });
        let mut open: Vec<&querier_sql::Expr> =
            grouping.chain(&select.filter).chain(select.joins.iter().map(|join| &join.on)).collect();
        open.extend(select.views.iter().map(|view| &view.value).chain(select.order.iter().map(|key| &key.value)));
        for item in &select.items {
            match item {
                Item::Star(source) => joined.need(*source, &Need::Record, Span::default()),
                Item::Column(_, value) => open.push(value),
            }
        }
        while let Some(expr) = open.pop() {
            open.extend(&expr.args);
            if let Some((source, need)) = Need::of(&expr.op) {
                joined.need(source, &need, expr.span);
            }
        }
        joined.needs.sort_by_key(|&(source, _, span, _)| (source, span.start));
        joined
    }

    /// The value from the source that is named, or else from the first that has it.
    pub(super) fn read(&self, source: Option<usize>, need: &Need, span: Span) -> Expr {
        let is_it = |&(_, (of, what, ..)): &(usize, &(usize, Need, Span, bool))| {
            what == need && source.map_or(*of < self.visible, |source| source == *of)
        };
        let mut columns: Vec<Expr> =
            (1..).zip(&self.needs).filter(is_it).map(|(column, _)| Expr { span, ..Expr::variable(column) }).collect();
        if columns.len() == 1 {
            return columns.swap_remove(0);
        }
        let first = kernel(|columns, call| {
            call.each(columns, |args| Ok(args.all().find(|value| *value != Value::Missing).unwrap_or(Value::Missing)))
        });
        Expr::new(Kind::Call { name: "first present".into(), kernel: first, volatile: false }, columns, span)
    }

    /// `*` or `alias.*`: each source's fields, as `alias.field`.
    pub(super) fn star(&self, only: Option<usize>) -> Vec<Output> {
        let of = |source: usize| {
            let prefix = self.names[source].as_ref().map(|name| format!("{name}.")).unwrap_or_default();
            let rename = kernel(move |columns, call| {
                call.each(columns, |args| {
                    let Value::Map(record) = args.any(0) else { return Err(Fault::Null) };
                    let arena = args.arena();
                    let member = |(key, raw): (&str, _)| {
                        (&*arena.alloc_str(&[&prefix, key].concat()), json::read(raw, Spelling::Kept, arena))
                    };
                    args.scope.reserve(2 * record.len())?;
                    Ok(json::map(json::members(record, arena).into_iter().map(member), arena))
                })
            });
            let record = self.read(Some(source), &Need::Record, Span::default());
            Output {
                name: None,
                value: Expr::new(
                    Kind::Call { name: "*".into(), kernel: rename, volatile: false },
                    vec![record],
                    Span::default(),
                ),
            }
        };
        (0..self.names.len()).filter(|&source| only.is_none_or(|only| only == source)).map(of).collect()
    }

    fn need(&mut self, named: Option<usize>, need: &Need, span: Span) {
        for source in named.map_or(0..self.names.len(), |source| source..source + 1) {
            match self.needs.iter_mut().find(|known| known.0 == source && known.1 == *need) {
                Some(known) if named.is_some() => (known.2, known.3) = (span, true),
                Some(_) => {}
                None => self.needs.push((source, need.clone(), span, named.is_some())),
            }
        }
    }

    /// The first column of a source.
    fn start(&self, source: usize) -> usize {
        1 + self.needs.partition_point(|need| need.0 < source)
    }
}

impl Need {
    pub(super) fn of(op: &Op) -> Option<(Option<usize>, Self)> {
        match op {
            Op::Field { source, path } => Some((*source, Self::Field(path.clone()))),
            Op::Pseudo(Pseudo::WindowStart | Pseudo::WindowEnd, _) => None,
            Op::Pseudo(pseudo, source) => Some((*source, Self::Pseudo(*pseudo))),
            _ => None,
        }
    }
}

fn sources(select: &Select) -> impl Iterator<Item = &querier_sql::Source> {
    [&select.source].into_iter().chain(select.joins.iter().map(|join| &join.source))
}

impl Planner<'_> {
    /// Adds a level's sources and joins. The joined rows' columns are then the variables.
    pub(super) fn joins(&mut self, select: &Select) -> Result<Joined> {
        let joined = Joined::of(select);
        for (number, source) in sources(select).enumerate() {
            self.joined_source(number, source, &joined)?;
        }
        let width = joined.start(usize::MAX) + STAMP_WIDTH;
        let mut joins = Vec::new();
        for (source, join) in (1..).zip(&select.joins) {
            let names = Names { joined: Some(Joined { visible: source + 1, ..joined.clone() }), ..Names::default() };
            let (reach, is_lookup) = self.reach(select, source, join)?;
            joins.push(JoinPlan {
                source,
                width,
                columns: [1..joined.start(source), joined.start(source)..joined.start(source + 1)],
                keys: self.keys(&join.on, source, &names)?,
                condition: self.compile(&join.on, &names, Spelling::Parsed)?,
                reach,
                is_outer: [JoinKind::Left, JoinKind::Right]
                    .map(|kind| join.kind == kind || join.kind == JoinKind::Full),
                is_lookup,
            });
        }
        if let Some(Window::Processing(clause)) = select.window
            && joins.iter().any(|join| matches!(join.reach, Reach::Whole) && join.is_lookup == [false; 2])
        {
            self.window_before_joins(select, clause, width)?;
        }
        self.operators.extend(joins.into_iter().map(|join| Box::new(Join::new(join)) as _));
        (self.variables, self.stamp) = (width, Some((width - STAMP_WIDTH..width).map(Expr::variable).collect()));
        Ok(joined)
    }

    /// Adds a source whose head gives rows of the joined layout.
    fn joined_source(&mut self, number: usize, source: &querier_sql::Source, joined: &Joined) -> Result<()> {
        let mut apart = Planner::new(self.text, self.settings);
        let names = Names { inner: apart.source(source)?, ..Names::default() };
        let Some(stamp) = apart.stamp.take().filter(|_| apart.reading.is_some()) else {
            let error = Error::new("a subquery in a join can only filter, explode and compute columns", source.span);
            return Err(error.help("join first, and group, sort or limit the joined rows"));
        };
        let mut columns = vec![Expr::constant(Value::Int(number as i64), source.span)];
        for (of, need, span, is_named) in &joined.needs {
            let missing = Expr::constant(Value::Missing, *span);
            let column = match need {
                _ if *of != number => Ok(missing.clone()),
                Need::Field(keys) => apart.field(keys, *span, &names, Spelling::Kept),
                Need::Pseudo(pseudo) => apart.pseudo(*pseudo, *span),
                Need::Record => {
                    let (names, values) =
                        Planner::star(&names).into_iter().map(|output| (output.name, output.value)).unzip();
                    Ok(Expr::new(Kind::Row(Arc::new(Layout::new(names))), values, *span))
                }
            };
            columns.push(if *is_named { column? } else { column.unwrap_or(missing) });
        }
        columns.extend(stamp);
        apart.cut(columns, 0);
        self.sources.append(&mut apart.sources);
        Ok(())
    }

    /// A join's kind of time, and which of its sides are lookups. It gives the sources their roles.
    fn reach(&mut self, select: &Select, right: usize, join: &querier_sql::Join) -> Result<(Reach, [bool; 2])> {
        let extent = |source: usize| self.settings.of_stream(&self.sources[source].stream).extent;
        let (left, is_open) =
            ((0..right).map(extent).min().unwrap_or_default(), join.within.is_none() && select.window.is_none());
        let is_lookup = match (left, extent(right)) {
            (_, Extent::Table) => [false, true],
            (Extent::Table, _) => [true, false],
            (_, Extent::Ends | Extent::File) if is_open => [false, true],
            (Extent::Ends | Extent::File, _) if is_open => [true, false],
            _ => [false; 2],
        };
        let (reach, grace) = match (join.within, select.window) {
            _ if is_lookup != [false; 2] => {
                let lookups = if is_lookup[0] { 0..right } else { right..right + 1 };
                self.sources[lookups].iter_mut().for_each(|source| source.role = Role::Lookup);
                return Ok((Reach::Whole, is_lookup));
            }
            (Some(within), _) => (Reach::Within([within.after, within.before].map(crate::length)), within.grace),
            (None, Some(Window::Event { shape: Shape::Hopping { size, advance }, grace })) => {
                (Reach::Window(Grid::new(size, advance, &self.settings.zone)), grace)
            }
            (None, Some(Window::Event { shape: Shape::Session(_), .. })) => {
                return Err(
                    Error::new("streams cannot be joined by session", join.source.span).help("add WITHIN to the join")
                );
            }
            (None, window) => {
                let error = Error::new("a join of two endless streams needs WITHIN or a window", join.source.span);
                let help = "write WITHIN 10 MINUTES before ON, add a WINDOW, or declare one input a table with --table";
                self.unrunnable = self.unrunnable.take().or(window.is_none().then(|| error.help(help)));
                return Ok((Reach::Whole, is_lookup));
            }
        };
        let of_window = if let Some(Window::Event { grace, .. }) = select.window { grace } else { None };
        self.time_sources(0..right + 1, grace.or(of_window));
        Ok((reach, is_lookup))
    }

    /// The left and the right sides of each equality that compares the two.
    fn keys(&mut self, on: &querier_sql::Expr, right: usize, names: &Names<'_>) -> Result<[Vec<Expr>; 2]> {
        /// The first and the last source that an expression may read.
        fn reads(expr: &querier_sql::Expr) -> (usize, usize) {
            let own = Need::of(&expr.op)
                .map_or((usize::MAX, 0), |(source, _)| source.map_or((0, usize::MAX), |source| (source, source)));
            expr.args.iter().map(reads).fold(own, |(first, last), (low, high)| (first.min(low), last.max(high)))
        }
        let mut keys = [Vec::new(), Vec::new()];
        for term in if on.op == Op::And { &on.args[..] } else { std::slice::from_ref(on) } {
            let (Op::Compare(Comparison::Equal), [a, b]) = (&term.op, &term.args[..]) else { continue };
            if let Some(sides) =
                [[a, b], [b, a]].into_iter().find(|[a, b]| reads(a).1 < right && reads(b) == (right, right))
            {
                for (keys, side) in keys.iter_mut().zip(sides) {
                    keys.push(self.compile(side, names, Spelling::Parsed)?);
                }
            }
        }
        Ok(keys)
    }

    /// Storm's way: `WINDOWING` cuts the records of all the streams together, and each window is joined afresh.
    fn window_before_joins(&mut self, select: &Select, clause: querier_sql::Windowing, width: usize) -> Result<()> {
        if let Some(join) = select.joins.iter().find(|join| join.within.is_some() || clause.holds.is_none()) {
            let error =
                Error::new("a join by WINDOWING cannot have ALL, or stand beside a join with WITHIN", join.source.span);
            return Err(error.help("give every join of streams a WITHIN, or use WINDOW"));
        }
        self.windowing = Some(clause);
        self.operators.push(Box::new(Windowing::new(clause, width)));
        let has_time = |source: &super::Source| {
            source.role == Role::Lookup || self.settings.of_stream(&source.stream).timestamp.is_some()
        };
        let aligns = clause.unit == Unit::Records && self.sources.iter().all(has_time);
        for number in 0..self.sources.len() {
            match self.sources[number].role {
                Role::Lookup => self.sources[number].entry = 1,
                _ if aligns => self.give_time(number, Role::Windowed { aligns }),
                _ => self.sources[number].role = Role::Windowed { aligns },
            }
        }
        Ok(())
    }
}
