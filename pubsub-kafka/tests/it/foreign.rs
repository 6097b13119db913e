//! Sharing topics with other clients.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{Read, Write};
use std::net::TcpStream;

use pubsub_core::{Event, PubSub, PubSubMessage, Start, SubscribeOptions};
use tokio::process::Command;

use crate::broker::repository;
use crate::{Broker, fresh_name, in_time, next, publish, take};

const CODECS: [&str; 5] = ["none", "gzip", "snappy", "lz4", "zstd"];

/// Runs `Peer.java`, and gives what it printed.
pub(crate) async fn java(arguments: &[&str]) -> String {
    let mut java = Command::new("java");
    java.args(["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Dfile.encoding=UTF-8", "-cp", ".tools/kafka/*"]);
    java.args(["pubsub-kafka/tests/it/Peer.java", &Broker::shared().address()]).args(arguments);
    let output = in_time(java.current_dir(repository()).kill_on_drop(true).output()).await.unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[tokio::test]
async fn we_read_what_java_writes_and_put_keys_where_it_does() {
    let (kafka, topic) = (Broker::shared().open("partitions=7"), fresh_name());
    let publisher = kafka.publisher(&topic).await.unwrap();
    let mut subscriber = kafka.subscriber(&topic, SubscribeOptions::broadcast()).await.unwrap();
    java(&["write", &topic]).await;

    // Each partition's last message is followed by this one, so nothing that was aborted can come later.
    publish(&kafka, &topic, 0..7, 0).await;
    let (mut records, mut ended) = (BTreeMap::new(), 0);
    while ended < 7 {
        let delivery = next(&mut subscriber).await;
        match delivery.key() {
            Some(key) => drop(records.insert(String::from_utf8(key.to_vec()).unwrap(), delivery.record().clone())),
            None => ended += 1,
        }
        delivery.commit().await.unwrap();
    }

    assert!(records.remove("tombstone").unwrap().is_tombstone());
    assert_eq!(records.len(), 200, "{:?}", records.keys());
    for (key, record) in records {
        assert_eq!(record.content(), &key.split('-').next().unwrap().repeat(50));
        assert_eq!((record.id(), record.header("from")), ("", Some("Java ☕")));
        let ours = publisher.send(PubSubMessage::default().with_key(key)).await.unwrap();
        assert_eq!(ours.position().unwrap().partition(), record.position.unwrap().partition());
    }
}

#[tokio::test]
async fn java_reads_what_we_write_and_goes_on_where_our_group_stopped() {
    let (broker, topic) = (Broker::shared(), fresh_name());
    publish(&broker.open(""), &topic, 0..3, 10).await;
    let mut member = broker.open("").subscriber(&topic, SubscribeOptions::group(&topic)).await.unwrap();
    take(&mut member, 3).await;
    member.close().await.unwrap();

    let mut expected = String::new();
    for codec in CODECS {
        let publisher = broker.open(&format!("compression.type={codec}")).publisher(&topic).await.unwrap();
        let message = PubSubMessage::new("m1", codec.repeat(50)).with_key(codec).with_header("from", "Rust");
        publisher.send(message).await.unwrap();
        expected += &format!("{codec} {} pubsub-version=1 pubsub-id=m1 from=Rust\n", codec.repeat(50));
    }
    let publisher = broker.open("").publisher(&topic).await.unwrap();
    publisher.send(PubSubMessage::tombstone().with_key("gone")).await.unwrap();
    publisher.send(PubSubMessage::from_content("").with_key("")).await.unwrap();
    publisher.send(PubSubMessage::from_content("bare")).await.unwrap();
    assert_eq!(java(&["read", &topic, "8"]).await, expected + "gone null\n \nnull bare\n");
}

#[tokio::test]
async fn a_header_name_that_is_not_utf8_spoils_only_that_header() {
    let (broker, topic) = (Broker::shared(), fresh_name());
    let kafka = broker.open("");
    publish(&kafka, &topic, 0..1, 0).await;
    // Attributes, time and offset; no key; the payload "x"; the headers \xff=a and b=c. Lengths are zigzagged.
    produce_raw(broker, &topic, b"\0\0\0\x01\x02x\x04\x02\xff\x02a\x02b\x02c");

    let mut subscriber = kafka.subscriber(&topic, SubscribeOptions::broadcast().start(Start::Earliest)).await.unwrap();
    take(&mut subscriber, 1).await;
    let odd = next(&mut subscriber).await;
    assert_eq!(odd.content(), "x");
    assert_eq!(odd.metadata().headers().collect::<Vec<_>>(), [("b", "c"), ("\u{FFFD}", "")]);
}

/// Writes one record to partition 0 with a Produce request of version 3. No client would write such a record.
fn produce_raw(broker: Broker, topic: &str, record: &[u8]) {
    let sized = |bytes: &[u8]| [&(bytes.len() as u32).to_be_bytes(), bytes].concat();
    let one = &1u32.to_be_bytes()[..];
    // Attributes, last offset and times; no producer; one record.
    let checked = [&[0; 22], &[0xff; 14][..], one, &[2 * record.len() as u8], record].concat();
    let crc32c = !checked.iter().fold(!0, |crc: u32, &byte| {
        (0..8).fold(crc ^ u32::from(byte), |crc, _| (crc >> 1) ^ (0x82f6_3b78 * (crc & 1)))
    });
    let batch = [&[0; 8][..], &sized(&[&[0, 0, 0, 0, 2][..], &crc32c.to_be_bytes(), &checked].concat())].concat();
    // The request's key, version and id; no client id and no transaction; acks=all; a timeout.
    let head = b"\0\0\0\x03\0\0\0\0\xff\xff\xff\xff\xff\xff\0\0\xff\xff";
    let request = [head, one, &[0, topic.len() as u8], topic.as_bytes(), one, &[0; 4], &sized(&batch)].concat();
    let mut connection = TcpStream::connect(broker.address()).unwrap();
    connection.write_all(&sized(&request)).unwrap();
    let mut answer = vec![0; topic.len() + 24];
    connection.read_exact(&mut answer).unwrap();
    assert!(answer.ends_with(&[0, 0]), "the broker refused the record: {answer:?}");
}

#[tokio::test]
async fn reading_up_to_the_end_ends_after_a_transaction_marker_and_on_an_empty_partition() {
    use rdkafka::producer::{BaseProducer, BaseRecord, Producer};

    let (broker, topic) = (Broker::shared(), fresh_name());
    let kafka = broker.open("partitions=4");
    kafka.publisher(&topic).await.unwrap();
    let producer: BaseProducer = broker.config().set("transactional.id", &topic).create().unwrap();
    producer.init_transactions(crate::PATIENCE).unwrap();
    for (partition, ending) in ["committed", "aborted", "open"].into_iter().enumerate() {
        producer.begin_transaction().unwrap();
        producer.send(BaseRecord::<(), _>::to(&topic).partition(partition as i32).payload(ending)).unwrap();
        producer.flush(crate::PATIENCE).unwrap();
        match ending {
            "committed" => producer.commit_transaction(crate::PATIENCE).unwrap(),
            "aborted" => producer.abort_transaction(crate::PATIENCE).unwrap(),
            _ => {}
        }
    }

    let ends = kafka.end_positions(&topic).await.unwrap();
    assert_eq!(ends.iter().map(|end| end.offset()).collect::<Vec<_>>(), [2, 2, 0, 0]);
    let mut subscriber = kafka.subscriber(&topic, SubscribeOptions::broadcast().start(Start::Earliest)).await.unwrap();
    let (mut payloads, mut behind) = (Vec::new(), BTreeSet::from([0, 1, 2, 3]));
    while !behind.is_empty() {
        let batch = in_time(subscriber.receive_batch(10)).await.unwrap().unwrap();
        payloads.extend(batch.records().iter().map(|record| record.content().clone()));
        for event in batch.events() {
            let Event::CaughtUp { partition } = event else { panic!("a hole is no {event:?}") };
            behind.remove(partition);
        }
        batch.commit().await.unwrap();
    }
    assert_eq!(payloads, ["committed"]);
}
