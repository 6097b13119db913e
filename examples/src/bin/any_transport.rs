//! One program for every transport: a feature flag chooses it, and nothing but the URL differs.
//!
//! Build it with `--features kafka`, `pulsar`, `rest` or `sqlite` (the default), or with `--no-default-features` to
//! stay in memory. An argument replaces the URL, for a broker that is somewhere else.

use pubsub_connect::{Result, SubscribeOptions, connect};

const URL: &str = cfg_select! {
    feature = "kafka" => "kafka://127.0.0.1:9092",
    feature = "pulsar" => "pulsar://127.0.0.1:6650",
    feature = "rest" => "http://127.0.0.1:7701",
    feature = "sqlite" => "sqlite://orders.db",
    _ => "memory://",
};

#[derive(serde::Serialize, serde::Deserialize)]
struct Order {
    id: u64,
}

#[tokio::main]
async fn main() -> Result<()> {
    let url = std::env::args().nth(1).unwrap_or_else(|| URL.to_owned());
    let orders = connect(&url).await?.topic::<Order>("shop-orders");
    let mut billing = orders.subscribe(SubscribeOptions::broadcast()).await?;

    for id in 1..=3 {
        orders.publish_keyed("customer-7", &Order { id }).await?;
    }
    for _ in 1..=3 {
        let order = billing.receive().await?.expect("the bus is open");
        println!("billed order {}", order.value()?.id);
        order.commit().await?;
    }
    billing.close().await
}
