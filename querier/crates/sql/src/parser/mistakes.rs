//! Syntax errors, with a guess at what was meant.

use super::keywords::CLAUSES;
use super::{Parser, RESERVED};
use crate::lexer::{Token, TokenKind};
use crate::render::excerpt;
use crate::{Error, Result, nearest};

/// The keywords that a stray word may be a misspelling of.
const KEYWORDS: &[&str] = &[
    "AND",
    "BETWEEN",
    "DESC",
    "DISTINCT",
    "ELSE",
    "EMIT",
    "FROM",
    "GROUP",
    "GROUP BY",
    "HAVING",
    "JOIN",
    "LATERAL",
    "LEFT",
    "LIKE",
    "LIMIT",
    "OFFSET",
    "ORDER",
    "ORDER BY",
    "PARTITION",
    "SINCE",
    "UNTIL",
    "WHEN",
    "WHERE",
    "WINDOW",
    "WINDOWING",
    "WITHIN",
];

/// Words of other dialects, and what to write instead.
const FOREIGN: &[(&[&str], &str)] = &[
    (&["OVER", "QUALIFY"], "aggregate with GROUP BY, and cut time with WINDOW TUMBLING (SIZE 1 MINUTE)"),
    (&["UNION"], "give several inputs to one query, which reads them as one stream, or join its conditions with OR"),
    (&["INTERSECT"], "use a JOIN"),
    (&["EXCEPT"], "for rows, use a LEFT JOIN and keep those whose right side IS NULL; for columns, list the others"),
    (&["EXCLUDE"], "list the columns to keep"),
    (&["USING", "NATURAL"], "write the condition out: JOIN b ON b.id = a.id"),
    (&["CROSS"], "join streams with JOIN … ON, and open a list with LATERAL VIEW EXPLODE(list) AS name"),
    (&["FETCH"], "write LIMIT 10"),
    (&["REGEXP", "SIMILAR", "GLOB"], "write LIKE, or RLIKE with a regular expression for the whole text"),
    (&["INTO"], "rows go to the query's output"),
];

/// The words that begin a statement.
const STATEMENTS: [&str; 12] = [
    "SELECT",
    "CREATE",
    "DESCRIBE",
    "DROP",
    "EXPLAIN",
    "INSERT",
    "LIST",
    "PAUSE",
    "RESUME",
    "SET",
    "SHOW",
    "TERMINATE",
];

/// Statements of other dialects, and what to write instead.
const FOREIGN_STATEMENTS: &[(&[&str], &str)] = &[
    (&["ALTER"], "write CREATE OR REPLACE with the whole new definition"),
    (&["COPY", "PRINT"], "SELECT * FROM name reads a stream, and INSERT INTO name writes one"),
    (&["DELETE", "TRUNCATE"], "records are only added; DROP removes a whole stream or table"),
    (&["UPDATE"], "INSERT a row with the same key, which takes the place of the table's old one"),
    (&["UNSET"], "SET it to the value that it should have"),
];

pub(super) fn refuse_stray(token: Token<'_>) -> Result<Token<'_>> {
    if token.kind != TokenKind::Stray {
        return Ok(token);
    }
    let help = match token.text {
        "&&" | "&" => "write AND",
        "|" => "write OR, or || to join texts",
        "!" => "write NOT, or != to compare",
        "~" => "write RLIKE, whose pattern must match the whole text",
        "‘" | "’" | "“" | "”" | "„" | "´" => "use straight quotes: 'text' or \"field name\"",
        "#" => "a comment begins with --",
        "\\" => "a backslash escapes nothing; a quote inside text is doubled: 'it''s'",
        "?" => "there are no parameters: write the value itself",
        _ => "text takes single quotes, and a field with an odd name takes double quotes",
    };
    Err(Error::new(format!("unexpected `{}`", excerpt(token.text)), token.span).help(help))
}

pub(super) fn quote_reserved(word: &str) -> String {
    format!("{} is a reserved word; as a name it takes double quotes: \"{word}\"", word.to_ascii_uppercase())
}

impl Parser<'_> {
    /// The next token is not what was due.
    pub(super) fn expected(&self, what: &str) -> Error {
        self.foreign().unwrap_or_else(|| self.misspelt(self.found(what)))
    }

    /// A query has ended, and the next token is not its `end`.
    pub(super) fn expected_end(&self, end: &str) -> Error {
        let Some(clause) = self.clause() else { return self.expected(&format!("the next clause or {end}")) };
        let order: Vec<_> = CLAUSES.iter().map(|(_, clause)| *clause).collect();
        self.here(format!("{clause} is out of place")).help(format!("the order is SELECT, {}", order.join(", ")))
    }

    pub(super) fn expected_one_of(&self, keywords: &[&str]) -> Error {
        let what = match keywords {
            [others @ .., last] if !others.is_empty() => format!("{} or {last}", others.join(", ")),
            _ => keywords.concat(),
        };
        let near = nearest(self.peek().text, keywords.iter().copied());
        self.foreign().unwrap_or_else(|| self.found(&what).or_help(near.map(|near| format!("did you mean {near}?"))))
    }

    /// The next token is not the name or operand that was due, and may be a reserved word that was meant as one.
    pub(super) fn expected_name(&self, what: &str) -> Error {
        self.found(what).or_help(self.at_reserved_name().then(|| quote_reserved(self.peek().text)))
    }

    pub(super) fn expected_select(&self) -> Error {
        let token = self.peek();
        if let Some(error) = self.unsupported(FOREIGN_STATEMENTS) {
            return error;
        }
        let begins_statement = self.previous().is_none_or(|before| before.is("EXPLAIN"));
        let known = if begins_statement { &STATEMENTS[..] } else { &STATEMENTS[..1] };
        let near = nearest(token.text, known.iter().copied()).filter(|near| !token.is(near));
        let help = near.map_or("a query begins like SELECT * FROM …".into(), |near| format!("did you mean {near}?"));
        self.found("SELECT").help(help)
    }

    pub(super) fn found(&self, what: &str) -> Error {
        match self.peek() {
            Token { kind: TokenKind::End, .. } => self.here(format!("expected {what}, but the statement ends")),
            token => self.here(format!("expected {what}, found `{}`", excerpt(token.text))),
        }
    }

    fn foreign(&self) -> Option<Error> {
        self.unsupported(FOREIGN)
    }

    fn unsupported(&self, words: &[(&[&str], &str)]) -> Option<Error> {
        let token = self.peek();
        let (_, help) = words.iter().find(|(words, _)| token.is_any(words))?;
        Some(self.here(format!("{} is not supported", token.text.to_ascii_uppercase())).help(*help))
    }

    /// A misspelt keyword may have passed for an alias, or a reserved word for its keyword, so this also
    /// looks at the token before.
    fn misspelt(&self, error: Error) -> Error {
        let token = self.peek();
        let before = self.previous().unwrap_or(token);
        if token.is_any(&["GROUP", "ORDER"]) {
            return error.help(format!("write {} BY", token.text.to_ascii_uppercase()));
        }
        let keyword = |word: Token<'_>| {
            let unknown = word.kind == TokenKind::Word && !word.is_any(RESERVED) && !word.is_any(KEYWORDS);
            nearest(word.text, KEYWORDS.iter().copied()).filter(|_| unknown)
        };
        // A word after an operator or a keyword is an operand, whatever it resembles.
        let was_alias = self.at.checked_sub(2).map(|at| self.tokens[at]).is_some_and(|earlier| {
            earlier.is_any(&[")", "]", "*"])
                || earlier.kind != TokenKind::Symbol && !earlier.is_any(RESERVED) && !earlier.is("BY")
        });
        if let Some(near) = keyword(before).filter(|_| was_alias) {
            return Error::new(format!("unexpected `{}`", excerpt(before.text)), before.span)
                .help(format!("did you mean {near}?"));
        }
        let index = (token.kind == TokenKind::Number && token.text.starts_with('.'))
            .then_some("a list's element is written list[0]");
        let comma =
            (token.is_name() && !token.is_any(RESERVED)).then_some("is a comma or an operator missing before it?");
        error.or_help(keyword(token).map(|near| format!("did you mean {near}?"))).or_help(index).or_help(comma)
    }
}
