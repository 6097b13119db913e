//! Topics and services on Redis Streams, through the PubSub in `redis_streams/`. Its argument is the server's URL.

use pubsub_core::{Bus, Error, Result};
use querier_examples::redis_streams::RedisStreams;
use querier_examples::tour;

#[tokio::main]
async fn main() -> Result<()> {
    let url = std::env::args().nth(1).ok_or_else(|| Error::invalid("usage: custom_redis redis://HOST:PORT"))?;
    tour(Bus::new(RedisStreams::connect(&url).await?)).await
}
