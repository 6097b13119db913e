//! Moving a group forward without reading, and deleting it.

use futures::future::try_join_all;
use pubsub_core::backend::{check_group, check_partitions};
use pubsub_core::{ErrorKind, Position, Result};

use crate::client::{Client, Consumer, Partition, Subscription, Topic};

/// The entry that has a position in it stays unacknowledged, even if all its messages are before the position. That
/// keeps its ledger, without which a start at the position would look like a gap.
pub(crate) async fn hold(client: &Client, topic: &str, group: &str, positions: &[Position]) -> Result<()> {
    check_group(group)?;
    let topic = Topic::find(client, topic, true).await?;
    check_partitions(&topic.name, positions.iter().map(|position| position.partition()), topic.count())?;
    on_each_partition(client, &topic, |partition| async move {
        let (founder, _) = Consumer::open(client, &partition, Subscription::Founder { group }).await?;
        if let Some(&position) = positions.iter().filter(|position| position.partition() == partition.index).min() {
            founder.skip_to_entry(position, &founder.bounds().await?).await?;
        }
        founder.close().await;
        Ok(())
    })
    .await
}

/// Only a member can delete a group, so one that is missing is made first.
pub(crate) async fn release(client: &Client, topic: &str, group: &str) -> Result<()> {
    check_group(group)?;
    let released = async {
        on_each_partition(client, &Topic::find(client, topic, false).await?, |partition| async move {
            Consumer::open(client, &partition, Subscription::Founder { group }).await?.0.unsubscribe().await
        })
        .await
    };
    released.await.or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

async fn on_each_partition<F: Future<Output = Result<()>>>(
    client: &Client,
    topic: &Topic,
    attempt: impl Fn(Partition) -> F,
) -> Result<()> {
    let partitions: Vec<_> = topic.partitions().collect();
    try_join_all(partitions.iter().map(|partition| client.persist(|| attempt(partition.clone())))).await.map(drop)
}
