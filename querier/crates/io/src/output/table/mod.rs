//! Rows as aligned columns.

mod column;
mod fit;

use std::io::{self, Write};

use console::Style;
use querier_engine::{Clip, Look, Window};
use querier_record::Arena;

use self::column::{Cell, Column};
use self::fit::{GAP, Layout};
use super::cells::grid;
use super::{Terminal, bar, printable};

/// Rows are printed as they come, so the header is printed again when a column must widen, and for each window.
#[derive(Clone, Debug)]
pub(super) struct Table {
    names: Vec<String>,
    columns: Vec<Column>,
    /// The query, the window and the layout of the header that was printed last.
    heading: Option<(String, Option<Window>, Layout)>,
    several_queries: bool,
    look: Look,
    /// The count that a whole bar stands for.
    greatest: f64,
    has_cut: bool,
}

impl Table {
    pub(super) fn new(names: Vec<String>, several_queries: bool, look: Look) -> Self {
        Self { names, columns: Vec::new(), heading: None, several_queries, look, greatest: 0.0, has_cut: false }
    }

    pub(super) fn print(&mut self, clip: &Clip, terminal: Option<Terminal>, out: &mut impl Write) -> io::Result<()> {
        let is_empty_answer = clip.is_last() && clip.meta.errors.is_empty() && self.heading.is_none();
        if clip.records.is_empty() && !is_empty_answer {
            return Ok(());
        }
        if self.several_queries && self.heading.as_ref().is_some_and(|(id, ..)| *id != clip.id) {
            (self.names, self.columns) = Default::default();
        }
        let rows = self.measure(clip, terminal.is_some());
        let counts = self.names.iter().position(|name| Some(name) == self.look.counts.as_ref());
        let layout = Layout::new(&self.columns, counts, terminal.map(|terminal| terminal.width));
        let count = |row: &Vec<Cell>| counts.and_then(|place| row[place].text.parse().ok()).unwrap_or(0.0);
        let pen = Pen { columns: &self.columns, layout: &layout, terminal, wraps: self.look.is_prose };

        let heading = Some((clip.id.clone(), clip.meta.window.clone(), layout.clone()));
        if !self.names.is_empty() && heading != self.heading {
            self.greatest = rows.iter().map(count).fold(0.0, f64::max);
            self.title(clip, &pen, out)?;
            pen.header(out)?;
        }
        self.heading = heading;
        for row in &rows {
            self.has_cut |= pen.row(row, &bar(count(row) / self.greatest, layout.bar), out)?;
        }
        Ok(())
    }

    /// What did not fit the terminal.
    pub(super) fn left_out(&self) -> Option<String> {
        let (.., layout) = self.heading.as_ref()?;
        match self.names.get(layout.widths.len()..).unwrap_or_default() {
            [] => self.has_cut.then(|| "some cells are cut to fit; --output jsonl shows them whole".to_owned()),
            names => {
                let more = if names.len() > 12 { format!(" and {} more", names.len() - 12) } else { String::new() };
                let names = names[..names.len().min(12)].join(", ");
                Some(format!("no room for {names}{more}; name columns in SELECT, or use --output jsonl"))
            }
        }
    }

    /// The clip's cells, for which the columns are widened.
    fn measure(&mut self, clip: &Clip, is_on_terminal: bool) -> Vec<Vec<Cell>> {
        let arena = Arena::new();
        let rows = grid(clip, &mut self.names, &arena);
        self.columns.extend(self.names[self.columns.len()..].iter().map(|name| Column::new(name, is_on_terminal)));
        let cell = |value| Cell::new(value, is_on_terminal && self.look.is_prose, &arena);
        let rows: Vec<Vec<Cell>> = rows.into_iter().map(|row| row.into_iter().map(cell).collect()).collect();
        let goes_on =
            self.heading.as_ref().is_some_and(|(id, window, _)| *id == clip.id && *window == clip.meta.window);
        for (place, column) in self.columns.iter_mut().enumerate() {
            let before = column.widest();
            rows.iter().for_each(|row| column.widen(&row[place]));
            if is_on_terminal && goes_on && column.widest() > before {
                column.reserve();
            }
        }
        rows
    }

    fn title(&self, clip: &Clip, pen: &Pen<'_>, out: &mut impl Write) -> io::Result<()> {
        if self.heading.is_some() {
            writeln!(out)?;
        }
        let window = clip
            .meta
            .window
            .as_ref()
            .map(|window| format!("window {}, {} to {}", window.number, window.start, window.end));
        let parts: Vec<String> = self.several_queries.then(|| clip.id.clone()).into_iter().chain(window).collect();
        if parts.is_empty() { Ok(()) } else { writeln!(out, "{}", pen.paint(&printable(&parts.join(": ")), DIM)) }
    }
}

const PLAIN: Style = Style::new();
const BOLD: Style = Style::new().bold();
const DIM: Style = Style::new().dim();
const BAR: Style = Style::new().cyan();

/// Writes the lines of one layout.
struct Pen<'p> {
    columns: &'p [Column],
    layout: &'p Layout,
    terminal: Option<Terminal>,
    /// Whether a cell that is too wide goes on in the next line, and is not cut.
    wraps: bool,
}

impl Pen<'_> {
    fn header(&self, out: &mut impl Write) -> io::Result<()> {
        let names = self.shown().map(|(column, width)| (column.heading(width), BOLD));
        self.line(names, out)?;
        self.line(self.shown().map(|(_, width)| ("─".repeat(width), DIM)), out)
    }

    /// Says whether a cell was cut.
    fn row(&self, cells: &[Cell], bar: &str, out: &mut impl Write) -> io::Result<bool> {
        let lines: Vec<_> =
            self.shown().zip(cells).map(|((column, width), cell)| column.lines(cell, width, self.wraps)).collect();
        for line in 0..lines.iter().map(Vec::len).max().unwrap_or(0) {
            let parts = lines.iter().zip(cells).zip(&self.layout.widths).map(|((lines, cell), &width)| {
                (lines.get(line).cloned().unwrap_or_else(|| " ".repeat(width)), if cell.is_null { DIM } else { PLAIN })
            });
            self.line(parts.chain([(bar.to_owned(), BAR)]), out)?;
        }
        Ok(!self.wraps && cells.iter().zip(&self.layout.widths).any(|(cell, &width)| cell.width > width))
    }

    fn shown(&self) -> impl Iterator<Item = (&Column, usize)> {
        self.columns.iter().zip(self.layout.widths.iter().copied())
    }

    fn line(&self, parts: impl Iterator<Item = (String, Style)>, out: &mut impl Write) -> io::Result<()> {
        let padded = |(text, style): (String, Style)| {
            let filled = text.trim_end();
            self.paint(filled, style) + &text[filled.len()..]
        };
        writeln!(out, "{}", parts.map(padded).collect::<Vec<_>>().join(GAP).trim_end())
    }

    fn paint(&self, text: &str, style: Style) -> String {
        let has_color = !text.is_empty() && self.terminal.is_some_and(|terminal| terminal.has_color);
        style.force_styling(has_color).apply_to(text).to_string()
    }
}
