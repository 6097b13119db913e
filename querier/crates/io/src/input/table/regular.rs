//! The quick way through a row that is as its header promises: only the cells that a query reads are looked at.

use querier_engine::Columns;

use super::Table;
use super::rows::closing_quote;

/// Converts the rows of one chunk.
pub(in crate::input) struct Regular<'t> {
    table: &'t Table,
    /// The places of the columns that are written.
    wanted: Vec<usize>,
    /// Where each cell of the row starts, and where one more would.
    starts: Vec<usize>,
    /// A longer row is converted whole, since its JSON may pass the limit, and a record is bad whatever is read of it.
    longest: usize,
}

impl<'t> Regular<'t> {
    /// With no names, every column is wanted. So is always one whose cells can make a record bad.
    pub(in crate::input) fn new(table: &'t Table, names: Option<&Columns>, longest: usize) -> Self {
        let is_wanted = |&place: &usize| {
            let column = &table.columns[place];
            column.has_commas || names.is_none_or(|names| names.contains(&column.name))
        };
        let wanted = (0..table.width).filter(is_wanted).collect();
        let longest = longest.saturating_sub(table.growth) / r"\u0000".len();
        Self { table, wanted, starts: Vec::new(), longest }
    }

    /// Writes the wanted cells as an object. `None` if anything about the row is unusual.
    pub(in crate::input) fn convert(&mut self, row: &str, json: &mut String) -> Option<()> {
        let (table, separator) = (self.table, self.table.dialect.separator);
        let has_data = row.bytes().any(|byte| byte > b'"' && byte != separator);
        if !has_data || row.len() > self.longest || table.header.as_deref() == Some(row) {
            return None;
        }
        self.split(row.as_bytes()).filter(|()| self.starts.len() == table.width + 1)?;
        json.push('{');
        for (count, &place) in self.wanted.iter().enumerate() {
            let column = &table.columns[place];
            json.push_str(if count == 0 { &column.key[1..] } else { &column.key });
            let cell = table.dialect.cell(&row[self.starts[place]..self.starts[place + 1] - 1])?;
            table.write(&cell, column, json).ok()?;
        }
        json.push('}');
        Some(())
    }

    /// Finds the cells, unless a quote stands anywhere but around a whole one.
    fn split(&mut self, row: &[u8]) -> Option<()> {
        let (dialect, starts) = (self.table.dialect, &mut self.starts);
        starts.clear();
        starts.push(0);
        let mut at = 0;
        while at < row.len() {
            let word = word_at(row, at);
            let quotes = if dialect.has_quotes { marks(word, b'"') } else { 0 };
            // Only those before the first quote.
            let mut separators = marks(word, dialect.separator) & !quotes & quotes.wrapping_sub(1);
            while separators != 0 {
                starts.push(at + separators.trailing_zeros() as usize / 8 + 1);
                separators &= separators - 1;
            }
            at += quotes.trailing_zeros() as usize / 8;
            if quotes != 0 {
                let is_at_start = starts.last() == Some(&at);
                at += closing_quote(&row[at + 1..]).filter(|_| is_at_start)? + 2;
                row.get(at).is_none_or(|&next| next == dialect.separator).then_some(())?;
            }
        }
        starts.push(row.len() + 1);
        Some(())
    }
}

/// Eight bytes, the first the lowest. Past the end they are none that marks a cell.
#[inline]
fn word_at(row: &[u8], at: usize) -> u64 {
    match row[at..].first_chunk() {
        Some(bytes) => u64::from_le_bytes(*bytes),
        None => row[at..].iter().rfold(u64::MAX, |word, &byte| word << 8 | u64::from(byte)),
    }
}

/// The top bit of each byte of the word that is this one.
#[inline]
fn marks(word: u64, byte: u8) -> u64 {
    const LOW_BITS: u64 = u64::from_ne_bytes([0x7F; 8]);
    let differences = word ^ u64::from_ne_bytes([byte; 8]);
    !(((differences & LOW_BITS) + LOW_BITS) | differences | LOW_BITS)
}
