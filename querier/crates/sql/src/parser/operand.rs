//! What operators apply to: which form is next, and lists, parentheses, prefixes and `CASE`.

use super::operator::Power;
use super::{Parser, RESERVED};
use crate::lexer::TokenKind;
use crate::syntax::{Kind, Node};
use crate::{Error, Literal, Op, Result};

/// Parses one form of operand.
type Form<'a> = fn(&mut Parser<'a>) -> Result<Node>;

impl<'a> Parser<'a> {
    pub(super) fn operand(&mut self) -> Result<Node> {
        let start = self.start();
        let mut node = self.form()(self);
        while self.at_step() {
            node = self.step(node?, start);
        }
        node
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
            TokenKind::Word if self.at_reserved_name() => Self::no_operand,
            TokenKind::Word if token.is("NOT") => Self::prefixed,
            TokenKind::Word if token.is("CASE") => Self::case,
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
}
