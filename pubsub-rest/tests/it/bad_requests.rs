//! Malformed, oversized, slow and cut-off requests.

use std::time::Duration;

use pubsub_core::backend::envelope;
use pubsub_core::{ErrorKind, MemoryPubSub, PubSub, PubSubMessage};
use pubsub_rest::Broker;
use pubsub_rest::listener::Listener;
use serde_json::json;
use tokio::io::AsyncWriteExt;

use crate::support::{Answer, Server, head};

const PUBLISH: &str = "POST /v1/topics/t/messages";
const SUBSCRIBE: &str = "POST /v1/topics/t/subscriptions";

async fn assert_nothing_stored(server: &Server) {
    assert_eq!(server.client().await.end_positions("t").await.unwrap_err().kind(), ErrorKind::NotFound);
    server.assert_serves().await;
}

#[tokio::test]
async fn a_malformed_request_is_told_its_fault() {
    let server = Server::start().await;
    let deep = format!(r#"{{"messages":{}"#, "[".repeat(100_000));
    for (line, body, status, cause) in [
        (PUBLISH, "", 400, "EOF"),
        (PUBLISH, r#"{"messages":[{"content":"a"},"#, 400, "line 1 column 29"),
        (PUBLISH, &deep, 400, "JSON is wrong"),
        (PUBLISH, r#"{"messages":["a"]}"#, 400, "expected a message"),
        (PUBLISH, r#"{"messages":[{"contnet":"a"}]}"#, 400, "unknown field `contnet`"),
        (PUBLISH, r#"{"messages":[{"content":"a"},{}]}"#, 400, "messages[1]: give one of"),
        (PUBLISH, r#"{"messages":[{"content_base64":"!"}]}"#, 400, "not Base64"),
        (PUBLISH, r#"{"messages":[{"content":"","key":"a","key_base64":""}]}"#, 400, "only one of \"key\""),
        (PUBLISH, r#"{"messages":[{"content":"","created":"noon"}]}"#, 400, "\"noon\" is not a time"),
        ("POST /v1/topics/a%2Fb/messages", "{}", 400, "not a topic name"),
        ("POST /v1/topics/%FF/messages", "{}", 400, "UTF-8"),
        (SUBSCRIBE, r#"{"gruop":"g"}"#, 400, "unknown field `gruop`"),
        (SUBSCRIBE, r#"{"start":{"positions":["7"]}}"#, 400, "not a position"),
        (SUBSCRIBE, r#"{"lease_ms":18446744073709551615}"#, 400, "from 100 to 3600000"),
        (SUBSCRIBE, r#"{"max_unsettled_bytes":2000000000}"#, 400, "to 1073741824"),
        (SUBSCRIBE, r#"{"create_topic":false}"#, 404, "does not exist"),
        ("POST /v1/topics/t/subscriptions?group=g", "", 400, "no query"),
        ("POST /v1/subscriptions/s/receive", r#"{"max":0}"#, 400, "from 1 to 10000"),
        ("POST /v1/subscriptions/s/receive", "", 410, "no such subscription"),
        ("GET /v1/topics/t/messages", "", 405, "does not take GET"),
        ("GET /v1/nothing", "", 404, "no route"),
        ("GET /v2", "", 404, "speaks version 1"),
    ] {
        server.ask(line, body).await.assert_refused(status, cause);
    }
    let form = head(PUBLISH, "Content-Length: 2").replace("application/json", "text/plain") + "{}";
    Answer::read(server.write(form).await).await.assert_refused(415, "Content-Type: application/json");
    assert_eq!(Answer::read(server.write(b"\x16\x03\x01 not HTTP\r\n\r\n").await).await.status, 400);
    assert_nothing_stored(&server).await;
}

#[tokio::test]
async fn damaged_envelopes_are_refused_whole() {
    let server = Server::start().await;
    let whole = envelope::encode(&PubSubMessage::new("m1", "hello"));
    for (second, cause) in [(&whole[..whole.len() - 1], "cut short"), (b"\xB5E\x02", "version 2")] {
        let head = head(PUBLISH, &format!("Content-Length: {}", whole.len() + second.len()));
        let head = head.replace("application/json", "application/vnd.pubsub.envelopes");
        let answer = Answer::read(server.write([head.as_bytes(), &whole, second].concat()).await).await;
        answer.assert_refused(400, "messages[1]");
        answer.assert_refused(400, cause);
    }
    assert_nothing_stored(&server).await;
}

#[tokio::test]
async fn an_oversized_request_is_told_the_limit() {
    let by_listener = Server::behind(Listener::builder().max_body_size(1000)).await;
    let by_broker = Server::of(Broker::builder(MemoryPubSub::new()).max_body_size(1000).build()).await;
    for server in [by_listener, by_broker] {
        let announced = server.write(head(PUBLISH, "Content-Length: 1001")).await;
        Answer::read(announced).await.assert_refused(413, "limit of 1000 bytes");
        let chunks = format!("258\r\n{}\r\n", " ".repeat(0x258)).repeat(2);
        let streamed = server.write(head(PUBLISH, "Transfer-Encoding: chunked") + &chunks).await;
        Answer::read(streamed).await.assert_refused(413, "limit of 1000 bytes");
        // This client reads only when it has written everything.
        server.ask(PUBLISH, " ".repeat(8 << 20)).await.assert_refused(413, "limit of 1000 bytes");
        assert_nothing_stored(&server).await;
    }

    let server = Server::start().await;
    let many = json!({"messages": vec![json!({"content": ""}); 10_001]});
    server.ask(PUBLISH, many).await.assert_refused(413, "limit of 10000 messages");
    server.ask(SUBSCRIBE, " ".repeat(2 << 20)).await.assert_refused(413, "limit of 1048576 bytes");
    let long_head = server.write(head("GET /v1", &format!("Padding: {}", "x".repeat(100_000)))).await;
    assert_eq!(Answer::read(long_head).await.status, 431);
    assert_nothing_stored(&server).await;
}

#[tokio::test]
async fn a_slow_request_times_out() {
    let timeout = Duration::from_secs(2);
    let server = Server::behind(Listener::builder().header_timeout(timeout).body_timeout(timeout)).await;
    let in_head = server.write("POST /v1/topics/t/messages HTTP/1.1\r\nHost: loc").await;
    let in_body = server.write(head(PUBLISH, "Content-Length: 100") + "{").await;
    let (trickled, mut trickle) = server.write(head(PUBLISH, "Content-Length: 1000000")).await.into_split();
    tokio::spawn(async move {
        let mut pace = tokio::time::interval(timeout / 20);
        while trickle.write_all(b" ").await.is_ok() {
            pace.tick().await;
        }
    });
    Answer::read(in_head).await.assert_refused(408, "head took longer than 2s");
    Answer::read(in_body).await.assert_refused(408, "body fell 2s behind");
    Answer::read(trickled).await.assert_refused(408, "body fell 2s behind");
    assert_nothing_stored(&server).await;
}

#[tokio::test]
async fn stalled_requests_hold_up_nobody() {
    let for_ever = Duration::from_secs(3600);
    let server = Server::behind(Listener::builder().header_timeout(for_ever).body_timeout(for_ever)).await;
    let mut stalled = Vec::new();
    for _ in 0..50 {
        stalled.push(server.write("POST /v1/topics/health/mess").await);
        stalled.push(server.write(head("POST /v1/topics/health/messages", "Content-Length: 60000000") + "{").await);
    }
    server.assert_serves().await;
}

#[tokio::test]
async fn large_requests_that_stall_hold_only_so_much_memory() {
    let server = Server::of(Broker::builder(MemoryPubSub::new()).max_queued_bytes(1 << 20).build()).await;
    let unfinished = head(PUBLISH, "Content-Length: 60000000") + &" ".repeat(3 << 20);
    let stalled = [server.write(&unfinished).await, server.write(&unfinished).await];
    let (refused, _, _still_stalled) = futures::future::select_all(stalled.map(Answer::read).map(Box::pin)).await;
    refused.assert_refused(503, "limit of 1048576 bytes of large requests");
    server.assert_serves().await;
}

#[tokio::test]
async fn a_request_that_is_cut_off_stores_nothing() {
    let server = Server::start().await;
    let whole_json = r#"{"messages":[{"content":"a"}]}"#;
    for (request, cause) in [
        ("POST /v1/topics/t/messages HTTP/1.1\r\nHo".to_owned(), "head is cut off"),
        (head(PUBLISH, "Content-Length: 100") + whole_json, "body is cut off or garbled after 30 bytes"),
        (head(PUBLISH, "Transfer-Encoding: chunked") + "1e\r\n" + whole_json + "\r\n", "body is cut off"),
        (head(PUBLISH, "Transfer-Encoding: chunked") + "no size\r\n", "garbled"),
    ] {
        let mut stream = server.write(request).await;
        stream.shutdown().await.unwrap();
        Answer::read(stream).await.assert_refused(400, cause);
    }
    assert_nothing_stored(&server).await;
}

#[tokio::test]
async fn a_connection_past_the_limit_is_told_so() {
    let listener = Listener::builder().max_connections(1).header_timeout(Duration::from_secs(3600));
    let server = Server::behind(listener).await;
    let _first = server.write("GET").await;
    server.ask("GET /v1", "").await.assert_refused(503, "limit of 1 connections");
}
