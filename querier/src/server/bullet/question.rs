//! A request's BQL, and what Bullet would make of its form.

use querier_engine::{Plan, Span};
use querier_sql::{Select, SourceKind};

use super::errors::BulletError;
use crate::server::Problem;
use crate::{Error, Query, Settings, SqlError};

/// How many records fill one of Bullet's raw queries.
const RAW_SIZE: usize = 100;

pub(super) struct Question {
    pub(super) text: String,
    pub(super) query: querier_sql::Query,
}

impl Question {
    /// Takes only a `SELECT`, as Bullet does. Whether its stream exists is for the backend to say.
    pub(super) fn check(text: String, settings: &Settings) -> Result<Self, BulletError> {
        let select = |query: Query| -> Result<_, SqlError> {
            let (plan, whole) = (Plan::of(&query), Span { start: 0, end: text.len() });
            plan.checked().ok_or_else(|| plan.mistake(whole, "Bullet's routes take a SELECT", "post it to /v1/queries"))
        };
        let query = Query::parse(&text, settings).and_then(select).map_err(|error| Problem::from(Error::Sql(error)))?;
        Ok(Self { text, query })
    }

    pub(super) fn is_windowed(&self) -> bool {
        self.query.answers_again_and_again()
    }

    /// The rows after which it ends, if nothing else would ever end it and Bullet would.
    pub(super) fn fills_at(&self) -> Option<usize> {
        let is_raw = |level: &Select| {
            let is_bql =
                level.joins.is_empty() && matches!(level.source.kind, SourceKind::Default | SourceKind::Query(_));
            is_bql && level.grouping.is_none() && !level.distinct && level.limit.is_none()
        };
        let has_end = self.query.duration.is_some() || self.query.span_of_time.is_some();
        (!has_end && !self.is_windowed() && self.query.select.levels().all(is_raw)).then_some(RAW_SIZE)
    }
}
