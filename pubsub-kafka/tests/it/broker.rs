//! The real broker that `scripts/brokers` runs.

use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::Command;

use pubsub_kafka::KafkaPubSub;
use rdkafka::admin::{AdminClient, AdminOptions};
use rdkafka::client::DefaultClientContext;
use rdkafka::{ClientConfig, Offset, TopicPartitionList};

#[derive(Clone, Copy)]
pub(crate) struct Broker {
    pub port: u16,
}

impl Broker {
    /// The one that all tests share. It must be running.
    pub(crate) fn shared() -> Self {
        let port = std::env::var("BROKER_PORT").map_or(19092, |port| port.parse().expect("BROKER_PORT is a port"));
        let is_running = TcpStream::connect(("127.0.0.1", port)).is_ok();
        assert!(is_running, "no Kafka is at 127.0.0.1:{port}: run `scripts/brokers start kafka`");
        Self { port }
    }

    pub(crate) fn address(self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    /// Opens it with a URL's `options`. On a busy machine a broker can stall for longer than the default timeout.
    pub(crate) fn open(self, options: &str) -> KafkaPubSub {
        let timeout = if options.contains("timeout=") { "" } else { "timeout=25s" };
        KafkaPubSub::from_url(&format!("kafka://{}?{options}&{timeout}", self.address())).unwrap()
    }

    /// For a bare client.
    pub(crate) fn config(self) -> ClientConfig {
        ClientConfig::new().set("bootstrap.servers", self.address()).clone()
    }

    pub(crate) fn admin(self) -> AdminClient<DefaultClientContext> {
        self.config().create().unwrap()
    }

    pub(crate) async fn delete_topic(self, topic: &str) {
        self.admin().delete_topics(&[topic], &AdminOptions::new()).await.unwrap().remove(0).unwrap();
    }

    /// Removes all that is before each (partition, offset), as retention would.
    pub(crate) async fn delete_records(self, topic: &str, before: impl IntoIterator<Item = (u32, u64)>) {
        let mut list = TopicPartitionList::new();
        for (partition, offset) in before {
            list.add_partition_offset(topic, partition as i32, Offset::Offset(offset as i64)).unwrap();
        }
        let deleted = self.admin().delete_records(&list, &AdminOptions::new()).await.unwrap();
        deleted.elements().iter().for_each(|entry| entry.error().unwrap());
    }

    /// Runs `scripts/brokers` on it.
    pub(crate) fn control(self, action: &str) {
        let mut script = Command::new(repository().join("scripts/brokers"));
        let output = script.args([action, "kafka"]).env("BROKER_PORT", self.port.to_string()).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }
}

pub(crate) fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}
