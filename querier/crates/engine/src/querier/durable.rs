//! How a persistent querier saves its state, and goes on from it.

use std::sync::Arc;
use std::time::SystemTime;

use super::{Mode, Querier};
use crate::checkpoint::{Checkpoint, Head, Series, damaged, ensure};
use crate::error::{Error, Result};
use crate::operator::Stale;
use crate::plan::{self, Persistent};
use crate::{Plan, Query, Signal, micros};

impl Querier {
    pub(crate) fn checkpoint(&mut self, now: SystemTime) -> Result<Option<Checkpoint>> {
        let (plan, at) = (Arc::clone(&self.query.0), micros(now));
        let calendar = persistent(&plan)?.calendar.as_deref();
        self.advance(at);
        if self.is_done_at(at) {
            self.end(now);
        } else if self.is_unsaved {
            self.run(at, |_, chain, run| chain.refresh(Stale::Changed, run));
        }
        let head = match &self.ending {
            Some(super::Ending { error: Some(error), .. }) => {
                return Err(Error::Checkpoint(format!("cannot be made, since the query has failed: {error}")));
            }
            _ if !self.is_unsaved => return Ok(None),
            Some(_) => Head::Ended,
            None => self.series.next().unwrap_or(Head::Whole { query: &plan.text, calendar }),
        };
        let mut part = head.start();
        let bare = part.len();
        if self.ending.is_none() {
            let written = self.work(at, |inputs, chain, _| {
                inputs.checkpoint(&plan, &mut part);
                chain.0.iter_mut().for_each(|operator| operator.checkpoint(&mut part));
                Ok(())
            });
            self.settle(written.clone());
            written?;
        }
        self.is_unsaved = false;
        Ok((part.is_whole() || part.len() > bare).then(|| self.series.seal(part)))
    }

    pub(crate) fn restore(id: String, query: &Query, parts: &[Vec<u8>], now: SystemTime) -> Result<Self> {
        let (mut querier, plan) = (Self::new(id, query, Mode::All, now), &query.0);
        let persistent = persistent(plan)?;
        let (head, mut parts) = querier.series.open(parts)?;
        let Head::Whole { query: text, calendar } = head else {
            querier.stop(Signal::Complete, None);
            querier.is_unsaved = false;
            return Ok(querier);
        };
        let is_replaced = text != plan.text;
        if is_replaced {
            let old =
                Plan::persistent(text, &plan.settings, persistent.kind).map_err(|error| error.message().to_owned());
            let refuse = |reason| Error::Checkpoint(format!("is of a query that this one cannot go on from: {reason}"));
            old.and_then(|old| plan::fits(&old, plan)).map_err(refuse)?;
            querier.series = Series::default();
        }
        if calendar != persistent.calendar.as_deref() {
            let [then, now] = [calendar, persistent.calendar.as_deref()].map(|zone| zone.unwrap_or("UTC"));
            return Err(Error::Checkpoint(format!(
                "has windows by the days of {then}, and the time zone is now {now}"
            )));
        }
        let restored = querier.work(micros(now), |inputs, chain, run| {
            inputs.restore(&mut parts, run)?;
            chain.0.iter_mut().try_for_each(|operator| operator.restore(&mut parts, run))?;
            ensure(parts.iter().all(|part| part.is_empty()))?;
            if is_replaced { chain.refresh(Stale::All, run) } else { Ok(()) }
        });
        restored.map_err(|error| if let Error::Panic(reason) = error { damaged(reason) } else { error })?;
        querier.is_unsaved = is_replaced;
        querier.weigh().map(|()| querier)
    }
}

fn persistent(plan: &Plan) -> Result<&Persistent> {
    plan.persistent.as_deref().ok_or_else(|| Error::Checkpoint("is only for a persistent query".into()))
}
