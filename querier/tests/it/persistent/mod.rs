//! Streams, tables and persistent queries.

mod catalog;
#[cfg(feature = "history")]
mod history;
mod lab;
mod reading;
mod sinks;
mod storage;
mod tables;
#[cfg(feature = "cli")]
mod trial;
