//! URLs, settings, and files that cannot be used.

use std::time::Duration;

use futures::future::join_all;
use pubsub_core::{ErrorKind, PubSub, Start};
use pubsub_sqlite::SqlitePubSub;

use crate::support::*;

#[tokio::test]
async fn a_bad_url_is_refused_by_name_and_creates_nothing() {
    let scratch = Scratch::new();
    for (url, says) in [
        ("sqlite://".to_owned(), "name the file"),
        ("memory://x".to_owned(), "does not start with sqlite://"),
        (scratch.url("partition=2"), "no option \"partition\""),
        (scratch.url("partitions=0"), "1 to 1024 partitions"),
        (scratch.url("retention=soon"), "\"soon\""),
        (scratch.url("retention=-1h"), "\"-1h\""),
        (scratch.url("retention_size=big"), "\"big\""),
        (scratch.url("sync=maybe"), "\"maybe\""),
        (scratch.url("unsynced_topics=a,b/c"), "\"b/c\" is not a topic name"),
        (scratch.url("max_message_size=1GiB"), "max_message_size is 1 to"),
        (scratch.url("busy_timeout=2d"), "at most a day"),
        (format!("sqlite://{}/missing/bus.db", scratch.path.display()), "missing/bus.db"),
    ] {
        let error = SqlitePubSub::from_url(&url).await.unwrap_err();
        assert!(error.kind() == ErrorKind::Invalid && error.to_string().contains(says), "{url}: {error:?}");
    }
    assert!(!scratch.path.exists());
}

#[tokio::test]
async fn options_take_effect_and_a_topic_keeps_its_partitions() {
    let scratch = Scratch::new();
    let pubsub = scratch.open("partitions=3&max_message_size=1KiB&sync=false&unsynced_topics=a,b").await;
    let publisher = pubsub.publisher(TOPIC).await.unwrap();
    assert_eq!(publisher.send(numbered(0, 1025)).await.unwrap_err().kind(), ErrorKind::TooLarge);

    let other = scratch.open("partitions=5").await;
    other.publisher(TOPIC).await.unwrap();
    assert_eq!(other.partitions(TOPIC).await.unwrap(), 3);
}

#[tokio::test]
async fn a_file_that_is_not_ours_is_left_as_it_was() {
    let (text, database) = (Scratch::new(), Scratch::new());
    std::fs::write(&text.path, "a shopping list, which is not a database").unwrap();
    database.sql().execute_batch("CREATE TABLE customers (name)").unwrap();
    for (scratch, says) in [(text, "not a database"), (database, "some other database")] {
        let before = std::fs::read(&scratch.path).unwrap();
        let error = SqlitePubSub::open(&scratch.path).await.unwrap_err();
        assert!(error.kind() == ErrorKind::Invalid && error.to_string().contains(says), "{error:?}");
        assert_eq!(std::fs::read(&scratch.path).unwrap(), before);
        assert_eq!(scratch.path.parent().unwrap().read_dir().unwrap().count(), 1);
    }
}

#[tokio::test]
async fn many_can_create_one_file_at_once() {
    let scratch = Scratch::new();
    let scratch = &scratch;
    join_all((0..8).map(|n| async move { publish(&scratch.open("busy_timeout=1m").await, n..n + 1, 1).await })).await;
    let mut seen = sequences(&consume(&mut join(&scratch.open("").await).await, 8).await);
    seen.sort_unstable();
    assert_eq!(seen, Vec::from_iter(0..8));
}

#[tokio::test]
async fn a_locked_file_fails_a_send_as_not_sent_and_can_still_be_read() {
    let scratch = Scratch::new();
    let pubsub = SqlitePubSub::builder(&scratch.path).busy_timeout(Duration::from_millis(50)).open().await.unwrap();
    let publisher = pubsub.publisher(TOPIC).await.unwrap();
    publisher.send(numbered(0, 1)).await.unwrap();

    let other = scratch.sql();
    other.execute_batch("BEGIN IMMEDIATE").unwrap();
    let error = in_time(publisher.send(numbered(1, 1))).await.unwrap_err();
    assert!(error.is_retryable() && !error.may_have_been_sent(), "{error:?}");
    let mut reader = replay(&pubsub, Start::Earliest).await;
    assert_eq!(sequences(&consume(&mut reader, 1).await), [0]);

    other.execute_batch("ROLLBACK").unwrap();
    publisher.send(numbered(2, 1)).await.unwrap();
    assert_eq!(sequences(&consume(&mut reader, 1).await), [2]);
}
