//! How wide a column must be, and how a cell is set in it.

use console::{Alignment, pad_str, truncate_str};
use querier_record::{Arena, Spelling, Value, json};
use unicode_width::UnicodeWidthStr;

use crate::output::printable;

/// Text is not narrowed below this, since less would tell nothing.
const NARROWEST_TEXT: usize = 12;
const SPARE: usize = 4;

/// A value as a table shows it.
pub(super) struct Cell {
    pub(super) text: String,
    pub(super) width: usize,
    pub(super) is_null: bool,
    /// Of a number: how wide it is from its point on.
    fraction: Option<usize>,
}

impl Cell {
    /// In prose a list is its elements, between commas.
    pub(super) fn new(value: Value<'_>, is_prose: bool, arena: &Arena) -> Self {
        let text = |value: Value<'_>| printable(value.to_text(arena).unwrap_or("null")).into_owned();
        let text = match value {
            Value::Missing => String::new(),
            Value::List(list) if is_prose => {
                let elements = json::elements(list).map(|raw| text(json::read(raw, Spelling::Kept, arena)));
                elements.collect::<Vec<_>>().join(", ")
            }
            _ => text(value),
        };
        let is_number = matches!(value, Value::Int(_) | Value::Float(_) | Value::Digits(_));
        let fraction = is_number.then(|| text.find('.').map_or(0, |point| text.len() - point));
        Self { width: text.width(), text, is_null: value.is_null(), fraction }
    }
}

/// What a column's cells so far need.
#[derive(Clone, Debug)]
pub(super) struct Column {
    name: String,
    text: usize,
    /// The widest number's part before the point, and from the point on.
    whole: usize,
    fraction: usize,
    aligns_points: bool,
    /// A width with room to grow.
    reserved: usize,
}

impl Column {
    pub(super) fn new(name: &str, aligns_points: bool) -> Self {
        Self { name: printable(name).into_owned(), text: 0, whole: 0, fraction: 0, aligns_points, reserved: 0 }
    }

    pub(super) fn widen(&mut self, cell: &Cell) {
        match cell.fraction.map(|fraction| if self.aligns_points { fraction } else { 0 }) {
            Some(fraction) => {
                (self.whole, self.fraction) = (self.whole.max(cell.width - fraction), self.fraction.max(fraction))
            }
            None => self.text = self.text.max(cell.width),
        }
    }

    /// Makes room for wider cells than any so far, since each widening repeats the header.
    pub(super) fn reserve(&mut self) {
        self.reserved = self.needed() + SPARE;
    }

    /// The width that shows everything.
    pub(super) fn widest(&self) -> usize {
        self.needed().max(self.reserved)
    }

    fn needed(&self) -> usize {
        self.name.width().max(self.text).max(self.whole + self.fraction)
    }

    /// The least width that is of use. A number is never cut.
    pub(super) fn narrowest(&self) -> usize {
        self.needed().min(NARROWEST_TEXT).max(self.whole + self.fraction)
    }

    pub(super) fn heading(&self, width: usize) -> String {
        self.set(&self.name, width)
    }

    /// The cell as lines of exactly this width.
    pub(super) fn lines(&self, cell: &Cell, width: usize, wraps: bool) -> Vec<String> {
        match cell.fraction {
            Some(own) => vec![self.set(&(cell.text.clone() + &" ".repeat(self.fraction.saturating_sub(own))), width)],
            None if wraps => wrap(&cell.text, width).into_iter().map(|line| self.set(line, width)).collect(),
            None => vec![self.set(&cell.text, width)],
        }
    }

    fn set(&self, text: &str, width: usize) -> String {
        let side = if self.whole > 0 { Alignment::Right } else { Alignment::Left };
        pad_str(&truncate_str(text, width, "…"), width, side, None).into_owned()
    }
}

/// Breaks text at spaces, and a word that is too long anywhere.
fn wrap(mut text: &str, width: usize) -> Vec<&str> {
    let mut lines = Vec::new();
    while text.width() > width {
        let fits = truncate_str(text, width, "").len();
        let space = if text[fits..].starts_with(' ') { Some(fits) } else { text[..fits].rfind(' ') };
        let (line, rest) = text.split_at(space.unwrap_or(fits).max(text.ceil_char_boundary(1)));
        lines.push(line);
        text = rest.trim_start_matches(' ');
    }
    lines.push(text);
    lines
}
