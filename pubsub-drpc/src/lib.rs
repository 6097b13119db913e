//! A PubSub on the DRPC server of Apache Storm. It carries a query and its one answer, and has no topics.
//!
//! ```no_run
//! use pubsub_core::{Bus, Responder};
//! use pubsub_drpc::DrpcPubSub;
//!
//! # #[tokio::main] async fn main() -> pubsub_core::Result<()> {
//! let service = Bus::new(DrpcPubSub::builder("localhost:3772").build()?).service("double");
//! let server = service.serve(|n: u32, responder: Responder<u32>| async move { responder.finish(&(n * 2)).await });
//! let server = server.start().await?;
//!
//! let client = service.client::<u32, u32>().await?;
//! assert_eq!(client.request(&21).await?.collect().await?, [42]);
//! server.shutdown().await
//! # }
//! ```
//!
//! A service is the DRPC function of its name. Submitters call `execute`, and processors `fetchRequest` and `result`.

mod builder;
mod processing;
mod storm;
mod submission;
mod text;

use std::sync::Arc;

use pubsub_core::{
    Capabilities, Capability, Context, Error, ErrorKind, PubSub, Publisher, Result, ServiceOptions, SubscribeOptions,
    Subscriber, async_trait,
};

pub use crate::builder::DrpcBuilder;
use crate::builder::Settings;

type Halves = (Box<dyn Publisher>, Box<dyn Subscriber>);

/// Some DRPC servers. They are first reached when a processor opens, or a query is sent.
#[derive(Clone, Debug)]
pub struct DrpcPubSub(Arc<Settings>);

impl DrpcPubSub {
    /// Settings for the servers at `host[:port]`, with commas between them. The port is Storm's `drpc.port`.
    pub fn builder(servers: impl Into<String>) -> DrpcBuilder {
        DrpcBuilder::new(servers.into())
    }

    /// Opens `drpc://host:port[,host:port]`, whose options are named after the methods of [`DrpcBuilder`].
    pub fn from_url(url: &str) -> Result<Self> {
        DrpcBuilder::from_url(url)?.build()
    }
}

#[async_trait]
impl PubSub for DrpcPubSub {
    fn capabilities(&self) -> Capabilities {
        self.0.capabilities
    }

    async fn publisher(&self, topic: &str) -> Result<Box<dyn Publisher>> {
        Err(no_topics(topic))
    }

    async fn subscriber(&self, topic: &str, _: SubscribeOptions) -> Result<Box<dyn Subscriber>> {
        Err(no_topics(topic))
    }

    async fn context(&self, service: &ServiceOptions, context: Context) -> Result<Halves> {
        if service.group.is_none() {
            return Err(Capability::Broadcast.unsupported());
        }
        if service.shard.is_some() {
            return Err(Capability::Partitions.unsupported());
        }
        match context {
            Context::QuerySubmission => Ok(submission::open(&self.0, service)),
            Context::QueryProcessing => processing::open(&self.0, service).await,
        }
    }
}

fn no_topics(topic: &str) -> Error {
    let message = format!("DRPC carries only queries and their answers, so the topic {topic:?} needs another PubSub");
    Error::new(ErrorKind::Unsupported, message)
}
