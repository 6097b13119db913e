//! One level of a query, clause by clause.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use super::Checker;
use super::bind::Place;
use super::columns::Column;
use super::group::Aggregates;
use super::names::InnerColumns;
use crate::syntax::{self, Term};
use crate::{Emit, Expr, Generator, Item, Join, Result, Select, Source, View};

/// What the names of one level can refer to, as far as it has been checked.
pub(super) struct Level<'a, 'b> {
    pub checker: &'a mut Checker<'b>,
    pub syntax: &'a syntax::Select,
    /// The columns of the subquery that is the only source.
    pub inner: Option<InnerColumns>,
    /// The names that views define, in order.
    pub elements: Vec<&'a str>,
    pub aliases: HashMap<String, Rc<Column>>,
    /// The names that stand alone in `GROUP BY`.
    pub key_names: HashSet<&'a str>,
    /// The position of the select list's first `*`.
    pub first_star: Option<usize>,
    pub aggregates: Aggregates,
    pub generator: Option<Generator>,
}

impl<'a, 'b> Level<'a, 'b> {
    pub(super) fn new(checker: &'a mut Checker<'b>, syntax: &'a syntax::Select, inner: Option<InnerColumns>) -> Self {
        let key_names = syntax.keys.iter().filter_map(|term| match term {
            Term::Value(node) => node.as_name(),
            Term::All(_) => None,
        });
        Self {
            checker,
            syntax,
            inner,
            elements: Vec::new(),
            aliases: HashMap::new(),
            key_names: key_names.collect(),
            first_star: None,
            aggregates: Aggregates::default(),
            generator: None,
        }
    }

    pub(super) fn check(mut self, mut sources: Vec<Source>) -> Result<(Select, InnerColumns)> {
        let syntax = self.syntax;
        let source = sources.remove(0);
        let joins = self.joins(sources)?;
        let views = self.views()?;
        let mut entries = self.select_list()?;
        let filter = syntax.filter.as_ref().map(|node| self.record_value(node, Place::Where)).transpose()?;
        let keys = self.keys(&entries)?;
        let mut having = syntax.having.as_ref().map(|node| self.value(node, Place::Having)).transpose()?;
        let mut order = self.order(&entries)?;

        let keys = match keys {
            Some(keys) => Some(keys),
            None if having.is_some() || self.generator.is_some() || !self.aggregates.is_empty() => Some(Vec::new()),
            None => self.keys_for_cumulative_window(&entries)?,
        };
        let grouping = keys
            .map(|keys| {
                self.group(keys, &mut entries, having.iter_mut().chain(order.iter_mut().map(|key| &mut key.value)))
            })
            .transpose()?;

        self.checker.partition_by = self.partition_by(grouping.is_some())?;

        let (mut items, columns) = self.items(entries);
        if syntax.distinct {
            self.check_distinct_order(&items, &order)?;
        }
        let values = items.iter_mut().filter_map(|item| match item {
            Item::Column(_, value) => Some(value),
            Item::Star(_) => None,
        });
        values.chain(&mut having).chain(order.iter_mut().map(|key| &mut key.value)).for_each(Expr::flatten);

        let select = Select {
            source,
            joins,
            views,
            filter,
            window: syntax.window.map(|(window, _)| window),
            grouping,
            having,
            items,
            distinct: syntax.distinct,
            order,
            offset: syntax.offset,
            limit: syntax.limit,
            emit: if syntax.changes.is_some() { Emit::Changes } else { Emit::Final },
            states_emit: syntax.states_emit,
        };
        Ok((select, columns))
    }

    fn joins(&mut self, sources: Vec<Source>) -> Result<Vec<Join>> {
        let joins = self.syntax.joins.iter().zip(sources).enumerate();
        joins
            .map(|(index, (join, source))| {
                let on = self.record_value(&join.on, Place::On { last_source: index + 1 })?;
                Ok(Join { kind: join.kind, source, within: join.within, on })
            })
            .collect()
    }

    fn views(&mut self) -> Result<Vec<View>> {
        let lateral = self.syntax.views.iter().map(|view| (view, true));
        let selected = self.syntax.items.iter().filter_map(|item| match item {
            syntax::Item::Explode(view) => Some((view, false)),
            _ => None,
        });
        let mut views = Vec::new();
        for (view, lateral) in lateral.chain(selected) {
            self.checker.limits.check_depth(views.len() + 1, view.value.span)?;
            let value = self.record_value(&view.value, Place::Explode)?;
            self.elements.extend(view.names.iter().map(String::as_str));
            views.push(View { value, names: view.names.clone(), outer: view.outer, lateral });
        }
        Ok(views)
    }
}
