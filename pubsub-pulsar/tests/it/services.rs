//! What a service does with Pulsar's partitions.

use std::time::Duration;

use anyhow::Result;
use pubsub_core::{Bus, PubSub, Responder, Start, SubscribeOptions};

use crate::broker;
use crate::sandbox::{Sandbox, catch_up, within};

async fn count(up_to: u32, responder: Responder<u32>) -> pubsub_core::Result<()> {
    for n in 0..up_to {
        responder.send(&n).await?;
    }
    Ok(())
}

#[tokio::test]
async fn a_sharded_submitter_s_replies_go_to_its_partition_alone() -> Result<()> {
    let pulsar = Sandbox::new().await?.connect(&broker::partitions(3)).await?;
    let service = Bus::new(pulsar.clone()).service("count").topics("queries", "results");
    let service = service.accept_timeout(Duration::from_secs(60));
    let server = service.serve(count).start().await?;
    for shard in [0, 2] {
        let client = service.clone().shard(shard).client::<u32, u32>().await?;
        let mut replies = client.request(&(shard + 1)).await?;
        let mut seen = Vec::new();
        while let Some(n) = within(replies.receive()).await?? {
            seen.push(n);
        }
        assert_eq!(seen, Vec::from_iter(0..=shard));
    }
    server.shutdown().await?;

    let mut results = pulsar.subscriber("results", SubscribeOptions::broadcast().start(Start::Earliest)).await?;
    let results = catch_up(&mut results, 3).await?;
    let routed =
        results.iter().filter_map(|result| Some((result.metadata().route()?.partition?, result.position?.partition())));
    assert_eq!(std::collections::BTreeSet::from_iter(routed), [(0, 0), (2, 2)].into());
    Ok(())
}
