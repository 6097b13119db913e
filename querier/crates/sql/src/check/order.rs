//! `ORDER BY`.

use std::collections::HashSet;

use super::bind::Place;
use super::columns::Entry;
use super::level::Level;
use crate::render::excerpt;
use crate::syntax::{Node, Term};
use crate::{Error, Expr, Item, Op, Result, SortKey, Span};

impl Level<'_, '_> {
    pub(super) fn order(&mut self, entries: &[Entry]) -> Result<Vec<SortKey>> {
        let mut order = Vec::new();
        for key in &self.syntax.order {
            let values = match &key.term {
                Term::All(span) => self.all_columns(entries, *span)?,
                Term::Value(node) => vec![self.sort_value(node, entries)?],
            };
            let (descending, nulls_first) = (key.descending, key.nulls_first);
            order.extend(values.into_iter().map(|value| SortKey { value, descending, nulls_first }));
        }
        Ok(order)
    }

    /// Rows that `DISTINCT` makes one must not differ in what they are sorted by.
    pub(super) fn check_distinct_order(&self, items: &[Item], order: &[SortKey]) -> Result<()> {
        let mut selected = Selected { values: HashSet::new(), stars: HashSet::new() };
        for item in items {
            match item {
                Item::Column(_, value) => selected.values.insert(value),
                Item::Star(source) => selected.stars.insert(source.filter(|_| !self.syntax.joins.is_empty())),
            };
        }
        let Some(value) = order.iter().find_map(|key| selected.missing(&key.value)) else { return Ok(()) };
        let written = excerpt(value.span.of(self.checker.text));
        Err(Error::new(
            format!("SELECT DISTINCT cannot be sorted by `{written}`, which it does not select"),
            value.span,
        )
        .help("select it too, or use GROUP BY and sort by its MIN or MAX"))
    }

    fn sort_value(&mut self, node: &Node, entries: &[Entry]) -> Result<Expr> {
        if let Some(column) = self.ordinal(node, entries)? {
            return self.copy(column, node.span);
        }
        match node.as_name().and_then(|name| self.aliases.get(name)).cloned() {
            Some(alias) => self.copy(&alias, node.span),
            None => self.value(node, Place::OrderBy),
        }
    }

    fn all_columns(&mut self, entries: &[Entry], span: Span) -> Result<Vec<Expr>> {
        let value = |entry: &Entry| match entry {
            Entry::Column(column) => self.copy(column, span),
            Entry::Star(..) => Err(Error::new("ORDER BY ALL cannot tell the columns of *", span).help("name them")),
        };
        entries.iter().map(value).collect()
    }
}

struct Selected<'a> {
    values: HashSet<&'a Expr>,
    stars: HashSet<Option<usize>>,
}

impl Selected<'_> {
    /// The first part of a value that the select list does not determine.
    fn missing<'e>(&self, value: &'e Expr) -> Option<&'e Expr> {
        if self.values.contains(value) {
            return None;
        }
        let starred = match &value.op {
            Op::Field { source, .. } => self.stars.contains(&None) || self.stars.contains(source),
            Op::Inner(_) | Op::Element(_) => self.stars.contains(&None),
            Op::Pseudo(..) => value.op.is_window_bound(),
            Op::Key(_) | Op::Aggregate(_) | Op::Generated(_) => false,
            _ => return value.args.iter().find_map(|arg| self.missing(arg)),
        };
        (!starred).then_some(value)
    }
}
