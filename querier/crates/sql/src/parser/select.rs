//! A query and its clauses.

use std::rc::Rc;

use super::Parser;
use crate::column_name::written;
use crate::lexer::TokenKind;
use crate::syntax::{Item, Select, SortKey, Term, View};
use crate::{Error, Result};

impl Parser<'_> {
    /// A `SELECT`, with any `WITH` before it.
    pub(super) fn query(&mut self) -> Result<Rc<Select>> {
        let (start, outer_names) = (self.start(), self.named.len());
        let mut select = Box::<Select>::default();
        if self.eat("WITH") {
            self.list(Self::named_query)?;
        }
        self.select_list(&mut select)?;
        if self.is("FROM") {
            self.sources(&mut select)?;
        }
        self.named.truncate(outer_names);
        self.record_clauses(&mut select)?;
        self.result_clauses(&mut select)?;
        select.span = self.since(start);
        Ok(select.into())
    }

    /// A query in parentheses.
    pub(super) fn subquery(&mut self) -> Result<Rc<Select>> {
        self.expect("(")?;
        self.descend()?;
        let select = self.query()?;
        self.depth -= 1;
        if self.eat(")") { Ok(select) } else { Err(self.expected_end("`)`")) }
    }

    fn named_query(&mut self) -> Result<()> {
        if self.is("RECURSIVE") && !self.ahead(1).is("AS") {
            return Err(self.here("WITH RECURSIVE is not supported"));
        }
        let name = self.name("a name")?;
        self.expect("AS")?;
        let select = self.subquery()?;
        self.named.push((name, select));
        self.limits.check_depth(self.named.len(), self.start())
    }

    fn select_list(&mut self, select: &mut Select) -> Result<()> {
        if !self.eat("SELECT") {
            return Err(self.expected_select());
        }
        if self.is_all(&["DISTINCT", "ON", "("]) {
            return Err(self
                .here("DISTINCT ON is not supported")
                .help("use GROUP BY, with EARLIEST, LATEST or ARG_MAX"));
        }
        select.distinct = !self.at_reserved_name() && self.eat("DISTINCT");
        if self.at_prefix("ALL") && self.ahead(1).is_name() || self.is_all(&["ALL", "*", "FROM"]) {
            self.advance();
        }
        let count = if self.ahead(1).is("(") && self.ahead(3).is(")") { self.ahead(2) } else { self.ahead(1) };
        if self.is("TOP") && count.kind == TokenKind::Number {
            let help = format!("end the query with LIMIT {0}; TOP({0}, key) gives the most frequent keys", count.text);
            return Err(self.here("SELECT TOP n is not supported").help(help));
        }
        select.items = self.list(Self::item)?;
        Ok(())
    }

    fn item(&mut self) -> Result<Item> {
        let start = self.start();
        if self.eat("*") {
            return Ok(Item::Star { source: None, span: start });
        }
        if self.peek().is_name() && self.ahead(1).is(".") && self.ahead(2).is("*") {
            let source = Some(self.advance().unquoted());
            self.eat_all(&[".", "*"]);
            return Ok(Item::Star { source, span: self.since(start) });
        }
        if self.is_all(&["EXPLODE", "("]) || self.is_all(&["OUTER", "EXPLODE"]) {
            return self.explode().map(Item::Explode);
        }
        Ok(Item::Value { node: self.expression()?, alias: self.alias()? })
    }

    /// `[OUTER] EXPLODE(value) AS name` or `… AS (key, value)`.
    pub(super) fn explode(&mut self) -> Result<View> {
        let start = self.start();
        let outer = self.eat("OUTER");
        self.expect("EXPLODE")?;
        self.expect("(")?;
        let value = self.expression()?;
        self.expect(")")?;
        let call = self.since(start);
        let names = if self.eat_all(&["AS", "("]) {
            self.entry_names()?
        } else {
            vec![self.alias()?.unwrap_or_else(|| written(self.text, call, false))]
        };
        Ok(View { value, names, outer })
    }

    fn entry_names(&mut self) -> Result<Vec<String>> {
        let start = self.start();
        let names = self.list(|parser| parser.name("a name"))?;
        if names.len() > 2 || names.get(1) == names.first() {
            return Err(Error::new("EXPLODE takes one name, or two that differ", self.since(start))
                .help("write AS element for a list, or AS (key, value) for a map"));
        }
        self.expect(")")?;
        Ok(names)
    }

    /// From `SINCE` to `HAVING`.
    fn record_clauses(&mut self, select: &mut Select) -> Result<()> {
        select.past = self.past()?;
        self.window(select, "WINDOW")?;
        if self.eat("WHERE") {
            select.filter = Some(self.expression()?);
        }
        self.window(select, "WINDOW")?;
        if self.eat_all(&["GROUP", "BY"]) {
            select.keys = self.list(Self::term)?;
        }
        self.window(select, "WINDOW")?;
        if self.eat_all(&["PARTITION", "BY"]) {
            select.partition_by = self.list(Self::expression)?;
        }
        if self.eat("HAVING") {
            select.having = Some(self.expression()?);
        }
        self.window(select, "WINDOW")
    }

    /// From `ORDER BY` to `FOR`.
    fn result_clauses(&mut self, select: &mut Select) -> Result<()> {
        if self.eat_all(&["ORDER", "BY"]) {
            select.order = self.list(Self::sort_key)?;
        }
        self.window(select, "WINDOW")?;
        self.window(select, "WINDOWING")?;
        let start = self.start();
        select.states_emit = self.eat("EMIT");
        if select.states_emit && self.choose(&[("CHANGES", true), ("FINAL", false)])? {
            select.changes = Some(self.since(start));
        }
        self.limit(select)?;
        if self.eat("OFFSET") {
            select.offset = self.whole_number()?;
            self.limit(select)?;
        }
        if self.eat("FOR") {
            select.duration = Some(self.positive_duration()?);
        }
        Ok(())
    }

    fn limit(&mut self, select: &mut Select) -> Result<()> {
        if select.limit.is_some() || !self.eat("LIMIT") || self.eat("ALL") {
            return Ok(());
        }
        select.limit = Some(self.whole_number()?);
        if self.is(",") {
            return Err(self.here("LIMIT takes one number").help("write LIMIT count OFFSET skipped"));
        }
        Ok(())
    }

    fn term(&mut self) -> Result<Term> {
        let node = self.expression()?;
        let span = node.span;
        Ok(if span.of(self.text).eq_ignore_ascii_case("ALL") { Term::All(span) } else { Term::Value(node) })
    }

    fn sort_key(&mut self) -> Result<SortKey> {
        let term = self.term()?;
        let descending = !self.eat("ASC") && self.eat("DESC");
        let nulls_first = self.eat("NULLS") && self.choose(&[("FIRST", true), ("LAST", false)])?;
        Ok(SortKey { term, descending, nulls_first })
    }
}
