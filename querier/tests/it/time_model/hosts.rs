//! The ways to run a scenario.

use std::time::{Duration, SystemTime};

use fastrand::Rng;
use querier::{Backend, Client, Clip, Engine};
use serde_json::Value;
use tokio::task::JoinSet;

use super::scenario::Scenario;

/// Feeds an engine random blocks, from the streams in a random order. Its clock stands still, so none is idle.
pub(super) fn engine(scenario: &Scenario, most: usize, random: &mut Rng) -> Vec<Clip> {
    let mut engine = Engine::new(scenario.settings());
    engine.set_time(SystemTime::UNIX_EPOCH + Duration::from_secs(1_767_225_600));
    let query = engine.add(&scenario.sql()).unwrap_or_else(|error| panic!("{error}"));
    let mut unread: Vec<_> =
        scenario.streams.iter().map(|it| (&it.name, blocks(&it.records, most, random).into_iter())).collect();
    let (mut clips, mut turn) = (Vec::new(), 0);
    while !unread.is_empty() {
        if turn >= unread.len() || random.u8(..3) == 0 {
            turn = random.usize(..unread.len());
        }
        let (name, blocks) = &mut unread[turn];
        match blocks.next() {
            Some(block) => engine.push_lines_to(name, block.as_bytes()).unwrap(),
            None => engine.end_stream(unread.remove(turn).0),
        }
        clips.extend(std::iter::from_fn(|| engine.poll(query)));
    }
    clips
}

/// Feeds each stream of a backend from a task of its own, which waits only for room, so none is idle.
pub(super) async fn backend(scenario: &Scenario, threads: usize, random: &mut Rng) -> Vec<Clip> {
    let bus = pubsub_connect::connect("memory://").await.unwrap();
    let builder = Backend::builder(&bus).settings(scenario.settings()).threads(threads.try_into().unwrap());
    let backend = builder.start().await.unwrap();
    let mut feeds = Vec::new();
    for stream in &scenario.streams {
        feeds.push((backend.stream(&stream.name).await.unwrap(), blocks(&stream.records, 6, random)));
    }
    let client = Client::new(&bus).await.unwrap();
    let mut query = client.submit(&scenario.sql()).await.unwrap();
    let mut feeders = JoinSet::new();
    for (stream, blocks) in feeds {
        feeders.spawn(async move {
            for block in blocks {
                stream.push_lines(block.as_bytes()).await.unwrap();
                // A flush that has only begun keeps the next push out of this block.
                tokio::select! { biased; () = stream.flush() => {}, () = async {} => {} }
            }
            stream.end();
        });
    }
    let mut clips = Vec::new();
    while let Some(clip) = query.next_clip().await {
        clips.push(clip);
    }
    feeders.join_all().await;
    backend.shutdown().await.unwrap();
    clips
}

fn blocks(mut records: &[Value], most: usize, random: &mut Rng) -> Vec<String> {
    let mut blocks = Vec::new();
    while !records.is_empty() {
        let (block, rest) = records.split_at(random.usize(1..=most).min(records.len()));
        blocks.push(block.iter().map(|record| format!("{record}\n")).collect());
        records = rest;
    }
    blocks
}
