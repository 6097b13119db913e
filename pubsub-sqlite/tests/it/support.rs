//! What the tests share.

use std::ops::Range;
use std::path::PathBuf;
use std::time::Duration;

use pubsub_core::{Delivery, PubSub, PubSubMessage, Start, SubscribeOptions, Subscriber};
use pubsub_sqlite::SqlitePubSub;
use tempfile::TempDir;

pub(crate) const TOPIC: &str = "orders";

/// A database in a folder of its own.
pub(crate) struct Scratch {
    pub path: PathBuf,
    _folder: TempDir,
}

impl Scratch {
    pub(crate) fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self { path: folder.path().join("bus.db"), _folder: folder }
    }

    pub(crate) fn url(&self, options: &str) -> String {
        format!("sqlite://{}?{options}", self.path.display())
    }

    pub(crate) async fn open(&self, options: &str) -> SqlitePubSub {
        SqlitePubSub::from_url(&self.url(options)).await.unwrap()
    }

    /// The database as another program sees it.
    pub(crate) fn sql(&self) -> rusqlite::Connection {
        rusqlite::Connection::open(&self.path).unwrap()
    }

    /// The length of the file and its write-ahead log.
    pub(crate) fn disk_use(&self) -> u64 {
        let files = [self.path.clone(), self.path.with_extension("db-wal")];
        files.iter().filter_map(|path| path.metadata().ok()).map(|file| file.len()).sum()
    }
}

pub(crate) async fn in_time<T>(work: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(60), work).await.expect("it should happen within a minute")
}

pub(crate) async fn eventually(mut condition: impl FnMut() -> bool) {
    in_time(async {
        while !condition() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    })
    .await;
}

/// A message with `number` for its sequence, one of 100 keys, and a payload that does not compress.
pub(crate) fn numbered(number: u64, size: usize) -> PubSubMessage {
    let mut content = vec![0; size];
    fastrand::Rng::with_seed(number).fill(&mut content);
    PubSubMessage::from_content(content).with_sequence(number).with_key((number % 100).to_string())
}

pub(crate) async fn publish(pubsub: &SqlitePubSub, numbers: Range<u64>, size: usize) {
    let messages = numbers.map(|number| numbered(number, size)).collect();
    for sent in pubsub.publisher(TOPIC).await.unwrap().send_batch(messages).await {
        sent.unwrap();
    }
}

pub(crate) async fn join(pubsub: &SqlitePubSub) -> Box<dyn Subscriber> {
    pubsub.subscriber(TOPIC, SubscribeOptions::group("workers")).await.unwrap()
}

pub(crate) async fn replay(pubsub: &SqlitePubSub, start: Start) -> Box<dyn Subscriber> {
    pubsub.subscriber(TOPIC, SubscribeOptions::broadcast().start(start)).await.unwrap()
}

pub(crate) async fn next(subscriber: &mut Box<dyn Subscriber>) -> Delivery {
    in_time(subscriber.receive()).await.unwrap().expect("the subscriber is open")
}

/// Receives and commits `count` messages.
pub(crate) async fn consume(subscriber: &mut Box<dyn Subscriber>, count: u64) -> Vec<PubSubMessage> {
    let mut messages = Vec::new();
    for _ in 0..count {
        let delivery = next(subscriber).await;
        messages.push(delivery.message().clone());
        delivery.commit().await.unwrap();
    }
    messages
}

pub(crate) fn sequences(messages: &[PubSubMessage]) -> Vec<u64> {
    messages.iter().map(PubSubMessage::sequence).collect()
}
