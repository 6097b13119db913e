//! Bytes to records, and rows to bytes. Internal to `querier`: nothing here is promised.

mod input;
mod lines;
pub mod message;
mod output;
mod ranges;

pub use input::{
    Bytes, Chunk, DecimalMark, Followed, InputFormat, InvalidOption, Opened, Original, ReadOptions, Records,
};
pub use lines::LineReader;
pub use output::{Printer, Terminal, bar, printable};
pub use ranges::{FileRange, FileRanges};
