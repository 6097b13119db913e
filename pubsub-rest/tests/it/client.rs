//! What the client does by itself: leases, going on after a restart, and refusing what it cannot use.

use std::time::{Duration, SystemTime};

use axum::routing::{get, post};
use axum::{Json, Router};
use pubsub_core::{Capability, ErrorKind, Event, MemoryPubSub, PubSub, PubSubMessage, Start, SubscribeOptions};
use pubsub_rest::listener::Listener;
use pubsub_rest::{Broker, RestPubSub};
use pubsub_sqlite::SqlitePubSub;
use serde_json::json;
use tempfile::TempDir;
use tokio::io::{AsyncReadExt, copy};
use tokio::net::{TcpListener, TcpStream};

use crate::support::{Server, next, soon};

fn message(id: &str, partition: u32) -> PubSubMessage {
    PubSubMessage::new(id, "").with_partition(partition)
}

async fn sqlite(directory: &TempDir) -> SqlitePubSub {
    SqlitePubSub::builder(directory.path().join("bus.db")).partitions(2).open().await.unwrap()
}

#[tokio::test]
async fn it_declares_what_the_pubsub_behind_it_has() {
    let directory = TempDir::new().unwrap();
    let stores: [Box<dyn PubSub>; 2] = [Box::new(MemoryPubSub::new()), Box::new(sqlite(&directory).await)];
    for (store, is_durable) in stores.into_iter().zip([false, true]) {
        let behind = store.capabilities();
        let declared = Server::of(Broker::new(store)).await.client().await.capabilities();
        assert_eq!((declared, declared.has(Capability::Durable)), (behind, is_durable));
    }
}

#[tokio::test]
async fn messages_are_cut_to_fit_the_brokers_requests() {
    let server = Server::of(Broker::builder(MemoryPubSub::new()).max_body_size(1000).build()).await;
    let client = server.client().await;
    let largest = client.capabilities().max_message_size().unwrap();
    let messages = [largest, largest + 1, 400, 400, 400].map(|size| PubSubMessage::from_content(vec![0; size]));
    let results = client.publisher("t").await.unwrap().send_batch(messages.into()).await;
    let offsets = results.iter().map(|result| result.as_ref().map(|sent| sent.position().unwrap().offset()));
    let offsets: Vec<_> = offsets.map(|offset| offset.map_err(|error| error.kind())).collect();
    assert_eq!(offsets, [Ok(0), Err(ErrorKind::TooLarge), Ok(1), Ok(2), Ok(3)]);
}

#[tokio::test]
async fn a_subscriber_that_is_busy_keeps_its_lease() {
    let server = Server::start().await;
    let client = RestPubSub::from_url(&format!("{}?lease=2s", server.url)).await.unwrap();
    client.publisher("t").await.unwrap().send(message("m1", 0)).await.unwrap();
    let mut busy = client.subscriber("t", SubscribeOptions::group("g").confirm_commits(true)).await.unwrap();
    let held = next(&mut busy).await;

    let mut other = client.subscriber("t", SubscribeOptions::group("g")).await.unwrap();
    assert!(tokio::time::timeout(Duration::from_secs(3), other.receive()).await.is_err());
    held.commit().await.unwrap();
}

#[tokio::test]
async fn a_broadcast_goes_on_from_its_lowest_unsettled_message() {
    for by_time in [false, true] {
        let directory = TempDir::new().unwrap();
        let store = sqlite(&directory).await;
        let publisher = store.publisher("t").await.unwrap();
        publisher.send(message("too old", 1)).await.unwrap();
        let server = Server::of(Broker::new(store.clone())).await;
        let start = if by_time { Start::Time(SystemTime::now()) } else { Start::Latest };
        let options = SubscribeOptions::broadcast().start(start);
        let mut subscriber = server.client().await.subscriber("t", options).await.unwrap();
        publisher.send_batch(vec![message("committed", 0), message("held", 0)]).await;
        next(&mut subscriber).await.commit().await.unwrap();
        let held = next(&mut subscriber).await;

        let _server = server.replace(Broker::new(store)).await;
        publisher.send(message("unread", 1)).await.unwrap();
        let mut ids = [next(&mut subscriber).await, next(&mut subscriber).await].map(|one| one.id().to_owned());
        ids.sort();
        assert_eq!(ids, ["held", "unread"]);
        held.commit().await.unwrap();
    }
}

#[tokio::test]
async fn a_member_hears_that_a_restart_took_its_messages_back() {
    let directory = TempDir::new().unwrap();
    let store = sqlite(&directory).await;
    store.publisher("t").await.unwrap().send(message("m1", 1)).await.unwrap();
    let server = Server::of(Broker::new(store.clone())).await;
    let mut member = server.client().await.subscriber("t", SubscribeOptions::group("g")).await.unwrap();
    let held = next(&mut member).await;

    let _server = server.replace(Broker::new(store)).await;
    while soon(member.receive_batch(1)).await.unwrap().unwrap().events() != [Event::TakenAway { partition: 1 }] {}
    assert_eq!(held.commit().await.unwrap_err().kind(), ErrorKind::Unavailable);
    assert_eq!(next(&mut member).await.id(), "m1");
}

#[tokio::test]
async fn a_restart_that_empties_the_pubsub_is_a_gap() {
    for options in [SubscribeOptions::broadcast(), SubscribeOptions::group("g").start(Start::Latest)] {
        let server = Server::start().await;
        let client = server.client().await;
        let mut subscriber = client.subscriber("t", options).await.unwrap();
        client.publisher("t").await.unwrap().send(message("before", 0)).await.unwrap();
        let _before = next(&mut subscriber).await;

        let empty = MemoryPubSub::new();
        empty.publisher("t").await.unwrap().send(message("after", 0)).await.unwrap();
        let _server = server.replace(Broker::new(empty)).await;
        assert_eq!(soon(subscriber.receive()).await.unwrap_err().kind(), ErrorKind::Gap);
        assert_eq!(next(&mut subscriber).await.id(), "after");
    }
}

#[tokio::test]
async fn connections_that_are_cut_lose_and_repeat_nothing() {
    let memory = MemoryPubSub::new();
    let sent: Vec<_> = (0..500).map(|number| PubSubMessage::new(number.to_string(), "")).collect();
    memory.publisher("t").await.unwrap().send_batch(sent.clone()).await;
    let server = Server::of(Broker::new(memory.clone())).await;
    let proxy = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", proxy.local_addr().unwrap());
    let cut_in_an_answer = async |near: TcpStream, far: TcpStream| {
        let ((mut requests, mut to_client), (answers, mut to_broker)) = (near.into_split(), far.into_split());
        let mut answers = answers.take(4000);
        tokio::select! {
            _ = copy(&mut requests, &mut to_broker) => {}
            _ = copy(&mut answers, &mut to_client) => {}
        }
    };
    tokio::spawn(async move {
        while let Ok((near, _)) = proxy.accept().await {
            tokio::spawn(cut_in_an_answer(near, TcpStream::connect(server.address).await.unwrap()));
        }
    });

    let options = SubscribeOptions::group("g").max_unsettled(10);
    let mut subscriber = RestPubSub::from_url(&url).await.unwrap().subscriber("t", options).await.unwrap();
    for message in sent {
        let delivery = next(&mut subscriber).await;
        assert_eq!((delivery.message(), delivery.attempt()), (&message, 1));
        delivery.commit().await.unwrap();
    }
    subscriber.close().await.unwrap();
    let mut heir = memory.subscriber("t", SubscribeOptions::group("g")).await.unwrap();
    assert!(heir.receive_batch(1).await.unwrap().unwrap().is_empty());
}

#[tokio::test]
async fn a_silent_broker_fails_a_send_as_unknown_and_those_behind_it_as_unsent() {
    let silent = Router::new().route("/v1/topics/t/messages", post(std::future::pending::<()>));
    let listener = Listener::builder().bind("127.0.0.1:0").await.unwrap();
    let url = format!("{}?timeout=3s", listener.url());
    tokio::spawn(listener.serve(silent.merge(Broker::new(MemoryPubSub::new()).router()), std::future::pending()));

    let publisher = RestPubSub::from_url(&url).await.unwrap().publisher("t").await.unwrap();
    let results = soon(publisher.send_batch(vec![PubSubMessage::from_content(vec![0; 1 << 20]); 2])).await;
    let kinds: Vec<_> = results.into_iter().map(|result| result.unwrap_err().kind()).collect();
    assert_eq!(kinds, [ErrorKind::OutcomeUnknown, ErrorKind::Unavailable]);
}

#[tokio::test]
async fn a_bad_url_is_refused() {
    let server = Server::start().await;
    for (options, cause) in [
        ("tokne=x", "no option \"tokne\""),
        ("timeout=soon", "\"soon\""),
        ("timeout=0s", "above 0"),
        ("token=a%0Ab", "visible ASCII"),
        ("ca_file=ca.pem", "needs https://"),
    ] {
        let error = RestPubSub::from_url(&format!("{}?{options}", server.url)).await.unwrap_err();
        assert!(error.kind() == ErrorKind::Invalid && error.to_string().contains(cause), "{error}");
    }
}

#[tokio::test]
async fn a_newer_protocol_is_refused_by_name() {
    let listener = Listener::builder().bind("127.0.0.1:0").await.unwrap();
    let url = listener.url();
    let newer = Router::new().route("/v1", get(async || Json(json!({"version": 2}))));
    tokio::spawn(listener.serve(newer, std::future::pending()));
    let error = RestPubSub::from_url(&url).await.unwrap_err();
    assert!(error.kind() == ErrorKind::Unsupported && error.to_string().contains("version 2"), "{error}");
}
