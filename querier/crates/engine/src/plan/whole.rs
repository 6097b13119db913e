//! Plans a whole query: its levels, and then how its rows are written.

use std::sync::Arc;

use querier_sql::{Emit, Pseudo, Query, Select, Span};

use super::form::Form;
use super::level::{Planner, Result};
use super::{Asked, Plan};
use crate::Settings;
use crate::expr::{Expr, Kind, Layout};
use crate::operator::{Blame, Write, WriteKeyed};

pub(super) fn plan(query: &Query, text: &str, settings: &Settings) -> Result<Plan> {
    Planner::new(text, settings).plan(query, &query.select, Form::of(&query.select, 1, settings))
}

impl Planner<'_> {
    /// Plans a query whose outermost level is this.
    pub(super) fn plan(mut self, query: &Query, select: &Select, form: Form) -> Result<Plan> {
        let mut outputs = self.level(select)?;
        let parts = outputs.split_off(outputs.len() - self.persistent.map_or(0, |persistent| persistent.partition_by));
        let (names, values): (Vec<_>, _) = outputs.into_iter().flatten().map(|o| (o.name, o.value)).unzip();
        let mut columns = vec![Expr::new(Kind::Row(Arc::new(Layout::new(names.clone()))), values, Span::default())];
        columns.append(&mut self.key);
        columns.extend(parts.into_iter().flatten().map(|part| part.value));
        let write = self.persistent.map(|persistent| persistent.write);
        let record = || Expr::new(Kind::Record, Vec::new(), Span::default());
        columns.extend((write == Some(WriteKeyed::Passed)).then(record));
        self.cut(columns, 0);
        self.operators.push(write.map_or(Box::new(Write), |write| Box::new(write)));

        let Self { text, settings, sources, operators, windowing, unrunnable, .. } = self;
        let is_limited = select.limit.is_some() && select.order.is_empty() && select.grouping.is_none();
        Ok(Plan {
            sources,
            operators,
            columns: names.into_iter().collect(),
            duration: query.duration,
            windowing,
            holds_rows: windowing.is_some() && select.emit == Emit::Final,
            stops_early: query.duration.is_some() || (is_limited && windowing.is_none()),
            unrunnable,
            asked: Asked::by(query, settings)?,
            form,
            ..Plan::idle(text, settings)
        })
    }

    /// Notes where the key of a persistent table is, if its rows are the groups that this level has just made.
    pub(super) fn find_key(&mut self, keys: usize, is_windowed: bool) {
        let Some(persistent) = self.persistent.filter(|persistent| persistent.keyed_at == Some(self.depth)) else {
            return;
        };
        if persistent.write == WriteKeyed::Offered {
            self.key.push(Expr::variable(self.variables));
            self.variables += 1;
        }
        self.key.extend((0..keys).map(Expr::variable));
        let bounds = [Pseudo::WindowStart, Pseudo::WindowEnd].into_iter().filter(|_| is_windowed);
        self.key.extend(bounds.map(|bound| Expr::new(Kind::Pseudo(bound), Vec::new(), Span::default())));
    }

    /// Has a persistent query find the records on which the next step fails. `WINDOWING` may hold a row past its block.
    pub(super) fn blame(&mut self, step: Blame) {
        if self.persistent.is_some() && self.windowing.is_none() {
            self.operators.push(Box::new(step));
        }
    }
}
