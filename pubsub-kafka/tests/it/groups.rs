//! Rebalances.

use std::collections::BTreeSet;

use pubsub_core::{ErrorKind, Event, PubSub, Start, SubscribeOptions};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::{Offset, TopicPartitionList};

use crate::{Broker, PATIENCE, error_with, fresh_name, in_time, next, publish, sorted, take};

fn committed(topic: &str, partition: u32) -> Offset {
    let consumer: BaseConsumer = Broker::shared().config().set("group.id", topic).create().unwrap();
    let mut list = TopicPartitionList::new();
    list.add_partition(topic, partition as i32);
    consumer.committed_offsets(list, PATIENCE).unwrap().elements()[0].offset()
}

#[tokio::test]
async fn a_member_at_its_bound_gives_up_a_partition_and_its_late_commit_moves_nothing() {
    let (kafka, topic) = (Broker::shared().open("partitions=2"), fresh_name());
    let options = SubscribeOptions::group(&topic).max_unsettled(2).confirm_commits(true);
    publish(&kafka, &topic, 0..2, 0).await;
    let mut first = kafka.subscriber(&topic, options.clone()).await.unwrap();
    let held = [next(&mut first).await, next(&mut first).await];

    let mut second = kafka.subscriber(&topic, options).await.unwrap();
    let moved = next(&mut second).await;
    let partition = moved.partition().unwrap();
    while !in_time(first.receive_batch(1)).await.unwrap().unwrap().events().contains(&Event::TakenAway { partition }) {}
    for delivery in held {
        delivery.commit().await.unwrap();
    }
    assert_eq!(committed(&topic, partition), Offset::Offset(0));
    assert_eq!(committed(&topic, 1 - partition), Offset::Offset(1));
}

#[tokio::test]
async fn commits_reach_the_broker_without_a_close() {
    let (kafka, topic) = (Broker::shared().open(""), fresh_name());
    publish(&kafka, &topic, 0..5, 0).await;
    let mut member = kafka.subscriber(&topic, SubscribeOptions::group(&topic)).await.unwrap();
    take(&mut member, 2).await;
    let _unsettled = next(&mut member).await;
    take(&mut member, 2).await;
    in_time(async {
        while committed(&topic, 0) != Offset::Offset(2) {
            tokio::task::yield_now().await;
        }
    })
    .await;
    member.close().await.unwrap();
    assert_eq!(committed(&topic, 0), Offset::Offset(2));
}

#[tokio::test]
async fn latest_is_fixed_although_the_group_is_busy_on_another_topic() {
    let (kafka, topic) = (Broker::shared().open("partitions=2"), fresh_name());
    let options = SubscribeOptions::group(&topic).start(Start::Latest);
    let _elsewhere = kafka.subscriber(&fresh_name(), options.clone()).await.unwrap();
    publish(&kafka, &topic, 0..4, 0).await;
    kafka.subscriber(&topic, options.clone()).await.unwrap().close().await.unwrap();
    publish(&kafka, &topic, 4..6, 0).await;
    let mut member = kafka.subscriber(&topic, options).await.unwrap();
    assert_eq!(sorted(take(&mut member, 2).await), [4, 5]);
}

#[tokio::test]
async fn a_group_that_cannot_be_joined_says_why() {
    let (broker, topic) = (Broker::shared(), fresh_name());
    let _cooperative = broker.open("").subscriber(&topic, SubscribeOptions::group(&topic)).await.unwrap();
    let eager = broker.open("partition.assignment.strategy=range");
    let refused = eager.subscriber(&topic, SubscribeOptions::group(&topic)).await;
    assert_eq!(error_with(refused, &[&topic, "Inconsistent group protocol"]).kind(), ErrorKind::Invalid);
}

/// A second member joins and leaves. Nothing is lost, and nothing that was committed comes again.
async fn hand_over_and_back(settings: &str) {
    let (kafka, topic) = (Broker::shared().open(&format!("partitions=2&{settings}")), fresh_name());
    let mut first = kafka.subscriber(&topic, SubscribeOptions::group(&topic)).await.unwrap();
    publish(&kafka, &topic, 0..10, 0).await;
    assert_eq!(sorted(take(&mut first, 10).await), Vec::from_iter(0..10));

    let mut second = kafka.subscriber(&topic, SubscribeOptions::group(&topic)).await.unwrap();
    while in_time(second.receive_batch(1)).await.unwrap().unwrap().events().is_empty() {}
    publish(&kafka, &topic, 10..20, 0).await;
    let mut seen = BTreeSet::from_iter(take(&mut first, 5).await);
    seen.extend(take(&mut second, 3).await);
    second.close().await.unwrap();
    seen.extend(take(&mut first, 2).await);
    assert_eq!(seen, BTreeSet::from_iter(10..20));
}

#[tokio::test]
async fn cooperative_members_hand_over_without_repeats() {
    hand_over_and_back("").await;
}

#[tokio::test]
async fn eager_members_hand_over_without_repeats() {
    hand_over_and_back("partition.assignment.strategy=range").await;
}

#[tokio::test]
async fn members_that_the_broker_assigns_hand_over_without_repeats() {
    hand_over_and_back("group.protocol=consumer").await;
}
