//! An error as a person reads it: the line, a caret and the help.

use unicode_width::UnicodeWidthStr;

use crate::Error;

/// How many characters of a line are shown before the place, and from it on.
const CONTEXT: usize = 50;

impl Error {
    /// The line and column of the mistake in `text`, from 1. Columns count characters.
    pub fn position(&self, text: &str) -> (usize, usize) {
        let before = &text[..text.floor_char_boundary(self.span.start)];
        (before.matches('\n').count() + 1, last_line(before).chars().count() + 1)
    }

    /// The message and its place, the line of `text` with a caret under that place, and the help.
    /// It holds no control character but the breaks between those lines, and does not end in one.
    pub fn render(&self, text: &str) -> String {
        let (line, column) = self.position(text);
        let (before, rest) = text.split_at(text.floor_char_boundary(self.span.start));

        let before = last_line(before);
        let before = match before.char_indices().nth_back(CONTEXT) {
            Some((cut, _)) => format!("…{}", visible(&before[before.ceil_char_boundary(cut + 1)..])),
            None => visible(before),
        };
        let (rest, ellipsis) = head(rest.lines().next().unwrap_or_default());
        let marked = &rest[..rest.floor_char_boundary(self.span.end.saturating_sub(self.span.start))];

        let indent = " ".repeat(before.width());
        let carets = "^".repeat(visible(marked).width().max(1));
        let (message, rest) = (visible(&self.message), visible(rest));
        let help = self.help.as_deref().map(|help| format!("\nhelp: {}", visible(help))).unwrap_or_default();
        format!("line {line}, column {column}: {message}\n  {before}{rest}{ellipsis}\n  {indent}{carets}{help}")
    }
}

/// A piece of the user's text, made short and safe enough for a message.
pub(crate) fn excerpt(text: &str) -> String {
    let (head, ellipsis) = head(text);
    visible(head) + ellipsis
}

/// The start of a text, and an ellipsis if there is more.
fn head(text: &str) -> (&str, &str) {
    text.char_indices().nth(CONTEXT).map_or((text, ""), |(cut, _)| (&text[..cut], "…"))
}

fn last_line(text: &str) -> &str {
    text.rsplit('\n').next().unwrap_or_default().trim_start_matches('\u{feff}')
}

/// Spells out what a terminal would act on or hide.
fn visible(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        let hidden =
            matches!(c, '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{2069}');
        match c {
            '\t' => shown.push(' '),
            _ if hidden || c.is_control() => shown.extend(c.escape_default()),
            _ => shown.push(c),
        }
    }
    shown
}
