//! What a client or server reads from, and how it lets go of the broker.

use std::time::Duration;

use tokio::time::{Instant, sleep_until, timeout};

use super::outbox::Outbox;
use crate::{Delivery, Error, ErrorKind, Result, Subscriber};

/// The rest after an error, so that a subscriber that fails at once does not spin its reader.
const REST: Duration = Duration::from_millis(100);
/// How long closing waits for a broker that does not answer.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(15);

pub(super) struct Inbox {
    subscriber: Box<dyn Subscriber>,
    rests_until: Option<Instant>,
}

impl Inbox {
    pub(super) fn new(subscriber: Box<dyn Subscriber>) -> Self {
        Self { subscriber, rests_until: None }
    }

    /// This is cancel safe. Gaps and unreadable messages are only logged: whether a query has lost anything shows
    /// in its replies' numbers, and in the heartbeats.
    pub(super) async fn receive(&mut self) -> Result<Option<Delivery>> {
        if let Some(until) = self.rests_until {
            sleep_until(until).await;
            self.rests_until = None;
        }
        loop {
            match self.subscriber.receive().await {
                Err(error) if matches!(error.kind(), ErrorKind::Gap | ErrorKind::SerDe) => {
                    tracing::warn!(%error, "a service passed over messages");
                    tokio::task::coop::consume_budget().await;
                }
                received => return received.inspect_err(|_| self.rests_until = Some(Instant::now() + REST)),
            }
        }
    }

    /// Sends what is left in the outbox, and closes both.
    pub(super) async fn close_with(mut self, outbox: &Outbox) -> Result<()> {
        let closing = async {
            let (sent, received) = tokio::join!(outbox.close(), self.subscriber.close());
            sent.and(received)
        };
        timeout(CLOSE_TIMEOUT, closing).await.unwrap_or_else(|_| {
            let message = format!("the broker did not take the last messages within {CLOSE_TIMEOUT:?}");
            Err(Error::new(ErrorKind::OutcomeUnknown, message))
        })
    }
}
