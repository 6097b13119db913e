//! Our messages and positions in Pulsar's terms. Nothing here does I/O.
//!
//! Pulsar stores *entries*, each named by a ledger and a number within it. An entry holds one message, a batch of
//! them, or one chunk of a large one.

mod acks;
mod chunks;
mod entry;
pub(crate) mod ids;
pub(crate) mod keys;
mod outgoing;

pub(crate) use self::acks::Span;
pub(crate) use self::chunks::Chunks;
pub(crate) use self::entry::Entry;
pub(crate) use self::outgoing::pack;
