//! Our fields inside the payload, for a broker with no headers.

use async_trait::async_trait;

use super::{Mapped, Wrapper};
use crate::backend::{envelope, partition_for_key};
use crate::{Bus, Capabilities, Delivery, PubSub, PubSubMessage, Publisher, Result, Sent, Subscriber};

/// The broker sees a key of at most this many digits, which stands for the one in the envelope.
const KEY_DIGITS: usize = 10;

pub(super) struct Envelope;

impl Wrapper for Envelope {
    const SHOWS_FIELDS: bool = false;

    fn capabilities(&self, inner: Capabilities) -> Capabilities {
        let inside = |max: usize| inner.with_max_message_size(max.saturating_sub(envelope::OVERHEAD + KEY_DIGITS));
        inner.max_message_size().map_or(inner, inside)
    }

    fn wrap_publisher(&self, inner: &Bus, _: &str, publisher: Box<dyn Publisher>) -> Box<dyn Publisher> {
        Box::new(Sealing { publisher, capabilities: self.capabilities(inner.capabilities()) })
    }

    fn wrap_subscriber(&self, _: &str, subscriber: Box<dyn Subscriber>) -> Box<dyn Subscriber> {
        Box::new(Mapped { subscriber, map: |delivery: Delivery| delivery.map(open) })
    }
}

fn open(mut outer: PubSubMessage) -> PubSubMessage {
    if !envelope::is_envelope(outer.content()) {
        return outer;
    }
    envelope::decode(outer.content().clone()).unwrap_or_else(|error| {
        outer.metadata.extras_mut().unreadable = Some(error.to_string());
        outer
    })
}

struct Sealing {
    publisher: Box<dyn Publisher>,
    capabilities: Capabilities,
}

impl Sealing {
    fn seal(&self, message: PubSubMessage) -> Result<PubSubMessage> {
        self.capabilities.check_message(&message)?;
        let (partition, key) = (message.partition(), message.key().map(|key| partition_for_key(key, u32::MAX)));
        let outer =
            PubSubMessage::from_content(envelope::encode(&message.with_partition(None))).with_partition(partition);
        Ok(match key {
            Some(key) => outer.with_key(key.to_string()),
            None => outer,
        })
    }
}

#[async_trait]
impl Publisher for Sealing {
    async fn send(&self, message: PubSubMessage) -> Result<Sent> {
        self.publisher.send(self.seal(message)?).await
    }

    async fn send_batch(&self, messages: Vec<PubSubMessage>) -> Vec<Result<Sent>> {
        let mut sealed = Vec::with_capacity(messages.len());
        let seal = |message| self.seal(message).map(|outer| sealed.push(outer)).map(|()| Sent::default());
        let mut results: Vec<_> = messages.into_iter().map(seal).collect();
        let sent = self.publisher.send_batch(sealed).await;
        results.iter_mut().filter(|result| result.is_ok()).zip(sent).for_each(|(result, sent)| *result = sent);
        results
    }

    async fn close(&self) -> Result<()> {
        self.publisher.close().await
    }
}
