//! Crashes, lasting failures and leaks.

use std::sync::atomic::{AtomicUsize, Ordering};

use futures::future::try_join_all;
use tokio::time::{Instant, sleep, timeout};
use tokio::try_join;

use super::lifecycle::ensure_quick_drop;
use super::prelude::*;
use crate::conformance::reader::still_open;
use crate::conformance::writer::Writer;

pub(super) const CHECKS: &[Check] = &[
    check!(b42_close_ends_with_the_broker_down, "With the broker down, closing ends, and reports commits it lost.")
        .alone(),
    check!(b45_cycles_leak_nothing, "Opening and closing leaves no task, thread or socket behind.").alone(),
    check!(b57_both_sides_resume_after_a_crash, "After a crash under load all goes on unaided, with nothing lost.")
        .alone(),
    check!(
        b58_send_fails_with_the_broker_down,
        "With the broker down a send fails, and says if it may have been sent."
    )
    .alone(),
    check!(b59_messages_outlive_connections, "Messages and a group's place outlive every connection."),
    check!(b59_messages_outlive_a_crash, "Confirmed and unsettled messages outlive a crash of the broker.").alone(),
    check!(b60_lasting_failure_is_an_error, "A lasting failure is an error, and never a silent end or loss.").alone(),
];

async fn b42_close_ends_with_the_broker_down(lab: Lab) -> Step {
    let options = lab.group("readers").await?;
    let (mut reader, writer) = lab.reconnect().await?.pair(options.clone()).await?;
    let abandoned = lab.reconnect().await?.pair(lab.group("abandoned").await?).await?;
    let sent = message("committed-while-down");
    writer.send(&sent).await?;
    let delivery = reader.expect(&sent).await?;

    lab.crash().await?;
    ensure_quick_drop(&lab, abandoned)?;
    let committed = lab.within("committing with the broker down", delivery.commit()).await?;
    let (closed, _either) = try_join!(
        lab.within("closing a subscriber with the broker down", reader.subscriber.close()),
        lab.within("closing a publisher with the broker down", writer.publisher.close()),
    )?;
    ensure!(committed.and(closed).is_err(), "{:?} was committed and its subscriber closed with no error", sent.id());
    Ok(())
}

async fn b45_cycles_leak_nothing(lab: Lab) -> Step {
    const CYCLES: usize = 12;
    let lab = &lab;
    let cycle = |number: usize| async move {
        for options in lab.subscriptions("readers").await? {
            let (mut reader, writer) = lab.pair(options).await?;
            reader.rest(&writer).await?;
            if number.is_multiple_of(2) {
                try_join!(reader.close(), writer.close())?;
            }
        }
        Step::Ok(())
    };
    // Pools and caches fill up first.
    cycle(0).await?;
    cycle(1).await?;
    let before = resources();
    for number in 0..CYCLES {
        cycle(number).await?;
    }
    lab.eventually(|| async {
        for ((what, before), (_, now)) in before.into_iter().zip(resources()) {
            ensure!(now < before + CYCLES / 2, "{CYCLES} cycles took the number of {what} from {before} to {now}");
        }
        Ok(())
    })
    .await
}

/// Threads and files are counted where the system lists them, as Linux does.
fn resources() -> [(&'static str, usize); 3] {
    let entries = |directory| std::fs::read_dir(directory).map_or(0, Iterator::count);
    [
        ("tasks", tokio::runtime::Handle::current().metrics().num_alive_tasks()),
        ("threads", entries("/proc/self/task")),
        ("open files and sockets", entries("/proc/self/fd")),
    ]
}

async fn b57_both_sides_resume_after_a_crash(lab: Lab) -> Step {
    let mut teams = Vec::new();
    for options in lab.subscriptions("readers").await? {
        teams.push(Team::start_hardy(&lab, options).await?);
    }
    let writer = lab.writer().await?;
    let numbered = |key: usize, number: usize| message(&format!("key-{key}-{number}")).with_key(format!("key-{key}"));
    let left_to_send = AtomicUsize::new(usize::MAX);
    let (lab, writer, left_to_send) = (&lab, &writer, &left_to_send);
    let send_one_key = |key| async move {
        let mut sent = Vec::new();
        while left_to_send.try_update(Ordering::SeqCst, Ordering::SeqCst, |left| left.checked_sub(1)).is_ok() {
            let message = numbered(key, sent.len());
            send_until_confirmed(lab, writer, &message).await?;
            sent.push(message);
            sleep(lab.scaled(1)).await;
        }
        Step::Ok(sent)
    };
    let crash = async {
        for team in &teams {
            team.wait_for(&[numbered(0, 20)]).await?;
        }
        lab.crash().await?;
        lab.restart().await?;
        left_to_send.store(100, Ordering::SeqCst);
        Ok(())
    };
    let sent = try_join!(try_join_all((0..4).map(send_one_key)), crash)?.0.concat();

    for (team, who) in teams.into_iter().zip(["the first subscriber", "the broadcast subscriber"]) {
        team.wait_for(&sent).await.map_err(|stop| stop.noting(format!("that was {who}")))?;
        let arrived = team.finish().await?;
        if lab.has(Capability::KeyOrder) {
            ensure_key_order(&sent, &arrived)?;
        }
    }
    Ok(())
}

async fn send_until_confirmed(lab: &Lab, writer: &Writer, message: &PubSubMessage) -> Step {
    let deadline = Instant::now() + lab.patience() * 3;
    while let Err(error) = writer.try_send(message).await? {
        ensure!(error.is_retryable(), "{:?} failed with an error that is not to be retried: {error:?}", message.id());
        ensure!(Instant::now() < deadline, "the publisher never recovered: {:?} fails with {error:?}", message.id());
        sleep(lab.scaled(20)).await;
    }
    Ok(())
}

async fn b58_send_fails_with_the_broker_down(lab: Lab) -> Step {
    let team = Team::start_hardy(&lab, lab.subscription().await?).await?;
    let writer = lab.writer().await?;
    let (before, down, after) = (message("before"), message("while-down"), message("after"));
    writer.send(&before).await?;
    team.wait_for(&[before]).await?;

    lab.crash().await?;
    let Err(error) = writer.try_send(&down).await? else { broken!("\"while-down\" was confirmed by a dead broker") };
    ensure!(error.is_retryable(), "\"while-down\" failed with an error that is not to be retried: {error:?}");
    lab.restart().await?;

    send_until_confirmed(&lab, &writer, &after).await?;
    team.wait_for(&[after]).await?;
    let has_arrived = ids(&team.finish().await?).any(|id| id == down.id());
    ensure!(error.may_have_been_sent() || !has_arrived, "\"while-down\" arrived, after failing with: {error:?}");
    Ok(())
}

async fn b59_messages_outlive_connections(lab: Lab) -> Step {
    ensure_outlive(lab, false).await
}

async fn b59_messages_outlive_a_crash(lab: Lab) -> Step {
    ensure_outlive(lab, true).await
}

async fn ensure_outlive(lab: Lab, crash: bool) -> Step {
    lab.needs(Capability::Durable).await?;
    let options = lab.group("readers").await?;
    let (mut reader, writer) = lab.reconnect().await?.pair(options.clone()).await?;
    let (committed, unsettled, unread) = (spread("done", 8, 8), spread("unsettled", 8, 8), spread("unread", 100, 8));
    writer.send_all(&committed).await?;
    reader.drain_exactly(&committed).await?;
    writer.send_all(&unsettled).await?;
    let held = reader.hold(&unsettled).await?;
    writer.send_all(&unread).await?;
    if crash {
        lab.crash().await?;
    }
    drop((reader, writer, held));
    lab.restart().await?;

    // A group that was forgotten would start at the end, and get nothing.
    let start = if lab.has(Capability::StartLatest) { crate::Start::Latest } else { crate::Start::Earliest };
    let team = Team::start_hardy(&lab, options.start(start)).await?;
    team.wait_for(&[unsettled, unread].concat()).await?;
    team.finish().await.map(drop)
}

async fn b60_lasting_failure_is_an_error(lab: Lab) -> Step {
    let (mut reader, writer) = lab.pair(lab.subscription().await?).await?;
    reader.ensure_no_more(&writer).await?;
    lab.hook("breaking the topic", lab.harness.break_topic(&lab.topic)).await?;

    // A broker may mend the topic by creating it again, but then what it confirms must arrive.
    let is_confirmed = writer.try_send(&message("afterwards")).await?.is_ok();
    let wait = if is_confirmed { lab.patience() } else { lab.scaled(500) };
    match timeout(wait, reader.subscriber.receive()).await {
        Ok(Ok(received)) => still_open(received).map(drop),
        Err(_) if is_confirmed => {
            broken!("\"afterwards\" was confirmed, and the subscriber got neither it nor an error")
        }
        Ok(Err(_)) | Err(_) => Ok(()),
    }
}
