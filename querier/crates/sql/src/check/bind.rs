//! An expression's syntax to an [`Expr`]: its calls are looked up, and its aggregates are set aside.

use std::ops::RangeInclusive;

use super::generator::GENERATORS;
use super::level::Level;
use crate::render::excerpt;
use crate::syntax::{Call, Kind, Node};
use crate::time_unit::TimeUnit;
use crate::{Aggregate, Arithmetic, Error, Expr, Literal, Op, Result, Signature, Span, nearest};

/// Where an expression stands, which decides what it may read.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Place {
    On {
        last_source: usize,
    },
    Explode,
    Where,
    GroupBy,
    PartitionBy,
    Values,
    /// Inside an aggregate.
    Argument,
    Item,
    Having,
    OrderBy,
}

/// The functions that are operations of their own, so that the catalog is not asked about them.
const BUILT_IN: &[(&str, &str, RangeInclusive<usize>)] = &[
    ("IF", "condition, then, else", 3..=3),
    ("COALESCE", "value, …", 1..=usize::MAX),
    ("IFNULL", "value, fallback", 2..=2),
    ("BETWEEN", "value, low, high", 3..=3),
];

/// Functions of other dialects whose names are nothing like ours.
const FOREIGN: &[(&[&str], &str)] = &[
    (&["UNNEST"], "write EXPLODE(list) AS name"),
    (&["NVL", "ISNULL"], "write COALESCE(value, fallback), or value IS NULL"),
    (&["IIF", "IFF"], "write IF(condition, then, else)"),
    (&["QUANTILE_CONT", "QUANTILE_DISC", "APPROX_QUANTILE", "APPROX_PERCENTILE"], "write PERCENTILE(value, 0.5)"),
    (&["JSON_VALUE"], "write field.key, or PARSE_JSON(text).key"),
    (&["DATE_ADD", "DATEADD"], "write time + INTERVAL 1 DAY"),
];

impl<'b> Level<'_, 'b> {
    /// A whole expression.
    pub(super) fn value(&mut self, node: &Node, place: Place) -> Result<Expr> {
        let value = self.bind(node, place)?;
        self.checker.limits.check_depth(value.height(), node.span)?;
        Ok(value)
    }

    /// A whole expression that no grouping will change.
    pub(super) fn record_value(&mut self, node: &Node, place: Place) -> Result<Expr> {
        let mut value = self.value(node, place)?;
        value.flatten();
        Ok(value)
    }

    /// The arguments and the `FILTER` of an aggregate or a generator.
    pub(super) fn aggregate_inputs(&mut self, call: &Call, args: &[Node]) -> Result<(Vec<Expr>, Option<Expr>)> {
        let args = args.iter().map(|arg| self.record_value(arg, Place::Argument)).collect::<Result<_>>()?;
        let filter = call.filter.as_ref().map(|filter| self.record_value(filter, Place::Argument)).transpose()?;
        Ok((args, filter))
    }

    fn bind(&mut self, node: &Node, place: Place) -> Result<Expr> {
        let op = match &node.kind {
            Kind::Name(keys) => return self.resolve(keys, node.span, place),
            Kind::Interval(units) => return milliseconds(units, self.arguments(node, place)?, node.span),
            Kind::Op(op) => op.clone(),
            Kind::Call(call) => match self.signature(call, node)? {
                Signature { name, aggregate: true, .. } => return self.aggregate(name, call, node, place),
                Signature { name, .. } => scalar(name),
            },
        };
        Ok(Expr { op, args: self.arguments(node, place)?, span: node.span })
    }

    /// A loop, since collecting would put many more frames on the stack for each level.
    fn arguments(&mut self, node: &Node, place: Place) -> Result<Vec<Expr>> {
        let mut args = Vec::with_capacity(node.args.len());
        for arg in &node.args {
            args.push(self.bind(arg, place)?);
        }
        Ok(args)
    }

    /// The function that is called, if the call fits it.
    fn signature(&self, call: &Call, node: &Node) -> Result<Signature<'b>> {
        let built_in = BUILT_IN.iter().find(|(name, ..)| *name == call.name);
        let signature = built_in
            .map(|(name, arguments, arity)| Signature { name, arguments, arity: arity.clone(), aggregate: false })
            .or_else(|| self.checker.catalog.function(&call.name))
            .ok_or_else(|| self.unknown_function(call))?;
        let Signature { name, arguments, .. } = signature;
        let given = node.args.len();
        let fail = |message: String| Err(Error::new(message, node.span).help(format!("write {name}({arguments})")));

        if !signature.aggregate && (call.distinct || call.filter.is_some()) {
            let word = if call.distinct { "DISTINCT" } else { "FILTER" };
            return fail(format!("{name} is not an aggregate, so it takes no {word}"));
        }
        match (name, given) {
            ("COUNT", 0) if call.distinct => fail("COUNT(DISTINCT …) needs a value".to_owned()),
            ("COUNT", 2..) if !call.distinct => fail("COUNT takes several values only after DISTINCT".to_owned()),
            ("COUNT", _) => Ok(signature),
            _ if call.star => fail("only COUNT takes *".to_owned()),
            _ if signature.arity.contains(&given) => Ok(signature),
            _ => fail(format!("{name} takes {}, not {given}", argument_count(&signature.arity))),
        }
    }

    fn unknown_function(&self, call: &Call) -> Error {
        let name = call.name.as_str();
        if name == "EXPLODE" || GENERATORS.contains(&name) {
            return Error::new(format!("{name} gives rows, so it must stand alone in the select list"), call.span)
                .help("use the columns that it gives by their names");
        }
        let foreign = FOREIGN.iter().find(|(names, _)| names.contains(&name)).map(|(_, help)| *help);
        let known = self.checker.catalog.names().into_iter().chain(BUILT_IN.iter().map(|(name, ..)| *name));
        let near = nearest(name, known.chain(GENERATORS).chain(["EXPLODE", "CAST", "TRY_CAST", "EXTRACT"]));
        let written = call.span.of(self.checker.text);
        let shown = if written.eq_ignore_ascii_case(name) { written } else { name };
        Error::new(format!("there is no function {}", excerpt(shown)), call.span)
            .or_help(foreign)
            .or_help(near.map(|near| format!("did you mean {near}?")))
            .or_help(Some("SHOW FUNCTIONS lists them all"))
    }

    fn aggregate(&mut self, name: &str, call: &Call, node: &Node, place: Place) -> Result<Expr> {
        let refusal = match place {
            Place::Item | Place::Having | Place::OrderBy => None,
            Place::Where => {
                Some(("WHERE", "WHERE chooses records before they are grouped; use HAVING to choose groups"))
            }
            Place::GroupBy => Some(("GROUP BY", "aggregate in a subquery, and group its rows")),
            Place::PartitionBy => Some(("PARTITION BY", "aggregate in a subquery, and partition its rows")),
            Place::Values => Some(("VALUES", "write a constant, or INSERT INTO … SELECT")),
            Place::Argument => Some(("another aggregate", "compute it in a subquery, and aggregate that one's rows")),
            Place::On { .. } => Some(("ON", "aggregate in a subquery, and join that")),
            Place::Explode => Some(("EXPLODE", "aggregate in a subquery, and explode its column")),
        };
        if let Some((clause, help)) = refusal {
            return Err(Error::new(format!("the aggregate {name} cannot be used in {clause}"), node.span).help(help));
        }
        let (mut args, filter) = self.aggregate_inputs(call, &node.args)?;
        if name == "COUNT" && !call.distinct {
            args.retain(|arg| !matches!(&arg.op, Op::Literal(literal) if *literal != Literal::Null));
        }
        let aggregate = Aggregate { name: name.to_owned(), args, distinct: call.distinct, filter, span: node.span };
        Ok(Expr::leaf(Op::Aggregate(self.aggregates.number(aggregate)), node.span))
    }
}

fn scalar(name: &str) -> Op {
    match name {
        "IF" => Op::Case { operand: false },
        "COALESCE" | "IFNULL" => Op::Coalesce,
        _ => Op::Call(name.to_owned()),
    }
}

fn argument_count(arity: &RangeInclusive<usize>) -> String {
    match (*arity.start(), *arity.end()) {
        (0, 0) => "no arguments".to_owned(),
        (1, 1) => "1 argument".to_owned(),
        (least, most) if least == most => format!("{least} arguments"),
        (least, usize::MAX) => format!("{least} or more arguments"),
        (least, most) if least + 1 == most => format!("{least} or {most} arguments"),
        (least, most) => format!("{least} to {most} arguments"),
    }
}

/// An interval that is not added to a time.
fn milliseconds(units: &[TimeUnit], counts: Vec<Expr>, span: Span) -> Result<Expr> {
    let integer = |value| Expr::leaf(Op::Literal(Literal::Integer(value)), span);
    // Constants are folded, unless they overflow: the engine then says so.
    let apply = |op, left: Expr, right: Expr| {
        let folded = match (op, &left.op, &right.op) {
            (Arithmetic::Add, Op::Literal(Literal::Integer(a)), Op::Literal(Literal::Integer(b))) => a.checked_add(*b),
            (Arithmetic::Multiply, Op::Literal(Literal::Integer(a)), Op::Literal(Literal::Integer(b))) => {
                a.checked_mul(*b)
            }
            (Arithmetic::Divide, Op::Literal(Literal::Integer(a)), Op::Literal(Literal::Integer(b))) if a % b == 0 => {
                Some(a / b)
            }
            _ => None,
        };
        folded.map_or_else(|| Expr { op: Op::Arithmetic(op), args: vec![left, right], span }, integer)
    };
    let mut parts = Vec::new();
    for (unit, count) in units.iter().zip(counts) {
        parts.push(match unit.microseconds {
            Some(1) => apply(Arithmetic::Divide, count, integer(1000)),
            Some(length) => apply(Arithmetic::Multiply, count, integer(length / 1000)),
            None => {
                return Err(Error::new("months and years vary in length, so they can only be added to a time", span)
                    .help("write time + INTERVAL 1 MONTH, or count in DAYS"));
            }
        });
    }
    Ok(parts.into_iter().reduce(|sum, part| apply(Arithmetic::Add, sum, part)).unwrap_or_else(|| integer(0)))
}
