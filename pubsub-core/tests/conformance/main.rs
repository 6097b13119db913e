//! The memory PubSub keeps every promise of the conformance kit but durability, also with capabilities taken away.

use std::sync::Arc;

use pubsub_core::conformance::{Harness, suite};
use pubsub_core::{
    Bytes, Capabilities, Capability, MemoryPubSub, PubSub, PubSubMessage, Publisher, Result, SubscribeOptions,
    Subscriber, async_trait,
};

suite! {
    memory: Memory(MemoryPubSub::new()),
    memory_in_partitions: Memory(MemoryPubSub::builder().partitions(4).max_message_size(1 << 20).build()?),
    groups_only: Restricted::to(Capability::Groups),
    broadcast_only: Restricted::to(Capability::Broadcast),
}

struct Memory(MemoryPubSub);

#[async_trait]
impl Harness for Memory {
    async fn connect(&self) -> Result<Arc<dyn PubSub>> {
        Ok(Arc::new(self.0.clone()))
    }

    /// Pushes the old messages out with more than the topic holds.
    async fn expire(&self, topic: &str) -> Result<()> {
        let filler = vec![PubSubMessage::from_content(Bytes::from(vec![0; 1 << 19])); 129];
        self.0.publisher(topic).await?.send_batch(filler).await.into_iter().try_for_each(|sent| sent.map(drop))
    }
}

/// Shows that no check uses more than a backend declares.
#[derive(Clone)]
struct Restricted(MemoryPubSub, Capabilities);

impl Restricted {
    fn to(capability: Capability) -> Self {
        Self(MemoryPubSub::new(), Capabilities::new().with(capability))
    }
}

#[async_trait]
impl PubSub for Restricted {
    fn capabilities(&self) -> Capabilities {
        self.1
    }

    async fn publisher(&self, topic: &str) -> Result<Box<dyn Publisher>> {
        Ok(Box::new(RestrictedPublisher(self.0.publisher(topic).await?, self.1)))
    }

    async fn subscriber(&self, topic: &str, options: SubscribeOptions) -> Result<Box<dyn Subscriber>> {
        options.check(topic, self.1)?;
        self.0.subscriber(topic, options).await
    }
}

struct RestrictedPublisher(Box<dyn Publisher>, Capabilities);

#[async_trait]
impl Publisher for RestrictedPublisher {
    async fn send(&self, message: PubSubMessage) -> Result<pubsub_core::Sent> {
        self.1.check_message(&message)?;
        self.0.send(message).await
    }

    async fn close(&self) -> Result<()> {
        self.0.close().await
    }
}
