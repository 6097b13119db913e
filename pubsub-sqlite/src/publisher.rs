//! Sending to a topic.

use pubsub_core::backend::Partitioner;
use pubsub_core::{Capabilities, Error, Position, PubSubMessage, Publisher, Result, Sent, async_trait};
use tokio::sync::{Mutex, oneshot};

use crate::store::Durability;
use crate::store::topics::Topic;
use crate::threads::{Append, Writer, answer};

pub(crate) struct SqlitePublisher {
    writer: Writer,
    topic: Topic,
    durability: Durability,
    capabilities: Capabilities,
    partitioner: Partitioner,
    /// Senders queue for this lock, which keeps them in order while they wait for room.
    is_open: Mutex<bool>,
}

impl SqlitePublisher {
    pub(crate) fn new(writer: Writer, topic: Topic, durability: Durability, capabilities: Capabilities) -> Self {
        Self { writer, topic, durability, capabilities, partitioner: Partitioner::default(), is_open: true.into() }
    }

    /// Checks a message, and gives it with its partition.
    fn route(&self, message: PubSubMessage) -> Result<(u32, PubSubMessage)> {
        self.capabilities.check_message(&message)?;
        let partition = self.partitioner.choose(&self.topic.name, &message, self.topic.partitions)?;
        Ok((partition, message.with_partition(None)))
    }

    async fn append(&self, messages: Vec<(u32, PubSubMessage)>) -> Result<Vec<Position>> {
        let bytes = messages.iter().map(|(_, message)| message.size() + size_of::<PubSubMessage>()).sum();
        let (reply, replied) = oneshot::channel();
        let enqueue = async {
            let is_open = self.is_open.lock().await;
            if !*is_open {
                return Err(Error::closed("publisher"));
            }
            let room = self.writer.reserve(bytes).await?;
            self.writer.append(Append {
                topic: self.topic.id,
                messages,
                durability: self.durability,
                reply,
                _room: room,
            });
            Ok(())
        };
        // A task that is out of budget would otherwise yield before it has its place in the queue.
        tokio::task::unconstrained(enqueue).await?;
        answer(replied).await
    }
}

#[async_trait]
impl Publisher for SqlitePublisher {
    async fn send(&self, message: PubSubMessage) -> Result<Sent> {
        Ok(Sent::at(self.append(vec![self.route(message)?]).await?[0]))
    }

    /// The messages that pass their checks are stored in one transaction.
    async fn send_batch(&self, messages: Vec<PubSubMessage>) -> Vec<Result<Sent>> {
        let mut accepted = Vec::with_capacity(messages.len());
        let mut accept = |routed| {
            accepted.push(routed);
            accepted.len() - 1
        };
        let indexes: Vec<_> = messages.into_iter().map(|message| self.route(message).map(&mut accept)).collect();
        let stored = if accepted.is_empty() { Ok(Vec::new()) } else { self.append(accepted).await };
        let receipt = |index: usize| stored.as_ref().map(|positions| Sent::at(positions[index])).map_err(Error::clone);
        indexes.into_iter().map(|index| index.and_then(receipt)).collect()
    }

    async fn close(&self) -> Result<()> {
        *self.is_open.lock().await = false;
        self.writer.run(|_| Ok(())).await
    }
}
