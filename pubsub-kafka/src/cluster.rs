//! Questions about topics, and creating them. Whatever is not `async` here blocks.

use std::collections::HashSet;
use std::sync::Arc;
use std::thread::sleep;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use pubsub_core::backend::missing_topic;
use pubsub_core::{Error, ErrorKind, Position, Result};
use rdkafka::Offset;
use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, ResourceSpecifier, TopicReplication};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, KafkaResult, RDKafkaErrorCode as Code};

use crate::blocking::{self, Detached};
use crate::health::{Health, code_of, kind_of};
use crate::holds::Holders;
use crate::offsets::{partition_list, positions_in};
use crate::settings::{Settings, create};

/// How long a service's topics keep their messages, if we create them.
const TRANSIENT_RETENTION_MS: &str = "3600000";
const REST_BETWEEN_TRIES: Duration = Duration::from_millis(20);

pub(crate) struct Cluster {
    pub settings: Settings,
    partitions: i32,
    replicas: i32,
    transient: Mutex<HashSet<String>>,
    pub holders: Holders,
    /// It has no group, so it needs no right to one.
    inspector: Detached<BaseConsumer<Health>>,
}

impl Cluster {
    pub(crate) fn new(settings: Settings, partitions: i32, replicas: i32) -> Result<Self> {
        let inspector = Detached::new(create(&settings.plain(), Health::default())?);
        Ok(Self { settings, partitions, replicas, transient: Mutex::default(), holders: Holders::default(), inspector })
    }

    pub(crate) fn mark_transient(&self, topic: &str) {
        self.transient.lock().insert(topic.to_owned());
    }

    /// Runs a blocking question about `topic` on another thread.
    pub(crate) async fn ask<T: Send + 'static>(
        self: &Arc<Self>,
        topic: &str,
        question: impl FnOnce(&Self, &str) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (cluster, topic) = (self.clone(), topic.to_owned());
        blocking::run(move || question(&cluster, &topic)).await
    }

    /// Counts a topic's partitions, after creating it if it is missing and `may_create`.
    pub(crate) async fn open_topic(self: &Arc<Self>, topic: &str, may_create: bool) -> Result<u32> {
        match self.ask(topic, Self::count_partitions).await {
            Err(error) if may_create && error.kind() == ErrorKind::NotFound => {
                self.create_topic(topic).await?;
                self.ask(topic, Self::await_new_topic).await
            }
            counted => counted,
        }
    }

    async fn create_topic(&self, name: &str) -> Result<()> {
        let mut topic = NewTopic::new(name, self.partitions, TopicReplication::Fixed(self.replicas));
        if self.transient.lock().contains(name) {
            topic = topic.set("retention.ms", TRANSIENT_RETENTION_MS);
        }
        let (admin, options) = self.admin()?;
        match self.administer(|| admin.create_topics([&topic], &options)).await {
            None | Some(Code::TopicAlreadyExists) => Ok(()),
            Some(code) => Err(self.error(kind_of(code), &format!("create the missing topic {name:?}"), code)),
        }
    }

    /// Repeats an admin client's request while it fails in a way that may pass, and gives its last refusal.
    pub(crate) async fn administer<F>(&self, request: impl Fn() -> F) -> Option<Code>
    where
        F: Future<Output = KafkaResult<Vec<Result<String, (String, Code)>>>>,
    {
        let deadline = Instant::now() + self.settings.timeout;
        loop {
            let code = match request().await {
                Ok(results) => results.into_iter().find_map(Result::err)?.1,
                Err(error) => code_of(&error),
            };
            if kind_of(code) != ErrorKind::Unavailable || Instant::now() >= deadline {
                return Some(code);
            }
            tokio::time::sleep(REST_BETWEEN_TRIES).await;
        }
    }

    /// The topic's `max.message.bytes`, if we may know it.
    pub(crate) async fn largest_batch(&self, topic: &str) -> Option<usize> {
        let (admin, options) = self.admin().ok()?;
        let described = admin.describe_configs([&ResourceSpecifier::Topic(topic)], &options).await.ok()?;
        described.first()?.as_ref().ok()?.get("max.message.bytes")?.value.as_ref()?.parse().ok()
    }

    pub(crate) fn admin(&self) -> Result<(Detached<AdminClient<Health>>, AdminOptions)> {
        let timeout = Some(self.settings.timeout);
        let options = AdminOptions::new().request_timeout(timeout).operation_timeout(timeout);
        Ok((Detached::new(create(&self.settings.plain(), Health::default())?), options))
    }

    pub(crate) fn count_partitions(&self, topic: &str) -> Result<u32> {
        self.look_up(topic, |limit| self.try_count(topic, limit))?.ok_or_else(|| missing_topic(topic))
    }

    /// The brokers hear of a new topic a moment after the controller, and then have to open its partitions.
    fn await_new_topic(&self, topic: &str) -> Result<u32> {
        let count = self.look_up(topic, |limit| {
            self.try_count(topic, limit)?.ok_or(KafkaError::MetadataFetch(Code::LeaderNotAvailable))
        })?;
        self.locate(topic, 0..count, Offset::End).map(|_| count)
    }

    fn try_count(&self, topic: &str, limit: Duration) -> KafkaResult<Option<u32>> {
        let metadata = self.inspector.fetch_metadata(Some(topic), limit)?;
        let Some(topic) = metadata.topics().first() else { return Ok(None) };
        match topic.error().map(Code::from) {
            None => Ok(Some(topic.partitions().len() as u32)),
            Some(Code::UnknownTopicOrPartition) => Ok(None),
            Some(code) => Err(KafkaError::MetadataFetch(code)),
        }
    }

    /// Finds `at` in each partition: its beginning, its end, or a time in milliseconds.
    pub(crate) fn locate(
        &self,
        topic: &str,
        partitions: impl IntoIterator<Item = u32>,
        at: Offset,
    ) -> Result<Vec<Position>> {
        let wanted = partition_list(topic, partitions, at);
        if wanted.count() == 0 {
            return Ok(Vec::new());
        }
        self.look_up(topic, |limit| {
            let found = self.inspector.offsets_for_times(wanted.clone(), limit).and_then(|found| positions_in(&found));
            // A leader may not yet have heard of a partition that the metadata lists.
            found.map_err(|error| match kind_of(code_of(&error)) {
                ErrorKind::NotFound => KafkaError::MetadataFetch(Code::LeaderNotAvailable),
                _ => error,
            })
        })
    }

    fn look_up<T>(&self, topic: &str, mut attempt: impl FnMut(Duration) -> KafkaResult<T>) -> Result<T> {
        self.retry(&format!("look up topic {topic:?}"), |limit| {
            let known_cause = self.inspector.context().cause();
            let answer = attempt(limit);
            // Only events are queued here, and a millisecond takes them all.
            while answer.is_err() && self.inspector.poll(Duration::from_millis(1)).is_some() {}
            match (&answer, self.inspector.context().cause()) {
                (Ok(_), _) => {
                    while self.inspector.poll(Duration::ZERO).is_some() {}
                    self.inspector.context().note_answer();
                }
                // Waiting does not mend a password or a certificate.
                (Err(_), Some(cause @ (code @ (Code::Authentication | Code::SSL), _)))
                    if known_cause.as_ref() != Some(&cause) =>
                {
                    return Err(KafkaError::Global(code));
                }
                (Err(_), _) => {}
            }
            answer
        })
    }

    /// Repeats `attempt`, giving it longer each time, until it succeeds, fails for good, or the timeout is up.
    pub(crate) fn retry<T>(&self, action: &str, mut attempt: impl FnMut(Duration) -> KafkaResult<T>) -> Result<T> {
        let deadline = Instant::now() + self.settings.timeout;
        let mut limit = Duration::from_millis(250);
        loop {
            let code = match attempt(limit) {
                Ok(answer) => return Ok(answer),
                Err(error) => code_of(&error),
            };
            let left = deadline.saturating_duration_since(Instant::now() + REST_BETWEEN_TRIES);
            if kind_of(code) != ErrorKind::Unavailable || left.is_zero() {
                return Err(self.explain(action, code));
            }
            sleep(REST_BETWEEN_TRIES);
            limit = left.min(limit * 2);
        }
    }

    /// Where the connection is at fault, its own trouble says more than `code`.
    fn explain(&self, action: &str, code: Code) -> Error {
        use Code::{Authentication, BrokerTransportFailure, OperationTimedOut, SSL};
        match (code, self.inspector.context().cause()) {
            (Authentication | SSL | BrokerTransportFailure | OperationTimedOut, Some((cause, reason))) => {
                self.error(kind_of(cause), action, reason)
            }
            (BrokerTransportFailure | OperationTimedOut, None) => {
                self.error(kind_of(code), action, format!("no broker answered within {:?}", self.settings.timeout))
            }
            _ => self.error(kind_of(code), action, code),
        }
    }

    pub(crate) fn error(&self, kind: ErrorKind, action: &str, cause: impl ToString) -> Error {
        Error::new(kind, format!("cannot {action} on Kafka at {}", self.settings.brokers))
            .with_source(cause.to_string())
    }
}
