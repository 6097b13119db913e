//! Topics and services on a PubSub of one's own, which is in `log_pubsub.rs`.

use pubsub_core::{Bus, Result};
use querier_examples::log_pubsub::LogPubSub;
use querier_examples::tour;

#[tokio::main]
async fn main() -> Result<()> {
    tour(Bus::new(LogPubSub::default())).await
}
