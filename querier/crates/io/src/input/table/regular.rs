//! The quick way through a row that is as its header promises: only the cells that a query reads are looked at.

use querier_engine::Columns;

use super::Table;
use super::marks::Row;

/// Converts the rows of one chunk.
pub(in crate::input) struct Regular<'t> {
    table: &'t Table,
    /// The places of the columns that are written.
    wanted: Vec<usize>,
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
        Self { table, wanted, longest: longest.saturating_sub(table.growth) / r"\u0000".len() }
    }

    /// Writes the wanted cells of a row's text as an object. `None` if anything about the row is unusual.
    #[inline]
    pub(in crate::input) fn convert(&self, text: &str, row: &Row<'_>, json: &mut String) -> Option<()> {
        let table = self.table;
        let has_data = text.bytes().any(|byte| byte > b'"' && byte != table.dialect.separator);
        let is_header = table.header.as_deref() == Some(text);
        if row.ends.len() != table.width || !has_data || is_header || text.len() > self.longest {
            return None;
        }
        let end_of = |place: usize| text.len().min(row.ends[place] as usize - row.start);
        json.push('{');
        for (count, &place) in self.wanted.iter().enumerate() {
            let column = &table.columns[place];
            json.push_str(if count == 0 { &column.key[1..] } else { &column.key });
            let start = place.checked_sub(1).map_or(0, |before| end_of(before) + 1);
            table.write(&table.dialect.cell(text.get(start..end_of(place))?)?, column, json).ok()?;
        }
        json.push('}');
        Some(())
    }
}
