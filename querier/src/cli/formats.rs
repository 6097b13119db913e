//! The flags that say how files and pipes spell their records.

use clap::{Args, ValueEnum};

use super::{Failure, say};
use crate::{DecimalMark, InputFormat, ReadOptions};

#[derive(Args)]
#[command(next_help_heading = "Input")]
pub(super) struct Formats {
    /// How the inputs spell records [default: by extension, else by content]
    #[arg(long, value_name = "FORMAT")]
    input_format: Option<Choice>,
    /// The encoding of text with no byte order mark, such as windows-1252 [default: UTF-8]
    #[arg(long, value_name = "NAME")]
    encoding: Option<String>,
    /// CSV: the character between cells, or `tab` [default: whichever of , ; | and tab fits]
    #[arg(long, value_name = "CHAR", value_parser = separator, alias = "delimiter")]
    separator: Option<char>,
    /// CSV: how many lines stand above the table [default: any title]
    #[arg(long, value_name = "N")]
    skip_lines: Option<u64>,
    /// CSV: the first row names the columns, even if it looks like data
    #[arg(long, conflicts_with = "no_header")]
    header: bool,
    /// CSV: the first row is data, and the columns are column1, column2, …
    #[arg(long)]
    no_header: bool,
    /// CSV: what stands before a number's fraction [default: a point, and between semicolons a comma too]
    #[arg(long, value_name = "MARK")]
    decimal_mark: Option<Mark>,
    /// CSV: a text that is null in every column; repeat it for more
    #[arg(long = "null", value_name = "TEXT", allow_negative_numbers = true)]
    nulls: Vec<String>,
    /// CSV: NA, N/A, NULL and \N stay text even among numbers
    #[arg(long)]
    keep_na: bool,
    /// CSV: spaces around a cell are part of it
    #[arg(long)]
    keep_spaces: bool,
    /// CSV: a double quote is a character like any other
    #[arg(long)]
    keep_quotes: bool,
    /// CSV: a row may leave out its last cells, which are then null
    #[arg(long)]
    short_rows: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Choice {
    /// JSON in whichever of the next three layouts it has
    Json,
    /// One object on each line
    #[value(alias = "ndjson")]
    Jsonl,
    /// Objects that are indented, concatenated or in an array
    JsonValues,
    /// One object on each line, behind a prefix
    JsonPrefixed,
    /// Cells between commas, semicolons, tabs or bars
    Csv,
    /// Cells between tabs
    Tsv,
    /// key=value pairs
    Logfmt,
    /// Each line as the field `line`
    Lines,
}

#[derive(Clone, Copy, ValueEnum)]
enum Mark {
    Point,
    Comma,
}

impl Formats {
    /// Whether the flags ask for anything but JSON in UTF-8.
    pub(super) fn is_other(&self) -> bool {
        self.encoding.is_some() || !matches!(self.input_format, None | Some(Choice::Json | Choice::Jsonl))
    }

    pub(super) fn options(&self) -> Result<ReadOptions, Failure> {
        let mut options = ReadOptions::default()
            .keep_na(self.keep_na)
            .keep_spaces(self.keep_spaces)
            .keep_quotes(self.keep_quotes)
            .short_rows(self.short_rows)
            .on_notice(|notice| say("notice", notice));
        options = self.input_format.map(InputFormat::from).into_iter().fold(options, ReadOptions::format);
        options = self.decimal_mark.map(DecimalMark::from).into_iter().fold(options, ReadOptions::decimal_mark);
        options = self.skip_lines.into_iter().fold(options, ReadOptions::skip_lines);
        options = self.nulls.iter().fold(options, ReadOptions::null);
        if self.header || self.no_header {
            options = options.header(self.header);
        }
        options = self.separator.into_iter().try_fold(options, ReadOptions::separator).map_err(Failure::usage)?;
        self.encoding.as_deref().into_iter().try_fold(options, ReadOptions::encoding).map_err(Failure::usage)
    }
}

impl From<Choice> for InputFormat {
    fn from(choice: Choice) -> Self {
        match choice {
            Choice::Json => Self::Json,
            Choice::Jsonl => Self::JsonLines,
            Choice::JsonValues => Self::JsonValues,
            Choice::JsonPrefixed => Self::JsonPrefixed,
            Choice::Csv => Self::Csv,
            Choice::Tsv => Self::Tsv,
            Choice::Logfmt => Self::Logfmt,
            Choice::Lines => Self::Lines,
        }
    }
}

impl From<Mark> for DecimalMark {
    fn from(mark: Mark) -> Self {
        match mark {
            Mark::Point => Self::Point,
            Mark::Comma => Self::Comma,
        }
    }
}

fn separator(argument: &str) -> Result<char, &'static str> {
    match argument {
        "tab" | "\\t" => Ok('\t'),
        _ => argument.parse().map_err(|_| "write one character, or `tab`"),
    }
}
