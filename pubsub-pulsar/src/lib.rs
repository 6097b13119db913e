//! A PubSub on Apache Pulsar.
//!
//! ```no_run
//! use pubsub_core::{PubSub, PubSubMessage, SubscribeOptions};
//! use pubsub_pulsar::PulsarPubSub;
//!
//! # #[tokio::main] async fn main() -> pubsub_core::Result<()> {
//! let pulsar = PulsarPubSub::from_url("pulsar://localhost:6650").await?;
//! let mut billing = pulsar.subscriber("orders", SubscribeOptions::group("billing")).await?;
//! pulsar.publisher("orders").await?.send(PubSubMessage::new("m1", "hello")).await?;
//! billing.receive().await?.expect("it is open").commit().await
//! # }
//! ```

mod builder;
mod client;
mod holds;
mod publisher;
mod subscriber;
mod wire;

use std::fmt;
use std::sync::Arc;

use futures::future::try_join_all;
use pubsub_core::{
    BufferingSubscriber, Capabilities, Position, PubSub, Publisher, Result, SubscribeOptions, Subscriber, async_trait,
};

pub use crate::builder::PulsarBuilder;
use crate::client::{Client, Consumer, Topic};
use crate::publisher::PulsarPublisher;
use crate::subscriber::PulsarSource;

/// The persistent topics of one namespace of a Pulsar cluster. Clones share their connections.
///
/// A group is a durable Failover subscription, whose members share the topic's partitions. A broadcast is a
/// subscription that is not durable. Our fields travel as properties, and keys go where Java's producer puts them.
#[derive(Clone)]
pub struct PulsarPubSub {
    client: Arc<Client>,
    capabilities: Capabilities,
    batching: bool,
}

impl PulsarPubSub {
    /// Starts from the defaults, for the cluster at `addresses`: `host:port`, or several with commas between.
    pub fn builder(addresses: impl Into<String>) -> PulsarBuilder {
        PulsarBuilder::new(addresses.into())
    }

    /// Connects to `pulsar://host:port` or `pulsar+ssl://host:port`. [`PulsarBuilder::from_url`] lists the options.
    pub async fn from_url(url: &str) -> Result<Self> {
        PulsarBuilder::from_url(url)?.connect().await
    }
}

#[async_trait]
impl PubSub for PulsarPubSub {
    fn capabilities(&self) -> Capabilities {
        self.capabilities
    }

    async fn publisher(&self, topic: &str) -> Result<Box<dyn Publisher>> {
        Ok(Box::new(PulsarPublisher::open(self.client.clone(), topic, self.capabilities, self.batching).await?))
    }

    async fn subscriber(&self, topic: &str, options: SubscribeOptions) -> Result<Box<dyn Subscriber>> {
        options.check(topic, self.capabilities)?;
        let source = PulsarSource::open(self.client.clone(), topic, &options).await?;
        Ok(Box::new(BufferingSubscriber::open(self, topic, &options, source).await?))
    }

    async fn end_positions(&self, topic: &str) -> Result<Vec<Position>> {
        let client = &*self.client;
        let partitions: Vec<_> = Topic::find(client, topic, false).await?.partitions().collect();
        let glances = partitions.iter().map(|partition| client.persist(|| Consumer::glance(client, partition, None)));
        Ok(try_join_all(glances).await?.into_iter().map(|bounds| bounds.end).collect())
    }

    async fn partitions(&self, topic: &str) -> Result<u32> {
        Ok(Topic::find(&self.client, topic, false).await?.count())
    }

    async fn hold(&self, topic: &str, group: &str, positions: &[Position]) -> Result<()> {
        holds::hold(&self.client, topic, group, positions).await
    }

    async fn release(&self, topic: &str, group: &str) -> Result<()> {
        holds::release(&self.client, topic, group).await
    }
}

impl fmt::Debug for PulsarPubSub {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let settings = &self.client.settings;
        f.debug_struct("PulsarPubSub")
            .field("addresses", &settings.addresses.iter().map(ToString::to_string).collect::<Vec<_>>())
            .field("namespace", &settings.namespace)
            .finish_non_exhaustive()
    }
}
