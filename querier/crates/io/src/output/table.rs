//! Rows as aligned columns.

use std::io::{self, Write};

use querier_engine::{Clip, Window};
use querier_record::{Arena, Value};
use unicode_width::UnicodeWidthStr;

use super::cells::grid;
use super::printable;

/// Rows are printed as they come, so the header is printed again when a column must widen, and for each window.
#[derive(Debug)]
pub(super) struct Table {
    names: Vec<String>,
    widths: Vec<usize>,
    /// The query and window of the header that was printed last.
    heading: Option<(String, Option<Window>)>,
    several_queries: bool,
}

impl Table {
    pub(super) fn new(names: Vec<String>, several_queries: bool) -> Self {
        Self { names, widths: Vec::new(), heading: None, several_queries }
    }

    pub(super) fn print(&mut self, clip: &Clip, out: &mut impl Write) -> io::Result<()> {
        let is_empty_answer = clip.is_last() && clip.meta.errors.is_empty() && self.heading.is_none();
        if clip.records.is_empty() && !is_empty_answer {
            return Ok(());
        }
        if self.several_queries && self.heading.as_ref().is_some_and(|(id, _)| *id != clip.id) {
            (self.names, self.widths) = Default::default();
        }
        let arena = Arena::new();
        let rows = grid(clip, &mut self.names, &arena);
        let is_number = |cell: &Value<'_>| matches!(cell, Value::Int(_) | Value::Float(_) | Value::Digits(_));
        let numeric: Vec<bool> =
            (0..self.names.len()).map(|column| rows.iter().any(|row| is_number(&row[column]))).collect();
        let text = |cell: Value<'_>| match cell {
            Value::Missing => String::new(),
            _ => printable(cell.to_text(&arena).unwrap_or("null")).into_owned(),
        };
        let rows: Vec<Vec<String>> = rows.into_iter().map(|row| row.into_iter().map(text).collect()).collect();
        let header: Vec<String> = self.names.iter().map(|name| printable(name).into_owned()).collect();
        let width = |column: usize| {
            let cells = rows.iter().chain([&header]).map(|row| row[column].width());
            cells.chain(self.widths.get(column).copied()).max().unwrap_or(0)
        };
        let widths: Vec<usize> = (0..header.len()).map(width).collect();
        let heading = Some((clip.id.clone(), clip.meta.window.clone()));
        if !header.is_empty() && (widths != self.widths || heading != self.heading) {
            self.title(clip, out)?;
            line(&header, &widths, &numeric, out)?;
            line(&widths.iter().map(|&width| "─".repeat(width)).collect::<Vec<_>>(), &widths, &numeric, out)?;
        }
        (self.widths, self.heading) = (widths, heading);
        rows.iter().try_for_each(|row| line(row, &self.widths, &numeric, out))
    }

    fn title(&self, clip: &Clip, out: &mut impl Write) -> io::Result<()> {
        if self.heading.is_some() {
            writeln!(out)?;
        }
        let window = clip
            .meta
            .window
            .as_ref()
            .map(|window| format!("window {}, {} to {}", window.number, window.start, window.end));
        let parts: Vec<String> = self.several_queries.then(|| clip.id.clone()).into_iter().chain(window).collect();
        if parts.is_empty() { Ok(()) } else { writeln!(out, "{}", printable(&parts.join(": "))) }
    }
}

fn line(cells: &[String], widths: &[usize], numeric: &[bool], out: &mut impl Write) -> io::Result<()> {
    let pad = |((cell, width), &to_the_right): ((&String, &usize), &bool)| {
        let padding = " ".repeat(width.saturating_sub(cell.width()));
        if to_the_right { padding + cell } else { format!("{cell}{padding}") }
    };
    writeln!(out, "{}", cells.iter().zip(widths).zip(numeric).map(pad).collect::<Vec<_>>().join("  ").trim_end())
}
