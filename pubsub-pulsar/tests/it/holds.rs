//! What a hold keeps in a namespace that has no retention, which is Pulsar's default.

use anyhow::Result;
use pubsub_core::{ErrorKind, Position, PubSub, Start, SubscribeOptions};

use crate::sandbox::{Sandbox, TOPIC, catch_up, eventually, numbered, numbers, publish, within};

const NO_RETENTION: &str = r#""retention_policies": {"retentionTimeInMinutes": 0, "retentionSizeInMB": 0},"#;

/// Waits until the broker has removed every ledger before that of `position`.
async fn trim_up_to(sandbox: &Sandbox, position: Position) -> Result<()> {
    eventually(async || {
        sandbox.admin("POST", "/trim", "").await?;
        let oldest = sandbox.admin("GET", "/internalStats", "").await?["ledgers"][0]["ledgerId"].as_u64();
        Ok(oldest >= Some(position.parts()[0]))
    })
    .await
}

#[tokio::test]
async fn a_broadcast_reads_all_that_a_hold_keeps_and_hears_of_what_it_let_go() -> Result<()> {
    let sandbox = Sandbox::with_policies(NO_RETENTION).await?;
    let pulsar = sandbox.connect("").await?;
    pulsar.hold(TOPIC, "keeper", &[]).await?;
    let mut positions = Vec::new();
    for ledger in 0..3 {
        positions.extend(publish(&pulsar, numbered(ledger * 5..ledger * 5 + 5)).await?);
        sandbox.admin("PUT", "/unload", "").await?;
    }
    let from = |position| SubscribeOptions::broadcast().start(Start::Positions(vec![position]));

    // The second is the very end of a ledger.
    for read in [6, 9] {
        pulsar.hold(TOPIC, "keeper", &[positions[read].next()]).await?;
        trim_up_to(&sandbox, positions[read]).await?;
        let mut subscriber = pulsar.subscriber(TOPIC, from(positions[read].next())).await?;
        assert_eq!(numbers(&catch_up(&mut subscriber, 1).await?), Vec::from_iter(read as u64 + 1..15));
    }
    let mut late = pulsar.subscriber(TOPIC, from(positions[2])).await?;
    assert_eq!(within(late.receive()).await?.unwrap_err().kind(), ErrorKind::Gap);
    late.close().await?;

    pulsar.release(TOPIC, "keeper").await?;
    trim_up_to(&sandbox, positions[14]).await
}
