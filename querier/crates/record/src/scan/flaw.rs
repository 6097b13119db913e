//! What is wrong with a line.

use std::fmt;

use super::Limits;

/// A line that is no record.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BadRecord {
    /// Its line in the block, from 0.
    pub line: usize,
    /// The byte in the line at which it went wrong, from 0.
    pub column: usize,
    /// What went wrong.
    pub flaw: Flaw,
    /// The line.
    pub bytes: Vec<u8>,
}

/// Why a line is no record.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Flaw {
    /// It is not UTF-8.
    #[error("the text is not UTF-8")]
    NotUtf8,
    /// It does not begin with `{`.
    #[error("not a JSON object")]
    NotAnObject,
    /// It ends before its object does.
    #[error("the JSON is cut off")]
    CutOff,
    /// Something else was due.
    #[error("expected {0}")]
    Expected(&'static str),
    /// A string holds a control character as it is.
    #[error("a control character in a string is not escaped")]
    ControlCharacter,
    /// It is longer than this many bytes.
    #[error("the record is larger than the limit of {0} bytes")]
    TooLarge(usize),
    /// It is nested deeper than this.
    #[error("the record is nested deeper than the limit of {0}")]
    TooDeep(usize),
}

impl BadRecord {
    pub(super) fn new(line: usize, bytes: &[u8], column: usize, flaw: Flaw, limits: Limits) -> Self {
        let flaw = match flaw {
            // A reader keeps only the start of such a line, so any other flaw may be of its making.
            _ if bytes.len() > limits.bytes => Flaw::TooLarge(limits.bytes),
            Flaw::Expected(_) | Flaw::ControlCharacter if column >= bytes.trim_ascii_end().len() => Flaw::CutOff,
            _ => flaw,
        };
        Self { line, column, flaw, bytes: bytes.to_vec() }
    }
}

impl fmt::Display for BadRecord {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.flaw {
            Flaw::NotAnObject | Flaw::CutOff | Flaw::TooLarge(_) => self.flaw.fmt(f),
            _ => write!(f, "{} at byte {}", self.flaw, self.column + 1),
        }
    }
}
