//! The SQLite PubSub beside a plain loop with one transaction per message. Both sync each message before it counts.
//!
//! The files go in the temporary folder, so point `TMPDIR` at a real disk.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use futures::future::try_join_all;
use pubsub_bench::{Figure, HEADER, Row, SIZES, Target, payloads, percentile, rate, scaled};
use pubsub_core::{PubSub, PubSubMessage, Publisher, SubscribeOptions};
use pubsub_sqlite::SqlitePubSub;

const ROUNDS: usize = 3;
/// How many send at once. Each waits for its message to be confirmed before it sends the next.
const SENDERS: [usize; 3] = [1, 64, 256];
const MESSAGES_EACH: usize = 300;
const BACKLOG: usize = 100_000;

#[tokio::main]
async fn main() -> Result<()> {
    println!("{HEADER}");
    for (size, name) in SIZES {
        for senders in SENDERS {
            let (mut ours, mut peer) = (Vec::new(), Vec::new());
            for _ in 0..scaled(ROUNDS, 1) {
                ours.push(send(size, senders).await?);
                peer.push(plain_loop(size)?);
            }
            let [ours, peer] = [ours, peer].map(|mut rates| Figure::Rate(percentile(&mut rates, 50)));
            let row = Row::new(format!("SQLite, synced, {name}, {senders} sending"), ours).peer(peer);
            println!("{}", if senders > 1 { row.target(Target::Ratio(20.0)) } else { row });
        }
        let (writing, reading) = tokio::spawn(backlog(size)).await??;
        println!("{}", Row::new(format!("SQLite, synced, {name}, batches of 1,000"), Figure::Rate(writing)));
        println!("{}", Row::new(format!("SQLite, {name}, receive and commit"), Figure::Rate(reading)));
    }
    let mut times = wake_ups().await?;
    for p in [50, 99] {
        let time = Figure::Time(percentile(&mut times, p));
        println!("{}", Row::new(format!("SQLite, unsynced, to an idle subscriber on another connection, p{p}"), time));
    }
    Ok(())
}

async fn send(size: usize, senders: usize) -> Result<f64> {
    let folder = tempfile::tempdir()?;
    let pubsub = SqlitePubSub::open(folder.path().join("ours.db")).await?;
    let publisher: Arc<dyn Publisher> = pubsub.publisher("bench").await?.into();
    let each = scaled(MESSAGES_EACH, 3);
    let (mut payloads, messages) = (payloads(size), senders * each);
    let shares: Vec<Vec<_>> = (0..senders).map(|_| payloads.by_ref().take(each).collect()).collect();
    let rate = rate(messages, async {
        let tasks = shares.into_iter().map(|share| {
            let publisher = publisher.clone();
            tokio::spawn(async move {
                for payload in share {
                    publisher.send(PubSubMessage::from_content(payload)).await?;
                }
                anyhow::Ok(())
            })
        });
        try_join_all(tasks).await?.into_iter().collect::<Result<()>>()
    })
    .await?;
    ensure!(pubsub.end_positions("bench").await?[0].offset() == messages as u64, "not every message is stored");
    Ok(rate)
}

fn plain_loop(size: usize) -> Result<f64> {
    let folder = tempfile::tempdir()?;
    let connection = rusqlite::Connection::open(folder.path().join("peer.db"))?;
    connection.execute_batch(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;
         CREATE TABLE messages (id INTEGER PRIMARY KEY, payload BLOB)",
    )?;
    let mut insert = connection.prepare("INSERT INTO messages (payload) VALUES (?1)")?;
    let (payloads, messages, start) = (payloads(size), scaled(MESSAGES_EACH, 3), Instant::now());
    for payload in payloads.take(messages) {
        insert.execute([&payload[..]])?;
    }
    Ok(messages as f64 / start.elapsed().as_secs_f64())
}

/// The rates at which a backlog is written in batches, and then read one by one.
async fn backlog(size: usize) -> Result<(f64, f64)> {
    let folder = tempfile::tempdir()?;
    let pubsub = SqlitePubSub::open(folder.path().join("ours.db")).await?;
    let publisher = pubsub.publisher("bench").await?;
    let mut messages = payloads(size).map(PubSubMessage::from_content);
    let backlog = scaled(BACKLOG, 1000);
    let writing = rate(backlog, async {
        for _ in 0..backlog / 1000 {
            let batch = messages.by_ref().take(1000).collect();
            publisher.send_batch(batch).await.into_iter().try_for_each(|sent| sent.map(drop))?;
        }
        anyhow::Ok(())
    });
    let reading = rate(backlog, async {
        let mut subscriber = pubsub.subscriber("bench", SubscribeOptions::group("bench")).await?;
        for _ in 0..backlog {
            subscriber.receive().await?.context("the subscriber closed")?.commit().await?;
        }
        anyhow::Ok(subscriber.close().await?)
    });
    Ok((writing.await?, reading.await?))
}

/// The times from a send to its delivery, where the two sides share only the file, as two processes do.
async fn wake_ups() -> Result<Vec<Duration>> {
    let folder = tempfile::tempdir()?;
    let open = || SqlitePubSub::builder(folder.path().join("ours.db")).sync(false).open();
    let publisher = open().await?.publisher("bench").await?;
    let mut subscriber = open().await?.subscriber("bench", SubscribeOptions::broadcast()).await?;
    let mut times = Vec::new();
    for _ in 0..scaled(50, 2) {
        tokio::time::sleep(Duration::from_millis(fastrand::u64(100..120))).await;
        let start = Instant::now();
        publisher.send(PubSubMessage::from_content("ping")).await?;
        subscriber.receive().await?.context("the subscriber closed")?.commit().await?;
        times.push(start.elapsed());
    }
    Ok(times)
}
