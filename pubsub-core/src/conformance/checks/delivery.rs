//! What is sent arrives.

use std::collections::BTreeSet;

use futures::future::try_join_all;
use tokio::time::{Instant, sleep};
use tokio::try_join;

use super::prelude::*;
use crate::conformance::writer::confirmed;
use crate::{Event, Start};

pub(super) const CHECKS: &[Check] = &[
    check!(b01_large_run_arrives_intact, "Every message of a large run arrives, unchanged and only once."),
    check!(b02_confirmed_send_is_stored, "A send succeeds only once the broker has the message."),
    check!(b03_topics_are_isolated, "A topic has only its own messages, even if its name starts another's."),
    check!(b04_many_at_once_lose_nothing, "Many publishers and subscribers at once, on several topics, lose nothing."),
    check!(b05_batch_reports_each_message, "A batch says truly which messages were taken. An empty one is harmless."),
    check!(b06_batch_is_what_is_at_hand, "A received batch never exceeds its maximum, and never waits to fill up."),
    check!(b06_batch_reader_catches_up, "A batch reader is told when it has read all of a partition, even none."),
    check!(b07_lone_message_is_prompt, "A lone message reaches a waiting subscriber promptly, also after idling."),
    check!(b08_missing_topic, "A missing topic is created by subscribing, or is NotFound where it may not be."),
];

async fn b01_large_run_arrives_intact(lab: Lab) -> Step {
    let (mut reader, writer) = lab.pair(lab.subscription().await?).await?;
    let dress = |(n, message): (u64, PubSubMessage)| message.with_sequence(n).with_header("n", n.to_string());
    let sent: Vec<_> = (0..).zip(spread("m", 2000, 16)).map(dress).collect();
    try_join!(writer.send_all(&sent), reader.drain_exactly(&sent))?;
    reader.ensure_no_more(&writer).await
}

async fn b02_confirmed_send_is_stored(lab: Lab) -> Step {
    let mut reader = lab.reader(lab.subscription().await?).await?;
    for sent in series("m", 3) {
        // The publisher and its connection are dropped the moment that the send returns.
        let position = lab.reconnect().await?.writer().await?.send(&sent).await?.position();
        if let Some(position) = position.filter(|_| lab.has(Capability::EndPositions)) {
            let ends = lab.call("asking for end positions", lab.pubsub.end_positions(&lab.topic)).await?;
            let is_stored = ends.iter().any(|end| end.partition() == position.partition() && *end > position);
            ensure!(is_stored, "{:?} was confirmed at {position}, and the topic ends at {ends:?}", sent.id());
        }
        let delivery = reader.expect(&sent).await?;
        let found = delivery.position();
        ensure!(
            position.is_none() || found == position,
            "{:?} was sent to {position:?}, found at {found:?}",
            sent.id()
        );
        reader.commit(delivery).await?;
    }
    Ok(())
}

async fn b03_topics_are_isolated(lab: Lab) -> Step {
    let mut topics = Vec::new();
    for suffix in ["", "1", "-0", ".x"] {
        let (reader, writer) = lab.beside(suffix).pair(lab.subscription().await?).await?;
        topics.push((reader, writer, series(&format!("for-t{suffix}"), 3)));
    }
    for (_, writer, sent) in &mut topics {
        writer.send_all(sent).await?;
    }
    for (reader, writer, sent) in &mut topics {
        reader.drain_exactly(sent).await?;
        reader.ensure_no_more(writer).await?;
    }
    Ok(())
}

async fn b04_many_at_once_lose_nothing(lab: Lab) -> Step {
    async fn publish(lab: Lab, sent: Vec<PubSubMessage>) -> Step<Vec<PubSubMessage>> {
        let writer = lab.writer().await?;
        for few in sent.chunks(10) {
            try_join_all(few.iter().map(|message| writer.send(message))).await?;
        }
        writer.close().await.map(|()| sent)
    }

    let one_topic = |lab: Lab| async move {
        let team = Team::start(&lab, lab.subscription().await?, 2).await?;
        let publishers = (0..3).map(|n| tokio::spawn(publish(lab.clone(), spread(&format!("from-{n}"), 100, 16))));
        let Ok(published) = try_join_all(publishers).await else { broken!("a publisher panicked") };
        for sent in published {
            team.wait_for(&sent?).await?;
        }
        team.finish().await
    };
    try_join_all((0..3).map(|number| one_topic(lab.beside(number)))).await.map(drop)
}

async fn b05_batch_reports_each_message(lab: Lab) -> Step {
    let (mut reader, writer) = lab.pair(lab.subscription().await?).await?;
    writer.try_batch(&[]).await?;

    let batch = [message("before"), message("misplaced").with_partition(1_000_000), message("after")];
    let results = writer.try_batch(&batch).await?;
    ensure!(results[1].is_err(), "\"misplaced\" was accepted, for partition 1,000,000");
    let mut arrived = reader.drain(&confirmed(&batch, &results)).await?;
    arrived.extend(reader.rest(&writer).await?);
    for (message, result) in batch.iter().zip(results) {
        if let Err(error) = result {
            let is_true = error.may_have_been_sent() || ids(&arrived).all(|id| id != message.id());
            ensure!(is_true, "{:?} arrived, although its result was: {error:?}", message.id());
        }
    }
    Ok(())
}

async fn b06_batch_is_what_is_at_hand(lab: Lab) -> Step {
    let (mut reader, writer) = lab.pair(lab.subscription().await?).await?;
    for (max, count) in [(7, 30), (1000, 3), (0, 3)] {
        let sent = series(&format!("max-{max}"), count);
        writer.send_all(&sent).await?;
        let mut arrived = Vec::new();
        while arrived.len() < count {
            let progress = format!("it had {} of {count} messages, asking for {max} at most", arrived.len());
            let batch = reader.next_batch(max).await.map_err(|stop| stop.noting(progress))?;
            ensure!(batch.len() <= max.max(1), "a batch of at most {max} held {}", list(ids(batch.records())));
            arrived.extend_from_slice(batch.records());
            lab.call("committing a batch", batch.commit()).await?;
        }
        ensure_exactly(&sent, &arrived)?;
    }
    reader.ensure_no_more(&writer).await
}

async fn b06_batch_reader_catches_up(lab: Lab) -> Step {
    lab.needs(Capability::EndPositions).await?;
    lab.needs(Capability::StartEarliest).await?;
    let options = lab.broadcast().await?.start(Start::Earliest);
    let sent = series("m", 20);
    lab.writer().await?.send_all(&sent).await?;

    let mut behind: BTreeSet<_> =
        (0..lab.call("counting partitions", lab.pubsub.partitions(&lab.topic)).await?).collect();
    let mut reader = lab.reader(options).await?;
    let mut arrived = Vec::new();
    while !behind.is_empty() {
        let batch = reader.next_batch(8).await.map_err(|stop| stop.noting(format!("{behind:?} never caught up")))?;
        for record in batch.records() {
            let is_expected = record.position.is_some_and(|position| behind.contains(&position.partition()));
            ensure!(is_expected, "{:?} at {:?} came after its partition had caught up", record.id(), record.position);
        }
        arrived.extend_from_slice(batch.records());
        behind.retain(|&partition| !batch.events().contains(&Event::CaughtUp { partition }));
        lab.call("committing a batch", batch.commit()).await?;
    }
    ensure_exactly(&sent, &arrived).map_err(|stop| stop.noting("every partition was said to have caught up"))
}

async fn b07_lone_message_is_prompt(lab: Lab) -> Step {
    let (mut reader, writer) = lab.pair(lab.subscription().await?).await?;
    reader.ensure_no_more(&writer).await?;
    let mut waits = Vec::new();
    // A busy machine can delay any one message, so only the quickest of several counts.
    for sent in series("lone", 5) {
        let send_later = async {
            sleep(lab.scaled(500)).await;
            let start = Instant::now();
            writer.send(&sent).await.map(|_| start)
        };
        let (delivery, start) = try_join!(reader.expect(&sent), send_later)?;
        let wait = start.elapsed();
        reader.commit(delivery).await?;
        if wait < lab.scaled(400) {
            return Ok(());
        }
        waits.push(wait);
    }
    broken!("five lone messages took {waits:?}, and none less than {:?}", lab.scaled(400))
}

async fn b08_missing_topic(lab: Lab) -> Step {
    let options = lab.subscription().await?;
    // The second round shows that the first created nothing.
    for _ in 0..2 {
        let doing = "subscribing to a missing topic with create_topic(false)";
        let subscribing = lab.pubsub.subscriber(&lab.topic, options.clone().create_topic(false));
        ensure_refused(doing, lab.within(doing, subscribing).await?, ErrorKind::NotFound)?;
        if lab.has(Capability::EndPositions) {
            let doing = "asking for a missing topic's end positions";
            ensure_refused(doing, lab.within(doing, lab.pubsub.end_positions(&lab.topic)).await?, ErrorKind::NotFound)?;
        }
    }
    let (mut reader, writer) = lab.pair(options).await?;
    reader.ensure_no_more(&writer).await?;
    lab.reader(lab.subscription_named("later").await?.create_topic(false)).await?.close().await
}
