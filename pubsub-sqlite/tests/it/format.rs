//! The stored format.

use std::time::{Duration, UNIX_EPOCH};

use pubsub_core::{ErrorKind, PubSub, PubSubMessage, Route, Signal, Start};
use pubsub_sqlite::SqlitePubSub;

use crate::support::*;

/// What `version-1.db` holds. Two members of "workers" shared it, and the first committed all of its share.
fn sample_messages() -> Vec<PubSubMessage> {
    let full = PubSubMessage::new("q1", "héllo")
        .with_key("k")
        .with_sequence(0)
        .with_signal(Signal::Complete)
        .with_created(UNIX_EPOCH + Duration::from_secs(1_700_000_000))
        .with_route(Route::new("submitter"))
        .with_header("tenant", "acme");
    let keyed =
        (1..8).map(|n| PubSubMessage::from_content("again ".repeat(50)).with_key(format!("k{n}")).with_sequence(n));
    [full].into_iter().chain(keyed).chain((8..12).map(|n| PubSubMessage::tombstone().with_sequence(n))).collect()
}

fn sample() -> Scratch {
    let scratch = Scratch::new();
    std::fs::write(&scratch.path, include_bytes!("version-1.db")).unwrap();
    scratch
}

#[tokio::test]
async fn a_saved_file_of_version_1_has_its_messages_and_its_group() {
    let scratch = sample();
    let pubsub = scratch.open("").await;
    assert_eq!(consume(&mut replay(&pubsub, Start::Earliest).await, 12).await, sample_messages());

    publish(&pubsub, 12..13, 8).await;
    let unsettled = [3, 6, 7, 9, 11, 12];
    assert_eq!(sequences(&consume(&mut join(&pubsub).await, unsettled.len() as u64).await), unsettled);
}

#[tokio::test]
async fn a_newer_version_is_refused_by_name() {
    let scratch = sample();
    scratch.sql().pragma_update(None, "user_version", 2).unwrap();
    let error = SqlitePubSub::open(&scratch.path).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unsupported);
    assert!(error.to_string().ends_with("bus.db\" is in format version 2, and this program knows 1"), "{error}");
}

#[tokio::test]
async fn sends_in_flight_share_compressed_rows() {
    let scratch = Scratch::new();
    let publisher = scratch.open("busy_timeout=1m").await.publisher(TOPIC).await.unwrap();
    let sql = scratch.sql();
    sql.execute_batch("BEGIN IMMEDIATE").unwrap();
    let mut sends: Vec<_> =
        (0..100).map(|_| publisher.send(PubSubMessage::from_content("text ".repeat(200)))).collect();
    for send in &mut sends {
        assert!(futures::FutureExt::now_or_never(send).is_none());
    }
    sql.execute_batch("ROLLBACK").unwrap();

    let sent = futures::future::try_join_all(sends).await.unwrap();
    assert!(sent.iter().map(|sent| sent.position().unwrap().offset()).eq(0..100));
    let (rows, bytes): (u32, u32) =
        sql.query_row("SELECT count(*), sum(length(data)) FROM batches", [], |row| row.try_into()).unwrap();
    assert!(rows <= 2 && bytes < 10_000, "{rows} rows hold {bytes} bytes");
}

#[tokio::test]
async fn a_damaged_row_is_reported_in_its_place_and_its_neighbours_arrive() {
    let scratch = Scratch::new();
    let pubsub = scratch.open("").await;
    for number in 0..3 {
        publish(&pubsub, number..number + 1, 100).await;
    }
    let sql = scratch.sql();
    let mut data: Vec<u8> = sql.query_row("SELECT data FROM batches WHERE id = 2", [], |row| row.get(0)).unwrap();
    data[80] ^= 1;
    sql.execute("UPDATE batches SET data = ?1 WHERE id = 2", [data]).unwrap();

    let mut member = join(&pubsub).await;
    assert_eq!(sequences(&consume(&mut member, 1).await), [0]);
    let error = in_time(member.receive()).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Gap);
    assert!(error.to_string().contains("\"orders\" from v1:0:1 up to v1:0:2 are damaged"), "{error}");
    assert_eq!(sequences(&consume(&mut member, 1).await), [2]);
}
