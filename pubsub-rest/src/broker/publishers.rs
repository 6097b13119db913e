//! The broker's publishers: one for each topic, shared by all its clients.

use std::collections::HashMap;
use std::mem::take;
use std::sync::Arc;

use futures::future::join_all;
use parking_lot::Mutex;
use pubsub_core::{Error, ErrorKind, PubSub, PubSubMessage, Publisher, Result, Sent};

use super::budget::Budget;

/// With this many open, those that no request is using are dropped.
const KEPT: usize = 1024;

pub(super) struct Publishers {
    open: Mutex<HashMap<String, Arc<TopicPublisher>>>,
    max_queued_bytes: usize,
}

pub(super) struct TopicPublisher {
    topic: String,
    publisher: Box<dyn Publisher>,
    /// The bytes of the requests that wait for the PubSub.
    queued: Budget,
}

impl Publishers {
    pub(super) fn new(max_queued_bytes: usize) -> Self {
        Self { open: Mutex::default(), max_queued_bytes }
    }

    pub(super) async fn get(&self, pubsub: &dyn PubSub, topic: &str) -> Result<Arc<TopicPublisher>> {
        if let Some(open) = self.open.lock().get(topic) {
            return Ok(open.clone());
        }
        let publisher = pubsub.publisher(topic).await?;
        let opened = TopicPublisher { topic: topic.to_owned(), publisher, queued: Budget::new(self.max_queued_bytes) };
        let mut open = self.open.lock();
        if open.len() >= KEPT {
            open.retain(|_, publisher| Arc::strong_count(publisher) > 1);
        }
        Ok(open.entry(topic.to_owned()).or_insert(Arc::new(opened)).clone())
    }

    /// Has the topic's next request open a new publisher.
    pub(super) fn forget(&self, topic: &str) {
        self.open.lock().remove(topic);
    }

    pub(super) async fn close_all(&self) -> Result<()> {
        let open = take(&mut *self.open.lock());
        join_all(open.values().map(|open| open.publisher.close())).await.into_iter().collect()
    }
}

impl TopicPublisher {
    /// Sends the messages of a request of `bytes`, unless too many are already waiting.
    pub(super) async fn send(&self, messages: Vec<PubSubMessage>, bytes: usize) -> Result<Vec<Result<Sent>>> {
        let mut claim = self.queued.claim();
        if !claim.grow(bytes) {
            let (topic, limit) = (&self.topic, self.queued.limit());
            let message = format!("topic {topic:?} is at its limit of {limit} bytes waiting to be stored");
            return Err(Error::new(ErrorKind::Unavailable, message));
        }
        Ok(self.publisher.send_batch(messages).await)
    }
}
