//! A backend in this process, on a SQLite PubSub and a data folder that outlast it.

use std::path::PathBuf;
use std::time::Duration;

use pubsub_connect::{Bus, PubSubMessage, Start, SubscribeOptions, connect};
use querier::{Backend, Client, Error, RunningQuery, SqlSerDe};
use serde_json::Value;
use tempfile::TempDir;

pub(super) struct Lab {
    pub(super) bus: Bus,
    pub(super) client: Client,
    pub(super) backend: Option<Backend>,
    pub(super) folder: TempDir,
}

pub(super) async fn in_time<T>(work: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(120), work).await.expect("it stalled")
}

/// Rows in the order of their text.
pub(super) fn sorted(mut rows: Vec<Value>) -> Value {
    rows.sort_by_cached_key(Value::to_string);
    rows.into()
}

impl Lab {
    pub(super) async fn new(script: &str) -> Self {
        let mut lab = Self::in_folder(tempfile::tempdir().unwrap()).await;
        lab.restart().await;
        lab.rows(script).await;
        lab
    }

    /// With no backend yet.
    pub(super) async fn in_folder(folder: TempDir) -> Self {
        let bus =
            connect(&format!("sqlite://{}/bus.db?partitions=3&sync=false&retention=1000y", folder.path().display()))
                .await
                .unwrap();
        Self::on(bus, folder).await
    }

    pub(super) async fn on(bus: Bus, folder: TempDir) -> Self {
        let service = bus.service("querier").accept_timeout(Duration::from_secs(120));
        let client = Client::builder(&bus).service(service).serde(SqlSerDe::lazy()).connect().await.unwrap();
        Self { bus, client, backend: None, folder }
    }

    pub(super) fn catalog(&self) -> PathBuf {
        self.folder.path().join("catalog.db")
    }

    pub(super) async fn try_start(&self) -> Result<Backend, Error> {
        Backend::builder(&self.bus).data_dir(self.folder.path()).start().await
    }

    /// Stops the backend as a crash would, and starts another.
    pub(super) async fn restart(&mut self) {
        self.backend = None;
        self.backend = Some(self.try_start().await.unwrap());
    }

    pub(super) async fn stop(&mut self) {
        self.backend.take().unwrap().shutdown().await.unwrap();
    }

    pub(super) async fn submit(&self, sql: &str) -> RunningQuery {
        in_time(self.client.submit(sql)).await.unwrap_or_else(|error| panic!("{error}"))
    }

    pub(super) async fn rows(&self, sql: &str) -> Vec<Value> {
        in_time(self.submit(sql).await.rows()).await.unwrap_or_else(|error| panic!("{sql}: {error}"))
    }

    /// Checks that a script is refused, with each of these texts.
    pub(super) async fn refuses(&self, sql: &str, texts: &[&str]) -> Error {
        let error = in_time(self.client.submit(sql)).await.expect_err(sql);
        assert!(texts.iter().all(|text| error.to_string().contains(text)), "{texts:?} in {error}");
        error
    }

    pub(super) async fn post(&self, stream: &str, lines: impl Into<String>) {
        let writer = self.backend.as_ref().unwrap().writer(stream).await.unwrap();
        writer.write(lines.into().into()).await.unwrap();
    }

    pub(super) async fn publish(&self, topic: &str, messages: impl IntoIterator<Item = PubSubMessage>) {
        let publisher = self.bus.publisher(topic).await.unwrap();
        publisher.send_batch(messages.into_iter().collect()).await.into_iter().for_each(|sent| _ = sent.unwrap());
    }

    /// The first messages of a topic, as another program reads them.
    pub(super) async fn messages(&self, topic: &str, count: usize) -> Vec<PubSubMessage> {
        let mut subscriber =
            self.bus.subscriber(topic, SubscribeOptions::broadcast().start(Start::Earliest)).await.unwrap();
        let mut messages = Vec::new();
        while messages.len() < count {
            let batch = in_time(subscriber.receive_batch(count - messages.len())).await.unwrap().unwrap();
            messages.extend(batch.records().iter().map(|record| record.message.clone()));
            batch.commit().await.unwrap();
        }
        messages
    }

    /// Asks until the rows pass a test, and gives them.
    pub(super) async fn until(&self, sql: &str, passes: impl Fn(&[Value]) -> bool) -> Vec<Value> {
        let deadline = tokio::time::Instant::now() + Duration::from_secs(60);
        loop {
            let rows = self.rows(sql).await;
            if passes(&rows) {
                return rows;
            }
            assert!(
                tokio::time::Instant::now() < deadline,
                "{sql} gives {rows:?}, with {:?}",
                self.rows("SHOW QUERIES").await
            );
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }

    /// Asks until the answer is this, in any order.
    pub(super) async fn becomes(&self, sql: &str, expected: Value) {
        let expected = sorted(expected.as_array().unwrap().clone());
        self.until(sql, |rows| sorted(rows.to_vec()) == expected).await;
    }

    /// Waits until the query that writes a sink is in this state, and gives its row.
    pub(super) async fn writer_is(&self, sink: &str, state: &str) -> Value {
        let is_it = |query: &Value| query["sink"] == sink && query["state"] == state;
        self.until("SHOW QUERIES", |rows| rows.iter().any(is_it)).await.into_iter().find(is_it).unwrap()
    }

    /// Whether an answer is marked as partial, and its notices.
    pub(super) async fn doubts(&self, sql: &str) -> (bool, String) {
        let (mut query, mut doubts) = (self.submit(sql).await, (false, String::new()));
        while let Some(clip) = in_time(query.next_clip()).await {
            doubts = (clip.meta.partial, doubts.1 + &clip.meta.notices.join("\n"));
        }
        doubts
    }
}

/// The records `{"n": …, "k": n % 3}`.
pub(super) fn numbers(range: std::ops::Range<u64>) -> String {
    range.map(|n| format!("{{\"n\":{n},\"k\":{}}}\n", n % 3)).collect()
}

/// The same, as one message each.
pub(super) fn messages(range: std::ops::Range<u64>) -> Vec<PubSubMessage> {
    numbers(range)
        .lines()
        .enumerate()
        .map(|(key, line)| PubSubMessage::from_content(line.to_owned()).with_key(key.to_string()))
        .collect()
}
