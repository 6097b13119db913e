//! Operators, and how tightly each binds.

use super::Parser;
use super::literal::negative;
use crate::lexer::TokenKind;
use crate::render::excerpt;
use crate::syntax::{Kind, Node};
use crate::{Arithmetic, Comparison, Error, Literal, Op, Result, Span, Type};

/// From the loosest to the tightest. Every operator associates to the left.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Power {
    Lowest,
    Or,
    Xor,
    And,
    Not,
    Is,
    Equality,
    Order,
    /// `IN`, `BETWEEN`, `LIKE` and their kin, each of which may follow `NOT`.
    Membership,
    Concatenation,
    Sum,
    Product,
    Exponent,
    Zone,
    Sign,
}

#[derive(Clone, Copy)]
enum Infix {
    /// `AND` or `OR`, however many times it is repeated.
    Chain,
    Is,
    /// `ISNULL`, `NOTNULL` or `NOT NULL`.
    Null,
    Compare(Comparison),
    In,
    Between,
    Like(&'static str),
    Rlike,
    Arithmetic(Arithmetic),
    Operator(&'static str),
    Exponent,
}

const INFIXES: &[(&str, Power, Infix)] = &[
    ("OR", Power::Or, Infix::Chain),
    ("XOR", Power::Xor, Infix::Operator("XOR")),
    ("AND", Power::And, Infix::Chain),
    ("IS", Power::Is, Infix::Is),
    ("=", Power::Equality, Infix::Compare(Comparison::Equal)),
    ("==", Power::Equality, Infix::Compare(Comparison::Equal)),
    ("!=", Power::Equality, Infix::Compare(Comparison::NotEqual)),
    ("<>", Power::Equality, Infix::Compare(Comparison::NotEqual)),
    ("<", Power::Order, Infix::Compare(Comparison::Less)),
    ("<=", Power::Order, Infix::Compare(Comparison::LessOrEqual)),
    (">", Power::Order, Infix::Compare(Comparison::Greater)),
    (">=", Power::Order, Infix::Compare(Comparison::GreaterOrEqual)),
    ("IN", Power::Membership, Infix::In),
    ("BETWEEN", Power::Membership, Infix::Between),
    ("LIKE", Power::Membership, Infix::Like("LIKE")),
    ("ILIKE", Power::Membership, Infix::Like("ILIKE")),
    ("RLIKE", Power::Membership, Infix::Rlike),
    ("||", Power::Concatenation, Infix::Operator("||")),
    ("+", Power::Sum, Infix::Arithmetic(Arithmetic::Add)),
    ("-", Power::Sum, Infix::Arithmetic(Arithmetic::Subtract)),
    ("*", Power::Product, Infix::Arithmetic(Arithmetic::Multiply)),
    ("/", Power::Product, Infix::Arithmetic(Arithmetic::Divide)),
    ("//", Power::Product, Infix::Arithmetic(Arithmetic::Quotient)),
    ("%", Power::Product, Infix::Arithmetic(Arithmetic::Remainder)),
    ("^", Power::Exponent, Infix::Exponent),
    ("**", Power::Exponent, Infix::Exponent),
];

/// An operator that is next.
#[derive(Clone, Copy)]
struct Found {
    infix: Infix,
    power: Power,
    negated: bool,
    tokens: usize,
}

impl Parser<'_> {
    pub(super) fn expression(&mut self) -> Result<Node> {
        self.binding(Power::Lowest)
    }

    /// An expression whose operators all bind more tightly than `floor`.
    pub(super) fn binding(&mut self, floor: Power) -> Result<Node> {
        self.descend()?;
        let node = self.operations(floor);
        self.depth -= 1;
        node
    }

    /// Like [`Self::binding`], for a caller that has counted the depth.
    pub(super) fn operations(&mut self, floor: Power) -> Result<Node> {
        let start = self.start();
        let mut left = self.operand();
        while let Some(found) = self.next_operator().filter(|found| found.power > floor) {
            left = self.infix(left?, found, start);
        }
        left
    }

    /// `-operand`
    pub(super) fn negate(&self, operand: Node, start: Span) -> Result<Node> {
        if let Some(number) = operand.as_literal().and_then(negative) {
            return Ok(Node::literal(number, self.since(start)));
        }
        if let Kind::Interval(_) = operand.kind {
            let counts = operand.args.into_iter().map(|count| self.negate(count, start)).collect::<Result<_>>()?;
            return self.node(operand.kind, counts, start);
        }
        let zero = Node::literal(Literal::Integer(0), start);
        self.node(Kind::Op(Op::Arithmetic(Arithmetic::Subtract)), vec![zero, operand], start)
    }

    /// `BETWEEN`'s arguments, or those of `= ANY`, can be a list in parentheses: tells one from a mere operand.
    fn at_tuple(&self) -> bool {
        let mut open = 0;
        for token in &self.tokens[self.at..] {
            match token.text {
                "(" | "[" => open += 1,
                ")" | "]" => open -= 1,
                "," if open == 1 => return self.is("("),
                _ => {}
            }
            if open <= 0 {
                break;
            }
        }
        false
    }

    fn next_operator(&self) -> Option<Found> {
        let negated = self.is("NOT");
        let token = self.ahead(usize::from(negated));
        if !matches!(token.kind, TokenKind::Word | TokenKind::Symbol) || token.is(",") || token.is(")") {
            return None;
        }
        if self.is_all(&["AT", "TIME", "ZONE"]) {
            return Some(Found { infix: Infix::Operator("AT TIME ZONE"), power: Power::Zone, negated, tokens: 3 });
        }
        let tokens = 1 + usize::from(negated);
        if token.is_any(if negated { &["NULL"] } else { &["ISNULL", "NOTNULL"] }) {
            return Some(Found { infix: Infix::Null, power: Power::Is, negated: !token.is("ISNULL"), tokens });
        }
        let &(_, power, infix) = INFIXES.iter().find(|(spelling, ..)| token.is(spelling))?;
        (!negated || power == Power::Membership).then_some(Found { infix, power, negated, tokens })
    }

    fn infix(&mut self, left: Node, found: Found, start: Span) -> Result<Node> {
        self.at += found.tokens;
        let parse = match found.infix {
            Infix::Chain => Self::chain,
            Infix::Is => Self::is_test,
            Infix::Null => Self::is_null,
            Infix::In => Self::membership,
            Infix::Between => Self::between,
            Infix::Like(_) => Self::like,
            _ => Self::binary,
        };
        parse(self, left, found, start).and_then(|node| self.negated_if(found.negated, node, start))
    }

    fn negated_if(&self, negated: bool, node: Node, start: Span) -> Result<Node> {
        if negated { self.node(Kind::Op(Op::Not), vec![node], start) } else { Ok(node) }
    }

    fn chain(&mut self, first: Node, found: Found, start: Span) -> Result<Node> {
        let (word, op) = if found.power == Power::And { ("AND", Op::And) } else { ("OR", Op::Or) };
        let mut terms = vec![first];
        loop {
            terms.push(self.binding(found.power)?);
            if !self.eat(word) {
                return self.node(Kind::Op(op), terms, start);
            }
        }
    }

    fn binary(&mut self, left: Node, found: Found, start: Span) -> Result<Node> {
        let operator = self.previous().map_or(start, |token| token.span);
        let quantifier = self.quantifier(found.infix);
        let right =
            if quantifier.is_some() && self.at_tuple() { self.list_literal(")") } else { self.binding(found.power) }?;
        self.combine([left, right], found, quantifier, operator, start)
    }

    /// Takes the `ANY` or `ALL` that follows an operator, and gives what the two do together.
    fn quantifier(&mut self, infix: Infix) -> Option<Op> {
        let any = self.at_prefix("ANY") || self.at_prefix("SOME");
        let op = match infix {
            Infix::Compare(comparison) if any => Op::Any(comparison),
            Infix::Compare(comparison) if self.at_prefix("ALL") => Op::All(comparison),
            Infix::Rlike if any => Op::Call("RLIKE ANY".to_owned()),
            _ => return None,
        };
        self.advance();
        Some(op)
    }

    fn combine(
        &self,
        sides: [Node; 2],
        found: Found,
        quantifier: Option<Op>,
        operator: Span,
        start: Span,
    ) -> Result<Node> {
        if found.power == Power::Order && self.next_operator().is_some_and(|next| next.power == Power::Order) {
            return Err(self.here("comparisons do not chain").help("write a < b AND b < c, or b BETWEEN a AND c"));
        }
        let kind = match (quantifier, found.infix) {
            (Some(op), _) => Kind::Op(op),
            (_, Infix::Arithmetic(op)) => {
                let [left, right] = sides;
                return self.arithmetic(op, left, right, start);
            }
            (_, Infix::Compare(comparison)) => Kind::Op(Op::Compare(comparison)),
            (_, Infix::Operator(name)) => Kind::operator(name),
            (_, Infix::Rlike) => Kind::operator("RLIKE"),
            _ => Kind::function("POW", operator),
        };
        self.node(kind, sides.into(), start)
    }

    fn is_test(&mut self, value: Node, _: Found, start: Span) -> Result<Node> {
        let negated = self.eat("NOT");
        let test = if self.eat_all(&["DISTINCT", "FROM"]) {
            let other = self.binding(Power::Is)?;
            self.node(Kind::operator("IS DISTINCT FROM"), vec![value, other], start)
        } else {
            self.is_constant(value, start)
        };
        self.negated_if(negated, test?, start)
    }

    fn is_null(&mut self, value: Node, _: Found, start: Span) -> Result<Node> {
        self.node(Kind::operator("IS NULL"), vec![value], start)
    }

    fn is_constant(&mut self, value: Node, start: Span) -> Result<Node> {
        let wanted = self.choose(&[("NULL", None), ("TRUE", Some(true)), ("FALSE", Some(false))]);
        let Some(wanted) =
            wanted.map_err(|error| error.or_help(Some("compare with =, or with IS NOT DISTINCT FROM")))?
        else {
            return self.node(Kind::operator("IS NULL"), vec![value], start);
        };
        let truth = self.node(Kind::Op(Op::Cast { to: Type::Boolean, quiet: false }), vec![value], start)?;
        let args = vec![self.negated_if(!wanted, truth, start)?, Node::literal(Literal::Boolean(false), start)];
        self.node(Kind::Op(Op::Coalesce), args, start)
    }

    fn membership(&mut self, value: Node, found: Found, start: Span) -> Result<Node> {
        let list = if self.is("(") { self.list_literal(")") } else { self.binding(found.power) }?;
        self.member_of(value, list, start)
    }

    fn member_of(&self, value: Node, mut list: Node, start: Span) -> Result<Node> {
        if !matches!(&list.kind, Kind::Op(Op::Call(name)) if name == "[,]") {
            return self.node(Kind::function("CONTAINSVALUE", list.span), vec![list, value], start);
        }
        if list.args.is_empty() {
            return Err(Error::new("IN needs at least one value", list.span));
        }
        list.args.insert(0, value);
        self.node(Kind::Op(Op::In), list.args, start)
    }

    fn between(&mut self, value: Node, found: Found, start: Span) -> Result<Node> {
        let mut args = vec![value];
        let pair = self.at_tuple() && self.eat("(");
        for after in if pair { [",", ")"] } else { ["AND", ""] } {
            args.push(self.binding(if pair { Power::Lowest } else { found.power })?);
            if !after.is_empty() {
                self.expect(after)?;
            }
        }
        self.node(Kind::operator("BETWEEN"), args, start)
    }

    fn like(&mut self, text: Node, found: Found, start: Span) -> Result<Node> {
        self.check_pattern()?;
        let mut args = vec![text];
        loop {
            args.push(self.binding(found.power)?);
            if args.len() == 3 || !(self.at_prefix("ESCAPE") && self.eat("ESCAPE")) {
                break;
            }
        }
        let name = if let Infix::Like(name) = found.infix { name } else { "LIKE" };
        self.node(Kind::operator(name), args, start)
    }

    fn check_pattern(&self) -> Result<()> {
        let token = self.peek();
        if token.text.starts_with('"') && token.text.contains('%') {
            return Err(self
                .here(format!("{} names a field, and a pattern is text", excerpt(token.text)))
                .help(format!("text takes single quotes: '{}'", excerpt(&token.unquoted()))));
        }
        if self.at_prefix("ANY") || self.at_prefix("ALL") {
            return Err(self
                .here("LIKE takes one pattern")
                .help("join several LIKEs with OR, or write RLIKE ANY ['a.*', 'b.*']"));
        }
        Ok(())
    }
}
