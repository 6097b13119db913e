//! What the kit needs of a backend's author.

use std::sync::Arc;

use async_trait::async_trait;

use crate::{Error, ErrorKind, PubSub, Result};

/// How the kit reaches a broker, and what it may do to it. Only [`connect`](Self::connect) is required.
///
/// A method that gives [`ErrorKind::Unsupported`] skips the checks that need it, with its text as the reason.
/// Every check makes up its own names for topics and groups, so checks can share a broker.
#[async_trait]
pub trait Harness: Send + Sync + 'static {
    /// Connects afresh to the same broker, as another process would. Where a group shares a topic by partition, give
    /// new topics several. A short deadline for sending makes the kit quicker.
    async fn connect(&self) -> Result<Arc<dyn PubSub>>;

    /// Multiplies the kit's deadlines (30 s for each step) and its few idle spells, for a slow broker.
    fn time_scale(&self) -> u32 {
        1
    }

    /// Kills the broker without warning, and returns once it is dead. No other check runs meanwhile.
    async fn crash(&self) -> Result<()> {
        Err(cannot("crash the broker"))
    }

    /// Starts the crashed broker at the same address with the same data, and returns once it serves.
    async fn restart(&self) -> Result<()> {
        Err(cannot("restart the broker"))
    }

    /// Has retention remove at least the oldest message of a topic.
    async fn expire(&self, _topic: &str) -> Result<()> {
        Err(cannot("make retention remove messages"))
    }

    /// Makes a topic fail for good, for instance by deleting it.
    async fn break_topic(&self, _topic: &str) -> Result<()> {
        Err(cannot("make a topic fail for good"))
    }

    /// Writes messages that no [`Publisher`](crate::Publisher) could, such as with header names that repeat or are not
    /// UTF-8, and says how many. They are checked besides the bare messages that the kit can send by itself.
    async fn publish_foreign(&self, _topic: &str) -> Result<usize> {
        Ok(0)
    }

    /// Names the groups and cursors that the broker keeps for a topic. By default the kit looks only for the
    /// leftovers that a subscriber can notice.
    async fn leftovers(&self, _topic: &str) -> Result<Vec<String>> {
        Ok(Vec::new())
    }
}

fn cannot(what: &str) -> Error {
    Error::new(ErrorKind::Unsupported, format!("the harness cannot {what}"))
}

/// Each clone stands for a connection.
#[async_trait]
impl<P: PubSub + Clone + 'static> Harness for P {
    async fn connect(&self) -> Result<Arc<dyn PubSub>> {
        Ok(Arc::new(self.clone()))
    }
}
