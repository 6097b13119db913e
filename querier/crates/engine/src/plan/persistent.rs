//! Plans a persistent query: refuses what cannot run for ever, and gives each row its key.

use querier_sql::{Emit, Error, Expr, Item, Kind, Op, Query, Select, Shape, SourceKind, Span, Statement, Window};

use super::form::{Form, ResultType};
use super::level::{Planner, Result};
use super::{Plan, tables};
use crate::operator::{Grid, WriteKeyed};
use crate::{Settings, SqlError};

/// What is known of a plan that is persistent.
pub(crate) struct Persistent {
    pub(crate) kind: Kind,
    /// The query as it is planned. The parts of `PARTITION BY` are its last items.
    pub(super) select: Select,
    pub(super) partition_by: usize,
    pub(super) keyed_at: Option<usize>,
    pub(super) write: WriteKeyed,
    /// The time zone, if its windows follow the calendar of one.
    pub(crate) calendar: Option<String>,
}

impl Plan {
    pub(crate) fn persistent(text: &str, settings: &Settings, kind: Kind) -> std::result::Result<Self, SqlError> {
        let plan = |statement| {
            let Statement::Select(query) = statement else {
                return Err(Error::new("a persistent query is a SELECT", Span::default()));
            };
            let form = Form::of(&query.select, 1, settings);
            let persistent = Persistent::new(&query, &form, kind, settings)?;
            let planner = Planner { persistent: Some(&persistent), ..Planner::new(text, settings) };
            let plan = planner.plan(&query, &persistent.select, form)?;
            Ok(Self { holds_rows: false, persistent: Some(Box::new(persistent)), ..plan })
        };
        let parsed = querier_sql::parse(text, &settings.functions, settings.statement);
        let plan = parsed.and_then(plan).map_err(|error| SqlError::new(error, text))?;
        plan.check().map(|()| plan)
    }
}

impl Persistent {
    fn new(query: &Query, form: &Form, kind: Kind, settings: &Settings) -> Result<Self> {
        let mut select = query.select.clone();
        let states_final = |level: &Select| level.states_emit && level.emit == Emit::Final;
        let is_eager = form.keyed_at.is_some_and(|depth| !levels(&select).take(depth).any(states_final));
        for (depth, level) in (1..).zip(levels(&select)) {
            tables::check(level, settings)?;
            check_level(level, depth, form, settings)?;
        }
        check_kind(query, form, kind)?;
        if let Some(depth) = form.keyed_at {
            check_table(&select, depth, form, is_eager)?;
        }
        let calendar = levels(&select).find_map(|level| match level.window? {
            Window::Event { shape: Shape::Hopping { size, advance }, .. } => {
                Grid::new(size, advance, &settings.zone).calendar().map(str::to_owned)
            }
            _ => None,
        });
        rewrite(&mut select, 1, form.keyed_at, is_eager);
        select.items.extend(query.partition_by.iter().map(|part| Item::Column(String::new(), part.clone())));
        let write = match (kind, form.keyed_at) {
            (Kind::Stream, _) if query.partition_by.is_empty() => WriteKeyed::Unkeyed,
            (Kind::Table, None) => WriteKeyed::Passed,
            _ if is_eager => WriteKeyed::Offered,
            _ => WriteKeyed::Keyed,
        };
        Ok(Self { kind, select, partition_by: query.partition_by.len(), keyed_at: form.keyed_at, write, calendar })
    }
}

/// A level, and each one inside it that is an only source.
fn levels(select: &Select) -> impl Iterator<Item = &Select> {
    std::iter::successors(Some(select), |level| match &level.source.kind {
        SourceKind::Query(inner) if level.joins.is_empty() => Some(inner),
        _ => None,
    })
}

fn refuse<T>(span: Span, message: impl Into<String>, help: &str) -> Result<T> {
    Err(Error::new(message, span).help(help))
}

/// Refuses a level that would never give a row, or would give some again and again.
fn check_level(level: &Select, depth: usize, form: &Form, settings: &Settings) -> Result<()> {
    let (span, is_keyed) = (level.source.span, form.keyed_at == Some(depth));
    let has_window =
        levels(level).any(|inner| matches!(inner.window, Some(Window::Processing(_)))) || level.window.is_some();
    let is_of_table = level.joins.is_empty() && tables::is_table(&level.source, settings);
    let is_session = matches!(level.window, Some(Window::Event { shape: Shape::Session(_), .. }));
    match (level.order.first(), form.keyless) {
        (Some(key), _) if !has_window => refuse(
            key.value.span,
            "ORDER BY with no window never gives a row, since a persistent query does not end",
            "add a WINDOW to sort each window, or sort when you read the result",
        ),
        (_, Some((reason, span))) if level.grouping.is_some() && !has_window => refuse(
            span,
            format!("{reason}, and with no window they are never final"),
            "add a WINDOW and write CREATE STREAM, or keep plain groups in a table and do the rest as you read it",
        ),
        _ if level.grouping.is_some() && !has_window && !is_keyed => refuse(
            span,
            "an aggregate over groups with no window would have to take back their old rows",
            "give the subquery a WINDOW, or keep its groups in a table and aggregate as you read that",
        ),
        (_, Some((reason, span))) if is_of_table => {
            refuse(span, format!("{reason}, so they cannot follow a table"), "explode the stream that feeds the table")
        }
        _ if is_of_table && (level.limit.is_some() || level.offset > 0) => {
            refuse(span, "LIMIT and OFFSET would count a table's changes, not its rows", "limit it when you read it")
        }
        _ if level.emit == Emit::Changes && form.keyed_at.is_none() && (level.grouping.is_some() || is_session) => {
            refuse(
                span,
                "with EMIT CHANGES these rows would come again, and a stream cannot take any back",
                "leave it out",
            )
        }
        _ => Ok(()),
    }
}

fn check_kind(query: &Query, form: &Form, kind: Kind) -> Result<()> {
    let span = query.select.source.span;
    if query.duration.is_some() {
        return refuse(span, "a persistent query cannot have a duration", "leave out FOR, and end it with TERMINATE");
    }
    match (kind, form.result, form.keyless, query.partition_by.first()) {
        (Kind::Stream, ResultType::Stream, ..) => Ok(()),
        (Kind::Stream, ..) => refuse(span, "this query gives a table, with one row for each key", "write CREATE TABLE"),
        (_, ResultType::Stream, Some((reason, span)), _) => {
            refuse(span, format!("{reason}, so this query gives a stream"), "write CREATE STREAM")
        }
        (_, ResultType::Stream, ..) => refuse(
            span,
            "this query gives a stream, whose rows have no key",
            "write CREATE STREAM, or add GROUP BY: LATEST(column) keeps the last value of each key",
        ),
        (.., Some(part)) => refuse(part.span, "a table's rows keep the key that they have", "leave out PARTITION BY"),
        _ => Ok(()),
    }
}

/// Refuses what stands between the groups at this depth and their table.
fn check_table(select: &Select, depth: usize, form: &Form, is_eager: bool) -> Result<()> {
    let is_windowed = form.result == ResultType::WindowedTable;
    let ranks = |level: &&Select| !level.order.is_empty() || level.limit.is_some() || level.offset > 0;
    match levels(select).take(depth).find(ranks) {
        _ if !is_eager && !is_windowed => refuse(
            select.source.span,
            "EMIT FINAL with no window never gives a row, since a persistent query does not end",
            "leave it out, or add a WINDOW",
        ),
        Some(level) if is_eager => refuse(
            level.order.first().map_or(level.source.span, |key| key.value.span),
            "a table that follows its groups' changes cannot have ORDER BY, LIMIT or OFFSET",
            if is_windowed { "add EMIT FINAL to apply them as windows close" } else { "apply them as you read it" },
        ),
        _ => Ok(()),
    }
}

/// Moves `EMIT CHANGES` to the level with the table's groups, and puts each level's aggregates in an order that does
/// not depend on the select list, so that their states keep their places when that changes.
fn rewrite(level: &mut Select, depth: usize, keyed_at: Option<usize>, is_eager: bool) {
    if keyed_at.is_some() {
        level.emit = if is_eager && keyed_at == Some(depth) { Emit::Changes } else { Emit::Final };
    }
    if let Some(grouping) = &mut level.grouping {
        let mut calls: Vec<_> = std::mem::take(&mut grouping.aggregates).into_iter().enumerate().collect();
        calls.sort_by_cached_key(|(_, call)| {
            let mut fields = Vec::new();
            call.args.iter().chain(&call.filter).for_each(|arg| list_fields(arg, &mut fields));
            (call.name.clone(), call.distinct, fields)
        });
        let mut places = vec![0; calls.len()];
        calls.iter().enumerate().for_each(|(place, (before, _))| places[*before] = place);
        grouping.aggregates = calls.into_iter().map(|(_, call)| call).collect();
        let items = level.items.iter_mut().filter_map(|item| match item {
            Item::Column(_, value) => Some(value),
            Item::Star(_) => None,
        });
        let keys = level.order.iter_mut().map(|key| &mut key.value);
        items.chain(&mut level.having).chain(keys).for_each(|value| renumber(value, &places));
    }
    if let SourceKind::Query(inner) = &mut level.source.kind {
        rewrite(inner, depth + 1, keyed_at, is_eager);
    }
}

fn list_fields(expr: &Expr, fields: &mut Vec<Vec<String>>) {
    if let Op::Field { path, .. } = &expr.op {
        fields.push(path.clone());
    }
    expr.args.iter().for_each(|arg| list_fields(arg, fields));
}

fn renumber(expr: &mut Expr, places: &[usize]) {
    if let Op::Aggregate(number) = &mut expr.op {
        *number = places[*number];
    }
    expr.args.iter_mut().for_each(|arg| renumber(arg, places));
}
