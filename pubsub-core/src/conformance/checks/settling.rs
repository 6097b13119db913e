//! What committing and failing do.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::prelude::*;
use crate::{BackOff, Record};

pub(super) const CHECKS: &[Check] = &[
    check!(b09_committed_message_stays_away, "A committed message does not come back, nor when its group reopens."),
    check!(b10_failed_message_comes_back, "A failed message comes back each time, the same but for its attempt."),
    check!(b11_retry_waits_its_delay, "A failed message waits for the delay asked for, or else the back-off."),
    check!(b12_commits_in_any_order, "Committing a later message does not commit an earlier one."),
    check!(b13_neighbours_are_left_alone, "Settling a message does nothing to those that were sent with it."),
    check!(b14_dropped_delivery_comes_back, "A delivery or batch that is dropped, however that happens, comes back."),
    check!(b15_twins_are_settled_apart, "Settling a message does nothing to another with the same id."),
    check!(b16_lost_commit_is_reported, "A commit that can no longer be stored gives an error."),
    check!(b17_held_message_is_not_repeated, "A message in a subscriber's hands is not delivered again meanwhile."),
    check!(b18_dead_letter_after_last_attempt, "After its last attempt a message is a dead letter, and is committed."),
    check!(b18_dead_letter_survives_close, "A message is stored as a dead letter before it is committed."),
];

async fn b09_committed_message_stays_away(lab: Lab) -> Step {
    let options = lab.subscription().await?;
    let (mut reader, writer) = lab.pair(options.clone()).await?;
    let sent = series("committed", 5);
    writer.send_all(&sent).await?;
    reader.drain_exactly(&sent).await?;
    reader.ensure_no_more(&writer).await?;
    reader.close().await?;
    lab.reconnect().await?.reader(options).await?.ensure_no_more(&writer).await
}

async fn b10_failed_message_comes_back(lab: Lab) -> Step {
    for options in lab.subscriptions("readers").await? {
        let (mut reader, writer) = lab.pair(options).await?;
        let sent = message("failing").with_sequence(7).with_header("kept", "yes");
        writer.send(&sent).await?;
        let mut delivery = reader.expect(&sent).await?;
        let first = delivery.record().clone().with_attempt(1);
        for attempt in 1..=4 {
            let (expected, got) = (first.clone().with_attempt(attempt), delivery.record());
            ensure!(*got == expected, "attempt {attempt} should be {expected:?}, and was {got:?}");
            reader.fail(delivery).await?;
            delivery = reader.expect(&sent).await?;
        }
        reader.commit(delivery).await?;
        reader.ensure_no_more(&writer).await?;
        reader.close().await?;
    }
    Ok(())
}

async fn b11_retry_waits_its_delay(lab: Lab) -> Step {
    let back_off = BackOff::new(Duration::from_millis(40), Duration::from_millis(80));
    let (mut reader, writer) = lab.pair(lab.subscription().await?.back_off(back_off)).await?;
    let sent = message("failing");
    writer.send(&sent).await?;
    let mut delivery = reader.expect(&sent).await?;
    for (attempt, asked) in (1..).zip([None, None, None, Some(Duration::from_millis(300))]) {
        let start = Instant::now();
        match asked {
            Some(delay) => lab.call("failing with a delay", delivery.fail_after(delay)).await?,
            None => reader.fail(delivery).await?,
        }
        delivery = reader.expect(&sent).await?;
        let (waited, delay) = (start.elapsed(), asked.unwrap_or(back_off.delay(attempt)));
        // A broker's clock may be coarser than ours.
        ensure!(waited >= delay * 9 / 10, "after attempt {attempt}, \"failing\" waited {waited:?} and not {delay:?}");
    }
    reader.commit(delivery).await
}

async fn b12_commits_in_any_order(lab: Lab) -> Step {
    let options = lab.group("readers").await?;
    let (mut reader, writer) = lab.pair(options.clone()).await?;
    let sent = [message("unsettled"), message("committed")];
    for message in &sent {
        writer.send(message).await?;
    }
    let mut held = reader.hold(&sent).await?;
    reader.commit(held.remove(1)).await?;
    reader.close().await?;
    drop(held);
    lab.reader(options).await?.drain(&sent[..1]).await.map(drop)
}

async fn b13_neighbours_are_left_alone(lab: Lab) -> Step {
    let options = lab.group("readers").await?;
    let (mut reader, writer) = lab.pair(options.clone()).await?;
    let sent = ["committed-0", "held-1", "failed-2", "committed-3", "held-4"].map(message);
    writer.send_all(&sent).await?;
    let mut held = reader.hold(&sent).await?;
    reader.commit(held.remove(3)).await?;
    reader.fail(held.remove(2)).await?;
    reader.commit(held.remove(0)).await?;
    reader.drain_exactly(&sent[2..3]).await?;
    reader.ensure_no_more(&writer).await?;
    reader.close().await?;
    drop(held);
    lab.reader(options).await?.drain(&[sent[1].clone(), sent[4].clone()]).await.map(drop)
}

async fn b14_dropped_delivery_comes_back(lab: Lab) -> Step {
    let (mut reader, writer) = lab.pair(lab.subscription().await?).await?;
    let sent = message("dropped");
    writer.send(&sent).await?;
    drop(reader.expect(&sent).await?);

    let delivery = reader.expect(&sent).await.map_err(|stop| stop.noting("it had been dropped"))?;
    let panicking = tokio::spawn(async move {
        let _held = delivery;
        std::panic::resume_unwind(Box::new("a panic that prints nothing"))
    });
    let _: Result<(), _> = panicking.await;

    let delivery = reader.expect(&sent).await.map_err(|stop| stop.noting("its task had panicked"))?;
    tokio::spawn(async move {
        let _held = delivery;
        std::future::pending::<()>().await;
    })
    .abort();

    while reader.next_batch(10).await.map_err(|stop| stop.noting("its task had been cancelled"))?.is_empty() {}
    reader.drain_exactly(&[sent]).await.map(drop).map_err(|stop| stop.noting("its batch had been dropped"))
}

/// Settling twice is ruled out by the types, as `commit` and `fail` consume the delivery.
async fn b15_twins_are_settled_apart(lab: Lab) -> Step {
    let (mut reader, writer) = lab.pair(lab.subscription().await?).await?;
    writer.send_all(&["one", "other"].map(|content| message("twin").with_content(content))).await?;
    let both = "two messages were sent with the id \"twin\"";
    let first = reader.next().await?;
    let second = reader.next().await.map_err(|stop| stop.noting(both))?;
    ensure!(first.content() != second.content(), "{both}, and {:?} arrived twice", first.content());
    let failed = first.message().clone();
    reader.commit(second).await?;
    reader.fail(first).await?;
    reader.drain_exactly(&[failed]).await?;
    reader.ensure_no_more(&writer).await
}

async fn b16_lost_commit_is_reported(lab: Lab) -> Step {
    let options = lab.group("readers").await?;
    let (mut reader, writer) = lab.pair(options.clone()).await?;
    let sent = message("late");
    writer.send(&sent).await?;
    let delivery = reader.expect(&sent).await?;
    reader.close().await?;
    let committed = lab.within("committing after close", delivery.commit()).await?;
    let mut reader = lab.reader(options).await?;
    match committed {
        Ok(()) => reader.ensure_no_more(&writer).await.map_err(|stop| stop.noting("its commit after close succeeded")),
        Err(_) => reader.drain(&[sent]).await.map(drop),
    }
}

async fn b17_held_message_is_not_repeated(lab: Lab) -> Step {
    let (mut reader, writer) = lab.pair(lab.subscription().await?).await?;
    let sent = message("held");
    writer.send(&sent).await?;
    // A deadline that ran from publishing would be used up here.
    sleep(lab.scaled(300)).await;
    let delivery = reader.expect(&sent).await?;
    reader.ensure_held_back("it was still held").await?;
    reader.ensure_no_more(&writer).await?;
    reader.commit(delivery).await?;
    reader.ensure_no_more(&writer).await
}

async fn b18_dead_letter_after_last_attempt(lab: Lab) -> Step {
    lab.needs(Capability::DeadLetters).await?;
    let dead = lab.beside("-dead");
    let (mut dead_reader, dead_writer) = dead.pair(dead.subscription().await?).await?;
    let options = lab.subscription().await?.dead_letter(&dead.topic, 3);
    let (mut reader, writer) = lab.pair(options.clone()).await?;
    let sent = message("poison").with_header("kept", "yes");
    writer.send(&sent).await?;
    for attempt in 1..=3 {
        let delivery = reader.expect(&sent).await?;
        ensure!(delivery.attempt() == attempt, "attempt {attempt} of \"poison\" counted as {}", delivery.attempt());
        dead_reader.ensure_no_more(&dead_writer).await.map_err(|stop| stop.noting("it had attempts left"))?;
        reader.fail(delivery).await?;
    }
    let letters =
        dead_reader.drain(std::slice::from_ref(&sent)).await.map_err(|stop| stop.noting("as a dead letter"))?;
    let is_whole = |letter: &Record| {
        (letter.content(), letter.key(), letter.header("kept")) == (sent.content(), sent.key(), sent.header("kept"))
    };
    ensure!(letters.iter().all(is_whole), "the dead letter of {sent:?} is {letters:?}");
    reader.ensure_no_more(&writer).await?;
    reader.close().await?;
    lab.reader(options).await?.ensure_no_more(&writer).await
}

async fn b18_dead_letter_survives_close(lab: Lab) -> Step {
    lab.needs(Capability::DeadLetters).await?;
    let (options, dead) = (lab.group("readers").await?, lab.beside("-dead"));
    let mut dead_reader = dead.reader(dead.subscription().await?).await?;
    let (mut reader, writer) = lab.pair(options.clone().dead_letter(&dead.topic, 1)).await?;
    let sent = message("poison");
    writer.send(&sent).await?;
    // Dropping does not wait for the dead letter, so closing races with it.
    drop(reader.expect(&sent).await?);
    reader.close().await?;
    let mut reader = lab.reader(options).await?;
    let either = tokio::select! {
        again = reader.next() => again,
        letter = dead_reader.next() => letter,
    };
    either.map(drop).map_err(|stop| stop.noting("\"poison\" is neither in its topic nor a dead letter"))
}
