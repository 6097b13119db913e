//! Topics that change under their readers, and readers that stop.

use std::time::Duration;

use pubsub_core::{ErrorKind, Position, PubSub, Start, SubscribeOptions};
use rdkafka::admin::{AdminOptions, NewPartitions};

use crate::{Broker, error_with, fresh_name, in_time, publish, sorted, take};

#[tokio::test]
async fn looking_never_creates_a_topic() {
    let (kafka, topic) = (Broker::shared().open(""), fresh_name());
    for options in [SubscribeOptions::broadcast(), SubscribeOptions::group(&topic)] {
        let refused = kafka.subscriber(&topic, options.create_topic(false)).await;
        assert_eq!(error_with(refused, &[&topic]).kind(), ErrorKind::NotFound);
    }
    assert_eq!(error_with(kafka.end_positions(&topic).await, &[&topic]).kind(), ErrorKind::NotFound);
}

#[tokio::test]
async fn a_start_that_the_topic_lacks_is_refused() {
    let (kafka, topic) = (Broker::shared().open(""), fresh_name());
    publish(&kafka, &topic, 0..3, 0).await;
    for (partition, offset, words) in [(0, 4, "past the end"), (0, u64::MAX, "past the end"), (1, 0, "no partition 1")]
    {
        let start = Start::Positions(vec![Position::from_offset(partition, offset)]);
        let refused = kafka.subscriber(&topic, SubscribeOptions::broadcast().start(start)).await;
        assert_eq!(error_with(refused, &[words]).kind(), ErrorKind::Invalid);
    }
}

#[tokio::test]
async fn new_partitions_are_read_from_their_beginning() {
    let (broker, topic) = (Broker::shared(), fresh_name());
    let kafka = broker.open("topic.metadata.refresh.interval.ms=500");
    let onlooker = kafka.subscriber(&topic, SubscribeOptions::broadcast()).await.unwrap();
    let member = kafka.subscriber(&topic, SubscribeOptions::group(&topic).start(Start::Latest)).await.unwrap();
    let more = NewPartitions::new(&topic, 3);
    broker.admin().create_partitions([&more], &AdminOptions::new()).await.unwrap().remove(0).unwrap();
    in_time(async { while kafka.partitions(&topic).await.unwrap() < 3 {} }).await;

    publish(&kafka, &topic, 0..6, 0).await;
    for mut subscriber in [onlooker, member] {
        assert_eq!(sorted(take(&mut subscriber, 6).await), [0, 1, 2, 3, 4, 5]);
    }
}

#[tokio::test]
async fn a_group_hears_what_retention_took_while_it_was_away() {
    let (broker, topic) = (Broker::shared(), fresh_name());
    let kafka = broker.open("");
    publish(&kafka, &topic, 0..10, 0).await;
    // First a part of what is unread goes, and then all of it.
    for (earliest, gap) in [(5, "from v1:0:2 up to v1:0:5"), (10, "from v1:0:2 up to v1:0:10")] {
        let group = SubscribeOptions::group(format!("{topic}-{earliest}"));
        let start = Start::Positions(vec![Position::from_offset(0, 2)]);
        kafka.subscriber(&topic, group.clone().start(start)).await.unwrap().close().await.unwrap();
        broker.delete_records(&topic, [(0, earliest)]).await;

        let mut member = kafka.subscriber(&topic, group).await.unwrap();
        assert_eq!(error_with(in_time(member.receive()).await, &[gap]).kind(), ErrorKind::Gap);
        assert_eq!(take(&mut member, 10 - earliest).await, Vec::from_iter(earliest..10));
    }
}

#[tokio::test]
async fn a_topic_that_is_made_anew_is_reported_and_read_from_its_beginning() {
    let (broker, topic) = (Broker::shared(), fresh_name());
    let kafka = broker.open("");
    let mut member = kafka.subscriber(&topic, SubscribeOptions::group(&topic)).await.unwrap();
    publish(&kafka, &topic, 0..10, 0).await;
    take(&mut member, 10).await;

    broker.delete_topic(&topic).await;
    assert_eq!(error_with(in_time(member.receive()).await, &[&topic]).kind(), ErrorKind::NotFound);
    publish(&kafka, &topic, 10..13, 0).await;
    let first = in_time(async {
        loop {
            match member.receive().await {
                Ok(delivery) => break delivery.unwrap(),
                Err(error) => assert!(matches!(error.kind(), ErrorKind::NotFound | ErrorKind::Gap), "{error}"),
            }
        }
    });
    let first = first.await;
    assert_eq!(first.sequence(), 10);
    first.commit().await.unwrap();
    member.close().await.unwrap();

    let mut member = kafka.subscriber(&topic, SubscribeOptions::group(&topic)).await.unwrap();
    assert_eq!(take(&mut member, 2).await, [11, 12]);
}

#[tokio::test]
async fn a_reader_that_stops_stays_in_its_group_and_then_gets_everything_once() {
    let topic = fresh_name();
    let kafka = Broker::shared().open("partitions=3&session.timeout.ms=4000&max.poll.interval.ms=4000");
    publish(&kafka, &topic, 0..90, 500_000).await;
    let mut member = kafka.subscriber(&topic, SubscribeOptions::group(&topic).max_unsettled(1)).await.unwrap();
    let held = crate::next(&mut member).await;

    // Long enough to be paused and, unless it polls, thrown out. The runtime is blocked too.
    std::thread::sleep(Duration::from_secs(6));
    let mut sequences = vec![held.sequence()];
    held.commit().await.unwrap();
    sequences.extend(take(&mut member, 89).await);
    assert_eq!(sorted(sequences), Vec::from_iter(0..90));
}
