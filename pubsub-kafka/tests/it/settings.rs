//! URLs and the builder.

use pubsub_core::{ErrorKind, PubSub, PubSubMessage};
use pubsub_kafka::{KafkaBuilder, KafkaPubSub};

use crate::{Broker, error_with, fresh_name};

#[test]
fn bad_urls_are_refused_by_name_and_show_no_secret() {
    for (url, words) in [
        ("pulsar://127.0.0.1:1", "not a kafka:// URL"),
        ("kafka://", "host:port"),
        ("kafka://127.0.0.1:port", "host:port"),
        ("kafka://127.0.0.1:1,", "host:port"),
        ("kafka://me:hunter2@127.0.0.1:1/topic", "host:port"),
        ("kafka://127.0.0.1:1?partition=4", "no option \"partition\""),
        ("kafka://127.0.0.1:1?partitions=0", "1 to 10000 partitions"),
        ("kafka://127.0.0.1:1?replication_factor=0", "replicas"),
        ("kafka://127.0.0.1:1?timeout=10ms", "from 1 s"),
        ("kafka://127.0.0.1:1?password=hunter2", "one user and one password"),
        ("kafka://me@127.0.0.1:1", "one user and one password"),
        ("kafka://me:hunter2@127.0.0.1:1?mechanism=md5", "SCRAM-SHA-512"),
        ("kafka://127.0.0.1:1?ca_file=ca.pem&tls=false", "TLS off"),
        ("kafka://127.0.0.1:1?ca_file=/no/such.pem", "ssl.ca.location"),
        ("kafka://127.0.0.1:1?sasl.pasword=hunter2", "\"sasl.pasword\""),
        ("kafka://127.0.0.1:1?sasl.password=hunter2%00", "NUL"),
        ("kafka://127.0.0.1:1?linger.ms=soon", "queue.buffering.max.ms"),
        ("kafka://127.0.0.1:1?enable.auto.offset.store=true", "cannot be changed"),
        ("kafka://127.0.0.1:1?auto.commit.enable=true", "cannot be changed"),
        ("kafka://127.0.0.1:1?group.id=mine", "names its own group"),
    ] {
        let error = error_with(KafkaPubSub::from_url(url), &[words]);
        assert_eq!(error.kind(), ErrorKind::Invalid, "{url}");
        assert!(!format!("{error:?}").contains("hunter2"), "{error}");
    }
}

#[test]
fn debug_shows_no_secret() {
    let builder = KafkaBuilder::from_url("kafka://me:hunter2@127.0.0.1:1?ssl.key.password=hunter2").unwrap();
    assert!(!format!("{builder:?}").contains("hunter2"));
}

#[tokio::test]
async fn settings_reach_librdkafka() {
    let (broker, topic) = (Broker::shared(), fresh_name());
    let builder = KafkaPubSub::builder("").set("metadata.broker.list", broker.address()).partitions(3);
    let kafka = builder.set("message.max.bytes", "2000").build().unwrap();
    assert_eq!(kafka.capabilities().max_message_size(), Some(1872));
    kafka.publisher(&topic).await.unwrap().send(PubSubMessage::from_content(vec![0; 1872])).await.unwrap();
    assert_eq!(kafka.partitions(&topic).await.unwrap(), 3);

    error_with(broker.open("acks=1").publisher(&topic).await, &["acks", "enable.idempotence"]);
    let unconfirmed = broker.open("acks=0&enable.idempotence=false").publisher(&topic).await.unwrap();
    assert_eq!(unconfirmed.send(PubSubMessage::from_content("x")).await.unwrap().position(), None);
}

#[tokio::test]
async fn a_topic_that_cannot_be_created_is_named() {
    let topic = fresh_name();
    let refused = Broker::shared().open("replication_factor=3").publisher(&topic).await;
    assert_eq!(error_with(refused, &[&topic, "replication factor"]).kind(), ErrorKind::Invalid);
}
