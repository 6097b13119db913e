//! What any PubSub can do once it is in a [`Bus`].

use pubsub_core::{Bus, Responder, Result, SubscribeOptions};

/// Sends an order that fails once, and then asks a service to count. It prints what happens.
pub async fn tour(bus: Bus) -> Result<()> {
    let orders = bus.topic::<u64>("orders");
    let mut billing = orders.subscribe(SubscribeOptions::group("billing")).await?;
    orders.publish(&7).await?;
    while let Some(order) = billing.receive().await? {
        println!("order {}, attempt {}", order.value()?, order.attempt());
        if order.attempt() > 1 {
            order.commit().await?;
            break;
        }
        order.fail().await?;
    }
    billing.close().await?;

    let service = bus.service("count");
    let server = service.serve(count).start().await?;
    let client = service.client::<u32, u32>().await?;
    println!("counted {:?}", client.request(&3).await?.collect().await?);
    server.shutdown().await
}

async fn count(up_to: u32, responder: Responder<u32>) -> Result<()> {
    for number in 0..up_to {
        responder.send(&number).await?;
    }
    Ok(())
}
