//! A pump's part in its group: joining, taking and giving up partitions, and committing.

use std::time::{Duration, Instant};

use pubsub_core::{ErrorKind, Position, Result};
use rdkafka::Offset;
use rdkafka::consumer::{CommitMode, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};

use super::context::{Notice, Rebalance};
use super::cursor::Cursor;
use super::pump::{Pump, TICK};
use crate::health::code_of;
use crate::offsets::{partition_list, position_list, positions_in};

/// How long a partition that is to move waits for its deliveries to be settled, so that none is repeated.
const HANDOVER_GRACE: Duration = Duration::from_secs(1);

impl Pump {
    /// Stores `start` if the group is new, and joins it. It waits for an assignment, but not past the timeout: a
    /// member that died holds up the group until its session ends.
    pub(super) fn join(&mut self, group: &str, start: &[Position]) -> Result<()> {
        let subscription = self.subscription.clone();
        let action = format!("join group {group:?} on topic {:?}", subscription.topic);
        let mut is_fixed = self.fix_start(&action, start)?;
        let subscribed = self.client.subscribe(&[&subscription.topic]);
        subscribed.map_err(|error| subscription.cluster.error(ErrorKind::Other, &action, error))?;

        let deadline = Instant::now() + subscription.cluster.settings.timeout;
        while Instant::now() < deadline && !subscription.inbox.is_closed() {
            if let Some(Err(error)) = self.client.poll(TICK) {
                self.judge(&action, &error)?;
            }
            if let Some(Notice::Rebalance(rebalance)) = self.client.context().next_notice() {
                let fixed = if is_fixed { Ok(true) } else { self.fix_start(&action, start) };
                self.rebalance(&rebalance);
                is_fixed = fixed?;
                break;
            }
        }
        if is_fixed { Ok(()) } else { Err(subscription.no_answer(ErrorKind::Unavailable, &action)) }
    }

    /// Commits `start` unless the group has offsets in this topic, and returns whether it now has. While a group has
    /// members, only they may commit.
    ///
    /// Members that start together may each commit. Each found its `start` before any other had returned from
    /// subscribing, so none skips a message that was published after that.
    fn fix_start(&self, action: &str, start: &[Position]) -> Result<bool> {
        if !self.committed(action, start.iter().map(|position| position.partition()))?.is_empty() {
            return Ok(true);
        }
        let list = position_list(&self.subscription.topic, start);
        self.subscription.cluster.retry(action, |_| match self.client.commit(&list, CommitMode::Sync) {
            Err(KafkaError::ConsumerCommit(Code::UnknownMemberId)) => Ok(false),
            committed => committed.map(|()| true),
        })
    }

    pub(super) fn committed(&self, action: &str, partitions: impl Iterator<Item = u32>) -> Result<Vec<Position>> {
        let list = partition_list(&self.subscription.topic, partitions, Offset::Invalid);
        if list.count() == 0 {
            return Ok(Vec::new());
        }
        self.subscription.cluster.retry(action, |limit| match self.client.committed_offsets(list.clone(), limit) {
            // A group that is closed to us only times out here, and says why in an event. No message can come yet.
            Err(error) if self.cursors.is_empty() => {
                let mut events = std::iter::from_fn(|| self.client.poll(TICK)?.err());
                Err(events.find(|event| code_of(event) == Code::GroupAuthorizationFailed).unwrap_or(error))
            }
            answer => positions_in(&answer?),
        })
    }

    pub(super) fn rebalance(&mut self, rebalance: &Rebalance) {
        let partitions = rebalance.partitions();
        if rebalance.is_assignment {
            self.cursors.extend(partitions.iter().map(|&partition| (partition, Cursor::default())));
        } else {
            self.give_up(&partitions);
        }
        if let Err(error) = rebalance.answer(&self.client) {
            let action = format!("follow a rebalance of topic {:?}", self.subscription.topic);
            self.subscription.inbox.report(self.subscription.cluster.error(ErrorKind::Other, &action, error));
        }
    }

    fn give_up(&mut self, partitions: &[u32]) {
        self.flush();
        self.cursors.retain(|partition, _| !partitions.contains(partition));
        let inbox = &self.subscription.inbox;
        // Partitions that are lost may be another member's already.
        let is_lost = self.client.assignment_lost();
        inbox.drain(partitions, if is_lost { Duration::ZERO } else { HANDOVER_GRACE });
        self.store_settled();
        inbox.take_away(partitions);
        if !is_lost && let Err(error) = self.commit_stored() {
            tracing::warn!(%error, "some settled messages will be delivered again");
        }
    }

    /// Gives librdkafka what is settled, to commit with its next round.
    pub(super) fn store_settled(&self) {
        let settled = self.subscription.inbox.take_settled();
        if !settled.is_empty()
            && let Err(error) = self.client.store_offsets(&position_list(&self.subscription.topic, &settled))
        {
            tracing::warn!(%error, "some settled messages will be delivered again");
        }
    }

    pub(super) fn commit_stored(&self) -> Result<()> {
        let commit = |_| match self.client.commit_consumer_state(CommitMode::Sync) {
            Err(KafkaError::ConsumerCommit(Code::NoOffset)) => Ok(()),
            committed => committed,
        };
        self.subscription.cluster.retry(&self.subscription.commit_action(), commit)
    }
}
