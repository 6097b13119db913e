//! A received message, and the duty to settle it.

mod batch;
mod settler;

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

pub use self::batch::{Batch, Event};
pub use self::settler::Outcome;
use self::settler::Settler;
pub(crate) use self::settler::{Ledger, Settling, Ticket};
use crate::{Position, PubSubMessage, Result};

/// A received message, to [`commit`](Self::commit) or [`fail`](Self::fail). Dropping it fails it.
///
/// It derefs to its [`PubSubMessage`], and can go to another task.
#[must_use = "dropping a delivery fails it, and it comes back"]
pub struct Delivery {
    /// Shared with the ledger, which may have to deliver it again.
    record: Arc<Record>,
    settler: Settler,
}

impl Delivery {
    /// For a broker that settles messages one by one. `settle` is called exactly once, and its future is run in a
    /// task of its own if the delivery is dropped. Call this inside a Tokio runtime.
    ///
    /// ```
    /// use pubsub_core::backend::Outcome;
    /// use pubsub_core::{Delivery, PubSubMessage, Record};
    ///
    /// # #[tokio::main] async fn main() -> pubsub_core::Result<()> {
    /// let record = Record::new(PubSubMessage::new("m1", "hello")).with_attempt(2);
    /// let delivery = Delivery::new(record, |outcome| async move {
    ///     assert_eq!(outcome, Outcome::Commit); // tell the broker here
    ///     Ok(())
    /// });
    /// delivery.commit().await
    /// # }
    /// ```
    pub fn new<F, Settled>(record: Record, settle: F) -> Self
    where
        F: FnOnce(Outcome) -> Settled + Send + Sync + 'static,
        Settled: Future<Output = Result<()>> + Send + 'static,
    {
        Self { record: Arc::new(record), settler: Settler::custom(settle) }
    }

    #[inline]
    pub(crate) fn in_ledger(ledger: Arc<dyn Ledger>, (ticket, record): (Ticket, Arc<Record>)) -> Self {
        Self { record, settler: Settler::in_ledger(ledger, ticket) }
    }

    /// The message.
    pub fn message(&self) -> &PubSubMessage {
        &self.record.message
    }

    /// The message with its position, stored time and attempt.
    pub fn record(&self) -> &Record {
        &self.record
    }

    /// Which delivery of the message this is. The first is 1.
    pub fn attempt(&self) -> u32 {
        self.record.attempt
    }

    /// Where the message is stored, on a broker that has positions.
    pub fn position(&self) -> Option<Position> {
        self.record.position
    }

    /// The partition that it came from, on a broker that has positions.
    pub fn partition(&self) -> Option<u32> {
        self.position().map(Position::partition)
    }

    /// When the broker stored the message, if it says.
    pub fn stored(&self) -> Option<SystemTime> {
        self.record.stored
    }

    /// Says that the message is dealt with, so that its group does not get it again.
    pub async fn commit(self) -> Result<()> {
        self.settle(Outcome::Commit).await
    }

    /// Has the message delivered again after the subscription's back-off, or moved to its dead-letter topic.
    pub async fn fail(self) -> Result<()> {
        self.settle(Outcome::Fail { delay: None }).await
    }

    /// Fails the message, with `delay` in place of the back-off.
    pub async fn fail_after(self, delay: Duration) -> Result<()> {
        self.settle(Outcome::Fail { delay: Some(delay) }).await
    }

    /// Commits or fails, for code that passes on an outcome decided elsewhere.
    pub async fn settle(self, outcome: Outcome) -> Result<()> {
        self.settler.settle(outcome).finish().await
    }

    /// Changes the message, for a wrapper that unpacks what it receives.
    pub fn map(mut self, change: impl FnOnce(PubSubMessage) -> PubSubMessage) -> Self {
        let record = Arc::make_mut(&mut self.record);
        record.message = change(std::mem::take(&mut record.message));
        self
    }

    /// Commits without waiting to hear how it went.
    pub(crate) fn commit_in_background(self) {
        self.settler.settle(Outcome::Commit);
    }

    /// Gives up the duty to settle, which stays with the ledger.
    pub(crate) fn detach(self) -> PubSubMessage {
        self.settler.forget();
        self.record.message.clone()
    }
}

impl Deref for Delivery {
    type Target = PubSubMessage;

    fn deref(&self) -> &PubSubMessage {
        self.message()
    }
}

impl fmt::Debug for Delivery {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Delivery").field(&self.record).finish()
    }
}

/// A message as a broker holds it. It derefs to its [`PubSubMessage`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Record {
    /// The message.
    pub message: PubSubMessage,
    /// Where it is stored, on a broker that has positions.
    pub position: Option<Position>,
    /// When the broker stored it, if it says.
    pub stored: Option<SystemTime>,
    /// Which delivery of it this is. The first is 1.
    pub attempt: u32,
}

impl Record {
    /// A message on its first attempt.
    #[inline]
    pub fn new(message: PubSubMessage) -> Self {
        Self { message, position: None, stored: None, attempt: 1 }
    }

    /// Sets where it is stored.
    #[inline]
    #[must_use]
    pub fn with_position(self, position: Position) -> Self {
        Self { position: Some(position), ..self }
    }

    /// Sets when it was stored.
    #[inline]
    #[must_use]
    pub fn with_stored(self, time: SystemTime) -> Self {
        Self { stored: Some(time), ..self }
    }

    /// Sets which delivery this is.
    #[inline]
    #[must_use]
    pub fn with_attempt(self, attempt: u32) -> Self {
        Self { attempt, ..self }
    }
}

impl Deref for Record {
    type Target = PubSubMessage;

    fn deref(&self) -> &PubSubMessage {
        &self.message
    }
}
