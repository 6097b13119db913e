//! Type names: in casts and columns, before a text, and in BQL's annotations.

use super::Parser;
use super::create::each_once;
use crate::lexer::TokenKind;
use crate::render::excerpt;
use crate::syntax::{Kind, Node};
use crate::{Error, Literal, Op, Result, Span, Type, nearest};

const TYPES: &[(Type, &[&str])] = &[
    (Type::Boolean, &["BOOLEAN", "BOOL"]),
    (Type::Integer, &["INTEGER", "INT", "LONG", "BIGINT", "SMALLINT", "TINYINT", "HUGEINT", "SIGNED", "UNSIGNED"]),
    (
        Type::Integer,
        &["INT2", "INT4", "INT8", "INT16", "INT32", "INT64", "UBIGINT", "UINTEGER", "USMALLINT", "UTINYINT"],
    ),
    (Type::Float, &["DOUBLE", "FLOAT", "REAL", "DECIMAL", "NUMERIC", "FLOAT4", "FLOAT8", "FLOAT64"]),
    (Type::Text, &["STRING", "TEXT", "VARCHAR", "CHAR", "CHARACTER"]),
    (Type::Timestamp, &["TIMESTAMP", "TIMESTAMPTZ", "DATETIME"]),
    (Type::Date, &["DATE"]),
];

impl Parser<'_> {
    /// Casts a value to the type that is next.
    pub(super) fn cast(&mut self, value: Node, quiet: bool, start: Span) -> Result<Node> {
        let decimal = self.peek().is_any(&["DECIMAL", "NUMERIC"]);
        let to = self.type_name()?;
        let scale = self.scale()?;
        self.zone_words();
        let cast = self.node(Kind::Op(Op::Cast { to, quiet }), vec![value], start)?;
        match scale.filter(|_| decimal) {
            Some(scale) => self.node(Kind::function("ROUND", scale.span), vec![cast, scale], start),
            None => Ok(cast),
        }
    }

    /// A column's type, in our spelling.
    pub(super) fn declared_type(&mut self) -> Result<String> {
        let container = self.peek();
        if !container.is_any(&["ARRAY", "LIST", "MAP", "STRUCT"]) {
            return self.declared_scalar().map(str::to_owned);
        }
        self.descend()?;
        self.advance();
        let declared = if container.is("STRUCT") {
            let members =
                self.enclosed("<", ">", |parser| Ok((parser.identifier("a name")?, parser.declared_type()?)))?;
            each_once("field", members.iter().map(|(name, _)| name))?;
            let members = members.iter().map(|(name, declared)| format!("{} {declared}", name.span.of(self.text)));
            format!("STRUCT<{}>", members.collect::<Vec<_>>().join(", "))
        } else {
            let (name, count, example) =
                if container.is("MAP") { ("MAP", 2, "MAP<TEXT, INTEGER>") } else { ("LIST", 1, "ARRAY<TEXT>") };
            let parts = if self.is("<") { self.enclosed("<", ">", Self::declared_type)? } else { Vec::new() };
            if parts.len() != count {
                return Err(Error::new("this type does not say what it holds", self.since(container.span))
                    .help(format!("write it like {example}")));
            }
            format!("{name}<{}>", parts.join(", "))
        };
        self.depth -= 1;
        Ok(declared)
    }

    fn declared_scalar(&mut self) -> Result<&'static str> {
        // In JSON, ksqlDB writes bytes as Base64, and a time of day as milliseconds.
        let found = match [("BYTES", Type::Text), ("TIME", Type::Integer)].into_iter().find(|(word, _)| self.eat(word))
        {
            Some((_, found)) => found,
            None => self.type_name()?,
        };
        self.scale()?;
        self.zone_words();
        Ok(match found {
            Type::Boolean => "BOOLEAN",
            Type::Integer => "INTEGER",
            Type::Float => "DOUBLE",
            Type::Text => "TEXT",
            Type::Timestamp => "TIMESTAMP",
            Type::Date => "DATE",
        })
    }

    /// Every timestamp is an instant, so these words change nothing.
    fn zone_words(&mut self) {
        let _ = self.eat_all(&["WITH", "TIME", "ZONE"]) || self.eat_all(&["WITHOUT", "TIME", "ZONE"]);
    }

    /// Whether `TIMESTAMP '…'` or `DATE '…'` is next.
    pub(super) fn at_typed_text(&self) -> bool {
        self.ahead(1).kind == TokenKind::Text && self.next_type().is_some()
    }

    pub(super) fn typed_text(&mut self) -> Result<Node> {
        let start = self.start();
        let to = self.type_name()?;
        let text = self.literal()?;
        self.node(Kind::Op(Op::Cast { to, quiet: false }), vec![text], start)
    }

    /// What follows a path's colon, such as `LIST[MAP[LONG]]`. It converts nothing, so it is dropped.
    pub(super) fn annotation(&mut self) -> Result<()> {
        let mut open = 0;
        while self.eat_all(&["LIST", "["]) || self.eat_all(&["MAP", "["]) {
            open += 1;
        }
        if self.next_type().is_none() {
            return Err(self
                .found("a type after `:`")
                .help("a key follows a dot, and a name with a colon takes double quotes"));
        }
        self.advance();
        (0..open).try_for_each(|_| self.expect("]"))
    }

    fn next_type(&self) -> Option<Type> {
        let token = self.peek();
        TYPES.iter().find(|(_, names)| token.is_any(names)).map(|(found, _)| *found)
    }

    fn type_name(&mut self) -> Result<Type> {
        let token = self.peek();
        if let Some(found) = self.next_type() {
            if !self.eat_all(&["DOUBLE", "PRECISION"]) && !self.eat_all(&["CHARACTER", "VARYING"]) {
                self.advance();
            }
            return Ok(found);
        }
        let help = match nearest(token.text, TYPES.iter().flat_map(|(_, names)| names.iter().copied())) {
            Some(near) => format!("did you mean {near}?"),
            None if token.is("JSON") => "PARSE_JSON reads JSON held in text, and TO_JSON writes it".to_owned(),
            None if token.is("INTERVAL") => "write INTERVAL '1 hour', or INTERVAL (count) HOUR".to_owned(),
            None => "the types are BOOLEAN, INTEGER, DOUBLE, TEXT, TIMESTAMP and DATE".to_owned(),
        };
        let unknown = || self.here(format!("there is no type `{}`", excerpt(token.text)));
        Err(if token.is_name() { unknown() } else { self.found("a type") }.help(help))
    }

    /// The scale in `(precision, scale)`, which is 0 in `(precision)`.
    fn scale(&mut self) -> Result<Option<Node>> {
        let start = self.start();
        if !self.eat("(") {
            return Ok(None);
        }
        self.whole_number()?;
        let scale = if self.eat(",") { self.whole_number()? } else { 0 };
        self.expect(")")?;
        Ok(Some(Node::literal(Literal::Integer(scale.cast_signed()), self.since(start))))
    }
}
