//! A scanned block.

use std::ops::Range;

use super::BadRecord;
use super::keys::Keys;
use super::span::Span;
use super::walk::Found;
use crate::{Arena, Path, Spelling, Value, json, number};

/// The records of one block, as rows from 0, and its bad lines.
#[derive(Clone, Copy, Debug)]
pub struct Batch<'a> {
    text: &'a str,
    keys: &'a Keys,
    found: &'a Found,
}

impl<'a> Batch<'a> {
    pub(super) fn new(text: &'a str, keys: &'a Keys, found: &'a Found) -> Self {
        Self { text, keys, found }
    }

    /// How many records there are.
    pub fn len(&self) -> usize {
        self.found.records.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// How many lines there are: good, bad and blank.
    pub fn lines(&self) -> usize {
        self.found.lines
    }

    /// The line of a record, from 0.
    pub fn line(&self, row: usize) -> usize {
        self.found.record_lines[row] as usize
    }

    /// A record as it came.
    pub fn record(&self, row: usize) -> &'a str {
        self.found.records[row].of(self.text)
    }

    /// The lines that are not records, in order.
    pub fn bad(&self) -> &'a [BadRecord] {
        &self.found.bad
    }

    /// One field of every record. A path that the scanner was not given is found too, but slowly.
    pub fn field<'p>(&self, path: &'p Path) -> Field<'a, 'p> {
        let (spans, within) = match self.keys.spans(path) {
            Some(spans) => (spans, None),
            None => (&self.found.records[..], Some(path).filter(|path| !path.keys().is_empty())),
        };
        Field { text: self.text, spans, within, irregular: self.found.irregular }
    }

    /// The paths that the scanner has met in this block or before, up to a bound.
    pub fn known_paths(&self) -> impl Iterator<Item = Path> + 'a {
        self.keys.met()
    }

    /// A number that grows when [`Batch::known_paths`] does.
    pub fn known_keys(&self) -> usize {
        self.keys.keys.len()
    }
}

/// One field of every record in a batch. A value is read only when it is asked for.
#[derive(Clone, Copy, Debug)]
pub struct Field<'a, 'p> {
    text: &'a str,
    /// Empty if no record has the field.
    spans: &'a [Span],
    /// The path to follow, if the spans are those of whole records.
    within: Option<&'p Path>,
    irregular: bool,
}

impl<'a> Field<'a, '_> {
    /// The value in one record.
    #[inline(always)]
    pub fn get(&self, row: usize, spelling: Spelling, arena: &'a Arena) -> Value<'a> {
        let Some(&span) = self.spans.get(row).filter(|span| !span.is_missing()) else { return Value::Missing };
        let Some(Range { start, end }) = span.as_plain() else { return self.get_slowly(row, spelling, arena) };
        match self.text.as_bytes()[start..] {
            [b'"', ..] => Value::Text(&self.text[start + 1..end - 1]),
            [b't', ..] => Value::Bool(true),
            [b'f', ..] => Value::Bool(false),
            [b'n', ..] => Value::Null,
            ref padded => number::read_short(padded, end - start, spelling)
                .unwrap_or_else(|| number::read(&self.text[start..end], spelling)),
        }
    }

    fn get_slowly(&self, row: usize, spelling: Spelling, arena: &'a Arena) -> Value<'a> {
        let raw = self.raw(row);
        if self.irregular && raw.starts_with(['[', '{']) {
            return json::read(arena.alloc_str(&json::repair(raw)), spelling, arena);
        }
        json::read(raw, spelling, arena)
    }

    /// Whether the scanner has never met it, so that it is missing in every record.
    pub fn is_unknown(&self) -> bool {
        self.spans.is_empty()
    }

    /// Whether any record has it.
    pub fn is_present(&self) -> bool {
        (0..self.spans.len()).any(|row| !self.raw(row).is_empty())
    }

    #[inline]
    fn raw(&self, row: usize) -> &'a str {
        let raw = self.spans.get(row).map_or("", |span| span.of(self.text));
        self.within.map_or(raw, |path| json::lookup(raw, path).unwrap_or_default())
    }
}
