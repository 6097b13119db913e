//! `GROUP BY`, and what the clauses after it may read.

use std::collections::{HashMap, HashSet};
use std::mem;
use std::rc::Rc;

use super::bind::Place;
use super::columns::{Column, Entry};
use super::level::Level;
use crate::render::excerpt;
use crate::syntax::{self, Node, Term};
use crate::{Aggregate, Error, Expr, GeneratorKind, Grouping, Op, Result, Span, Window, Windowing};

/// The aggregates of a level, each once.
#[derive(Default)]
pub(super) struct Aggregates {
    list: Vec<Aggregate>,
    numbers: HashMap<(String, Vec<Expr>, bool, Option<Expr>), usize>,
}

impl Aggregates {
    pub(super) fn number(&mut self, aggregate: Aggregate) -> usize {
        let identity = (aggregate.name.clone(), aggregate.args.clone(), aggregate.distinct, aggregate.filter.clone());
        *self.numbers.entry(identity).or_insert_with(|| {
            self.list.push(aggregate);
            self.list.len() - 1
        })
    }

    pub(super) fn is_empty(&self) -> bool {
        self.list.is_empty()
    }
}

/// What a group knows of its records.
struct Known {
    /// Each key, and each key of `TOP`, with the operation that reads it from the group.
    values: HashMap<Expr, Op>,
    /// The height of the highest of those, which spares hashing what is higher.
    highest: usize,
    /// The aliases whose values have been rewritten so far.
    aliases: HashMap<String, Rc<Column>>,
}

impl Level<'_, '_> {
    /// The keys of `GROUP BY`, if the level has that clause.
    pub(super) fn keys(&mut self, entries: &[Entry]) -> Result<Option<Vec<Expr>>> {
        let syntax = self.syntax;
        if syntax.keys.is_empty() {
            return Ok(None);
        }
        let selected_fields = syntax.items.iter().filter_map(|item| match item {
            syntax::Item::Value { node, .. } => node.as_name(),
            _ => None,
        });
        let selected_fields: HashSet<_> = selected_fields.collect();
        let mut keys = Vec::new();
        for term in &syntax.keys {
            match term {
                Term::All(span) if syntax.keys.len() == 1 => keys = self.plain_columns(entries, *span)?,
                Term::All(span) => {
                    return Err(Error::new("GROUP BY ALL takes no other keys", *span)
                        .help("a field of that name is written \"all\""));
                }
                Term::Value(node) => keys.push(self.key(node, entries, &selected_fields)?),
            }
        }
        Ok(Some(keys))
    }

    /// A window that holds `ALL` needs a grouping. `DISTINCT` is one, by every column.
    pub(super) fn keys_for_cumulative_window(&mut self, entries: &[Entry]) -> Result<Option<Vec<Expr>>> {
        match self.syntax.window {
            Some((Window::Processing(Windowing { holds: None, .. }), span)) if self.syntax.distinct => {
                self.plain_columns(entries, span).map(Some)
            }
            Some((Window::Processing(Windowing { holds: None, .. }), span)) => {
                Err(Error::new("a window that holds ALL needs an aggregate or GROUP BY", span)
                    .help("it would repeat every record for ever; use TUMBLING to give each once"))
            }
            _ => Ok(None),
        }
    }

    /// Rewrites the select list and the `later` values to read from the group.
    pub(super) fn group<'e>(
        &mut self,
        written: Vec<Expr>,
        entries: &mut [Entry],
        later: impl Iterator<Item = &'e mut Expr>,
    ) -> Result<Grouping> {
        let mut known = Known { values: HashMap::new(), highest: 0, aliases: HashMap::new() };
        let mut keys = Vec::new();
        for mut key in written {
            // Each window is grouped apart, so its bounds divide nothing.
            if let Some(bound) = key.find(Op::is_window_bound) {
                if key.find(Op::reads_record).is_some() {
                    return Err(Error::new("a key cannot mix a window's bounds with fields", bound.span)
                        .help("group by the fields alone: each window has its own groups"));
                }
            } else if known.add(&key, Op::Key(keys.len())) {
                key.flatten();
                keys.push(key);
            }
        }
        for (index, key) in self.top_keys().iter().enumerate() {
            known.add(key, Op::Generated(index));
        }

        let mut aliases = mem::take(&mut self.aliases);
        for entry in entries {
            let column = match entry {
                Entry::Column(column) => column,
                Entry::Star(_, span) => {
                    return Err(Error::new("* cannot be selected from groups", *span)
                        .help("list the keys of GROUP BY, and aggregates of the other fields"));
                }
            };
            let is_alias = aliases.get(&column.name).is_some_and(|alias| Rc::ptr_eq(alias, column));
            if is_alias {
                aliases.remove(&column.name);
            }
            let added_before = self.checker.added;
            let rewritten = Rc::make_mut(column);
            self.regroup(&mut rewritten.value, &known)?;
            rewritten.weight += self.checker.added - added_before;
            if is_alias {
                known.aliases.insert(column.name.clone(), Rc::clone(column));
            }
        }
        for value in later {
            self.regroup(value, &known)?;
        }
        Ok(Grouping { keys, aggregates: mem::take(&mut self.aggregates.list), generator: self.generator.take() })
    }

    fn key(&mut self, node: &Node, entries: &[Entry], selected_fields: &HashSet<&str>) -> Result<Expr> {
        if let Some(column) = self.ordinal(node, entries)? {
            if column.aggregates {
                return Err(aggregating_key(column, node.span));
            }
            return self.copy(column, node.span);
        }
        let Some(name) = node.as_name() else { return self.value(node, Place::GroupBy) };
        match self.aliases.get(name).cloned() {
            // `SELECT a AS b, b AS c … GROUP BY a, b` needs the field.
            Some(alias) if selected_fields.contains(name) && !alias.value.op.is_window_bound() => {
                self.value(node, Place::Argument)
            }
            Some(alias) if !alias.aggregates => self.copy(&alias, node.span),
            Some(alias) if !alias.mentions_own_name => Err(aggregating_key(&alias, node.span)),
            _ => self.value(node, Place::GroupBy),
        }
    }

    /// The values of the columns that `GROUP BY ALL` takes.
    fn plain_columns(&mut self, entries: &[Entry], span: Span) -> Result<Vec<Expr>> {
        let top_keys: HashSet<_> = self.top_keys().iter().cloned().collect();
        let aggregates = self.generator.is_some() || !self.aggregates.is_empty();
        let columns = entries.iter().filter_map(|entry| match entry {
            Entry::Column(column) if !column.aggregates && !top_keys.contains(&column.value) => Some(column),
            _ => None,
        });
        // A constant beside aggregates is no key: with no input there is still one row.
        let columns = columns.filter(|column| !aggregates || column.value.find(Op::reads_record).is_some());
        columns.map(|column| self.copy(column, span)).collect()
    }

    fn top_keys(&self) -> &[Expr] {
        match &self.generator {
            Some(generator) if matches!(generator.kind, GeneratorKind::Top { .. }) => &generator.args,
            _ => &[],
        }
    }

    fn regroup(&mut self, value: &mut Expr, known: &Known) -> Result<()> {
        self.rewrite(value, known)?;
        self.checker.limits.check_depth(value.height(), value.span)
    }

    fn rewrite(&mut self, value: &mut Expr, known: &Known) -> Result<()> {
        if let Some(op) = known.get(value) {
            *value = Expr::leaf(op, value.span);
        } else if value.op.reads_record() {
            *value = self.ungrouped(value, known)?;
        } else {
            for arg in &mut value.args {
                self.rewrite(arg, known)?;
            }
        }
        Ok(())
    }

    /// A name that is not a key may still be a path under one, or an alias.
    fn ungrouped(&mut self, value: &Expr, known: &Known) -> Result<Expr> {
        let span = value.span;
        let (name, rest) = match &value.op {
            Op::Field { source, path } => {
                for length in (1..path.len()).rev() {
                    let start = Expr::leaf(Op::Field { source: *source, path: path[..length].to_vec() }, span);
                    if let Some(op) = known.get(&start) {
                        return Ok(Expr::leaf(op, span).under(path[length..].iter().cloned(), span));
                    }
                }
                (source.is_none().then_some(path[0].as_str()), &path[1..])
            }
            Op::Inner(index) => (self.inner.as_ref().and_then(|inner| inner.names[*index].as_deref()), &[][..]),
            Op::Element(index) => (Some(self.elements[*index]), &[][..]),
            _ => (None, &[][..]),
        };
        if let Some(alias) = name.and_then(|name| known.aliases.get(name)) {
            return Ok(self.copy(alias, span)?.under(rest.iter().cloned(), span));
        }
        let written = excerpt(span.of(self.checker.text));
        let help = format!("add it to GROUP BY, or aggregate it, as in LATEST({written})");
        Err(Error::new(format!("`{written}` is neither in GROUP BY nor inside an aggregate"), span)
            .help(self.quotes_help(span).map_or(help.clone(), |quotes| format!("{help}; {quotes}"))))
    }
}

fn aggregating_key(column: &Column, span: Span) -> Error {
    Error::new(format!("the column `{}` aggregates, so it cannot be a key", excerpt(&column.name)), span)
        .help("GROUP BY ALL takes every column that does not; to group by a field of that name, rename the column")
}

impl Known {
    /// Whether the value is new.
    fn add(&mut self, value: &Expr, op: Op) -> bool {
        let new = !self.values.contains_key(value);
        if new {
            self.highest = self.highest.max(value.height());
            self.values.insert(value.clone(), op);
        }
        new
    }

    /// A literal stays one even if it is also a key, since some functions take nothing else.
    fn get(&self, value: &Expr) -> Option<Op> {
        let possible = !matches!(value.op, Op::Literal(_)) && !value.is_higher_than(self.highest);
        possible.then(|| self.values.get(value).cloned()).flatten()
    }
}
