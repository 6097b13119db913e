//! librdkafka's queue, and the limits of a topic.

use futures::future::join_all;
use pubsub_core::{Bus, Context, ErrorKind, PubSub, PubSubMessage, SubscribeOptions};
use rdkafka::admin::{AdminOptions, NewTopic, TopicReplication};

use crate::{Broker, error_with, fresh_name, in_time, publish, take};

#[tokio::test]
async fn no_send_overtakes_one_that_waits_for_room() {
    let (kafka, topic) = (Broker::shared().open("queue.buffering.max.messages=20"), fresh_name());
    let publisher = kafka.publisher(&topic).await.unwrap();
    let sends = (0..1000).map(|sequence| publisher.send(PubSubMessage::default().with_sequence(sequence)));
    let offsets = in_time(join_all(sends)).await.into_iter().map(|sent| sent.unwrap().position().unwrap().offset());
    assert!(offsets.eq(0..1000));
}

#[tokio::test]
async fn a_topics_own_limit_is_named_and_splits_batches() {
    let (broker, topic) = (Broker::shared(), fresh_name());
    let small = NewTopic::new(&topic, 1, TopicReplication::Fixed(1)).set("max.message.bytes", "5000");
    broker.admin().create_topics([&small], &AdminOptions::new()).await.unwrap().remove(0).unwrap();
    let kafka = broker.open("linger.ms=50");
    publish(&kafka, &topic, 0..100, 1000).await;

    let publisher = kafka.publisher(&topic).await.unwrap();
    publisher.send(PubSubMessage::from_content(vec![0; 4872])).await.unwrap();
    let refused = publisher.send(PubSubMessage::from_content(vec![0; 4873])).await;
    assert_eq!(error_with(refused, &["4872"]).kind(), ErrorKind::TooLarge);
}

#[tokio::test]
async fn a_partition_that_the_topic_lacks_is_refused() {
    let publisher = Broker::shared().open("partitions=2").publisher(&fresh_name()).await.unwrap();
    for partition in [2, u32::MAX] {
        let refused = publisher.send(PubSubMessage::default().with_partition(partition)).await;
        assert_eq!(error_with(refused, &[&format!("no partition {partition}")]).kind(), ErrorKind::Invalid);
    }
}

#[tokio::test]
async fn closing_sends_what_lingers() {
    let (kafka, topic) = (Broker::shared().open("linger.ms=300000&timeout=10m"), fresh_name());
    let mut subscriber = kafka.subscriber(&topic, SubscribeOptions::broadcast()).await.unwrap();
    let publisher = kafka.publisher(&topic).await.unwrap();
    assert!(futures::FutureExt::now_or_never(publisher.send(PubSubMessage::default().with_sequence(7))).is_none());
    in_time(publisher.close()).await.unwrap();
    drop(publisher);
    assert_eq!(take(&mut subscriber, 1).await, [7]);
}

#[tokio::test]
async fn each_sharded_submitter_gets_its_results_in_its_own_partition() {
    let (bus, name) = (Bus::new(Broker::shared().open("partitions=3")), fresh_name());
    let (results_out, mut queries_in) = bus.service(&name).context(Context::QueryProcessing).await.unwrap();
    for shard in 0..3 {
        let service = bus.service(&name).shard(shard);
        let (queries_out, mut results_in) = service.context(Context::QuerySubmission).await.unwrap();
        queries_out.send(PubSubMessage::new(shard.to_string(), "ping")).await.unwrap();
        let query = in_time(queries_in.receive()).await.unwrap().unwrap();
        results_out.send(query.reply("pong")).await.unwrap();
        query.commit().await.unwrap();

        let result = in_time(results_in.receive()).await.unwrap().unwrap();
        assert_eq!((result.id(), result.partition()), (&*shard.to_string(), Some(shard)));
    }
}
