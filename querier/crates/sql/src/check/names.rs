//! What a name refers to: an alias, a view's element, a subquery's column, a pseudo-column or a field.

use std::collections::HashMap;

use super::bind::Place;
use super::columns::Column;
use super::level::Level;
use crate::column_name::loosely;
use crate::render::excerpt;
use crate::syntax::Key;
use crate::{Error, Expr, Op, Pseudo, Result, Span, Window, nearest};

pub(crate) const PSEUDO_COLUMNS: [(&str, Pseudo); 8] = [
    ("ROWTIME", Pseudo::Time),
    ("ROWKEY", Pseudo::Key),
    ("ROWPARTITION", Pseudo::Partition),
    ("ROWOFFSET", Pseudo::Offset),
    ("ROWHEADERS", Pseudo::Headers),
    ("ROWFILE", Pseudo::File),
    ("WINDOWSTART", Pseudo::WindowStart),
    ("WINDOWEND", Pseudo::WindowEnd),
];

/// How many of a subquery's columns an error lists.
const LISTED: usize = 10;

/// The columns of a subquery, as the query around it can name them.
#[derive(Default)]
pub(super) struct InnerColumns {
    /// The name of each item; `None` for a star.
    pub names: Vec<Option<String>>,
    /// The index of an item by its name, or by another spelling of the path that it is named after.
    pub exact: HashMap<String, usize>,
    /// The index of an item that is named by its text, by [`loosely`] of that.
    pub loose: HashMap<String, usize>,
    pub star: bool,
}

impl InnerColumns {
    /// The item that the most leading keys name, and how many those are.
    fn find(&self, keys: &[Key]) -> Option<(usize, usize)> {
        let mut name = dotted(keys);
        for (last, key) in keys.iter().enumerate().rev() {
            if let Some(index) = self.exact.get(&name) {
                return Some((*index, last + 1));
            }
            name.truncate(name.len().saturating_sub(key.text.len() + 1));
        }
        self.loose.get(&loosely(&keys[0].text)).map(|index| (*index, 1))
    }
}

impl Level<'_, '_> {
    pub(super) fn resolve(&mut self, keys: &[Key], span: Span, place: Place) -> Result<Expr> {
        let source = self.qualifier(keys);
        let keys = &keys[usize::from(source.is_some())..];
        let name = keys[0].text.as_str();
        let alias = self.aliases.get(name).filter(|_| source.is_none()).cloned();
        if let Some(alias) = alias.as_ref().filter(|alias| self.prefers(alias, place)) {
            return self.aliased(alias, &keys[1..], span, place);
        }
        if let (Place::On { last_source }, Some(source)) = (place, source)
            && source > last_source
        {
            return Err(
                Error::new("this source is joined later", span).help("ON reads its own source and those before it")
            );
        }
        if let Some(element) = self.elements.iter().rposition(|element| *element == name).filter(|_| source.is_none()) {
            return Ok(Expr::leaf(Op::Element(element), span).under(texts(&keys[1..]), span));
        }
        if let Some((index, used)) = self.inner.as_ref().and_then(|inner| inner.find(keys)) {
            return Ok(Expr::leaf(Op::Inner(index), span).under(texts(&keys[used..]), span));
        }

        let source = source.filter(|_| !self.syntax.joins.is_empty());
        let value = match pseudo_column(&keys[0]) {
            Some(pseudo @ (Pseudo::WindowStart | Pseudo::WindowEnd)) => Expr::leaf(Op::Pseudo(pseudo, None), span),
            Some(pseudo) => Expr::leaf(Op::Pseudo(pseudo, source), span),
            None => Expr::leaf(Op::Field { source, path: vec![name.to_owned()] }, span),
        };
        let by_window = matches!(self.syntax.window, Some((Window::Event { .. }, _)));
        if self.inner.as_ref().is_some_and(|inner| !inner.star) && !(by_window && value.op.is_window_bound()) {
            // The subquery is known to lack the name, so an alias is all that it can be.
            return match alias {
                Some(alias) if !alias.aggregates || place.is_after_grouping() => {
                    self.aliased(&alias, &keys[1..], span, place)
                }
                Some(_) => Err(self.no_column(keys, span).help("it is an aggregate's alias, which HAVING can test")),
                None => Err(self.no_column(keys, span)),
            };
        }
        if value.op.is_window_bound() && !by_window {
            return Err(Error::new(format!("{} needs a WINDOW", name.to_ascii_uppercase()), span)
                .help("add one such as WINDOW TUMBLING (SIZE 1 MINUTE), at this level of the query"));
        }
        check_window_bounds(&value, span, place)?;
        Ok(value.under(texts(&keys[1..]), span))
    }

    /// The source that a path's first key names, if more keys follow.
    pub(super) fn qualifier(&self, keys: &[Key]) -> Option<usize> {
        if keys.len() < 2 || self.elements.contains(&keys[0].text.as_str()) {
            return None;
        }
        self.source_named(&keys[0].text)
    }

    pub(super) fn source_named(&self, name: &str) -> Option<usize> {
        let mut sources = [&self.syntax.source].into_iter().chain(self.syntax.joins.iter().map(|join| &join.source));
        sources.position(|source| source.name.as_deref() == Some(name))
    }

    /// A copy of a column's value, for a name or an ordinal that stands for it.
    pub(super) fn copy(&mut self, column: &Column, span: Span) -> Result<Expr> {
        self.checker.grow(column.weight, span)?;
        Ok(column.value.clone())
    }

    /// If the name at `span` is in double quotes, says that text takes single ones.
    pub(super) fn quotes_help(&self, span: Span) -> Option<String> {
        let name =
            span.of(self.checker.text).strip_prefix('"')?.strip_suffix('"').filter(|name| !name.contains('"'))?;
        Some(format!("double quotes name a field; if text was meant, write '{}'", excerpt(&name.replace('\'', "''"))))
    }

    /// Whether an alias hides the field with its name. After grouping, [`Level::group`] also takes a field that
    /// is not grouped for the alias.
    fn prefers(&self, alias: &Column, place: Place) -> bool {
        match place {
            Place::On { .. } | Place::Explode | Place::Argument | Place::Values => false,
            Place::Where | Place::GroupBy | Place::PartitionBy => !alias.aggregates && !alias.mentions_own_name,
            Place::Item => alias.aggregates && !self.key_names.contains(alias.name.as_str()),
            Place::Having | Place::OrderBy => !alias.mentions_own_name,
        }
    }

    fn aliased(&mut self, alias: &Column, keys: &[Key], span: Span, place: Place) -> Result<Expr> {
        let value = self.copy(alias, span)?;
        check_window_bounds(&value, span, place)?;
        Ok(if keys.is_empty() { value } else { value.under(texts(keys), span) })
    }

    fn no_column(&self, keys: &[Key], span: Span) -> Error {
        let name = dotted(keys);
        let columns = || self.inner.iter().flat_map(|inner| inner.names.iter().flatten()).map(String::as_str);
        let near = nearest(&name, columns()).or_else(|| nearest(&keys[0].text, columns()));
        let mut listed: Vec<_> = columns().take(LISTED).map(as_name).collect();
        listed.extend(columns().nth(LISTED).map(|_| "…".to_owned()));
        Error::new(format!("the subquery has no column `{}`", excerpt(&name)), span)
            .or_help(near.map(|near| format!("did you mean {}?", as_name(near))))
            .or_help(self.quotes_help(span))
            .or_help(Some(format!("its columns are {}", listed.join(", "))))
    }
}

impl Place {
    fn is_after_grouping(self) -> bool {
        matches!(self, Self::Item | Self::Having | Self::OrderBy)
    }
}

pub(super) fn pseudo_column(key: &Key) -> Option<Pseudo> {
    let found = PSEUDO_COLUMNS.into_iter().find(|(word, _)| word.eq_ignore_ascii_case(&key.text));
    found.filter(|_| !key.quoted).map(|(_, pseudo)| pseudo)
}

pub(super) fn dotted(keys: &[Key]) -> String {
    keys.iter().map(|key| key.text.as_str()).collect::<Vec<_>>().join(".")
}

fn texts(keys: &[Key]) -> impl Iterator<Item = String> {
    keys.iter().map(|key| key.text.clone())
}

/// A column's name as a query must write it.
fn as_name(column: &str) -> String {
    let plain = column.chars().all(|c| c.is_alphanumeric() || "_.@".contains(c));
    if plain { excerpt(column) } else { format!("\"{}\"", excerpt(&column.replace('"', "\"\""))) }
}

fn check_window_bounds(value: &Expr, span: Span, place: Place) -> Result<()> {
    if place.is_after_grouping() || place == Place::GroupBy || value.find(Op::is_window_bound).is_none() {
        return Ok(());
    }
    Err(Error::new("a window's bounds are not known while its records are read", span)
        .help("use them in the select list, HAVING or ORDER BY; a record's own time is ROWTIME"))
}
