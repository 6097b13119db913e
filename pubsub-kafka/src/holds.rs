//! Committing a group's offsets from outside it, and deleting it.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use pubsub_core::backend::group_in_use;
use pubsub_core::{Position, Result};
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};

use crate::blocking::Detached;
use crate::cluster::Cluster;
use crate::health::{Health, code_of, kind_of};
use crate::offsets::{position_list, positions_in};
use crate::settings::create;

/// A client for each group that is held, since librdkafka commits only for a client's own group. None ever joins.
pub(crate) type Holders = Mutex<HashMap<String, Arc<Mutex<Detached<BaseConsumer<Health>>>>>>;

impl Cluster {
    /// Commits those of `positions` that are ahead of the group. This blocks.
    pub(crate) fn hold(&self, topic: &str, group: &str, mut positions: Vec<Position>) -> Result<()> {
        let holder = {
            let mut holders = self.holders.lock();
            if !holders.contains_key(group) {
                let client = create(self.settings.plain().set("group.id", group), Health::default())?;
                holders.insert(group.to_owned(), Arc::new(Mutex::new(Detached::new(client))));
            }
            holders[group].clone()
        };
        // Two holds at once could otherwise move the group back.
        let holder = holder.lock();
        let action = format!("hold topic {topic:?} for group {group:?}");
        let stored = self.retry(&action, |limit| {
            let answer = holder.committed_offsets(position_list(topic, &positions), limit);
            // A group that is closed to us only times out, and says why in an event.
            let mut events = std::iter::from_fn(|| holder.poll(Duration::ZERO)?.err());
            match events.find(|event| code_of(event) == Code::GroupAuthorizationFailed) {
                Some(refusal) => Err(refusal),
                None => positions_in(&answer?),
            }
        })?;
        positions.retain(|to| !stored.iter().any(|at| at.partition() == to.partition() && at >= to));
        if positions.is_empty() {
            return Ok(());
        }
        self.retry(&action, |_| match holder.commit(&position_list(topic, &positions), CommitMode::Sync) {
            Err(KafkaError::ConsumerCommit(Code::UnknownMemberId)) => Ok(Err(group_in_use(group))),
            committed => committed.map(Ok),
        })?
    }

    pub(crate) async fn release(&self, group: &str) -> Result<()> {
        self.holders.lock().remove(group);
        let (admin, options) = self.admin()?;
        let names = [group];
        match self.administer(|| admin.delete_groups(&names, &options)).await {
            None | Some(Code::GroupIdNotFound) => Ok(()),
            Some(Code::NonEmptyGroup) => Err(group_in_use(group)),
            Some(code) => Err(self.error(kind_of(code), &format!("delete group {group:?}"), code)),
        }
    }
}
