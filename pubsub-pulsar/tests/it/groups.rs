//! Groups: acknowledging within a batch, changing hands, and starts that Pulsar itself lacks.

use std::time::{Duration, SystemTime};

use anyhow::Result;
use futures::future::try_join_all;
use pubsub_core::{Delivery, ErrorKind, Event, PubSub, PubSubMessage, Start, SubscribeOptions};
use pubsub_pulsar::PulsarBuilder;
use pulsar::{Consumer, SubType};

use crate::broker;
use crate::sandbox::{Sandbox, TOPIC, catch_up, next, next_batch, numbered, numbers, publish, take};

fn readers() -> SubscribeOptions {
    SubscribeOptions::group("readers")
}

#[tokio::test]
async fn a_commit_takes_its_own_part_of_a_batch_and_no_more() -> Result<()> {
    let pulsar = Sandbox::new().await?.connect("").await?;
    let positions = publish(&pulsar, numbered(0..200)).await?;
    assert_eq!(positions[199].parts()[2], 199, "they share an entry");
    for part in [0..1, 1..64, 64..199, 199..200] {
        let mut subscriber = pulsar.subscriber(TOPIC, readers()).await?;
        assert_eq!(numbers(&take(&mut subscriber, part.clone().count()).await?), Vec::from_iter(part));
        subscriber.close().await?;
    }
    assert_eq!(catch_up(&mut pulsar.subscriber(TOPIC, readers()).await?, 1).await?, []);
    Ok(())
}

#[tokio::test]
async fn a_member_at_its_bound_hears_that_a_partition_went_and_its_late_commit_skips_nothing() -> Result<()> {
    let pulsar = Sandbox::new().await?.connect(&broker::partitions(2)).await?;
    publish(&pulsar, (0..2).map(|partition| PubSubMessage::default().with_partition(partition)).collect()).await?;
    let mut first = pulsar.subscriber(TOPIC, readers().max_unsettled(2)).await?;
    let held = [next(&mut first).await?, next(&mut first).await?];

    let mut second = pulsar.subscriber(TOPIC, readers()).await?;
    let taken = loop {
        let batch = next_batch(&mut first).await?;
        if let Some(&Event::TakenAway { partition }) =
            batch.events().iter().find(|event| matches!(event, Event::TakenAway { .. }))
        {
            break partition;
        }
    };
    try_join_all(held.map(Delivery::commit)).await?;
    first.close().await?;
    second.close().await?;
    let left = catch_up(&mut pulsar.subscriber(TOPIC, readers()).await?, 2).await?;
    assert_eq!(Vec::from_iter(left.iter().filter_map(|record| record.position).map(|at| at.partition())), [taken]);
    Ok(())
}

#[tokio::test]
async fn what_is_unsettled_when_the_topic_moves_comes_again_in_order() -> Result<()> {
    let sandbox = Sandbox::new().await?;
    let pulsar = sandbox.connect("batching=false").await?;
    publish(&pulsar, numbered(0..5)).await?;
    let mut subscriber = pulsar.subscriber(TOPIC, readers().confirm_commits(true)).await?;
    take(&mut subscriber, 4).await?;
    let held = next(&mut subscriber).await?;
    sandbox.admin("PUT", "/unload", "").await?;
    publish(&pulsar, numbered(5..6)).await?;
    assert_eq!(numbers(&take(&mut subscriber, 2).await?), [4, 5]);
    held.commit().await?;
    assert_eq!(sandbox.admin("GET", "/stats", "").await?["subscriptions"]["readers"]["msgBacklog"], 0);
    Ok(())
}

#[tokio::test]
async fn a_group_that_has_committed_nothing_ignores_a_later_start() -> Result<()> {
    let pulsar = Sandbox::new().await?.connect("").await?;
    pulsar.subscriber(TOPIC, readers()).await?.close().await?;
    publish(&pulsar, numbered(0..3)).await?;
    let later = SystemTime::now() + Duration::from_secs(60);
    for start in [Start::Time(later), Start::Positions(pulsar.end_positions(TOPIC).await?)] {
        let mut subscriber = pulsar.subscriber(TOPIC, readers().start(start)).await?;
        assert_eq!(next(&mut subscriber).await?.sequence(), 0);
        subscriber.close().await?;
    }
    Ok(())
}

#[tokio::test(flavor = "multi_thread")]
async fn members_that_found_a_group_together_store_its_start_on_the_broker() -> Result<()> {
    let sandbox = Sandbox::new().await?;
    let pulsar = sandbox.connect("").await?;
    let positions = [publish(&pulsar, numbered(0..10)).await?, publish(&pulsar, numbered(10..20)).await?].concat();
    for first in [0, 4, 10, 15] {
        let group = SubscribeOptions::group(format!("from-{first}"));
        let founding = group.clone().start(Start::Positions(vec![positions[first]]));
        let found =
            async |_| Ok::<_, anyhow::Error>(sandbox.connect("").await?.subscriber(TOPIC, founding.clone()).await?);
        for mut member in try_join_all((0..3).map(found)).await? {
            member.close().await?;
        }
        let mut later = pulsar.subscriber(TOPIC, group).await?;
        assert_eq!(numbers(&catch_up(&mut later, 1).await?), Vec::from_iter(first as u64..20));
    }
    Ok(())
}

#[tokio::test]
async fn a_group_that_another_client_holds_exclusively_is_an_error_and_no_wait_for_ever() -> Result<()> {
    let sandbox = Sandbox::new().await?;
    let holder = sandbox.bare_client().await?.consumer().with_topic(sandbox.full_name(TOPIC));
    let _holder: Consumer<Vec<u8>, _> =
        holder.with_subscription("readers").with_subscription_type(SubType::Exclusive).build().await?;
    let pulsar = PulsarBuilder::from_url(&sandbox.url(""))?.timeout(Duration::from_secs(8)).connect().await?;
    let error = pulsar.subscriber(TOPIC, readers()).await.err().expect("it is busy");
    assert_eq!(error.kind(), ErrorKind::Unavailable);
    assert!(error.to_string().contains("ConsumerBusy"), "{error}");
    Ok(())
}
