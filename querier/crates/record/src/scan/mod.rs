//! The scanner: one validating pass over a block, which notes where the wanted fields lie.
//!
//! No tree is built. The scanner learns which key follows which, so on a regular stream a key costs one vector
//! comparison; see [`keys`].
#![allow(unsafe_code, reason = "the vector instructions; each use gives its reason")]

mod batch;
mod flaw;
mod keys;
mod simd;
mod span;
mod text;
mod walk;

pub use batch::{Batch, Field};
pub use flaw::{BadRecord, Flaw};
pub use simd::{Instructions, prefetch};

use crate::block::PADDING;
use crate::{Block, Path};
use keys::Keys;
use walk::{Found, Walk};

/// The bytes of one part of a block.
const PART: usize = 128 << 10;

/// Finds the same paths in block after block.
#[derive(Debug)]
pub struct Scanner {
    keys: Keys,
    found: Found,
    limits: Limits,
    instructions: Instructions,
}

/// What one record may be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// Its length, without its line feed.
    pub bytes: usize,
    /// Its nesting, counting the record itself.
    pub depth: usize,
}

impl Limits {
    /// The most that the limits may be raised to: places in a block are 32 bits wide, and nesting uses the stack.
    pub const MOST: Self = Self { bytes: 1 << 30, depth: 1024 };
}

impl Default for Limits {
    fn default() -> Self {
        Self { bytes: 16 << 20, depth: 256 }
    }
}

impl Scanner {
    /// A scanner for these paths, with the best instructions that the processor has.
    pub fn new<'p>(paths: impl IntoIterator<Item = &'p Path>, limits: Limits) -> Self {
        let (keys, instructions) = (Keys::new(paths), Instructions::best());
        Self { keys, found: Found::default(), limits, instructions }
    }

    /// Uses these instructions.
    pub fn with(self, instructions: Instructions) -> Self {
        Self { instructions, ..self }
    }

    /// Validates each line of a block of under 2 GiB. A line is a record, a bad record, or blank.
    pub fn scan<'a>(&'a mut self, block: &'a mut Block) -> Batch<'a> {
        self.scan_by_parts(block, |_| {})
    }

    /// Scans a block, and shows its records to the function a part at a time, while each is still in the cache.
    pub fn scan_by_parts<'a>(&'a mut self, block: &'a mut Block, mut look: impl FnMut(Batch<'_>)) -> Batch<'a> {
        self.keys.start_block();
        self.found.clear();
        if block.typed.is_some() {
            let batch = self.pass_typed(block);
            look(batch);
            return batch;
        }
        let padded = block.padded();
        let length = padded.len() - PADDING;
        let text = self.as_text(padded, length);
        let mut start = 0;
        while start < length {
            let (first, starts) = (self.found.records.len(), start..length.min(start + PART));
            start = self.instructions.scan(&mut Walk::new(text, &mut self.keys, &mut self.found, self.limits), starts);
            self.keys.finish_rows(first);
            look(Batch::new(text, &self.keys, &self.found, first));
        }
        self.found.bad.sort_by_key(|bad| bad.line);
        Batch::new(text, &self.keys, &self.found, 0)
    }

    fn pass_typed<'a>(&'a mut self, block: &'a Block) -> Batch<'a> {
        let (rows, fields) = block.typed.as_ref().map_or((0, &[][..]), |(rows, fields)| (*rows, fields));
        self.found.records.resize(rows, span::Span::default());
        self.found.record_lines.extend(0..rows as u32);
        self.found.lines = rows;
        Batch::new("", &self.keys, &self.found, 0).with_typed(fields)
    }

    /// The block as text, with each line that is not UTF-8 noted as bad, and blanked.
    fn as_text<'a>(&mut self, padded: &'a mut [u8], length: usize) -> &'a str {
        padded[length..].fill(0);
        if simdutf8::basic::from_utf8(padded).is_err() {
            for (line, bytes) in padded[..length].split_mut(|&byte| byte == b'\n').enumerate() {
                if let Err(error) = str::from_utf8(bytes) {
                    self.found.bad.push(BadRecord::new(line, bytes, error.valid_up_to(), Flaw::NotUtf8, self.limits));
                    bytes.fill(b' ');
                }
            }
        }
        // SAFETY: every line was just seen to be UTF-8 or was blanked, and the line feeds and the padding are ASCII.
        unsafe { str::from_utf8_unchecked(padded) }
    }
}
