//! Sending to a topic.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use pubsub_core::backend::{headers, missing_partition, missing_topic};
use pubsub_core::{Capabilities, Error, ErrorKind, PubSubMessage, Publisher, Result, Sent, async_trait};
use rdkafka::error::RDKafkaErrorCode as Code;
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::{BaseRecord, Producer, ThreadedProducer};
use tokio::sync::{Mutex, MutexGuard};
use tokio::task::coop::unconstrained;

use crate::blocking::{self, Detached};
use crate::cluster::Cluster;
use crate::health::{Health, code_of, kind_of};
use crate::reports::{Report, Reporter, Reports, Slot};
use crate::settings::{FRAMING, create};

/// How often a full queue is tried again.
const FULL_QUEUE_REST: Duration = Duration::from_millis(2);

pub(crate) struct KafkaPublisher {
    cluster: Arc<Cluster>,
    topic: String,
    partitions: u32,
    limits: Capabilities,
    producer: Arc<Detached<ThreadedProducer<Reporter>>>,
    /// Senders queue here, so that none overtakes one that waits. It holds when a wait last ended well.
    turn: Mutex<Instant>,
    is_closed: AtomicBool,
}

impl KafkaPublisher {
    pub(crate) async fn open(cluster: &Arc<Cluster>, topic: &str) -> Result<Self> {
        let partitions = cluster.open_topic(topic, true).await?;
        // A batch over the topic's limit is refused whole, however small its messages.
        let largest_batch = cluster.largest_batch(topic).await.unwrap_or(usize::MAX);
        let largest_message = cluster.settings.max_message_size().min(largest_batch.saturating_sub(FRAMING));
        let producer = cluster.ask(topic, move |cluster, topic| {
            let producer: ThreadedProducer<Reporter> =
                create(&cluster.settings.producer(largest_batch), Reporter::default())?;
            let action = format!("open a publisher on topic {topic:?}");
            cluster.retry(&action, |limit| producer.client().fetch_metadata(Some(topic), limit))?;
            Ok(Arc::new(Detached::new(producer)))
        });
        Ok(Self {
            cluster: cluster.clone(),
            topic: topic.to_owned(),
            partitions,
            limits: Capabilities::log().with_max_message_size(largest_message),
            producer: producer.await?,
            turn: Mutex::new(Instant::now()),
            is_closed: AtomicBool::new(false),
        })
    }

    async fn take_turn(&self) -> Turn<'_> {
        let asked = Instant::now();
        // Yielding to the runtime before joining the queue would let a later send get ahead.
        Turn { asked, last_progress: unconstrained(self.turn.lock()).await }
    }

    /// Hands a message to librdkafka, once it has room and a broker. Whatever fails here was not sent.
    async fn enqueue(&self, message: &PubSubMessage, slot: impl Fn() -> Slot, turn: &mut Turn<'_>) -> Result<()> {
        self.limits.check_message(message)?;
        let mut has_waited = false;
        loop {
            if self.is_closed.load(Ordering::Relaxed) {
                return Err(Error::closed("publisher"));
            }
            let code = match self.try_enqueue(message, slot()) {
                Ok(()) if has_waited => {
                    *turn.last_progress = Instant::now();
                    return Ok(());
                }
                Ok(()) => return Ok(()),
                Err(code @ (Code::QueueFull | Code::AllBrokersDown)) => code,
                Err(code) => return Err(self.refusal(code, message.partition())),
            };
            let left = self.cluster.settings.timeout.saturating_sub(turn.asked.max(*turn.last_progress).elapsed());
            if left.is_zero() {
                return Err(self.error(ErrorKind::Unavailable, self.health().explain(code)));
            }
            if code == Code::AllBrokersDown {
                self.probe(left.min(Duration::from_secs(1))).await?;
            }
            tokio::time::sleep(FULL_QUEUE_REST).await;
            has_waited = true;
        }
    }

    fn try_enqueue(&self, message: &PubSubMessage, slot: Slot) -> Result<(), Code> {
        // librdkafka would take it, and could not say later whether it had ever left.
        if self.health().is_down() {
            return Err(Code::AllBrokersDown);
        }
        let mut wire_headers: Option<OwnedHeaders> = None;
        headers::encode(message, |key, value| {
            wire_headers = Some(wire_headers.take().unwrap_or_default().insert(Header { key, value: Some(value) }));
        });
        let record = BaseRecord {
            topic: &self.topic,
            partition: message.partition().map(|partition| i32::try_from(partition).unwrap_or(i32::MAX)),
            payload: (!message.is_tombstone()).then(|| &message.content()[..]),
            key: message.key().map(|key| &key[..]),
            timestamp: None,
            headers: wire_headers,
            delivery_opaque: Box::new(slot),
        };
        self.producer.send(record).map_err(|(error, _)| code_of(&error))
    }

    /// Finds out whether a broker answers again.
    async fn probe(&self, limit: Duration) -> Result<()> {
        let producer = self.producer.clone();
        let probe = move |_: &Cluster, topic: &str| {
            if producer.client().fetch_metadata(Some(topic), limit).is_ok() {
                producer.context().health.note_answer();
            }
            Ok(())
        };
        self.cluster.ask(&self.topic, probe).await
    }

    fn outcome(&self, report: Report, partition: Option<u32>) -> Result<Sent> {
        report.map_err(|code| {
            let refusal = self.refusal(code, partition);
            match refusal.kind() {
                // An earlier try may have been stored, whatever ended the last one.
                ErrorKind::Unavailable | ErrorKind::Other => {
                    self.error(ErrorKind::OutcomeUnknown, self.health().explain(code))
                }
                _ => refusal,
            }
        })
    }

    fn refusal(&self, code: Code, partition: Option<u32>) -> Error {
        if let Some((code, reason)) = self.producer.client().fatal_error() {
            return self.error(kind_of(code), format!("this publisher has failed for good: {reason}"));
        }
        match (code, kind_of(code), partition) {
            (Code::UnknownPartition, _, Some(partition)) if partition >= self.partitions => {
                missing_partition(&self.topic, partition, self.partitions)
            }
            (_, ErrorKind::NotFound, _) => missing_topic(&self.topic),
            (_, ErrorKind::TooLarge, _) => {
                self.error(ErrorKind::TooLarge, "the message's batch is over the topic's max.message.bytes")
            }
            (_, kind, _) => self.error(kind, code),
        }
    }

    fn error(&self, kind: ErrorKind, cause: impl ToString) -> Error {
        let action = if kind == ErrorKind::OutcomeUnknown { "confirm a message for" } else { "send to" };
        self.cluster.error(kind, &format!("{action} topic {:?}", self.topic), cause)
    }

    fn health(&self) -> &Health {
        &self.producer.context().health
    }
}

/// The right to enqueue. Its holder gives up once the timeout has passed with no progress.
struct Turn<'a> {
    asked: Instant,
    last_progress: MutexGuard<'a, Instant>,
}

#[async_trait]
impl Publisher for KafkaPublisher {
    async fn send(&self, message: PubSubMessage) -> Result<Sent> {
        let (reports, reported) = Reports::new(1);
        self.enqueue(&message, move || (reports.clone(), 0), &mut self.take_turn().await).await?;
        self.outcome(reported.await[0], message.partition())
    }

    async fn send_batch(&self, messages: Vec<PubSubMessage>) -> Vec<Result<Sent>> {
        let ((reports, reported), mut refusals) = (Reports::new(messages.len()), BTreeMap::new());
        let mut turn = self.take_turn().await;
        for (index, message) in messages.iter().enumerate() {
            if let Err(error) = self.enqueue(message, || (reports.clone(), index), &mut turn).await {
                refusals.insert(index, error);
            }
        }
        drop((turn, reports));
        // The messages are freed while the broker is busy.
        let partitions: Vec<_> = messages.iter().map(PubSubMessage::partition).collect();
        drop(messages);
        let result =
            |(index, report)| refusals.remove(&index).map_or_else(|| self.outcome(report, partitions[index]), Err);
        reported.await.into_iter().enumerate().map(result).collect()
    }

    async fn close(&self) -> Result<()> {
        self.is_closed.store(true, Ordering::Relaxed);
        // Messages time out by themselves, at librdkafka's next scan.
        let (producer, limit) = (self.producer.clone(), self.cluster.settings.timeout + Duration::from_secs(1));
        let flushed = blocking::run(move || Ok(producer.flush(limit))).await?;
        flushed.map_err(|error| self.error(ErrorKind::OutcomeUnknown, self.health().explain(code_of(&error))))
    }
}
