//! What a group commits, and when: never a message whose effect has yet to be confirmed as output.
//!
//! A query with no state has each batch committed once the rows that were ready after it are out. For any other, a
//! message may matter until the query ends. Keeping them all would take memory without bound, so only the first of
//! each partition is kept unsettled, as an anchor: a log stores one position for a partition, which cannot pass it.

use std::collections::BTreeMap;

use anyhow::{Result, bail, ensure};
use pubsub_connect::{Batch, Delivery, Position, Record};
use querier_engine::Plan;
use tokio::sync::{mpsc, watch};

use super::Topic;
use crate::backend::{QueryWatch, Spent};
use crate::cli::print::Written;
use crate::cli::say;
use crate::{Query, Signal, Until};

/// The PubSubs that are known to store nothing of a partition past its lowest unsettled message.
const LOGS: [&str; 4] = ["kafka", "pulsar", "pulsar+ssl", "sqlite"];

/// Refuses what could never be committed safely.
pub(super) fn check(queries: &[Query], inputs: &[&Topic]) -> Result<()> {
    let [query] = queries else {
        bail!("a group keeps the place of one query; run each statement with its own --group")
    };
    let plan = Plan::of(query);
    ensure!(
        !plan.stops_early(),
        "--group cannot tell which messages a query has used when its LIMIT or its duration ends it; leave that out, \
         or leave out --group to look at the topic"
    );
    let members: Vec<_> = inputs.iter().filter(|topic| topic.group.is_some()).collect();
    ensure!(!members.is_empty(), "--group is for a topic that is a stream; a --table is always read whole");
    for (place, topic) in members.iter().enumerate() {
        ensure!(
            members[..place].iter().all(|other| other.address != topic.address),
            "{topic} is read twice, and its group would give each reader only a share; name it once, with --stream"
        );
        ensure!(
            !matches!(topic.until, Some(Until::Time(_))),
            "--group cannot stop at a time; write --until end, or leave out --group"
        );
        ensure!(
            plan.is_stateless() || plan.streams().count() == 1 || topic.until.is_some(),
            "--group can commit a join only when its inputs end; add --until end, or leave out --group"
        );
        ensure!(
            plan.is_stateless() || LOGS.contains(&&*topic.address.scheme()),
            "with an aggregate, a window, DISTINCT, ORDER BY or a join, --group needs Kafka, Pulsar or SQLite, whose \
             groups keep one position for a partition; read {topic} there, or leave out --group"
        );
    }
    Ok(())
}

/// Settles one topic's batches for one query.
pub(super) struct Committer {
    query: QueryWatch,
    written: watch::Receiver<Written>,
    /// `None` for a query with no state.
    anchors: Option<BTreeMap<u32, Delivery>>,
    /// Whether the result so far, of a query that is interrupted, has the effect of all its records.
    is_whole_when_killed: bool,
    /// Whether the query was still running after the last batch.
    met_all: bool,
    has_warned: bool,
}

impl Committer {
    pub(super) fn new(plan: &Plan, query: QueryWatch, written: watch::Receiver<Written>) -> Self {
        let (anchors, is_whole_when_killed) = ((!plan.is_stateless()).then(BTreeMap::new), plan.streams().count() == 1);
        Self { query, written, anchors, is_whole_when_killed, met_all: false, has_warned: false }
    }

    pub(super) fn commits_when_interrupted(&self) -> bool {
        self.is_whole_when_killed
    }

    /// Settles batches until there are no more, or the query or its output has stopped.
    pub(super) async fn settle(&mut self, mut spent: mpsc::UnboundedReceiver<Spent>) {
        let mut waiting = Vec::new();
        while spent.recv_many(&mut waiting, usize::MAX).await > 0 {
            let mut batches = Vec::new();
            for batch in waiting.drain(..) {
                let Ok(batch) = batch.await else { return };
                batches.push(batch);
            }
            if self.anchors.is_none() && !self.output_is_confirmed().await {
                return;
            }
            for batch in batches {
                // The subscriber tries again, and closing it tells whether the last commit was stored.
                if let Err(error) = self.commit(batch).await
                    && !std::mem::replace(&mut self.has_warned, true)
                {
                    say("warning", format_args!("some messages may be read again: {error}"));
                }
            }
        }
        self.met_all = self.query.is_running();
    }

    /// Lets the group's position pass the anchors, if the output has ended with the effect of every message.
    pub(super) async fn finish(self) -> pubsub_connect::Result<()> {
        let Some(anchors) = self.anchors.filter(|anchors| !anchors.is_empty()) else { return Ok(()) };
        let end = self.written.borrow().end;
        if !self.met_all || !(end == Some(Signal::Complete) || (end == Some(Signal::Kill) && self.is_whole_when_killed))
        {
            say("notice", "the group stays where it was, since the result may lack some of the messages");
            return Ok(());
        }
        for anchor in anchors.into_values() {
            anchor.commit().await?;
        }
        Ok(())
    }

    async fn output_is_confirmed(&mut self) -> bool {
        let Some(given) = self.query.bytes_given().await else { return false };
        self.written.wait_for(|written| written.bytes >= given).await.is_ok()
    }

    async fn commit(&mut self, batch: Batch) -> pubsub_connect::Result<()> {
        let Some(anchors) = &mut self.anchors else { return batch.commit().await };
        let partition = |record: &Record| record.position.map_or(0, Position::partition);
        let mut rest = batch;
        if rest.records().iter().any(|record| !anchors.contains_key(&partition(record))) {
            let pass = |delivery: Delivery| match anchors.contains_key(&partition(delivery.record())) {
                true => Some(delivery),
                false => anchors.insert(partition(delivery.record()), delivery),
            };
            rest = rest.into_iter().filter_map(pass).collect();
        }
        rest.commit().await
    }
}
