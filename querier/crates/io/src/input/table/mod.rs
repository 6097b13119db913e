//! CSV and TSV: a row of cells as an object.

mod layout;
mod marks;
mod regular;
mod rows;

use querier_record::{Value, json};

pub(super) use layout::{is_likely, lacks_rows, starts_with_header};
use marks::Marks;
pub(super) use regular::Regular;
pub(super) use rows::Rows;

use super::chunk::Reason;
use super::{DecimalMark, ReadOptions};
use rows::{Cell, Dialect};

/// What is known of a table before its rows are read.
#[derive(Debug)]
pub(super) struct Table {
    dialect: Dialect,
    /// How many lines stand above the first row of data.
    skipped: u64,
    /// The header as it is written. It comes again where files were joined.
    header: Option<String>,
    columns: Vec<Column>,
    /// How many cells a row must have. Any columns after these have no name, and are left out where they are empty.
    width: usize,
    has_decimal_commas: bool,
    options: ReadOptions,
    /// How many bytes the names add to each row.
    pub(super) growth: usize,
}

#[derive(Debug)]
struct Column {
    name: String,
    /// Its name in JSON, between a comma and a colon.
    key: String,
    /// Whether `NA` and the like are null in it.
    is_numeric: bool,
    /// Whether it was seen to hold a number, and is not just empty so far.
    has_numbers: bool,
    /// Whether it was seen to hold a decimal comma, so that a point may group thousands.
    has_commas: bool,
}

impl Table {
    pub(super) fn rows(&self, longest: usize) -> Rows {
        Rows::new(self.dialect, self.skipped, longest)
    }

    /// How many bytes of these lines are whole rows that have [`marks`](Self::marks).
    pub(super) fn whole_rows(&self, lines: &[u8]) -> usize {
        self.dialect.whole_rows(lines).unwrap_or(0)
    }

    pub(super) fn marks(&self, rows: &[u8]) -> Marks {
        self.dialect.marks(rows)
    }

    /// Writes a row as an object, or nothing if it holds no data.
    pub(super) fn convert(&self, row: &str, json: &mut String) -> Result<(), Reason> {
        if self.header.as_deref() == Some(row) && self.width > 1 {
            return Ok(());
        }
        let (mut count, mut filled) = (0, 0);
        for cell in self.dialect.cells(row) {
            let cell = cell?;
            count += 1;
            if !cell.text.is_empty() || (cell.is_quoted && self.width == 1 && count == 1) {
                filled = count;
            }
            if let Some(column) = self.columns.get(count - 1).filter(|_| count <= self.width || filled == count) {
                json.push_str(&column.key);
                self.write(&cell, column, json)?;
            }
        }
        if filled == 0 {
            json.clear();
            return Ok(());
        }
        if filled > self.columns.len() {
            return Err(format!("the row has {count} cells, and the table has {} columns", self.columns.len()).into());
        }
        if count < self.width && !self.options.short_rows {
            let help = "--short-rows reads the rest as null";
            return Err(format!("the row ends after {count} of its {} cells; {help}", self.width).into());
        }
        for column in self.columns.iter().take(self.width).skip(count) {
            json.extend([&column.key, "null"]);
        }
        json.replace_range(..1, "{");
        json.push('}');
        Ok(())
    }

    #[inline]
    fn write(&self, cell: &Cell<'_>, column: &Column, json: &mut String) -> Result<(), Reason> {
        let text = &*cell.text;
        if (text.is_empty() && !cell.is_quoted) || self.options.nulls.iter().any(|null| null == text) {
            json.push_str("null");
        } else if let Some(number) = self.has_decimal_commas.then(|| with_decimal_point(text)).flatten() {
            if text.contains(',') || self.options.decimal_mark == Some(DecimalMark::Comma) {
                json.push_str(&number);
            } else if column.has_commas {
                let help = "--decimal-mark comma reads the first";
                return Err(format!("{text} may be {number} or a fraction, among decimal commas; {help}").into());
            } else if is_literal(text) {
                json.push_str(text);
            } else {
                json::write_text(json, text);
            }
        } else if is_literal(text) {
            json.push_str(text);
        } else if let Some(number) = self.with_plain_minus(text) {
            json.push_str(&number);
        } else if column.is_numeric && is_no_number(text) && (column.has_numbers || !text.is_empty()) {
            json.push_str("null");
        } else {
            json::write_text(json, text);
        }
        Ok(())
    }

    /// A number behind the typographic minus sign, which some locales write, as JSON spells it.
    #[inline]
    fn with_plain_minus(&self, text: &str) -> Option<String> {
        let number = format!("-{}", text.strip_prefix('−')?);
        match with_decimal_point(&number).filter(|_| self.has_decimal_commas) {
            // Without a comma, its points may group thousands or not.
            Some(converted) => number.contains(',').then_some(converted),
            None => is_literal(&number).then_some(number),
        }
    }

    /// What to say of the last row, if it looks like the sum of those above.
    pub(super) fn doubt_of_last(&self, row: &str) -> Option<String> {
        let label = self.dialect.cells(row).flatten().find(|cell| !cell.text.is_empty())?.text;
        let is_label = |word: &&str| word.eq_ignore_ascii_case(label.trim_end_matches(':'));
        ["total", "totals", "grand total", "sum"]
            .iter()
            .any(is_label)
            .then(|| format!("the last row says `{label}` and counts as a record; WHERE can leave it out"))
    }
}

/// Whether text is a negative number as accounts write it: `(12)` or `12-`.
fn is_in_the_red(text: &str) -> bool {
    let in_brackets = text.strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
    in_brackets.or_else(|| text.strip_suffix('-')).is_some_and(|digits| is_literal(&digits.replace(',', ".")))
}

/// Whether text is what programs write for a number that they do not have.
fn is_no_number(text: &str) -> bool {
    ["", "NA", "N/A", "#N/A", "NULL", "NaN", "\\N"].iter().any(|word| word.eq_ignore_ascii_case(text))
}

/// Whether text is a JSON number or boolean.
#[inline]
pub(super) fn is_literal(text: &str) -> bool {
    Value::is_spelt(text) || matches!(text, "true" | "false")
}

/// A number with a decimal comma or with points between thousands, such as `-1.234,5`, as JSON spells it.
fn with_decimal_point(text: &str) -> Option<String> {
    if !text.starts_with(|first: char| first.is_ascii_digit() || first == '-') || !text.contains([',', '.']) {
        return None;
    }
    let (whole, fraction) = text.split_once(',').unwrap_or((text, ""));
    let mut groups = whole.trim_start_matches('-').split('.');
    let is_grouped = groups.next().is_some_and(|first| (1..=3).contains(&first.len()))
        && groups.all(|group| group.len() == 3 && group.bytes().all(|byte| byte.is_ascii_digit()));
    if fraction.contains('.') || (whole.contains('.') && !is_grouped) {
        return None;
    }
    Some(text.replace('.', "").replace(',', ".")).filter(|number| is_literal(number))
}
