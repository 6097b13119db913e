//! The two sides of a service, made of plain publishers and subscribers.

mod publishers;
mod subscribers;

pub(super) use self::publishers::routed;
use self::publishers::{PrivateResults, Results, Submissions, private_topic};
use self::subscribers::{Filtered, Queries};
use super::ServiceOptions;
use super::protocol::RESULT;
use crate::backend::unique_id;
use crate::{
    Bus, Capability, PubSub, PubSubMessage, Publisher, Result, Route, Signal, Start, SubscribeOptions, Subscriber,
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
            let results = PrivateResults::new(bus, service);
            Ok((Box::new(results), Box::new(queries)))
        }
    }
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
