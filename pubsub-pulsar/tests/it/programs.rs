//! The programs of the manual, with Pulsar's URL.

use std::time::Duration;

use anyhow::Result;
use pubsub_core::{Bus, Context, PubSub, PubSubMessage, Responder, Signal, Start, SubscribeOptions};

use crate::broker;
use crate::sandbox::{Sandbox, catch_up, within};

async fn connect() -> Result<Bus> {
    Ok(Bus::new(Sandbox::new().await?.connect("").await?))
}

async fn count(up_to: u32, responder: Responder<u32>) -> pubsub_core::Result<()> {
    for n in 0..up_to {
        responder.send(&n).await?;
    }
    Ok(())
}

#[tokio::test]
async fn publish_and_subscribe() -> Result<()> {
    #[derive(serde::Serialize, serde::Deserialize)]
    struct Order {
        id: u64,
    }

    let orders = connect().await?.topic::<Order>("orders");
    let mut billing = orders.subscribe(SubscribeOptions::group("billing")).await?;
    orders.publish(&Order { id: 7 }).await?;

    let order = within(billing.receive()).await??.expect("the bus is open");
    assert_eq!(order.value()?.id, 7);
    Ok(order.commit().await?)
}

#[tokio::test]
async fn two_contexts() -> Result<()> {
    let service = connect().await?.service("search");
    let (results_out, mut queries_in) = service.context(Context::QueryProcessing).await?;
    let (queries_out, mut results_in) = service.context(Context::QuerySubmission).await?;

    queries_out.send(PubSubMessage::new("q1", "ping")).await?;
    let query = within(queries_in.receive()).await??.expect("the bus is open");
    results_out.send(query.reply("pong").with_signal(Signal::Complete)).await?;
    query.commit().await?;

    let result = within(results_in.receive()).await??.expect("the bus is open");
    assert_eq!((result.id(), result.signal()), ("q1", Some(Signal::Complete)));
    assert_eq!(result.content().as_ref(), b"pong");
    Ok(result.commit().await?)
}

#[tokio::test]
async fn a_request_with_a_stream_of_replies() -> Result<()> {
    let service = connect().await?.service("count").accept_timeout(Duration::from_secs(60));
    let server = service.serve(count).concurrency(8).start().await?;

    let client = service.client::<u32, u32>().await?;
    let mut replies = client.request(&3).timeout(Duration::from_secs(60)).await?;
    let mut seen = Vec::new();
    while let Some(n) = replies.receive().await? {
        seen.push(n);
    }
    assert_eq!(seen, [0, 1, 2]);
    Ok(server.shutdown().await?)
}

#[tokio::test]
async fn a_sharded_submitter_s_replies_go_to_its_partition_alone() -> Result<()> {
    let pulsar = Sandbox::new().await?.connect(&broker::partitions(3)).await?;
    let service = Bus::new(pulsar.clone()).service("count").topics("queries", "results");
    let service = service.accept_timeout(Duration::from_secs(60));
    let server = service.serve(count).start().await?;
    for shard in [0, 2] {
        let client = service.clone().shard(shard).client::<u32, u32>().await?;
        let mut replies = client.request(&(shard + 1)).await?;
        let mut seen = Vec::new();
        while let Some(n) = within(replies.receive()).await?? {
            seen.push(n);
        }
        assert_eq!(seen, Vec::from_iter(0..=shard));
    }
    server.shutdown().await?;

    let mut results = pulsar.subscriber("results", SubscribeOptions::broadcast().start(Start::Earliest)).await?;
    let results = catch_up(&mut results, 3).await?;
    let routed =
        results.iter().filter_map(|result| Some((result.metadata().route()?.partition?, result.position?.partition())));
    assert_eq!(std::collections::BTreeSet::from_iter(routed), [(0, 0), (2, 2)].into());
    Ok(())
}
