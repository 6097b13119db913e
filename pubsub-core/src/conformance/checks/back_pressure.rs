//! Bounds, and what happens at them.

use std::time::Duration;

use tokio::time::Instant;

use super::prelude::*;
use crate::conformance::writer::confirmed;

pub(super) const CHECKS: &[Check] = &[
    check!(b46_unsettled_messages_are_bounded, "Unsettled deliveries reach their bound, and never exceed it."),
    check!(b47_unsettled_bytes_are_bounded, "A subscriber that settles nothing gets no more bytes than its bound."),
    check!(b48_burst_is_never_dropped, "Each send of a burst is delivered, or fails with an error to retry."),
    check!(b49_commits_pass_while_held_back, "A member at its bound stays in its group, and its commits are stored."),
    check!(b50_backlog_drains_steadily, "A backlog many times the bound drains without stalling again and again."),
];

async fn b46_unsettled_messages_are_bounded(lab: Lab) -> Step {
    let (mut reader, writer) = lab.pair(lab.subscription().await?.max_unsettled(5)).await?;
    writer.send_all(&series("m", 30)).await?;
    let mut held = Vec::new();
    for _ in 0..2 {
        while held.len() < 5 {
            let count = held.len();
            held.push(reader.next().await.map_err(|stop| stop.noting(format!("{count} of 5 were unsettled")))?);
        }
        reader.ensure_held_back("5 of at most 5 were unsettled").await?;
        reader.commit(held.remove(2)).await?;
    }
    Ok(())
}

async fn b47_unsettled_bytes_are_bounded(lab: Lab) -> Step {
    let size = lab.pubsub.capabilities().max_message_size().map_or(usize::MAX, |limit| limit / 2).min(16 << 10);
    let bound = size * 7 / 2;
    let (mut reader, writer) = lab.pair(lab.subscription().await?.max_unsettled_bytes(bound)).await?;
    let mut sent = bulky("m", 20, size);
    writer.send_all(&sent).await?;
    // The last message may cross the bound, and need not.
    let mut held = vec![reader.next().await?, reader.next().await?, reader.next().await?];
    if let Ok(crossing) = tokio::time::timeout(lab.scaled(100), reader.next()).await {
        held.push(crossing?);
        reader.ensure_held_back(&format!("4 of {size} bytes were unsettled, with a bound of {bound}")).await?;
    }
    for delivery in held {
        sent.retain(|message| message.id() != delivery.id());
        reader.commit(delivery).await?;
    }
    reader.drain_exactly(&sent).await?;

    let (mut reader, writer) = lab.beside("-tiny").pair(lab.subscription().await?.max_unsettled_bytes(1)).await?;
    writer.send_all(&sent[..3]).await?;
    reader.drain_exactly(&sent[..3]).await.map(drop).map_err(|stop| stop.noting("each was larger than the bound"))
}

async fn b48_burst_is_never_dropped(lab: Lab) -> Step {
    let team = Team::start(&lab, lab.subscription().await?, 1).await?;
    let sent = spread("burst", 4000, 16);
    let results = lab.writer().await?.try_pipelined(&sent).await?;
    for (message, error) in sent.iter().zip(&results).filter_map(|(sent, result)| Some((sent, result.as_ref().err()?)))
    {
        ensure!(error.is_retryable(), "{:?} failed with an error that is not to be retried: {error:?}", message.id());
    }
    let confirmed = confirmed(&sent, &results);
    ensure!(!confirmed.is_empty(), "every send failed, the first with: {:?}", results[0]);
    team.wait_for(&confirmed).await?;
    team.finish().await.map(drop)
}

async fn b49_commits_pass_while_held_back(lab: Lab) -> Step {
    let options = lab.group("readers").await?.confirm_commits(true);
    let (mut reader, writer) = lab.pair(options.clone().max_unsettled(4)).await?;
    let (first, backlog) = (series("first", 4), series("backlog", 1500));
    writer.send_all(&first).await?;
    let held = reader.hold(&first).await?;
    writer.send_all(&backlog).await?;
    tokio::time::sleep(lab.scaled(500)).await;
    for delivery in held {
        reader.commit(delivery).await?;
    }
    // Closing would store the commits too, and so hide that they had been stuck.
    drop(reader);
    let arrived = lab.reader(options.confirm_commits(false)).await?.drain(&backlog).await?;
    let again: Vec<_> = ids(&arrived).filter(|id| id.starts_with("first")).collect();
    ensure!(again.is_empty(), "{} came back, although their commits were confirmed", list(again));
    Ok(())
}

async fn b50_backlog_drains_steadily(lab: Lab) -> Step {
    const STALL: Duration = Duration::from_millis(500);
    let (mut reader, writer) = lab.pair(lab.subscription().await?.max_unsettled(25)).await?;
    let sent = spread("m", 1000, 8);
    writer.send_all(&sent).await?;
    let (mut arrived, mut stalls) = (Vec::new(), Vec::new());
    while arrived.len() < sent.len() {
        let start = Instant::now();
        let delivery = reader.next().await.map_err(|stop| stop.noting(format!("{} of 1000 came", arrived.len())))?;
        if start.elapsed() >= STALL {
            stalls.push((delivery.id().to_owned(), start.elapsed()));
        }
        // A busy machine explains a few stalls, but not one for every fourth time that the buffer is filled.
        ensure!(stalls.len() < 10, "it stalled before each of {stalls:?}");
        arrived.push(delivery.record().clone());
        reader.commit(delivery).await?;
    }
    ensure_exactly(&sent, &arrived)
}
