//! Clips as the text that a user asked for.

mod cells;
mod csv;
mod table;

use std::borrow::Cow;
use std::io::{self, Write};

use querier_engine::{Clip, Look};

use self::csv::Csv;
use table::Table;

/// Prints the clips of one query or several.
#[derive(Clone, Debug)]
pub struct Printer(Format);

#[derive(Clone, Debug)]
enum Format {
    Table(Box<Table>),
    JsonLines,
    Csv(Csv),
    Clips,
}

/// A terminal that is printed on, as it is just now.
#[derive(Clone, Copy, Debug)]
pub struct Terminal {
    /// How many columns it has.
    pub width: usize,
    /// Whether colours are wanted.
    pub has_color: bool,
}

impl Printer {
    /// Aligned columns, for a person. The names, where they are known, give an empty result its header.
    pub fn table(names: &[String], several_queries: bool, look: Look) -> Self {
        Self(Format::Table(Box::new(Table::new(names.to_vec(), several_queries, look))))
    }

    /// One JSON object for each row.
    pub fn json_lines() -> Self {
        Self(Format::JsonLines)
    }

    /// A header, then one line for each row.
    pub fn csv(names: &[String], allows_formulas: bool) -> Self {
        Self(Format::Csv(Csv::new(names.to_vec(), allows_formulas)))
    }

    /// One JSON object for each clip, with its rows and metadata.
    pub fn clips() -> Self {
        Self(Format::Clips)
    }

    /// Prints one clip. On a terminal a table fits the width, and no format gives it a character that it would act on.
    pub fn print(&mut self, clip: &Clip, terminal: Option<Terminal>, out: &mut impl Write) -> io::Result<()> {
        match (&mut self.0, terminal) {
            (Format::Table(table), _) => table.print(clip, terminal, out),
            (Format::Csv(csv), _) => csv.print(clip, terminal.is_some(), out),
            (Format::JsonLines, None) => out.write_all(&clip.records),
            (Format::Clips, None) => clip.write_json(&mut *out).and_then(|()| out.write_all(b"\n")),
            (Format::JsonLines | Format::Clips, Some(_)) => {
                let mut json = Vec::new();
                self.print(clip, None, &mut json)?;
                out.write_all(printable_json(&String::from_utf8_lossy(&json)).as_bytes())
            }
        }
    }

    /// What a table has had no room for, as a message.
    pub fn left_out(&self) -> Option<String> {
        if let Format::Table(table) = &self.0 { table.left_out() } else { None }
    }
}

/// The text with an escape for each character that a terminal would act on.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(acts) {
        return text.into();
    }
    text.chars().map(|c| if acts(c) { c.escape_default().to_string() } else { c.to_string() }).collect()
}

/// JSON Lines with the same meaning, and nothing that a terminal would act on.
fn printable_json(lines: &str) -> String {
    lines.chars().fold(String::with_capacity(lines.len()), |mut safe, c| {
        match c {
            // JSON allows these only between its tokens.
            '\t' | '\r' => safe.push(' '),
            _ if c != '\n' && acts(c) => safe += &format!("\\u{:04x}", u32::from(c)),
            _ => safe.push(c),
        }
        safe
    })
}

fn acts(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// A bar for a share from 0 to 1 of a length. Any share above zero shows.
pub fn bar(share: f64, length: usize) -> String {
    const EIGHTHS: [&str; 8] = ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"];
    let eighths = (share.clamp(0.0, 1.0) * (8 * length) as f64).ceil() as usize;
    "█".repeat(eighths / 8) + EIGHTHS[eighths % 8]
}
