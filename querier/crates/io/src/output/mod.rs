//! Clips as the text that a user asked for.

mod cells;
mod csv;
mod table;

use std::borrow::Cow;
use std::io::{self, Write};

use querier_engine::Clip;

use self::csv::Csv;
use table::Table;

/// How rows are printed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// Aligned columns, for a person.
    Table,
    /// One JSON object for each row.
    JsonLines,
    /// A header, then one line for each row.
    Csv,
    /// One JSON object for each clip, with its rows and metadata.
    Clips,
}

/// Prints the clips of one query or several.
#[derive(Debug)]
pub struct Printer(Style);

#[derive(Debug)]
enum Style {
    Table(Table),
    JsonLines,
    Csv(Csv),
    Clips,
}

impl Printer {
    /// A printer for this many queries. The columns, where they are known, give an empty result its header.
    pub fn new(format: Format, queries: usize, columns: Option<&[String]>) -> Self {
        let columns = columns.unwrap_or_default().to_vec();
        Self(match format {
            Format::Table => Style::Table(Table::new(columns, queries > 1)),
            Format::JsonLines => Style::JsonLines,
            Format::Csv => Style::Csv(Csv::new(columns)),
            Format::Clips => Style::Clips,
        })
    }

    /// Prints one clip.
    pub fn print(&mut self, clip: &Clip, out: &mut impl Write) -> io::Result<()> {
        match &mut self.0 {
            Style::Table(table) => table.print(clip, out),
            Style::JsonLines => out.write_all(&clip.records),
            Style::Csv(csv) => csv.print(clip, out),
            Style::Clips => clip.write_json(&mut *out).and_then(|()| out.write_all(b"\n")),
        }
    }
}

/// The text with an escape for each character that a terminal would act on.
pub fn printable(text: &str) -> Cow<'_, str> {
    let acts = |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(acts) {
        return text.into();
    }
    text.chars().map(|c| if acts(c) { c.escape_default().to_string() } else { c.to_string() }).collect()
}
