//! What a statement that is still being typed has left open.

use crate::lexer::Lexer;

/// What is open at the end of a text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Unfinished {
    /// Where a quotation or a comment starts that is not closed, and with which character.
    pub quote: Option<(usize, char)>,
    /// How many brackets are not closed.
    pub brackets: usize,
}

impl Unfinished {
    /// Looks at a text.
    pub fn of(text: &str) -> Self {
        Lexer::new(text).fold(Self::default(), |open, token| match token {
            Ok(token) if token.is_any(&["(", "["]) => Self { brackets: open.brackets + 1, ..open },
            Ok(token) if token.is_any(&[")", "]"]) => Self { brackets: open.brackets.saturating_sub(1), ..open },
            Ok(_) => open,
            Err(error) => {
                Self { quote: text[error.span.start..].chars().next().map(|c| (error.span.start, c)), ..open }
            }
        })
    }
}
