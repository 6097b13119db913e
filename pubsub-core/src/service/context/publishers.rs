//! What each side of a service writes with: publishers that address their messages.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;
use bytes::Bytes;
use futures::future::try_join_all;
use parking_lot::Mutex;

use crate::service::protocol::RESULT;
use crate::{Bus, Capability, Error, PubSub, PubSubMessage, Publisher, Result, Route, Sent, ServiceOptions, Signal};

/// Gives `message` a key unless it has one.
fn keyed_by(message: PubSubMessage, key: impl FnOnce(&PubSubMessage) -> &str) -> PubSubMessage {
    if message.key().is_some() {
        return message;
    }
    let key = Bytes::copy_from_slice(key(&message).as_bytes());
    message.with_key(key)
}

/// Addresses a result to its submitter. With the submitter as the key, all that it is sent stays in order.
pub(in crate::service) fn routed(message: PubSubMessage) -> PubSubMessage {
    let partition = message.metadata().route().and_then(|route| route.partition).or(message.partition());
    keyed_by(message, |message| message.metadata().route().map_or(message.id(), |route| &route.submitter))
        .with_partition(partition)
}

/// Writes queries and signals, with the way back.
pub(super) struct Submissions {
    pub publisher: Box<dyn Publisher>,
    pub route: Route,
}

impl Submissions {
    fn address(&self, message: PubSubMessage) -> PubSubMessage {
        let message = keyed_by(message, PubSubMessage::id);
        if message.metadata().route().is_some() { message } else { message.with_route(self.route.clone()) }
    }
}

#[async_trait]
impl Publisher for Submissions {
    async fn send(&self, message: PubSubMessage) -> Result<Sent> {
        self.publisher.send(self.address(message)).await
    }

    async fn send_batch(&self, messages: Vec<PubSubMessage>) -> Vec<Result<Sent>> {
        self.publisher.send_batch(messages.into_iter().map(|message| self.address(message)).collect()).await
    }

    async fn close(&self) -> Result<()> {
        self.publisher.close().await
    }
}

/// Writes results to the one result topic.
pub(super) struct Results {
    publisher: Box<dyn Publisher>,
    /// Queries are on this topic too.
    is_shared: bool,
    /// How many partitions submitters may be sharded over.
    shards: u32,
}

impl Results {
    pub(super) async fn open<P: PubSub + ?Sized>(pubsub: &P, service: &ServiceOptions) -> Result<Self> {
        let publisher = pubsub.publisher(&service.result_topic).await?;
        let capabilities = pubsub.capabilities();
        let can_count = capabilities.has(Capability::Partitions) && capabilities.has(Capability::EndPositions);
        let shards = if can_count { pubsub.partitions(&service.result_topic).await? } else { 1 };
        Ok(Self { publisher, is_shared: service.query_topic == service.result_topic, shards })
    }

    fn address(&self, message: PubSubMessage) -> PubSubMessage {
        routed(if self.is_shared { message.with_header(RESULT, "") } else { message })
    }

    fn is_for_every_shard(&self, message: &PubSubMessage) -> bool {
        self.shards > 1 && message.signal() == Some(Signal::Replay) && message.metadata().route().is_none()
    }
}

#[async_trait]
impl Publisher for Results {
    async fn send(&self, message: PubSubMessage) -> Result<Sent> {
        let message = self.address(message);
        if !self.is_for_every_shard(&message) {
            return self.publisher.send(message).await;
        }
        let copies = (0..self.shards).map(|shard| message.clone().with_partition(shard)).collect();
        self.publisher.send_batch(copies).await.into_iter().try_fold(Sent::default(), |_, sent| sent)
    }

    async fn send_batch(&self, messages: Vec<PubSubMessage>) -> Vec<Result<Sent>> {
        if messages.iter().any(|message| self.is_for_every_shard(message)) {
            return crate::traits::send_one_by_one(self, messages).await;
        }
        self.publisher.send_batch(messages.into_iter().map(|message| self.address(message)).collect()).await
    }

    async fn close(&self) -> Result<()> {
        self.publisher.close().await
    }
}

pub(super) fn private_topic(service: &ServiceOptions, submitter: &str) -> String {
    format!("{}-{submitter}", service.result_topic)
}

/// Writes each result to its submitter's own topic.
pub(super) struct PrivateResults {
    bus: Bus,
    service: ServiceOptions,
    open: Mutex<HashMap<Arc<str>, Arc<dyn Publisher>>>,
    closed: AtomicBool,
}

impl PrivateResults {
    /// Past this many submitters, the publishers are opened afresh, which lets go of those that have left.
    const MAX_OPEN: usize = 1024;

    pub(super) fn new(bus: &Bus, service: &ServiceOptions) -> Self {
        Self { bus: bus.clone(), service: service.clone(), open: Mutex::default(), closed: false.into() }
    }

    async fn publisher(&self, submitter: &Arc<str>) -> Result<Arc<dyn Publisher>> {
        if let Some(publisher) = self.open.lock().get(submitter) {
            return Ok(publisher.clone());
        }
        let publisher = self.bus.publisher(&private_topic(&self.service, submitter)).await?;
        let mut open = self.open.lock();
        if open.len() >= Self::MAX_OPEN {
            open.clear();
        }
        Ok(open.entry(submitter.clone()).or_insert(publisher.into()).clone())
    }
}

#[async_trait]
impl Publisher for PrivateResults {
    async fn send(&self, message: PubSubMessage) -> Result<Sent> {
        if self.closed.load(Ordering::Relaxed) {
            return Err(Error::closed("publisher"));
        }
        match message.metadata().route() {
            Some(route) => self.publisher(&route.submitter).await?.send(routed(message)).await,
            // Submitters learn of a new processor when it answers their heartbeats.
            None if message.signal() == Some(Signal::Replay) => Ok(Sent::default()),
            None => {
                Err(Error::invalid("a result needs a route on a broker that cannot broadcast: make it with `reply`"))
            }
        }
    }

    async fn close(&self) -> Result<()> {
        self.closed.store(true, Ordering::Relaxed);
        let open = std::mem::take(&mut *self.open.lock());
        try_join_all(open.values().map(|publisher| publisher.close())).await.map(drop)
    }
}
