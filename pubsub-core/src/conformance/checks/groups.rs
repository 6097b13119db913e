//! Who gets what: groups and broadcasts.

use tokio::time::Instant;
use tokio::try_join;

use super::prelude::*;
use crate::Record;
use crate::conformance::team::FAIL;

pub(super) const CHECKS: &[Check] = &[
    check!(b24_members_share_the_messages, "The members of a group get every message between them, and each some."),
    check!(b25_groups_are_independent, "Each group gets every message, whatever another commits or fails."),
    check!(b26_broadcasts_are_independent, "Each broadcast subscriber gets every message, whatever the others do."),
    check!(b27_stalled_reader_holds_up_nobody, "A stalled or dead subscriber holds up no other, and no other topic."),
    check!(b28_members_come_and_go, "Members that join and leave under load lose nothing, not even mid-retry."),
    check!(b29_stale_commit_moves_nothing, "Committing what has since gone to another member does not settle it."),
    check!(b30_closing_hands_over_at_once, "A member that closes hands over its share without a liveness timeout."),
    check!(b31_broadcast_leaves_nothing, "A closed broadcast subscriber leaves no group, cursor or backlog."),
];

async fn b24_members_share_the_messages(lab: Lab) -> Step {
    let team = Team::start(&lab, lab.group("readers").await?, 2).await?;
    let writer = lab.writer().await?;
    team.wait_until_shared(&writer).await?;
    let sent = spread("shared", 200, 64);
    writer.send_all(&sent).await?;
    team.wait_for(&sent).await?;
    let mut arrived = team.finish().await?;
    arrived.retain(|record| record.id().starts_with("shared"));
    // The last step of sharing out may repeat some, but members that each got everything do not share.
    let count = arrived.len();
    ensure!(count < sent.len() * 3 / 2, "two members got {count} deliveries of {} messages", sent.len());
    Ok(())
}

async fn b25_groups_are_independent(lab: Lab) -> Step {
    ensure_independent(&lab, [lab.group("committing").await?, lab.group("failing").await?, lab.group("last").await?])
        .await
}

async fn b26_broadcasts_are_independent(lab: Lab) -> Step {
    let options = lab.broadcast().await?;
    ensure_independent(&lab, [options.clone(), options.clone(), options]).await
}

async fn ensure_independent(lab: &Lab, [first, second, third]: [crate::SubscribeOptions; 3]) -> Step {
    let (mut committing, mut failing, mut last) = try_join!(lab.reader(first), lab.reader(second), lab.reader(third))?;
    let writer = lab.writer().await?;
    let sent = spread("m", 40, 8);
    writer.send_all(&sent).await?;

    let held = failing.hold(&sent).await?;
    committing.drain_exactly(&sent).await?;
    for delivery in held {
        failing.fail(delivery).await?;
    }
    failing.drain_exactly(&sent).await?;
    failing.close().await?;
    last.drain_exactly(&sent).await?;
    committing.ensure_no_more(&writer).await.map_err(|stop| stop.noting("another subscriber had failed them"))
}

async fn b27_stalled_reader_holds_up_nobody(lab: Lab) -> Step {
    let mut stalled = Vec::new();
    for options in lab.subscriptions("stalled").await? {
        stalled.push(lab.reader(options.max_unsettled(1)).await?);
    }
    for options in lab.subscriptions("dead").await? {
        drop(lab.reader(options).await?);
    }
    let sent = spread("m", 1500, 8);
    for (lab, name) in [(lab.clone(), "same-topic"), (lab.beside("-other"), "other-topic")] {
        let (mut teams, writer) = (Vec::new(), lab.writer().await?);
        for options in lab.subscriptions(name).await? {
            teams.push(Team::start(&lab, options, 1).await?);
        }
        writer.send_all(&sent).await?;
        for team in teams {
            team.wait_for(&sent).await?;
            team.finish().await?;
        }
    }
    Ok(())
}

async fn b28_members_come_and_go(lab: Lab) -> Step {
    let mut sent = spread("m", 900, 12);
    for message in sent.iter_mut().step_by(25) {
        *message = message.clone().with_header(FAIL, "");
    }
    churn(&lab, &sent).await.map(drop)
}

/// Sends to a group whose members change all the while, and gives what they got once they have it all.
pub(super) async fn churn(lab: &Lab, sent: &[PubSubMessage]) -> Step<Vec<Record>> {
    let mut team = Team::start(lab, lab.group("readers").await?.max_unsettled(64), 1).await?;
    let writer = lab.writer().await?;
    for (round, some) in sent.chunks(sent.len().div_ceil(4)).enumerate() {
        let (before, during) = some.split_at(some.len() / 2);
        writer.send_all(before).await?;
        team.wait_for(&before[1..2]).await?;
        let change = async { if round % 2 == 0 { team.join().await } else { team.leave().await } };
        try_join!(change, writer.send_all(during))?;
    }
    team.wait_for(sent).await?;
    team.finish().await
}

async fn b29_stale_commit_moves_nothing(lab: Lab) -> Step {
    let options = lab.group("readers").await?;
    let (mut former, writer) = lab.pair(options.clone()).await?;
    let sent = series("moved", 3);
    writer.send_all(&sent).await?;
    let stale = former.hold(&sent).await?;
    former.close().await?;

    let mut current = lab.reconnect().await?.reader(options.clone()).await?;
    let held = current.hold(&sent).await?;
    for delivery in stale {
        let _either = lab.within("committing what has moved", delivery.commit()).await?;
    }
    current.close().await?;
    drop(held);
    let again = lab.reader(options).await?.drain(&sent).await;
    again.map(drop).map_err(|stop| stop.noting("only a member that no longer had them had committed them"))
}

async fn b30_closing_hands_over_at_once(lab: Lab) -> Step {
    let options = lab.group("readers").await?;
    let (mut leaving, writer) = lab.pair(options.clone()).await?;
    let sent = spread("m", 16, 16);
    writer.send_all(&sent).await?;
    let _held = leaving.hold(&sent).await?;
    let staying = Team::start(&lab, options, 1).await?;

    leaving.close().await?;
    let closed = Instant::now();
    staying.wait_for(&sent).await?;
    let (waited, limit) = (closed.elapsed(), lab.scaled(8000));
    ensure!(waited < limit, "the other member had the messages after {waited:?}, and should within {limit:?}");
    staying.finish().await.map(drop)
}

async fn b31_broadcast_leaves_nothing(lab: Lab) -> Step {
    let options = lab.broadcast().await?;
    let (mut reader, writer) = lab.pair(options.clone()).await?;
    let sent = message("unsettled");
    writer.send(&sent).await?;
    let _held = reader.expect(&sent).await?;
    reader.close().await?;
    writer.send_all(&series("backlog", 5)).await?;

    let mut reader = lab.reader(options).await?;
    reader.ensure_no_more(&writer).await.map_err(|stop| stop.noting("they were from before it subscribed"))?;
    reader.close().await?;
    lab.eventually(|| async {
        let left = lab.hook("listing leftovers", lab.harness.leftovers(&lab.topic)).await?;
        ensure!(left.is_empty(), "the broker still has {left:?}");
        Ok(())
    })
    .await
}
