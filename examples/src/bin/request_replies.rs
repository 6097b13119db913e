//! One request, and a stream of replies.

use pubsub_connect::{Responder, Result, connect};
use std::time::Duration;

async fn count(up_to: u32, responder: Responder<u32>) -> Result<()> {
    for n in 0..up_to {
        responder.send(&n).await?;
    }
    Ok(())
}

#[tokio::main]
async fn main() -> Result<()> {
    let service = connect("memory://").await?.service("count");
    let server = service.serve(count).concurrency(8).start().await?;

    let client = service.client::<u32, u32>().await?;
    let mut replies = client.request(&3).timeout(Duration::from_secs(5)).await?;
    let mut seen = Vec::new();
    while let Some(n) = replies.receive().await? {
        seen.push(n);
    }
    assert_eq!(seen, [0, 1, 2]);
    server.shutdown().await
}
