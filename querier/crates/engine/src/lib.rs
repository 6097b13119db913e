//! The query engine. It does no I/O, starts no thread and reads no clock: time is an argument.
//!
//! A [`Query`] runs in two halves. The first needs no state, so any thread can do it for any block: a [`Roster`]
//! filters and evaluates a scanned block for all its queries. The second takes what that gives, in input order,
//! through the operators of each query's [`Querier`].
//!
//! This crate is internal to `querier`, which re-exports what is promised.

mod aggregate;
mod clip;
mod error;
mod expr;
mod functions;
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
mod rate;
mod roster;
mod rows;
mod settings;
mod unseen;

pub use clip::{Clip, Estimate, Meta, Signal, Window};
pub use error::{Error, SqlError};
pub use expr::Origin;
pub use functions::{FunctionHelp, ScalarFunction};
pub use plan::{Plan, StreamName};
pub use querier::{Mode, Querier};
pub use query::Query;
pub use rate::RateLimit;
pub use roster::{Prepared, Roster, Scan, Worker};
pub use settings::Settings;

/// Microseconds since the epoch.
type Micros = i64;

fn micros(time: std::time::SystemTime) -> Micros {
    let whole = |span: std::time::Duration| Micros::try_from(span.as_micros()).unwrap_or(Micros::MAX);
    time.duration_since(std::time::UNIX_EPOCH).map_or_else(|before| -whole(before.duration()), whole)
}
