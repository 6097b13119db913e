//! Text to tokens, and a script to its statements.

use crate::{Error, Result, Span};

/// The statements of a script, each without its semicolon and the comments around it. Empty ones are dropped.
///
/// Fails only on a quote or a comment that is never closed.
pub fn split(script: &str) -> Result<Vec<Span>> {
    let mut statements = Vec::new();
    let mut open: Option<Span> = None;
    for token in Lexer::new(script) {
        let token = token?;
        if token.is(";") {
            statements.extend(open.take());
        } else {
            open = Some(open.unwrap_or(token.span).to(token.span));
        }
    }
    statements.extend(open);
    Ok(statements)
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Token<'a> {
    pub kind: TokenKind,
    /// As written, with its quotes.
    pub text: &'a str,
    pub span: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TokenKind {
    /// A keyword or a bare name: only the parser can tell.
    Word,
    /// A name in double quotes or backticks.
    Quoted,
    /// Text in single quotes.
    Text,
    /// Anything that begins like a number.
    Number,
    Symbol,
    /// A character or operator that the language has no use for.
    Stray,
    End,
}

impl Token<'_> {
    /// Whether this is the keyword or symbol. No other kind of token can be spelt like one.
    pub(crate) fn is(&self, spelling: &str) -> bool {
        self.text.len() == spelling.len() && self.text.eq_ignore_ascii_case(spelling)
    }

    pub(crate) fn is_any(&self, spellings: &[&str]) -> bool {
        spellings.iter().any(|spelling| self.is(spelling))
    }

    pub(crate) fn is_name(&self) -> bool {
        matches!(self.kind, TokenKind::Word | TokenKind::Quoted)
    }

    /// The name or text that it stands for.
    pub(crate) fn unquoted(&self) -> String {
        if !matches!(self.kind, TokenKind::Quoted | TokenKind::Text) {
            return self.text.to_owned();
        }
        let quote = &self.text[..1];
        self.text[1..self.text.len() - 1].replace(&quote.repeat(2), quote)
    }
}

/// The tokens of a text, without its white space and comments.
pub(crate) struct Lexer<'a> {
    text: &'a str,
    at: usize,
}

impl<'a> Lexer<'a> {
    pub(crate) fn new(text: &'a str) -> Self {
        Self { text, at: 0 }
    }

    fn token(&mut self) -> Result<Option<Token<'a>>> {
        self.skip_space()?;
        let rest = &self.text[self.at..];
        let (kind, length) = match rest.as_bytes() {
            [] => return Ok(None),
            [b'\'', ..] => (TokenKind::Text, self.quoted_length('\'')?),
            [quote @ (b'"' | b'`'), ..] => (TokenKind::Quoted, self.quoted_length(char::from(*quote))?),
            [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => (TokenKind::Number, number_length(rest)),
            [b'-', b'>', b'>', ..] => (TokenKind::Symbol, 3),
            [b'-' | b'<', b'>', ..] | [b'<' | b'>' | b'!' | b'=', b'=', ..] => (TokenKind::Symbol, 2),
            [first @ (b'|' | b':' | b'/' | b'*'), second, ..] if first == second => (TokenKind::Symbol, 2),
            [b'&', b'&', ..] => (TokenKind::Stray, 2),
            [first, ..] if b"()[],.;:+-*/%^=<>".contains(first) => (TokenKind::Symbol, 1),
            _ => match word_length(rest) {
                0 => (TokenKind::Stray, rest.ceil_char_boundary(1)),
                length => (TokenKind::Word, length),
            },
        };
        let span = Span { start: self.at, end: self.at + length };
        self.at = span.end;
        Ok(Some(Token { kind, text: &rest[..length], span }))
    }

    fn skip_space(&mut self) -> Result<()> {
        loop {
            let rest = self.text[self.at..].trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
            self.at = self.text.len() - rest.len();
            if rest.starts_with("--") {
                self.at += rest.find(['\n', '\r']).unwrap_or(rest.len());
            } else if let Some(comment) = rest.strip_prefix("/*") {
                let unclosed = || {
                    Error::new("this comment is never closed", Span { start: self.at, end: self.at + 2 })
                        .help("end it with */")
                };
                self.at += comment.find("*/").ok_or_else(unclosed)? + "/**/".len();
            } else {
                return Ok(());
            }
        }
    }

    fn quoted_length(&self, quote: char) -> Result<usize> {
        let rest = &self.text[self.at..];
        let mut length = 0;
        // A doubled quote reads as one quotation that ends and another that begins.
        while rest[length..].starts_with(quote) {
            let Some(inside) = rest[length + 1..].find(quote) else {
                let error = Error::new("this quote is never closed", Span { start: self.at, end: self.at + 1 });
                return Err(error.help(format!("end it with {quote}; a quote inside it is written {quote}{quote}")));
            };
            length += inside + 2;
        }
        Ok(length)
    }
}

impl<'a> Iterator for Lexer<'a> {
    type Item = Result<Token<'a>>;

    fn next(&mut self) -> Option<Self::Item> {
        self.token().inspect_err(|_| self.at = self.text.len()).transpose()
    }
}

fn word_length(text: &str) -> usize {
    text.find(|c: char| !(c.is_alphanumeric() || matches!(c, '_' | '@' | '$'))).unwrap_or(text.len())
}

/// Takes in any letters that follow, so that `30s` is one bad number and not `30` with the alias `s`.
fn number_length(text: &str) -> usize {
    let mut length = word_length(text);
    if text[length..].starts_with('.') {
        length += 1 + word_length(&text[length + 1..]);
    }
    if let [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] = text.as_bytes()[length - 1..] {
        length += 1 + word_length(&text[length + 1..]);
    }
    length
}
