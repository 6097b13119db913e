//! The contract between a backend and its users.

use std::sync::Arc;

use async_trait::async_trait;
use futures::future::try_join_all;

use crate::{
    Batch, Bus, Capabilities, Capability, Context, Delivery, Position, PubSubMessage, Result, ServiceOptions,
    SubscribeOptions,
};

/// A broker: it opens publishers and subscribers on topics.
///
/// Users wrap one in a [`Bus`]. To write one, see [`backend`](crate::backend).
#[async_trait]
pub trait PubSub: Send + Sync {
    /// What this backend can do. Asking for anything else is an error, never a quiet downgrade.
    fn capabilities(&self) -> Capabilities;

    /// Opens a publisher, creating the topic if it is missing.
    async fn publisher(&self, topic: &str) -> Result<Box<dyn Publisher>>;

    /// Opens a subscriber. It returns once the start is fixed, so nothing published afterwards is missed.
    async fn subscriber(&self, topic: &str, options: SubscribeOptions) -> Result<Box<dyn Subscriber>>;

    /// Opens `count` publishers on one topic.
    async fn publishers(&self, topic: &str, count: usize) -> Result<Vec<Box<dyn Publisher>>> {
        try_join_all((0..count).map(|_| self.publisher(topic))).await
    }

    /// Opens `count` subscribers on one topic. In a group they share its messages.
    async fn subscribers(
        &self,
        topic: &str,
        options: SubscribeOptions,
        count: usize,
    ) -> Result<Vec<Box<dyn Subscriber>>> {
        try_join_all((0..count).map(|_| self.subscriber(topic, options.clone()))).await
    }

    /// Where each of a topic's partitions now ends, in order of partition: every message stored so far is before its
    /// partition's end, and every later one is at or after it. This never creates the topic.
    async fn end_positions(&self, _topic: &str) -> Result<Vec<Position>> {
        Err(Capability::EndPositions.unsupported())
    }

    /// How many partitions a topic has. This never creates the topic.
    async fn partitions(&self, topic: &str) -> Result<u32> {
        Ok(self.end_positions(topic).await?.len() as u32)
    }

    /// Has the broker keep a topic's messages from `positions` on, for a reader that stores its own place and reads by
    /// broadcast. This moves `group` forward without reading, and never back. It creates the topic and the group if
    /// need be, and a new group holds all of a partition that has no position. The group must have no members.
    ///
    /// A hold keeps messages as far as the broker keeps them for any group: Kafka's retention waits for none.
    async fn hold(&self, _topic: &str, _group: &str, _positions: &[Position]) -> Result<()> {
        Err(Capability::Holds.unsupported())
    }

    /// Deletes a group that has no members, so that nothing more is kept for it. One that is missing is no error.
    async fn release(&self, _topic: &str, _group: &str) -> Result<()> {
        Err(Capability::Holds.unsupported())
    }

    /// A hint that a topic's messages before `positions` are kept elsewhere: the backend may remove those that no group
    /// needs, without waiting for its retention.
    async fn trim(&self, _topic: &str, _positions: &[Position]) -> Result<()> {
        Ok(())
    }

    /// A hint, given before a topic is opened, that its messages matter only until they are read: the backend need
    /// not sync them, or keep them for later subscribers. A service says this of its two topics.
    async fn mark_transient(&self, _topic: &str) -> Result<()> {
        Ok(())
    }

    /// Opens one side of a service: what it writes, and what it reads. By default this opens the service's two
    /// topics. A request-and-response broker overrides it, and declares [`Capability::SingleReply`].
    async fn context(
        &self,
        service: &ServiceOptions,
        context: Context,
    ) -> Result<(Box<dyn Publisher>, Box<dyn Subscriber>)> {
        crate::service::context::open(self, service, context).await
    }
}

/// Makes a pointer to a PubSub a PubSub.
macro_rules! forward_pubsub {
    ($($header:tt)*) => {
        #[async_trait]
        $($header)* {
            fn capabilities(&self) -> Capabilities {
                (**self).capabilities()
            }

            async fn publisher(&self, topic: &str) -> Result<Box<dyn Publisher>> {
                (**self).publisher(topic).await
            }

            async fn subscriber(&self, topic: &str, options: SubscribeOptions) -> Result<Box<dyn Subscriber>> {
                (**self).subscriber(topic, options).await
            }

            async fn publishers(&self, topic: &str, count: usize) -> Result<Vec<Box<dyn Publisher>>> {
                (**self).publishers(topic, count).await
            }

            async fn subscribers(
                &self,
                topic: &str,
                options: SubscribeOptions,
                count: usize,
            ) -> Result<Vec<Box<dyn Subscriber>>> {
                (**self).subscribers(topic, options, count).await
            }

            async fn end_positions(&self, topic: &str) -> Result<Vec<Position>> {
                (**self).end_positions(topic).await
            }

            async fn partitions(&self, topic: &str) -> Result<u32> {
                (**self).partitions(topic).await
            }

            async fn hold(&self, topic: &str, group: &str, positions: &[Position]) -> Result<()> {
                (**self).hold(topic, group, positions).await
            }

            async fn release(&self, topic: &str, group: &str) -> Result<()> {
                (**self).release(topic, group).await
            }

            async fn trim(&self, topic: &str, positions: &[Position]) -> Result<()> {
                (**self).trim(topic, positions).await
            }

            async fn mark_transient(&self, topic: &str) -> Result<()> {
                (**self).mark_transient(topic).await
            }

            async fn context(
                &self,
                service: &ServiceOptions,
                context: Context,
            ) -> Result<(Box<dyn Publisher>, Box<dyn Subscriber>)> {
                (**self).context(service, context).await
            }
        }
    };
}

forward_pubsub!(impl<P: PubSub + ?Sized> PubSub for Arc<P>);
forward_pubsub!(impl<P: PubSub + ?Sized> PubSub for Box<P>);
forward_pubsub!(impl PubSub for Bus);

/// Writes to one topic. Share it between tasks, and keep many sends in flight for throughput.
#[async_trait]
pub trait Publisher: Send + Sync {
    /// Returns when the broker has the message. Sends keep the order in which they were first polled.
    ///
    /// If the future is dropped, the whole message is sent or none of it.
    async fn send(&self, message: PubSubMessage) -> Result<Sent>;

    /// Sends messages in order, and gives one result for each.
    async fn send_batch(&self, messages: Vec<PubSubMessage>) -> Vec<Result<Sent>> {
        send_one_by_one(self, messages).await
    }

    /// Delivers or visibly fails what was accepted. Later sends fail as closed. Closing again is harmless.
    async fn close(&self) -> Result<()> {
        Ok(())
    }
}

pub(crate) async fn send_one_by_one<P: Publisher + ?Sized>(
    publisher: &P,
    messages: Vec<PubSubMessage>,
) -> Vec<Result<Sent>> {
    let mut results = Vec::with_capacity(messages.len());
    for message in messages {
        results.push(publisher.send(message).await);
    }
    results
}

/// Reads one topic.
#[async_trait]
pub trait Subscriber: Send {
    /// Waits for the next message, and gives `None` once closed. The subscription goes on after an error, such as
    /// the [`ErrorKind::Gap`](crate::ErrorKind::Gap) that reports messages removed before they were read.
    ///
    /// This is cancel safe: dropping the future loses and reorders nothing.
    async fn receive(&mut self) -> Result<Option<Delivery>>;

    /// Waits for a message or an [`Event`](crate::Event), and gives it with whatever else is at hand: at most `max`
    /// messages, where 0 counts as 1. It never waits to fill up.
    ///
    /// This is cancel safe, so `tokio::time::timeout` gives it a deadline. By default a batch is one message.
    async fn receive_batch(&mut self, _max: usize) -> Result<Option<Batch>> {
        Ok(self.receive().await?.map(|delivery| Batch::from_iter([delivery])))
    }

    /// Stores the commits made so far, and gives back all that is unsettled. Closing again is harmless.
    async fn close(&mut self) -> Result<()> {
        Ok(())
    }
}

/// A broker's receipt for a message.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sent {
    position: Option<Position>,
}

impl Sent {
    /// A receipt from a broker that has positions. One that has none uses [`Sent::default`].
    pub fn at(position: Position) -> Self {
        Self { position: Some(position) }
    }

    /// Where the message was stored.
    pub fn position(&self) -> Option<Position> {
        self.position
    }
}
