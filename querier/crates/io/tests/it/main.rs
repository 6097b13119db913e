//! The readers against plain splitting.

mod lines;
mod tables;
