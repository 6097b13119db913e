//! Records as their input spells them, and their conversion to JSON Lines.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use querier_engine::Columns;
use querier_record::{Block, Flaw, json};

use super::table::{Regular, Table};
use super::{guess, logfmt, values};

/// About how much JSON a chunk becomes, if all of it is wanted.
const SIZE: usize = 2 << 20;

/// Why a record cannot be converted.
pub(super) type Reason = Cow<'static, str>;

/// Whole records of one input, which any thread can convert.
#[derive(Debug)]
pub struct Chunk {
    syntax: Syntax,
    bytes: Vec<u8>,
    records: Vec<Record>,
    /// The names of the columns to convert, unless that is all.
    wanted: Option<Columns>,
    longest: usize,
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
        let (mut json, all) = (String::new(), str::from_utf8(&self.bytes).unwrap_or_default());
        let table = if let Syntax::Row(table) = &self.syntax { Some(&**table) } else { None };
        let mut regular = table.map(|table| Regular::new(table, self.wanted.as_ref(), self.longest));
        // The first record is whole, so that the notice of a misspelt field knows every name.
        let mut has_whole = false;
        for record in &mut self.records {
            json.clear();
            if record.reason.is_none() {
                let bytes = record.bytes.clone();
                let text = all.get(bytes.clone()).map_or_else(|| str::from_utf8(&self.bytes[bytes]), Ok);
                let quick = regular.as_mut().filter(|_| has_whole).zip(text.ok());
                if quick.and_then(|(regular, row)| regular.convert(row, &mut json)).is_none() {
                    json.clear();
                    let text = text.map_err(|_| not_utf8());
                    record.reason = text.and_then(|text| self.syntax.convert(text, &mut json)).err();
                    has_whole |= record.reason.is_none() && !json.is_empty();
                }
            }
            json.push('\n');
            block.extend(if record.reason.is_some() { b"!\n" } else { json.as_bytes() });
        }
    }

    /// What a line of the converted block was, from 0.
    pub fn original(&self, line: usize) -> Option<Original<'_>> {
        let Record { line, bytes, reason } = self.records.get(line)?;
        Some(Original { line: *line, bytes: &self.bytes[bytes.clone()], reason: reason.as_deref() })
    }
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
        } else if !bytes.trim_ascii_start().is_empty() {
            let end = bytes.iter().rposition(|&byte| byte != b'\r').map_or(0, |last| last + 1);
            // Files get joined end to end, each with its byte order mark.
            self.push(line, bytes[..end].strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes[..end]), None);
        }
    }

    pub(super) fn push(&mut self, line: u64, bytes: &[u8], reason: Option<Reason>) {
        let growth = if let Syntax::Row(table) = &self.syntax { table.growth } else { size_of::<Record>() };
        if self.ready.back().is_none_or(|chunk| chunk.bytes.len() + chunk.records.len() * growth >= SIZE) {
            let (syntax, longest) = (self.syntax.clone(), self.longest);
            self.ready.push_back(Chunk { syntax, bytes: Vec::new(), records: Vec::new(), wanted: None, longest });
        }
        if let Some(chunk) = self.ready.back_mut() {
            chunk.records.push(Record { line, bytes: chunk.bytes.len()..chunk.bytes.len() + bytes.len(), reason });
            chunk.bytes.extend_from_slice(bytes);
        }
    }
}
