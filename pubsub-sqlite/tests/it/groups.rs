//! How members share a partition, and hand it over.

use std::collections::{BTreeMap, BTreeSet};

use pubsub_core::{Delivery, ErrorKind, PubSub, PubSubMessage, Subscriber};

use crate::support::*;

/// The next delivery of either member, and which of them had it.
async fn next_of([first, second]: &mut [Box<dyn Subscriber>; 2]) -> (usize, Delivery) {
    tokio::select! {
        delivery = next(first) => (0, delivery),
        delivery = next(second) => (1, delivery),
    }
}

#[tokio::test]
async fn a_lone_member_gets_a_partition_in_order() {
    let scratch = Scratch::new();
    let pubsub = scratch.open("").await;
    publish(&pubsub, 0..3000, 8).await;
    assert_eq!(sequences(&consume(&mut join(&pubsub).await, 3000).await), Vec::from_iter(0..3000));
}

#[tokio::test]
async fn two_members_take_turns_with_messages_that_have_no_key() {
    let scratch = Scratch::new();
    let pubsub = scratch.open("").await;
    let [mut first, mut second] = [join(&pubsub).await, join(&pubsub).await];
    let publisher = pubsub.publisher(TOPIC).await.unwrap();
    for number in 0..6 {
        publisher.send(PubSubMessage::from_content("job").with_sequence(number)).await.unwrap();
    }
    assert_eq!(sequences(&consume(&mut first, 3).await), [0, 2, 4]);
    assert_eq!(sequences(&consume(&mut second, 3).await), [1, 3, 5]);
}

#[tokio::test]
async fn joining_and_leaving_under_a_backlog_repeats_nothing_and_keeps_key_order() {
    for partitions in [1, 3, 40] {
        let scratch = Scratch::new();
        let pubsub = scratch.open(&format!("handover_timeout=1h&partitions={partitions}")).await;
        publish(&pubsub, 0..12_000, 8).await;

        let mut first = join(&pubsub).await;
        let mut seen = consume(&mut first, 100).await;
        let mut members = [first, join(&pubsub).await];
        let mut counts = [0, 0];
        while counts.iter().any(|&count| count < 200) {
            let (member, delivery) = next_of(&mut members).await;
            counts[member] += 1;
            seen.push(delivery.message().clone());
            delivery.commit().await.unwrap();
        }
        members[0].close().await.unwrap();
        seen.extend(consume(&mut members[1], 12_000 - seen.len() as u64).await);

        let mut by_key = BTreeMap::<u64, Vec<u64>>::new();
        sequences(&seen).into_iter().for_each(|number| by_key.entry(number % 100).or_default().push(number));
        for (key, numbers) in by_key {
            assert_eq!(numbers, Vec::from_iter((key..12_000).step_by(100)), "with {partitions} partitions");
        }
    }
}

#[tokio::test]
async fn a_member_that_stalls_loses_the_newcomers_share_and_its_late_commits_do_not_count() {
    let scratch = Scratch::new();
    let pubsub = scratch.open("handover_timeout=100ms").await;
    publish(&pubsub, 0..1024, 8).await;
    let mut stalled = join(&pubsub).await;
    let held = in_time(stalled.receive_batch(1024)).await.unwrap().unwrap();

    let mut newcomer = join(&pubsub).await;
    let moved = next(&mut newcomer).await;
    held.commit().await.unwrap();
    stalled.close().await.unwrap();
    newcomer.close().await.unwrap();

    let mut successor = join(&pubsub).await;
    while consume(&mut successor, 1).await[0].sequence() != moved.sequence() {}
}

#[test]
fn a_newcomer_takes_its_share_from_a_frozen_member() {
    let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let (frozen, running, scratch) = (runtime(), runtime(), Scratch::new());
    let pubsub = running.block_on(scratch.open("handover_timeout=10ms"));
    let _member = frozen.block_on(join(&pubsub));
    running.block_on(async {
        let mut newcomer = join(&pubsub).await;
        let publisher = pubsub.publisher(TOPIC).await.unwrap();
        for number in 0..2 {
            publisher.send(PubSubMessage::from_content("job").with_sequence(number)).await.unwrap();
        }
        assert_eq!(next(&mut newcomer).await.sequence(), 1);
    });
}

#[tokio::test]
async fn a_member_whose_lock_is_removed_is_told() {
    let scratch = Scratch::new();
    let mut member = join(&scratch.open("").await).await;
    std::fs::remove_dir_all(scratch.path.with_extension("db-locks")).unwrap();
    let error = in_time(member.receive()).await.unwrap_err();
    assert!(error.to_string().contains("its lock file was removed"), "{error}");
}

#[tokio::test]
async fn a_group_goes_on_where_each_of_its_members_stopped() {
    let scratch = Scratch::new();
    let pubsub = scratch.open("").await;
    let [mut quick, mut idle] = [join(&pubsub).await, join(&pubsub).await];
    publish(&pubsub, 0..200, 8).await;
    let done = sequences(&consume(&mut quick, 30).await);
    quick.close().await.unwrap();
    idle.close().await.unwrap();

    let rest = sequences(&consume(&mut join(&scratch.open("").await).await, 170).await);
    assert_eq!(BTreeSet::from_iter(done.into_iter().chain(rest)), BTreeSet::from_iter(0..200));
}

#[tokio::test]
async fn only_a_group_without_members_can_be_deleted() {
    let scratch = Scratch::new();
    let pubsub = scratch.open("").await;
    publish(&pubsub, 0..1, 8).await;
    let mut member = join(&pubsub).await;
    consume(&mut member, 1).await;
    assert_eq!(pubsub.release(TOPIC, "workers").await.unwrap_err().kind(), ErrorKind::Invalid);
    assert_eq!(pubsub.hold(TOPIC, "workers", &[]).await.unwrap_err().kind(), ErrorKind::Invalid);

    member.close().await.unwrap();
    pubsub.release(TOPIC, "workers").await.unwrap();
    assert_eq!(next(&mut join(&pubsub).await).await.sequence(), 0);
}
