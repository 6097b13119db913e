//! Constants.

use super::Parser;
use crate::lexer::TokenKind;
use crate::render::excerpt;
use crate::syntax::Node;
use crate::{Error, Literal, Result};

impl Parser<'_> {
    /// A number, a text, `TRUE`, `FALSE` or `NULL`.
    pub(super) fn literal(&mut self) -> Result<Node> {
        let token = self.advance();
        let literal = match token.kind {
            TokenKind::Text => Literal::Text(token.unquoted()),
            TokenKind::Number => number(token.text).ok_or_else(|| {
                Error::new(format!("`{}` is not a number, or is too large", excerpt(token.text)), token.span)
                    .help("a name that begins with a digit takes double quotes")
            })?,
            _ if token.is("NULL") => Literal::Null,
            _ => Literal::Boolean(token.is("TRUE")),
        };
        Ok(Node::literal(literal, token.span))
    }

    /// A count in a clause.
    pub(super) fn whole_number(&mut self) -> Result<u64> {
        let token = self.peek();
        let count = match (token.kind == TokenKind::Number).then(|| number(token.text)).flatten() {
            Some(Literal::Integer(count)) => count.unsigned_abs(),
            Some(Literal::Digits(_)) => return Err(self.here(format!("this number is over the limit of {}", i64::MAX))),
            _ => return Err(self.found("a whole number")),
        };
        self.advance();
        Ok(count)
    }

    pub(super) fn positive_number(&mut self) -> Result<u64> {
        let start = self.start();
        match self.whole_number()? {
            0 => Err(Error::new("this number must be above zero", start)),
            count => Ok(count),
        }
    }
}

/// The value of a number, which may have a sign, underscores, and BQL's `L` or `F` after it.
pub(super) fn number(text: &str) -> Option<Literal> {
    let between_digits = |at: usize| {
        text[..at].ends_with(|c: char| c.is_ascii_digit()) && text[at + 1..].starts_with(|c: char| c.is_ascii_digit())
    };
    if !text.match_indices('_').all(|(at, _)| between_digits(at)) {
        return None;
    }
    let text = text.replace('_', "");
    let integer = text.strip_suffix(['L', 'l']).unwrap_or(&text);
    let digits = integer.strip_prefix(['+', '-']).unwrap_or(integer);
    if !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit()) {
        let sign = if integer.starts_with('-') { "-" } else { "" };
        let large = |_| Literal::Digits(format!("{sign}{}", digits.trim_start_matches('0')));
        return Some(integer.parse().map_or_else(large, Literal::Integer));
    }
    let float: f64 = text.strip_suffix(['F', 'f']).unwrap_or(&text).parse().ok()?;
    float.is_finite().then_some(Literal::Float(float))
}

/// The opposite of a literal that is a number.
pub(super) fn negative(literal: &Literal) -> Option<Literal> {
    match literal {
        Literal::Float(value) => Some(Literal::Float(-value)),
        Literal::Integer(value) => number(&(-i128::from(*value)).to_string()),
        Literal::Digits(digits) => digits.strip_prefix('-').map_or_else(|| number(&format!("-{digits}")), number),
        _ => None,
    }
}
