//! Values, paths, columns and the JSON scanner. Internal to `querier`: nothing here is promised.
//!
//! A [`Block`] of JSON Lines goes through a [`Scanner`], which validates every record and notes where the
//! wanted [`Path`]s lie. The resulting [`Batch`] turns those places into [`Value`]s that borrow from the block.

mod block;
pub mod codec;
mod column;
pub mod json;
mod number;
mod order;
mod path;
mod scan;
pub mod time;
mod typed;
mod value;

pub use block::{Block, first_lines};
pub use bumpalo::Bump as Arena;
pub use column::{Codes, Column};
pub use number::Number;
pub use path::Path;
pub use scan::{BadRecord, Batch, Field, Flaw, Instructions, Limits, Scanner, prefetch};
pub use typed::{Typed, Values, Words};
pub use value::{Kind, Kinds, OwnedValue, Spelling, Value};
