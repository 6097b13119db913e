//! A scanned block.

use std::ops::Range;

use super::BadRecord;
use super::keys::Keys;
use super::simd::prefetch;
use super::span::Span;
use super::walk::Found;
use crate::{Arena, Column, Path, Spelling, Typed, Value, json, number};

/// More text than this is unlikely to be in the core's own cache, so its values are asked for this many rows ahead.
const MOST_CACHED: usize = 256 << 10;
const AHEAD: usize = 12;

/// The records of one block, or of a part of one, as rows from 0; and the block's bad lines.
#[derive(Clone, Copy, Debug)]
pub struct Batch<'a> {
    text: &'a str,
    keys: &'a Keys,
    found: &'a Found,
    /// The row in the block of its first record.
    first: usize,
    /// The fields, if the block held no text.
    typed: &'a [(Path, Typed)],
}

impl<'a> Batch<'a> {
    pub(super) fn new(text: &'a str, keys: &'a Keys, found: &'a Found, first: usize) -> Self {
        Self { text, keys, found, first, typed: &[] }
    }

    pub(super) fn with_typed(self, typed: &'a [(Path, Typed)]) -> Self {
        Self { typed, ..self }
    }

    /// How many records there are.
    pub fn len(&self) -> usize {
        self.found.records.len() - self.first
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
        self.found.record_lines[self.first + row] as usize
    }

    /// A record as it came.
    pub fn record(&self, row: usize) -> &'a str {
        self.found.records[self.first + row].of(self.text)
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
        let spans = spans.get(self.first..).unwrap_or_default();
        let is_cold = matches!(self.found.records[self.first..], [first, .., last] if (last.start - first.start) as usize > MOST_CACHED);
        let typed = self.typed.iter().find(|(known, _)| known == path).map(|(_, column)| column);
        Field { text: self.text, spans, within, irregular: self.found.irregular, is_cold, typed }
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
    is_cold: bool,
    typed: Option<&'a Typed>,
}

impl<'a> Field<'a, '_> {
    /// The value in each of these records.
    #[inline]
    pub fn read(
        &self,
        rows: impl ExactSizeIterator<Item = usize> + Clone,
        spelling: Spelling,
        arena: &'a Arena,
    ) -> Column<'a> {
        if let Some(typed) = self.typed {
            return typed.read(Some(&Vec::from_iter(rows)), spelling, arena);
        }
        let (text, spans) = (self.text, self.spans);
        // Each arm writes its value in place: one that is built and then moved costs as much as reading it.
        let mut values = vec![Value::Missing; rows.len()];
        let mut ahead = self.is_cold.then(|| rows.clone().skip(AHEAD));
        for (value, row) in values.iter_mut().zip(rows) {
            if let Some(span) = ahead.as_mut().and_then(|rows| spans.get(rows.next()?)) {
                prefetch(&text.as_bytes()[span.start as usize]);
            }
            let Some(span) = spans.get(row).filter(|span| !span.is_missing()) else { continue };
            let Some(Range { start, end }) = span.as_plain() else {
                *value = self.read_slowly(row, spelling, arena);
                continue;
            };
            match text.as_bytes()[start..] {
                [b'"', ..] => *value = Value::Text(&text[start + 1..end - 1]),
                [b'n', ..] => *value = Value::Null,
                [first @ (b't' | b'f'), ..] => *value = Value::Bool(first == b't'),
                ref padded => match number::read_short(padded, end - start, spelling) {
                    Some(Value::Int(integer)) => *value = Value::Int(integer),
                    Some(Value::Float(float)) => *value = Value::Float(float),
                    _ => *value = number::read(&text[start..end], spelling),
                },
            }
        }
        values.into()
    }

    /// The value in each record of a batch of this length.
    pub fn read_all(&self, len: usize, spelling: Spelling, arena: &'a Arena) -> Column<'a> {
        self.typed.map_or_else(|| self.read(0..len, spelling, arena), |typed| typed.read(None, spelling, arena))
    }

    fn read_slowly(&self, row: usize, spelling: Spelling, arena: &'a Arena) -> Value<'a> {
        let raw = self.raw(row);
        if self.irregular && raw.starts_with(['[', '{']) {
            return json::read(arena.alloc_str(&json::repair(raw)), spelling, arena);
        }
        json::read(raw, spelling, arena)
    }

    /// Whether the scanner has never met it, so that it is missing in every record.
    pub fn is_unknown(&self) -> bool {
        self.spans.is_empty() && self.typed.is_none()
    }

    /// Whether any record has it.
    pub fn is_present(&self) -> bool {
        self.typed.is_some_and(Typed::is_present) || (0..self.spans.len()).any(|row| !self.raw(row).is_empty())
    }

    #[inline]
    fn raw(&self, row: usize) -> &'a str {
        let raw = self.spans.get(row).map_or("", |span| span.of(self.text));
        self.within.map_or(raw, |path| json::lookup(raw, path).unwrap_or_default())
    }
}
