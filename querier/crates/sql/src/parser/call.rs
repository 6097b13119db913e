//! Calls, and the functions that SQL spells with keywords between their arguments.

use super::Parser;
use super::operator::Power;
use crate::lexer::TokenKind;
use crate::syntax::{Call, Kind, Node};
use crate::{Literal, Op, Result, Type};

impl Parser<'_> {
    /// A name and its arguments in parentheses.
    pub(super) fn call(&mut self) -> Result<Node> {
        if self.peek().is_any(&["CURRENT_TIMESTAMP", "CURRENT_DATE"]) {
            return self.clock();
        }
        let mut call = self.open_call();
        let arguments = match call.name.as_str() {
            "CAST" | "TRY_CAST" => return self.cast_call(&call),
            "EXTRACT" => Self::extract,
            "POSITION" => Self::position,
            "SUBSTRING" | "SUBSTR" => Self::substring,
            "TRIM" => Self::trim,
            _ => Self::arguments,
        };
        let args = arguments(self, &mut call)?;
        self.close_call(call, args)
    }

    /// `NOW`, `CURRENT_TIMESTAMP` or `CURRENT_DATE`.
    pub(super) fn clock(&mut self) -> Result<Node> {
        let token = self.advance();
        self.eat_all(&["(", ")"]);
        let now = self.node(Kind::function("NOW", token.span), Vec::new(), token.span)?;
        if !token.is("CURRENT_DATE") {
            return Ok(now);
        }
        self.node(Kind::Op(Op::Cast { to: Type::Date, quiet: false }), vec![now], token.span)
    }

    fn open_call(&mut self) -> Box<Call> {
        let token = self.advance();
        self.advance();
        Box::new(Call {
            name: token.text.to_ascii_uppercase(),
            span: token.span,
            distinct: false,
            star: false,
            filter: None,
        })
    }

    fn close_call(&mut self, mut call: Box<Call>, args: Vec<Node>) -> Result<Node> {
        if self.eat_all(&["FILTER", "("]) {
            self.eat("WHERE");
            call.filter = Some(self.expression()?);
            self.expect(")")?;
        }
        if self.is_all(&["OVER", "("]) {
            return Err(self.expected("an operator"));
        }
        if self.is_all(&["WITHIN", "GROUP"]) {
            return Err(self.here("WITHIN GROUP is not supported").help("write PERCENTILE(value, 0.5)"));
        }
        let start = call.span;
        self.node(Kind::Call(call), args, start)
    }

    fn arguments(&mut self, call: &mut Call) -> Result<Vec<Node>> {
        call.star = self.eat_all(&["*", ")"]);
        if call.star {
            return Ok(Vec::new());
        }
        call.distinct = self.eat("DISTINCT");
        self.expressions(")")
    }

    fn cast_call(&mut self, call: &Call) -> Result<Node> {
        let value = self.expression()?;
        self.expect("AS")?;
        let mut cast = self.cast(value, call.name == "TRY_CAST", call.span)?;
        self.expect(")")?;
        cast.span = self.since(call.span);
        Ok(cast)
    }

    /// `EXTRACT(part FROM time)`
    fn extract(&mut self, call: &mut Call) -> Result<Vec<Node>> {
        "DATE_PART".clone_into(&mut call.name);
        let mut args = Vec::new();
        if self.ahead(1).is("FROM") && matches!(self.peek().kind, TokenKind::Word | TokenKind::Text) {
            let part = self.advance();
            self.advance();
            args.push(Node::literal(Literal::Text(part.unquoted().to_lowercase()), part.span));
        }
        self.remaining(args)
    }

    /// `POSITION(part IN text)`
    fn position(&mut self, call: &mut Call) -> Result<Vec<Node>> {
        "STRPOS".clone_into(&mut call.name);
        let part = self.binding(Power::Membership)?;
        self.expect("IN")?;
        let mut args = self.expressions(")")?;
        args.push(part);
        Ok(args)
    }

    /// `SUBSTRING(text [FROM start] [FOR length])`, or with commas.
    fn substring(&mut self, call: &mut Call) -> Result<Vec<Node>> {
        if self.eat(")") {
            return Ok(Vec::new());
        }
        let mut args = vec![self.expression()?];
        if self.eat("FROM") {
            args.push(self.expression()?);
        } else if self.is("FOR") {
            args.push(Node::literal(Literal::Integer(1), call.span));
        }
        if self.eat("FOR") || self.eat(",") {
            return self.remaining(args);
        }
        self.expect(")").map(|()| args)
    }

    /// `TRIM([LEADING | TRAILING | BOTH] [characters] FROM text)`, or with commas.
    fn trim(&mut self, call: &mut Call) -> Result<Vec<Node>> {
        let sides = [("LEADING", "LTRIM"), ("TRAILING", "RTRIM"), ("BOTH", "TRIM")];
        let side = sides.into_iter().find(|(side, _)| self.at_prefix(side) || self.is_all(&[side, "FROM"]));
        if let Some((_, name)) = side {
            self.advance();
            name.clone_into(&mut call.name);
        }
        if self.eat("FROM") || self.is(")") {
            return self.expressions(")");
        }
        let first = self.expression()?;
        let characters_first = self.eat("FROM");
        if !characters_first && !self.eat(",") {
            return self.expect(")").map(|()| vec![first]);
        }
        let mut args = self.expressions(")")?;
        args.insert(if characters_first { args.len() } else { 0 }, first);
        Ok(args)
    }

    /// Adds the arguments up to the closing parenthesis.
    fn remaining(&mut self, mut args: Vec<Node>) -> Result<Vec<Node>> {
        args.append(&mut self.expressions(")")?);
        Ok(args)
    }
}
