//! Where messages go that keep failing.

use std::sync::Arc;

use tokio::runtime::Handle;

use crate::delivery::{Ledger, Outcome, Settling, Ticket};
use crate::{Error, ErrorKind, PubSub, Publisher, Record, Result, SubscribeOptions};

/// A subscription's dead-letter topic. A queue's subscriber stores the dead letter first, and commits second.
///
/// A dead letter is the message with the headers `dead-letter-topic`, `dead-letter-attempts` and, where there is
/// one, `dead-letter-position`. One that these would make too large goes without them.
#[derive(Clone)]
pub struct DeadLetters {
    publisher: Arc<dyn Publisher>,
    source: Arc<str>,
    max_attempts: u32,
    runtime: Handle,
}

impl DeadLetters {
    /// Opens the dead-letter topic of a subscription to `topic`, if its options name one.
    pub async fn open<P>(pubsub: &P, topic: &str, options: &SubscribeOptions) -> Result<Option<Self>>
    where
        P: PubSub + ?Sized,
    {
        let Some(dead_letter) = &options.dead_letter else { return Ok(None) };
        let publisher = pubsub.publisher(&dead_letter.topic).await?.into();
        let max_attempts = dead_letter.max_attempts;
        Ok(Some(Self { publisher, source: topic.into(), max_attempts, runtime: Handle::current() }))
    }

    /// Whether a message whose attempt number `attempt` has failed is now a dead letter.
    pub fn is_due(&self, attempt: u32) -> bool {
        attempt >= self.max_attempts
    }

    /// Stores `record` as a dead letter.
    pub async fn send(&self, record: &Record) -> Result<()> {
        let plain = record.message.clone().with_partition(None);
        let mut letter = plain
            .clone()
            .with_header("dead-letter-topic", &*self.source)
            .with_header("dead-letter-attempts", record.attempt.to_string());
        if let Some(position) = record.position {
            letter = letter.with_header("dead-letter-position", position.to_string());
        }
        match self.publisher.send(letter).await {
            Err(error) if error.kind() == ErrorKind::TooLarge => self.publisher.send(plain).await.map(drop),
            sent => sent.map(drop),
        }
    }

    /// Stores each record and then commits it. One that cannot be stored is delivered again.
    pub(crate) fn bury(&self, ledger: Arc<dyn Ledger>, dying: Vec<(Ticket, Arc<Record>)>) -> Settling {
        let this = self.clone();
        let task = self.runtime.spawn(async move {
            let mut result = Ok(());
            for (ticket, record) in dying {
                let sent = this.send(&record).await;
                if let Err(error) = &sent {
                    tracing::warn!(topic = &*this.source, %error, "could not store a dead letter");
                }
                let outcome = if sent.is_ok() { Outcome::Commit } else { Outcome::FAIL };
                result = result.and(sent).and(ledger.clone().settle(&[ticket], outcome).finish().await);
            }
            result
        });
        Settling::Pending(Box::pin(async { task.await.map_err(Error::other)? }))
    }
}

impl std::fmt::Debug for DeadLetters {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("DeadLetters").field("source", &self.source).finish_non_exhaustive()
    }
}
