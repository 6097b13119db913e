//! SQL on streams of JSON: no schema, no cluster, no loading.
//!
//! ```
//! use querier::Engine;
//! use serde_json::{Value, json};
//!
//! let mut engine = Engine::default();
//! let query = engine.add("SELECT path, COUNT(*) AS n WHERE ms > 100 GROUP BY path")?;
//! engine.push(&json!({"path": "/", "ms": 3}))?;
//! engine.push_lines(br#"{"path": "/cart", "ms": 250}"#)?;
//! engine.end();
//! assert_eq!(engine.rows::<Value>(query)?, [json!({"path": "/cart", "n": 1})]);
//! # Ok::<(), querier::Error>(())
//! ```
//!
//! | to | use |
//! |---|---|
//! | run queries on your own thread, with no async runtime | [`Engine`] |
//! | run queries on all cores, for clients anywhere on a PubSub | [`Backend`] |
//! | ask such a backend | [`Client`] |
//! | spread one query over workers of your own | [`Querier`] |
//! | set limits, a time zone or functions of your own | [`Settings`] |

mod backend;
#[cfg(feature = "cli")]
mod cli;
mod client;
mod engine;
mod error;
mod gathered;
mod join;
mod posting;
#[cfg(feature = "server")]
mod server;
mod wire;

pub use backend::{Backend, BackendBuilder, BadRecord, Stream, Tally, TopicOptions, Until};
#[cfg(feature = "cli")]
pub use cli::main;
pub use client::{Client, ClientBuilder, RunningQuery};
pub use engine::{Engine, QueryId};
pub use error::{Error, Result};
pub use join::{Join, Length};
pub use posting::Writer;
pub use querier_engine::{
    Clip, Error as QueryError, Estimate, Extent, FunctionHelp, Meta, Mode, Querier, Query, RateLimit, ScalarFunction,
    Settings, Signal, SqlError, StreamSettings, Window,
};
pub use querier_io::{DecimalMark, InputFormat, InvalidOption, ReadOptions};
pub use wire::SqlSerDe;

/// The name of the PubSub service that backends and clients meet on, unless they are given another.
const SERVICE: &str = "querier";

#[cfg(doctest)]
#[doc = include_str!("../../docs/embedding.md")]
struct EmbeddingPage;

#[cfg(doctest)]
#[doc = include_str!("../../README.md")]
struct Readme;
