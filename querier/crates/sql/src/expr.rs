//! A checked expression.

use std::hash::{Hash, Hasher};
use std::mem;

use crate::Span;

/// An operation and its arguments, nested no deeper than the statement's limit.
#[derive(Clone, Debug)]
pub struct Expr {
    /// What is done.
    pub op: Op,
    /// What it is done to.
    pub args: Vec<Expr>,
    /// Where it is written.
    pub span: Span,
}

/// Expressions are equal wherever they are written.
impl PartialEq for Expr {
    fn eq(&self, other: &Self) -> bool {
        self.op == other.op && self.args == other.args
    }
}

impl Eq for Expr {}

impl Hash for Expr {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.op.hash(state);
        self.args.hash(state);
    }
}

/// What an expression does. A negated form, such as `NOT IN`, is [`Op::Not`] around the plain one.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// A constant.
    Literal(Literal),
    /// A field of the record, by its leading constant keys; any further step is a call of `[]`.
    /// Over a subquery, it is a field of what that query's `*` passed on.
    Field {
        /// In a join, the source that was named. `None` is the first that has the field.
        source: Option<usize>,
        /// One key or more.
        path: Vec<String>,
    },
    /// A pseudo-column. In a join, of the source that was named.
    Pseudo(Pseudo, Option<usize>),
    /// The item with this index in the subquery that is the level's only source.
    Inner(usize),
    /// A name that a view defines, counted over all the level's views.
    Element(usize),
    /// A group's key.
    Key(usize),
    /// A group's aggregate.
    Aggregate(usize),
    /// A column of the level's generator.
    Generated(usize),
    /// `NOT a`
    Not,
    /// `a AND b AND …`: no argument is itself an `AND`.
    And,
    /// `a OR b OR …`: no argument is itself an `OR`.
    Or,
    /// `a = b`, and the like.
    Compare(Comparison),
    /// `a = ANY list`, and the like.
    Any(Comparison),
    /// `a = ALL list`, and the like.
    All(Comparison),
    /// `a IN (b, c, …)` or `a IN [b, c, …]`. `a IN list` is a call of `CONTAINSVALUE(list, a)`.
    In,
    /// `a + b`, and the like. `-a` is `0 - a`, unless `a` is a number.
    Arithmetic(Arithmetic),
    /// `CASE` and `IF`: the operand if there is one, each `WHEN` and its `THEN`, and always an `ELSE`.
    Case {
        /// Whether the first argument is a value that each `WHEN` is compared with.
        operand: bool,
    },
    /// `COALESCE(a, b, …)` and `IFNULL(a, b)`.
    Coalesce,
    /// `CAST(a AS type)`, `a::type` and `TIMESTAMP '…'`.
    Cast {
        /// The type to make.
        to: Type,
        /// `TRY_CAST`, whose failure gives no notice.
        quiet: bool,
    },
    /// A scalar function by its own name, or one of these operators, which the catalog is not asked about:
    ///
    /// | name | arguments |
    /// |---|---|
    /// | `[]` | container, key or index |
    /// | `[,]` | the elements of a list |
    /// | `\|\|`, `XOR`, `IS DISTINCT FROM`, `RLIKE`, `RLIKE ANY` | left, right |
    /// | `IS NULL` | value |
    /// | `BETWEEN` | value, low, high |
    /// | `LIKE`, `ILIKE` | text, pattern, and the escape if one is stated |
    /// | `+ INTERVAL` | time, count (negated for `-`), unit in the singular and in lower case |
    /// | `AT TIME ZONE` | time, zone |
    Call(String),
}

/// A constant. An interval that is not added to or taken from a time is its milliseconds.
#[derive(Clone, Debug, PartialEq)]
pub enum Literal {
    /// `NULL`
    Null,
    /// `TRUE` or `FALSE`.
    Boolean(bool),
    /// An integer that fits 64 signed bits.
    Integer(i64),
    /// A larger integer, spelt as in JSON.
    Digits(String),
    /// A finite float.
    Float(f64),
    /// Text.
    Text(String),
}

/// No literal is NaN.
impl Eq for Literal {}

impl Hash for Literal {
    fn hash<H: Hasher>(&self, state: &mut H) {
        mem::discriminant(self).hash(state);
        match self {
            Self::Null => {}
            Self::Boolean(value) => value.hash(state),
            Self::Integer(value) => value.hash(state),
            Self::Digits(text) | Self::Text(text) => text.hash(state),
            // Adding zero turns -0.0 into 0.0, which it equals.
            Self::Float(value) => (value + 0.0).to_bits().hash(state),
        }
    }
}

/// A column that comes with a record, and is not in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Pseudo {
    /// `ROWTIME`
    Time,
    /// `ROWKEY`
    Key,
    /// `ROWPARTITION`
    Partition,
    /// `ROWOFFSET`
    Offset,
    /// `ROWHEADERS`
    Headers,
    /// `ROWFILE`
    File,
    /// `WINDOWSTART`, which needs a `WINDOW` and is read only after it.
    WindowStart,
    /// `WINDOWEND`, likewise.
    WindowEnd,
}

/// A comparison operator.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Comparison {
    /// `=`
    Equal,
    /// `!=`
    NotEqual,
    /// `<`
    Less,
    /// `<=`
    LessOrEqual,
    /// `>`
    Greater,
    /// `>=`
    GreaterOrEqual,
}

/// An arithmetic operator.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Arithmetic {
    /// `+`
    Add,
    /// `-`
    Subtract,
    /// `*`
    Multiply,
    /// `/`
    Divide,
    /// `//`
    Quotient,
    /// `%`
    Remainder,
}

/// What a cast can make.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    /// `BOOLEAN`
    Boolean,
    /// `INTEGER`, `LONG`, `BIGINT`, …
    Integer,
    /// `DOUBLE`, `FLOAT`, `DECIMAL`, …
    Float,
    /// `STRING`, `TEXT`, `VARCHAR`, …
    Text,
    /// `TIMESTAMP`
    Timestamp,
    /// `DATE`: a timestamp at the start of its day.
    Date,
}
