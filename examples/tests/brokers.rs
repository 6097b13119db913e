//! Three examples on each broker, several times over, with nothing changed but the URL. Run `scripts/brokers start`.
//!
//! Their source files are compiled here as they are. This crate stands in for the two that they name, so that each
//! `main` is a test, and `connect` opens the URL in the environment. The other tests run those as processes.

#![cfg(any(feature = "kafka", feature = "pulsar", feature = "rest", feature = "sqlite"))]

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

use std::env::{current_exe, var};
use std::time::Duration;

use pubsub_core::backend::unique_id;
use real_connect::*;
use real_tokio::process::Command;
use real_tokio::time::timeout;
use real_tokio::{pin, test as main};

/// Gives a test the runtime that a `main` has.
mod runtime {
    pub(crate) struct Builder;

    impl Builder {
        pub(crate) fn new_current_thread() -> real_tokio::runtime::Builder {
            real_tokio::runtime::Builder::new_multi_thread()
        }
    }
}

async fn connect(memory: &str) -> Result<Bus> {
    let bus = real_connect::connect(var("EXAMPLE_URL").as_deref().unwrap_or(memory)).await?;
    Ok(Bus::new(Apart(bus, var("EXAMPLE_SUFFIX").unwrap_or_default())))
}

/// Adds a suffix to each name, since a broker keeps what earlier tests left.
struct Apart(Bus, String);

#[async_trait]
impl PubSub for Apart {
    fn capabilities(&self) -> Capabilities {
        self.0.capabilities().without(Capability::EndPositions)
    }

    async fn publisher(&self, topic: &str) -> Result<Box<dyn Publisher>> {
        self.0.publisher(&[topic, &self.1].concat()).await
    }

    async fn subscriber(&self, topic: &str, mut options: SubscribeOptions) -> Result<Box<dyn Subscriber>> {
        options.group.iter_mut().for_each(|group| group.push_str(&self.1));
        self.0.subscriber(&[topic, &self.1].concat(), options).await
    }
}

async fn run_again_and_again(url: &str) -> Result<()> {
    let suffix = unique_id();
    for program in ["publish_subscribe", "two_contexts", "request_replies"].repeat(2) {
        let mut command = Command::new(current_exe().unwrap());
        command.args(["--exact", &format!("{program}::main")]).env("EXAMPLE_URL", url).env("EXAMPLE_SUFFIX", &suffix);
        let output = timeout(Duration::from_secs(90), command.kill_on_drop(true).output()).await.expect(program);
        let printed = String::from_utf8(output.unwrap().stdout).unwrap();
        assert!(printed.contains("ok. 1 passed"), "{printed}");
    }

    // Each order was committed as its program ended, so the group's next message is a new one.
    let orders = Bus::new(Apart(real_connect::connect(url).await?, suffix)).topic::<String>("orders");
    let mut billing = orders.subscribe(SubscribeOptions::group("billing")).await?;
    orders.publish(&"new".to_owned()).await?;
    assert_eq!(billing.receive().await?.unwrap().content(), r#""new""#);
    billing.close().await
}

#[cfg(feature = "sqlite")]
#[real_tokio::test]
async fn on_sqlite() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    run_again_and_again(&format!("sqlite://{}", folder.path().join("bus.db").display())).await
}

#[cfg(feature = "rest")]
#[real_tokio::test]
async fn on_rest() -> Result<()> {
    let listener = pubsub_rest::listener::Listener::builder().bind("127.0.0.1:0").await?;
    let url = listener.url();
    real_tokio::spawn(pubsub_rest::Broker::new(MemoryPubSub::new()).serve(listener, std::future::pending()));
    run_again_and_again(&url).await
}

#[cfg(feature = "kafka")]
#[real_tokio::test]
async fn on_kafka() -> Result<()> {
    run_again_and_again(&format!("kafka://127.0.0.1:{}", var("BROKER_PORT").as_deref().unwrap_or("19092"))).await
}

#[cfg(feature = "pulsar")]
#[real_tokio::test]
async fn on_pulsar() -> Result<()> {
    run_again_and_again(&format!("pulsar://127.0.0.1:{}", var("BROKER_PORT").as_deref().unwrap_or("16650"))).await
}
