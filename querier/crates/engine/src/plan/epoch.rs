//! `EPOCH` of the difference of two times. That is a number of milliseconds, which `EPOCH` would take for a time.

use querier_sql::{Arithmetic, Error, Expr, Item, Literal, Op, Select, SourceKind};

use super::level::Result;

const SUBTRACT: Op = Op::Arithmetic(Arithmetic::Subtract);

/// The `a` and `b` of `EPOCH(a - b)` or `EXTRACT(epoch FROM a - b)`. A difference that is taken elsewhere is refused.
pub(super) fn sides<'e>(call: &'e Expr, level: Option<&Select>) -> Result<Option<&'e [Expr]>> {
    let is_epoch = |part: &Op| matches!(part, Op::Literal(Literal::Text(name)) if name.eq_ignore_ascii_case("epoch"));
    let argument = match (&call.op, &call.args[..]) {
        (Op::Call(name), [argument]) if name == "EPOCH" => argument,
        (Op::Call(name), [part, argument]) if name == "DATE_PART" && is_epoch(&part.op) => argument,
        _ => return Ok(None),
    };
    if argument.op == SUBTRACT {
        return Ok(Some(&argument.args));
    }
    let mut origins = std::iter::successors(level.map(|level| (argument, level)), |&(expr, level)| origin(expr, level));
    if origins.any(|(expr, _)| expr.op == SUBTRACT && !matches!(expr.args[1].op, Op::Literal(Literal::Integer(_)))) {
        let error = Error::new("this difference is a number of milliseconds by now, and no time", argument.span);
        return Err(error.help("subtract within EPOCH, as in AVG(EPOCH(a - b)), or divide by 1000"));
    }
    Ok(None)
}

/// What a key, an aggregate or a subquery's column is made of, and the level of that.
fn origin<'s>(expr: &Expr, level: &'s Select) -> Option<(&'s Expr, &'s Select)> {
    match (&expr.op, &level.source.kind) {
        (Op::Key(key), _) => Some((level.grouping.as_ref()?.keys.get(*key)?, level)),
        (Op::Aggregate(call), _) => Some((level.grouping.as_ref()?.aggregates.get(*call)?.args.first()?, level)),
        (Op::Inner(item), SourceKind::Query(inner)) => match inner.items.get(*item)? {
            Item::Column(_, value) => Some((value, &**inner)),
            Item::Star(_) => None,
        },
        _ => None,
    }
}
