//! A syntax tree to a checked query: resolves names and calls, and sees that the clauses fit each other.

mod bind;
mod columns;
mod command;
mod generator;
mod group;
mod level;
mod names;
mod order;
mod tree;

use std::time::Duration;

use self::level::Level;
use self::names::InnerColumns;
pub(crate) use self::names::PSEUDO_COLUMNS;
use crate::syntax::{self, Origin};
use crate::{Catalog, Command, Error, Expr, Limits, Past, Query, Result, Select, Source, SourceKind, Span, Statement};

pub(crate) fn check(
    statement: syntax::Statement,
    text: &str,
    catalog: &dyn Catalog,
    limits: Limits,
) -> Result<Statement> {
    let checker = Checker { text, catalog, limits, added: 0, duration: None, past: None, partition_by: Vec::new() };
    match statement {
        syntax::Statement::Select(select) => checker.query(&select).map(Statement::Select),
        syntax::Statement::Explain(select) => checker.query(&select).map(Statement::Explain),
        syntax::Statement::ShowFunctions => Ok(Statement::ShowFunctions),
        syntax::Statement::Describe(source) => Ok(Statement::Describe(source)),
        syntax::Statement::Command(command, select) => {
            select.map(|select| checker.query(&select)).transpose()?;
            Ok(Statement::Command(command))
        }
        syntax::Statement::InsertValues { target, columns, rows } => {
            Ok(Statement::Command(Command::InsertValues { target, columns, rows: checker.rows(&rows)? }))
        }
    }
}

/// What holds for a whole statement.
struct Checker<'a> {
    text: &'a str,
    catalog: &'a dyn Catalog,
    limits: Limits,
    /// The bytes that writing out aliases and `WITH` names has added so far.
    added: usize,
    duration: Option<Duration>,
    past: Option<Past>,
    /// That of the level that was checked last, which in the end is the outermost.
    partition_by: Vec<Expr>,
}

/// A checked level, and what the level around it needs to know.
struct Checked {
    select: Box<Select>,
    columns: InnerColumns,
    inside: Inside,
}

/// What some level within a query does.
#[derive(Clone, Copy, Default)]
struct Inside {
    window: bool,
    groups_or_sorts: bool,
}

/// The sources of a level, in order.
#[derive(Default)]
struct Sources {
    checked: Vec<Source>,
    /// Those of the last subquery.
    columns: Option<InnerColumns>,
    inside: Inside,
}

impl Checker<'_> {
    fn query(mut self, select: &syntax::Select) -> Result<Query> {
        let select = *self.select(select)?.select;
        Ok(Query { select, duration: self.duration, span_of_time: self.past, partition_by: self.partition_by })
    }

    fn select(&mut self, select: &syntax::Select) -> Result<Checked> {
        let mut sources = Sources::default();
        for source in [&select.source].into_iter().chain(select.joins.iter().map(|join| &join.source)) {
            let kind = match &source.origin {
                Origin::Query(inner) => sources.absorb(self.subquery(inner, source.span)?, source.span)?,
                Origin::Input(kind) => kind.clone(),
            };
            self.end_after(source.duration);
            sources.add(source, kind)?;
        }
        self.level(select, sources)
    }

    fn subquery(&mut self, select: &syntax::Select, used_at: Span) -> Result<Checked> {
        if let Some(span) = select.changes {
            return Err(Error::new("a subquery cannot EMIT CHANGES", span).help("move it to the outermost query"));
        }
        if let Some(key) = select.partition_by.first() {
            return Err(
                Error::new("a subquery cannot have PARTITION BY", key.span).help("move it to the outermost query")
            );
        }
        // A subquery that is longer than its place in `FROM` is there by a `WITH` name.
        self.grow(select.span.len().saturating_sub(used_at.len()), used_at)?;
        self.select(select)
    }

    fn level(&mut self, syntax: &syntax::Select, sources: Sources) -> Result<Checked> {
        self.end_after(syntax.duration);
        syntax.past.iter().try_for_each(|past| self.reach_into(past))?;
        match syntax.window {
            Some((_, span)) if sources.inside.window => return Err(second_window(span)),
            Some((_, span)) if sources.inside.groups_or_sorts => {
                return Err(Error::new("a window cannot cut the rows of a subquery that groups or sorts", span)
                    .help("move the window into the subquery; to keep event-time windows apart outside it, select WINDOWSTART"));
            }
            _ => {}
        }
        let (select, columns) =
            Level::new(self, syntax, sources.columns.filter(|_| syntax.joins.is_empty())).check(sources.checked)?;
        let inside = Inside {
            window: sources.inside.window || select.window.is_some(),
            groups_or_sorts: sources.inside.groups_or_sorts || select.grouping.is_some() || !select.order.is_empty(),
        };
        Ok(Checked { select: Box::new(select), columns, inside })
    }

    fn end_after(&mut self, duration: Option<Duration>) {
        self.duration = self.duration.into_iter().chain(duration).min();
    }

    fn reach_into(&mut self, past: &Past) -> Result<()> {
        let first = self.past.get_or_insert_with(|| past.clone());
        if (&first.since, &first.until) == (&past.since, &past.until) {
            return Ok(());
        }
        Err(Error::new("SINCE and UNTIL hold for the whole query, and another level has other times", past.span)
            .help("write them once, and narrow one source with WHERE on ROWTIME"))
    }

    /// Counts bytes that a substitution adds to the statement.
    fn grow(&mut self, bytes: usize, span: Span) -> Result<()> {
        self.added = self.added.saturating_add(bytes);
        self.limits.check_growth(self.added, span)
    }
}

impl Sources {
    fn absorb(&mut self, inner: Checked, span: Span) -> Result<SourceKind> {
        if inner.inside.window && self.inside.window {
            return Err(second_window(span));
        }
        self.inside.window |= inner.inside.window;
        self.inside.groups_or_sorts |= inner.inside.groups_or_sorts;
        self.columns = Some(inner.columns);
        Ok(SourceKind::Query(inner.select))
    }

    fn add(&mut self, source: &syntax::Source, kind: SourceKind) -> Result<()> {
        if source.name.is_some() && self.checked.iter().any(|earlier| earlier.name == source.name) {
            return Err(Error::new("two sources have the same name", source.span)
                .help("give each its own alias: FROM events a JOIN events b"));
        }
        self.checked.push(Source { kind, name: source.name.clone(), span: source.span });
        Ok(())
    }
}

fn second_window(span: Span) -> Error {
    Error::new("only one level of a query can have a window", span)
        .help("keep one window; a query over a subquery with WINDOWING already runs on each of its windows")
}
