//! Fields, and the steps that may follow any operand.

use super::Parser;
use crate::lexer::TokenKind;
use crate::syntax::{Key, Kind, Node};
use crate::{Literal, Op, Result, Span, Type};

impl Parser<'_> {
    pub(super) fn field(&mut self) -> Result<Node> {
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

    pub(super) fn at_step(&self) -> bool {
        matches!(self.peek().text, "." | "[" | "->" | "->>" | "::") || self.is(":") && self.ahead(1).is_name()
    }

    /// A key, an index, a cast or a type annotation.
    pub(super) fn step(&mut self, node: Node, start: Span) -> Result<Node> {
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
