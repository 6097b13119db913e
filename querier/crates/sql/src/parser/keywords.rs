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

/// Each clause after the select list, by its first word, in order.
pub(super) const CLAUSES: &[(&str, &str)] = &[
    ("FROM", "FROM"),
    ("LATERAL", "LATERAL VIEW"),
    ("JOIN", "JOIN"),
    ("SINCE", "SINCE"),
    ("UNTIL", "UNTIL"),
    ("WHERE", "WHERE"),
    ("WINDOW", "WINDOW"),
    ("GROUP", "GROUP BY"),
    ("PARTITION", "PARTITION BY"),
    ("HAVING", "HAVING"),
    ("ORDER", "ORDER BY"),
    ("WINDOWING", "WINDOWING"),
    ("EMIT", "EMIT"),
    ("LIMIT", "LIMIT"),
    ("OFFSET", "OFFSET"),
    ("FOR", "FOR"),
];

impl Parser<'_> {
    /// The clause that begins here, if one does.
    pub(super) fn clause(&self) -> Option<&'static str> {
        let word = self.peek();
        let &(first, clause) = CLAUSES.iter().find(|(first, _)| word.is(first))?;
        let next = self.ahead(1);
        let follows = match first {
            "JOIN" => self.at_prefix("JOIN") && next.is_name(),
            "LATERAL" => next.is("VIEW"),
            "SINCE" | "UNTIL" => {
                matches!(next.kind, TokenKind::Number | TokenKind::Text)
                    || next.is_any(&["EARLIEST", "NOW", "INTERVAL"])
            }
            "GROUP" | "PARTITION" | "ORDER" => next.is("BY"),
            "WINDOW" | "WINDOWING" => next.is_any(&["TUMBLING", "HOPPING", "SESSION", "EVERY"]),
            "EMIT" => next.is_any(&["CHANGES", "FINAL"]),
            "LIMIT" | "OFFSET" | "FOR" => next.kind == TokenKind::Number || next.is("INTERVAL"),
            _ => true,
        };
        follows.then_some(clause)
    }

    /// Whether a comma just taken was a trailing one.
    pub(super) fn at_list_end(&self) -> bool {
        let token = self.peek();
        token.kind == TokenKind::End
            || token.is_any(&[")", "]", ";"])
            || self.clause().is_some() && !self.at_reserved_name()
    }

    /// Whether a reserved word is next, and what follows shows that it was meant as a name.
    pub(super) fn at_reserved_name(&self) -> bool {
        let next = self.ahead(1);
        let follows_operand = match next.kind {
            TokenKind::Symbol => !next.is_any(&["(", "[", "-", "+", "*"]),
            TokenKind::Word => next.is_any(&["AND", "AS", "FROM", "IN", "IS", "OR", "WHERE"]),
            kind => kind == TokenKind::End,
        };
        follows_operand && self.peek().is_any(RESERVED)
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
        if self.is_all(&["PARTITION", "BY"]) {
            return Ok(None);
        }
        let token = self.peek();
        let ends_item = self.ahead(1).is_any(&[",", "FROM"]);
        let bare = token.is_name() && !token.is_any(RESERVED) && (ends_item || !token.is_any(CONNECTIVES));
        // Taken as a name, the kind of a join would leave an inner join and a wrong answer.
        if bare && self.ahead(1).is("JOIN") {
            let word = token.unquoted();
            let help = match crate::nearest(&word, ["INNER", "LEFT", "RIGHT", "FULL"]).filter(|_| word.len() > 3) {
                _ if token.is("ANTI") => Some("use a LEFT JOIN, and keep the rows whose right side IS NULL".to_owned()),
                _ if token.is("SEMI") => Some("use a JOIN with SELECT DISTINCT".to_owned()),
                _ if token.is_any(&["ASOF", "POSITIONAL"]) => Some("use a JOIN with WITHIN".to_owned()),
                kind => kind.map(|kind| format!("did you mean {kind} JOIN? To name the source so, write AS before it")),
            };
            if let Some(help) = help {
                return Err(crate::Error::new(format!("there is no {word} JOIN"), token.span).help(help));
            }
        }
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
