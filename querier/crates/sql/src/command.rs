//! The statements that act on a backend's streams, tables and queries.

use crate::{Expr, Span};

/// A statement that only a backend can carry out.
#[derive(Clone, Debug, PartialEq)]
pub enum Command {
    /// `CREATE …`
    Create(Create),
    /// `INSERT INTO … SELECT …`
    InsertSelect {
        /// The stream that is written.
        target: Name,
        /// The text of the query, which has been checked.
        select: Span,
    },
    /// `INSERT INTO … VALUES …`
    InsertValues {
        /// The stream or table that is written.
        target: Name,
        /// The columns, if they are listed: each once, and one for each value of a row.
        columns: Option<Vec<Name>>,
        /// One row or more, all of one length. No value reads a record.
        rows: Vec<Vec<Expr>>,
    },
    /// `SET name = value`
    Set {
        /// In lower case.
        name: Name,
        /// As text.
        value: Name,
    },
    /// `SHOW …` or `LIST …`
    Show(Listing),
    /// `EXPLAIN [QUERY] id`
    ExplainQuery(Name),
    /// `PAUSE`, `RESUME` or `TERMINATE`.
    Control {
        /// Which of them.
        action: Action,
        /// The query's id, or `None` for `ALL`.
        query: Option<Name>,
    },
    /// `DROP …`
    Drop {
        /// What it is said to be.
        kind: Kind,
        /// Its name.
        name: Name,
        /// `IF EXISTS`
        if_exists: bool,
    },
}

/// A name or a value, without its quotes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Name {
    /// What it says.
    pub text: String,
    /// Where it is written.
    pub span: Span,
}

/// What is created or dropped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// `STREAM`
    Stream,
    /// `TABLE`
    Table,
}

/// `CREATE STREAM` or `CREATE TABLE`. A table has either a query or a key.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Create {
    /// Which of them.
    pub kind: Kind,
    /// Its name.
    pub name: Name,
    /// `OR REPLACE`
    pub or_replace: bool,
    /// `IF NOT EXISTS`, which excludes `OR REPLACE`.
    pub if_not_exists: bool,
    /// Each once. There are none beside a query.
    pub columns: Vec<Column>,
    /// `WITH (…)`: each name once, in upper case and in our spelling, with its value as text. The backend judges them.
    pub properties: Vec<(Name, Name)>,
    /// The text of the query after `AS`, which has been checked.
    pub select: Option<Span>,
}

/// A declared column.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Column {
    /// Its name.
    pub name: Name,
    /// Its type in our spelling, such as `INTEGER`, `LIST<TEXT>`, `MAP<TEXT, DOUBLE>` or `STRUCT<city TEXT>`.
    pub declared: String,
    /// `PRIMARY KEY`, which only a table has.
    pub is_key: bool,
}

/// What `SHOW` lists.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Listing {
    /// `STREAMS`
    Streams,
    /// `TABLES`
    Tables,
    /// `QUERIES`
    Queries,
}

/// What is done to a running query.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// `PAUSE`
    Pause,
    /// `RESUME`
    Resume,
    /// `TERMINATE`
    Terminate,
}
