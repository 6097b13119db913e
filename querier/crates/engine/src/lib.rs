//! The query engine. It does no I/O, starts no thread and reads no clock: time is an argument.
//!
//! A [`Query`] runs in two halves. The first needs no state, so any thread can do it for any block: a [`Roster`]
//! filters and evaluates a scanned block for all its queries. The second takes what that gives, in input order,
//! through the operators of each query's [`Querier`].
//!
//! This crate is internal to `querier`, which re-exports what is promised.

mod aggregate;
mod checkpoint;
mod clip;
mod columns;
mod error;
mod event;
mod expr;
mod functions;
mod head;
pub mod host;
mod index;
mod keys;
mod memory;
mod notice;
mod operator;
mod output;
mod partial;
mod plan;
mod querier;
mod query;
mod queue;
mod rate;
mod roster;
mod row_key;
mod rows;
mod script;
mod settings;
mod stream;
mod unseen;

use querier_record::time::{Micros, length, micros};

pub use checkpoint::Checkpoint;
pub use clip::{Clip, Estimate, Meta, Signal, Window};
pub use columns::Columns;
pub use error::{Error, SqlError};
pub use event::{Miss, Progress};
pub use expr::Origin;
pub use functions::{FunctionHelp, ScalarFunction};
pub use plan::{Bound, Look, Plan, ResultType, StreamName};
pub use querier::{Memo, Mode, Querier};
pub use querier_sql::{Action, Column, Command, Create, Kind, Listing, Name, Span};
pub use query::Query;
pub use rate::RateLimit;
pub use roster::{Prepared, Roster, Scan, Worker};
pub use script::{Script, Sets, Statement};
pub use settings::Settings;
pub use stream::{Extent, StreamSettings};
