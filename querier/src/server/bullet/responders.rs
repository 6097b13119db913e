//! Where the results of async queries go.

use std::sync::Arc;
use std::time::Duration;

use pubsub_connect::{BackOff, PubSubMessage, Publisher, Result};
use tokio_util::task::TaskTracker;

use super::results::Results;
use crate::{Clip, Signal, wire};

const BACK_OFF: BackOff = BackOff::new(Duration::from_millis(50), Duration::from_secs(2));

/// Each publishes every result to a topic. With none, the results are discarded. Clones share them.
#[derive(Clone)]
pub(crate) struct Responders {
    publishers: Arc<[Box<dyn Publisher>]>,
    queries: TaskTracker,
}

impl Responders {
    pub(crate) fn new(publishers: Vec<Box<dyn Publisher>>) -> Self {
        Self { publishers: publishers.into(), queries: TaskTracker::new() }
    }

    /// Gives queries that have ended `grace` in which to publish their last results.
    pub(crate) async fn drain(&self, grace: Duration) {
        self.queries.close();
        if tokio::time::timeout(grace, self.queries.wait()).await.is_err() {
            tracing::warn!("the last results of {} async queries were not published", self.queries.len());
        }
    }

    /// Publishes a query's results until it ends. One that a topic refuses ends it, with FAIL in its place.
    pub(super) fn follow(&self, mut results: Results) {
        let this = self.clone();
        self.queries.spawn(async move {
            let mut sequence = 0;
            while let Some(result) = results.next().await {
                if let Err(error) = this.publish(&results, &result, sequence).await {
                    tracing::warn!(query = results.id, %error, "an async query has failed");
                    let failure = wire::signal(Signal::Fail, Some(format!("a result was not published: {error}")));
                    let _ = this.publish(&results, &failure, sequence + 1).await;
                    return;
                }
                sequence += 1;
            }
        });
    }

    async fn publish(&self, results: &Results, result: &Clip, sequence: u64) -> Result<()> {
        let id = &results.id;
        let message = PubSubMessage::new(id, results.json(result)).with_key(id.clone()).with_sequence(sequence);
        let message = match result.signal {
            Some(Signal::Complete) => message.with_signal(pubsub_connect::Signal::Complete),
            Some(Signal::Fail) => message.with_signal(pubsub_connect::Signal::Fail),
            Some(Signal::Kill) => message.with_signal(pubsub_connect::Signal::Kill),
            _ => message,
        };
        let sends = self.publishers.iter().map(|publisher| send(&**publisher, &message));
        futures::future::join_all(sends).await.into_iter().collect()
    }
}

/// Outlasts a broker that is away. The query's results wait meanwhile, as they do for any slow reader.
async fn send(publisher: &dyn Publisher, message: &PubSubMessage) -> Result<()> {
    let mut attempts = 0u32;
    loop {
        match publisher.send(message.clone()).await {
            Err(error) if error.is_retryable() => tracing::warn!(query = message.id(), %error, "a result has to wait"),
            sent => return sent.map(drop),
        }
        attempts = attempts.saturating_add(1);
        tokio::time::sleep(BACK_OFF.delay(attempts)).await;
    }
}
