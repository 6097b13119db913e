//! Three examples on Kafka, with nothing changed but the URL. Run `scripts/brokers start kafka` first.
//!
//! Their source files are compiled here as they are. This crate stands in for the two that they name, so that
//! `connect` opens Kafka and each `main` is a test.

#![cfg(feature = "kafka")]

extern crate pubsub_connect as real_connect;
extern crate self as pubsub_connect;
extern crate self as tokio;
extern crate tokio as real_tokio;

#[path = "../src/bin/publish_subscribe.rs"]
mod publish_subscribe;
#[path = "../src/bin/request_replies.rs"]
mod request_replies;
#[path = "../src/bin/two_contexts.rs"]
mod two_contexts;

use real_connect::*;
use real_tokio::{pin, runtime, test as main};

async fn connect(_memory: &str) -> Result<Bus> {
    let address = format!("127.0.0.1:{}", std::env::var("BROKER_PORT").as_deref().unwrap_or("19092"));
    assert!(std::net::TcpStream::connect(&address).is_ok(), "run `scripts/brokers start kafka`");
    real_connect::connect(&format!("kafka://{address}")).await
}
