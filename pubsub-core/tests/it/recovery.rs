//! Clients and servers that crash, and messages that are lost, repeated or overtaken.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use std::time::Duration;

use parking_lot::Mutex;
use pubsub_core::*;
use tokio::time::{Instant, sleep, timeout};

use crate::faults::Faulty;
use crate::services::{ask, client, count, endless, service};
use crate::{eventually, settle};

/// The service over a link that drops all that is sent while the flag is set.
fn behind_a_switch(memory: &MemoryPubSub) -> (Service, Arc<AtomicBool>) {
    let cut = Arc::new(AtomicBool::new(false));
    let is_cut = cut.clone();
    let link = Faulty::new(memory).sending(move |message| Ok(if is_cut.load(SeqCst) { vec![] } else { vec![message] }));
    (link.bus().service("s"), cut)
}

async fn count_to_five_over(
    tamper: impl Fn(PubSubMessage) -> Result<Vec<PubSubMessage>> + Send + Sync + 'static,
) -> Result<Vec<u32>> {
    let service = Faulty::new(&MemoryPubSub::new()).sending(tamper).bus().service("s");
    let _server = service.serve(count).start().await.unwrap();
    ask(&client(&service).await, 5).await
}

#[tokio::test(start_paused = true)]
async fn repeated_overtaken_and_refused_replies_come_once_and_in_order() {
    let (held, refused) = (Mutex::new(None), AtomicBool::new(false));
    let replies = count_to_five_over(move |message| match message.sequence() {
        2 => Ok(held.lock().replace(message).into_iter().collect()),
        3 if !refused.swap(true, SeqCst) => Err(Error::new(ErrorKind::Unavailable, "down")),
        6 => Ok([Some(message), held.lock().take()].into_iter().flatten().collect()),
        _ => Ok(vec![message.clone(), message]),
    });
    assert_eq!(replies.await.unwrap(), [0, 1, 2, 3, 4]);
}

#[tokio::test(start_paused = true)]
async fn a_lost_reply_or_end_is_an_error() {
    for lost in [1, 3, 6] {
        let replies =
            count_to_five_over(move |message| Ok(if message.sequence() == lost { vec![] } else { vec![message] }));
        let error = replies.await.unwrap_err();
        assert!(error.kind() == ErrorKind::Gap && error.to_string().starts_with(&format!("reply {lost} ")), "{error}");
    }
}

/// Counts to 20 with credit for 4 replies, over a link that drops the first `lost` messages that are `chosen`.
async fn count_losing(lost: u32, chosen: fn(&PubSubMessage) -> bool) -> Result<Vec<u32>> {
    let seen = AtomicU32::new(0);
    let is_lost = move |message: &PubSubMessage| chosen(message) && seen.fetch_add(1, SeqCst) < lost;
    let link = Faulty::new(&MemoryPubSub::new());
    let link = link.sending(move |message| Ok(if is_lost(&message) { vec![] } else { vec![message] }));
    let service = link.bus().service("s").credit(4, 1 << 20);
    let _server = service.serve(count).start().await.unwrap();
    timeout(Duration::from_secs(60), ask(&client(&service).await, 20)).await.expect("it does not hang")
}

#[tokio::test(start_paused = true)]
async fn lost_credit_is_given_again() {
    let is_credit = |message: &PubSubMessage| message.signal() == Some(Signal::Acknowledge) && message.sequence() > 0;
    assert_eq!(count_losing(5, is_credit).await.unwrap(), Vec::from_iter(0..20));
}

#[tokio::test(start_paused = true)]
async fn a_lost_query_is_sent_again() {
    let is_query = |message: &PubSubMessage| message.signal().is_none() && message.sequence() == 0;
    assert_eq!(count_losing(2, is_query).await.unwrap(), Vec::from_iter(0..20));
}

#[tokio::test(start_paused = true)]
async fn losing_all_the_replies_that_credit_allows_is_an_error() {
    let is_reply = |message: &PubSubMessage| message.signal().is_none() && message.sequence() > 0;
    assert_eq!(count_losing(4, is_reply).await.unwrap_err().kind(), ErrorKind::Gap);
}

#[tokio::test(start_paused = true)]
async fn losing_all_word_of_a_run_is_an_error() {
    // That it has started, five replies, and its end.
    let lost = AtomicU32::new(0);
    let replies = count_to_five_over(move |message| {
        let is_of_run = !message.id().is_empty() && message.metadata().run().is_some();
        Ok(if is_of_run && lost.fetch_add(1, SeqCst) < 7 { vec![] } else { vec![message] })
    });
    let error = timeout(Duration::from_secs(60), replies).await.expect("it does not hang").unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Gap);
}

#[tokio::test(start_paused = true)]
async fn a_query_that_waits_for_a_busy_server_is_not_sent_again() {
    let queries = Arc::new(AtomicU32::new(0));
    let counted = queries.clone();
    let link = Faulty::new(&MemoryPubSub::new()).sending(move |message| {
        counted.fetch_add((message.signal().is_none() && message.sequence() == 0).into(), SeqCst);
        Ok(vec![message])
    });
    let service = link.bus().service("s");
    let (_server, _started) = endless(&service, 1).await;
    let client = client(&service).await;
    let _both = (client.request(&1).await.unwrap(), client.request(&2).await.unwrap());
    sleep(Duration::from_secs(60)).await;
    assert_eq!(queries.load(SeqCst), 2);
}

#[tokio::test(start_paused = true)]
async fn a_repeated_query_runs_once_and_one_behind_its_kill_not_at_all() {
    let held = Mutex::new(None);
    let link = Faulty::new(&MemoryPubSub::new()).sending(move |message| match message.signal() {
        None if message.content() == "1" => Ok(held.lock().replace(message).into_iter().collect()),
        None if message.content() == "2" => {
            Ok(held.lock().take().into_iter().chain([message.clone(), message]).collect())
        }
        _ => Ok(vec![message]),
    });
    let service = link.bus().service("s");
    let (_server, mut started) = endless(&service, 9).await;
    let client = client(&service).await;
    drop(client.request(&1).await.unwrap());
    settle().await;
    let second = client.request(&2).await.unwrap();
    settle().await;
    assert_eq!((started.recv().await.unwrap().id(), started.len()), (second.id(), 0));
}

#[tokio::test(start_paused = true)]
async fn with_no_server_a_query_fails_within_five_seconds_and_never_runs() {
    let service = service();
    endless(&service, 1).await.0.shutdown().await.unwrap();
    let (client, began) = (client(&service).await, Instant::now());
    assert_eq!(ask(&client, 1).await.unwrap_err().kind(), ErrorKind::NoServer);
    assert!((4500..=5000).contains(&began.elapsed().as_millis()));
    settle().await;
    let (_server, mut started) = endless(&service, 1).await;
    assert!(eventually(started.recv()).await.is_none());
}

#[tokio::test(start_paused = true)]
async fn a_query_sent_just_before_its_server_starts_runs_once() {
    for service in [service(), service().every_processor(), service().single_topic("t")] {
        let mut replies = client(&service).await.request(&7).await.unwrap();
        sleep(Duration::from_secs(2)).await;
        let (_server, started) = endless(&service, 9).await;
        assert_eq!(replies.receive().await.unwrap(), Some(7));
        settle().await;
        assert_eq!(started.len(), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn work_for_a_silent_client_ends_with_its_lease() {
    let memory = MemoryPubSub::new();
    let (_server, mut started) = endless(&Bus::new(memory.clone()).service("s"), 1).await;
    let (service, cut) = behind_a_switch(&memory);
    let replies = client(&service).await.request(&0).await.unwrap();
    let responder = started.recv().await.unwrap();
    assert!(eventually(responder.ended()).await.is_none());

    cut.store(true, SeqCst);
    let began = Instant::now();
    responder.ended().await;
    assert!((28..=30).contains(&began.elapsed().as_secs()));
    assert_eq!(replies.collect().await.unwrap_err().kind(), ErrorKind::Killed);
}

#[tokio::test(start_paused = true)]
async fn a_running_query_waits_two_minutes_for_a_server() {
    let service = service();
    let (server, _) = endless(&service, 1).await;
    let mut replies = client(&service).await.request(&0).await.unwrap();
    replies.receive().await.unwrap();
    drop(server);
    let began = Instant::now();
    assert_eq!(replies.receive().await.unwrap_err().kind(), ErrorKind::NoServer);
    assert!((119..=120).contains(&began.elapsed().as_secs()));
}

#[tokio::test(start_paused = true)]
async fn a_server_that_hands_over_sends_its_replies_and_ends_no_query() {
    let service = service();
    let ((server, mut started), client) = (endless(&service, 9).await, client(&service).await);
    let mut replies = client.request(&3).allow_restarts().await.unwrap();
    assert_eq!(replies.receive().await.unwrap(), Some(3));
    started.recv().await.unwrap().send(&4).await.unwrap();
    server.hand_over().await.unwrap();
    assert_eq!(replies.receive().await.unwrap(), Some(4));
    let _next = endless(&service, 9).await;
    assert_eq!(replies.receive_event().await.unwrap(), Some(ReplyEvent::Restarted));
}

#[tokio::test(start_paused = true)]
async fn a_new_server_replays_what_a_crashed_one_ran() {
    let sharded = Bus::new(MemoryPubSub::builder().partitions(4).build().unwrap()).service("s").shard(3);
    let no_broadcast = Faulty::new(&MemoryPubSub::new()).declaring(|has| has.without(Capability::Broadcast));
    for service in [service(), service().every_processor(), sharded, no_broadcast.bus().service("s")] {
        let (server, _) = endless(&service, 9).await;
        let client = client(&service).await;
        let mut unread = client.request(&1).await.unwrap();
        let mut plain = client.request(&2).await.unwrap();
        let mut tolerant = client.request(&3).allow_restarts().exclusive().await.unwrap();
        assert_eq!((plain.receive().await.unwrap(), tolerant.receive().await.unwrap()), (Some(2), Some(3)));
        drop(server);
        settle().await;
        let (_server, mut started) = endless(&service, 9).await;

        assert_eq!(plain.receive().await.unwrap_err().kind(), ErrorKind::Restarted);
        assert_eq!(tolerant.receive_event().await.unwrap(), Some(ReplyEvent::Restarted));
        assert_eq!(tolerant.receive_event().await.unwrap(), Some(ReplyEvent::Reply(3)));
        settle().await;
        assert_eq!(unread.receive().await.unwrap(), Some(1));
        assert!(eventually(unread.receive()).await.is_none());
        for responder in std::iter::from_fn(|| started.try_recv().ok()) {
            assert!(responder.is_replay());
            assert_eq!(responder.has_ended(), responder.id() == plain.id());
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_new_server_leaves_living_runs_alone_and_takes_over_those_that_go_silent() {
    let memory = MemoryPubSub::new();
    let (unreliable, cut) = behind_a_switch(&memory);
    let (_first, mut on_first) = endless(&unreliable.every_processor(), 9).await;
    let service = Bus::new(memory).service("s").every_processor();
    let mut replies = client(&service).await.request(&7).allow_restarts().await.unwrap();
    replies.receive().await.unwrap();
    let (_second, mut on_second) = endless(&service, 9).await;
    assert!(eventually(on_second.recv()).await.is_none());

    cut.store(true, SeqCst);
    assert_eq!(replies.receive_event().await.unwrap(), Some(ReplyEvent::Restarted));
    on_first.recv().await.unwrap().ended().await;
    assert!(!on_second.recv().await.unwrap().has_ended());
}

#[tokio::test(start_paused = true)]
async fn a_query_outlives_an_outage_shorter_than_its_lease() {
    let (service, cut) = behind_a_switch(&MemoryPubSub::new());
    let ((_a, mut on_a), (_b, mut on_b)) = (endless(&service, 9).await, endless(&service, 9).await);
    let mut replies = client(&service).await.request(&7).await.unwrap();
    replies.receive().await.unwrap();
    cut.store(true, SeqCst);
    sleep(Duration::from_secs(20)).await;
    cut.store(false, SeqCst);
    assert!(eventually(replies.receive()).await.is_none());
    assert!(!on_a.try_recv().or(on_b.try_recv()).unwrap().has_ended() && on_a.is_empty() && on_b.is_empty());
}
