//! Plans `GROUP BY` and its aggregates.

use querier_record::{Spelling, Value};
use querier_sql::{Emit, Error, GeneratorKind, Grouping, Select, Span};

use super::compile::{Names, refused};
use super::level::{Planner, Result};
use crate::aggregate::{self, Binding, GroupCall, Groups};
use crate::expr::{Expr, Kind};
use crate::notice::quote;
use crate::operator::{Blame, Changes, Group, Upserts};

/// How many columns the rows of the groups have.
pub(super) fn width(grouping: &Grouping) -> usize {
    grouping.keys.len() + grouping.aggregates.len() + generated(grouping).unwrap_or(0)
}

fn generated(grouping: &Grouping) -> Option<usize> {
    grouping.generator.as_ref().map(|generator| match generator.kind {
        GeneratorKind::Quantile(_) => 2,
        GeneratorKind::Freq(_) | GeneratorKind::CumFreq(_) => 3,
        GeneratorKind::Top { .. } => generator.args.len() + 1,
    })
}

impl Planner<'_> {
    /// The columns that the groups take in, keys first, and the groups before any row.
    pub(super) fn grouping(&mut self, grouping: &Grouping, names: &Names<'_>) -> Result<(Vec<Expr>, Groups)> {
        let mut columns = self.compile_all(&grouping.keys, names, Spelling::Parsed)?;
        let (mut calls, mut states) = (Vec::new(), Vec::new());
        for call in &grouping.aggregates {
            let entry = aggregate::table().iter().find(|entry| entry.about.name == call.name);
            let entry = entry.ok_or_else(|| Error::new(format!("unknown aggregate {}", call.name), call.span))?;
            let args = self.compile_all(&call.args, names, entry.spelling)?;
            let constants: Vec<_> = args.iter().map(Expr::as_constant).collect();
            let bound = (entry.bind)(&Binding { constants: &constants, distinct: call.distinct });
            states.push(bound.map_err(|refusal| refused(refusal, &args, call.span))?);
            calls.push(self.call(args, call.filter.as_ref(), call.span, names, &mut columns)?);
        }
        if let Some(generator) = &grouping.generator {
            let args = self.compile_all(&generator.args, names, Spelling::Parsed)?;
            states.push(aggregate::generator(generator).map_err(|refusal| refused(refusal, &args, generator.span))?);
            let call = self.call(args, generator.filter.as_ref(), generator.span, names, &mut columns)?;
            calls.push(GroupCall { generates: generated(grouping), ..call });
        }
        Ok((columns, Groups::new(grouping.keys.len(), calls.into(), states)))
    }

    /// Ends the map with the columns of groups that no event-time window cuts, and adds their operator.
    pub(super) fn whole_groups(&mut self, select: &Select, mut columns: Vec<Expr>, groups: Groups) {
        let stamp = self.stamp.take().filter(|_| self.persistent.is_some() && self.windowing.is_none());
        columns.extend(stamp.iter().flatten().cloned());
        self.cut(columns, groups.width());
        if stamp.is_some() {
            self.blame(Blame::Groups(groups.clone()));
        }
        self.operators.push(match select.emit {
            Emit::Final => Box::new(Group(groups)),
            Emit::Changes if self.persistent.is_some() => Box::new(Upserts::new(Group(groups))),
            Emit::Changes => Box::new(Changes::new(Group(groups), !select.order.is_empty())),
        });
    }

    /// Adds a call's arguments and filter to the columns.
    fn call(
        &mut self,
        args: Vec<Expr>,
        filter: Option<&querier_sql::Expr>,
        span: Span,
        names: &Names<'_>,
        columns: &mut Vec<Expr>,
    ) -> Result<GroupCall> {
        let filter = filter.map(|filter| self.compile(filter, names, Spelling::Parsed)).transpose()?;
        let only_if = |test: &Expr, value| {
            Expr::new(Kind::Case { operand: false }, vec![test.clone(), value, Expr::constant(Value::Null, span)], span)
        };
        let start = columns.len();
        // An argument is not computed for the rows that the filter leaves out, so those give no notice.
        columns.extend(args.into_iter().map(|arg| match &filter {
            Some(filter) if !arg.args.is_empty() => only_if(filter, arg),
            _ => arg,
        }));
        let end = columns.len();
        columns.extend(filter.as_ref().map(|filter| match filter.kind {
            Kind::Compare(_) | Kind::In(_) | Kind::And | Kind::Or => filter.clone(),
            _ => only_if(filter, Expr::constant(Value::Bool(true), span)),
        }));
        Ok(GroupCall {
            args: start..end,
            filter: filter.map(|_| end),
            generates: None,
            span,
            text: quote(self.text, span),
        })
    }
}
