//! What operators apply to: literals, paths, lists, `CASE`, and the steps that follow them.

use super::operator::Power;
use super::{Parser, RESERVED};
use crate::lexer::TokenKind;
use crate::render::excerpt;
use crate::syntax::{Key, Kind, Node};
use crate::{Error, Literal, Op, Result, Span, Type};

/// Parses one form of operand.
type Form<'a> = fn(&mut Parser<'a>) -> Result<Node>;

impl<'a> Parser<'a> {
    pub(super) fn operand(&mut self) -> Result<Node> {
        let start = self.start();
        let mut node = self.form()(self);
        while matches!(self.peek().text, "." | "[" | "->" | "->>" | "::" | ":") {
            node = self.step(node?, start);
        }
        node
    }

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

    /// The values between the bracket that is next and `close`.
    pub(super) fn list_literal(&mut self, close: &str) -> Result<Node> {
        let start = self.advance().span;
        let values = self.expressions(close)?;
        self.node(Kind::operator("[,]"), values, start)
    }

    /// Any number of expressions, and the bracket that ends them.
    pub(super) fn expressions(&mut self, close: &str) -> Result<Vec<Node>> {
        let mut values = Vec::new();
        while !self.eat(close) {
            values.push(self.expression()?);
            if !self.eat(",") && !self.is(close) {
                return Err(self.unclosed(close));
            }
        }
        Ok(values)
    }

    fn unclosed(&self, close: &str) -> Error {
        let sorts = self.is_all(&["ORDER", "BY"]);
        let help = sorts.then_some("an aggregate takes no ORDER BY; see ARG_MIN, ARG_MAX, EARLIEST and LATEST");
        self.expected(&format!("`,` or `{close}`")).or_help(help)
    }

    /// Decides what kind of operand is next.
    fn form(&self) -> Form<'a> {
        let (token, next) = (self.peek(), self.ahead(1));
        match token.kind {
            TokenKind::Number | TokenKind::Text => Self::literal,
            TokenKind::Quoted => Self::field,
            TokenKind::Symbol if token.is("(") => Self::parenthesised,
            TokenKind::Symbol if token.is("[") => |parser| parser.list_literal("]"),
            TokenKind::Symbol if token.is_any(&["-", "+"]) => Self::prefixed,
            TokenKind::Word if token.is_any(&["NULL", "TRUE", "FALSE"]) => Self::literal,
            TokenKind::Word if token.is("NOT") => Self::prefixed,
            TokenKind::Word if token.is("CASE") && !next.is_any(&[",", "=", "FROM", "AS", ")", ""]) => Self::case,
            TokenKind::Word if token.is_any(RESERVED) || self.clause().is_some() => Self::no_operand,
            TokenKind::Word if self.at_interval() => Self::interval,
            TokenKind::Word if next.is("(") => Self::call,
            TokenKind::Word if self.at_prefix("SIZEOF") => Self::prefixed,
            TokenKind::Word if self.at_typed_text() => Self::typed_text,
            TokenKind::Word
                if token.is_any(&["NOW", "CURRENT_TIMESTAMP", "CURRENT_DATE"]) && !next.is_any(&[".", "[", "->"]) =>
            {
                Self::clock
            }
            TokenKind::Word => Self::field,
            _ => Self::no_operand,
        }
    }

    fn no_operand(&mut self) -> Result<Node> {
        if self.is("SELECT") && self.previous().is_some_and(|token| token.is("(")) {
            return Err(self
                .here("a subquery cannot be part of an expression")
                .help("put it in FROM, or match its rows with JOIN (SELECT …) AS name ON …"));
        }
        let star = self.is("*").then_some("* stands alone in the select list, or in COUNT(*)");
        Err(self.expected_name("an expression").or_help(star))
    }

    fn field(&mut self) -> Result<Node> {
        let start = self.start();
        let key = self.key()?;
        self.node(Kind::Name(vec![key]), Vec::new(), start)
    }

    fn key(&mut self) -> Result<Key> {
        if !self.peek().is_name() {
            let star = self.is("*").then_some("only a source's alias can stand before .*, in the select list");
            return Err(self.found("a key").or_help(star));
        }
        let token = self.advance();
        Ok(Key { text: token.unquoted(), quoted: token.kind == TokenKind::Quoted })
    }

    fn parenthesised(&mut self) -> Result<Node> {
        self.advance();
        // Parentheses add no level to the tree. Only those opened in a row could nest without one.
        let node = if self.is("(") { self.expression() } else { self.operations(Power::Lowest) };
        if node.is_err() || self.eat(")") { node } else { Err(self.unclosed_parenthesis()) }
    }

    fn unclosed_parenthesis(&self) -> Error {
        self.expected("`)`").or_help(self.is(",").then_some("parentheses hold one value; a list is written [a, b]"))
    }

    fn prefixed(&mut self) -> Result<Node> {
        let token = self.advance();
        let operand = self.binding(if token.is("NOT") { Power::Not } else { Power::Sign })?;
        let kind = match token.text {
            "-" => return self.negate(operand, token.span),
            "+" => return Ok(operand),
            _ if token.is("NOT") => Kind::Op(Op::Not),
            _ => Kind::function("SIZEOF", token.span),
        };
        self.node(kind, vec![operand], token.span)
    }

    fn case(&mut self) -> Result<Node> {
        let start = self.advance().span;
        let operand = !self.eat("WHEN");
        let mut args = Vec::new();
        let mut part = Some(if operand { "CASE" } else { "WHEN" });
        while let Some(keyword) = part {
            args.push(self.expression()?);
            part = self.case_keyword(keyword, &mut args)?;
        }
        self.node(Kind::Op(Op::Case { operand }), args, start)
    }

    /// Takes the keyword that follows the part of a `CASE` begun by `last`. `None` is `END`.
    fn case_keyword(&mut self, last: &str, args: &mut Vec<Node>) -> Result<Option<&'static str>> {
        let start = self.start();
        let next = self.choose(match last {
            "CASE" => &[("WHEN", Some("WHEN"))],
            "WHEN" => &[("THEN", Some("THEN"))],
            "THEN" => &[("WHEN", Some("WHEN")), ("ELSE", Some("ELSE")), ("END", None)],
            _ => &[("END", None)],
        })?;
        if last == "THEN" && next.is_none() {
            args.push(Node::literal(Literal::Null, start));
        }
        Ok(next)
    }

    /// A key, an index, a cast or a type annotation.
    fn step(&mut self, node: Node, start: Span) -> Result<Node> {
        if !self.eat("[") {
            return self.simple_step(node, start);
        }
        let index = self.expression()?;
        self.subscript(node, index, start)
    }

    fn subscript(&mut self, node: Node, index: Node, start: Span) -> Result<Node> {
        let slice = self.is(":").then_some("there are no slices; SUBSTRING cuts text");
        self.expect("]").map_err(|error| error.or_help(slice))?;
        self.index(node, index, start)
    }

    fn simple_step(&mut self, node: Node, start: Span) -> Result<Node> {
        match self.advance().text {
            "::" => self.cast(node, false, start),
            ":" => self.annotation().map(|()| node),
            "." => self.key().and_then(|key| self.member(node, key, start)),
            "->" => self.arrow(node, start),
            _ => {
                let value = self.arrow(node, start)?;
                self.node(Kind::Op(Op::Cast { to: Type::Text, quiet: false }), vec![value], start)
            }
        }
    }

    /// What follows `->` or `->>`.
    fn arrow(&mut self, node: Node, start: Span) -> Result<Node> {
        if ["'$.", "'$["].iter().any(|path| self.peek().text.starts_with(path)) {
            return Err(self.here("JSON paths are not supported").help("write the steps out: field.key[0]"));
        }
        let sign = self.start();
        let negated = self.ahead(1).kind == TokenKind::Number && self.eat("-");
        if !matches!(self.peek().kind, TokenKind::Text | TokenKind::Number) {
            return self.key().and_then(|key| self.member(node, key, start));
        }
        let index = self.literal()?;
        self.index(node, if negated { self.negate(index, sign)? } else { index }, start)
    }

    fn index(&self, node: Node, index: Node, start: Span) -> Result<Node> {
        match index.kind {
            Kind::Op(Op::Literal(Literal::Text(text))) => self.member(node, Key { text, quoted: true }, start),
            _ => self.node(Kind::operator("[]"), vec![node, index], start),
        }
    }

    fn member(&self, node: Node, key: Key, start: Span) -> Result<Node> {
        if let Kind::Name(mut keys) = node.kind {
            keys.push(key);
            return self.node(Kind::Name(keys), Vec::new(), start);
        }
        let key = Node::literal(Literal::Text(key.text), self.previous().map_or(start, |token| token.span));
        self.node(Kind::operator("[]"), vec![node, key], start)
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
