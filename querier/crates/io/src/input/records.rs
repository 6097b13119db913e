//! The reader of every format but JSON Lines.

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;

use querier_record::Block;

use super::chunk::{Chunk, Chunks, Syntax};
use super::table::{Rows, Table};
use super::text::{Bytes, Text};
use super::values::Values;
use super::{InputFormat, ReadOptions, guess};
use crate::LineReader;
use crate::lines::READ;

/// Cuts an input into records in bounded memory, and holds back no whole one to wait for more.
pub struct Records {
    source: Source,
    chunks: Chunks,
    has_ended: bool,
    name: String,
    options: ReadOptions,
    /// What to say if no record follows.
    last_doubt: Option<String>,
}

enum Source {
    Values { bytes: Bytes, buffer: Block, values: Values },
    Lines(LineReader<Bytes>, ByLine),
}

struct ByLine {
    count: u64,
    /// Joins the lines of a table's row.
    rows: Option<Rows>,
    /// Whether a pipe's first lines may yet prove to be a banner above JSON.
    is_in_doubt: bool,
}

impl Records {
    pub(super) fn new(
        name: &str,
        text: Text,
        format: InputFormat,
        options: &ReadOptions,
        longest: usize,
    ) -> io::Result<Self> {
        let syntax = match format {
            InputFormat::Json | InputFormat::JsonLines | InputFormat::JsonValues => Syntax::Value,
            InputFormat::JsonPrefixed => Syntax::Prefixed,
            InputFormat::Csv | InputFormat::Tsv => {
                Syntax::Row(Arc::new(Table::guess(name, &text.sample(), format, options)?))
            }
            InputFormat::Logfmt => Syntax::Logfmt,
            InputFormat::Lines => Syntax::Line,
        };
        let is_guessed = guess::declared(name, options).is_none();
        if is_guessed && format == InputFormat::Lines {
            options.notice(name, "read as plain lines, in the field `line`; --input-format names another format");
        }
        let source = if let Syntax::Value = syntax {
            Source::Values { bytes: text.into_bytes(), buffer: Block::default(), values: Values::default() }
        } else {
            let rows = if let Syntax::Row(table) = &syntax { Some(table.rows(longest)) } else { None };
            let is_in_doubt = is_guessed && !text.is_stored && format != InputFormat::JsonPrefixed;
            Source::Lines(LineReader::new(text.into_bytes(), longest), ByLine { count: 0, rows, is_in_doubt })
        };
        let chunks = Chunks { syntax, ready: VecDeque::new(), longest };
        Ok(Self { source, chunks, has_ended: false, name: name.to_owned(), options: options.clone(), last_doubt: None })
    }

    /// One record or more; `None` at the end.
    pub fn next_chunk(&mut self) -> io::Result<Option<Chunk>> {
        let chunks = &mut self.chunks;
        while chunks.ready.is_empty() && !self.has_ended {
            match &mut self.source {
                Source::Values { bytes, buffer, values } => {
                    buffer.clear();
                    self.has_ended = buffer.read_from(bytes, READ)? == 0;
                    if self.has_ended { values.end(chunks) } else { values.add(buffer.bytes(), chunks) }
                }
                Source::Lines(reader, by_line) => match reader.next_lines()? {
                    Some(lines) => {
                        by_line.reconsider(lines, chunks).inspect(|said| self.options.notice(&self.name, said));
                        by_line.add(lines, chunks);
                    }
                    None => {
                        self.has_ended = true;
                        by_line.rows.iter_mut().for_each(|rows| rows.release(&mut |line, row| chunks.add(line, row)));
                    }
                },
            }
        }
        let chunk = chunks.ready.pop_front();
        let doubt = std::mem::replace(&mut self.last_doubt, chunk.as_ref().and_then(Chunk::doubt_of_last));
        doubt.filter(|_| chunk.is_none()).inspect(|doubt| self.options.notice(&self.name, doubt));
        Ok(chunk)
    }
}

impl ByLine {
    fn add(&mut self, mut lines: &[u8], chunks: &mut Chunks) {
        let mut has_tried_uncut = false;
        while let Some(feed) = memchr::memchr(b'\n', lines) {
            if !has_tried_uncut && self.rows.as_ref().is_some_and(|rows| rows.starts_row(self.count + 1)) {
                let (bytes, count) = chunks.add_uncut(self.count + 1, lines);
                (lines, self.count, has_tried_uncut) = (&lines[bytes..], self.count + count, true);
                continue;
            }
            self.count += 1;
            match &mut self.rows {
                Some(rows) => rows.add(self.count, &lines[..feed], &mut |line, row| chunks.add(line, row)),
                None => chunks.add(self.count, &lines[..feed]),
            }
            lines = &lines[feed + 1..];
        }
    }

    /// A program often prints some words before its first JSON, and the guess could not wait for that. It gives
    /// a notice if it changes the format.
    fn reconsider(&mut self, lines: &[u8], chunks: &mut Chunks) -> Option<String> {
        self.is_in_doubt &= self.count < guess::LINES as u64 && !self.rows.as_ref().is_some_and(Rows::is_open);
        if !self.is_in_doubt || self.count == 0 {
            return None;
        }
        let layout = guess::json_layout(&String::from_utf8_lossy(lines))?;
        matches!(layout, InputFormat::JsonLines | InputFormat::JsonPrefixed).then(|| {
            (chunks.syntax, self.rows, self.is_in_doubt) = (Syntax::Prefixed, None, false);
            let said = "so the rest is read as JSON; --input-format json skips the lines before it too";
            format!("JSON follows line {}, {said}", self.count)
        })
    }
}
