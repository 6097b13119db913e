//! `CREATE` and `INSERT`.

use std::collections::HashSet;
use std::rc::Rc;

use super::Parser;
use crate::render::excerpt;
use crate::syntax::{Node, Select, Statement};
use crate::{Column, Command, Create, Error, Kind, Name, Result, Span};

/// ksqlDB's names of properties, and ours.
const PROPERTIES: [(&str, &str); 2] = [("KAFKA_TOPIC", "TOPIC"), ("VALUE_FORMAT", "FORMAT")];

impl Parser<'_> {
    pub(super) fn create(&mut self) -> Result<Statement> {
        let or_replace = self.eat("OR");
        if or_replace {
            self.expect("REPLACE")?;
        }
        let is_source = self.eat("SOURCE");
        if self.peek().is_any(&["VIEW", "MATERIALIZED"]) {
            return Err(self.here("there are no views").help("write CREATE STREAM or CREATE TABLE, with AS SELECT"));
        }
        let kind = self.kind()?;
        let start = self.start();
        let if_not_exists = self.eat_all(&["IF", "NOT", "EXISTS"]);
        if or_replace && if_not_exists {
            return Err(Error::new("OR REPLACE and IF NOT EXISTS exclude each other", self.since(start))
                .help("keep OR REPLACE to change what exists, or IF NOT EXISTS to leave it"));
        }
        let name = self.target()?;
        let columns = if self.is("(") { self.enclosed("(", ")", |parser| parser.column(kind))? } else { Vec::new() };
        each_once("column", columns.iter().map(|column| &column.name))?;
        let properties = if self.eat("WITH") { self.enclosed("(", ")", Self::property)? } else { Vec::new() };
        each_once("property", properties.iter().map(|(name, _)| name))?;

        if self.is("SELECT") {
            return Err(self.found("AS").help("write AS SELECT …"));
        }
        if is_source && self.is("AS") {
            return Err(self.here("a SOURCE is read from its topic, so it has no query").help("leave out SOURCE"));
        }
        let query = if self.eat("AS") { Some(self.inner_query()?) } else { None };
        if let Some(column) = columns.first().filter(|_| query.is_some()) {
            return Err(Error::new("columns cannot be declared together with AS SELECT", column.name.span)
                .help("leave them out: the select list names the columns"));
        }
        if kind == Kind::Table && query.is_none() && !columns.iter().any(|column| column.is_key) {
            return Err(Error::new("a table needs a PRIMARY KEY or a query", name.span)
                .help("declare its key, as in (id TEXT PRIMARY KEY), or write AS SELECT … GROUP BY …"));
        }
        let select = query.as_ref().map(|query| query.span);
        let create = Create { kind, name, or_replace, if_not_exists, columns, properties, select };
        Ok(Statement::Command(Command::Create(create), query))
    }

    fn column(&mut self, kind: Kind) -> Result<Column> {
        if self.is_all(&["PRIMARY", "KEY"]) {
            return Err(self
                .here("PRIMARY KEY follows the type of each column of the key")
                .help("write (id TEXT PRIMARY KEY, …)"));
        }
        let (name, declared) = (self.identifier("a column's name")?, self.declared_type()?);
        let start = self.start();
        let is_key = self.eat_all(&["PRIMARY", "KEY"]);
        if is_key && kind == Kind::Stream {
            return Err(Error::new("a stream has no PRIMARY KEY", self.since(start))
                .help("CREATE TABLE keeps the latest row of each key"));
        }
        let (message, help) = match self.peek().text.to_ascii_uppercase().as_str() {
            "KEY" if kind == Kind::Table => ("a table's key is a PRIMARY KEY", "write PRIMARY KEY"),
            "KEY" => ("KEY columns are not supported", "leave the column out, and read the message's key as ROWKEY"),
            "HEADERS" | "HEADER" => (
                "HEADERS columns are not supported",
                "leave the column out, and read the message's headers as ROWHEADERS",
            ),
            "NOT" | "NULL" | "DEFAULT" | "UNIQUE" | "CHECK" | "REFERENCES" => {
                ("constraints and defaults are not supported", "a column has a name, a type and perhaps PRIMARY KEY")
            }
            _ => return Ok(Column { name, declared, is_key }),
        };
        Err(self.here(message).help(help))
    }

    fn property(&mut self) -> Result<(Name, Name)> {
        let mut name = self.setting_name("a property's name")?;
        name.text.make_ascii_uppercase();
        if let Some((_, ours)) = PROPERTIES.into_iter().find(|(theirs, _)| name.text == *theirs) {
            ours.clone_into(&mut name.text);
        }
        self.expect("=")?;
        Ok((name, self.setting_value()?))
    }

    pub(super) fn insert(&mut self) -> Result<Statement> {
        self.expect("INTO")?;
        let target = self.target()?;
        let start = self.start();
        let columns = if self.is("(") && !self.at_query() {
            Some(self.enclosed("(", ")", |parser| parser.identifier("a column's name"))?)
        } else {
            None
        };
        each_once("column", columns.iter().flatten())?;
        if self.is_all(&["WITH", "("]) {
            return Err(self.here("INSERT takes no properties").help("give them when the stream is created"));
        }
        if self.at_query() {
            if columns.is_some() {
                return Err(Error::new("INSERT … SELECT takes no list of columns", self.since(start))
                    .help("name them in the select list: SELECT a AS name"));
            }
            let query = self.inner_query()?;
            return Ok(Statement::Command(Command::InsertSelect { target, select: query.span }, Some(query)));
        }
        if !self.eat("VALUES") {
            return Err(self.expected_one_of(&["VALUES", "SELECT"]));
        }
        let rows = self.list(Self::row)?;
        let (width, measure) = match &columns {
            Some(columns) => (columns.len(), "the list of columns"),
            None => (rows[0].0.len(), "the first row"),
        };
        if let Some((row, span)) = rows.iter().find(|(row, _)| row.len() != width) {
            let values = if row.len() == 1 { "value" } else { "values" };
            return Err(Error::new(format!("this row has {} {values}, and {measure} has {width}", row.len()), *span)
                .help("give one value for each column, with NULL where there is none"));
        }
        Ok(Statement::InsertValues { target, columns, rows: rows.into_iter().map(|(row, _)| row).collect() })
    }

    fn row(&mut self) -> Result<(Vec<Node>, Span)> {
        let start = self.start();
        Ok((self.enclosed("(", ")", Self::expression)?, self.since(start)))
    }

    fn at_query(&self) -> bool {
        self.peek().is_any(&["SELECT", "WITH"])
            || self.is_all(&["(", "SELECT"])
            || self.is_all(&["(", "WITH"]) && self.ahead(2).is_name()
    }

    /// The query of a statement, with or without parentheses.
    fn inner_query(&mut self) -> Result<Rc<Select>> {
        if self.is("(") { self.subquery() } else { self.query() }
    }

    /// One entry or more between two symbols, with commas between them and perhaps one after.
    pub(super) fn enclosed<T>(
        &mut self,
        open: &str,
        close: &str,
        entry: impl Fn(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.expect(open)?;
        let mut entries = Vec::new();
        loop {
            entries.push(entry(self)?);
            let goes_on = self.eat(",");
            if self.eat(close) {
                return Ok(entries);
            } else if !goes_on {
                return Err(self.found(&format!("`,` or `{close}`")));
            }
        }
    }
}

pub(super) fn each_once<'n>(what: &str, names: impl IntoIterator<Item = &'n Name>) -> Result<()> {
    let mut seen = HashSet::new();
    names.into_iter().find(|name| !seen.insert(&name.text)).map_or(Ok(()), |name| {
        Err(Error::new(format!("the {what} `{}` is given twice", excerpt(&name.text)), name.span).help("keep one"))
    })
}
