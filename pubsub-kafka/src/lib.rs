//! A PubSub on Apache Kafka, through librdkafka.
//!
//! ```no_run
//! use pubsub_core::{Bus, SubscribeOptions};
//! use pubsub_kafka::KafkaPubSub;
//!
//! # #[tokio::main] async fn main() -> pubsub_core::Result<()> {
//! let kafka = KafkaPubSub::builder("localhost:9092").partitions(4).set("compression.type", "zstd").build()?;
//! let orders = Bus::new(kafka).topic::<u64>("orders");
//! let mut billing = orders.subscribe(SubscribeOptions::group("billing")).await?;
//! orders.publish(&7).await?;
//!
//! billing.receive().await?.expect("the bus is open").commit().await?;
//! billing.close().await
//! # }
//! ```
//!
//! Topics, partitions, groups and offsets are Kafka's own, so other Kafka clients can share all of them.

mod blocking;
mod builder;
mod cluster;
mod health;
mod holds;
mod offsets;
mod publisher;
mod reports;
mod settings;
mod start;
mod subscriber;

use std::fmt;
use std::sync::Arc;

use pubsub_core::backend::{check_group, check_topic};
use pubsub_core::{
    BufferingSubscriber, Capabilities, Capability, Position, PubSub, Publisher, Result, Start, SubscribeOptions,
    Subscriber, async_trait,
};
use rdkafka::Offset;

pub use crate::builder::{KafkaBuilder, Mechanism};
use crate::cluster::Cluster;
use crate::publisher::KafkaPublisher;
use crate::subscriber::KafkaSource;

/// A Kafka cluster. Clones share it.
///
/// Nothing connects until a topic is used, so that is when a broker that is down, or a wrong password, shows.
#[derive(Clone)]
pub struct KafkaPubSub {
    cluster: Arc<Cluster>,
}

impl KafkaPubSub {
    /// Starts from the defaults, for the cluster at `host:port[,host:port]`.
    pub fn builder(brokers: impl Into<String>) -> KafkaBuilder {
        KafkaBuilder::new(brokers.into())
    }

    /// Opens `kafka://[user:password@]host:port[,host:port]`, with the options of [`KafkaBuilder::from_url`].
    pub fn from_url(url: &str) -> Result<Self> {
        KafkaBuilder::from_url(url)?.build()
    }
}

#[async_trait]
impl PubSub for KafkaPubSub {
    fn capabilities(&self) -> Capabilities {
        Capabilities::log()
            .with(Capability::Durable)
            .with(Capability::Holds)
            .with_max_message_size(self.cluster.settings.max_message_size())
    }

    async fn publisher(&self, topic: &str) -> Result<Box<dyn Publisher>> {
        check_topic(topic)?;
        Ok(Box::new(KafkaPublisher::open(&self.cluster, topic).await?))
    }

    async fn subscriber(&self, topic: &str, options: SubscribeOptions) -> Result<Box<dyn Subscriber>> {
        options.check(topic, self.capabilities())?;
        let source = KafkaSource::open(&self.cluster, topic, &options).await?;
        Ok(Box::new(BufferingSubscriber::open(self, topic, &options, source).await?))
    }

    async fn end_positions(&self, topic: &str) -> Result<Vec<Position>> {
        check_topic(topic)?;
        self.cluster
            .ask(topic, |cluster, topic| cluster.locate(topic, 0..cluster.count_partitions(topic)?, Offset::End))
            .await
    }

    async fn partitions(&self, topic: &str) -> Result<u32> {
        check_topic(topic)?;
        self.cluster.ask(topic, Cluster::count_partitions).await
    }

    async fn hold(&self, topic: &str, group: &str, positions: &[Position]) -> Result<()> {
        check_topic(topic).and(check_group(group))?;
        let count = self.cluster.open_topic(topic, true).await?;
        let options = SubscribeOptions::group(group).start(Start::Positions(positions.to_vec()));
        let group = group.to_owned();
        let hold = move |cluster: &Cluster, topic: &str| {
            cluster.hold(topic, &group, cluster.find_start(topic, &options, count)?)
        };
        self.cluster.ask(topic, hold).await
    }

    /// Kafka's groups span topics, so this deletes the group's offsets in every topic.
    async fn release(&self, topic: &str, group: &str) -> Result<()> {
        check_topic(topic).and(check_group(group))?;
        self.cluster.release(group).await
    }

    async fn mark_transient(&self, topic: &str) -> Result<()> {
        check_topic(topic)?;
        self.cluster.mark_transient(topic);
        Ok(())
    }
}

impl fmt::Debug for KafkaPubSub {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("KafkaPubSub").field("brokers", &self.cluster.settings.brokers).finish_non_exhaustive()
    }
}
