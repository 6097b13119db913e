//! Holding sends and receives to a rate.

use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep_until};

use super::Wrapper;
use crate::{Batch, Bus, Delivery, PubSubMessage, Publisher, Result, Sent, Subscriber};

/// Messages may go in bursts worth this long, since timers are coarser than a high rate's interval.
const BURST: Duration = Duration::from_millis(10);

struct Pace {
    per_second: u32,
    /// When the messages so far will have been paid for.
    paid_at: Instant,
}

impl Pace {
    fn new(per_second: NonZeroU32) -> Self {
        Self { per_second: per_second.get(), paid_at: Instant::now() }
    }

    /// Waits until more may go, and says how many at once. This is cancel safe.
    async fn wait(&self) -> usize {
        if self.paid_at > Instant::now() + BURST {
            sleep_until(self.paid_at - BURST).await;
        }
        (f64::from(self.per_second) * BURST.as_secs_f64()).ceil() as usize
    }

    fn charge(&mut self, messages: usize) {
        let cost = Duration::from_secs(messages as u64) / self.per_second;
        self.paid_at = self.paid_at.max(Instant::now()) + cost;
    }
}

/// Senders queue on the lock, which keeps them in order.
#[derive(Clone)]
pub(super) struct SendRate(Arc<Mutex<Pace>>);

impl SendRate {
    pub(super) fn new(per_second: NonZeroU32) -> Self {
        Self(Arc::new(Mutex::new(Pace::new(per_second))))
    }

    /// Waits for a turn, and says how many of `wanted` messages may go in it.
    async fn admit(&self, wanted: usize) -> usize {
        let mut pace = self.0.lock().await;
        let admitted = pace.wait().await.min(wanted);
        pace.charge(admitted);
        admitted
    }
}

impl Wrapper for SendRate {
    fn wrap_publisher(&self, _: &Bus, _: &str, publisher: Box<dyn Publisher>) -> Box<dyn Publisher> {
        Box::new(PacedPublisher { publisher, rate: self.clone() })
    }
}

struct PacedPublisher {
    publisher: Box<dyn Publisher>,
    rate: SendRate,
}

#[async_trait]
impl Publisher for PacedPublisher {
    async fn send(&self, message: PubSubMessage) -> Result<Sent> {
        self.rate.admit(1).await;
        self.publisher.send(message).await
    }

    async fn send_batch(&self, messages: Vec<PubSubMessage>) -> Vec<Result<Sent>> {
        let mut results = Vec::with_capacity(messages.len());
        let mut messages = messages.into_iter();
        while messages.len() > 0 {
            let admitted = self.rate.admit(messages.len()).await;
            results.extend(self.publisher.send_batch(messages.by_ref().take(admitted).collect()).await);
        }
        results
    }

    async fn close(&self) -> Result<()> {
        self.publisher.close().await
    }
}

pub(super) struct ReceiveRate(pub NonZeroU32);

impl Wrapper for ReceiveRate {
    fn wrap_subscriber(&self, _: &str, subscriber: Box<dyn Subscriber>) -> Box<dyn Subscriber> {
        Box::new(PacedSubscriber { subscriber, pace: Pace::new(self.0) })
    }
}

struct PacedSubscriber {
    subscriber: Box<dyn Subscriber>,
    pace: Pace,
}

#[async_trait]
impl Subscriber for PacedSubscriber {
    async fn receive(&mut self) -> Result<Option<Delivery>> {
        self.pace.wait().await;
        Ok(self.subscriber.receive().await?.inspect(|_| self.pace.charge(1)))
    }

    async fn receive_batch(&mut self, max: usize) -> Result<Option<Batch>> {
        let burst = self.pace.wait().await;
        Ok(self.subscriber.receive_batch(max.min(burst)).await?.inspect(|batch| self.pace.charge(batch.len())))
    }

    async fn close(&mut self) -> Result<()> {
        self.subscriber.close().await
    }
}
