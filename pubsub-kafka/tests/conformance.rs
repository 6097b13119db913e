//! The conformance kit, on a real broker.

#[path = "it/broker.rs"]
mod broker;

use std::sync::Arc;
use std::time::Duration;

use pubsub_core::conformance::{Harness, suite};
use pubsub_core::{Error, PubSub, Result, async_trait};
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::{FutureProducer, FutureRecord};
use tokio::task::spawn_blocking;

use self::broker::Broker;

const PATIENCE: Duration = Duration::from_secs(30);

suite! {
    kafka: Broker::shared(),
}

#[async_trait]
impl Harness for Broker {
    async fn connect(&self) -> Result<Arc<dyn PubSub>> {
        Ok(Arc::new(self.open("partitions=4")))
    }

    fn time_scale(&self) -> u32 {
        3
    }

    async fn crash(&self) -> Result<()> {
        let broker = *self;
        spawn_blocking(move || broker.control("crash")).await.map_err(Error::other)
    }

    async fn restart(&self) -> Result<()> {
        let broker = *self;
        spawn_blocking(move || broker.control("restart")).await.map_err(Error::other)
    }

    async fn expire(&self, topic: &str) -> Result<()> {
        let ends = self.open("").end_positions(topic).await?;
        self.delete_records(topic, ends.iter().map(|end| (end.partition(), end.offset() / 2))).await;
        Ok(())
    }

    async fn break_topic(&self, topic: &str) -> Result<()> {
        self.delete_topic(topic).await;
        Ok(())
    }

    async fn publish_foreign(&self, topic: &str) -> Result<usize> {
        let producer: FutureProducer = self.config().create().map_err(Error::other)?;
        let with_headers = |headers: &[(&str, Option<&[u8]>)]| {
            let add = |all: OwnedHeaders, &(key, value): &(&str, _)| all.insert(Header { key, value });
            FutureRecord::to(topic).payload("odd").headers(headers.iter().fold(OwnedHeaders::new(), add))
        };
        let records: [FutureRecord<'_, str, str>; 4] = [
            FutureRecord::to(topic),
            with_headers(&[("twice", Some(b"1")), ("twice", Some(b"\xff")), ("null", None), ("", Some(b""))]),
            with_headers(&[("pubsub-version", Some(b"2")), ("cut\0short", Some(b"x"))]),
            with_headers(&[("pubsub-version", Some(b"1")), ("pubsub-sequence", Some(b"minus one"))]),
        ];
        let count = records.len();
        for record in records {
            producer.send(record, PATIENCE).await.map_err(|(error, _)| Error::other(error))?;
        }
        Ok(count)
    }

    /// Other tests have groups at the same time, so this looks for the name that broadcasts give librdkafka.
    async fn leftovers(&self, _topic: &str) -> Result<Vec<String>> {
        let groups = self.admin().inner().fetch_group_list(Some("pubsub-broadcast"), PATIENCE).map_err(Error::other)?;
        Ok(groups.groups().iter().map(|group| group.name().to_owned()).collect())
    }
}
