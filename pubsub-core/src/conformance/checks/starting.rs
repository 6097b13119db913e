//! Where a subscription starts.

use std::time::{Duration, SystemTime};

use super::FOR_EVER;
use super::prelude::*;
use crate::conformance::reader::still_open;
use crate::conformance::writer::Writer;
use crate::{Position, Start};

pub(super) const CHECKS: &[Check] = &[
    check!(b32_earliest_gets_all_that_is_kept, "Starting at the earliest gives all, even what others committed."),
    check!(b33_latest_is_fixed_on_subscribing, "Starting at the latest gives nothing older, and the very next send."),
    check!(b34_group_resumes_where_it_stopped, "A group that exists goes on where it stopped, whatever start it asks."),
    check!(b35_latest_group_keeps_its_place, "A group that began at the latest keeps that place without a commit."),
    check!(b36_start_at_a_time, "Starting at a time gives the first message stored from then on, or else the end."),
    check!(b36_start_at_saved_positions, "Starting at a saved position gives that message first, even within a batch."),
    check!(b36_end_positions_divide_the_topic, "End positions lie after every message so far, and before later ones."),
    check!(b37_expired_position_is_reported, "Starting where retention has been gives a gap, and then what is kept."),
];

async fn b32_earliest_gets_all_that_is_kept(lab: Lab) -> Step {
    lab.needs(Capability::StartEarliest).await?;
    let (mut first, writer) = lab.pair(lab.subscription().await?).await?;
    let sent = spread("m", 40, 8);
    writer.send_all(&sent).await?;
    first.drain_exactly(&sent).await?;
    first.close().await?;
    for options in lab.subscriptions("later").await? {
        lab.reader(options.start(Start::Earliest)).await?.drain_exactly(&sent).await?;
    }
    Ok(())
}

async fn b33_latest_is_fixed_on_subscribing(lab: Lab) -> Step {
    if !lab.has(Capability::Broadcast) {
        lab.needs(Capability::StartLatest).await?;
    }
    let writer = lab.writer().await?;
    writer.send_all(&spread("old", 8, 8)).await?;
    for round in 0..3 {
        for options in lab.subscriptions(&format!("round-{round}")).await? {
            if options.group.is_none() || lab.has(Capability::StartLatest) {
                let sent = spread(&format!("{}-{round}", if options.group.is_some() { "group" } else { "all" }), 8, 8);
                let mut reader = lab.reader(options.start(Start::Latest)).await?;
                writer.send_all(&sent).await?;
                reader.drain_exactly(&sent).await?;
                reader.close().await?;
            }
        }
    }
    Ok(())
}

async fn b34_group_resumes_where_it_stopped(lab: Lab) -> Step {
    let options = lab.group("readers").await?;
    let (mut reader, writer) = lab.pair(options.clone()).await?;
    reader.ensure_no_more(&writer).await?;
    let starts = [
        (Capability::Groups, Start::Earliest),
        (Capability::StartLatest, Start::Latest),
        (Capability::StartAtTime, Start::Time(SystemTime::now() - FOR_EVER)),
    ];
    for (round, (_, start)) in starts.into_iter().filter(|(needed, _)| lab.has(*needed)).enumerate() {
        reader.close().await?;
        let sent = spread(&format!("while-empty-{round}"), 8, 8);
        writer.send_all(&sent).await?;
        reader = lab.reconnect().await?.reader(options.clone().start(start.clone())).await?;
        reader.drain_exactly(&sent).await.map_err(|stop| stop.noting(format!("it had asked for {start:?}")))?;
    }
    Ok(())
}

async fn b35_latest_group_keeps_its_place(lab: Lab) -> Step {
    lab.needs(Capability::StartLatest).await?;
    let options = lab.group("readers").await?.start(Start::Latest);
    let writer = lab.writer().await?;
    writer.send_all(&spread("old", 8, 8)).await?;
    lab.reader(options.clone()).await?.close().await?;

    let sent = spread("new", 8, 8);
    writer.send_all(&sent).await?;
    for _ in 0..2 {
        let mut reader = lab.reconnect().await?.reader(options.clone()).await?;
        let _held = reader.hold(&sent).await?;
        reader.close().await?;
    }
    Ok(())
}

async fn b36_start_at_a_time(lab: Lab) -> Step {
    lab.needs(Capability::StartAtTime).await?;
    let (mut witness, writer) = lab.pair(lab.subscription().await?).await?;
    let (old, new) = (spread("old", 8, 8), spread("new", 8, 8));
    writer.send_all(&old).await?;
    witness.drain_exactly(&old).await?;
    let between = moment_apart().await;
    writer.send_all(&new).await?;
    let first_stored = witness.drain_exactly(&new).await?.iter().filter_map(|record| record.stored).min();

    ensure_starts(&lab, "then", Start::Time(first_stored.unwrap_or(between)), &new).await?;
    for options in lab.subscriptions("future").await? {
        let mut reader = lab.reader(options.start(Start::Time(SystemTime::now() + FOR_EVER))).await?;
        reader.ensure_no_more(&writer).await.map_err(|stop| stop.noting("it had started at a time still to come"))?;
    }
    Ok(())
}

/// A time that even a coarse clock tells from all that went before and comes after. Tokio's clock may be paused.
async fn moment_apart() -> SystemTime {
    const TICK: Duration = Duration::from_millis(20);
    let moment = SystemTime::now() + TICK;
    let _ = tokio::task::spawn_blocking(|| std::thread::sleep(TICK * 2)).await;
    moment
}

async fn b36_start_at_saved_positions(lab: Lab) -> Step {
    lab.needs(Capability::StartAtPositions).await?;
    let sent = series("m", 8);
    let positions = stored_positions(&lab, &lab.writer().await?, &sent).await?;
    ensure!(positions.is_sorted_by(|a, b| a < b), "the positions of one key do not rise: {positions:?}");
    let saved: Position = positions[3].to_string().parse()?;
    ensure_starts(&lab, "at", Start::Positions(vec![saved]), &sent[3..]).await?;
    ensure_starts(&lab, "after", Start::Positions(vec![saved.next()]), &sent[4..]).await
}

async fn b36_end_positions_divide_the_topic(lab: Lab) -> Step {
    lab.needs(Capability::EndPositions).await?;
    let writer = lab.writer().await?;
    // With so few keys some partitions stay empty.
    let before = stored_positions(&lab, &writer, &spread("before", 6, 2)).await?;
    let ends = lab.call("asking for end positions", lab.pubsub.end_positions(&lab.topic)).await?;
    let is_in_order = (0..).zip(&ends).all(|(partition, end)| end.partition() == partition);
    ensure!(is_in_order, "the end positions are not one for each partition, in order: {ends:?}");
    let later = spread("later", 16, 16);
    let after = stored_positions(&lab, &writer, &later).await?;

    let end_of = |position: &Position| ends.get(position.partition() as usize);
    ensure!(before.iter().all(|at| end_of(at).is_some_and(|end| at < end)), "{before:?} are not before {ends:?}");
    ensure!(after.iter().all(|at| end_of(at).is_some_and(|end| at >= end)), "{after:?} are not from {ends:?} on");
    if lab.has(Capability::StartAtPositions) {
        ensure_starts(&lab, "ends", Start::Positions(ends), &later).await?;
    }
    Ok(())
}

async fn b37_expired_position_is_reported(lab: Lab) -> Step {
    lab.needs(Capability::StartAtPositions).await?;
    let options = lab.broadcast().await?;
    let writer = lab.writer().await?;
    let expired = stored_positions(&lab, &writer, &series("expired", 10)).await?[0];
    lab.hook("expiring messages", lab.harness.expire(&lab.topic)).await?;
    let kept = message("kept");
    writer.send(&kept).await?;

    let mut subscriber = lab.reader(options.start(Start::Positions(vec![expired]))).await?.subscriber;
    let mut is_reported = false;
    loop {
        match lab.within("waiting for a gap, and then for \"kept\"", subscriber.receive()).await? {
            Err(error) if error.kind() == ErrorKind::Gap => is_reported = true,
            Err(error) => broken!("starting at {expired}, which had expired, gave no gap but {error:?}"),
            Ok(received) => {
                let delivery = still_open(received)?;
                let (id, is_there) = (delivery.id().to_owned(), delivery.partition() == Some(expired.partition()));
                ensure!(is_reported || !is_there, "starting at {expired}, which had expired, gave {id:?} and no gap");
                lab.call("committing", delivery.commit()).await?;
                if id == kept.id() {
                    return Ok(());
                }
            }
        }
    }
}

/// Sends messages, and gives the position at which a subscriber finds each.
async fn stored_positions(lab: &Lab, writer: &Writer, sent: &[PubSubMessage]) -> Step<Vec<Position>> {
    // A group would keep retention from the messages.
    let options = if lab.has(Capability::Broadcast) { lab.broadcast().await? } else { lab.group("witness").await? };
    let mut witness = lab.reader(options).await?;
    writer.send_all(sent).await?;
    let mut positions = Vec::new();
    for delivery in witness.hold(sent).await? {
        let Some(position) = delivery.position() else { broken!("{:?} has no position", delivery.id()) };
        positions.push(position);
        witness.commit(delivery).await?;
    }
    witness.close().await.map(|()| positions)
}

/// A new group and a broadcast that start there each get these messages first.
async fn ensure_starts(lab: &Lab, name: &str, start: Start, expected: &[PubSubMessage]) -> Step {
    for options in lab.subscriptions(name).await? {
        let note = format!("group {:?} had started at {start:?}", options.group);
        let mut reader = lab.reader(options.start(start.clone())).await?;
        reader.drain_exactly(expected).await.map_err(|stop| stop.noting(note))?;
        reader.close().await?;
    }
    Ok(())
}
