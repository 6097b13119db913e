//! Topics shared with Pulsar's Java client, and with the `pulsar` crate's own producer.

use std::process::Command;

use anyhow::Result;
use pubsub_core::{ErrorKind, PubSub, PubSubMessage, Record, Start, SubscribeOptions};
use pubsub_pulsar::PulsarPubSub;
use pulsar::ProducerOptions;
use pulsar::compression::Compression;

use crate::broker;
use crate::sandbox::{Sandbox, TOPIC, catch_up, publish, take, within};

/// One test, since the JVM takes longer to start than all of this takes to run.
#[tokio::test]
async fn java_reads_what_we_write_and_we_read_what_it_writes() -> Result<()> {
    let sandbox = Sandbox::new().await?;
    let pulsar = sandbox.connect("").await?;
    sandbox.connect(&broker::partitions(7)).await?.publisher("keys").await?;
    let ours = vec![
        PubSubMessage::new("m1", "hi").with_key("k").with_header("tenant", "acme"),
        PubSubMessage::tombstone().with_key(vec![0xff, 0]),
        PubSubMessage::from_content(""),
    ];
    publish(&pulsar, ours.clone()).await?;
    publish(&sandbox.connect("batching=false").await?, ours).await?;

    let printed = java(broker::port(), &["exchange", &sandbox.full_name(""), "6"]).await?;
    let read: Vec<_> = printed.lines().filter_map(|line| line.strip_prefix("read ")).collect();
    assert_eq!(read, ["6b 6869 {pubsub-id=m1, pubsub-version=1, tenant=acme}", "ff00 null {}", "null  {}"].repeat(2));

    every_codec_reads_right(&pulsar).await?;
    keys_land_where_java_put_them(&pulsar).await?;
    chunks_are_joined_and_acknowledged_together(&pulsar).await?;
    an_unreadable_entry_is_an_error_that_stalls_nothing_and_its_group_keeps_it(&pulsar).await
}

/// Runs `Peer.java`, and gives what it printed.
async fn java(port: u16, arguments: &[&str]) -> Result<String> {
    let mut java = Command::new("java");
    java.args(["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Djava.net.preferIPv4Stack=true", "-cp"])
        .arg(broker::root().join(".tools/pulsar/*"))
        .arg(broker::root().join("pubsub-pulsar/tests/it/Peer.java"))
        .arg(format!("pulsar://127.0.0.1:{port}"))
        .args(arguments);
    broker::run(java).await
}

async fn read_all(pulsar: &PulsarPubSub, topic: &str, options: SubscribeOptions) -> Result<Vec<Record>> {
    let mut subscriber = pulsar.subscriber(topic, options.start(Start::Earliest).create_topic(false)).await?;
    let records = catch_up(&mut subscriber, pulsar.partitions(topic).await? as usize).await?;
    subscriber.close().await?;
    Ok(records)
}

async fn messages(pulsar: &PulsarPubSub, topic: &str, options: SubscribeOptions) -> Result<Vec<PubSubMessage>> {
    Ok(read_all(pulsar, topic, options).await?.into_iter().map(|record| record.message).collect())
}

async fn every_codec_reads_right(pulsar: &PulsarPubSub) -> Result<()> {
    let expected = [
        PubSubMessage::from_content("text ".repeat(2000)).with_key("kéy").with_header("name", "value"),
        PubSubMessage::tombstone().with_key("gone"),
        PubSubMessage::from_content("").with_key(vec![0xff, 0]),
    ];
    for codec in ["NONE", "LZ4", "ZLIB", "ZSTD", "SNAPPY"] {
        for (form, last_index) in [("single", 0), ("batched", 2)] {
            let topic = format!("{form}-{codec}");
            let records = read_all(pulsar, &topic, SubscribeOptions::broadcast()).await?;
            assert!(records.iter().map(|record| &record.message).eq(&expected), "{topic}: {records:?}");
            assert_eq!(records[2].position.map(|position| position.parts()[2]), Some(last_index), "{topic}");
        }
    }
    Ok(())
}

async fn keys_land_where_java_put_them(pulsar: &PulsarPubSub) -> Result<()> {
    let records = read_all(pulsar, "keys", SubscribeOptions::broadcast()).await?;
    assert_eq!(records.len(), 201);
    let again = records.iter().map(|record| record.message.clone()).collect();
    for (record, sent) in records.iter().zip(pulsar.publisher("keys").await?.send_batch(again).await) {
        let [ours, javas] = [sent?.position(), record.position].map(|position| position.map(|at| at.partition()));
        assert_eq!(ours, javas, "{:?}", record.key());
    }
    Ok(())
}

async fn chunks_are_joined_and_acknowledged_together(pulsar: &PulsarPubSub) -> Result<()> {
    let large: String = (0..3000).map(|n| n.to_string()).collect();
    let records = read_all(pulsar, "chunks", SubscribeOptions::group("readers")).await?;
    assert!(records.iter().map(|record| record.content()).eq([&large, "small"]));
    assert!(records[0].position.is_some_and(|position| position.parts()[1] > 1), "it took several entries");
    assert_eq!(messages(pulsar, "chunks", SubscribeOptions::group("readers")).await?, []);
    Ok(())
}

/// A second broker, which has transactions, and stops when this is dropped.
struct TransactionalBroker(u16);

impl TransactionalBroker {
    async fn start() -> Result<Self> {
        let this = Self(broker::port() + 10);
        broker::run(broker::script("stop", this.0)).await?;
        let mut start = broker::script("start", this.0);
        start.env("PULSAR_TRANSACTIONS", "true");
        broker::run(start).await.map(|_| this)
    }
}

impl Drop for TransactionalBroker {
    fn drop(&mut self) {
        let _ = broker::script("stop", self.0).output();
    }
}

#[tokio::test]
async fn aborted_transactions_are_skipped_and_reading_still_ends() -> Result<()> {
    let broker = TransactionalBroker::start().await?;
    java(broker.0, &["transactions", ""]).await?;
    let pulsar = &PulsarPubSub::from_url(&format!("pulsar://127.0.0.1:{}?timeout=60s", broker.0)).await?;
    for options in [SubscribeOptions::broadcast(), SubscribeOptions::group("readers")] {
        assert_eq!(
            messages(pulsar, "transactions", options.clone()).await?,
            [PubSubMessage::from_content("committed")]
        );
        assert_eq!(messages(pulsar, "aborted", options).await?, []);
    }
    Ok(())
}

async fn an_unreadable_entry_is_an_error_that_stalls_nothing_and_its_group_keeps_it(
    pulsar: &PulsarPubSub,
) -> Result<()> {
    let publisher = pulsar.publisher("encrypted").await?;
    for id in ["first", "second"] {
        publisher.send(PubSubMessage::new(id, "plain")).await?;
        let mut subscriber = pulsar.subscriber("encrypted", SubscribeOptions::group("readers")).await?;
        let error = within(subscriber.receive()).await?.unwrap_err();
        assert!(error.kind() == ErrorKind::SerDe && error.to_string().contains("is encrypted"), "{error:?}");
        assert_eq!(take(&mut subscriber, 1).await?[0].id(), id);
        subscriber.close().await?;
    }
    Ok(())
}

#[tokio::test]
async fn the_pulsar_crate_s_framed_snappy_reads_right() -> Result<()> {
    let sandbox = Sandbox::new().await?;
    let options = ProducerOptions { compression: Some(Compression::Snappy(Default::default())), ..Default::default() };
    let producer = sandbox.bare_client().await?.producer().with_topic(sandbox.full_name(TOPIC)).with_options(options);
    producer.build().await?.send_non_blocking("text ".repeat(100)).await?.await?;
    let read = messages(&sandbox.connect("").await?, TOPIC, SubscribeOptions::broadcast()).await?;
    assert_eq!(read, [PubSubMessage::from_content("text ".repeat(100))]);
    Ok(())
}
