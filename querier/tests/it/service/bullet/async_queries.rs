//! `async-query`, its responders, and `admin/replay`.

use std::sync::Arc;

use pubsub_connect::{PubSub, Signal, SubscribeOptions, Subscriber, connect};
use reqwest::Method;
use serde_json::{Value, json};

use super::{error, kill, post};
use crate::service::harness::{Node, Reply, in_time, numbers, querier, ran, records};

const EACH_RECORD: &str = "SELECT n FROM STREAM() WINDOWING TUMBLING(1, RECORD)";

struct Results(Box<dyn Subscriber>);

impl Results {
    async fn of(node: &Node, file: &str, topic: &str) -> Self {
        let bus = connect(&format!("sqlite://{}", node.path(file).display())).await.unwrap();
        Self(bus.subscriber(topic, SubscribeOptions::broadcast()).await.unwrap())
    }

    /// The next result, which must be of this query and have this signal.
    async fn next(&mut self, id: &str, signal: Option<Signal>) -> Value {
        let message = in_time(self.0.receive()).await.unwrap().unwrap();
        let result: Value = serde_json::from_slice(message.content()).unwrap();
        assert!(message.id() == id && message.key().unwrap() == id && result["meta"]["Query"]["ID"] == id);
        assert_eq!(message.signal(), signal, "{result}");
        message.commit().await.unwrap();
        result
    }
}

async fn submit(node: &Node, bql: &str) -> String {
    let receipt = post(node, "async", bql).await.is(201);
    let (id, time) = (receipt["id"].as_str().unwrap(), receipt["createTime"].as_u64().unwrap());
    assert_eq!(receipt, json!({"id": id, "query": bql, "createTime": time}));
    id.to_owned()
}

#[tokio::test]
async fn every_responder_gets_every_result() {
    let mut node = Node::start("--bullet-async-topic own --bullet-async-topic sqlite://other.db?topic=far").await;
    let mut topics =
        [Results::of(&node, "querier-data/pubsub.db", "own").await, Results::of(&node, "other.db", "far").await];
    node.post("s", "").await;
    let limited = submit(&node, "SELECT n FROM STREAM() LIMIT 2").await;
    node.post("s", numbers(0..3)).await;
    for topic in &mut topics {
        assert_eq!(records(&topic.next(&limited, Some(Signal::Complete)).await), [json!({"n": 0}), json!({"n": 1})]);
    }

    let windowed = submit(&node, EACH_RECORD).await;
    node.post("s", numbers(0..2)).await;
    let [topic, _] = &mut topics;
    for n in 0..2 {
        assert_eq!(records(&topic.next(&windowed, None).await), [json!({"n": n})]);
    }
    let survivor = submit(&node, "SELECT COUNT(*) FROM STREAM()").await;
    for id in [&*windowed, &windowed, "unknown", "ALL", "it's"] {
        let reply = kill(&node, id).await;
        assert_eq!((reply.status, &*reply.body), (200, ""));
    }
    error(&topic.next(&windowed, Some(Signal::Kill)).await["meta"]["errors"], "");
    node.runs_only(&[&survivor]).await;

    assert!(node.stop().await.success());
    assert_eq!(records(&topic.next(&survivor, Some(Signal::Kill)).await), [json!({"COUNT(*)": 0})]);
}

#[tokio::test]
async fn a_result_that_its_topic_refuses_ends_the_query() {
    let node = Node::start("--bullet-async-topic sqlite://small.db?topic=t&max_message_size=2KiB").await;
    let mut topic = Results::of(&node, "small.db", "t").await;
    node.post("s", "").await;
    let id = submit(&node, EACH_RECORD).await;
    node.post("s", json!({"n": "x".repeat(3000)}).to_string()).await;
    error(&topic.next(&id, Some(Signal::Fail)).await["meta"]["errors"], "a result was not published: the message is");
    node.runs_only(&[]).await;

    let serve =
        querier(node.folder.path(), "serve --listen 127.0.0.1:0 --data-dir d --bullet-async-topic prod:t").spawn();
    ran(serve.unwrap()).await.says(2, &["no connection named \"prod\""]);
}

#[tokio::test]
async fn a_query_outlives_its_backend() {
    let folder = Arc::new(tempfile::tempdir().unwrap());
    let start =
        async |flags| Node::start_in(Arc::clone(&folder), &format!("--pubsub sqlite://bus.db {flags}"), &[]).await;
    let (mut backend, mut api) = (start("--role all").await, start("--role api --bullet-async-topic t").await);
    let mut topic = Results::of(&api, "bus.db", "t").await;
    backend.post("s", "").await;
    let id = submit(&api, EACH_RECORD).await;

    backend.restart().await;
    let reply = Reply::to(api.request(Method::PATCH, "/api/bullet/admin/replay")).await;
    assert_eq!((reply.status, &*reply.body), (200, ""));
    backend.runs_only(&[&id]).await;
    backend.post("s", numbers(0..1)).await;
    let result = topic.next(&id, None).await;
    assert!(records(&result) == [json!({"n": 0})] && result["meta"]["Partial"] == true, "{result}");

    assert!(api.stop().await.success());
    error(&topic.next(&id, Some(Signal::Kill)).await["meta"]["errors"], "the server is shutting down");
}
