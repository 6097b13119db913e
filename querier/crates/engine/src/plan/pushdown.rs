//! Has the sources of a join with lookups drop the rows that its `WHERE` would, so that those are never kept or matched.

use std::ops::Range;

use querier_sql::{JoinKind, Pseudo, Select};

use super::Role;
use super::joined::Joined;
use super::level::Planner;
use crate::expr::{Expr, Kind};
use crate::operator::Step;

impl Planner<'_> {
    /// Adds each term of the level's filter that reads only one source to the head of that source.
    pub(super) fn push_down(&mut self, select: &Select, joined: &Joined) {
        // Rows that a join of streams meets are counted by `WINDOWING`, or found late, whatever becomes of them.
        // And what a persistent query has kept must serve the filter that replaces its own.
        let has_only_lookups = self.sources.iter().all(|source| matches!(source.role, Role::Plain | Role::Lookup));
        let may_push = has_only_lookups && self.persistent.is_none();
        let Some(Step::Filter(filter)) = self.steps.last().filter(|_| may_push) else { return };
        let terms = if matches!(filter.kind, Kind::And) { &filter.args[..] } else { std::slice::from_ref(filter) };
        for (number, source) in self.sources.iter_mut().enumerate() {
            let may_get_time = source.role == Role::Plain && (select.window.is_some() || self.depth > 1);
            if may_get_time || source.is_table || may_be_absent(select, number) {
                continue;
            }
            let columns = joined.start(number)..joined.start(number + 1);
            let own = terms.iter().filter_map(|term| in_head(term, &columns, &source.head.outputs));
            let own: Vec<Expr> = own.filter(|term| term.as_constant().is_none()).collect();
            if !own.is_empty() {
                source.head.steps.push(Step::Filter(Expr::new(Kind::And, own, filter.span)));
            }
        }
    }
}

/// Whether an outer join may give a row without this source. Dropping a row of it would then add one.
fn may_be_absent(select: &Select, source: usize) -> bool {
    (1..).zip(&select.joins).any(|(right, join)| match join.kind {
        JoinKind::Inner => false,
        JoinKind::Left => source == right,
        JoinKind::Right => source < right,
        JoinKind::Full => source <= right,
    })
}

/// The expression in terms of what a head reads, if it depends on nothing but these columns of that head.
fn in_head(expr: &Expr, columns: &Range<usize>, outputs: &[Expr]) -> Option<Expr> {
    match expr.kind {
        Kind::Variable(column) => {
            columns.contains(&column).then(|| Expr { span: expr.span, ..outputs[column].clone() })
        }
        Kind::Call { volatile: true, .. } | Kind::Pseudo(Pseudo::WindowStart | Pseudo::WindowEnd) => None,
        _ => {
            let args = expr.args.iter().map(|arg| in_head(arg, columns, outputs)).collect::<Option<_>>()?;
            Some(Expr::new(expr.kind.clone(), args, expr.span))
        }
    }
}
