//! Runnable examples

pub mod log_pubsub;
#[cfg(feature = "redis")]
pub mod redis_streams;
mod tour;

pub use crate::tour::tour;

/// Runs the code in the guide.
#[cfg(doctest)]
#[doc = include_str!("../../docs/writing-a-pubsub.md")]
struct Guide;
