//! How large a statement may be.

use crate::{Error, Result, Span};

/// How much longer than the limit on bytes a statement may grow by what its aliases and `WITH` names stand for.
const GROWTH: usize = 2;

/// The most that [`parse`](crate::parse) takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// The length of the text. What aliases and `WITH` names stand for may add twice as much again.
    pub bytes: usize,
    /// How deep expressions and subqueries nest, and how many joins and views one level has.
    /// The default fits a stack of 2 MB in any build; a higher limit needs a stack to match.
    pub depth: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { bytes: 1 << 20, depth: 200 }
    }
}

impl Limits {
    pub(crate) fn check_length(self, text: &str) -> Result<()> {
        if text.len() <= self.bytes {
            return Ok(());
        }
        let message = format!("the statement is {} bytes long, over the limit of {} bytes", text.len(), self.bytes);
        let start = text.floor_char_boundary(self.bytes);
        Err(Error::new(message, Span { start, end: text.len() }))
    }

    pub(crate) fn check_depth(self, depth: usize, span: Span) -> Result<()> {
        if depth <= self.depth {
            return Ok(());
        }
        Err(Error::new(format!("the statement is nested deeper than the limit of {}", self.depth), span)
            .help("each operator of a + b + c is a level, as is each join; chains of AND or OR and IN lists are not"))
    }

    /// Checks the number of bytes that substitution has added.
    pub(crate) fn check_growth(self, added: usize, span: Span) -> Result<()> {
        if added <= self.bytes.saturating_mul(GROWTH) {
            return Ok(());
        }
        let message = format!(
            "with its aliases and WITH names written out, the statement is over the limit of {} bytes",
            self.bytes
        );
        Err(Error::new(message, span).help("compute the repeated part once, as a column of a subquery"))
    }
}
