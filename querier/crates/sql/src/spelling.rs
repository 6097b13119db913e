//! Names and texts as a query must write them.

use std::borrow::Cow;

use crate::RESERVED;
use crate::check::PSEUDO_COLUMNS;
use crate::lexer::{Lexer, TokenKind};

/// The key of a record, in double quotes if it needs them.
pub fn spelling(key: &str) -> Cow<'_, str> {
    let is_bare = Lexer::new(key).flatten().next().is_some_and(|token| {
        let is_taken = token.is_any(RESERVED) || PSEUDO_COLUMNS.iter().any(|(name, _)| token.is(name));
        token.kind == TokenKind::Word && token.text == key && !is_taken
    });
    if is_bare { key.into() } else { quoted(key, '"').into() }
}

/// Any text as one token: a text in single quotes, or a name in double ones.
pub fn quoted(text: &str, quote: char) -> String {
    format!("{quote}{}{quote}", text.replace(quote, &format!("{quote}{quote}")))
}
