//! The select list.

use std::collections::HashMap;
use std::collections::hash_map::Entry as Slot;
use std::rc::Rc;

use super::bind::Place;
use super::level::Level;
use super::names::{InnerColumns, dotted, pseudo_column};
use crate::column_name::{column_name, loosely};
use crate::render::excerpt;
use crate::syntax::{self, Key, Kind, Node};
use crate::{Error, Expr, Item, Literal, Op, Result, Span};

/// An entry of the select list, where an `EXPLODE` or a generator has become its columns.
pub(super) enum Entry {
    Star(Option<usize>, Span),
    Column(Rc<Column>),
}

#[derive(Clone)]
pub(super) struct Column {
    pub name: String,
    pub naming: Naming,
    pub value: Expr,
    /// The length of the value's text, with its aliases written out.
    pub weight: usize,
    pub aggregates: bool,
    pub mentions_own_name: bool,
}

/// Where a column's name comes from.
#[derive(Clone)]
pub(super) enum Naming {
    Given,
    /// Its path, which an outer query may also spell like this: with dots, and without the source.
    Path(String),
    /// Its text.
    Text,
}

impl Column {
    /// A column that a view or a generator gives.
    pub(super) fn given(name: &str, op: Op, span: Span) -> Self {
        let value = Expr::leaf(op, span);
        let aggregates = value.aggregates();
        Self { name: name.to_owned(), naming: Naming::Given, value, weight: 1, aggregates, mentions_own_name: false }
    }
}

impl Level<'_, '_> {
    pub(super) fn select_list(&mut self) -> Result<Vec<Entry>> {
        let syntax = self.syntax;
        let mut generated = self.generate()?;
        let mut element = syntax.views.iter().map(|view| view.names.len()).sum();
        let mut entries = Vec::with_capacity(syntax.items.len());
        for (index, item) in syntax.items.iter().enumerate() {
            match item {
                syntax::Item::Star { source, span } => entries.push(self.star(source.as_deref(), *span)?),
                syntax::Item::Explode(view) => {
                    for name in &view.names {
                        entries.push(Entry::Column(Rc::new(Column::given(
                            name,
                            Op::Element(element),
                            view.value.span,
                        ))));
                        element += 1;
                    }
                }
                syntax::Item::Value { .. } if generated.as_ref().is_some_and(|generated| generated.item == index) => {
                    generated.iter_mut().for_each(|generated| generated.position = entries.len());
                }
                syntax::Item::Value { node, alias } => {
                    let column = Rc::new(self.column(node, alias.as_deref())?);
                    if alias.is_some() || !matches!(node.kind, Kind::Name(_)) {
                        self.aliases.insert(column.name.clone(), Rc::clone(&column));
                    }
                    entries.push(Entry::Column(column));
                }
            }
        }
        if let Some(generated) = generated {
            generated.insert_into(&mut entries);
        }
        self.first_star = entries.iter().position(|entry| matches!(entry, Entry::Star(..)));
        Ok(entries)
    }

    /// How a column is named when it has no alias.
    pub(super) fn default_name(&self, node: &Node) -> (String, Naming) {
        let naming = match &node.kind {
            Kind::Name(keys) if keys.len() == 1 && pseudo_column(&keys[0]).is_some() => Naming::Text,
            Kind::Name(keys) => Naming::Path(dotted(&keys[usize::from(self.qualifier(keys).is_some())..])),
            _ => Naming::Text,
        };
        (column_name(self.checker.text, node), naming)
    }

    /// The column that an ordinal in `GROUP BY` or `ORDER BY` stands for. `None` if the node is not a constant.
    pub(super) fn ordinal<'e>(&self, node: &Node, entries: &'e [Entry]) -> Result<Option<&'e Column>> {
        let position = match node.as_literal() {
            Some(Literal::Integer(position)) => usize::try_from(*position).unwrap_or(0),
            Some(Literal::Text(text)) => {
                return Err(Error::new("this text is the same in every row", node.span)
                    .help(format!("a field or a column takes double quotes: \"{}\"", excerpt(text))));
            }
            _ => return Ok(None),
        };
        let before = &entries[..position.min(entries.len())];
        if self.first_star.is_some_and(|star| star < before.len()) {
            return Err(Error::new("columns cannot be counted past a *", node.span).help("name the column"));
        }
        match before.last() {
            Some(Entry::Column(column)) if before.len() == position => Ok(Some(column)),
            _ => Err(Error::new(format!("there is no column {}", node.span.of(self.checker.text)), node.span)
                .help(format!("the select list's columns are numbered from 1 to {}", entries.len()))),
        }
    }

    /// The finished select list, with each name once.
    pub(super) fn items(&mut self, entries: Vec<Entry>) -> (Vec<Item>, InnerColumns) {
        self.aliases.clear();
        let mut items = Vec::with_capacity(entries.len());
        let mut columns = InnerColumns::default();
        let mut paths = HashMap::new();
        for entry in entries {
            let column = match entry {
                Entry::Column(column) => Rc::unwrap_or_clone(column),
                Entry::Star(source, _) => {
                    items.push(Item::Star(source));
                    columns.names.push(None);
                    columns.star = true;
                    continue;
                }
            };
            let index = match columns.exact.entry(column.name.clone()) {
                Slot::Occupied(earlier) => *earlier.get(),
                Slot::Vacant(slot) => *slot.insert(items.len()),
            };
            match column.naming {
                Naming::Path(path) => _ = paths.entry(path).or_insert(index),
                Naming::Text => _ = columns.loose.insert(loosely(&column.name), index),
                Naming::Given => {}
            }
            if index == items.len() {
                columns.names.push(Some(column.name.clone()));
                items.push(Item::Column(column.name, column.value));
            } else {
                items[index] = Item::Column(column.name, column.value);
            }
        }
        for (path, index) in paths {
            columns.exact.entry(path).or_insert(index);
        }
        (items, columns)
    }

    fn star(&self, source: Option<&str>, span: Span) -> Result<Entry> {
        let Some(name) = source else { return Ok(Entry::Star(None, span)) };
        let source = self.source_named(name).ok_or_else(|| {
            Error::new(format!("no source is named `{}`", excerpt(name)), span)
                .help("only a source's alias can stand before .*; select a map whole, or name its keys")
        })?;
        Ok(Entry::Star(Some(source), span))
    }

    fn column(&mut self, node: &Node, alias: Option<&str>) -> Result<Column> {
        let added_before = self.checker.added;
        let value = self.value(node, Place::Item)?;
        let weight = node.span.len() + self.checker.added - added_before;
        let (name, naming) = alias.map_or_else(|| self.default_name(node), |alias| (alias.to_owned(), Naming::Given));
        let is_own_name = |keys: &[Key]| {
            let qualified = self.syntax.joins.is_empty() && self.qualifier(keys).is_some();
            keys[usize::from(qualified)].text == name
        };
        let mentions_own_name = alias.is_some() && node.mentions(&is_own_name);
        Ok(Column { aggregates: value.aggregates(), name, naming, value, weight, mentions_own_name })
    }
}
