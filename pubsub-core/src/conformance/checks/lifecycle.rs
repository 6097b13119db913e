//! Closing, dropping and cancelling.

use std::pin::pin;
use std::time::{Duration, Instant};

use futures::future::poll_immediate;
use tokio::task::{spawn_blocking, yield_now};
use tokio::time::{sleep, timeout};
use tokio::{join, try_join};

use super::FOR_EVER;
use super::prelude::*;
use crate::conformance::reader::{Reader, still_open};
use crate::conformance::writer::confirmed;
use crate::{Delivery, Result};

pub(super) const CHECKS: &[Check] = &[
    check!(b38_closing_publisher_loses_nothing, "Closing a publisher delivers each pending send, or fails it."),
    check!(b39_closing_gives_messages_back, "Closing gives back all that is unsettled, fetched ahead or retrying."),
    check!(b40_last_commits_are_kept, "Commits made just before closing are kept."),
    check!(b41_closed_stays_closed, "Closing can be repeated. After it sends fail as Closed, and receives give None."),
    check!(b42_close_ends_with_full_buffers, "Closing ends, even with a backlog and the buffers full."),
    check!(b43_receive_is_cancel_safe, "Dropping a receive, at any point and however often, loses and moves nothing."),
    check!(b44_cancelled_send_is_all_or_none, "A dropped send delivers all of its message or none, and harms nothing."),
    check!(b45_drop_does_not_block, "Dropping without closing blocks no thread, and gives back what is unsettled."),
];

async fn b38_closing_publisher_loses_nothing(lab: Lab) -> Step {
    let mut reader = lab.reader(lab.subscription().await?).await?;
    let writer = lab.reconnect().await?.writer().await?;
    writer.send(&message("first")).await?;
    let sent = series("pending", 200);
    let (results, _closed) =
        join!(biased; writer.try_pipelined(&sent), lab.within("closing", writer.publisher.close()));
    drop(writer);
    reader.drain(&confirmed(&sent, &results?)).await.map(drop).map_err(|stop| stop.noting("their sends had succeeded"))
}

async fn b39_closing_gives_messages_back(lab: Lab) -> Step {
    let options = lab.group("readers").await?.max_unsettled(8);
    let (mut reader, writer) = lab.pair(options.clone()).await?;
    let sent = series("m", 30);
    writer.send_all(&sent).await?;
    let _held = reader.next().await?;
    lab.call("failing with a delay", reader.next().await?.fail_after(FOR_EVER)).await?;
    reader.close().await?;
    lab.reconnect().await?.reader(options).await?.drain(&sent).await.map(drop)
}

async fn b40_last_commits_are_kept(lab: Lab) -> Step {
    let options = lab.group("readers").await?;
    let writer = lab.writer().await?;
    for round in 0..3 {
        let mut reader = lab.reconnect().await?.reader(options.clone()).await?;
        let sent = spread(&format!("round-{round}"), 32, 8);
        writer.send_all(&sent).await?;
        let held = reader.hold(&sent).await.map_err(|stop| stop.noting("earlier rounds had been committed"))?;
        for delivery in held {
            reader.commit(delivery).await?;
        }
        reader.close().await?;
    }
    Ok(())
}

async fn b41_closed_stays_closed(lab: Lab) -> Step {
    let (mut reader, writer) = lab.pair(lab.subscription().await?).await?;
    let (sent, late) = (series("m", 5), message("late"));
    writer.send_all(&sent).await?;
    let _held = reader.next().await?;
    let (_, _either, _) = try_join!(writer.close(), writer.try_send(&sent[0]), writer.close())?;
    for _ in 0..3 {
        ensure_refused("sending after close", writer.try_send(&late).await?, ErrorKind::Closed)?;
        let batch = writer.try_batch(std::slice::from_ref(&late)).await?.remove(0);
        ensure_refused("sending a batch after close", batch, ErrorKind::Closed)?;
        writer.close().await?;

        reader.close().await?;
        let received = lab.call("receiving after close", reader.subscriber.receive()).await?;
        ensure!(received.is_none(), "receiving after close gave {received:?}");
        let received = lab.call("receiving a batch after close", reader.subscriber.receive_batch(5)).await?;
        ensure!(received.is_none(), "receiving a batch after close gave {received:?}");
    }
    Ok(())
}

async fn b42_close_ends_with_full_buffers(lab: Lab) -> Step {
    let (mut full, writer) = lab.pair(lab.subscription().await?.max_unsettled(4)).await?;
    let mut unread = lab.reader(lab.subscription_named("unread").await?).await?;
    let idle = lab.beside("-idle");
    let mut waiting = idle.reader(idle.subscription().await?).await?;
    writer.send_all(&series("backlog", 2500)).await?;
    let _held = [full.next().await?, full.next().await?, full.next().await?, full.next().await?];
    try_join!(full.ensure_held_back("4 of at most 4 were unsettled"), waiting.ensure_held_back("none was sent"))?;
    try_join!(full.close(), unread.close(), waiting.close(), writer.close()).map(drop)
}

async fn b43_receive_is_cancel_safe(lab: Lab) -> Step {
    let (mut reader, writer) = lab.pair(lab.subscription().await?).await?;
    let sent = series("m", 400);
    let trickle = async {
        for few in sent.chunks(8) {
            writer.send_all(few).await?;
            sleep(Duration::from_millis(1)).await;
        }
        Ok(())
    };
    let mut arrived = Vec::new();
    let read = async {
        while arrived.len() < sent.len() {
            for delivery in receive_impatiently(&lab, &mut reader, arrived.len() % 3 == 0).await? {
                ensure!(delivery.attempt() == 1, "{:?} first arrived as attempt {}", delivery.id(), delivery.attempt());
                arrived.push(delivery.record().clone());
                reader.commit(delivery).await?;
            }
        }
        Ok(())
    };
    if let Err(stop) = try_join!(trickle, read) {
        let missing = sent.iter().map(PubSubMessage::id).filter(|&id| ids(&arrived).all(|arrived| arrived != id));
        return Err(stop.noting(format!("{} had not arrived", list(missing))));
    }
    ensure_exactly(&sent, &arrived)?;
    if lab.has(Capability::KeyOrder) { ensure_key_order(&sent, &arrived) } else { Ok(()) }
}

/// Drops one receive after another, at first after a few polls and then after ever longer times.
async fn receive_impatiently(lab: &Lab, reader: &mut Reader, in_batch: bool) -> Step<Vec<Delivery>> {
    async fn receive(reader: &mut Reader, in_batch: bool) -> Result<Option<Vec<Delivery>>> {
        match in_batch {
            true => Ok(reader.subscriber.receive_batch(3).await?.map(Vec::from_iter)),
            false => Ok(reader.subscriber.receive().await?.map(|delivery| vec![delivery])),
        }
    }

    for attempt in 0..60 {
        if let Some(received) = poll_then_drop(1 + attempt / 20, receive(reader, in_batch)).await {
            return still_open(received?);
        }
    }
    let mut wait = Duration::from_millis(1);
    while wait < lab.patience() {
        if let Ok(received) = timeout(wait, receive(reader, in_batch)).await {
            return still_open(received?);
        }
        wait *= 2;
    }
    broken!("nothing more arrived in {:?}", lab.patience())
}

async fn poll_then_drop<T>(polls: usize, future: impl Future<Output = T>) -> Option<T> {
    let mut future = pin!(future);
    for _ in 0..polls {
        if let Some(output) = poll_immediate(&mut future).await {
            return Some(output);
        }
        yield_now().await;
    }
    None
}

async fn b44_cancelled_send_is_all_or_none(lab: Lab) -> Step {
    let (mut reader, writer) = lab.pair(lab.subscription().await?).await?;
    let size = lab.pubsub.capabilities().max_message_size().map_or(usize::MAX, |limit| limit / 2).min(32 << 10);
    let cancelled = bulky("cancelled", 60, size);
    let mut certain = series("afterwards", 3);
    for (number, message) in cancelled.iter().enumerate() {
        if let Some(Ok(_)) = poll_then_drop(number % 6, writer.publisher.send(message.clone())).await {
            certain.push(message.clone());
        }
    }
    writer.send_all(&certain[..3]).await?;
    let arrived = reader.drain(&certain).await?;
    let mut possible = [&certain[..3], &cancelled].concat();
    possible.retain(|message| ids(&arrived).any(|id| id == message.id()));
    ensure_exactly(&possible, &arrived)
}

async fn b45_drop_does_not_block(lab: Lab) -> Step {
    async fn use_and_drop(lab: Lab) -> Step {
        let options = lab.subscription().await?;
        let (mut reader, writer) = lab.reconnect().await?.pair(options.clone()).await?;
        let sent = series("m", 5);
        writer.send_all(&sent).await?;
        let held = reader.next().await?;
        ensure_quick_drop(&lab, (reader, writer, held))?;
        if options.group.is_some() {
            lab.reconnect().await?.reader(options).await?.drain(&sent).await?;
        }
        Ok(())
    }

    let Ok(outcome) = spawn_blocking(|| {
        let runtime =
            tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(crate::Error::other)?;
        let outcome = runtime.block_on(use_and_drop(lab));
        runtime.shutdown_background();
        outcome
    })
    .await
    else {
        broken!("it panicked on a runtime with one thread")
    };
    outcome
}

pub(super) fn ensure_quick_drop<T>(lab: &Lab, handles: T) -> Step {
    let start = Instant::now();
    drop(handles);
    ensure!(start.elapsed() < lab.scaled(5000), "dropping blocked its thread for {:?}", start.elapsed());
    Ok(())
}
