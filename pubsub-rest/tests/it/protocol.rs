//! The protocol, as a client in another language meets it.

use std::time::{Duration, UNIX_EPOCH};

use pubsub_core::{MemoryPubSub, PubSub, PubSubMessage, Route, Signal, SubscribeOptions};
use pubsub_rest::Broker;
use serde_json::json;

use crate::support::{Answer, Server, next, soon};

const PUBLISH: &str = "POST /v1/topics/t/messages";

#[tokio::test]
async fn json_and_envelopes_carry_the_same_messages() {
    let server = Server::start().await;
    let as_json = json!([
        {
            "id": "m1", "sequence": 2, "key": "k", "content": "é\n", "signal": "COMPLETE", "run": "r",
            "created": "1970-01-01T00:00:01.000000001Z", "deadline": "1970-01-01T00:01:00Z",
            "route": {"submitter": "s", "partition": 3}, "headers": {"": "x", "Line\nBreak": ""},
        },
        {"key_base64": "/w==", "content_base64": "AP8="},
        {"key": "", "tombstone": true},
    ]);
    let full = (PubSubMessage::new("m1", "é\n").with_sequence(2).with_key("k").with_signal(Signal::Complete))
        .with_run("r")
        .with_created(UNIX_EPOCH + Duration::new(1, 1))
        .with_deadline(UNIX_EPOCH + Duration::from_secs(60))
        .with_route(Route::new("s").with_partition(3))
        .with_header("", "x")
        .with_header("Line\nBreak", "");
    let binary = PubSubMessage::from_content(vec![0, 255]).with_key(vec![255]);
    assert_eq!(server.ask(PUBLISH, json!({"messages": as_json})).await.status, 200);

    let mut subscriber = server.client().await.subscriber("t", SubscribeOptions::group("g")).await.unwrap();
    for message in [full, binary, PubSubMessage::tombstone().with_key("")] {
        assert_eq!(*next(&mut subscriber).await, message);
    }
    let path = server.subscribe(r#"{"start":"earliest"}"#).await;
    let batch = server.ask(&format!("POST {path}/receive"), "").await.body;
    let messages: Vec<_> = batch["deliveries"].as_array().unwrap().iter().map(|one| &one["message"]).collect();
    assert_eq!(json!(messages), as_json);
}

#[tokio::test]
async fn a_publish_says_which_messages_were_stored() {
    let server = Server::of(Broker::new(MemoryPubSub::builder().max_message_size(4).build().unwrap())).await;
    let answer = server.ask(PUBLISH, r#"{"messages":[{"content":"large"},{"content":"ok"}]}"#).await;
    let results = &answer.body["results"];
    assert_eq!((answer.status, &results[0]["error"]["kind"]), (207, &json!("too_large")));
    assert_eq!(results[1], json!({"position": "v1:0:0"}));
    server.ask(PUBLISH, r#"{"messages":[{"content":"large"}]}"#).await.assert_refused(413, "limit is 4 bytes");
}

#[tokio::test]
async fn a_batch_that_was_lost_is_sent_again_and_settling_can_be_repeated() {
    let server = Server::start().await;
    server.ask(PUBLISH, r#"{"messages":[{"content":"a"},{"content":"b"}]}"#).await;
    let path = server.subscribe(r#"{"group":"g"}"#).await;
    let (receive, settle) = (format!("POST {path}/receive"), format!("POST {path}/settle"));

    let first = server.ask(&receive, r#"{"max":1,"after":0}"#).await.body;
    assert_eq!(server.ask(&receive, r#"{"max":1,"after":0}"#).await.body, first);
    let second = server.ask(&receive, r#"{"after":1}"#).await.body;
    assert_eq!([&first, &second].map(|batch| &batch["deliveries"][0]["message"]["content"]), ["a", "b"]);
    server.ask(&receive, r#"{"after":0}"#).await.assert_refused(400, "the last batch sent was 2");

    server.ask(&settle, r#"{"commit":[2,3]}"#).await.assert_refused(400, "the tag 3");
    for _ in 0..2 {
        assert_eq!(server.ask(&settle, r#"{"commit":[1],"fail":[{"tag":2}]}"#).await.status, 204);
    }
    let again = &server.ask(&receive, "").await.body["deliveries"];
    assert_eq!((&again[0]["message"]["content"], &again[0]["attempt"]), (&json!("b"), &json!(2)));
    assert_eq!(server.ask(&receive, r#"{"wait_ms":0}"#).await.body["deliveries"], json!([]));
}

#[tokio::test]
async fn a_lease_that_runs_out_gives_its_messages_back() {
    let server = Server::start().await;
    server.ask(PUBLISH, r#"{"messages":[{"content":"a"}]}"#).await;
    // Running out is no failure, so the message does not become a dead letter.
    let options = r#"{"group":"g","lease_ms":2000,"dead_letter":{"topic":"dead","max_attempts":1}}"#;
    let path = server.subscribe(options).await;
    assert_eq!(server.ask(&format!("POST {path}/receive"), "").await.body["deliveries"][0]["tag"], 1);

    let mut heir = server.client().await.subscriber("t", SubscribeOptions::group("g")).await.unwrap();
    assert_eq!(next(&mut heir).await.content(), "a");
    server.ask(&format!("POST {path}/settle"), r#"{"commit":[1]}"#).await.assert_refused(410, "lease ran out");
}

#[tokio::test]
async fn a_request_that_waits_holds_the_lease_until_the_next_takes_over() {
    let server = Server::start().await;
    let path = server.subscribe(r#"{"lease_ms":2000}"#).await;
    let receive = format!("POST {path}/receive");
    assert_eq!(server.ask(&receive, "").await.body["events"][0]["event"], "caught_up");
    assert_eq!(server.ask(&receive, r#"{"wait_ms":2500}"#).await.status, 200);

    let mut waiting = Vec::new();
    for _ in 0..2 {
        waiting.push(Box::pin(Answer::read(server.begin(&receive, r#"{"wait_ms":60000}"#).await)));
    }
    let (superseded, _, mut waiting) = futures::future::select_all(waiting).await;
    assert_eq!((superseded.status, &superseded.body["deliveries"]), (200, &json!([])));
    let ((), last) = tokio::join!(server.stop(), waiting.remove(0));
    last.assert_refused(503, "shutting down");
}

#[tokio::test]
async fn subscriptions_are_bounded() {
    let server = Server::of(Broker::builder(MemoryPubSub::new()).max_subscriptions(1).build()).await;
    let path = server.subscribe("").await;
    server.ask("POST /v1/topics/t/subscriptions", "").await.assert_refused(503, "limit of 1 subscriptions");
    assert_eq!(server.ask(&format!("DELETE {path}"), "").await.status, 204);
    server.subscribe("").await;
}

#[tokio::test]
async fn a_full_topic_queues_only_so_much_and_holds_up_no_other() {
    let memory = MemoryPubSub::builder().capacity(4096).build().unwrap();
    let mut slow = memory.subscriber("t", SubscribeOptions::group("slow")).await.unwrap();
    let server = Server::of(Broker::builder(memory).max_queued_bytes(4000).build()).await;
    let large = json!({"messages": [{"content": "x".repeat(3000)}]});
    assert_eq!(server.ask(PUBLISH, &large).await.status, 200);

    let both = [Box::pin(server.ask(PUBLISH, &large)), Box::pin(server.ask(PUBLISH, &large))];
    let (refused, _, mut queued) = futures::future::select_all(both).await;
    refused.assert_refused(503, "limit of 4000 bytes");
    server.assert_serves().await;
    next(&mut slow).await.commit().await.unwrap();
    assert_eq!(soon(queued.remove(0)).await.status, 200);
}
