//! The query engine as a service: a backend and a client on one PubSub.

use pubsub_connect::connect;
use querier::{Backend, Client};
use serde_json::json;

#[derive(serde::Deserialize)]
struct Slow {
    path: String,
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let bus = connect("memory://").await?;
    let backend = Backend::builder(&bus).start().await?;
    let hits = backend.stream("hits").await?;

    let client = Client::new(&bus).await?;
    let mut query = client.submit("SELECT path FROM hits WHERE ms > 100 LIMIT 1").await?;
    hits.push(&json!({"path": "/", "ms": 3})).await?;
    hits.push(&json!({"path": "/cart", "ms": 250})).await?;

    let slow: Slow = query.next_row().await?.expect("one row");
    assert_eq!(slow.path, "/cart");
    Ok(backend.shutdown().await?)
}
