//! A fuzz target for each parser. `scripts/fuzz` runs them.

pub mod json;

#[cfg(feature = "safe-code")]
pub use safe_code::*;

#[cfg(feature = "safe-code")]
#[path = "."]
mod safe_code {
    pub mod checkpoint;
    pub mod csv;
    pub mod frames;
    pub mod headers;
    pub mod logfmt;
    pub mod partial;
    mod queries;
    mod reader;
    pub mod sql;
}

use std::fs;
use std::path::Path;

/// One parser, and what must hold of it.
pub struct Target {
    /// The name of its program.
    pub name: &'static str,
    /// Good inputs to start from.
    pub seeds: fn() -> Vec<Vec<u8>>,
    /// Panics if the input shows a fault.
    pub run: fn(&[u8]),
    /// Whether it forges a query's state, under a right checksum. The engine may then catch a panic and fail that
    /// query, so only a panic that reaches the host is a fault.
    pub forges_state: bool,
}

impl Target {
    /// Adds the seeds to the corpus, before the fuzzer reads that.
    pub fn start(&self) {
        let corpus = Path::new(env!("CARGO_MANIFEST_DIR")).join("corpus").join(self.name);
        fs::create_dir_all(&corpus).expect("the corpus has a folder");
        for (number, seed) in (self.seeds)().into_iter().enumerate() {
            fs::write(corpus.join(format!("seed-{number}")), seed).expect("a seed is written");
        }
        if self.forges_state {
            // The fuzzer's own hook aborts at any panic.
            std::panic::set_hook(Box::new(|_| ()));
        }
    }
}
