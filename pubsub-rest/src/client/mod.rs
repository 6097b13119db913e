//! The client of a broker.

mod builder;
mod http;
mod progress;
mod publisher;
mod session;
mod subscriber;

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use pubsub_core::backend::{check_group, check_topic};
use pubsub_core::{
    Capabilities, Capability, Position, PubSub, Publisher, Result, SubscribeOptions, Subscriber, async_trait,
};
use reqwest::Method;

pub use self::builder::RestBuilder;
use self::http::{Call, Http};
use self::publisher::RestPublisher;
use self::subscriber::RestSubscriber;
use crate::wire;

/// How long closing a publisher or a subscriber waits for the broker.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(5);

/// The PubSub behind a broker, with the same capabilities. Clones share their connections.
///
/// Sends that are in flight together travel in one request. A subscriber renews its lease by itself, and subscribes
/// again if the broker restarts: what was unsettled then comes again.
#[derive(Clone)]
pub struct RestPubSub(Arc<Remote>);

/// The broker, as its publishers and subscribers know it.
struct Remote {
    http: Http,
    capabilities: Capabilities,
    max_body_size: usize,
    lease: Duration,
    /// The topics marked transient, of which a restarted broker has to be told again.
    transient: Mutex<HashSet<String>>,
}

impl RestPubSub {
    /// Starts from the defaults, for the broker at `url`: `http://host:port`, with the path that it is mounted under.
    pub fn builder(url: impl Into<String>) -> RestBuilder {
        RestBuilder::new(url.into())
    }

    /// Connects to `http://host:port[/path]` or `https://…`.
    ///
    /// The options are `token` (or `token_env`, `token_file`), `ca_file`, `timeout` and `lease`, as in
    /// `https://bus.example.com?token_env=BUS_TOKEN&timeout=10s`. [`RestBuilder`] says what they mean.
    pub async fn from_url(url: &str) -> Result<Self> {
        RestBuilder::from_url(url)?.connect().await
    }
}

impl Remote {
    async fn about(&self) -> Result<wire::About> {
        self.http.parse(&self.http.ask(&Call::new(Method::GET, String::new())).await?)
    }

    async fn create_topic(&self, topic: &str) -> Result<()> {
        check_topic(topic)?;
        let body = wire::CreateTopic { transient: self.transient.lock().contains(topic) };
        self.http.ask(&Call::json(Method::PUT, format!("topics/{topic}"), &body)?).await.map(drop)
    }

    async fn end_positions(&self, topic: &str) -> Result<Vec<Position>> {
        check_topic(topic)?;
        self.capabilities.require(Capability::EndPositions)?;
        let answer = self.http.ask(&Call::new(Method::GET, format!("topics/{topic}/ends"))).await?;
        Ok(self.http.parse::<wire::Ends>(&answer)?.ends)
    }
}

#[async_trait]
impl PubSub for RestPubSub {
    fn capabilities(&self) -> Capabilities {
        self.0.capabilities
    }

    async fn publisher(&self, topic: &str) -> Result<Box<dyn Publisher>> {
        self.0.create_topic(topic).await?;
        Ok(Box::new(RestPublisher::start(self.0.clone(), topic)))
    }

    async fn subscriber(&self, topic: &str, options: SubscribeOptions) -> Result<Box<dyn Subscriber>> {
        options.check(topic, self.capabilities())?;
        Ok(Box::new(RestSubscriber::open(self.0.clone(), topic, options).await?))
    }

    async fn end_positions(&self, topic: &str) -> Result<Vec<Position>> {
        self.0.end_positions(topic).await
    }

    async fn partitions(&self, topic: &str) -> Result<u32> {
        check_topic(topic)?;
        let answer = self.0.http.ask(&Call::new(Method::GET, format!("topics/{topic}"))).await?;
        Ok(self.0.http.parse::<wire::Topic>(&answer)?.partitions)
    }

    async fn hold(&self, topic: &str, group: &str, positions: &[Position]) -> Result<()> {
        let body = wire::Hold { positions: positions.to_vec() };
        self.0.http.ask(&Call::json(Method::PUT, group_path(topic, group)?, &body)?).await.map(drop)
    }

    async fn release(&self, topic: &str, group: &str) -> Result<()> {
        self.0.http.ask(&Call::new(Method::DELETE, group_path(topic, group)?)).await.map(drop)
    }

    async fn mark_transient(&self, topic: &str) -> Result<()> {
        check_topic(topic)?;
        self.0.transient.lock().insert(topic.to_owned());
        self.0.create_topic(topic).await
    }
}

fn group_path(topic: &str, group: &str) -> Result<String> {
    check_topic(topic).and(check_group(group)).map(|()| format!("topics/{topic}/groups/{group}"))
}

impl fmt::Debug for RestPubSub {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RestPubSub").field("url", &self.0.http.base).finish_non_exhaustive()
    }
}
