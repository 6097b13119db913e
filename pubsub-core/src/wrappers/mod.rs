//! What can be added to any PubSub by wrapping it.

mod dead_letters;
mod envelope;
mod rate;
mod retry;
mod telemetry;
mod trace;

use std::num::NonZeroU32;

use async_trait::async_trait;

pub use self::retry::Retry;
pub use self::trace::TraceContext;
use crate::{
    Batch, Bus, Capabilities, Capability, Context, Delivery, Position, PubSub, Publisher, Result, ServiceOptions,
    SubscribeOptions, Subscriber,
};

/// Each wrapper gives a new bus on the same PubSub. The last one added is the first that a call meets.
///
/// ```
/// use pubsub_core::{Bus, MemoryPubSub, Retry};
///
/// let bus = Bus::new(MemoryPubSub::new()).with_retry(Retry::attempts(5)).with_telemetry();
/// ```
impl Bus {
    /// Tries again, with back-off, to send and to open publishers and subscribers.
    ///
    /// A send that waits to be tried again is overtaken by others in flight, so this bus does not declare
    /// [`Capability::KeyOrder`]. Sends that are awaited one by one stay in order.
    #[must_use]
    pub fn with_retry(self, retry: Retry) -> Self {
        self.wrap(retry)
    }

    /// Gives [`SubscribeOptions::dead_letter`] to a backend that lacks it. Where the backend does not count
    /// attempts, each subscriber counts those that it sees.
    #[must_use]
    pub fn with_dead_letters(self) -> Self {
        if self.capabilities().has(Capability::DeadLetters) { self } else { self.wrap(dead_letters::AddDeadLetters) }
    }

    /// Holds all of this bus's publishers together to so many messages a second. A send waits for its turn.
    #[must_use]
    pub fn with_send_rate(self, per_second: NonZeroU32) -> Self {
        self.wrap(rate::SendRate::new(per_second))
    }

    /// Holds each of this bus's subscribers to so many messages a second.
    #[must_use]
    pub fn with_receive_rate(self, per_second: NonZeroU32) -> Self {
        self.wrap(rate::ReceiveRate(per_second))
    }

    /// Reports to the `tracing` and `metrics` crates, and carries a [`TraceContext`] in each message's headers.
    ///
    /// The span `pubsub.send` covers a send, and `pubsub.receive` lasts until the delivery is settled. Both have the
    /// fields `topic`, `id`, `trace_id`, `span_id` and `parent_id`. Each metric has the label `topic`:
    ///
    /// | metric | what |
    /// |---|---|
    /// | `pubsub_sent_total`, `pubsub_sent_bytes_total` | messages that the broker took, and their payloads' bytes |
    /// | `pubsub_send_errors_total` | messages that it did not |
    /// | `pubsub_send_seconds` | a histogram of the time that a send or batch took |
    /// | `pubsub_received_total`, `pubsub_received_bytes_total` | deliveries, and their payloads' bytes |
    /// | `pubsub_committed_total`, `pubsub_failed_total` | how deliveries were settled |
    #[must_use]
    pub fn with_telemetry(self) -> Self {
        self.wrap(telemetry::Telemetry)
    }

    /// For a broker with no headers: sends each message as an [`envelope`](crate::backend::envelope) in the payload.
    /// A payload that is no envelope is received as it is.
    #[must_use]
    pub fn with_envelope(self) -> Self {
        self.wrap(envelope::Envelope)
    }

    fn wrap(self, wrapper: impl Wrapper) -> Self {
        Self::new(Wrapped { inner: self, wrapper })
    }
}

/// What one wrapper changes. Each method changes nothing by default.
#[async_trait]
trait Wrapper: Send + Sync + 'static {
    /// Whether the PubSub beneath still sees our fields, and so can route a service's messages.
    const SHOWS_FIELDS: bool = true;

    fn capabilities(&self, inner: Capabilities) -> Capabilities {
        inner
    }

    fn wrap_publisher(&self, _inner: &Bus, _topic: &str, publisher: Box<dyn Publisher>) -> Box<dyn Publisher> {
        publisher
    }

    fn wrap_subscriber(&self, _topic: &str, subscriber: Box<dyn Subscriber>) -> Box<dyn Subscriber> {
        subscriber
    }

    async fn open_publisher(&self, inner: &Bus, topic: &str) -> Result<Box<dyn Publisher>> {
        inner.publisher(topic).await
    }

    async fn open_subscriber(
        &self,
        inner: &Bus,
        topic: &str,
        options: SubscribeOptions,
    ) -> Result<Box<dyn Subscriber>> {
        inner.subscriber(topic, options).await
    }
}

struct Wrapped<W> {
    inner: Bus,
    wrapper: W,
}

#[async_trait]
impl<W: Wrapper> PubSub for Wrapped<W> {
    fn capabilities(&self) -> Capabilities {
        self.wrapper.capabilities(self.inner.capabilities())
    }

    async fn publisher(&self, topic: &str) -> Result<Box<dyn Publisher>> {
        Ok(self.wrapper.wrap_publisher(&self.inner, topic, self.wrapper.open_publisher(&self.inner, topic).await?))
    }

    async fn subscriber(&self, topic: &str, options: SubscribeOptions) -> Result<Box<dyn Subscriber>> {
        Ok(self.wrapper.wrap_subscriber(topic, self.wrapper.open_subscriber(&self.inner, topic, options).await?))
    }

    async fn end_positions(&self, topic: &str) -> Result<Vec<Position>> {
        self.inner.end_positions(topic).await
    }

    async fn partitions(&self, topic: &str) -> Result<u32> {
        self.inner.partitions(topic).await
    }

    async fn hold(&self, topic: &str, group: &str, positions: &[Position]) -> Result<()> {
        self.inner.hold(topic, group, positions).await
    }

    async fn release(&self, topic: &str, group: &str) -> Result<()> {
        self.inner.release(topic, group).await
    }

    async fn trim(&self, topic: &str, positions: &[Position]) -> Result<()> {
        self.inner.trim(topic, positions).await
    }

    async fn mark_transient(&self, topic: &str) -> Result<()> {
        self.inner.mark_transient(topic).await
    }

    async fn context(
        &self,
        service: &ServiceOptions,
        context: Context,
    ) -> Result<(Box<dyn Publisher>, Box<dyn Subscriber>)> {
        if !W::SHOWS_FIELDS {
            return crate::service::context::open(self, service, context).await;
        }
        let (publisher, subscriber) = self.inner.context(service, context).await?;
        let (written, read) = match context {
            Context::QuerySubmission => (&service.query_topic, &service.result_topic),
            Context::QueryProcessing => (&service.result_topic, &service.query_topic),
        };
        Ok((
            self.wrapper.wrap_publisher(&self.inner, written, publisher),
            self.wrapper.wrap_subscriber(read, subscriber),
        ))
    }
}

/// A subscriber whose every delivery passes through `map`.
struct Mapped<F> {
    subscriber: Box<dyn Subscriber>,
    map: F,
}

#[async_trait]
impl<F: FnMut(Delivery) -> Delivery + Send> Subscriber for Mapped<F> {
    async fn receive(&mut self) -> Result<Option<Delivery>> {
        Ok(self.subscriber.receive().await?.map(&mut self.map))
    }

    async fn receive_batch(&mut self, max: usize) -> Result<Option<Batch>> {
        let Some(batch) = self.subscriber.receive_batch(max).await? else { return Ok(None) };
        let events = batch.events().to_vec();
        Ok(Some(batch.into_iter().map(&mut self.map).collect::<Batch>().with_events(events)))
    }

    async fn close(&mut self) -> Result<()> {
        self.subscriber.close().await
    }
}
