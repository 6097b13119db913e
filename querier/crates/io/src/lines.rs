//! Whole lines from a reader, as soon as they come.

use std::io::{self, Read};

use querier_record::Block;

/// The most that one read asks for.
pub(crate) const READ: usize = 256 << 10;

/// Reads lines in bounded memory, and holds back no whole line to wait for more.
#[derive(Debug)]
pub struct LineReader<R> {
    reader: R,
    /// What was last given, then the start of the next line.
    buffer: Block,
    given: usize,
    longest: usize,
    /// Whether the rest of a line that is too long is being dropped.
    dropping: bool,
    ended: bool,
}

impl<R: Read> LineReader<R> {
    /// Of a line longer than `longest` bytes, only enough is kept to show that it is.
    pub fn new(reader: R, longest: usize) -> Self {
        Self { reader, buffer: Block::default(), given: 0, longest, dropping: false, ended: false }
    }

    /// One line or more, each with its line feed; `None` at the end.
    pub fn next_lines(&mut self) -> io::Result<Option<&[u8]>> {
        self.buffer.skip(std::mem::take(&mut self.given));
        while self.given == 0 && !self.ended {
            self.buffer.compact();
            let before = self.buffer.len();
            self.ended = self.buffer.read_from(&mut self.reader, READ)? == 0;
            if self.dropping {
                let feed = memchr::memchr(b'\n', self.buffer.bytes());
                self.buffer.skip(feed.map_or(self.buffer.len(), |feed| feed + 1));
                self.dropping = feed.is_none();
            }
            if let Some(last) = memchr::memrchr(b'\n', &self.buffer.bytes()[before..]) {
                self.given = before + last + 1;
            } else if self.buffer.len() > self.longest || (self.ended && !self.buffer.is_empty()) {
                self.buffer.truncate(self.longest + 1);
                self.buffer.extend(b"\n");
                (self.given, self.dropping) = (self.buffer.len(), true);
            }
        }
        Ok((self.given > 0).then(|| &self.buffer.bytes()[..self.given]))
    }
}
