//! Where a table's rows and cells end.

use std::borrow::Cow;

use crate::input::chunk::Reason;

/// How a table marks its cells.
#[derive(Clone, Copy, Debug)]
pub(super) struct Dialect {
    pub(super) separator: u8,
    pub(super) has_quotes: bool,
    pub(super) trims: bool,
}

pub(super) struct Cell<'r> {
    pub(super) text: Cow<'r, str>,
    pub(super) is_quoted: bool,
}

impl<'r> Cell<'r> {
    fn in_quotes(inside: &'r str) -> Self {
        let (bytes, mut text, mut kept_from) = (inside.as_bytes(), String::new(), 0);
        for at in memchr::memchr2_iter(b'"', b'\r', bytes) {
            // The first of the two bytes is dropped. The second is never the first of another two.
            if matches!(bytes[at..], [b'"', b'"', ..] | [b'\r', b'\n', ..]) && (kept_from == 0 || at > kept_from) {
                text.reserve(inside.len() - text.len());
                text += &inside[std::mem::replace(&mut kept_from, at + 1)..at];
            }
        }
        Self {
            text: if kept_from == 0 { inside.into() } else { (text + &inside[kept_from..]).into() },
            is_quoted: true,
        }
    }
}

impl Dialect {
    /// The cells of a row, up to one whose quotes are wrong.
    #[inline]
    pub(super) fn cells(self, row: &str) -> impl Iterator<Item = Result<Cell<'_>, Reason>> {
        let mut rest = Some(row);
        std::iter::from_fn(move || {
            let text = rest.take()?;
            let start = self.spaces(text.as_bytes());
            if self.has_quotes && text.as_bytes().get(start) == Some(&b'"') {
                return Some(self.quoted(&text[start + 1..]).map(|(cell, after)| {
                    rest = after;
                    cell
                }));
            }
            let end = text.bytes().position(|byte| byte == self.separator).unwrap_or(text.len());
            rest = text.get(end + 1..);
            Some(Ok(self.unquoted(&text[..end])))
        })
    }

    /// Text that is known to be one cell, with any quotes at its very ends.
    #[inline]
    pub(super) fn cell(self, text: &str) -> Option<Cell<'_>> {
        match text.strip_prefix('"').filter(|_| self.has_quotes) {
            Some(rest) => rest.strip_suffix('"').map(Cell::in_quotes),
            None => Some(self.unquoted(text)),
        }
    }

    #[inline]
    fn unquoted(self, text: &str) -> Cell<'_> {
        Cell { text: if self.trims { text.trim_ascii() } else { text }.into(), is_quoted: false }
    }

    /// From after an opening quote: the cell, and what follows its separator.
    fn quoted(self, text: &str) -> Result<(Cell<'_>, Option<&str>), Reason> {
        let close = closing_quote(text.as_bytes()).ok_or("a quote is not closed; --keep-quotes reads it as text")?;
        let end = self.cell_end(text.as_bytes(), close + 1);
        let end = end.ok_or("text follows a closing quote; double a quote within quotes, or use --keep-quotes")?;
        Ok((Cell::in_quotes(&text[..close]), text.get(end + 1..)))
    }

    /// Whether a line ends within quotes; `None` if text follows a closing one.
    fn ends_open(self, mut line: &[u8], mut is_open: bool) -> Option<bool> {
        loop {
            if is_open {
                let Some(close) = closing_quote(line) else { return Some(true) };
                line = &line[self.cell_end(line, close + 1)?..];
            }
            let starts_cell = |&quote: &usize| {
                line[..quote].iter().rfind(|&&byte| !self.is_space(byte)).is_none_or(|&byte| byte == self.separator)
            };
            let Some(quote) = memchr::memchr_iter(b'"', line).find(starts_cell) else { return Some(false) };
            (line, is_open) = (&line[quote + 1..], true);
        }
    }

    /// The place of the separator or the end, if only spaces come before it.
    fn cell_end(self, bytes: &[u8], from: usize) -> Option<usize> {
        let end = from + self.spaces(&bytes[from..]);
        bytes.get(end).is_none_or(|&byte| byte == self.separator).then_some(end)
    }

    fn spaces(self, bytes: &[u8]) -> usize {
        bytes.iter().take_while(|&&byte| self.is_space(byte)).count()
    }

    fn is_space(self, byte: u8) -> bool {
        matches!(byte, b' ' | b'\t' | b'\r') && byte != self.separator
    }
}

fn closing_quote(bytes: &[u8]) -> Option<usize> {
    let mut quotes = memchr::memchr_iter(b'"', bytes);
    loop {
        let quote = quotes.next()?;
        if bytes.get(quote + 1) != Some(&b'"') {
            return Some(quote);
        }
        quotes.next();
    }
}

/// Joins the lines that a quoted cell spans.
pub(in crate::input) struct Rows {
    dialect: Dialect,
    /// The lines up to this one are passed over.
    skipped: u64,
    longest: usize,
    /// The lines of a row whose quote is still open, and the number of the first.
    held: Vec<u8>,
    first: u64,
}

impl Rows {
    pub(super) fn new(dialect: Dialect, skipped: u64, longest: usize) -> Self {
        Self { dialect, skipped, longest, held: Vec::new(), first: 0 }
    }

    /// Takes a line without its feed, and gives the row that it completes, with the number of its first line.
    pub(in crate::input) fn add(&mut self, number: u64, line: &[u8], give: &mut impl FnMut(u64, &[u8])) {
        if number <= self.skipped {
            return;
        }
        if self.is_open() {
            match self.dialect.ends_open(line, true).filter(|_| self.held.len() + line.len() < self.longest) {
                Some(is_open) => {
                    self.held.push(b'\n');
                    self.held.extend_from_slice(line);
                    if !is_open {
                        give(self.first, &self.held);
                        self.held.clear();
                    }
                    return;
                }
                None => self.release(give),
            }
        }
        if self.dialect.has_quotes && self.dialect.ends_open(line, false) == Some(true) {
            self.held.extend_from_slice(line);
            self.first = number;
        } else {
            give(number, line);
        }
    }

    /// Gives up on an open quote. Each line since is a row, so a stray quote costs one row and not the rest.
    pub(in crate::input) fn release(&mut self, give: &mut impl FnMut(u64, &[u8])) {
        if self.is_open() {
            (self.first..).zip(self.held.split(|&byte| byte == b'\n')).for_each(|(number, line)| give(number, line));
            self.held.clear();
        }
    }

    /// Whether the line with this number starts a row of data.
    pub(in crate::input) fn starts_row(&self, number: u64) -> bool {
        number > self.skipped && !self.is_open()
    }

    pub(in crate::input) fn is_open(&self) -> bool {
        !self.held.is_empty()
    }
}
