//! Tells keywords from names by what stands around them.

use super::Parser;
use crate::Result;
use crate::lexer::TokenKind;

/// The words that must be quoted to begin a path. Every other keyword also works as a name.
pub const RESERVED: &[&str] = &[
    "AND", "AS", "CASE", "DISTINCT", "ELSE", "FALSE", "FROM", "HAVING", "IN", "IS", "NOT", "NULL", "OR", "SELECT",
    "THEN", "TRUE", "WHEN", "WHERE",
];

/// The words that are an alias only after `AS`, since each may go on from an item or a source.
const CONNECTIVES: &[&str] = &[
    "CROSS",
    "EMIT",
    "EXCEPT",
    "FETCH",
    "FOR",
    "FULL",
    "GROUP",
    "INNER",
    "INTERSECT",
    "INTO",
    "JOIN",
    "LATERAL",
    "LEFT",
    "LIMIT",
    "NATURAL",
    "OFFSET",
    "ON",
    "ORDER",
    "OUTER",
    "OVER",
    "QUALIFY",
    "RIGHT",
    "SINCE",
    "UNION",
    "UNTIL",
    "USING",
    "WINDOW",
    "WINDOWING",
    "WITHIN",
];

/// The words, beside the reserved ones, that go on from an operand.
const OPERATORS: &[&str] = &["ASC", "BETWEEN", "DESC", "END", "ILIKE", "LIKE", "NULLS", "RLIKE", "XOR"];

impl Parser<'_> {
    /// The clause that begins here, if one does.
    pub(super) fn clause(&self) -> Option<&'static str> {
        let (word, next) = (self.peek(), self.ahead(1));
        if word.kind != TokenKind::Word {
            return None;
        }
        let number = next.kind == TokenKind::Number;
        let window = next.is_any(&["TUMBLING", "HOPPING", "SESSION", "EVERY"]);
        let clauses = [
            ("FROM", "FROM", true),
            ("JOIN", "JOIN", next.is_name() && !next.is_any(RESERVED)),
            ("LATERAL", "LATERAL VIEW", next.is("VIEW")),
            ("WHERE", "WHERE", true),
            ("WINDOW", "WINDOW", window),
            ("GROUP", "GROUP BY", next.is("BY")),
            ("HAVING", "HAVING", true),
            ("ORDER", "ORDER BY", next.is("BY")),
            ("WINDOWING", "WINDOWING", window),
            ("EMIT", "EMIT", next.is_any(&["CHANGES", "FINAL"])),
            ("LIMIT", "LIMIT", number),
            ("OFFSET", "OFFSET", number),
            ("FOR", "FOR", number || next.is("INTERVAL")),
        ];
        clauses.into_iter().find(|(first, _, follows)| *follows && word.is(first)).map(|(_, clause, _)| clause)
    }

    /// Whether a comma just taken was a trailing one.
    pub(super) fn at_list_end(&self) -> bool {
        let token = self.peek();
        token.kind == TokenKind::End || token.is_any(&[")", "]", ";"]) || self.clause().is_some()
    }

    /// Whether the word that is next applies to an operand after it, as `ANY` does, and is not a field itself.
    pub(super) fn at_prefix(&self, word: &str) -> bool {
        if !self.is(word) {
            return false;
        }
        let next = self.ahead(1);
        match next.kind {
            TokenKind::Word if next.is_any(CONNECTIVES) || next.is_any(OPERATORS) => self.ahead(2).is("."),
            TokenKind::Word => !next.is_any(RESERVED) || next.is_any(&["CASE", "NULL"]),
            TokenKind::Symbol => next.is_any(&["(", "["]),
            kind => kind != TokenKind::End,
        }
    }

    /// The alias of an item or a source, with or without `AS`.
    pub(super) fn alias(&mut self) -> Result<Option<String>> {
        if self.eat("AS") {
            return self.name("a name").map(Some);
        }
        let token = self.peek();
        let ends_item = self.ahead(1).is_any(&[",", "FROM"]);
        let bare = token.is_name() && !token.is_any(RESERVED) && (ends_item || !token.is_any(CONNECTIVES));
        Ok(bare.then(|| self.advance().unquoted()))
    }

    /// A name that is being defined, or that of a source.
    pub(super) fn name(&mut self, what: &str) -> Result<String> {
        let token = self.peek();
        if token.is_name() && !token.is_any(RESERVED) && self.clause().is_none() {
            return Ok(self.advance().unquoted());
        }
        let quotes = (token.kind == TokenKind::Text).then_some("a name takes double quotes; single quotes make text");
        Err(self.expected_name(what).or_help(quotes))
    }
}
