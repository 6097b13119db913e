//! A statement as it was parsed: its shorthands are written out, and its names are not yet resolved.

use std::rc::Rc;
use std::time::Duration;

use crate::time_unit::TimeUnit;
use crate::{Command, JoinKind, Literal, Name, Op, Past, SourceKind, Span, Window, Within};

pub(crate) enum Statement {
    Select(Rc<Select>),
    Explain(Rc<Select>),
    ShowFunctions,
    Describe(crate::Source),
    /// With the query in it, if it has one.
    Command(Command, Option<Rc<Select>>),
    InsertValues {
        target: Name,
        columns: Option<Vec<Name>>,
        rows: Vec<Vec<Node>>,
    },
}

impl Statement {
    pub(crate) fn has_query(&self) -> bool {
        matches!(self, Self::Select(_) | Self::Explain(_) | Self::Command(_, Some(_)))
    }
}

impl From<Command> for Statement {
    fn from(command: Command) -> Self {
        Self::Command(command, None)
    }
}

#[derive(Default)]
pub(crate) struct Select {
    pub distinct: bool,
    pub items: Vec<Item>,
    pub source: Source,
    pub joins: Vec<Join>,
    pub views: Vec<View>,
    pub past: Option<Past>,
    pub filter: Option<Node>,
    pub window: Option<(Window, Span)>,
    pub keys: Vec<Term>,
    pub partition_by: Vec<Node>,
    pub having: Option<Node>,
    pub order: Vec<SortKey>,
    /// Where `EMIT CHANGES` is written, if it is.
    pub changes: Option<Span>,
    pub states_emit: bool,
    pub limit: Option<u64>,
    pub offset: u64,
    pub duration: Option<Duration>,
    pub span: Span,
    /// How many levels of subqueries are under it.
    pub height: usize,
}

pub(crate) enum Item {
    Star { source: Option<String>, span: Span },
    Explode(View),
    Value { node: Node, alias: Option<String> },
}

#[derive(Default)]
pub(crate) struct Source {
    pub origin: Origin,
    pub name: Option<String>,
    pub span: Span,
    /// From `STREAM(ms, TIME)`.
    pub duration: Option<Duration>,
}

pub(crate) enum Origin {
    /// Anything but a subquery.
    Input(SourceKind),
    /// Shared by every use of a `WITH` name.
    Query(Rc<Select>),
}

impl Default for Origin {
    fn default() -> Self {
        Self::Input(SourceKind::Default)
    }
}

pub(crate) struct Join {
    pub kind: JoinKind,
    pub source: Source,
    pub within: Option<Within>,
    pub on: Node,
}

pub(crate) struct View {
    pub value: Node,
    pub names: Vec<String>,
    pub outer: bool,
}

/// An entry of `GROUP BY` or `ORDER BY`.
pub(crate) enum Term {
    All(Span),
    Value(Node),
}

pub(crate) struct SortKey {
    pub term: Term,
    pub descending: bool,
    pub nulls_first: bool,
}

/// An expression. The parser makes none that is higher than the limit, so it is safe to recurse into.
pub(crate) struct Node {
    pub kind: Kind,
    pub args: Vec<Node>,
    /// Without the parentheses around it.
    pub span: Span,
    pub height: usize,
}

pub(crate) enum Kind {
    /// What needs no resolving.
    Op(Op),
    /// A path's leading constant keys.
    Name(Vec<Key>),
    Call(Box<Call>),
    /// A sum of lengths of time, with one argument to count each unit.
    Interval(Vec<TimeUnit>),
}

pub(crate) struct Key {
    pub text: String,
    /// A quoted key is never a keyword.
    pub quoted: bool,
}

pub(crate) struct Call {
    /// In upper case.
    pub name: String,
    /// Of the name.
    pub span: Span,
    pub distinct: bool,
    /// Whether `*` stands in place of the arguments.
    pub star: bool,
    pub filter: Option<Node>,
}

impl Node {
    pub(crate) fn literal(literal: Literal, span: Span) -> Self {
        Self { kind: Kind::Op(Op::Literal(literal)), args: Vec::new(), span, height: 1 }
    }

    pub(crate) fn as_literal(&self) -> Option<&Literal> {
        match &self.kind {
            Kind::Op(Op::Literal(literal)) => Some(literal),
            _ => None,
        }
    }

    pub(crate) fn as_float(&self) -> Option<f64> {
        match self.as_literal()? {
            Literal::Integer(number) => Some(*number as f64),
            Literal::Float(number) => Some(*number),
            Literal::Digits(digits) => digits.parse().ok().filter(|number: &f64| number.is_finite()),
            _ => None,
        }
    }

    /// The name, if this is a path of one key.
    pub(crate) fn as_name(&self) -> Option<&str> {
        match &self.kind {
            Kind::Name(keys) if keys.len() == 1 => Some(&keys[0].text),
            _ => None,
        }
    }

    /// Whether any path in it passes the test.
    pub(crate) fn mentions(&self, test: &impl Fn(&[Key]) -> bool) -> bool {
        let here = match &self.kind {
            Kind::Name(keys) => test(keys),
            Kind::Call(call) => call.filter.as_ref().is_some_and(|filter| filter.mentions(test)),
            _ => false,
        };
        here || self.args.iter().any(|arg| arg.mentions(test))
    }
}

impl Kind {
    /// An operator that the catalog is not asked about.
    pub(crate) fn operator(name: &str) -> Self {
        Self::Op(Op::Call(name.to_owned()))
    }

    /// A plain call of a function.
    pub(crate) fn function(name: &str, span: Span) -> Self {
        Self::Call(Box::new(Call { name: name.to_owned(), span, distinct: false, star: false, filter: None }))
    }
}
