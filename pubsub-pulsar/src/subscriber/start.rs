//! Where a subscription starts.

use std::time::SystemTime;

use pubsub_core::{Error, Position, Result, Start};
use pulsar::proto::command_ack::AckType;

use crate::client::{Client, Consumer, Notice, Partition, Refusal, Subscription};
use crate::wire::{Span, ids};

/// Where reading had got to, and where it goes on.
pub(super) type Gap = (Position, Position);

/// The position that `start` now stands for in a partition.
pub(super) async fn resolve(client: &Client, partition: &Partition, start: &Start) -> Result<Position> {
    let origin = ids::origin(partition.index);
    match start {
        Start::Earliest => Ok(origin),
        Start::Latest => Ok(client.persist(|| Consumer::glance(client, partition, None)).await?.start()),
        Start::Time(time) => client.persist(|| find_time(client, partition, *time)).await,
        Start::Positions(_) => Ok(start.position_in(partition.index).unwrap_or(origin)),
    }
}

async fn find_time(client: &Client, partition: &Partition, time: SystemTime) -> Result<Position> {
    let name = Consumer::visitor_name();
    let visit = Subscription::Passing { name: &name, from: Some(ids::origin(partition.index)) };
    Consumer::open(client, partition, visit).await?.0.seek(time).await?;
    // The broker keeps the cursor for a consumer that comes back under the same name.
    let (consumer, _) = client.persist(|| Consumer::open(client, partition, visit)).await?;
    let bounds = consumer.bounds().await;
    consumer.close().await;
    Ok(bounds?.start())
}

/// The gap after `from`, if its ledger is gone. Pulsar cannot say whether that had any message past `from`.
pub(super) async fn find_gap(client: &Client, partition: &Partition, from: Position) -> Result<Option<Gap>> {
    if ids::is_origin(from) {
        return Ok(None);
    }
    let bounds = Consumer::glance(client, partition, Some(ids::origin(partition.index))).await?;
    let oldest = bounds.acknowledged;
    Ok((ids::ledger(oldest) > ids::ledger(from)).then_some((from, oldest)))
}

/// Creates a group that is to start at a time or position, unless it exists. Pulsar itself offers only the two ends.
pub(super) async fn found_group(
    client: &Client,
    partition: &Partition,
    group: &str,
    start: &Start,
) -> Result<Option<Gap>> {
    if matches!(start, Start::Earliest | Start::Latest) {
        return Ok(None);
    }
    // A broker deletes the cursor that `group_exists` leaves a moment later, by name. If two clients asked at once,
    // one deletion could hit the new group. So they take turns, by an exclusive subscription that goes when dropped.
    let turn = Subscription::Passing { name: &format!("{group}:founding"), from: None };
    let _turn = client.persist(|| Consumer::open(client, partition, turn)).await?;
    let mut gap = None;
    // Asking again at the end also shows that the cursor is the group's own, and not one left by the first asking.
    for _ in 0..3 {
        if client.persist(|| group_exists(client, partition, group)).await? {
            return Ok(gap);
        }
        let position = resolve(client, partition, start).await?;
        gap = client.persist(|| find_gap(client, partition, position)).await?;
        client.persist(|| create_group(client, partition, group, position)).await?;
    }
    Err(Error::other(format!("Pulsar did not keep the new group {group:?} on {partition}")))
}

/// The binary protocol has no such question, but a broker refuses a passing consumer the name of a group.
async fn group_exists(client: &Client, partition: &Partition, group: &str) -> Result<bool> {
    match Consumer::open(client, partition, Subscription::Passing { name: group, from: None }).await {
        Ok((consumer, _)) => {
            consumer.close().await;
            Ok(false)
        }
        Err(error) if Refusal::behind(&error).is_some_and(Refusal::is_name_of_group) => Ok(true),
        Err(error) => Err(error),
    }
}

/// Creates the group at the oldest message and moves it forward, so a crash half way repeats and never skips.
async fn create_group(client: &Client, partition: &Partition, group: &str, position: Position) -> Result<()> {
    let (founder, _) = Consumer::open(client, partition, Subscription::Founder { group }).await?;
    let bounds = founder.bounds().await?;
    let position = position.min(bounds.end);
    founder.skip_to_entry(position, &bounds).await?;
    let start_of_entry = ids::start_of_entry(position);
    if position > start_of_entry
        && start_of_entry >= bounds.acknowledged
        && let Some(ack) = span_at(client, partition, position).await?.ack_before(position)
    {
        founder.acknowledge(AckType::Individual, vec![ack]).await?;
    }
    founder.close().await;
    Ok(())
}

/// The span of the first entry from the one that holds `position` on. There must be one.
async fn span_at(client: &Client, partition: &Partition, position: Position) -> Result<Span> {
    let (visitor, mut notices) = Consumer::visit(client, partition, Some(position)).await?;
    visitor.permit(1);
    loop {
        match notices.next().await {
            Notice::Entry(entry) => return Ok(entry.span(partition.index)),
            Notice::Lost(error) => return Err(error),
            Notice::Active(_) | Notice::Receipt(..) => {}
        }
    }
}
