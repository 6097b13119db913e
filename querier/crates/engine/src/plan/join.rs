//! Plans the sources and joins of a level.

use std::sync::Arc;

use querier_record::{Spelling, Value};
use querier_sql::{Comparison, Error, JoinKind, Op, Select, Shape, Unit, Window};

use super::Role;
use super::compile::Names;
use super::joined::{Joined, Need, Needed, sources};
use super::level::{Planner, Result};
use crate::Extent;
use crate::event::STAMP_WIDTH;
use crate::expr::{Expr, Kind, Layout};
use crate::operator::{Grid, Join, JoinPlan, Reach, Windowing};

impl Planner<'_> {
    /// Adds a level's sources and joins. The joined rows' columns are then the variables.
    pub(super) fn joins(&mut self, select: &Select) -> Result<Joined> {
        let mut joined = Joined::of(select);
        if self.persistent.is_some() {
            joined.fix_order();
        }
        for (number, source) in sources(select).enumerate() {
            self.joined_source(number, source, &joined)?;
        }
        let width = joined.start(usize::MAX) + STAMP_WIDTH;
        let mut joins = Vec::new();
        for (source, join) in (1..).zip(&select.joins) {
            let names = Names { joined: Some(joined.up_to(source)), ..Names::default() };
            let is_lookup = self.lookups(select, source, join);
            let reach = if is_lookup == [false; 2] { self.reach(select, source, join) } else { Reach::Whole };
            let keeps = |side| join.kind == side || join.kind == JoinKind::Full;
            joins.push(JoinPlan {
                source,
                width,
                columns: [1..joined.start(source), joined.start(source)..joined.start(source + 1)],
                keys: self.keys(&join.on, source, &names)?,
                condition: self.compile(&join.on, &names, Spelling::Parsed)?,
                reach,
                is_outer: [keeps(JoinKind::Left), keeps(JoinKind::Right)],
                is_lookup,
                is_table: [source == 1 && self.sources[0].is_table, self.sources[source].is_table],
            });
        }
        let has_time = self.check_time(select, &joins);
        if let Some(Window::Processing(clause)) = select.window
            && joins.iter().any(|join| matches!(join.reach, Reach::Whole) && join.is_lookup == [false; 2])
        {
            self.window_before_joins(select, clause, width);
        }
        self.operators.extend(joins.into_iter().map(|join| Box::new(Join::new(join)) as _));
        (self.variables, self.takes_joined) = (width, has_time);
        self.stamp = has_time.then(|| (width - STAMP_WIDTH..width).map(Expr::variable).collect());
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
        for Needed { source: of, need, span, is_named } in &joined.needs {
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

    /// Which sides of a join are lookups. It gives their sources that role.
    fn lookups(&mut self, select: &Select, right: usize, join: &querier_sql::Join) -> [bool; 2] {
        let extent = |source: usize| self.settings.of_stream(&self.sources[source].stream).extent;
        let is_unbounded = join.within.is_none() && select.window.is_none();
        let (is_lookup, sources) = match ((0..right).map(extent).min().unwrap_or_default(), extent(right)) {
            (_, Extent::Table) => ([false, true], right..right + 1),
            (Extent::Table, _) => ([true, false], 0..right),
            (_, Extent::Ends | Extent::File) if is_unbounded => ([false, true], right..right + 1),
            (Extent::Ends | Extent::File, _) if is_unbounded => ([true, false], 0..right),
            _ => ([false; 2], 0..0),
        };
        self.sources[sources].iter_mut().for_each(|source| source.role = Role::Lookup);
        is_lookup
    }

    /// The kind of time of a join of streams. It has their sources keep event time, if it needs that.
    fn reach(&mut self, select: &Select, right: usize, join: &querier_sql::Join) -> Reach {
        let reach = match (join.within, select.window) {
            (Some(within), _) => Reach::Within([within.after, within.before].map(crate::length)),
            (None, Some(Window::Event { shape: Shape::Hopping { size, advance }, .. })) => {
                Reach::Window(Grid::new(size, advance, &self.settings.zone))
            }
            (None, Some(Window::Processing(_))) => return Reach::Whole,
            (None, Some(Window::Event { shape: Shape::Session(_), .. })) => {
                self.refuse(join, "streams cannot be joined by session", "add WITHIN to the join");
                return Reach::Whole;
            }
            (None, None) => {
                let help = "write WITHIN 10 MINUTES before ON, add a WINDOW, or declare one input a table with --table";
                self.refuse(join, "a join of two endless streams needs WITHIN or a window", help);
                return Reach::Whole;
            }
        };
        let of_window = if let Some(Window::Event { grace, .. }) = select.window { grace } else { None };
        self.time_sources(0..right + 1, join.within.and_then(|within| within.grace).or(of_window));
        reach
    }

    /// Says whether every joined row has an event time, and refuses joins that need more of it than their rows have.
    fn check_time(&mut self, select: &Select, joins: &[JoinPlan]) -> bool {
        let is_within = |plan: &JoinPlan| matches!(plan.reach, Reach::Within(_));
        let mut has_time = true;
        for (place, (plan, join)) in joins.iter().zip(&select.joins).enumerate() {
            if is_within(plan) && joins[..place].iter().any(|earlier| matches!(earlier.reach, Reach::Window(_))) {
                self.refuse(
                    join,
                    "a join with WITHIN cannot follow a join by window",
                    "give the earlier one WITHIN too",
                );
            }
            let has_stream = self.sources[..=plan.source].iter().any(|source| source.role != Role::Lookup);
            if has_stream && (0..2).any(|side| plan.is_lookup[side] && plan.is_outer[side]) {
                if matches!(select.window, Some(Window::Event { .. })) || joins[place..].iter().any(is_within) {
                    let help = "put the stream first, and join the lookup with JOIN or LEFT JOIN";
                    self.refuse(join, "a lookup's unmatched rows have no event time for WINDOW or WITHIN", help);
                } else {
                    has_time = false;
                }
            }
        }
        has_time
    }

    /// Notes a mistake that depends on how the streams are declared, and so shows only where the query is to run.
    fn refuse(&mut self, join: &querier_sql::Join, message: &str, help: &str) {
        self.unrunnable.get_or_insert_with(|| Error::new(message, join.source.span).help(help));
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
    fn window_before_joins(&mut self, select: &Select, clause: querier_sql::Windowing, width: usize) {
        if let Some(join) = select.joins.iter().find(|join| join.within.is_some() || clause.holds.is_none()) {
            let message = "a join by WINDOWING cannot have ALL, or stand beside a join with WITHIN";
            return self.refuse(join, message, "give every join of streams a WITHIN, or use WINDOW");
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
    }
}
