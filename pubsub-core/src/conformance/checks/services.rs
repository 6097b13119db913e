//! Clients and servers.

use std::time::{Duration, SystemTime};

use futures::future::try_join_all;
use tokio::time::sleep;

use super::contexts::side;
use super::prelude::*;
use crate::conformance::counter::{Count, Counter, Then};
use crate::{Context, ReplyEvent, Signal};

pub(super) const CHECKS: &[Check] = &[
    check!(one_reply_or_a_failure, "A query ends with its reply, or with the text of its handler's error or panic."),
    check!(replies_come_in_order, "Each client's replies come in order, without repeats, and then COMPLETE."),
    check!(query_goes_to_one_server, "A query goes to one server of the group."),
    check!(slow_reader_slows_only_its_handler, "A handler runs ahead of its reader by its credit, and no further."),
    check!(dropping_replies_kills_the_handler, "Dropping the replies sends KILL, which cancels the handler."),
    check!(late_query_is_not_started, "A query that is past its deadline is not started."),
    check!(query_fails_without_a_server, "A new query fails where no server is alive."),
    check!(silent_client_loses_its_lease, "Work for a client that has gone silent ends with KILL."),
    check!(heartbeats_keep_the_lease, "An idle query outlives the lease, as long as both sides are alive."),
    check!(replay_recovers_a_query, "A query that lost its server starts again on the next, and its client is told."),
    check!(query_fails_if_no_server_returns, "A query whose server stays away ends in an error, not a short stream."),
];

async fn one_reply_or_a_failure(lab: Lab) -> Step {
    let _counter = Counter::start(&lab, lab.service().await?).await?;
    let client = Counter::client(&lab, lab.service().await?).await?;
    client.ask(Count(1, Then::Complete)).await?.expect_all(1).await?;
    for (then, text) in [(Then::Fail, Counter::ERROR), (Then::Panic, Counter::PANIC)] {
        let error = client.ask(Count(0, then)).await?.expect_error(ErrorKind::Failed).await?;
        ensure!(error.to_string().contains(text), "the handler said {text:?}, and the client got: {error}");
    }
    Ok(())
}

async fn replies_come_in_order(lab: Lab) -> Step {
    lab.needs_signals()?;
    let _counter = Counter::start(&lab, lab.service().await?).await?;
    let lab = &lab;
    let one_client = |count| async move {
        let client = Counter::client(lab, lab.service().await?.credit(64, 1 << 20)).await?;
        let (mut long, mut failing) =
            (client.ask(Count(count, Then::Complete)).await?, client.ask(Count(10, Then::Fail)).await?);
        long.expect_all(count).await?;
        failing.expect(0..10).await?;
        failing.expect_error(ErrorKind::Failed).await
    };
    try_join_all([150, 200, 250].map(one_client)).await.map(drop)
}

async fn query_goes_to_one_server(lab: Lab) -> Step {
    const QUERIES: usize = 30;
    if !lab.has(Capability::SingleReply) {
        lab.needs(Capability::Groups).await?;
    }
    let first = Counter::start(&lab, lab.service().await?).await?;
    let second = Counter::start(&lab, lab.service().await?).await?;
    let client = Counter::client(&lab, lab.service().await?).await?;
    for _ in 0..QUERIES {
        client.ask(Count(1, Then::Complete)).await?.expect_all(1).await?;
    }
    // While the group settles, a query may start twice.
    let started = [first.tally().started, second.tally().started];
    ensure!(started[0] + started[1] < QUERIES * 3 / 2, "of {QUERIES} queries, two servers started {started:?}");
    first.shut_down().await?;
    second.shut_down().await
}

async fn slow_reader_slows_only_its_handler(lab: Lab) -> Step {
    lab.needs_signals()?;
    let counter = Counter::start(&lab, lab.service().await?).await?;
    let client = Counter::client(&lab, lab.service().await?.credit(8, 1 << 20)).await?;
    let mut slow = client.ask(Count(40, Then::Complete)).await?;
    counter.wait_until("it has used its credit", |tally| tally.replies >= 8).await?;
    client.ask(Count(30, Then::Complete)).await?.expect_all(30).await?;
    let ahead = counter.tally().replies - 30;
    ensure!(ahead == 8, "with credit for 8 replies and none read, a handler sent {ahead}");
    slow.expect_all(40).await
}

async fn dropping_replies_kills_the_handler(lab: Lab) -> Step {
    lab.needs_signals()?;
    let counter = Counter::start(&lab, lab.service().await?).await?;
    let client = Counter::client(&lab, lab.service().await?).await?;
    let mut replies = client.ask(Count(1, Then::Wait)).await?;
    replies.expect(0..1).await?;
    drop(replies);
    counter.wait_until("KILL has cancelled it", |tally| tally.ended > 0).await
}

async fn late_query_is_not_started(lab: Lab) -> Step {
    let counter = Counter::start(&lab, lab.service().await?).await?;
    let late = Count(1, Then::Complete).by_hand("late").with_deadline(SystemTime::now() - Duration::from_secs(1));
    ensure_ends_with(&lab, &late, Signal::Fail).await?;
    ensure!(counter.tally().started == 0, "the handler of \"late\" was started");
    Ok(())
}

async fn query_fails_without_a_server(lab: Lab) -> Step {
    lab.needs_signals()?;
    let client = Counter::client(&lab, lab.service().await?.accept_timeout(lab.scaled(200))).await?;
    client.ask(Count(1, Then::Complete)).await?.expect_error(ErrorKind::NoServer).await.map(drop)
}

async fn silent_client_loses_its_lease(lab: Lab) -> Step {
    lab.needs_signals()?;
    let counter = Counter::start(&lab, lab.service().await?.lease(lab.scaled(200))).await?;
    // A bare submitter sends no heartbeats.
    ensure_ends_with(&lab, &Count(0, Then::Wait).by_hand("forsaken"), Signal::Kill).await?;
    counter.wait_until("the end of its lease has cancelled it", |tally| tally.ended == tally.started).await
}

/// Submits a query by hand, and waits for the signal that ends it.
async fn ensure_ends_with(lab: &Lab, query: &PubSubMessage, expected: Signal) -> Step {
    let (submissions, mut results) = side(lab, lab.service().await?, Context::QuerySubmission).await?;
    submissions.send(query).await?;
    let end = async {
        loop {
            let result = results.next().await?;
            let signal = result.signal();
            results.commit(result).await?;
            if let Some(end @ (Signal::Complete | Signal::Fail | Signal::Kill)) = signal {
                return Step::Ok(end);
            }
        }
    };
    let end = lab.within(&format!("waiting for {:?} to end with {expected}", query.id()), end).await??;
    ensure!(end == expected, "{:?} ended with {end}, and should with {expected}", query.id());
    Ok(())
}

async fn heartbeats_keep_the_lease(lab: Lab) -> Step {
    with_growing_lease(lab, |lab, lease| async move {
        let counter = Counter::start(&lab, lab.service().await?.lease(lease)).await?;
        let client = Counter::client(&lab, lab.service().await?.lease(lease)).await?;
        let mut replies = client.ask(Count(1, Then::Wait)).await?;
        replies.expect(0..1).await?;
        sleep(lease * 2).await;
        counter.release();
        replies.expect_end().await
    })
    .await
}

async fn replay_recovers_a_query(lab: Lab) -> Step {
    with_growing_lease(lab, |lab, lease| async move {
        let doomed = Counter::start(&lab, lab.service().await?.lease(lease)).await?;
        let client = Counter::client(&lab, lab.service().await?.lease(lease)).await?;
        let query = Count(3, Then::Wait);
        let (mut plain, mut opted_in) = (client.ask(query).await?, client.ask_allowing_restarts(query).await?);
        plain.expect(0..3).await?;
        opted_in.expect(0..3).await?;
        drop(doomed);

        let successor = Counter::start(&lab, lab.service().await?.lease(lease)).await?;
        successor.release();
        let event = opted_in.next().await?;
        ensure!(matches!(event, Ok(Some(ReplyEvent::Restarted))), "in place of the restart its client got {event:?}");
        opted_in.expect_all(3).await?;
        plain.expect_error(ErrorKind::Restarted).await.map(drop)
    })
    .await
}

async fn query_fails_if_no_server_returns(lab: Lab) -> Step {
    with_growing_lease(lab, |lab, lease| async move {
        let doomed = Counter::start(&lab, lab.service().await?.recovery_timeout(lease)).await?;
        let client = Counter::client(&lab, lab.service().await?.recovery_timeout(lease)).await?;
        let mut replies = client.ask(Count(1, Then::Wait)).await?;
        replies.expect(0..1).await?;
        drop(doomed);
        replies.expect_error(ErrorKind::NoServer).await.map(drop)
    })
    .await
}

/// A short lease is quick to test, but a busy machine can miss it. Only a failure with the longest counts.
async fn with_growing_lease<Tried>(lab: Lab, attempt: impl Fn(Lab, Duration) -> Tried) -> Step
where
    Tried: Future<Output = Step>,
{
    lab.needs_signals()?;
    for milliseconds in [300, 2000] {
        if attempt(lab.beside(milliseconds), lab.scaled(milliseconds)).await.is_ok() {
            return Ok(());
        }
    }
    attempt(lab.clone(), lab.scaled(10_000)).await
}
