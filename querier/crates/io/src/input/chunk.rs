//! Records as their input spells them, and their conversion to JSON Lines.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use querier_engine::Columns;
use querier_record::{Block, Flaw, json};

use super::table::{Regular, Table};
use super::{guess, logfmt, values};

/// About how much JSON a chunk of records becomes.
const SIZE: usize = 512 << 10;
/// The most that the names of a table's columns may add to uncut rows.
const MOST_GROWTH: usize = 16 << 20;

/// Why a record cannot be converted.
pub(super) type Reason = Cow<'static, str>;

/// Whole records of one input, which any thread can convert.
#[derive(Debug)]
pub struct Chunk {
    syntax: Syntax,
    bytes: Vec<u8>,
    records: Vec<Record>,
    uncut: Option<Uncut>,
    /// The names of the columns to convert, unless that is all.
    wanted: Option<Columns>,
    longest: usize,
}

/// Rows at the end of a chunk's bytes, which the thread that converts them also tells apart.
#[derive(Debug)]
struct Uncut {
    line: u64,
    start: usize,
}

#[derive(Debug)]
struct Record {
    line: u64,
    bytes: Range<usize>,
    reason: Option<Reason>,
}

/// What one line of a block was in the input.
#[derive(Clone, Copy, Debug)]
pub struct Original<'c> {
    /// The line that it starts on, from 1.
    pub line: u64,
    /// Its text.
    pub bytes: &'c [u8],
    /// Why it could not be converted.
    pub reason: Option<&'c str>,
}

/// How a record is spelt.
#[derive(Clone, Debug)]
pub(super) enum Syntax {
    Value,
    Prefixed,
    Row(Arc<Table>),
    Logfmt,
    Line,
}

impl Chunk {
    /// Lets the conversion leave out any other fields than these.
    pub fn narrow(&mut self, columns: &Columns) {
        self.wanted = Some(Arc::clone(columns));
    }

    /// Writes one line for each record. One that cannot be converted becomes a line that the scanner rejects.
    pub fn convert(&mut self, block: &mut Block) {
        let mut json = String::new();
        for record in &mut self.records {
            record.convert(&self.bytes, &self.syntax, &mut json);
            record.write(&mut json, block);
        }
        let (Some(Uncut { line, start }), Syntax::Row(table)) = (self.uncut.take(), &self.syntax) else { return };
        let uncut = &self.bytes[start..];
        let (marks, text) = (table.marks(uncut), simdutf8::basic::from_utf8(uncut).unwrap_or_default());
        let regular = Regular::new(table, self.wanted.as_ref(), self.longest);
        // The first record is whole, so that the notice of a misspelt field knows every name.
        let mut has_whole = false;
        self.records.reserve(marks.rows().len());
        for row in marks.rows() {
            let Some(bytes) = content(uncut, row.start..row.ends[row.ends.len() - 1] as usize) else { continue };
            let quick = text.get(bytes.clone()).filter(|_| has_whole && bytes.start == row.start);
            let (line, bytes) = (line + u64::from(row.lines_before), start + bytes.start..start + bytes.end);
            let mut record = Record { line, bytes, reason: None };
            if quick.and_then(|text| regular.convert(text, &row, &mut json)).is_none() {
                record.convert(&self.bytes, &self.syntax, &mut json);
                has_whole |= record.reason.is_none() && !json.is_empty();
            }
            record.write(&mut json, block);
            self.records.push(record);
        }
    }

    /// What to say of its last record, if that proves to be the input's last.
    pub(super) fn doubt_of_last(&self) -> Option<String> {
        let Syntax::Row(table) = &self.syntax else { return None };
        let last = match self.uncut {
            Some(Uncut { start, .. }) => self.bytes[start..].trim_ascii_end().rsplit(|&byte| byte == b'\n').next()?,
            None => &self.bytes[self.records.last()?.bytes.clone()],
        };
        table.doubt_of_last(str::from_utf8(last).ok()?)
    }

    /// What a line of the converted block was, from 0.
    pub fn original(&self, line: usize) -> Option<Original<'_>> {
        let Record { line, bytes, reason } = self.records.get(line)?;
        Some(Original { line: *line, bytes: &self.bytes[bytes.clone()], reason: reason.as_deref() })
    }
}

impl Record {
    fn convert(&mut self, bytes: &[u8], syntax: &Syntax, json: &mut String) {
        json.clear();
        if self.reason.is_none() {
            let text = str::from_utf8(&bytes[self.bytes.clone()]).map_err(|_| not_utf8());
            self.reason = text.and_then(|text| syntax.convert(text, json)).err();
        }
    }

    /// Moves its JSON to the block.
    #[inline]
    fn write(&self, json: &mut String, block: &mut Block) {
        json.push('\n');
        block.extend(if self.reason.is_some() { b"!\n" } else { json.as_bytes() });
        json.clear();
    }
}

/// Where the record is within a line, unless that is blank.
#[inline]
fn content(bytes: &[u8], line: Range<usize>) -> Option<Range<usize>> {
    let text = Some(&bytes[line.clone()]).filter(|text| !text.trim_ascii_start().is_empty())?;
    // Files get joined end to end, each with its byte order mark.
    let mark = if text.starts_with("\u{feff}".as_bytes()) { "\u{feff}".len() } else { 0 };
    Some(line.start + mark..line.end - text.iter().rev().take_while(|&&byte| byte == b'\r').count())
}

impl Syntax {
    fn convert(&self, text: &str, json: &mut String) -> Result<(), Reason> {
        match self {
            Self::Row(table) => return table.convert(text, json),
            Self::Logfmt => return logfmt::convert(text, json),
            Self::Value => values::write_on_one_line(text, json),
            Self::Prefixed => json.push_str(&text[guess::object_start(text).unwrap_or(0)..]),
            Self::Line => {
                json.push_str("{\"line\":");
                json::write_text(json, text);
                json.push('}');
            }
        }
        Ok(())
    }
}

pub(super) fn not_utf8() -> Reason {
    format!("{}; name its encoding, as in --encoding windows-1252", Flaw::NotUtf8).into()
}

/// Gathers records into chunks.
pub(super) struct Chunks {
    pub(super) syntax: Syntax,
    pub(super) ready: VecDeque<Chunk>,
    pub(super) longest: usize,
}

impl Chunks {
    /// Adds a record, unless it is blank.
    pub(super) fn add(&mut self, line: u64, bytes: &[u8]) {
        if bytes.len() > self.longest {
            self.push(line, bytes, Some(Flaw::TooLarge(self.longest).to_string().into()));
        } else if let Some(content) = content(bytes, 0..bytes.len()) {
            self.push(line, &bytes[content], None);
        }
    }

    /// Adds the whole rows that some lines of a table start with, if it can, and says how many bytes and lines it took.
    pub(super) fn add_uncut(&mut self, line: u64, lines: &[u8]) -> (usize, u64) {
        let Syntax::Row(table) = &self.syntax else { return (0, 0) };
        let rows = &lines[..table.whole_rows(lines)];
        let count = memchr::memchr_iter(b'\n', rows).count();
        if rows.is_empty() || lines.len() > self.longest || count * table.growth > MOST_GROWTH {
            return (0, 0);
        }
        let chunk = self.open();
        chunk.uncut = Some(Uncut { line, start: chunk.bytes.len() });
        chunk.bytes.extend_from_slice(rows);
        (rows.len(), count as u64)
    }

    pub(super) fn push(&mut self, line: u64, bytes: &[u8], reason: Option<Reason>) {
        let chunk = self.open();
        chunk.records.push(Record { line, bytes: chunk.bytes.len()..chunk.bytes.len() + bytes.len(), reason });
        chunk.bytes.extend_from_slice(bytes);
    }

    /// The chunk that takes the next record.
    fn open(&mut self) -> &mut Chunk {
        let growth = if let Syntax::Row(table) = &self.syntax { table.growth } else { size_of::<Record>() };
        let is_full = |chunk: &Chunk| chunk.uncut.is_some() || chunk.bytes.len() + chunk.records.len() * growth >= SIZE;
        if self.ready.back().is_none_or(is_full) {
            let (syntax, longest, (bytes, records, uncut, wanted)) =
                (self.syntax.clone(), self.longest, Default::default());
            self.ready.push_back(Chunk { syntax, bytes, records, uncut, wanted, longest });
        }
        let last = self.ready.len() - 1;
        &mut self.ready[last]
    }
}
