//! What is removed, what is kept, and the space that comes back.

use pubsub_core::{ErrorKind, Event, Position, PubSub, Start};

use crate::support::*;

fn first_offset(scratch: &Scratch) -> u64 {
    scratch.sql().query_row("SELECT first_offset FROM partitions WHERE topic = 1", [], |row| row.get(0)).unwrap()
}

#[tokio::test]
async fn a_limit_on_size_gives_the_disk_back_and_leaves_a_reported_gap() {
    let scratch = Scratch::new();
    publish(&scratch.open("").await, 0..512, 16 << 10).await;
    assert!(scratch.disk_use() > 8 << 20);

    let pubsub = scratch.open("retention_size=1MiB").await;
    pubsub.publisher(TOPIC).await.unwrap();
    eventually(|| scratch.disk_use() < 3 << 19).await;
    let first = first_offset(&scratch);
    assert!((448..=464).contains(&first), "just under 1 MiB is kept, not all from {first}");

    let [from, to] = [3, first].map(|offset| Position::from_offset(0, offset));
    let mut reader = replay(&pubsub, Start::Positions(vec![from])).await;
    assert_eq!(in_time(reader.receive_batch(1)).await.unwrap().unwrap().events(), [Event::Gap { from, to }]);
    assert_eq!(sequences(&consume(&mut reader, 512 - first).await), Vec::from_iter(first..512));
}

#[tokio::test]
async fn old_messages_stay_until_every_group_has_them_or_is_deleted() {
    let scratch = Scratch::new();
    let pubsub = scratch.open("retention=1ms").await;
    let mut member = join(&pubsub).await;
    for number in 0..3 {
        publish(&pubsub, number..number + 1, 8).await;
    }
    consume(&mut member, 1).await;
    member.close().await.unwrap();
    eventually(|| first_offset(&scratch) > 0).await;
    assert_eq!(next(&mut replay(&pubsub, Start::Earliest).await).await.sequence(), 1);

    pubsub.release(TOPIC, "workers").await.unwrap();
    eventually(|| first_offset(&scratch) == 3).await;
    assert_eq!(pubsub.end_positions(TOPIC).await.unwrap(), [Position::from_offset(0, 3)]);
}

#[tokio::test]
async fn a_hold_keeps_all_from_its_position_on() {
    let scratch = Scratch::new();
    let pubsub = scratch.open("retention=1ms").await;
    pubsub.hold(TOPIC, "keeper", &[]).await.unwrap();
    for number in 0..3 {
        publish(&pubsub, number..number + 1, 8).await;
    }
    let held = vec![Position::from_offset(0, 1)];
    pubsub.hold(TOPIC, "keeper", &held).await.unwrap();
    eventually(|| first_offset(&scratch) > 0).await;
    assert_eq!(sequences(&consume(&mut replay(&pubsub, Start::Positions(held)).await, 2).await), [1, 2]);
}

#[tokio::test]
async fn trimming_removes_only_what_is_before_its_position_and_held_by_no_group() {
    let scratch = Scratch::new();
    let (pubsub, at) = (scratch.open("").await, |offset| [Position::from_offset(0, offset)]);
    for number in 0..4 {
        publish(&pubsub, number..number + 1, 8).await;
    }
    for (held, trimmed, first) in [(1, 2, 1), (3, 2, 2), (3, u64::MAX, 3)] {
        pubsub.hold(TOPIC, "keeper", &at(held)).await.unwrap();
        pubsub.trim(TOPIC, &at(trimmed)).await.unwrap();
        assert_eq!(first_offset(&scratch), first);
    }
    assert_eq!(next(&mut replay(&pubsub, Start::Earliest).await).await.sequence(), 3);
}

#[tokio::test]
async fn a_member_that_gets_no_message_holds_nothing_back() {
    let scratch = Scratch::new();
    let pubsub = scratch.open("retention=1ms").await;
    let [mut first, mut second] = [join(&pubsub).await, join(&pubsub).await];
    publish(&pubsub, 0..1, 8).await;
    let delivery = tokio::select! {
        delivery = next(&mut first) => delivery,
        delivery = next(&mut second) => delivery,
    };
    delivery.commit().await.unwrap();
    eventually(|| first_offset(&scratch) == 1).await;
}

#[tokio::test]
async fn a_transient_topic_keeps_nothing_for_a_group_that_has_gone() {
    let scratch = Scratch::new();
    let pubsub = scratch.open("retention=1ms").await;
    pubsub.mark_transient(TOPIC).await.unwrap();
    join(&pubsub).await.close().await.unwrap();
    publish(&pubsub, 0..1, 8).await;
    eventually(|| first_offset(&scratch) == 1).await;

    let mut member = join(&pubsub).await;
    assert_eq!(in_time(member.receive()).await.unwrap_err().kind(), ErrorKind::Gap);
    publish(&pubsub, 1..2, 8).await;
    assert_eq!(next(&mut member).await.sequence(), 1);
}

#[tokio::test]
async fn a_process_that_sets_no_retention_leaves_the_topics_own() {
    let scratch = Scratch::new();
    publish(&scratch.open("retention=1000y&retention_size=5000").await, 0..1, 8).await;
    publish(&scratch.open("").await, 1..2, 8).await;
    let limits = scratch.sql().query_row("SELECT max_age, max_bytes FROM topics", [], |row| row.try_into());
    assert_eq!(limits, Ok((i64::MAX, 5000)));
}
