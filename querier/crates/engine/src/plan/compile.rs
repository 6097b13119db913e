//! A checked expression as one that is ready to run.

use std::sync::Arc;

use foldhash::HashMap;
use querier_record::{Arena, OwnedValue, Path, Spelling, Value};
use querier_sql::{Comparison, Error, Grouping, Literal, Op, Select, Span};

use super::epoch;
use super::joined::{Joined, Need};
use super::level::{Outputs, Planner, Result};
use crate::expr::set::Set;
use crate::expr::{Expr, Frame, Kind, Scope, Selection, compare};
use crate::functions::{self, Kernel, Refusal};

/// The most that a constant may take while it is computed. A larger one is left to run time, and its budget.
const MOST_FOLDED: usize = 1 << 20;

/// What the names of one level stand for.
#[derive(Default)]
pub(super) struct Names<'n> {
    pub(super) select: Option<&'n Select>,
    /// The columns of the joined rows, if the level has joins.
    pub(super) joined: Option<Joined>,
    /// The result of the subquery, if that is the source.
    pub(super) inner: Option<Outputs>,
    /// The variable of each name that a view defines.
    pub(super) elements: Vec<usize>,
    /// Present after the groups, whose keys, aggregates and generated columns are then the variables.
    pub(super) grouping: Option<&'n Grouping>,
}

pub(super) fn refused(refusal: Refusal, args: &[Expr], call: Span) -> Error {
    Error {
        message: refusal.message,
        help: refusal.help,
        span: args.get(refusal.argument).map_or(call, |arg| arg.span),
    }
}

impl Planner<'_> {
    pub(super) fn compile_all(
        &mut self,
        exprs: &[querier_sql::Expr],
        names: &Names<'_>,
        spelling: Spelling,
    ) -> Result<Vec<Expr>> {
        let mut compiled = Vec::with_capacity(exprs.len());
        for expr in exprs {
            compiled.push(self.compile(expr, names, spelling)?);
        }
        Ok(compiled)
    }

    /// The spelling says whether numbers that are the result as they came keep their digits.
    pub(super) fn compile(&mut self, expr: &querier_sql::Expr, names: &Names<'_>, spelling: Spelling) -> Result<Expr> {
        // This is the recursion, so the work is in other functions, and its frame stays small.
        let of_args = match &expr.op {
            Op::Case { .. } | Op::Coalesce => spelling,
            Op::Call(name) => {
                self.settings.functions.get(name).map_or(spelling, |function| function.spelling(spelling))
            }
            _ => Spelling::Parsed,
        };
        let (op, args) = match epoch::sides(expr, names.select)? {
            Some(sides) => (&Op::Call(functions::EPOCH_OF_DIFFERENCE.to_owned()), sides),
            None => (&expr.op, &expr.args[..]),
        };
        let args = self.compile_all(args, names, of_args)?;
        self.node(op, args, expr.span, names, spelling)
    }

    #[inline(never)]
    fn node(
        &mut self,
        op: &Op,
        mut args: Vec<Expr>,
        span: Span,
        names: &Names<'_>,
        spelling: Spelling,
    ) -> Result<Expr> {
        if let Some((joined, (source, need))) = names.joined.as_ref().zip(Need::of(op)) {
            return Ok(joined.read(source, &need, span));
        }
        let (keys, aggregates) =
            names.grouping.map_or((0, 0), |grouping| (grouping.keys.len(), grouping.aggregates.len()));
        let operator = |kernel: Kernel| Kind::Call { name: format!("{op:?}").into(), kernel, volatile: false };
        let kind = match op {
            Op::Literal(literal) => Kind::Constant(constant(literal)),
            Op::Field { path, .. } => return self.field(path, span, names, spelling),
            Op::Pseudo(pseudo, _) => return self.pseudo(*pseudo, span),
            Op::Inner(item) => {
                let value = names.inner.iter().flat_map(|inner| &inner[*item]).map(|output| &output.value).next();
                return Ok(
                    value.map_or_else(|| Expr::constant(Value::Null, span), |value| respelt(value, spelling, span))
                );
            }
            Op::Element(element) => Kind::Variable(names.elements[*element]),
            Op::Key(key) => Kind::Variable(*key),
            Op::Aggregate(aggregate) => Kind::Variable(keys + aggregate),
            Op::Generated(column) => Kind::Variable(keys + aggregates + column),
            Op::Not => operator(functions::negation()),
            Op::And => Kind::And,
            Op::Or => {
                args = self.gather_equalities(args);
                Kind::Or
            }
            Op::Compare(comparison) if args[0].as_constant().is_some() => {
                args.swap(0, 1);
                Kind::Compare(compare::mirrored(*comparison))
            }
            Op::Compare(comparison) => Kind::Compare(*comparison),
            Op::Any(comparison) => operator(functions::quantified(*comparison, true)),
            Op::All(comparison) => operator(functions::quantified(*comparison, false)),
            Op::In => match args[1..].iter().map(|arg| arg.as_constant().map(OwnedValue::from)).collect() {
                Some(members) => {
                    args.truncate(1);
                    self.set(members)
                }
                None => operator(functions::membership()),
            },
            Op::Arithmetic(arithmetic) => operator(functions::arithmetic(*arithmetic)),
            Op::Case { operand } => Kind::Case { operand: *operand },
            Op::Coalesce => Kind::Coalesce,
            Op::Cast { to, quiet } => operator(functions::cast(*to, *quiet)),
            Op::Call(name) => {
                let function = self.settings.functions.get(name);
                let function = function.ok_or_else(|| Error::new(format!("unknown function {name}"), span))?;
                let constants: Vec<_> = args.iter().map(Expr::as_constant).collect();
                let kernel = (function.bind)(&constants).map_err(|refusal| refused(refusal, &args, span))?;
                Kind::Call { name: name.as_str().into(), kernel, volatile: function.volatile }
            }
        };
        Ok(self.fold(Expr::new(kind, args, span)))
    }

    /// A field of the record, or of what a subquery's `*` passed on.
    pub(super) fn field(&mut self, keys: &[String], span: Span, names: &Names<'_>, spelling: Spelling) -> Result<Expr> {
        let inside = |value: &Expr, keys: &[String]| match keys {
            [] => respelt(value, spelling, span),
            _ => Expr::new(Kind::Lookup(Path::new(keys), spelling), vec![value.clone()], span),
        };
        if let Some(inner) = &names.inner {
            let mut outputs = inner.iter().flatten().rev();
            for taken in (1..=keys.len()).rev() {
                if let Some(output) = outputs.clone().find(|output| output.name == Some(keys[..taken].join("."))) {
                    return Ok(inside(&output.value, &keys[taken..]));
                }
            }
            let known = outputs.clone().filter_map(|output| output.name.as_deref());
            match outputs.find(|output| output.name.is_none()) {
                Some(star) if matches!(star.value.kind, Kind::Field(..)) => {}
                Some(star) => return Ok(inside(&star.value, keys)),
                None => {
                    let help = querier_sql::nearest(&keys[0], known).map(|name| format!("did you mean `{name}`?"));
                    return Err(Error { message: format!("the subquery has no column `{}`", keys[0]), help, span });
                }
            }
        }
        let path = Path::new(keys);
        self.paths.push((path.clone(), span));
        Ok(Expr::new(Kind::Field(path, spelling), Vec::new(), span))
    }

    fn set(&self, members: Vec<OwnedValue>) -> Kind {
        Kind::In(Arc::new(Set::new(members, &self.settings.zone)))
    }

    /// Turns `a = 1 OR a = 2 OR …` into `a IN (1, 2, …)`, which costs the same however long it is.
    fn gather_equalities(&self, terms: Vec<Expr>) -> Vec<Expr> {
        let mut gathered: Vec<(Expr, Vec<OwnedValue>)> = Vec::new();
        let mut places = HashMap::default();
        for term in terms {
            let equality = match (&term.kind, &term.args[..]) {
                (Kind::Compare(Comparison::Equal), [subject, value]) => subject.identity.zip(value.as_constant()),
                _ => None,
            };
            let Some((subject, value)) = equality.map(|(subject, value)| (subject, OwnedValue::from(value))) else {
                gathered.push((term, Vec::new()));
                continue;
            };
            let place = *places.entry(subject).or_insert(gathered.len());
            match gathered.get_mut(place) {
                Some((_, members)) => members.push(value),
                None => gathered.push((term, vec![value])),
            }
        }
        let finish = |(mut term, members): (Expr, Vec<OwnedValue>)| {
            if members.len() < 2 {
                return term;
            }
            term.args.truncate(1);
            Expr::new(self.set(members), term.args, term.span)
        };
        gathered.into_iter().map(finish).collect()
    }

    /// The expression's value, if it has only one and computing it gives no notice.
    fn fold(&self, expr: Expr) -> Expr {
        let is_leaf = matches!(expr.kind, Kind::Constant(_) | Kind::Pseudo(_));
        if is_leaf || expr.identity.is_none() || !expr.args.iter().all(|arg| arg.as_constant().is_some()) {
            return expr;
        }
        let arena = Arena::new();
        let scope = Scope::new(&arena, self.settings, 0).frugal(MOST_FOLDED);
        let value =
            crate::error::contain(|| Ok(expr.eval(&Frame::of_columns(Vec::new()), Selection::All(1), &scope).get(0)));
        let folded = value.ok().filter(|_| scope.is_clean()).map(|value| Expr::constant(value, expr.span));
        folded.unwrap_or(expr)
    }
}

/// A subquery's column, where the outer level names it.
fn respelt(value: &Expr, spelling: Spelling, span: Span) -> Expr {
    match &value.kind {
        Kind::Field(path, _) => Expr::new(Kind::Field(path.clone(), spelling), Vec::new(), span),
        _ => Expr { span, ..value.clone() },
    }
}

fn constant(literal: &Literal) -> OwnedValue {
    match literal {
        Literal::Null => OwnedValue::Null,
        Literal::Boolean(truth) => OwnedValue::Bool(*truth),
        Literal::Integer(integer) => OwnedValue::Int(*integer),
        Literal::Digits(digits) => OwnedValue::Digits(digits.as_str().into()),
        Literal::Float(float) => OwnedValue::Float(*float),
        Literal::Text(text) => OwnedValue::Text(text.as_str().into()),
    }
}
