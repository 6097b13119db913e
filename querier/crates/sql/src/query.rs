//! A checked query: every name is resolved, and every clause is known to fit the others.

use std::time::Duration;

use crate::{Command, Expr, Span};

/// One statement of a script.
#[derive(Clone, Debug, PartialEq)]
pub enum Statement {
    /// `SELECT …`
    Select(Query),
    /// `EXPLAIN` of a `SELECT`, or of a `CREATE` or an `INSERT` that has one.
    Explain(Query),
    /// `SHOW FUNCTIONS`
    ShowFunctions,
    /// `DESCRIBE` of anything but a subquery.
    Describe(Source),
    /// A statement for a backend.
    Command(Command),
}

/// A `SELECT`, with what holds for all its levels.
#[derive(Clone, Debug, PartialEq)]
pub struct Query {
    /// The outermost level.
    pub select: Select,
    /// From `FOR` or `STREAM(ms, TIME)` at any level; the shortest, if there are several.
    pub duration: Option<Duration>,
    /// From `SINCE` and `UNTIL` at any level.
    pub span_of_time: Option<Past>,
    /// `PARTITION BY`. It reads what the outermost level's `WHERE` can, and that level has no grouping.
    pub partition_by: Vec<Expr>,
}

impl Query {
    /// Whether a window or `EMIT CHANGES` has it answer more than once.
    pub fn answers_again_and_again(&self) -> bool {
        self.select.emit == Emit::Changes || self.select.levels().any(|level| level.window.is_some())
    }
}

/// `SINCE`, `UNTIL` or both.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Past {
    /// Where the query starts.
    pub since: Option<Moment>,
    /// Where it ends: never [`Moment::Earliest`].
    pub until: Option<Moment>,
    /// Where they are written.
    pub span: Span,
}

/// What follows `SINCE` or `UNTIL`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Moment {
    /// `EARLIEST`
    Earliest,
    /// `NOW`
    Now,
    /// `1 HOUR AGO`
    Ago(Duration),
    /// A text, which is yet to be read as a time.
    At(String),
}

/// One level of a query. The fields are in the order in which they apply.
#[derive(Clone, Debug, PartialEq)]
pub struct Select {
    /// The first source.
    pub source: Source,
    /// The sources joined to it. In [`Op::Field`](crate::Op::Field), source `n + 1` is that of join `n`.
    pub joins: Vec<Join>,
    /// Lateral views, then each `EXPLODE` of the select list.
    pub views: Vec<View>,
    /// `WHERE`
    pub filter: Option<Expr>,
    /// At most one level of a query has a window, and no level inside that one groups or sorts.
    pub window: Option<Window>,
    /// Present if the level has `GROUP BY`, `HAVING` or an aggregate. The clauses below then read only
    /// keys, aggregates, generated columns and the window's bounds.
    pub grouping: Option<Grouping>,
    /// `HAVING`
    pub having: Option<Expr>,
    /// The select list. Names are unique: of two items with one name, the later has taken the earlier's place.
    pub items: Vec<Item>,
    /// `SELECT DISTINCT`. Each sort key then depends only on the items.
    pub distinct: bool,
    /// `ORDER BY`, with aliases and ordinals replaced by their expressions.
    pub order: Vec<SortKey>,
    /// `OFFSET`
    pub offset: u64,
    /// `LIMIT`
    pub limit: Option<u64>,
    /// `EMIT`
    pub emit: Emit,
    /// Whether `EMIT` is written, which tells `EMIT FINAL` from the default.
    pub states_emit: bool,
}

impl Select {
    /// This level, and then each inside it, with a first source's before those of the joins.
    pub fn levels(&self) -> impl Iterator<Item = &Self> {
        let mut waiting = vec![self];
        std::iter::from_fn(move || {
            let level = waiting.pop()?;
            for source in level.joins.iter().rev().map(|join| &join.source).chain([&level.source]) {
                if let SourceKind::Query(inner) = &source.kind {
                    waiting.push(inner);
                }
            }
            Some(level)
        })
    }
}

/// What `FROM` or `JOIN` reads.
#[derive(Clone, Debug, PartialEq)]
pub struct Source {
    /// Where the rows come from.
    pub kind: SourceKind,
    /// The alias, else the stream's name.
    pub name: Option<String>,
    /// Where it is written. Empty if the query has no `FROM`.
    pub span: Span,
}

/// Where a source's rows come from.
#[derive(Clone, Debug, PartialEq)]
pub enum SourceKind {
    /// `STREAM` in any of its forms, or no `FROM` at all.
    Default,
    /// A stream or table, by name.
    Named(String),
    /// A file or URL in single quotes.
    Location(String),
    /// A subquery.
    Query(Box<Select>),
}

/// One `JOIN`.
#[derive(Clone, Debug, PartialEq)]
pub struct Join {
    /// Which unmatched rows are kept.
    pub kind: JoinKind,
    /// The right side.
    pub source: Source,
    /// `WITHIN`
    pub within: Option<Within>,
    /// The whole `ON` condition. It reads only this source and those before it.
    pub on: Expr,
}

/// Which unmatched rows a join keeps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JoinKind {
    /// None.
    Inner,
    /// Those of the left side.
    Left,
    /// Those of the right side.
    Right,
    /// Those of both sides.
    Full,
}

/// How far apart the event times of two joined rows may be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Within {
    /// How long before the left row the right one may be.
    pub before: Duration,
    /// How long after it.
    pub after: Duration,
    /// `GRACE PERIOD`, if stated.
    pub grace: Option<Duration>,
}

/// One `EXPLODE`. It defines [`Op::Element`](crate::Op::Element)s, numbered on from those of the views before it.
#[derive(Clone, Debug, PartialEq)]
pub struct View {
    /// The list or map to open.
    pub value: Expr,
    /// One name for a list's elements, or two for a map's keys and values.
    pub names: Vec<String>,
    /// Whether nothing gives one row of nulls, and not no row.
    pub outer: bool,
    /// Whether it is a `LATERAL VIEW`, whose names `*` includes.
    pub lateral: bool,
}

/// The keys and aggregates of a level, each listed once.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Grouping {
    /// What [`Op::Key`](crate::Op::Key) refers to.
    pub keys: Vec<Expr>,
    /// What [`Op::Aggregate`](crate::Op::Aggregate) refers to.
    pub aggregates: Vec<Aggregate>,
    /// What [`Op::Generated`](crate::Op::Generated) refers to.
    pub generator: Option<Generator>,
}

/// A call of an aggregate function.
#[derive(Clone, Debug, PartialEq)]
pub struct Aggregate {
    /// The function's own name, not that of an alias.
    pub name: String,
    /// The arguments: none for `COUNT(*)`.
    pub args: Vec<Expr>,
    /// Whether `DISTINCT` stands before the arguments.
    pub distinct: bool,
    /// `FILTER (WHERE …)`
    pub filter: Option<Expr>,
    /// The whole call.
    pub span: Span,
}

/// An aggregate that gives several rows for each group.
#[derive(Clone, Debug, PartialEq)]
pub struct Generator {
    /// Which one it is.
    pub kind: GeneratorKind,
    /// The value, or the keys of `TOP`.
    pub args: Vec<Expr>,
    /// `FILTER (WHERE …)`
    pub filter: Option<Expr>,
    /// The whole call.
    pub span: Span,
}

/// The aggregates that give rows.
#[derive(Clone, Debug, PartialEq)]
pub enum GeneratorKind {
    /// Generates `Quantile` and `Value`. Every point is within 0 and 1.
    Quantile(Points),
    /// Generates `Range`, `Probability` and `Count`.
    Freq(Points),
    /// Generates `Range`, `Probability` and `Count`.
    CumFreq(Points),
    /// Generates the keys, then the count.
    Top {
        /// The most rows.
        size: u64,
        /// The least count.
        threshold: u64,
    },
}

/// Where a distribution is cut.
#[derive(Clone, Debug, PartialEq)]
pub enum Points {
    /// This many, evenly spaced, both ends included.
    Linear(usize),
    /// These, from `MANUAL` or `REGION`: ascending, with no repeats.
    Given(Vec<f64>),
}

/// One entry of the select list.
#[derive(Clone, Debug, PartialEq)]
pub enum Item {
    /// `*`, or `alias.*` with the source's number.
    Star(Option<usize>),
    /// A named column.
    Column(String, Expr),
}

/// One key of `ORDER BY`.
#[derive(Clone, Debug, PartialEq)]
pub struct SortKey {
    /// What to sort by.
    pub value: Expr,
    /// `DESC`
    pub descending: bool,
    /// `NULLS FIRST`
    pub nulls_first: bool,
}

/// How a level cuts its input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Window {
    /// `WINDOWING`: by the clock on the wall, or by count.
    Processing(Windowing),
    /// `WINDOW`: by the records' own time.
    Event {
        /// The windows' shape.
        shape: Shape,
        /// `GRACE PERIOD`, if stated.
        grace: Option<Duration>,
    },
}

/// A `WINDOWING` clause. Its numbers are above zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Windowing {
    /// What the numbers count.
    pub unit: Unit,
    /// How often a window closes.
    pub every: u64,
    /// How much it holds: `every` if it tumbles, and `None` for `ALL`, which needs a grouping.
    pub holds: Option<u64>,
}

/// What a `WINDOWING` clause counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    /// `TIME`
    Milliseconds,
    /// `RECORD`
    Records,
}

/// The shape of event-time windows. Its lengths are above zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// `HOPPING`, or `TUMBLING` where both lengths are equal.
    Hopping {
        /// A window's length.
        size: Duration,
        /// From one window's start to the next's: at most `size`.
        advance: Duration,
    },
    /// `SESSION`, with its gap.
    Session(Duration),
}

/// When a level gives its rows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Emit {
    /// Each once, when it can change no more.
    #[default]
    Final,
    /// Each time one changes. Only the outermost level may ask for this.
    Changes,
}
