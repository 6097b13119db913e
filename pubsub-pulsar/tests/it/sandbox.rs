//! A namespace for one test, and ways to wait on it.

use std::collections::BTreeSet;
use std::ops::Range;
use std::time::Duration;

use anyhow::{Context, Result};
use pubsub_core::{Batch, Delivery, Event, Position, PubSub, PubSubMessage, Record, Subscriber};
use pubsub_pulsar::PulsarPubSub;
use serde_json::Value;
use tokio::time::{sleep, timeout};

use crate::broker;

/// The topic of a test that needs only one.
pub(crate) const TOPIC: &str = "topic";

pub(crate) struct Sandbox {
    pub namespace: String,
}

impl Sandbox {
    pub(crate) async fn new() -> Result<Self> {
        Self::with_policies("").await
    }

    pub(crate) async fn with_policies(policies: &str) -> Result<Self> {
        Ok(Self { namespace: broker::new_namespace(policies).await? })
    }

    /// Its timeout is long, for a busy machine.
    pub(crate) fn url(&self, options: &str) -> String {
        format!("pulsar://127.0.0.1:{}?namespace={}&timeout=60s&{options}", broker::port(), self.namespace)
    }

    pub(crate) async fn connect(&self, options: &str) -> Result<PulsarPubSub> {
        Ok(PulsarPubSub::from_url(&self.url(options)).await?)
    }

    /// Calls the admin API on [`TOPIC`].
    pub(crate) async fn admin(&self, method: &str, action: &str, body: &str) -> Result<Value> {
        broker::admin(method, &format!("persistent/{}/{TOPIC}{action}", self.namespace), body).await
    }

    pub(crate) fn full_name(&self, topic: &str) -> String {
        format!("persistent://{}/{topic}", self.namespace)
    }

    /// The `pulsar` crate's own client.
    pub(crate) async fn bare_client(&self) -> Result<pulsar::Pulsar<pulsar::TokioExecutor>> {
        let url = format!("pulsar://127.0.0.1:{}", broker::port());
        Ok(pulsar::Pulsar::builder(url, pulsar::TokioExecutor).build().await?)
    }
}

pub(crate) async fn within<T>(work: impl Future<Output = T>) -> Result<T> {
    timeout(Duration::from_secs(90), work).await.context("waited too long")
}

pub(crate) async fn eventually(is_so: impl AsyncFn() -> Result<bool>) -> Result<()> {
    within(async {
        while !is_so().await? {
            sleep(Duration::from_millis(50)).await;
        }
        Ok(())
    })
    .await?
}

/// Messages whose sequences are `numbers`.
pub(crate) fn numbered(numbers: Range<u64>) -> Vec<PubSubMessage> {
    numbers.map(|number| PubSubMessage::new("m", "payload").with_sequence(number)).collect()
}

pub(crate) fn numbers(records: &[Record]) -> Vec<u64> {
    records.iter().map(|record| record.sequence()).collect()
}

/// Sends messages to [`TOPIC`] all at once.
pub(crate) async fn publish(pulsar: &PulsarPubSub, messages: Vec<PubSubMessage>) -> Result<Vec<Position>> {
    let results = within(pulsar.publisher(TOPIC).await?.send_batch(messages)).await?;
    results.into_iter().map(|sent| sent?.position().context("no position")).collect()
}

pub(crate) async fn next(subscriber: &mut Box<dyn Subscriber>) -> Result<Delivery> {
    within(subscriber.receive()).await??.context("closed")
}

pub(crate) async fn next_batch(subscriber: &mut Box<dyn Subscriber>) -> Result<Batch> {
    within(subscriber.receive_batch(1000)).await??.context("closed")
}

/// Commits and gives the next `count` messages.
pub(crate) async fn take(subscriber: &mut Box<dyn Subscriber>, count: usize) -> Result<Vec<Record>> {
    let mut records = Vec::new();
    while records.len() < count {
        let delivery = next(subscriber).await?;
        records.push(delivery.record().clone());
        delivery.commit().await?;
    }
    Ok(records)
}

/// Commits and gives what comes until this many partitions have caught up.
pub(crate) async fn catch_up(subscriber: &mut Box<dyn Subscriber>, partitions: usize) -> Result<Vec<Record>> {
    let (mut records, mut caught_up) = (Vec::new(), BTreeSet::new());
    while caught_up.len() < partitions {
        let batch = next_batch(subscriber).await?;
        records.extend_from_slice(batch.records());
        for event in batch.events() {
            let Event::CaughtUp { partition } = event else { anyhow::bail!("unexpected {event:?}") };
            caught_up.insert(*partition);
        }
        batch.commit().await?;
    }
    Ok(records)
}
