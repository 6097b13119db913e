//! What is particular to DRPC, on Storm's real server: run `scripts/brokers start drpc` first.

#[path = "../broker/mod.rs"]
mod broker;
mod outages;
mod queries;
mod settings;

use std::time::Duration;

use pubsub_core::backend::unique_id;
use pubsub_core::{Bus, Delivery, Error, Responder, Result, Server, Service, Subscriber};
use pubsub_drpc::DrpcPubSub;

/// A service with a new name, on the servers and with the options that follow `drpc://`.
fn service_at(location: &str) -> Service {
    Bus::new(DrpcPubSub::from_url(&format!("drpc://{location}")).unwrap()).service(unique_id())
}

fn service(options: &str) -> Service {
    service_at(&format!("127.0.0.1:{}?{options}", broker::port()))
}

async fn echo(service: &Service) -> Server {
    let echo = |text: String, responder: Responder<String>| async move { responder.finish(&text).await };
    service.serve(echo).start().await.unwrap()
}

async fn ask(service: &Service, text: &str) -> Result<Vec<String>> {
    in_time(async { service.client().await?.request(&text.to_owned()).await?.collect().await }).await
}

async fn next(subscriber: &mut Box<dyn Subscriber>) -> Delivery {
    in_time(subscriber.receive()).await.unwrap().unwrap()
}

async fn in_time<T>(work: impl Future<Output = T>) -> T {
    tokio::time::timeout(Duration::from_secs(120), work).await.expect("it stalled")
}

#[track_caller]
fn assert_error<T>(result: Result<T>, kind: pubsub_core::ErrorKind, text: &str) {
    let error: Error = result.map(drop).unwrap_err();
    assert!(error.kind() == kind && error.to_string().contains(text), "{kind:?} and {text:?} in {error:?}");
}
