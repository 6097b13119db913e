//! What a table's first rows show: its separator, where it starts, and its columns.

use std::collections::HashSet;
use std::io;

use querier_record::json;

use super::rows::{Dialect, Rows};
use super::{Column, NO_NUMBER, Table, is_literal, with_decimal_point};
use crate::input::chunk::not_utf8;
use crate::input::text::SAMPLE;
use crate::input::{DecimalMark, InputFormat, ReadOptions, guess, unreadable};

/// Of two that fit as well, the earlier wins: a comma is the likeliest to be part of a cell.
const SEPARATORS: [u8; 4] = *b"\t;|,";

/// A row of the sample that is not empty.
struct Row {
    first_line: u64,
    text: String,
    /// Empty if its quotes are wrong.
    cells: Vec<String>,
}

impl Table {
    pub(in crate::input) fn guess(
        name: &str,
        sample: &str,
        format: InputFormat,
        options: &ReadOptions,
    ) -> io::Result<Self> {
        let named = named_separator(sample);
        let above = options.skip_lines.unwrap_or(0).max(named.is_some().into());
        let dialect = |separator| Dialect { separator, has_quotes: !options.keep_quotes, trims: !options.keep_spaces };
        let given = options.separator.or(named).or((options.format == Some(InputFormat::Tsv)).then_some(b'\t'));
        let usual = if format == InputFormat::Tsv { b'\t' } else { b',' };
        let dialect = dialect(given.or_else(|| best_separator(sample, above, dialect)).unwrap_or(usual));
        let rows = rows(sample, dialect, above, usize::MAX);
        let (titles, rows) = rows.split_at(if options.skip_lines.is_some() { 0 } else { count_titles(&rows) });
        let Some(first) = rows.first() else { return Ok(Self::empty(dialect, above, options)) };
        if first.text.len() >= SAMPLE - 1 {
            return Err(unreadable(format!("the table's first row is longer than {SAMPLE} bytes")));
        }
        let line = first.first_line;
        if !titles.is_empty() {
            options.notice(name, format_args!("the table starts on line {line}; --skip-lines says otherwise"));
        }
        if let Some(reason) = dialect.cells(&first.text).find_map(Result::err) {
            return Err(unreadable(format!("line {line}: {reason}")));
        }

        let mut table = Self::empty(dialect, line - 1, options);
        let has_header = options.header.unwrap_or_else(|| !table.is_data(first, &rows[1..]));
        if has_header && first.text.contains(char::REPLACEMENT_CHARACTER) {
            return Err(unreadable(format!("line {line}: {}", not_utf8())));
        } else if has_header {
            table.skipped = line + first.text.matches('\n').count() as u64;
            table.header = Some(first.text.clone());
        } else if options.header.is_none() {
            let help = "so the columns are column1, column2 and so on; --header reads it as their names";
            options.notice(name, format_args!("line {line} looks like data, {help}"));
        }
        let names = if has_header { first.cells.clone() } else { vec![String::new(); first.cells.len()] };
        table.width = if has_header { first.extent() } else { names.len() };
        for (place, column) in distinct(&names).iter().enumerate() {
            table.add_column(name, column, cells_at(place, &rows[has_header.into()..]));
        }
        Ok(table)
    }

    fn empty(dialect: Dialect, skipped: u64, options: &ReadOptions) -> Self {
        let has_decimal_commas =
            options.decimal_mark.map_or(dialect.separator == b';', |mark| mark == DecimalMark::Comma);
        let (columns, options) = (Vec::new(), options.clone());
        Self { dialect, skipped, header: None, columns, width: 0, has_decimal_commas, options, growth: 64 }
    }

    fn add_column<'c>(&mut self, input: &str, name: &str, cells: impl Iterator<Item = &'c str> + Clone) {
        let mut key = String::from(",");
        json::write_text(&mut key, name);
        key.push(':');
        let values = cells.clone().filter(|cell| !NO_NUMBER.contains(cell));
        let (all, numbers) = (values.clone().count(), values.clone().filter(|cell| self.is_number(cell)).count());
        if let Some(word) = cells.clone().next().filter(|_| all == 0 && !self.options.keep_na) {
            let help = "which is read as null; --keep-na reads it as text";
            self.options.notice(input, format_args!("`{name}` starts with nothing but {word}, {help}"));
        }
        let has_commas = values.clone().any(|cell| cell.contains(',') && self.is_number(cell));
        self.growth += key.len() + "null".len();
        self.columns.push(Column { key, is_numeric: !self.options.keep_na && numbers * 2 >= all, has_commas });
    }

    /// Whether a first row has numbers, and has a name above no column of them.
    fn is_data(&self, first: &Row, rest: &[Row]) -> bool {
        let names_numbers = |(place, cell): (usize, &String)| {
            let is_name = !cell.is_empty() && !self.is_number(cell) && !NO_NUMBER.contains(&&**cell);
            let numbers = cells_at(place, rest).filter(|cell| self.is_number(cell)).count();
            is_name && numbers * 2 > cells_at(place, rest).count()
        };
        first.cells.iter().any(|cell| self.is_number(cell)) && !first.cells.iter().enumerate().any(names_numbers)
    }

    fn is_number(&self, cell: &str) -> bool {
        is_literal(cell) || (self.has_decimal_commas && with_decimal_point(cell).is_some())
    }
}

/// Whether text that nothing names a table is one: its rows are alike, and it has names or numbers.
pub(in crate::input) fn is_likely(sample: &str) -> bool {
    let dialect = |separator| Dialect { separator, has_quotes: true, trims: true };
    let Some(separator) = best_separator(sample, 0, dialect) else { return named_separator(sample).is_some() };
    let rows = rows(sample, dialect(separator), 0, guess::LINES);
    let rows = &rows[count_titles(&rows)..];
    let is_name = |cell: &String| cell.split(' ').count() <= 4 && !cell.contains(':') && !cell.ends_with(['.', '!']);
    let has_number = |row: &&Row| row.cells.iter().any(|cell| is_literal(cell));
    rows.first().is_some_and(|first| {
        let alike = rows.iter().filter(|row| row.cells.len() >= first.extent() && row.extent() <= first.cells.len());
        alike.count() * 3 >= rows.len() * 2
            && (first.cells.iter().all(is_name) || rows.iter().filter(has_number).count() * 2 >= rows.len())
    })
}

/// Whether a sample may hold no more than a header and what stands above it.
pub(in crate::input) fn lacks_rows(sample: &str, options: &ReadOptions) -> bool {
    let above = options.skip_lines.unwrap_or(0).max(named_separator(sample).is_some().into());
    let mut lines = sample.lines().skip(above as usize).filter(|line| !line.trim().is_empty());
    let is_data = |line: &str| line.split(SEPARATORS.map(char::from)).any(is_literal);
    let has_header = |first| options.header.unwrap_or_else(|| !is_data(first));
    lines.next().is_none_or(|first| has_header(first) && lines.next().is_none())
}

/// What Excel's first line `sep=;` names.
fn named_separator(sample: &str) -> Option<u8> {
    match sample.lines().next()?.trim_matches('"').strip_prefix("sep=")?.as_bytes() {
        [separator, rest @ ..] if separator.is_ascii() && rest.iter().all(|byte| byte == separator) => Some(*separator),
        _ => None,
    }
}

/// The separator that splits the most rows alike.
fn best_separator(sample: &str, above: u64, dialect: impl Fn(u8) -> Dialect) -> Option<u8> {
    let score = |separator: u8| {
        let rows = rows(sample, dialect(separator), above, guess::LINES);
        let widths: Vec<_> = rows.iter().map(|row| row.cells.len()).skip_while(|&width| width < 2).collect();
        let (count, width) = commonest(&widths)?;
        let is_whole = widths.len() == rows.len();
        let split = widths.iter().filter(|&&width| width > 1).count();
        (width > 1 && (split > 1 || is_whole)).then_some((split, count, separator))
    };
    let present = SEPARATORS.into_iter().rev().filter(|separator| sample.as_bytes().contains(separator));
    present.filter_map(score).max_by_key(|&(split, count, _)| split + count).map(|(.., separator)| separator)
}

/// How many rows are a title or notes above the table.
fn count_titles(rows: &[Row]) -> usize {
    let extents: Vec<_> = rows.iter().take(guess::LINES).map(Row::extent).filter(|&extent| extent > 1).collect();
    let usual = commonest(&extents).map_or(1, |(_, extent)| extent);
    let widest = rows.iter().take(guess::LINES).map(|row| row.cells.len()).max().unwrap_or(0);
    let is_title = |(row, next): &(&Row, &Row)| {
        let is_apart = next.first_line > row.first_line + 1 + row.text.matches('\n').count() as u64;
        let is_note = row.text.starts_with('#') || row.cells.first().is_some_and(|cell| cell.ends_with(':'));
        let is_short = row.extent() < usual;
        widest > 1 && is_short && (row.extent() <= 1 || row.extent() * 2 < usual || is_apart || is_note)
    };
    rows.iter().zip(rows.iter().skip(1)).take_while(is_title).count()
}

/// How often the commonest value comes, and the value. Of two as common, it is the greater.
fn commonest(values: &[usize]) -> Option<(usize, usize)> {
    values.iter().map(|&value| (values.iter().filter(|&&other| other == value).count(), value)).max()
}

fn rows(sample: &str, dialect: Dialect, above: u64, most_lines: usize) -> Vec<Row> {
    let mut rows = Vec::new();
    let mut give = |first_line, text: &[u8]| {
        let text = String::from_utf8_lossy(text).trim_end_matches('\r').to_owned();
        let cells: Result<Vec<_>, _> = dialect.cells(&text).map(|cell| cell.map(|cell| cell.text.into())).collect();
        if !cells.as_ref().is_ok_and(|cells| cells.iter().all(String::is_empty)) {
            rows.push(Row { first_line, cells: cells.unwrap_or_default(), text });
        }
    };
    let mut joiner = Rows::new(dialect, above, usize::MAX);
    for (number, line) in (1..).zip(sample.split('\n')).take(most_lines.saturating_add(above as usize)) {
        joiner.add(number, line.as_bytes(), &mut give);
    }
    joiner.release(&mut give);
    rows
}

/// The cells of a column that are not empty.
fn cells_at(place: usize, rows: &[Row]) -> impl Iterator<Item = &str> + Clone {
    rows.iter().filter_map(move |row| row.cells.get(place)).map(String::as_str).filter(|cell| !cell.is_empty())
}

/// A name for each column: `column3` for a third that has none, and `k_1` for a second `k`.
fn distinct(names: &[String]) -> Vec<String> {
    let written: HashSet<_> = names.iter().collect();
    let mut taken = HashSet::new();
    let choose = |(place, name): (usize, &String)| {
        let stem = if name.is_empty() { format!("column{}", place + 1) } else { name.clone() };
        let (mut choice, mut repeats) = (stem.clone(), 0);
        while (choice != *name && written.contains(&choice)) || !taken.insert(choice.clone()) {
            repeats += 1;
            choice = format!("{stem}_{repeats}");
        }
        choice
    };
    names.iter().enumerate().map(choose).collect()
}

impl Row {
    /// How many cells there are up to the last that is not empty.
    fn extent(&self) -> usize {
        self.cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)
    }
}
