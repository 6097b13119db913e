//! Rows as CSV.

use std::borrow::Cow;
use std::io::{self, Write};

use querier_engine::Clip;
use querier_record::{Arena, Value};

use super::cells::grid;

#[derive(Debug)]
pub(super) struct Csv {
    names: Vec<String>,
    has_header: bool,
}

impl Csv {
    pub(super) fn new(names: Vec<String>) -> Self {
        Self { names, has_header: false }
    }

    pub(super) fn print(&mut self, clip: &Clip, out: &mut impl Write) -> io::Result<()> {
        let (arena, known) = (Arena::new(), self.names.len());
        let rows = grid(clip, &mut self.names, &arena);
        if self.has_header && self.names.len() > known {
            return Err(io::Error::other(format!(
                "a row has the field {:?}, which the CSV header lacks; name the columns in SELECT, or use --output jsonl",
                self.names[known]
            )));
        }
        let mut writer = csv::Writer::from_writer(Vec::new());
        if !self.has_header && !self.names.is_empty() && (clip.is_last() || !rows.is_empty()) {
            writer.write_record(self.names.iter().map(|name| bytes(inert(name))))?;
            self.has_header = true;
        }
        for row in rows.into_iter().filter(|row| !row.is_empty()) {
            writer.write_record(row.into_iter().map(|cell| match cell {
                Value::Text(text) => bytes(inert(text)),
                _ => cell.to_text(&arena).unwrap_or_default().as_bytes().into(),
            }))?;
        }
        out.write_all(&writer.into_inner().map_err(|error| error.into_error())?)
    }
}

/// Text that a spreadsheet would run as a formula gets an apostrophe before it. A number is no formula.
fn inert(text: &str) -> Cow<'_, str> {
    let is_formula = text.starts_with(['=', '+', '-', '@', '\t', '\r']) && Value::spelt(text).is_none();
    if is_formula { format!("'{text}").into() } else { text.into() }
}

fn bytes(text: Cow<'_, str>) -> Cow<'_, [u8]> {
    match text {
        Cow::Borrowed(text) => text.as_bytes().into(),
        Cow::Owned(text) => text.into_bytes().into(),
    }
}
