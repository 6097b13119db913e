//! Batches, limits, and sends across a lost producer.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use futures::future::try_join_all;
use pubsub_core::{ErrorKind, Position, PubSub, PubSubMessage, Start, SubscribeOptions};

use crate::broker;
use crate::sandbox::{Sandbox, TOPIC, catch_up, eventually, next, numbered, numbers, publish, take, within};

fn entries(positions: &[Position]) -> usize {
    positions.iter().map(|position| position.parts()[1]).collect::<BTreeSet<_>>().len()
}

#[tokio::test]
async fn a_burst_is_batched_and_each_receipt_has_its_message_s_position() -> Result<()> {
    let pulsar = Sandbox::new().await?.connect("").await?;
    let positions = publish(&pulsar, numbered(0..30_000)).await?;
    assert!(entries(&positions) < 100);
    let mut subscriber = pulsar.subscriber(TOPIC, SubscribeOptions::group("readers")).await?;
    let records = catch_up(&mut subscriber, 1).await?;
    assert!(numbers(&records).into_iter().eq(0..30_000));
    assert!(records.iter().filter_map(|record| record.position).eq(positions));
    Ok(())
}

#[tokio::test]
async fn without_batching_each_message_is_an_entry_and_a_burst_waits_its_turn() -> Result<()> {
    let positions = publish(&Sandbox::new().await?.connect("batching=false").await?, numbered(0..2500)).await?;
    assert!(positions.is_sorted());
    assert_eq!(entries(&positions), 2500);
    Ok(())
}

#[tokio::test]
async fn a_key_that_base64_makes_too_large_harms_no_other_message() -> Result<()> {
    let pulsar = Sandbox::new().await?.connect("").await?;
    let limit = pulsar.capabilities().max_message_size().context("no limit")?;
    assert_eq!(limit, (5 << 20) - 1024);
    let large = PubSubMessage::from_content(vec![0; limit - 100_000]).with_key(vec![0xff; 100_000]);
    let sent = pulsar.publisher(TOPIC).await?.send_batch(vec![large, PubSubMessage::default()]).await;
    assert_eq!(sent[0].as_ref().map_err(|error| error.kind()), Err(ErrorKind::TooLarge));
    assert!(sent[1].is_ok());
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn sends_outlast_the_topic_moving_and_a_deduplicating_broker_stores_each_once() -> Result<()> {
    let sandbox = Sandbox::with_policies(r#""deduplicationEnabled": true,"#).await?;
    let pulsar = sandbox.connect("").await?;
    let publisher = pulsar.publisher(TOPIC).await?;
    let moving = tokio::spawn(async move {
        for _ in 0..3 {
            // Statistics have the broker load the topic again.
            sandbox.admin("GET", "/stats", "").await?;
            sandbox.admin("PUT", "/unload", "").await?;
        }
        anyhow::Ok(())
    });
    let mut count = 0;
    while !moving.is_finished() {
        let sends = numbered(count..count + 50).into_iter().map(|message| publisher.send(message));
        count += within(try_join_all(sends)).await??.len() as u64;
    }
    moving.await??;
    let mut subscriber = pulsar.subscriber(TOPIC, SubscribeOptions::group("readers")).await?;
    assert_eq!(numbers(&catch_up(&mut subscriber, 1).await?), Vec::from_iter(0..count));
    Ok(())
}

#[tokio::test]
async fn a_terminated_topic_fails_sends_and_can_still_be_read() -> Result<()> {
    let sandbox = Sandbox::new().await?;
    let pulsar = sandbox.connect("").await?;
    let publisher = pulsar.publisher(TOPIC).await?;
    publish(&pulsar, numbered(0..3)).await?;
    sandbox.admin("POST", "/terminate", "").await?;
    let error = within(publisher.send(PubSubMessage::default())).await?.unwrap_err();
    assert!(error.to_string().contains("erminated"), "{error}");
    let mut subscriber = pulsar.subscriber(TOPIC, SubscribeOptions::broadcast().start(Start::Earliest)).await?;
    assert_eq!(numbers(&catch_up(&mut subscriber, 1).await?), [0, 1, 2]);
    Ok(())
}

#[tokio::test]
async fn added_partitions_are_written_and_read() -> Result<()> {
    let sandbox = Sandbox::new().await?;
    let pulsar = sandbox.connect(&format!("{}&partition_refresh=100ms", broker::partitions(1))).await?;
    let publisher = pulsar.publisher(TOPIC).await?;
    let mut member = pulsar.subscriber(TOPIC, SubscribeOptions::group("readers")).await?;
    let mut onlooker = pulsar.subscriber(TOPIC, SubscribeOptions::broadcast()).await?;
    sandbox.admin("POST", "/partitions", "3").await?;
    eventually(async || match publisher.send(PubSubMessage::new("new", "").with_partition(2)).await {
        Err(error) if error.kind() == ErrorKind::Invalid => Ok(false),
        sent => Ok(sent.map(|_| true)?),
    })
    .await?;
    assert_eq!(next(&mut member).await?.partition(), Some(2));
    assert_eq!(take(&mut onlooker, 1).await?[0].id(), "new");
    Ok(())
}
