//! What a table's first rows show: its separator, where it starts, and its columns.

use std::collections::{HashMap, HashSet};
use std::io;

use querier_record::json;

use super::rows::{Dialect, Rows};
use super::{Column, Table, is_in_the_red, is_literal, is_no_number, with_decimal_point};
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
            table.skipped = line - 1 + first.lines();
            table.header = Some(first.text.clone());
        } else if options.header.is_none() {
            let help = "so the columns are column1, column2 and so on; --header reads it as their names";
            options.notice(name, format_args!("line {line} looks like data, {help}"));
        }
        let names = if has_header { first.cells.clone() } else { vec![String::new(); first.cells.len()] };
        table.width = if has_header { first.extent() } else { names.len() };
        let (names, data) = (distinct(&names), &rows[has_header.into()..]);
        for (place, column) in names.iter().enumerate() {
            table.add_column(name, column, cells_at(place, data));
        }
        if data.is_empty() && options.header.is_none() {
            options.notice(name, format_args!("line {line} is read as a header, and no row has followed it"));
        }
        if let Some((line, place, cell)) = table.text_among_numbers(data) {
            let (column, cell) = (&names[place], cell.chars().take(40).collect::<String>());
            options.notice(name, format_args!("`{column}` holds numbers, but `{cell}` on line {line} is read as text"));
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
        let values = cells.clone().filter(|cell| !is_no_number(cell));
        let (all, numbers) = (values.clone().count(), values.clone().filter(|cell| self.is_number(cell)).count());
        if let Some(word) = cells.clone().next().filter(|_| all == 0 && !self.options.keep_na) {
            let help = "which is read as null; --keep-na reads it as text";
            self.options.notice(input, format_args!("`{name}` starts with nothing but {word}, {help}"));
        }
        let has_commas = values.clone().any(|cell| cell.contains(',') && self.is_number(cell));
        self.growth += key.len() + "null".len();
        let in_the_red = values.filter(|cell| is_in_the_red(cell)).count();
        let is_numeric = !self.options.keep_na && (numbers + in_the_red) * 2 >= all;
        self.columns.push(Column { name: name.to_owned(), key, is_numeric, has_numbers: numbers > 0, has_commas });
    }

    /// The line and place of a cell such as `$12` or `Total`. Digits such as `0012` are meant to be text.
    fn text_among_numbers<'r>(&self, rows: &'r [Row]) -> Option<(u64, usize, &'r str)> {
        let is_text = |cell: &String| {
            let is_null = is_no_number(cell) || self.options.nulls.contains(cell);
            !is_null && !self.is_number(cell) && !cell.bytes().all(|byte| byte.is_ascii_digit())
        };
        rows.iter().filter(|row| self.header.as_ref() != Some(&row.text)).find_map(|row| {
            let place =
                row.cells.iter().zip(&self.columns).position(|(cell, column)| column.is_numeric && is_text(cell))?;
            Some((row.first_line, place, row.cells[place].as_str()))
        })
    }

    /// Whether a first row has numbers, and has a name above no column of them.
    fn is_data(&self, first: &Row, rest: &[Row]) -> bool {
        let names_numbers = |(place, cell): (usize, &String)| {
            let is_name = !self.is_number(cell) && !is_no_number(cell);
            let numbers = cells_at(place, rest).filter(|cell| self.is_number(cell)).count();
            is_name && numbers * 2 > cells_at(place, rest).count()
        };
        first.cells.iter().any(|cell| self.is_number(cell)) && !first.cells.iter().enumerate().any(names_numbers)
    }

    fn is_number(&self, cell: &str) -> bool {
        is_literal(cell)
            || self.with_plain_minus(cell).is_some()
            || (self.has_decimal_commas && with_decimal_point(cell).is_some())
    }
}

/// Whether text that nothing names a table is one: its rows are alike, and it has names or numbers.
pub(in crate::input) fn is_likely(sample: &str) -> bool {
    let has_number = |row: &&Row| row.cells.iter().any(|cell| is_literal(cell));
    named_separator(sample).is_some()
        || like_rows(sample)
            .is_some_and(|rows| rows[0].has_names() || rows.iter().filter(has_number).count() * 2 >= rows.len())
}

/// Whether text is a table with its header on the first line.
pub(in crate::input) fn starts_with_header(sample: &str) -> bool {
    like_rows(sample).is_some_and(|rows| rows[0].first_line == 1 && rows[0].has_names())
}

/// One row or more below any title, if some separator splits most of them as it does the first.
fn like_rows(sample: &str) -> Option<Vec<Row>> {
    let dialect = |separator| Dialect { separator, has_quotes: true, trims: true };
    let mut rows = rows(sample, dialect(best_separator(sample, 0, dialect)?), 0, guess::LINES);
    // The sample may end within quotes.
    rows.pop_if(|last| last.cells.is_empty() && !last.text.ends_with('}'));
    rows.drain(..count_titles(&rows));
    let first = rows.first()?;
    let alike = rows.iter().filter(|row| row.cells.len() >= first.extent() && row.extent() <= first.cells.len());
    (alike.count() * 3 >= rows.len() * 2).then_some(rows)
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

/// The separator that puts the most lines into rows of one width.
fn best_separator(sample: &str, above: u64, dialect: impl Fn(u8) -> Dialect) -> Option<u8> {
    let score = |separator: u8| {
        let all = rows(sample, dialect(separator), above, guess::LINES);
        let rows = &all[all.iter().position(|row| row.cells.len() > 1)?..];
        let width = commonest(&rows.iter().map(|row| row.cells.len()).collect::<Vec<_>>())?;
        let split = rows.iter().filter(|row| row.cells.len() > 1);
        let points: u64 = split.clone().map(|row| row.lines() * if row.cells.len() == width { 2 } else { 1 }).sum();
        (width > 1 && (split.count() > 1 || rows.len() == all.len())).then_some((points, separator))
    };
    let present = SEPARATORS.into_iter().rev().filter(|separator| sample.as_bytes().contains(separator));
    present.filter_map(score).max_by_key(|&(points, _)| points).map(|(_, separator)| separator)
}

/// How many rows are a title or notes above the table.
fn count_titles(rows: &[Row]) -> usize {
    let extents: Vec<_> = rows.iter().take(guess::LINES).map(Row::extent).filter(|&extent| extent > 1).collect();
    let usual = commonest(&extents).unwrap_or(1);
    let widest = rows.iter().take(guess::LINES).map(|row| row.cells.len()).max().unwrap_or(0);
    let is_title = |(row, next): &(&Row, &Row)| {
        let is_apart = next.first_line > row.first_line + row.lines();
        let is_note = row.cells.first().is_some_and(|cell| cell.ends_with(':'));
        let is_short = row.extent() < usual;
        let is_comment = row.text.starts_with("# ") && row.extent() != usual;
        is_comment || (widest > 1 && is_short && (row.extent() <= 1 || row.extent() * 2 < usual || is_apart || is_note))
    };
    rows.iter().zip(rows.iter().skip(1)).take_while(is_title).count()
}

/// Of two values that are as common, it is the greater.
fn commonest(values: &[usize]) -> Option<usize> {
    values.iter().copied().max_by_key(|&value| (values.iter().filter(|&&other| other == value).count(), value))
}

fn rows(sample: &str, dialect: Dialect, above: u64, most_lines: usize) -> Vec<Row> {
    let mut rows = Vec::new();
    let mut give = |first_line, text: &[u8]| {
        let text = String::from_utf8_lossy(text).trim_end_matches('\r').trim_start_matches('\u{feff}').to_owned();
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
    let (mut taken, mut counts) = (HashSet::new(), HashMap::new());
    let choose = |(place, name): (usize, &String)| {
        let stem = if name.is_empty() { format!("column{}", place + 1) } else { name.clone() };
        let (mut choice, repeats) = (stem.clone(), counts.entry(stem.clone()).or_insert(0));
        while (choice != *name && written.contains(&choice)) || !taken.insert(choice.clone()) {
            *repeats += 1;
            choice = format!("{stem}_{repeats}");
        }
        choice
    };
    names.iter().enumerate().map(choose).collect()
}

impl Row {
    fn has_names(&self) -> bool {
        self.cells.iter().all(|cell| cell.split(' ').count() <= 4 && !cell.contains(':') && !cell.ends_with(['.', '!']))
    }

    fn lines(&self) -> u64 {
        1 + self.text.matches('\n').count() as u64
    }

    /// How many cells there are up to the last that is not empty.
    fn extent(&self) -> usize {
        self.cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)
    }
}
