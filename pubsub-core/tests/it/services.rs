//! Clients and servers while nothing crashes.

use std::future::pending;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::Duration;

use futures::future::join_all;
use pubsub_core::*;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep};

use crate::faults::Faulty;
use crate::{eventually, next, settle};

pub(crate) async fn count(up_to: u32, responder: Responder<u32>) -> Result<()> {
    for n in 0..up_to {
        responder.send(&n).await?;
    }
    Ok(())
}

pub(crate) fn service() -> Service {
    Bus::new(MemoryPubSub::new()).service("s")
}

/// A server whose handlers send their query back and never return, and the responder of each as it starts.
pub(crate) async fn endless(
    builder: &Service,
    concurrency: usize,
) -> (Server, mpsc::UnboundedReceiver<Responder<u32>>) {
    let (started, responders) = mpsc::unbounded_channel();
    let handler = move |n: u32, responder: Responder<u32>| {
        let _ = started.send(responder.clone());
        async move { responder.send(&n).await.and(pending().await) }
    };
    (builder.serve(handler).concurrency(concurrency).start().await.unwrap(), responders)
}

pub(crate) async fn client(service: &Service) -> Client<u32, u32> {
    service.client().await.unwrap()
}

pub(crate) async fn ask(client: &Client<u32, u32>, query: u32) -> Result<Vec<u32>> {
    eventually(client.request(&query).await?.collect()).await.expect("the query ends")
}

#[tokio::test(start_paused = true)]
async fn each_client_gets_its_own_replies_in_every_layout() {
    let memory = || MemoryPubSub::builder().partitions(3).build().unwrap();
    let no_broadcast = || Faulty::new(&memory()).declaring(|has| has.without(Capability::Broadcast)).bus().service("s");
    let no_headers = Faulty::new(&memory())
        .sending(|message| Ok(vec![PubSubMessage::from_content(message.content().clone()).with_key("k")]));
    let plain = || Bus::new(memory()).service("s");
    let layouts = [
        plain(),
        plain().single_topic("both"),
        plain().every_processor(),
        plain().shard(2),
        no_broadcast(),
        no_broadcast().every_processor().single_topic("both"),
        no_headers.bus().with_envelope().service("s"),
    ];
    for service in layouts {
        let started = Instant::now();
        let server = service.serve(count).concurrency(1).start().await.unwrap();
        let clients = [client(&service).await, client(&service).await];
        let (long, short) = tokio::join!(ask(&clients[0], 1000), ask(&clients[1], 2));
        assert_eq!((long.unwrap(), short.unwrap()), ((0..1000).collect(), vec![0, 1]), "{service:?}");
        clients[0].close().await.unwrap();
        server.shutdown().await.unwrap();
        assert_eq!(started.elapsed(), Duration::ZERO, "nothing waits on a timer");
    }
}

#[tokio::test(start_paused = true)]
async fn errors_panics_and_bad_queries_end_with_fail() {
    let service = service();
    let handler = |n: u32, responder: Responder<u32>| async move {
        responder.send(&n).await?;
        assert!(n != 0, "zero!");
        Err(Error::other("not today"))
    };
    let _server = service.serve(handler).start().await.unwrap();
    for (query, message) in [(0, "the handler panicked: zero!"), (1, "not today")] {
        let mut replies = client(&service).await.request(&query).await.unwrap();
        assert_eq!(replies.receive().await.unwrap(), Some(query));
        for _ in 0..2 {
            let error = replies.receive().await.unwrap_err();
            assert_eq!((error.kind(), error.to_string().as_str()), (ErrorKind::Failed, message));
        }
    }
    let words = service.client::<&str, u32>().await.unwrap();
    let error = words.request(&"one").await.unwrap().receive().await.unwrap_err();
    assert!(error.to_string().starts_with("the payload is not a u32 in JSON"), "{error}");
}

#[tokio::test(start_paused = true)]
async fn a_stalled_reader_holds_back_only_its_own_handler_by_count_and_by_bytes() {
    let service = service().credit(8, 1000);
    let sent = Arc::new(AtomicU32::new(0));
    let counter = sent.clone();
    let handler = move |size: u32, responder: Responder<String>| {
        let counter = counter.clone();
        async move {
            for _ in 0..50 {
                responder.send(&"x".repeat(size as usize)).await?;
                counter.fetch_add(1, SeqCst);
            }
            Ok(())
        }
    };
    let _server = service.serve_with(Json, Raw, handler).start().await.unwrap();
    let client = service.client_with::<u32, String>(Json, Raw).await.unwrap();
    for (size, ahead) in [(0, 8), (400, 3), (5000, 1)] {
        sent.store(0, SeqCst);
        let stalled = client.request(&size).await.unwrap();
        sleep(Duration::from_secs(200)).await;
        assert_eq!(sent.load(SeqCst), ahead);
        assert_eq!(client.request(&1).await.unwrap().collect().await.unwrap().len(), 50);
        assert_eq!(stalled.collect().await.unwrap().len(), 50);
    }
}

#[tokio::test(start_paused = true)]
async fn the_last_reply_may_be_empty_and_the_largest_fits() {
    let service =
        Bus::new(MemoryPubSub::builder().max_message_size(2000).build().unwrap()).service("s").single_topic("t");
    let handler = |_: Bytes, responder: Responder<Bytes>| async move {
        let max = responder.max_reply_size().unwrap();
        assert_eq!(responder.send(&vec![0; max + 1].into()).await.unwrap_err().kind(), ErrorKind::TooLarge);
        responder.send(&vec![0; max].into()).await?;
        responder.finish(&Bytes::new()).await
    };
    let _server = service.serve_with(Raw, Raw, handler).start().await.unwrap();
    let client = service.client_with::<Bytes, Bytes>(Raw, Raw).await.unwrap();
    let replies = client.request(&Bytes::new()).await.unwrap().collect().await.unwrap();
    assert!(replies.len() == 2 && replies[0].len() > 1500 && replies[1].is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_kill_passes_the_queries_that_wait_and_a_busy_server_is_no_missing_one() {
    let service = service().max_waiting(1);
    let (_server, mut started) = endless(&service, 1).await;
    let client = client(&service).await;
    let running = client.request(&0).await.unwrap();
    let [dropped, mut waiting] = [client.request(&1).await.unwrap(), client.request(&2).await.unwrap()];
    let responder = started.recv().await.unwrap();
    assert!(eventually(waiting.receive()).await.is_none());

    drop((dropped, running));
    responder.ended().await;
    assert_eq!(responder.send(&0).await.unwrap_err().kind(), ErrorKind::Killed);
    assert_eq!(waiting.receive().await.unwrap(), Some(2));
    assert_eq!(started.recv().await.unwrap().id(), waiting.id());
}

#[tokio::test(start_paused = true)]
async fn a_deadline_ends_a_running_query_and_a_late_one_never_starts() {
    let service = service();
    let (_server, mut started) = endless(&service, 1).await;
    let (began, on_the_wall) = (Instant::now(), std::time::Instant::now());
    let replies = client(&service).await.request(&0).timeout(Duration::from_secs(2)).await.unwrap();
    assert_eq!(replies.collect().await.unwrap_err().kind(), ErrorKind::TimedOut);
    // The server reads the deadline by the wall clock, which runs on while this one is paused.
    assert!(
        began.elapsed() < Duration::from_secs(3) && began.elapsed() + on_the_wall.elapsed() >= Duration::from_secs(2)
    );
    started.recv().await.unwrap().ended().await;

    let (queries, mut results) = service.context(Context::QuerySubmission).await.unwrap();
    queries.send(PubSubMessage::new("late", "0").with_deadline(std::time::UNIX_EPOCH)).await.unwrap();
    next(&mut *results).await.commit().await.unwrap();
    assert_eq!(next(&mut *results).await.signal(), Some(Signal::Fail));
    assert!(started.is_empty());
}

#[tokio::test(start_paused = true)]
async fn shutdown_lets_handlers_finish_within_the_grace_and_kills_the_rest() {
    let service = service();
    let handler = |seconds: u32, responder: Responder<u32>| async move {
        responder.shutting_down().await;
        sleep(Duration::from_secs(seconds.into())).await;
        responder.finish(&seconds).await
    };
    let server = service.serve(handler).start().await.unwrap();
    let client = client(&service).await;
    let (quick, slow, shut) = tokio::join!(ask(&client, 4), ask(&client, 6), async {
        settle().await;
        server.shutdown().await
    });
    assert_eq!((quick.unwrap(), slow.unwrap_err().kind()), (vec![4], ErrorKind::Killed));
    shut.unwrap();
}

#[tokio::test(start_paused = true)]
async fn of_two_processors_one_is_followed_or_both_are_named() {
    let service = service().every_processor();
    let ((a, mut on_a), (b, mut on_b)) = (endless(&service, 9).await, endless(&service, 9).await);
    let client = client(&service).await;
    let mut replies = client.request(&7).await.unwrap();
    assert_eq!(replies.receive().await.unwrap(), Some(7));
    assert!(eventually(replies.receive()).await.is_none());
    assert_ne!(on_a.recv().await.unwrap().has_ended(), on_b.recv().await.unwrap().has_ended());

    let error = client.request(&7).exclusive().await.unwrap().collect().await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Conflict);
    assert!(error.to_string().contains(a.name()) && error.to_string().contains(b.name()));
}

#[tokio::test(start_paused = true)]
async fn ten_thousand_queries_stay_alive_on_small_messages() {
    let service = Bus::new(MemoryPubSub::builder().max_message_size(8000).build().unwrap()).service("s");
    let (_server, mut started) = endless(&service, 10_000).await;
    let client = client(&service).await;
    let all = join_all((0..10_000).map(|n| client.request(&n).into_future())).await;
    sleep(Duration::from_secs(8)).await;
    assert_eq!(started.len(), 10_000);
    assert!(std::iter::from_fn(|| started.try_recv().ok()).all(|responder| !responder.has_ended()));
    drop(all);
}

#[tokio::test(start_paused = true)]
async fn a_single_reply_broker_carries_one_message_each_way() {
    let sent = Arc::new(AtomicU32::new(0));
    let counter = sent.clone();
    let broker =
        Faulty::new(&MemoryPubSub::new()).declaring(|has| has.with(Capability::SingleReply)).sending(move |message| {
            assert!(matches!(message.signal(), None | Some(Signal::Complete | Signal::Fail)));
            counter.fetch_add(1, SeqCst);
            Ok(vec![message])
        });
    let service = broker.bus().service("s");
    let slowly = |n, responder| async move {
        sleep(Duration::from_secs(60)).await;
        count(n, responder).await
    };
    let _server = service.serve(slowly).start().await.unwrap();
    let client = client(&service).await;
    assert_eq!((ask(&client, 0).await.unwrap(), ask(&client, 1).await.unwrap()), (vec![], vec![0]));
    assert_eq!(ask(&client, 2).await.unwrap_err().to_string(), "this PubSub carries only one reply to each query");
    assert_eq!(sent.load(SeqCst), 6);
}

#[tokio::test(start_paused = true)]
async fn a_client_understands_a_plain_processor() {
    let service = service();
    let (results, mut queries) = service.context(Context::QueryProcessing).await.unwrap();
    let replies = client(&service).await.request(&0).await.unwrap();
    let query = next(&mut *queries).await;
    results.send_batch(vec![query.reply("1"), query.reply("2").with_signal(Signal::Complete)]).await;
    assert_eq!(replies.collect().await.unwrap(), [1, 2]);
}
