//! What a service's submitters and processors agree on.

use std::time::Duration;

use crate::backend::{check_group, check_name, check_topic};
use crate::{Error, Limit, Result};

/// A [`Service`](crate::Service)'s settings, as [`PubSub::context`](crate::PubSub::context) gets them.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ServiceOptions {
    /// The service's name.
    pub name: String,
    /// The topic of queries, and of signals to processors.
    pub query_topic: String,
    /// The topic of results. It may be the query topic.
    pub result_topic: String,
    /// The group whose members share the queries, or `None` if every processor gets each.
    pub group: Option<String>,
    /// The partition of the result topic that this submitter reads, or `None` for all.
    pub shard: Option<u32>,
    /// How many queries a processor holds uncommitted.
    pub max_waiting: usize,
    pub(crate) credit: Limit,
    pub(crate) lease: Duration,
    pub(crate) accept_timeout: Duration,
    pub(crate) recovery_timeout: Duration,
}

impl ServiceOptions {
    pub(super) fn new(name: String) -> Self {
        Self {
            query_topic: format!("{name}-queries"),
            result_topic: format!("{name}-results"),
            group: Some(format!("{name}-processors")),
            name,
            shard: None,
            max_waiting: 256,
            credit: Limit { messages: 256, bytes: 2 << 20 },
            lease: Duration::from_secs(30),
            accept_timeout: Duration::from_secs(5),
            recovery_timeout: Duration::from_secs(120),
        }
    }

    pub(super) fn check(&self) -> Result<()> {
        check_name("service", &self.name)?;
        check_topic(&self.query_topic)?;
        check_topic(&self.result_topic)?;
        self.group.as_deref().map_or(Ok(()), check_group)?;
        if self.credit.messages == 0 || self.credit.bytes == 0 {
            return Err(Error::invalid("a service's credit must be at least 1 reply and 1 byte"));
        }
        if self.heartbeat() < Duration::from_millis(2) {
            return Err(Error::invalid("a service's lease and timeouts must be at least 10 ms"));
        }
        Ok(())
    }

    /// The time between heartbeats: five fit in the shortest wait, and one in each second.
    pub(super) fn heartbeat(&self) -> Duration {
        (self.lease.min(self.accept_timeout).min(self.recovery_timeout) / 5).min(Duration::from_secs(1))
    }

    /// How long a peer goes unheard before it counts as silent.
    pub(super) fn silence(&self) -> Duration {
        self.heartbeat() * 4
    }
}
