//! Queries on a server that stays up.

use futures::future::join_all;
use pubsub_core::{Context, ErrorKind, PubSub, PubSubMessage, Responder, Signal};
use pubsub_drpc::DrpcPubSub;
use tokio::sync::mpsc;

use crate::{ask, assert_error, broker, echo, in_time, next, service, service_at};

#[tokio::test]
async fn each_of_many_submitters_gets_its_own_answers() {
    let service = service("max_in_flight=4");
    let _servers = [echo(&service).await, echo(&service).await];
    let submit = async |submitter| {
        let client = service.client::<String, String>().await.unwrap();
        let ask = async |query| {
            let text = format!("query {query} of {submitter} ☃");
            assert_eq!(client.request(&text).await.unwrap().collect().await.unwrap(), [text]);
        };
        join_all((0..25).map(ask)).await;
    };
    in_time(join_all((0..6).map(submit))).await;
}

#[tokio::test]
async fn any_bytes_up_to_the_limit_go_both_ways() {
    let limit = DrpcPubSub::builder("unused").build().unwrap().capabilities().max_message_size().unwrap();
    let service = service("");
    let (results, mut queries) = service.context(Context::QueryProcessing).await.unwrap();
    let (submissions, mut answers) = service.context(Context::QuerySubmission).await.unwrap();
    let filled = |message: PubSubMessage, size| {
        let content: Vec<u8> = (0..=255).cycle().take(size - message.size()).collect();
        message.with_content(content)
    };
    let bare = PubSubMessage::new("q", "").with_key("k").with_header("tenant", "å");
    assert_error(submissions.send(filled(bare.clone(), limit + 1)).await, ErrorKind::TooLarge, &limit.to_string());

    let sent = filled(bare, limit);
    submissions.send(sent.clone()).await.unwrap();
    let query = next(&mut queries).await;
    assert!(query.content() == sent.content() && query.key() == sent.key() && query.header("tenant") == Some("å"));
    let result = filled(query.reply("").with_signal(Signal::Complete), limit);
    results.send(result.clone()).await.unwrap();
    assert!(*next(&mut answers).await.message() == result);
}

#[tokio::test]
async fn a_request_that_is_failed_or_dropped_fails_only_its_own_query() {
    let service = service("");
    let (results, mut queries) = service.context(Context::QueryProcessing).await.unwrap();
    let client = service.client::<&str, String>().await.unwrap();
    let answered = client.request(&"answered").await.unwrap();
    let held = next(&mut queries).await;

    let failed = client.request(&"failed").await.unwrap();
    next(&mut queries).await.fail().await.unwrap();
    assert_error(failed.collect().await, ErrorKind::Failed, "ended the query: its processor failed it");
    let dropped = client.request(&"dropped").await.unwrap();
    drop(next(&mut queries).await);
    assert_error(in_time(dropped.collect()).await, ErrorKind::Failed, "its processor failed it");

    // Closing the subscriber leaves the way back open.
    queries.close().await.unwrap();
    results.send(held.reply(r#""yes""#).with_signal(Signal::Complete)).await.unwrap();
    assert_eq!(answered.collect().await.unwrap(), ["yes"]);
}

#[tokio::test]
async fn the_timeout_ends_a_query_on_both_sides() {
    assert_error(ask(&service("timeout=200ms"), "anyone?").await, ErrorKind::TimedOut, "no processor answered");

    let service = service("timeout=3s");
    let (started, mut responders) = mpsc::unbounded_channel();
    let stall = move |_: String, responder: Responder<String>| {
        started.send(responder).unwrap();
        std::future::pending()
    };
    let _server = service.serve(stall).start().await.unwrap();
    assert_error(ask(&service, "slowly").await, ErrorKind::TimedOut, "deadline");
    in_time(async { responders.recv().await.unwrap().ended().await }).await;
}

#[tokio::test]
async fn a_processor_takes_no_more_than_it_may_hold() {
    let service = service("").max_waiting(1);
    let (_results, mut busy) = service.context(Context::QueryProcessing).await.unwrap();
    let (submissions, _answers) = service.context(Context::QuerySubmission).await.unwrap();
    submissions.send_batch(["a", "b", "c"].map(|id| PubSubMessage::new(id, "")).into()).await;
    let held = next(&mut busy).await;

    let (_results, mut other) = service.context(Context::QueryProcessing).await.unwrap();
    let mut ids = vec![held.id().to_owned()];
    for _ in 0..2 {
        let query = next(&mut other).await;
        ids.push(query.id().to_owned());
        query.commit().await.unwrap();
    }
    ids.sort();
    assert_eq!(ids, ["a", "b", "c"]);
}

#[tokio::test]
async fn what_drpc_cannot_carry_is_refused() {
    let service = service("");
    let (results, mut queries) = service.context(Context::QueryProcessing).await.unwrap();
    let (submissions, mut answers) = service.context(Context::QuerySubmission).await.unwrap();
    let message = PubSubMessage::new("q", "");
    assert_error(submissions.send(message.clone().with_signal(Signal::Kill)).await, ErrorKind::Unsupported, "KILL");
    assert_error(results.send(message.clone().with_signal(Signal::Fail)).await, ErrorKind::Invalid, "`reply`");
    for service in [service.clone().every_processor(), service.clone().shard(0)] {
        assert_error(service.context(Context::QuerySubmission).await, ErrorKind::Unsupported, "does not support");
    }

    submissions.send(message.clone()).await.unwrap();
    let query = next(&mut queries).await;
    assert_error(results.send(query.reply("first of several")).await, ErrorKind::Unsupported, "COMPLETE or FAIL");
    results.send(query.reply("").with_id("other").with_signal(Signal::Complete)).await.unwrap();
    let answer = next(&mut answers).await;
    assert_eq!((answer.id(), answer.signal()), ("q", Some(Signal::Fail)));

    submissions.close().await.unwrap();
    assert_error(submissions.send(message).await, ErrorKind::Closed, "publisher");
}

#[tokio::test]
async fn ports_that_are_mixed_up_are_named() {
    let port = broker::port();
    let service = service_at(&format!("127.0.0.1:{}?invocations_port={port}", port + 1));
    assert_error(service.context(Context::QueryProcessing).await, ErrorKind::Invalid, "its other port");
    assert_error(ask(&service, "").await, ErrorKind::Invalid, "did not take execute");
}

/// Storm's own client is the other program.
#[tokio::test]
async fn another_programs_request_is_failed_with_a_reason() {
    let service = service("");
    let _server = echo(&service).await;
    let mut java = std::process::Command::new("java");
    java.current_dir(env!("CARGO_MANIFEST_DIR")).args([
        "-Xmx256m",
        "-XX:TieredStopAtLevel=1",
        "-cp",
        "../.tools/drpc/*",
    ]);
    java.args(["tests/it/Caller.java", &broker::port().to_string(), &service.options().name, r#"{"id":"q1"}"#]);
    let output = tokio::task::spawn_blocking(move || java.output()).await.unwrap().unwrap();
    let said = "FAILED_REQUEST: its processor cannot read it: the text is not Base64";
    assert!(String::from_utf8_lossy(&output.stdout).contains(said), "{output:?}");
    assert_eq!(ask(&service, "still there").await.unwrap(), ["still there"]);
}
