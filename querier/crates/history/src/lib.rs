//! The sealed past of a stream. Internal to `querier`: nothing here is promised.
//!
//! Records gather in a [`Part`]. An [`Archive`] seals it as a [`Segment`], which is a Parquet file, and lists that in
//! the store. A [`Reader`] gives a segment's records back: as they came, byte for byte, or only some of their fields.
//!
//! A record is cut into the values that fit the segment's columns, and the *rest*: its own text, with each of those
//! values replaced by the column's number between two line feeds. Records of one shape have the same rest, which
//! therefore costs almost nothing. Everything here blocks.

mod archive;
mod error;
mod layout;
mod part;
mod read;
mod summary;
#[cfg(test)]
mod tests;
mod write;

use querier_record::time::Micros;

pub use archive::{Archive, Home, Policy, Segment, Snapshot, Upkeep};
pub use error::{Error, Result};
pub use part::{Envelope, Part};
pub use read::{Envelopes, Group, Reader};
pub use summary::{Offset, Reach, Summary};
