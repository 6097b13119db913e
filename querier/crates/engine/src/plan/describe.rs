//! Plans `DESCRIBE`: a source's whole records go to one operator.

use querier_record::{Path, Spelling};
use querier_sql::{Source, Span};

use super::Plan;
use super::level::{Planner, Result};
use crate::Settings;
use crate::expr::{Expr, Kind};
use crate::operator::{Describe, Write};

pub(super) fn plan(source: &Source, text: &str, settings: &Settings) -> Result<Plan> {
    let (mut planner, record) = (Planner::new(text, settings), Path::new([""; 0]));
    planner.source(source)?;
    planner.cut(vec![Expr::new(Kind::Field(record, Spelling::Kept), Vec::new(), Span::default())], 0);
    let mut plan = Plan {
        sources: planner.sources,
        operators: vec![Box::new(Describe::new()), Box::new(Write)],
        columns: Some(Describe::COLUMNS.map(str::to_owned).into()),
        stops_early: false,
        ..Plan::idle(text, settings)
    };
    plan.asked.describes = true;
    Ok(plan)
}
