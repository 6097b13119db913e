//! Looking at a topic: its end, what is left behind, and what retention or a moving topic does to a reader.

use std::time::SystemTime;

use anyhow::Result;
use pubsub_core::{ErrorKind, Event, PubSub, PubSubMessage, Start, SubscribeOptions};

use crate::broker;
use crate::sandbox::{
    Sandbox, TOPIC, catch_up, eventually, next, next_batch, numbered, numbers, publish, take, within,
};

fn look(start: Start) -> SubscribeOptions {
    SubscribeOptions::broadcast().create_topic(false).start(start)
}

fn large(count: u64) -> Vec<PubSubMessage> {
    numbered(0..count).into_iter().map(|message| message.with_content(vec![0; 200_000])).collect()
}

#[tokio::test]
async fn looking_never_creates_a_topic_whatever_the_broker_would_make() -> Result<()> {
    for kind in [r#""non-partitioned""#, r#""partitioned", "defaultNumPartitions": 2"#] {
        let policy =
            format!(r#""autoTopicCreationOverride": {{"allowAutoTopicCreation": true, "topicType": {kind}}},"#);
        let sandbox = Sandbox::with_policies(&policy).await?;
        let pulsar = sandbox.connect("").await?;
        let errors = [
            pulsar.subscriber(TOPIC, look(Start::Earliest)).await.err(),
            pulsar.end_positions(TOPIC).await.err(),
            pulsar.partitions(TOPIC).await.err(),
        ];
        assert_eq!(errors.map(|error| error.map(|error| error.kind())), [Some(ErrorKind::NotFound); 3]);
        for list in ["", "/partitioned"] {
            let topics = broker::admin("GET", &format!("persistent/{}{list}", sandbox.namespace), "").await?;
            assert!(!topics.to_string().contains(&sandbox.full_name(TOPIC)), "{topics}");
        }
        pulsar.publisher(TOPIC).await?;
        assert_eq!(pulsar.partitions(TOPIC).await?, if kind.contains("non") { 1 } else { 2 });
    }
    Ok(())
}

#[tokio::test]
async fn looking_from_any_start_ends_and_leaves_no_cursor() -> Result<()> {
    let sandbox = Sandbox::new().await?;
    let pulsar = sandbox.connect(&broker::partitions(3)).await?;
    let before = SystemTime::now();
    let positions = publish(&pulsar, numbered(0..5).into_iter().map(|m| m.with_partition(1)).collect()).await?;
    let ends = pulsar.end_positions(TOPIC).await?;
    assert_eq!(ends[1], positions[4].next());
    for (start, first) in [
        (Start::Earliest, 0),
        (Start::Latest, 5),
        (Start::Time(before), 0),
        (Start::Time(SystemTime::UNIX_EPOCH), 0),
        (Start::Positions(vec![positions[2]]), 2),
        (Start::Positions(ends), 5),
    ] {
        let mut subscriber = pulsar.subscriber(TOPIC, look(start.clone())).await?;
        assert_eq!(numbers(&catch_up(&mut subscriber, 3).await?), Vec::from_iter(first..5), "{start:?}");
    }
    eventually(async || {
        let internals = sandbox.admin("GET", "/partitioned-internalStats", "").await?;
        let mut partitions = internals["partitions"].as_object().expect("it has partitions").values();
        let has_no_cursor = partitions.all(|partition| partition["cursors"] == serde_json::json!({}));
        Ok(has_no_cursor && broker::subscriptions(&sandbox.admin("GET", "/partitioned-stats", "").await?).is_empty())
    })
    .await
}

#[tokio::test]
async fn a_broadcast_neither_skips_nor_repeats_when_its_topic_moves() -> Result<()> {
    let sandbox = Sandbox::new().await?;
    let pulsar = sandbox.connect("").await?;
    let mut subscribers = Vec::new();
    for start in [Start::Latest, Start::Earliest] {
        subscribers.push(pulsar.subscriber(TOPIC, SubscribeOptions::broadcast().start(start)).await?);
    }
    for round in 0..3 {
        sandbox.admin("PUT", "/unload", "").await?;
        let sent = round * 10..round * 10 + 10;
        publish(&pulsar, numbered(sent.clone())).await?;
        for subscriber in &mut subscribers {
            assert_eq!(numbers(&take(subscriber, 10).await?), Vec::from_iter(sent.clone()));
        }
    }
    Ok(())
}

#[tokio::test]
async fn prefetching_is_bounded_in_bytes_and_a_full_subscriber_still_commits_and_closes() -> Result<()> {
    let sandbox = Sandbox::new().await?;
    let pulsar = sandbox.connect("").await?;
    publish(&pulsar, large(100)).await?;
    let options = SubscribeOptions::group("readers").max_unsettled_bytes(1_000_000).confirm_commits(true);
    let mut subscriber = pulsar.subscriber(TOPIC, options).await?;
    take(&mut subscriber, 10).await?;
    let stats =
        async || Ok::<_, anyhow::Error>(sandbox.admin("GET", "/stats", "").await?["subscriptions"]["readers"].take());
    eventually(async || Ok(stats().await?["consumers"][0]["availablePermits"] == 0)).await?;
    let stats = stats().await?;
    assert!(stats["msgOutCounter"].as_u64().is_some_and(|sent| sent < 25), "{stats}");
    assert_eq!(stats["msgBacklog"], 90);
    Ok(within(subscriber.close()).await??)
}

#[tokio::test]
async fn a_slow_broadcast_hears_of_what_retention_took_before_it_goes_on_or_catches_up() -> Result<()> {
    for later in [0, 1] {
        let sandbox = Sandbox::new().await?;
        let pulsar = sandbox.connect("").await?;
        publish(&pulsar, large(30)).await?;
        sandbox.admin("PUT", "/unload", "").await?;
        let mut subscriber = pulsar.subscriber(TOPIC, look(Start::Earliest).max_unsettled_bytes(1)).await?;
        let first = next(&mut subscriber).await?;
        sandbox.admin("DELETE", "/truncate", "").await?;
        publish(&pulsar, numbered(99..99 + later)).await?;
        first.commit().await?;
        loop {
            let batch = next_batch(&mut subscriber).await?;
            assert!(!numbers(batch.records()).contains(&99));
            if let Some(event) = batch.events().first() {
                assert!(matches!(event, Event::Gap { .. }), "{event:?}");
                break;
            }
            batch.commit().await?;
        }
    }
    Ok(())
}

#[tokio::test]
async fn a_saved_position_in_a_topic_that_retention_emptied_is_a_gap() -> Result<()> {
    let sandbox = Sandbox::new().await?;
    let pulsar = sandbox.connect("").await?;
    let start = Start::Positions(vec![publish(&pulsar, numbered(0..5)).await?[2]]);
    sandbox.admin("PUT", "/unload", "").await?;
    sandbox.admin("DELETE", "/truncate", "").await?;
    for options in [look(start.clone()), SubscribeOptions::group("readers").start(start)] {
        let mut subscriber = pulsar.subscriber(TOPIC, options).await?;
        assert_eq!(within(subscriber.receive()).await?.unwrap_err().kind(), ErrorKind::Gap);
        assert_eq!(catch_up(&mut subscriber, 1).await?, []);
    }
    Ok(())
}

#[tokio::test]
async fn a_deleted_topic_is_an_error_until_it_is_back() -> Result<()> {
    let sandbox = Sandbox::new().await?;
    let pulsar = sandbox.connect("").await?;
    let mut subscriber = pulsar.subscriber(TOPIC, SubscribeOptions::group("readers")).await?;
    sandbox.admin("DELETE", "?force=true", "").await?;
    assert_eq!(within(subscriber.receive()).await?.unwrap_err().kind(), ErrorKind::NotFound);
    publish(&pulsar, numbered(1..2)).await?;
    loop {
        match within(subscriber.receive()).await? {
            Err(error) => assert_eq!(error.kind(), ErrorKind::NotFound),
            Ok(delivery) => break assert_eq!(delivery.map(|delivery| delivery.sequence()), Some(1)),
        }
    }
    Ok(())
}
