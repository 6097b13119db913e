//! No confirmed message is lost when processes are killed, or the disk is full.

use std::collections::{BTreeMap, BTreeSet};

use pubsub_core::{PubSub, Start};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use crate::child::{Report, Role, SIZE, Stage, play_if_child};
use crate::support::*;

/// All that the children have said.
struct Tally {
    reports: UnboundedReceiver<Report>,
    confirmed: BTreeSet<u64>,
    handled: BTreeSet<u64>,
    refused: BTreeMap<u64, String>,
}

impl Tally {
    /// Takes in what has been said, and then waits for more until `is_enough`.
    async fn until(&mut self, is_enough: impl Fn(&Self) -> bool) {
        while !self.reports.is_empty() || !is_enough(self) {
            match in_time(self.reports.recv()).await.unwrap() {
                Report::Confirmed(number) => _ = self.confirmed.insert(number),
                Report::Handled(number) => _ = self.handled.insert(number),
                Report::Refused(number, error) => _ = self.refused.insert(number, error),
            }
        }
    }
}

fn stage(test: &'static str, url: String, prelude: &'static str) -> (Stage, Tally) {
    let (sender, reports) = unbounded_channel();
    let tally = Tally { reports, confirmed: BTreeSet::new(), handled: BTreeSet::new(), refused: BTreeMap::new() };
    (Stage { test, url, prelude, reports: sender }, tally)
}

/// Checks the file and each message in it, and gives their numbers.
async fn stored(scratch: &Scratch) -> BTreeSet<u64> {
    let verdict: String = scratch.sql().query_row("PRAGMA integrity_check", [], |row| row.get(0)).unwrap();
    assert_eq!(verdict, "ok");
    let pubsub = scratch.open("").await;
    let count = pubsub.end_positions(TOPIC).await.unwrap().iter().map(|end| end.offset()).sum();
    let mut numbers = BTreeSet::new();
    for message in consume(&mut replay(&pubsub, Start::Earliest).await, count).await {
        assert_eq!(message, numbered(message.sequence(), SIZE));
        assert!(numbers.insert(message.sequence()), "{} is stored twice", message.sequence());
    }
    numbers
}

#[tokio::test]
async fn killed_writers_and_readers_lose_nothing() {
    play_if_child().await;
    let scratch = Scratch::new();
    let url = scratch.url("partitions=3&busy_timeout=1m&handover_timeout=1h");
    let (stage, mut tally) = stage("processes::killed_writers_and_readers_lose_nothing", url, "");
    let mut writers = vec![stage.start(Role::Writer(0)), stage.start(Role::Writer(1 << 32))];
    let mut readers = vec![stage.start(Role::Reader), stage.start(Role::Reader)];

    for round in 2..10 {
        let handled = tally.handled.len() + fastrand::usize(100..500);
        let newest = (round - 1) << 32;
        tally.until(|tally| tally.handled.len() >= handled && tally.confirmed.contains(&newest)).await;
        writers.remove(0).kill().await;
        readers.remove(fastrand::usize(..2)).kill().await;
        writers.push(stage.start(Role::Writer(round << 32)));
        readers.push(stage.start(Role::Reader));
    }
    for child in writers.into_iter().chain(readers.pop()) {
        child.kill().await;
    }

    // One reader is left, and nobody joins any more: it has to notice the other's death.
    let stored = stored(&scratch).await;
    tally.until(|tally| tally.handled.len() >= stored.len()).await;
    assert_eq!(tally.refused, BTreeMap::new());
    assert_eq!(tally.confirmed.difference(&stored).next(), None, "a confirmed message is not stored");
    assert_eq!(tally.handled, stored);
}

#[tokio::test]
async fn a_killed_members_share_moves_on() {
    play_if_child().await;
    let scratch = Scratch::new();
    let url = scratch.url("handover_timeout=1h");
    let (stage, mut tally) = stage("processes::a_killed_members_share_moves_on", url, "");
    let pubsub = scratch.open("handover_timeout=1h").await;
    let reader = stage.start(Role::Reader);
    publish(&pubsub, 0..1, SIZE).await;
    tally.until(|tally| tally.handled.contains(&0)).await;

    let mut survivor = join(&pubsub).await;
    reader.kill().await;
    publish(&pubsub, 1..101, SIZE).await;
    let mut missing = BTreeSet::from_iter(1..101);
    while !missing.is_empty() {
        missing.remove(&consume(&mut survivor, 1).await[0].sequence());
    }
    let locks = scratch.path.with_extension("db-locks").read_dir().unwrap();
    assert_eq!(locks.count(), 2, "only the writers' turn and the survivor's lock are left");
}

#[tokio::test]
async fn a_full_disk_refuses_sends_and_loses_nothing() {
    play_if_child().await;
    let scratch = Scratch::new();
    let limit = "trap '' XFSZ; ulimit -f 2048";
    let (stage, mut tally) = stage("processes::a_full_disk_refuses_sends_and_loses_nothing", scratch.url(""), limit);
    let writer = stage.start(Role::Writer(0));
    tally.until(|tally| tally.refused.len() >= 1000).await;
    let while_full = tally.confirmed.len();
    assert!(while_full > 0);

    // This process has no limit, and emptying the write-ahead log gives the child space again.
    let empty_log = || scratch.sql().query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get::<_, bool>(0));
    eventually(|| empty_log() == Ok(false)).await;
    tally.until(|tally| tally.confirmed.len() > while_full).await;
    writer.kill().await;

    let stored = stored(&scratch).await;
    assert!(tally.confirmed.is_subset(&stored));
    for (number, error) in tally.refused {
        assert!(error.contains("bus.db\": the disk is full") && error.ends_with("(Other)"), "{error}");
        assert!(!stored.contains(&number), "{number} was refused as not sent, and is stored");
    }
}
