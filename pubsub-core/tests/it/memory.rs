use futures::StreamExt;
use futures::future::join_all;
use pubsub_core::*;

use crate::{eventually, next, numbered, settle};

async fn small_topic() -> (MemoryPubSub, Box<dyn Publisher>) {
    let memory = MemoryPubSub::builder().capacity(2000).build().unwrap();
    let publisher = memory.publisher("t").await.unwrap();
    (memory, publisher)
}

#[tokio::test(start_paused = true)]
async fn a_full_topic_waits_for_its_slowest_group_and_keeps_the_order() {
    let (memory, publisher) = small_topic().await;
    let mut slow = memory.subscriber("t", SubscribeOptions::group("slow")).await.unwrap();
    let sending = tokio::spawn(async move { join_all((0..25).map(|n| publisher.send(numbered(n)))).await });
    settle().await;
    assert!(!sending.is_finished());
    for n in 0..25 {
        let delivery = next(&mut *slow).await;
        assert_eq!(delivery.id(), n.to_string());
        delivery.commit().await.unwrap();
    }
    assert!(sending.await.unwrap().iter().all(Result::is_ok));
}

#[tokio::test(start_paused = true)]
async fn a_full_topic_waits_for_a_hold_to_move_or_to_be_released() {
    let (memory, publisher) = small_topic().await;
    memory.hold("t", "keeper", &[]).await.unwrap();
    let sending = tokio::spawn(async move { join_all((0..100).map(|n| publisher.send(numbered(n)))).await });
    settle().await;
    let full = memory.end_positions("t").await.unwrap();
    memory.hold("t", "keeper", &full).await.unwrap();
    settle().await;
    assert!(memory.end_positions("t").await.unwrap() > full && !sending.is_finished());
    let mut reader =
        memory.subscriber("t", SubscribeOptions::broadcast().start(Start::Positions(full.clone()))).await.unwrap();
    assert_eq!(next(&mut *reader).await.position(), Some(full[0]));
    memory.release("t", "keeper").await.unwrap();
    assert!(sending.await.unwrap().iter().all(Result::is_ok));
}

#[tokio::test(start_paused = true)]
async fn a_hold_moves_to_the_least_of_a_partitions_positions() {
    let (memory, publisher) = small_topic().await;
    publisher.send_batch((0..3).map(numbered).collect()).await;
    memory.hold("t", "keeper", &[]).await.unwrap();
    memory.hold("t", "keeper", &[1, 1000].map(|offset| Position::from_offset(0, offset))).await.unwrap();
    let mut keeper = memory.subscriber("t", SubscribeOptions::group("keeper")).await.unwrap();
    assert_eq!(next(&mut *keeper).await.id(), "1");
}

#[tokio::test(start_paused = true)]
async fn a_broadcast_that_fell_behind_is_told_of_its_gap() {
    let (memory, publisher) = small_topic().await;
    let mut one_by_one = memory.subscriber("t", SubscribeOptions::broadcast()).await.unwrap();
    let mut batches = memory.subscriber("t", SubscribeOptions::broadcast()).await.unwrap();
    publisher.send_batch((0..100).map(numbered).collect()).await;

    assert_eq!(one_by_one.receive().await.unwrap_err().kind(), ErrorKind::Gap);
    let to = next(&mut *one_by_one).await.position().unwrap();
    let batch = batches.receive_batch(100).await.unwrap().unwrap();
    assert_eq!((batch.len(), batch.events()), (0, &[Event::Gap { from: Position::from_offset(0, 0), to }][..]));
    let batch = batches.receive_batch(100).await.unwrap().unwrap();
    assert_eq!((batch.len() as u64, batch.events()), (100 - to.offset(), &[Event::CaughtUp { partition: 0 }][..]));
}

#[tokio::test(start_paused = true)]
async fn a_transient_topic_keeps_nothing_that_was_read_and_spares_a_reader_that_keeps_reading() {
    let (memory, publisher) = small_topic().await;
    memory.mark_transient("t").await.unwrap();
    let mut reader = memory.subscriber("t", SubscribeOptions::broadcast()).await.unwrap();
    let _stalled = memory.subscriber("t", SubscribeOptions::broadcast()).await.unwrap();
    tokio::spawn(async move { publisher.send_batch((0..100).map(numbered).collect()).await });
    for n in 0..100 {
        let delivery = next(&mut *reader).await;
        assert_eq!(delivery.id(), n.to_string());
        delivery.commit().await.unwrap();
    }
    let mut late = memory.subscriber("t", SubscribeOptions::broadcast().start(Start::Earliest)).await.unwrap();
    assert!(eventually(late.receive()).await.is_none());
}

#[tokio::test(start_paused = true)]
async fn a_key_stays_with_its_member_until_it_is_settled_or_the_member_leaves() {
    let memory = MemoryPubSub::new();
    let publisher = memory.publisher("t").await.unwrap();
    let round = |from| (from..from + 20).map(|n| numbered(n).with_key((n % 20).to_string())).collect();
    let mut first = memory.subscriber("t", SubscribeOptions::group("g")).await.unwrap();
    publisher.send_batch(round(0)).await;
    let _held = first.receive_batch(20).await.unwrap().unwrap();

    let mut second = memory.subscriber("t", SubscribeOptions::group("g")).await.unwrap();
    publisher.send_batch(round(20)).await;
    assert!(eventually(second.receive()).await.is_none());
    first.close().await.unwrap();
    for n in 0..40 {
        let delivery = next(&mut *second).await;
        assert_eq!((delivery.id(), delivery.attempt()), (&*n.to_string(), if n < 20 { 2 } else { 1 }));
        delivery.commit().await.unwrap();
    }
}

#[tokio::test]
async fn looking_at_a_topic_does_not_create_it() {
    let memory = MemoryPubSub::new();
    let look = SubscribeOptions::broadcast().create_topic(false);
    assert_eq!(memory.subscriber("t", look).await.err().unwrap().to_string(), "topic \"t\" does not exist");
    assert_eq!(memory.partitions("t").await.unwrap_err().kind(), ErrorKind::NotFound);
}

#[tokio::test]
async fn a_payload_that_does_not_decode_is_that_messages_error() {
    let numbers = Bus::new(MemoryPubSub::new()).topic::<u32>("t");
    let stream = numbers.subscribe(SubscribeOptions::group("g")).await.unwrap().into_stream();
    numbers.send(PubSubMessage::from_content("seven")).await.unwrap();
    numbers.publish_batch(&[7, 8]).await.unwrap();
    let values: Vec<_> =
        stream.take(3).map(|received| received.unwrap().value().map_err(|error| error.kind())).collect().await;
    assert_eq!(values, [Err(ErrorKind::SerDe), Ok(7), Ok(8)]);
    numbers.close().await.unwrap();
    assert_eq!(numbers.publish(&9).await.unwrap_err().kind(), ErrorKind::Closed);
}
