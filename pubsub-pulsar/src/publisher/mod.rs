//! Sending to a topic: each message goes to the task of its partition.

mod producer;

use std::sync::Arc;

use futures::future::try_join_all;
use parking_lot::RwLock;
use pubsub_core::backend::Partitioner;
use pubsub_core::{Capabilities, Error, ErrorKind, PubSubMessage, Publisher, Result, Sent, async_trait};
use tokio::sync::{mpsc, oneshot};
use tokio::time::Instant;
use tokio_util::task::{AbortOnDropHandle, TaskTracker};

use self::producer::{Outgoing, Producer};
use crate::client::{Client, Topic};
use crate::wire::keys;

pub(crate) struct PulsarPublisher {
    topic: String,
    capabilities: Capabilities,
    partitioner: Partitioner,
    producers: Arc<Producers>,
    growth: AbortOnDropHandle<()>,
}

/// The tasks of a topic's partitions.
struct Producers {
    /// In order of partition, and `None` once closed.
    queues: RwLock<Option<Vec<mpsc::UnboundedSender<Outgoing>>>>,
    tasks: TaskTracker,
}

impl PulsarPublisher {
    pub(crate) async fn open(
        client: Arc<Client>,
        topic: &str,
        capabilities: Capabilities,
        batching: bool,
    ) -> Result<Self> {
        let mut topic = Topic::find(&client, topic, true).await?;
        let mut first: Vec<_> =
            topic.partitions().map(|partition| Producer::new(client.clone(), partition, batching)).collect();
        let deadline = Instant::now() + client.settings.timeout;
        try_join_all(first.iter_mut().map(|producer| producer.attach(deadline))).await?;

        let producers = Arc::new(Producers { queues: Some(Vec::new()).into(), tasks: TaskTracker::new() });
        producers.start(first);
        let (name, growing) = (topic.name.clone(), producers.clone());
        let growth = AbortOnDropHandle::new(tokio::spawn(async move {
            loop {
                let added = topic.grow(&client).await.into_iter();
                growing.start(added.map(|partition| Producer::new(client.clone(), partition, batching)));
            }
        }));
        Ok(Self { topic: name, capabilities, partitioner: Partitioner::default(), producers, growth })
    }

    /// Gives the message its place in line at once. The line needs no bound: each place belongs to a caller who waits.
    fn enqueue(&self, message: PubSubMessage) -> Result<oneshot::Receiver<Result<Sent>>> {
        let queues = self.producers.queues.read();
        let queues = queues.as_ref().ok_or_else(|| Error::closed("publisher"))?;
        let size = self.check_size(&message)?;
        let count = queues.len() as u32;
        let partition = match (message.partition(), message.key()) {
            (None, Some(key)) if count > 1 => keys::partition_for_key(key, count),
            _ => self.partitioner.choose(&self.topic, &message, count)?,
        };
        let (reply, receipt) = oneshot::channel();
        queues[partition as usize].send(Outgoing { message, size, reply }).map_err(|_| Error::closed("publisher"))?;
        Ok(receipt)
    }

    /// A broker answers an oversized frame by closing the connection, which others share.
    fn check_size(&self, message: &PubSubMessage) -> Result<usize> {
        let size = self.capabilities.check_message(message)?;
        let size = size + message.key().map_or(0, |key| keys::to_text(key).0.len() - key.len());
        match self.capabilities.max_message_size() {
            Some(limit) if size > limit => Err(Error::new(
                ErrorKind::TooLarge,
                format!("the message is {size} bytes with its key in Base64, and the limit is {limit} bytes"),
            )),
            _ => Ok(size),
        }
    }
}

impl Producers {
    fn start(&self, producers: impl IntoIterator<Item = Producer>) {
        if let Some(queues) = &mut *self.queues.write() {
            for producer in producers {
                let (queue, requests) = mpsc::unbounded_channel();
                self.tasks.spawn(producer.run(requests));
                queues.push(queue);
            }
        }
    }
}

async fn outcome(enqueued: Result<oneshot::Receiver<Result<Sent>>>) -> Result<Sent> {
    let ended = |_| Err(Error::new(ErrorKind::OutcomeUnknown, "the publisher's runtime shut down during a send"));
    enqueued?.await.unwrap_or_else(ended)
}

#[async_trait]
impl Publisher for PulsarPublisher {
    async fn send(&self, message: PubSubMessage) -> Result<Sent> {
        outcome(self.enqueue(message)).await
    }

    async fn send_batch(&self, messages: Vec<PubSubMessage>) -> Vec<Result<Sent>> {
        let enqueued: Vec<_> = messages.into_iter().map(|message| self.enqueue(message)).collect();
        let mut results = Vec::with_capacity(enqueued.len());
        for receipt in enqueued {
            results.push(outcome(receipt).await);
        }
        results
    }

    async fn close(&self) -> Result<()> {
        self.growth.abort();
        *self.producers.queues.write() = None;
        self.producers.tasks.close();
        self.producers.tasks.wait().await;
        Ok(())
    }
}
