//! A buffer of whole lines.

use std::io::{self, Read};

use crate::{Path, Typed};

/// Bytes past the last line that the scanner may load, and whose values never matter.
pub(crate) const PADDING: usize = 64;

/// The kernel copies several times faster where both places are multiples of this.
const ALIGNMENT: usize = 64;

/// A buffer that outgrows the first size takes the second at once, which holds a usual block and one more read. Each
/// copy that doubling left behind would stay in memory.
const SMALL: usize = 32 << 10;
const USUAL: usize = 800 << 10;

/// Lines of JSON on their way to the scanner. Its buffer is reused from block to block.
#[derive(Debug, Default)]
pub struct Block {
    /// Never shortened, so that reading into it does not zero it again.
    buffer: Vec<u8>,
    start: usize,
    end: usize,
    /// How many records it holds as typed columns and not as lines, and the only fields that they have.
    pub(crate) typed: Option<(usize, Vec<(Path, Typed)>)>,
}

impl Block {
    /// The lines.
    pub fn bytes(&self) -> &[u8] {
        &self.buffer[self.start..self.end]
    }

    /// How many bytes it holds.
    pub fn len(&self) -> usize {
        self.end - self.start
    }

    /// Whether it holds none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// How many bytes its buffer has.
    pub fn capacity(&self) -> usize {
        self.buffer.len()
    }

    /// Empties it.
    pub fn clear(&mut self) {
        (self.start, self.end, self.typed) = (0, 0, None);
    }

    /// Makes an empty block hold this many records that need no scan. They have these fields, no others, and no text.
    pub fn set_typed(&mut self, rows: usize, fields: Vec<(Path, Typed)>) {
        self.typed = Some((rows, fields));
    }

    /// Drops this many bytes from the front.
    pub fn skip(&mut self, count: usize) {
        self.start = self.end.min(self.start + count);
    }

    /// Moves what it holds to the front of its buffer, so that the next read goes to an aligned place.
    pub fn compact(&mut self) {
        let is_aligned = (self.buffer.as_ptr().addr() + self.end).is_multiple_of(ALIGNMENT);
        // A long line that is still being read is left where it is.
        if self.start >= ALIGNMENT || (!is_aligned && self.len() < 64 * ALIGNMENT) {
            self.spare(ALIGNMENT);
            let start = (self.buffer.as_ptr().addr() + self.len()).wrapping_neg() % ALIGNMENT;
            self.buffer.copy_within(self.start..self.end, start);
            (self.start, self.end) = (start, start + self.len());
        }
    }

    /// Keeps this many bytes, and drops the rest.
    pub fn truncate(&mut self, count: usize) {
        self.end = self.end.min(self.start + count);
    }

    /// Appends bytes as they are.
    pub fn extend(&mut self, bytes: &[u8]) {
        self.spare(bytes.len()).copy_from_slice(bytes);
        self.end += bytes.len();
    }

    /// Appends one record as one line.
    ///
    /// Its line feeds become carriage returns, which JSON allows and forbids in the same places.
    pub fn push_record(&mut self, record: &[u8]) {
        let line = self.spare(record.len() + 1);
        line[..record.len()].copy_from_slice(record);
        line[record.len()] = b'\n';
        for feed in memchr::memchr_iter(b'\n', record) {
            line[feed] = b'\r';
        }
        self.end += record.len() + 1;
    }

    /// Appends what one read gives, up to `most` bytes, and says how many that was.
    pub fn read_from(&mut self, reader: &mut impl Read, most: usize) -> io::Result<usize> {
        if self.is_empty() {
            self.spare(most + ALIGNMENT);
            self.compact();
        }
        loop {
            match reader.read(self.spare(most)) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                read => return read.inspect(|count| self.end += count),
            }
        }
    }

    /// The lines, the last of them ended too, and then the padding.
    pub(crate) fn padded(&mut self) -> &mut [u8] {
        if self.bytes().last().is_some_and(|&last| last != b'\n') {
            self.extend(b"\n");
        }
        self.spare(PADDING);
        &mut self.buffer[self.start..self.end + PADDING]
    }

    fn spare(&mut self, count: usize) -> &mut [u8] {
        let needed = self.end + count + PADDING;
        if self.buffer.is_empty() {
            // Zeroed pages cost nothing until they are touched, which keeps a small input quick.
            self.buffer = vec![0; needed];
        } else if self.buffer.len() < needed {
            if (SMALL..USUAL).contains(&needed) {
                self.buffer.reserve_exact(USUAL - self.buffer.len());
            }
            self.buffer.resize(needed, 0);
        }
        &mut self.buffer[self.end..self.end + count]
    }
}

/// How many bytes the first lines take, up to the first line feed that comes after `size` bytes, or else all.
pub fn first_lines(lines: &[u8], size: usize) -> usize {
    lines.get(size..).and_then(|rest| memchr::memchr(b'\n', rest)).map_or(lines.len(), |feed| size + feed + 1)
}
