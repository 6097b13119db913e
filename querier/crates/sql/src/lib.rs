//! SQL text to a checked [`Query`]. Internal to `querier`: nothing here is promised.
//!
//! [`parse`] runs three steps: `lexer` makes tokens, `parser` makes the private tree of `syntax`, and `check`
//! resolves its names against the query itself and its calls against a [`Catalog`].

mod catalog;
mod check;
mod column_name;
mod command;
mod error;
mod expr;
mod lexer;
mod limits;
mod parser;
mod query;
mod render;
mod spelling;
mod suggest;
mod syntax;
mod time_unit;
mod unfinished;

pub use catalog::{Catalog, Signature};
pub use command::{Action, Column, Command, Create, Kind, Listing, Name};
use error::Result;
pub use error::{Error, Span};
pub use expr::{Arithmetic, Comparison, Expr, Literal, Op, Pseudo, Type};
pub use lexer::split;
pub use limits::Limits;
pub use parser::RESERVED;
pub use query::{
    Aggregate, Emit, Generator, GeneratorKind, Grouping, Item, Join, JoinKind, Moment, Past, Points, Query, Select,
    Shape, SortKey, Source, SourceKind, Statement, Unit, View, Window, Windowing, Within,
};
pub use spelling::{quoted, spelling};
pub use suggest::nearest;
pub use unfinished::Unfinished;

/// Parses and checks one statement, which may end in a semicolon.
pub fn parse(text: &str, catalog: &dyn Catalog, limits: Limits) -> Result<Statement> {
    limits.check_length(text)?;
    check::check(parser::parse(text, limits)?, text, catalog, limits)
}
