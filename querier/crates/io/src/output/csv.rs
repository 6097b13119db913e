//! Rows as CSV.

use std::borrow::Cow;
use std::io::{self, Write};

use querier_engine::Clip;
use querier_record::{Arena, Value};

use super::cells::grid;
use super::printable;

#[derive(Clone, Debug)]
pub(super) struct Csv {
    names: Vec<String>,
    has_header: bool,
    allows_formulas: bool,
}

impl Csv {
    pub(super) fn new(names: Vec<String>, allows_formulas: bool) -> Self {
        Self { names, has_header: false, allows_formulas }
    }

    pub(super) fn print(&mut self, clip: &Clip, is_on_terminal: bool, out: &mut impl Write) -> io::Result<()> {
        let (arena, known) = (Arena::new(), self.names.len());
        let rows = grid(clip, &mut self.names, &arena);
        if self.has_header && self.names.len() > known {
            return Err(io::Error::other(format!(
                "a row has the field {:?}, which the CSV header lacks; name the columns in SELECT, or use --output jsonl",
                self.names[known]
            )));
        }
        let mut writer = csv::Writer::from_writer(Vec::new());
        let mut write = |row: &mut dyn Iterator<Item = &str>| {
            for text in row {
                let text: Cow<'_, str> =
                    if !self.allows_formulas && is_formula(text) { format!("'{text}").into() } else { text.into() };
                writer.write_field(if is_on_terminal { printable(&text) } else { Cow::Borrowed(&*text) }.as_bytes())?;
            }
            writer.write_record(None::<&[u8]>)
        };
        if !self.has_header && !self.names.is_empty() && (clip.is_last() || !rows.is_empty()) {
            write(&mut self.names.iter().map(String::as_str))?;
            self.has_header = true;
        }
        for row in rows.into_iter().filter(|row| !row.is_empty()) {
            write(&mut row.into_iter().map(|cell| cell.to_text(&arena).unwrap_or_default()))?;
        }
        out.write_all(&writer.into_inner().map_err(|error| error.into_error())?)
    }
}

/// Whether a spreadsheet might run the text. Some drop spaces first, or take the wide signs too. A number is no formula.
fn is_formula(text: &str) -> bool {
    let has_sign = text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    (has_sign || text.starts_with(['\t', '\r', '\n'])) && Value::spelt(text).is_none()
}
