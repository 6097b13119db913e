//! The walk over a block's JSON.
//!
//! Each function takes the place where something starts and gives the place after it, or `None` with the flaw noted.

use std::ops::Range;

use super::keys::{Id, Key, Keys, ROOT, UNKNOWN};
use super::simd::Simd;
use super::span::Span;
use super::text::Text;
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
    text: Text<'a>,
    keys: &'a mut Keys,
    found: &'a mut Found,
    limits: Limits,
    flaw: (usize, Flaw),
}

impl<'a> Walk<'a> {
    pub(super) fn new(text: &'a str, keys: &'a mut Keys, found: &'a mut Found, limits: Limits) -> Self {
        Self { text: Text(text), keys, found, limits, flaw: (0, Flaw::CutOff) }
    }

    /// Walks the lines that start in this range, and gives the start of the next.
    pub(super) fn lines(&mut self, simd: impl Simd, Range { mut start, end }: Range<usize>) -> usize {
        while start < end {
            start = self.line(simd, start).unwrap_or_else(|| self.reject(start)) + 1;
            self.found.lines += 1;
        }
        start
    }

    /// Gives the place of the line feed.
    #[inline(always)]
    fn line(&mut self, simd: impl Simd, line: usize) -> Option<usize> {
        let (text, mut start) = (self.text, line);
        if text.byte(start) != b'{' {
            // A byte order mark may stand before any line: files get joined end to end.
            start = text.blank(start + if text.from(start).starts_with("\u{feff}".as_bytes()) { 3 } else { 0 });
            match text.byte(start) {
                b'{' => {}
                b'\n' if start - line <= self.limits.bytes => return Some(start),
                _ => return self.fail(start, Flaw::NotAnObject),
            }
        }
        let end = simd.object(self, ROOT, start, 1)?;
        let feed = if text.byte(end) == b'\n' { end } else { text.blank(end) };
        if text.byte(feed) != b'\n' || feed - line > self.limits.bytes {
            return self.fail(feed, Flaw::Expected("the end of the line"));
        }
        self.keys.keep_record(start);
        self.found.records.push(Span::new(start, end));
        self.found.record_lines.push(self.found.lines as u32);
        Some(feed)
    }

    #[cold]
    fn reject(&mut self, start: usize) -> usize {
        let ((at, flaw), rest) = (self.flaw, self.text.from(start));
        let line = &rest[..memchr::memchr(b'\n', rest).unwrap_or(rest.len())];
        self.found.bad.push(BadRecord::new(self.found.lines, line, at - start, flaw, self.limits));
        start + line.len()
    }

    #[inline(always)]
    pub(super) fn object(&mut self, simd: impl Simd, parent: Id, open: usize, depth: usize) -> Option<usize> {
        if depth > self.limits.depth {
            return self.fail(open, Flaw::TooDeep(self.limits.depth));
        }
        // The table is borrowed anew only after a call that may change it, so that it stays in registers.
        let (text, mut keys) = (self.text, &mut self.keys.keys[..]);
        let (mut id, mut at) = (keys[parent as usize].first, open + 1);
        if keys[id as usize].is_at(simd, text, at) {
            at += keys[id as usize].length as usize;
        } else if text.byte(text.blank(at)) == b'}' {
            return Some(self.space(at) + 1);
        } else {
            (id, at) = self.unexpected_key(simd, parent, at)?;
            keys = &mut self.keys.keys[..];
            keys[parent as usize].first = if parent == UNKNOWN { UNKNOWN } else { id };
        }
        loop {
            let mut end;
            if let Some(plain) = text.plain_value(simd, at) {
                (end, keys[id as usize].value) = (plain, Span::plain(at, plain));
            } else {
                (at, end) = self.other_value(simd, id, at, depth)?;
                keys = &mut self.keys.keys[..];
                keys[id as usize].value = Span::new(at, end);
            }
            if text.byte(end) != b',' {
                end = self.space(end);
                match text.byte(end) {
                    b'}' => return Some(end + 1),
                    b',' => keys = &mut self.keys.keys[..],
                    _ => return self.fail(end, Flaw::Expected("`,` or `}`")),
                }
            }
            let previous = id;
            id = keys[previous as usize].next;
            if keys[id as usize].is_at(simd, text, end + 1) {
                at = end + 1 + keys[id as usize].length as usize;
            } else {
                (id, at) = self.unexpected_key(simd, parent, end + 1)?;
                keys = &mut self.keys.keys[..];
                keys[previous as usize].next = if previous == UNKNOWN { UNKNOWN } else { id };
            }
        }
    }

    #[inline(always)]
    pub(super) fn array(&mut self, simd: impl Simd, list: Id, open: usize, depth: usize) -> Option<usize> {
        if depth > self.limits.depth {
            return self.fail(open, Flaw::TooDeep(self.limits.depth));
        }
        let (text, mut at) = (self.text, self.space(open + 1));
        if text.byte(at) == b']' {
            return Some(at + 1);
        }
        loop {
            at = text.plain_value(simd, at).or_else(
                #[inline(always)]
                || {
                    let element = self.keys.element(list);
                    Some(self.other_value(simd, element, at, depth)?.1)
                },
            )?;
            if text.byte(at) != b',' {
                at = self.space(at);
                match text.byte(at) {
                    b']' => return Some(at + 1),
                    b',' => {}
                    _ => return self.fail(at, Flaw::Expected("`,` or `]`")),
                }
            }
            at += 1;
        }
    }

    /// A value that is not plain, or has white space before it. Gives where it starts, and where it ends.
    #[inline(always)]
    fn other_value(&mut self, simd: impl Simd, key: Id, at: usize, depth: usize) -> Option<(usize, usize)> {
        let start = self.space(at);
        let end = match self.text.byte(start) {
            b'{' => simd.object(self, key, start, depth + 1),
            b'[' => simd.array(self, key, start, depth + 1),
            b'"' => self.string(simd, start + 1),
            _ => self.unusual_value(start),
        };
        Some((start, end?))
    }

    /// From after the opening quote to after the closing one.
    #[inline(always)]
    fn string(&mut self, simd: impl Simd, mut at: usize) -> Option<usize> {
        loop {
            at = self.text.string_stop(simd, at);
            at = match self.text.word(at).to_le_bytes() {
                [b'"', ..] => return Some(at + 1),
                [b'\\', b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => at + 2,
                [b'\\', ..] => self.unicode_escape(at)?,
                _ => return self.fail(at, Flaw::ControlCharacter),
            };
        }
    }

    #[inline(never)]
    fn unicode_escape(&mut self, at: usize) -> Option<usize> {
        let rest = self.text.from(at);
        match json::code_unit(rest) {
            None => self.fail(at + 1, Flaw::Expected("one of JSON's escapes")),
            Some(0xD800..0xDC00) if matches!(json::code_unit(&rest[6..]), Some(0xDC00..0xE000)) => Some(at + 12),
            Some(unit) => {
                self.found.irregular |= (0xD800..0xE000).contains(&unit);
                Some(at + 6)
            }
        }
    }

    /// Any number or word, or what Python writes for a float that JSON cannot hold.
    #[inline(never)]
    fn unusual_value(&mut self, at: usize) -> Option<usize> {
        let rest = self.text.from(at);
        let one_of =
            |words: [&str; 3]| words.iter().find(|word| rest.starts_with(word.as_bytes())).map(|word| word.len());
        let length = number::length(rest).or_else(|| one_of(["true", "false", "null"]));
        match length.or_else(|| one_of(["NaN", "Infinity", "-Infinity"]).inspect(|_| self.found.irregular = true)) {
            Some(length) => Some(at + length),
            None if matches!(rest[0], b'-' | b'0'..=b'9') => {
                self.fail(at, Flaw::Expected("a number as JSON spells it"))
            }
            None => self.fail(at, Flaw::Expected("a value")),
        }
    }

    /// A key that is not the one guessed; gives it, and the place of its value or of white space before that.
    #[inline(always)]
    fn unexpected_key(&mut self, simd: impl Simd, parent: Id, at: usize) -> Option<(Id, usize)> {
        let text = self.text;
        let skipped = usize::from(text.byte(at) == b' ');
        let length = (simd.string_stops(text.chunk(at)) >> (skipped + 1)).trailing_zeros() as usize + skipped + 2;
        let place = Keys::recent_place(parent, text.chunk(at), length);
        let id = self.keys.recent[place];
        let key: &Key = &self.keys.keys[id as usize];
        // The value's place comes from the text alone, so that the processor need not wait for the look-up.
        if key.parent == parent && key.is_at(simd, text, at) && text.byte(at + length) == b':' {
            return Some((id, at + length + 1));
        }
        let quote = self.space(at);
        if text.byte(quote) != b'"' {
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
        if self.text.byte(colon) != b':' {
            return self.fail(colon, Flaw::Expected("`:`"));
        }
        let value = self.space(colon + 1);
        if parent == UNKNOWN {
            return Some((UNKNOWN, value));
        }
        let spelling = &self.text.from(at)[..value - at];
        // Only a plain spelling is guessed. Any other may need repair, which must be noticed each time.
        let is_plain = quote <= at + 1 && !spelling.iter().any(|&byte| byte < b' ' || byte == b'\\');
        let name = json::unescape(&self.text.0[quote + 1..end - 1]);
        Some((self.keys.meet(parent, &name, is_plain.then_some(spelling)), value))
    }

    /// Past white space inside a record.
    #[inline(always)]
    fn space(&mut self, mut at: usize) -> usize {
        while self.text.byte(at) <= b' ' {
            match self.text.byte(at) {
                b' ' => {}
                b'\t' | b'\r' => self.found.irregular = true,
                _ => break,
            }
            at += 1;
        }
        at
    }

    #[cold]
    fn fail<T>(&mut self, at: usize, flaw: Flaw) -> Option<T> {
        self.flaw = (at, flaw);
        None
    }
}
