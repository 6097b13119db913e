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
}

enum Source {
    Values { bytes: Bytes, buffer: Block, values: Values },
    Lines(LineReader<Bytes>, ByLine),
}

struct ByLine {
    count: u64,
    /// Joins the lines of a table's row.
    rows: Option<Rows>,
    /// The input's name and options, while a pipe's first lines may yet prove to be a banner above JSON.
    doubt: Option<(String, ReadOptions)>,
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
            let doubt = is_in_doubt.then(|| (name.to_owned(), options.clone()));
            Source::Lines(LineReader::new(text.into_bytes(), longest), ByLine { count: 0, rows, doubt })
        };
        Ok(Self { source, chunks: Chunks { syntax, ready: VecDeque::new(), longest }, has_ended: false })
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
                    Some(lines) => by_line.add(lines, chunks),
                    None => {
                        self.has_ended = true;
                        by_line.rows.iter_mut().for_each(|rows| rows.release(&mut |line, row| chunks.add(line, row)));
                    }
                },
            }
        }
        Ok(chunks.ready.pop_front())
    }
}

impl ByLine {
    fn add(&mut self, lines: &[u8], chunks: &mut Chunks) {
        self.reconsider(lines, chunks);
        let mut start = 0;
        for feed in memchr::memchr_iter(b'\n', lines) {
            self.count += 1;
            match &mut self.rows {
                Some(rows) => rows.add(self.count, &lines[start..feed], &mut |line, row| chunks.add(line, row)),
                None => chunks.add(self.count, &lines[start..feed]),
            }
            start = feed + 1;
        }
    }

    /// A program often prints some words before its first JSON, and the guess could not wait for that.
    fn reconsider(&mut self, lines: &[u8], chunks: &mut Chunks) {
        if self.count >= guess::LINES as u64 || self.rows.as_ref().is_some_and(Rows::is_open) {
            self.doubt = None;
        }
        let Some((name, options)) = self.doubt.as_ref().filter(|_| self.count > 0) else { return };
        let layout = guess::json_layout(&String::from_utf8_lossy(lines));
        if matches!(layout, Some(InputFormat::JsonLines | InputFormat::JsonPrefixed)) {
            let said = "so the rest is read as JSON; --input-format json skips the lines before it too";
            options.notice(name, format_args!("JSON follows line {}, {said}", self.count));
            (chunks.syntax, self.rows, self.doubt) = (Syntax::Prefixed, None, None);
        }
    }
}
