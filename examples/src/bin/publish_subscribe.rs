//! Publish and subscribe. `memory://` could be the URL of any backend.

use pubsub_connect::{Result, SubscribeOptions, connect};

#[derive(serde::Serialize, serde::Deserialize)]
struct Order {
    id: u64,
}

#[tokio::main]
async fn main() -> Result<()> {
    let orders = connect("memory://").await?.topic::<Order>("orders");
    let mut billing = orders.subscribe(SubscribeOptions::group("billing")).await?;
    orders.publish(&Order { id: 7 }).await?;

    let order = billing.receive().await?.expect("the bus is open");
    assert_eq!(order.value()?.id, 7);
    order.commit().await
}
