//! What librdkafka is told: our defaults, then the user's settings, then what delivery depends on.

use std::collections::BTreeMap;
use std::time::Duration;

use pubsub_core::backend::Secret;
use pubsub_core::{Error, Result};
use rdkafka::ClientConfig;
use rdkafka::config::{FromClientConfigAndContext, RDKafkaLogLevel};
use rdkafka::error::KafkaError;

/// What Kafka adds to a message that is alone in its batch, rounded up.
pub(crate) const FRAMING: usize = 128;

const EVERY_CLIENT: &[(&str, &str)] = &[
    ("client.id", "pubsub-kafka"),
    ("allow.auto.create.topics", "false"),
    ("log.thread.name", "false"),
    ("reconnect.backoff.max.ms", "1000"),
    ("topic.metadata.refresh.interval.ms", "10000"),
];

const PRODUCER: &[(&str, &str)] = &[
    ("enable.idempotence", "true"),
    ("partitioner", "murmur2_random"),
    ("sticky.partitioning.linger.ms", "0"),
    ("linger.ms", "1"),
    ("queue.buffering.max.kbytes", "65536"),
];

const CONSUMER: &[(&str, &str)] = &[
    ("enable.auto.offset.store", "false"),
    ("auto.commit.interval.ms", "250"),
    ("auto.offset.reset", "earliest"),
    ("enable.partition.eof", "true"),
    ("fetch.wait.max.ms", "100"),
    ("fetch.queue.backoff.ms", "5"),
    ("queued.max.messages.kbytes", "16384"),
];

/// With `group.protocol=consumer` these are the broker's to set.
const CLASSIC_GROUP: &[(&str, &str)] = &[
    ("partition.assignment.strategy", "cooperative-sticky"),
    ("session.timeout.ms", "10000"),
    ("heartbeat.interval.ms", "500"),
];

/// The settings that a user may not change, and why.
const RESERVED: &[(&str, &str)] = &[
    ("group.id", "each subscription names its own group"),
    ("enable.auto.commit", "a message is committed when its reader says so"),
    ("enable.auto.offset.store", "a message is committed when its reader says so"),
    ("auto.offset.reset", "each subscription names its own start"),
    ("enable.partition.eof", "readers are told when they have caught up"),
    ("allow.auto.create.topics", "looking at a topic never creates it"),
    ("delivery.report.only.error", "every send waits for its report"),
    ("transactional.id", "publishers do not use transactions"),
];

/// Whether a URL's option is meant for librdkafka.
pub(crate) fn is_librdkafka_name(name: &str) -> bool {
    name.contains('.') || matches!(name, "acks" | "debug" | "partitioner" | "retries")
}

/// Given a setting under two names, librdkafka would take either.
pub(crate) fn main_name(name: &str) -> &str {
    match name {
        "metadata.broker.list" => "bootstrap.servers",
        "queue.buffering.max.ms" => "linger.ms",
        "delivery.timeout.ms" => "message.timeout.ms",
        "sasl.mechanisms" => "sasl.mechanism",
        "auto.commit.enable" => "enable.auto.commit",
        name => name,
    }
}

pub(crate) struct Settings {
    pub brokers: String,
    pub timeout: Duration,
    chosen: BTreeMap<String, Secret>,
}

impl Settings {
    pub(crate) fn new(brokers: &str, timeout: Duration, mut chosen: BTreeMap<String, Secret>) -> Result<Self> {
        let listed = chosen.remove("bootstrap.servers");
        let brokers = listed.as_ref().filter(|_| brokers.is_empty()).map_or(brokers, Secret::expose).to_owned();
        if !brokers.split(',').all(|broker| is_address(broker.trim())) {
            return Err(Error::invalid(format!("Kafka's brokers are host:port[,host:port], not {brokers:?}")));
        }
        if let Some((name, why)) = RESERVED.iter().find(|(name, _)| chosen.contains_key(*name)) {
            return Err(Error::invalid(format!("Kafka's setting {name} cannot be changed: {why}")));
        }
        Ok(Self { brokers, timeout, chosen })
    }

    /// The largest [`size`](pubsub_core::PubSubMessage::size) that the client sends.
    pub(crate) fn max_message_size(&self) -> usize {
        self.number("message.max.bytes").saturating_sub(FRAMING)
    }

    /// For a client that only asks questions.
    pub(crate) fn plain(&self) -> ClientConfig {
        self.over([])
    }

    /// For a producer to a topic that takes batches of up to `largest_batch` bytes.
    pub(crate) fn producer(&self, largest_batch: usize) -> ClientConfig {
        let timeout = self.timeout.as_millis().to_string();
        let mut config = self.over(PRODUCER.iter().copied().chain([("message.timeout.ms", &*timeout)]));
        config.set("batch.size", self.number("batch.size").min(largest_batch).max(1).to_string());
        config
    }

    /// For a member of `group`, or else for a consumer that assigns itself partitions and commits nothing.
    pub(crate) fn consumer(&self, group: Option<&str>) -> ClientConfig {
        let is_classic = self.chosen.get("group.protocol").is_none_or(|protocol| protocol.expose() == "classic");
        let mut config = self.over(CONSUMER.iter().chain(if is_classic { CLASSIC_GROUP } else { &[] }).copied());
        // librdkafka wants a name even where no group is joined. What it commits is only what we have stored.
        config.set("group.id", group.unwrap_or("pubsub-broadcast"));
        config.set("enable.auto.commit", group.is_some().to_string());
        config
    }

    fn over<'a>(&self, defaults: impl IntoIterator<Item = (&'a str, &'a str)>) -> ClientConfig {
        let mut config = ClientConfig::new();
        for (name, value) in EVERY_CLIENT.iter().copied().chain(defaults) {
            config.set(name, value);
        }
        for (name, value) in &self.chosen {
            config.set(name, value.expose());
        }
        config.set("bootstrap.servers", &self.brokers);
        let debugging = self.chosen.contains_key("debug");
        config.set_log_level(if debugging { RDKafkaLogLevel::Debug } else { RDKafkaLogLevel::Info });
        config
    }

    /// One of the sizes whose default is 1,000,000.
    fn number(&self, name: &str) -> usize {
        self.chosen.get(name).and_then(|value| value.expose().trim().parse().ok()).unwrap_or(1_000_000)
    }
}

fn is_address(text: &str) -> bool {
    let (host, port) = text.rsplit_once(':').filter(|_| !text.ends_with(']')).unwrap_or((text, "9092"));
    let allowed = |byte: u8| byte.is_ascii_alphanumeric() || b".-_:[]%".contains(&byte);
    !host.is_empty() && host.bytes().all(allowed) && port.parse::<u16>().is_ok()
}

/// Makes a client, which starts to connect at once.
pub(crate) fn create<T, C>(config: &ClientConfig, context: C) -> Result<T>
where
    T: FromClientConfigAndContext<C>,
    C: rdkafka::ClientContext,
{
    // Left to start by itself, OpenSSL frees its state when the process exits, under the threads that still use it.
    openssl_sys::init();
    config.create_with_context(context).map_err(|error| {
        // The error's own text has the setting's value, which may be a secret.
        let reason = match error {
            KafkaError::ClientConfig(_, reason, ..) | KafkaError::ClientCreation(reason) => reason,
            KafkaError::Nul(_) => "a setting holds a NUL".to_owned(),
            error => error.to_string(),
        };
        Error::invalid(format!("the Kafka client refuses its settings: {reason}"))
    })
}
