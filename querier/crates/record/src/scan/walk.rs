//! The walk over a block's JSON.
//!
//! Each function takes the place where something starts and gives the place after it, or `None` with the flaw noted.
//! A line feed is never white space here, and ends every token. So no step passes the end of its line, a bad record
//! cannot reach into the next, and a load from any place that is reached stays within the block's padding.

use super::keys::{Id, Keys, ROOT, UNKNOWN};
use super::simd::{Chunk, Simd, WIDTH};
use super::spans::{Span, Spans};
use super::{BadRecord, Flaw, Limits};
use crate::{json, number};

/// What a walk found, apart from the fields.
#[derive(Debug, Default)]
pub(super) struct Found {
    pub(super) records: Vec<Span>,
    /// The line of each record.
    pub(super) record_lines: Vec<u32>,
    pub(super) bad: Vec<BadRecord>,
    pub(super) lines: usize,
    /// Whether some record needs [`json::repair`] before it is passed on.
    pub(super) irregular: bool,
}

impl Found {
    pub(super) fn clear(&mut self) {
        self.records.clear();
        self.record_lines.clear();
        self.bad.clear();
        (self.lines, self.irregular) = (0, false);
    }
}

pub(super) struct Walk<'a> {
    /// The lines, then the padding.
    text: &'a str,
    /// Where the lines end.
    end: usize,
    keys: &'a mut Keys,
    spans: &'a mut Spans,
    found: &'a mut Found,
    limits: Limits,
    row: usize,
    flaw: (usize, Flaw),
}

impl<'a> Walk<'a> {
    pub(super) fn new(
        text: &'a str,
        end: usize,
        keys: &'a mut Keys,
        spans: &'a mut Spans,
        found: &'a mut Found,
        limits: Limits,
    ) -> Self {
        Self { text, end, keys, spans, found, limits, row: 0, flaw: (0, Flaw::CutOff) }
    }

    pub(super) fn lines(&mut self, simd: impl Simd) {
        let mut start = 0;
        while start < self.end {
            self.spans.reserve_row(self.row);
            start = self.line(simd, start).unwrap_or_else(|| self.reject(start)) + 1;
            self.found.lines += 1;
        }
    }

    /// Gives the place of the line feed.
    #[inline(always)]
    fn line(&mut self, simd: impl Simd, line: usize) -> Option<usize> {
        let mut start = line;
        if self.byte(start) != b'{' {
            // A byte order mark may stand before any line: files get joined end to end.
            start = self.blank(start + if self.text[start..].starts_with('\u{feff}') { 3 } else { 0 });
            match self.byte(start) {
                b'{' => {}
                b'\n' if start - line <= self.limits.bytes => return Some(start),
                _ => return self.fail(start, Flaw::NotAnObject),
            }
        }
        let end = simd.object(self, ROOT, start, 1)?;
        let feed = if self.byte(end) == b'\n' { end } else { self.blank(end) };
        if self.byte(feed) != b'\n' || feed - line > self.limits.bytes {
            return self.fail(feed, Flaw::Expected("the end of the line"));
        }
        self.found.records.push(Span::new(start, end));
        self.found.record_lines.push(self.found.lines as u32);
        self.row += 1;
        Some(feed)
    }

    #[cold]
    fn reject(&mut self, start: usize) -> usize {
        let (at, flaw) = self.flaw;
        let rest = &self.text.as_bytes()[start..self.end];
        let line = &rest[..memchr::memchr(b'\n', rest).unwrap_or(rest.len())];
        self.found.bad.push(BadRecord::new(self.found.lines, line, at - start, flaw, self.limits));
        self.spans.clear_row(self.row);
        start + line.len()
    }

    #[inline(always)]
    pub(super) fn object(&mut self, simd: impl Simd, parent: Id, open: usize, depth: usize) -> Option<usize> {
        if depth > self.limits.depth {
            return self.fail(open, Flaw::TooDeep(self.limits.depth));
        }
        let mut at = open + 1;
        let mut previous = None;
        let mut id = self.keys.keys[parent as usize].first;
        loop {
            if self.is_spelt(simd, id, at) {
                at += self.keys.keys[id as usize].length as usize;
            } else {
                if previous.is_none() && self.byte(self.blank(at)) == b'}' {
                    return Some(self.space(at) + 1);
                }
                (id, at) = self.unexpected_key(simd, parent, at)?;
                match previous {
                    Some(previous) if previous != UNKNOWN => self.keys.keys[previous as usize].next = id,
                    None if parent != UNKNOWN => self.keys.keys[parent as usize].first = id,
                    _ => {}
                }
            }
            let key = &self.keys.keys[id as usize];
            let (slot, next) = (key.slot, key.next);
            let (start, end) = self.value(simd, id, at, depth)?;
            self.spans.set(slot, self.row, Span::new(start, end));
            at = end;
            if self.byte(at) != b',' {
                at = self.space(at);
                match self.byte(at) {
                    b'}' => return Some(at + 1),
                    b',' => {}
                    _ => return self.fail(at, Flaw::Expected("`,` or `}`")),
                }
            }
            (previous, id, at) = (Some(id), next, at + 1);
        }
    }

    #[inline(always)]
    pub(super) fn array(&mut self, simd: impl Simd, list: Id, open: usize, depth: usize) -> Option<usize> {
        if depth > self.limits.depth {
            return self.fail(open, Flaw::TooDeep(self.limits.depth));
        }
        let mut at = self.space(open + 1);
        if self.byte(at) == b']' {
            return Some(at + 1);
        }
        let element = self.keys.element(list);
        loop {
            let (_, end) = self.value(simd, element, at, depth)?;
            at = self.space(end);
            match self.byte(at) {
                b',' => at += 1,
                b']' => return Some(at + 1),
                _ => return self.fail(at, Flaw::Expected("`,` or `]`")),
            }
        }
    }

    /// Gives where the value starts, past any white space, and where it ends.
    #[inline(always)]
    fn value(&mut self, simd: impl Simd, key: Id, mut at: usize, depth: usize) -> Option<(usize, usize)> {
        loop {
            let first = self.byte(at);
            let end = if first == b'"' {
                self.string(simd, at + 1)
            } else if first.is_ascii_digit() | (first == b'-') {
                self.number(simd, at)
            } else if first == b'{' {
                simd.object(self, key, at, depth + 1)
            } else if first == b'[' {
                simd.array(self, key, at, depth + 1)
            } else if first > b' ' || first == b'\n' {
                self.word(at)
            } else {
                let after = self.space(at);
                if after > at {
                    at = after;
                    continue;
                }
                self.fail(at, Flaw::Expected("a value"))
            };
            return Some((at, end?));
        }
    }

    /// From after the opening quote to after the closing one.
    #[inline(always)]
    fn string(&mut self, simd: impl Simd, mut at: usize) -> Option<usize> {
        loop {
            let stops = simd.string_stops(self.chunk(at));
            if stops == 0 {
                at += WIDTH;
                continue;
            }
            at += stops.trailing_zeros() as usize;
            if self.byte(at) == b'"' {
                return Some(at + 1);
            }
            at = self.escape(at)?;
        }
    }

    #[inline(never)]
    fn escape(&mut self, at: usize) -> Option<usize> {
        let rest = &self.text.as_bytes()[at..];
        match rest {
            [b'\\', b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => Some(at + 2),
            [b'\\', ..] => match json::code_unit(rest) {
                None => self.fail(at + 1, Flaw::Expected("one of JSON's escapes")),
                Some(0xD800..0xDC00) if matches!(json::code_unit(&rest[6..]), Some(0xDC00..0xE000)) => Some(at + 12),
                Some(unit) => {
                    self.found.irregular |= (0xD800..0xE000).contains(&unit);
                    Some(at + 6)
                }
            },
            _ => self.fail(at, Flaw::ControlCharacter),
        }
    }

    /// The first byte is a digit or a minus.
    #[inline(always)]
    fn number(&mut self, simd: impl Simd, at: usize) -> Option<usize> {
        let bytes = self.chunk(at);
        // The last bit stands in for the end of a number that fills the chunk.
        let stops = simd.non_digits(bytes) & !1 | 1 << (WIDTH - 1);
        let whole = stops.trailing_zeros() as usize % WIDTH;
        let sign = usize::from(bytes[0] == b'-');
        let mut odd = (whole == sign) | ((bytes[sign] == b'0') & (whole > sign + 1));
        let mut length = whole;
        if bytes[whole] == b'.' {
            length = (stops & (stops - 1) | 1 << (WIDTH - 1)).trailing_zeros() as usize % WIDTH;
            odd |= length == whole + 1;
        }
        if odd | (length == WIDTH - 1) | (bytes[length] | 0x20 == b'e') {
            return self.unusual_number(at);
        }
        Some(at + length)
    }

    #[inline(never)]
    fn unusual_number(&mut self, at: usize) -> Option<usize> {
        match number::length(&self.text.as_bytes()[at..]) {
            Some(length) => Some(at + length),
            None => self.not_a_number(at, "a number as JSON spells it"),
        }
    }

    /// `true`, `false` or `null`.
    #[inline(always)]
    fn word(&mut self, at: usize) -> Option<usize> {
        let bytes = self.chunk(at);
        let word = u64::from_le_bytes(bytes[..8].try_into().unwrap_or_default());
        let is_false = word << 24 == u64::from_le_bytes(*b"\0\0\0false");
        if is_false | (word as u32 == u32::from_le_bytes(*b"true")) | (word as u32 == u32::from_le_bytes(*b"null")) {
            return Some(at + 4 + usize::from(is_false));
        }
        self.not_a_number(at, "a value")
    }

    /// What Python writes for a float that JSON cannot hold.
    #[cold]
    fn not_a_number(&mut self, at: usize, expected: &'static str) -> Option<usize> {
        let rest = &self.text.as_bytes()[at..];
        let Some(word) = ["NaN", "Infinity", "-Infinity"].iter().find(|word| rest.starts_with(word.as_bytes())) else {
            return self.fail(at, Flaw::Expected(expected));
        };
        self.found.irregular = true;
        Some(at + word.len())
    }

    #[inline(always)]
    fn is_spelt(&self, simd: impl Simd, id: Id, at: usize) -> bool {
        let key = &self.keys.keys[id as usize];
        simd.equal(self.chunk(at), &key.spelling) | key.unused == u32::MAX
    }

    /// A key that is not the one guessed; gives it, and the place of its value.
    #[inline(always)]
    fn unexpected_key(&mut self, simd: impl Simd, parent: Id, at: usize) -> Option<(Id, usize)> {
        let quote = at + usize::from(self.byte(at) == b' ');
        let bytes = self.chunk(quote);
        let length = (simd.string_stops(bytes) & !1).trailing_zeros() as usize + 1;
        let place = Keys::recent_place(parent, bytes, length);
        let id = self.keys.recent[place];
        let key = &self.keys.keys[id as usize];
        if key.parent == parent && self.is_spelt(simd, id, at) {
            return Some((id, at + key.length as usize));
        }
        let quote = self.space(at);
        if self.byte(quote) != b'"' {
            return self.fail(quote, Flaw::Expected("a key in double quotes"));
        }
        let end = self.string(simd, quote + 1)?;
        let (id, value) = self.new_spelling(parent, at, quote, end)?;
        self.keys.recent[place] = id;
        Some((id, value))
    }

    #[inline(never)]
    fn new_spelling(&mut self, parent: Id, at: usize, quote: usize, end: usize) -> Option<(Id, usize)> {
        let colon = self.space(end);
        if self.byte(colon) != b':' {
            return self.fail(colon, Flaw::Expected("`:`"));
        }
        let value = self.space(colon + 1);
        if parent == UNKNOWN {
            return Some((UNKNOWN, value));
        }
        let spelling = &self.text.as_bytes()[at..value];
        // A spelling that needs repair must be noticed each time, so it is never guessed.
        let plain = !spelling.iter().any(|&byte| byte < b' ' || byte == b'\\');
        let name = json::unescape(&self.text[quote + 1..end - 1]);
        Some((self.keys.meet(parent, &name, plain.then_some(spelling), self.spans), value))
    }

    /// Past white space inside a record.
    #[inline(always)]
    fn space(&mut self, mut at: usize) -> usize {
        while self.byte(at) <= b' ' {
            match self.byte(at) {
                b' ' => {}
                b'\t' | b'\r' => self.found.irregular = true,
                _ => break,
            }
            at += 1;
        }
        at
    }

    /// Past white space that is not passed on.
    #[inline(always)]
    fn blank(&self, mut at: usize) -> usize {
        while matches!(self.byte(at), b' ' | b'\t' | b'\r') {
            at += 1;
        }
        at
    }

    #[inline(always)]
    fn byte(&self, at: usize) -> u8 {
        self.chunk(at)[0]
    }

    #[inline(always)]
    fn chunk(&self, at: usize) -> &'a Chunk {
        debug_assert!(at < self.end);
        // SAFETY: no step passes a line feed and the lines end with one, so `at` is before `end`. The padding
        // after `end` is longer than a chunk, which needs no alignment.
        unsafe { &*self.text.as_ptr().add(at).cast() }
    }

    #[cold]
    fn fail<T>(&mut self, at: usize, flaw: Flaw) -> Option<T> {
        self.flaw = (at, flaw);
        None
    }
}
