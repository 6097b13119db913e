//! `querier serve` and `querier submit`, as real processes.
//!
//! With the feature `kafka`, `pulsar` or `drpc`, these need the real broker: run `scripts/brokers start` first.

mod bad_requests;
mod bullet;
pub(crate) mod cluster;
mod console;
#[cfg(feature = "drpc")]
mod drpc;
pub(crate) mod harness;
#[cfg(feature = "history")]
mod history;
mod isolation;
mod manual;
mod persistent;
mod records;
mod routes;
mod scenarios;
mod settings;
mod stopping;
mod submit;

const FLIGHTS: &str = include_str!("../../../../examples/data/flights.jsonl");
