//! What a user can say of an input, in place of a guess.

use std::fmt;
use std::sync::Arc;

use encoding_rs::{Encoding, UTF_8};

/// How to read a file or a pipe. What is not set is guessed from its name and its first lines.
#[derive(Clone, Default)]
pub struct ReadOptions {
    pub(super) format: Option<InputFormat>,
    pub(super) encoding: Option<&'static Encoding>,
    pub(super) separator: Option<u8>,
    pub(super) header: Option<bool>,
    pub(super) skip_lines: Option<u64>,
    pub(super) decimal_mark: Option<DecimalMark>,
    pub(super) nulls: Vec<String>,
    pub(super) keep_na: bool,
    pub(super) keep_spaces: bool,
    pub(super) keep_quotes: bool,
    pub(super) short_rows: bool,
    follow: bool,
    on_notice: Option<Arc<OnNotice>>,
    pub(super) on_progress: Option<Arc<OnProgress>>,
}

type OnNotice = dyn Fn(&str) + Send + Sync;
pub(crate) type OnProgress = dyn Fn(u64) + Send + Sync;

/// How an input spells its records.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum InputFormat {
    /// Whichever of the three layouts of JSON its first lines have.
    Json,
    /// One JSON object on each line.
    JsonLines,
    /// JSON objects that are indented, concatenated or in an array.
    JsonValues,
    /// One JSON object on each line, behind a prefix that is dropped.
    JsonPrefixed,
    /// Rows of cells, between commas, semicolons, tabs or bars.
    Csv,
    /// Rows of cells between tabs.
    Tsv,
    /// `key=value` pairs on each line.
    Logfmt,
    /// Each line as the field `line`.
    Lines,
}

/// What stands before the fraction of a number in a table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DecimalMark {
    /// `1.5` is a number, and `1,5` is text.
    Point,
    /// `1,5` is a number, and `1.500` is fifteen hundred.
    Comma,
}

/// A value that an option of [`ReadOptions`] cannot have.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct InvalidOption(String);

impl ReadOptions {
    /// The format, whatever the name and the content suggest.
    pub fn format(self, format: InputFormat) -> Self {
        Self { format: Some(format), ..self }
    }

    /// The encoding of text with no byte order mark, such as `windows-1252`. The default is UTF-8.
    pub fn encoding(self, name: &str) -> Result<Self, InvalidOption> {
        let encoding = Encoding::for_label_no_replacement(name.as_bytes()).ok_or_else(|| {
            InvalidOption(format!("`{name}` is no known encoding; some are utf-8, utf-16le, windows-1252, shift_jis"))
        })?;
        // To decode UTF-8 would replace the bad bytes that are to be reported.
        Ok(Self { encoding: Some(encoding).filter(|&encoding| encoding != UTF_8), ..self })
    }

    /// What stands between the cells of a table: an ASCII character other than a quote or a line end.
    pub fn separator(self, separator: char) -> Result<Self, InvalidOption> {
        if !separator.is_ascii() || matches!(separator, '"' | '\r' | '\n') {
            return Err(InvalidOption(format!("{separator:?} cannot separate cells; use an ASCII one such as ';'")));
        }
        Ok(Self { separator: Some(separator as u8), ..self })
    }

    /// Whether a table's first row names its columns. If not, they are `column1`, `column2` and so on.
    pub fn header(self, has_header: bool) -> Self {
        Self { header: Some(has_header), ..self }
    }

    /// How many lines stand above a table.
    pub fn skip_lines(self, count: u64) -> Self {
        Self { skip_lines: Some(count), ..self }
    }

    /// The decimal mark of a table. By default `1,5` is a number only between semicolons.
    pub fn decimal_mark(self, mark: DecimalMark) -> Self {
        Self { decimal_mark: Some(mark), ..self }
    }

    /// Adds a text that means null in every column of a table.
    pub fn null(mut self, text: impl Into<String>) -> Self {
        self.nulls.push(text.into());
        self
    }

    /// Whether `NA`, `N/A`, `NULL` and `\N` stay text even in a column of numbers.
    pub fn keep_na(self, keep_na: bool) -> Self {
        Self { keep_na, ..self }
    }

    /// Whether the spaces around an unquoted cell are part of it.
    pub fn keep_spaces(self, keep_spaces: bool) -> Self {
        Self { keep_spaces, ..self }
    }

    /// Whether a double quote in a table is a character like any other.
    pub fn keep_quotes(self, keep_quotes: bool) -> Self {
        Self { keep_quotes, ..self }
    }

    /// Whether a row may leave out its last cells, which are then null. By default it is a bad record.
    pub fn short_rows(self, short_rows: bool) -> Self {
        Self { short_rows, ..self }
    }

    /// Whether a file is read on as it grows, and from its start again when it is rotated or truncated. Reading it then
    /// goes on until the stream ends.
    pub fn follow(self, follow: bool) -> Self {
        Self { follow, ..self }
    }

    /// Whether files are [followed](Self::follow).
    pub fn follows(&self) -> bool {
        self.follow
    }

    /// Is told how far into a file the reading has come, in bytes as they are stored.
    pub fn on_progress(self, tell: impl Fn(u64) + Send + Sync + 'static) -> Self {
        Self { on_progress: Some(Arc::new(tell)), ..self }
    }

    /// Is told of each guess that a person should check, such as that a line is a title.
    pub fn on_notice(self, tell: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Self { on_notice: Some(Arc::new(tell)), ..self }
    }

    pub(super) fn notice(&self, input: &str, text: impl fmt::Display) {
        if let Some(tell) = &self.on_notice {
            tell(&format!("{input}: {text}"));
        }
    }
}

impl InputFormat {
    pub(super) fn is_table(self) -> bool {
        matches!(self, Self::Csv | Self::Tsv)
    }
}

impl fmt::Debug for ReadOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ReadOptions").field("format", &self.format).finish_non_exhaustive()
    }
}
