//! The two sides of a service, made of plain publishers and subscribers.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use async_trait::async_trait;
use bytes::Bytes;
use futures::future::{Either, select, try_join_all};
use parking_lot::Mutex;

use super::ServiceOptions;
use super::protocol::RESULT;
use crate::backend::unique_id;
use crate::{
    Bus, Capability, Delivery, Error, PubSub, PubSubMessage, Publisher, Result, Route, Sent, Signal, Start,
    SubscribeOptions, Subscriber,
};

/// A side of a service.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Context {
    /// Writes queries, each with the route back to this submitter, and reads this submitter's results.
    QuerySubmission,
    /// Reads queries and signals, and writes results.
    QueryProcessing,
}

type Halves = (Box<dyn Publisher>, Box<dyn Subscriber>);

pub(crate) async fn open<P: PubSub + ?Sized>(pubsub: &P, service: &ServiceOptions, context: Context) -> Result<Halves> {
    tokio::try_join!(pubsub.mark_transient(&service.query_topic), pubsub.mark_transient(&service.result_topic))?;
    match context {
        Context::QuerySubmission => {
            let options = SubscribeOptions {
                partitions: service.shard.map(|shard| vec![shard]),
                ..SubscribeOptions::broadcast()
            };
            let route = Route::new(unique_id()).with_partition(service.shard);
            open_submission(pubsub, service, route, &service.result_topic, options).await
        }
        Context::QueryProcessing => {
            let (results, queries) = tokio::try_join!(
                Results::open(pubsub, service),
                Queries::open(pubsub, service, SubscribeOptions::broadcast())
            )?;
            Ok((Box::new(results), Box::new(queries)))
        }
    }
}

/// Each submitter has a result topic of its own, and each processor a group of its own for signals.
pub(super) async fn open_without_broadcast(bus: &Bus, service: &ServiceOptions, context: Context) -> Result<Halves> {
    if service.shard.is_some() {
        return Err(Capability::Broadcast.unsupported());
    }
    bus.mark_transient(&service.query_topic).await?;
    let id = unique_id();
    let own_group = SubscribeOptions::group(format!("{}-{id}", service.name));
    match context {
        Context::QuerySubmission => {
            let topic = private_topic(service, &id);
            bus.mark_transient(&topic).await?;
            open_submission(bus, service, Route::new(id), &topic, own_group).await
        }
        Context::QueryProcessing => {
            let start = if bus.capabilities().has(Capability::StartLatest) { Start::Latest } else { Start::Earliest };
            let queries = Queries::open(bus, service, own_group.start(start)).await?;
            let results = PrivateResults {
                bus: bus.clone(),
                service: service.clone(),
                open: Mutex::default(),
                closed: false.into(),
            };
            Ok((Box::new(results), Box::new(queries)))
        }
    }
}

fn private_topic(service: &ServiceOptions, submitter: &str) -> String {
    format!("{}-{submitter}", service.result_topic)
}

async fn open_submission<P: PubSub + ?Sized>(
    pubsub: &P,
    service: &ServiceOptions,
    route: Route,
    result_topic: &str,
    options: SubscribeOptions,
) -> Result<Halves> {
    let is_shared = service.query_topic == result_topic;
    let submitter = route.submitter.clone();
    let is_mine = move |message: &PubSubMessage| {
        let is_for_all = || message.signal() == Some(Signal::Replay);
        (!is_shared || message.header(RESULT).is_some())
            && message.metadata().route().map_or_else(is_for_all, |route| route.submitter == submitter)
    };
    let (publisher, results) = tokio::try_join!(
        pubsub.publisher(&service.query_topic),
        Filtered::open(pubsub, result_topic, options, is_mine)
    )?;
    Ok((Box::new(Submissions { publisher, route }), Box::new(results)))
}

/// Gives `message` a key unless it has one.
pub(super) fn keyed_by(message: PubSubMessage, key: impl FnOnce(&PubSubMessage) -> &str) -> PubSubMessage {
    if message.key().is_some() {
        return message;
    }
    let key = Bytes::copy_from_slice(key(&message).as_bytes());
    message.with_key(key)
}

/// Addresses a result to its submitter. With the submitter as the key, all that it is sent stays in order.
pub(super) fn routed(message: PubSubMessage) -> PubSubMessage {
    let partition = message.metadata().route().and_then(|route| route.partition).or(message.partition());
    keyed_by(message, |message| message.metadata().route().map_or(message.id(), |route| &route.submitter))
        .with_partition(partition)
}

/// Writes queries and signals, with the way back.
struct Submissions {
    publisher: Box<dyn Publisher>,
    route: Route,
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
struct Results {
    publisher: Box<dyn Publisher>,
    /// Queries are on this topic too.
    is_shared: bool,
    /// How many partitions submitters may be sharded over.
    shards: u32,
}

impl Results {
    async fn open<P: PubSub + ?Sized>(pubsub: &P, service: &ServiceOptions) -> Result<Self> {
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

/// Writes each result to its submitter's own topic.
struct PrivateResults {
    bus: Bus,
    service: ServiceOptions,
    open: Mutex<HashMap<Arc<str>, Arc<dyn Publisher>>>,
    closed: AtomicBool,
}

impl PrivateResults {
    /// Past this many submitters, the publishers are opened afresh, which lets go of those that have left.
    const MAX_OPEN: usize = 1024;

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

/// Reads queries and signals with a subscriber each, so that unsettled queries never hold back a signal.
struct Queries {
    queries: Filtered,
    signals: Filtered,
    turn: u8,
}

impl Queries {
    /// Queries go first, as a query is sent before its signals, except on one turn in this many.
    const SIGNALS_FIRST: u8 = 16;

    async fn open<P: PubSub + ?Sized>(
        pubsub: &P,
        service: &ServiceOptions,
        everything: SubscribeOptions,
    ) -> Result<Self> {
        let is_shared = service.query_topic == service.result_topic;
        let wanted = |is_signal| {
            move |message: &PubSubMessage| {
                message.signal().is_some() == is_signal && !(is_shared && message.header(RESULT).is_some())
            }
        };
        let share = match (&service.group, &everything.group) {
            (Some(group), _) => SubscribeOptions::group(group),
            (None, Some(own)) => SubscribeOptions::group(format!("{own}-queries")).start(everything.start.clone()),
            (None, None) => SubscribeOptions::broadcast(),
        };
        let topic = &service.query_topic;
        let (queries, signals) = tokio::try_join!(
            Filtered::open(pubsub, topic, share.max_unsettled(service.max_waiting), wanted(false)),
            Filtered::open(pubsub, topic, everything, wanted(true)),
        )?;
        Ok(Self { queries, signals, turn: 0 })
    }
}

#[async_trait]
impl Subscriber for Queries {
    async fn receive(&mut self) -> Result<Option<Delivery>> {
        self.turn = (self.turn + 1) % Self::SIGNALS_FIRST;
        let (queries, signals) = (self.queries.receive(), self.signals.receive());
        let both = if self.turn == 0 { select(signals, queries) } else { select(queries, signals) };
        let (Either::Left((received, _)) | Either::Right((received, _))) = both.await;
        received
    }

    async fn close(&mut self) -> Result<()> {
        let (queries, signals) = tokio::join!(self.queries.close(), self.signals.close());
        queries.and(signals)
    }
}

/// Commits and passes over the messages that are meant for others.
struct Filtered {
    subscriber: Box<dyn Subscriber>,
    is_wanted: Box<dyn Fn(&PubSubMessage) -> bool + Send>,
}

impl Filtered {
    async fn open<P: PubSub + ?Sized>(
        pubsub: &P,
        topic: &str,
        options: SubscribeOptions,
        is_wanted: impl Fn(&PubSubMessage) -> bool + Send + 'static,
    ) -> Result<Self> {
        options.check(topic, pubsub.capabilities())?;
        Ok(Self { subscriber: pubsub.subscriber(topic, options).await?, is_wanted: Box::new(is_wanted) })
    }
}

#[async_trait]
impl Subscriber for Filtered {
    async fn receive(&mut self) -> Result<Option<Delivery>> {
        while let Some(delivery) = self.subscriber.receive().await? {
            // A message whose fields cannot be read may be anyone's, so everyone hears of it.
            if let Err(error) = crate::serdes::check_readable(&delivery) {
                delivery.commit_in_background();
                return Err(error);
            }
            if (self.is_wanted)(&delivery) {
                return Ok(Some(delivery));
            }
            delivery.commit_in_background();
        }
        Ok(None)
    }

    async fn close(&mut self) -> Result<()> {
        self.subscriber.close().await
    }
}
