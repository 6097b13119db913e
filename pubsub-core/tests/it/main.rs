//! The core's own promises. What every PubSub must do is in the conformance kit.

mod buffering;
mod faults;
mod memory;
mod recovery;
mod services;
mod urls;
mod wire;
mod wrappers;

use std::time::Duration;

use pubsub_core::{Delivery, PubSubMessage, Subscriber};

/// The future's output, unless it is still pending after 150 s, which is longer than any timeout. Needs a paused clock.
async fn eventually<T>(future: impl Future<Output = T>) -> Option<T> {
    tokio::time::timeout(Duration::from_secs(150), future).await.ok()
}

/// Lets every other task run until it has to wait. Needs a paused clock.
async fn settle() {
    tokio::time::sleep(Duration::from_millis(50)).await;
}

async fn next(subscriber: &mut dyn Subscriber) -> Delivery {
    eventually(subscriber.receive()).await.expect("a message comes").unwrap().expect("the subscriber is open")
}

fn numbered(n: u64) -> PubSubMessage {
    PubSubMessage::new(n.to_string(), "payload")
}
