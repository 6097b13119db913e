//! A query that is spread over workers batch by batch: what each share starts from, and how the whole outlives its
//! process.

use std::sync::Arc;
use std::time::SystemTime;

use super::{Mode, Querier};
use crate::checkpoint::{Checkpoint, Head, damaged, ensure};
use crate::error::{Error, Result};
use crate::unseen::Unseen;
use crate::{Micros, Query, micros, partial};

impl Querier {
    pub(crate) fn briefing(&self) -> Result<Vec<u8>> {
        self.inputs.briefing().map_or(Ok(Vec::new()), |it| postcard::to_stdvec(&it).map_err(partial::damaged))
    }

    pub(crate) fn share(query: &Query, briefing: &[u8], now: SystemTime) -> Result<Self> {
        let mut querier = Self::new("", query, Mode::Partition, now);
        // The whole ends the query, between two batches.
        querier.expires = Micros::MAX;
        if !briefing.is_empty() {
            querier.inputs.brief(postcard::from_bytes(briefing).map_err(partial::damaged)?);
        }
        Ok(querier)
    }

    pub(crate) fn snapshot(&mut self) -> Result<Option<Checkpoint>> {
        if !self.is_unsaved || self.ending.is_some() {
            return Ok(None);
        }
        let plan = Arc::clone(&self.query.0);
        let mut part = self.series.next().unwrap_or(Head::Whole { query: &plan.text, calendar: None }).start();
        part.put(&(self.output.windows, &self.output.open.records, &self.unseen));
        self.work(self.started, |inputs, chain, _| {
            inputs.checkpoint(&plan, &mut part);
            chain.0.iter_mut().for_each(|operator| operator.checkpoint(&mut part));
            Ok(())
        })?;
        self.is_unsaved = false;
        Ok(Some(self.series.seal(part)))
    }

    pub(crate) fn resume(&mut self, parts: &[Vec<u8>], now: SystemTime) -> Result<()> {
        let (head, mut parts) = self.series.open(parts)?;
        ensure(matches!(head, Head::Whole { query, .. } if query == self.query.text()))?;
        for part in &mut parts {
            let unseen: Unseen;
            (self.output.windows, self.output.open.records, unseen) = part.take()?;
            self.unseen.merge(&unseen);
        }
        let restored = self.work(micros(now), |inputs, chain, run| {
            inputs.restore(&mut parts, run)?;
            chain.0.iter_mut().try_for_each(|operator| operator.restore(&mut parts, run))?;
            ensure(parts.iter().all(|part| part.is_empty()))
        });
        restored.map_err(|error| if let Error::Panic(reason) = error { damaged(reason) } else { error })?;
        self.is_unsaved = false;
        self.weigh()
    }
}
