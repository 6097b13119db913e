//! JSON objects that are not one to a line: indented, concatenated, or the elements of an array.
//!
//! Only strings and brackets are followed here. The scanner validates each value.

use std::collections::VecDeque;

use super::chunk::{Chunks, Syntax};

/// Finds where each value ends, in bytes that come in any pieces.
#[derive(Default)]
pub(super) struct Values {
    /// How many lines have ended, and how many bytes of white space start this one, if nothing else has come yet.
    lines: u64,
    indent: usize,
    is_line_begun: bool,
    array: Array,
    value: Option<Open>,
    bytes: Vec<u8>,
    /// How many objects stood alone on a line, and how many did not.
    alone: usize,
    free: usize,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Array {
    /// No object has come yet, or an array was the last to.
    #[default]
    Possible,
    Inside,
    /// After an object, a `[` more likely starts a line of a log.
    Unlikely,
}

/// A value that has begun.
#[derive(Default)]
struct Open {
    line: u64,
    indent: usize,
    starts_line: bool,
    /// Whether it is other text, which goes on to the end of its line.
    is_text: bool,
    depth: usize,
    /// A bit for each open bracket, set for an object. The innermost is the lowest.
    objects: u128,
    in_string: bool,
    is_escaped: bool,
    /// The last byte outside strings that was not white space.
    last: u8,
}

impl Values {
    pub(super) fn add(&mut self, bytes: &[u8], chunks: &mut Chunks) {
        for &byte in bytes {
            self.step(byte, chunks);
            if byte == b'\n' {
                (self.lines, self.indent, self.is_line_begun) = (self.lines + 1, 0, false);
            } else if !self.is_line_begun {
                self.is_line_begun = !byte.is_ascii_whitespace();
                self.indent += 1;
            }
        }
    }

    pub(super) fn end(&mut self, chunks: &mut Chunks) {
        if self.value.is_some() {
            self.close(chunks);
        } else if self.array == Array::Inside {
            let line = self.lines + u64::from(self.is_line_begun);
            chunks.push(line, b"", Some("the array is cut off: its `]` is missing".into()));
        }
    }

    fn step(&mut self, byte: u8, chunks: &mut Chunks) {
        if let Some(open) = &self.value
            && !open.in_string
        {
            let is_next = byte == b'{' && !self.is_line_begun && self.indent <= open.indent && !open.takes_object();
            let ends_scalar = open.depth == 0 && (byte == b'\n' || (!open.is_text && matches!(byte, b',' | b']')));
            if is_next || ends_scalar {
                self.close(chunks);
            }
        }
        if self.value.is_none() && !self.begin(byte) {
            return;
        }
        if self.bytes.len() <= chunks.longest {
            self.bytes.push(byte);
        }
        if let Some(open) = &mut self.value
            && open.ends_with(byte)
        {
            let is_alone = open.starts_line && open.line == self.lines + 1;
            *(if is_alone { &mut self.alone } else { &mut self.free }) += 1;
            self.close(chunks);
        }
    }

    /// Takes a byte between values, and says whether it begins one.
    fn begin(&mut self, byte: u8) -> bool {
        match (byte, self.array) {
            (b'[', Array::Possible) => self.array = Array::Inside,
            (b']', Array::Inside) => self.array = Array::Possible,
            (b',', _) => self.free += 2,
            // The record separator is that of JSON text sequences.
            (b' ' | b'\t' | b'\r' | b'\n' | 0x1E, _) => {}
            _ => {
                let is_text = byte != b'{' && self.array != Array::Inside;
                if self.array == Array::Possible && !is_text {
                    self.array = Array::Unlikely;
                }
                let (line, indent, starts_line) = (self.lines + 1, self.indent, !self.is_line_begun);
                self.value = Some(Open { line, indent, starts_line, is_text, ..Open::default() });
            }
        }
        self.value.is_some()
    }

    fn close(&mut self, chunks: &mut Chunks) {
        if let Some(open) = self.value.take() {
            let is_whole = self.bytes.len() <= chunks.longest;
            chunks.add(open.line, if is_whole { self.bytes.trim_ascii_end() } else { &self.bytes });
            self.bytes.clear();
        }
    }
}

impl Open {
    fn ends_with(&mut self, byte: u8) -> bool {
        if self.in_string {
            // No string holds a line feed, so a quote that is missing spoils one line only.
            self.in_string = byte != b'\n' && (self.is_escaped || byte != b'"');
            self.is_escaped = self.in_string && !self.is_escaped && byte == b'\\';
        } else if !self.is_text && !byte.is_ascii_whitespace() {
            self.last = byte;
            match byte {
                b'"' => self.in_string = true,
                b'{' | b'[' => {
                    (self.depth, self.objects) = (self.depth + 1, self.objects << 1 | u128::from(byte == b'{'))
                }
                b'}' | b']' if self.depth > 0 => {
                    (self.depth, self.objects) = (self.depth - 1, self.objects >> 1);
                    return self.depth == 0;
                }
                _ => {}
            }
        }
        false
    }

    /// Whether an object may come next. If one comes that may not, this value was cut off.
    fn takes_object(&self) -> bool {
        self.last == b':' || (self.objects & 1 == 0 && matches!(self.last, b'[' | b','))
    }
}

/// Whether text starts with JSON that cannot be read a line at a time.
pub(super) fn is_laid_out_freely(sample: &str) -> bool {
    /// Enough to tell, and little enough to cost JSON Lines nothing.
    const ENOUGH: usize = 8 << 10;
    let sample = sample.trim_start();
    if let Some(elements) = sample.strip_prefix('[').map(str::trim_start) {
        return elements.is_empty() || elements.starts_with('{') || elements.trim_end() == "]";
    }
    let opens_value = |(line, next): (&str, &str)| match line.trim_end() {
        "[" => next.trim_start().starts_with('{'),
        line => line == "{",
    };
    let with_next = sample.lines().zip(sample.lines().skip(1).chain([""]));
    if sample.starts_with('\u{1e}') || with_next.take(super::guess::LINES).any(opens_value) {
        return sample.starts_with(['{', '\u{1e}']) || !sample.lines().any(|line| line.starts_with("{\""));
    }
    let mut values = Values::default();
    let mut ignored = Chunks { syntax: Syntax::Value, ready: VecDeque::new(), longest: ENOUGH };
    values.add(&sample.as_bytes()[..sample.len().min(ENOUGH)], &mut ignored);
    let spans_lines = values.value.is_some_and(|open| open.line == 1 && values.lines > 1);
    sample.starts_with('{') && (spans_lines || (values.free > 0 && values.free * 2 >= values.alone))
}

/// Writes a value without the white space between its tokens.
pub(super) fn write_on_one_line(value: &str, json: &mut String) {
    let is_word = |byte: &u8| !b"{}[],: \t\r\n".contains(byte);
    let (mut open, mut start) = (Open::default(), 0);
    for (at, byte) in value.bytes().enumerate() {
        if byte == b'\n' || (!open.in_string && matches!(byte, b' ' | b'\t' | b'\r')) {
            json.push_str(&value[start..at]);
            start = at + 1;
            // What is wrong must stay so: a line end in a string, or two words with only space between them.
            if open.in_string || (is_word(&open.last) && value.as_bytes().get(start).is_some_and(is_word)) {
                json.push('\r');
            }
        }
        open.ends_with(byte);
    }
    json.push_str(&value[start..]);
}
