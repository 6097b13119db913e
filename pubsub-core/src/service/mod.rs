//! Queries with streamed replies, over two topics.

mod client;
pub(crate) mod context;
mod inbox;
mod options;
mod outbox;
pub(crate) mod protocol;
mod pulse;
mod server;

use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

pub use self::client::{Client, Replies, ReplyEvent, Request};
pub use self::context::Context;
pub use self::options::ServiceOptions;
pub use self::server::{Responder, Server, ServerBuilder};
use crate::serdes::{from_json, to_json};
use crate::{Bus, Capability, Limit, Publisher, Result, SerDe, Subscriber};

/// A named pair of topics: queries go out on one, and each submitter's results come back on the other.
///
/// [`serve`](Self::serve) and [`client`](Self::client) do all the bookkeeping; [`context`](Self::context) gives the
/// messages themselves. Give a service's clients and servers the same topics, lease and timeouts.
///
/// ```
/// use pubsub_core::{Bus, MemoryPubSub, Responder};
///
/// # #[tokio::main] async fn main() -> pubsub_core::Result<()> {
/// let service = Bus::new(MemoryPubSub::new()).service("double");
/// let server = service.serve(|n: u32, responder: Responder<u32>| async move { responder.finish(&(n * 2)).await });
/// let server = server.start().await?;
///
/// let client = service.client::<u32, u32>().await?;
/// assert_eq!(client.request(&21).await?.collect().await?, [42]);
/// server.shutdown().await
/// # }
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Service {
    bus: Bus,
    options: ServiceOptions,
}

impl Service {
    pub(crate) fn new(bus: Bus, name: String) -> Self {
        Self { bus, options: ServiceOptions::new(name) }
    }

    /// Prepares a server that calls `handler` for each query. Queries and replies are JSON.
    ///
    /// The replies end with COMPLETE when the handler returns, and with FAIL when it returns an error or panics.
    /// Its future is dropped when the query is killed.
    pub fn serve<Q, R, H, F>(&self, handler: H) -> ServerBuilder
    where
        Q: DeserializeOwned + 'static,
        R: Serialize + 'static,
        H: Fn(Q, Responder<R>) -> F + Send + Sync + 'static,
        F: Future<Output = Result<()>> + Send + 'static,
    {
        ServerBuilder::new(self.clone(), Arc::new(from_json::<Q>), Arc::new(to_json::<R>), handler)
    }

    /// Like [`serve`](Self::serve), with a [`SerDe`] for queries and one for replies.
    pub fn serve_with<Q, R, H, F>(&self, queries: impl SerDe<Q>, replies: impl SerDe<R>, handler: H) -> ServerBuilder
    where
        Q: 'static,
        R: 'static,
        H: Fn(Q, Responder<R>) -> F + Send + Sync + 'static,
        F: Future<Output = Result<()>> + Send + 'static,
    {
        let (decode, encode) = (move |payload: &_| queries.decode(payload), move |reply: &_| replies.encode(reply));
        ServerBuilder::new(self.clone(), Arc::new(decode), Arc::new(encode), handler)
    }

    /// Opens a client that sends queries of type `Q` and gets replies of type `R`, both JSON.
    pub async fn client<Q: Serialize + 'static, R: DeserializeOwned + 'static>(&self) -> Result<Client<Q, R>> {
        Client::open(self, Arc::new(to_json::<Q>), Arc::new(from_json::<R>)).await
    }

    /// Like [`client`](Self::client), with a [`SerDe`] for queries and one for replies.
    pub async fn client_with<Q, R>(&self, queries: impl SerDe<Q>, replies: impl SerDe<R>) -> Result<Client<Q, R>> {
        let (encode, decode) = (move |query: &_| queries.encode(query), move |payload: &_| replies.decode(payload));
        Client::open(self, Arc::new(encode), Arc::new(decode)).await
    }

    /// Opens one side of the service, message by message: what it writes, and what it reads.
    pub async fn context(&self, context: Context) -> Result<(Box<dyn Publisher>, Box<dyn Subscriber>)> {
        self.options.check()?;
        if self.bus.capabilities().has(Capability::Broadcast) || self.is_single_reply() {
            self.bus.context(&self.options, context).await
        } else {
            context::open_without_broadcast(&self.bus, &self.options, context).await
        }
    }

    /// Renames the topics. By default they are `NAME-queries` and `NAME-results`.
    pub fn topics(mut self, queries: impl Into<String>, results: impl Into<String>) -> Self {
        (self.options.query_topic, self.options.result_topic) = (queries.into(), results.into());
        self
    }

    /// Puts queries and results on one topic.
    pub fn single_topic(self, topic: impl Into<String>) -> Self {
        let topic = topic.into();
        self.topics(topic.clone(), topic)
    }

    /// Renames the group whose members share the queries. By default it is `NAME-processors`.
    pub fn group(mut self, group: impl Into<String>) -> Self {
        self.options.group = Some(group.into());
        self
    }

    /// Sends each query to every processor, with no group. A client follows the first that answers.
    pub fn every_processor(mut self) -> Self {
        self.options.group = None;
        self
    }

    /// Has this submitter's results sent to one partition of the result topic, and reads only that one.
    pub fn shard(mut self, partition: u32) -> Self {
        self.options.shard = Some(partition);
        self
    }

    /// Sets how many queries a processor takes from the broker and holds before they start. The default is 256.
    pub fn max_waiting(mut self, queries: usize) -> Self {
        self.options.max_waiting = queries;
        self
    }

    /// Sets how far a handler may run ahead of this client's reading, in replies and in bytes.
    /// The defaults are 256 and 2 MiB. The last reply may cross the bound on bytes.
    pub fn credit(mut self, replies: usize, bytes: usize) -> Self {
        self.options.credit = Limit { messages: replies, bytes };
        self
    }

    /// Sets how long a server works for a client that has gone silent. The default is 30 s.
    pub fn lease(mut self, lease: Duration) -> Self {
        self.options.lease = lease;
        self
    }

    /// Sets how soon a new query fails where no server is alive. The default is 5 s.
    /// A query that waits for a busy server does not fail.
    pub fn accept_timeout(mut self, timeout: Duration) -> Self {
        self.options.accept_timeout = timeout;
        self
    }

    /// Sets how long a running query waits for a server to return. The default is 120 s.
    pub fn recovery_timeout(mut self, timeout: Duration) -> Self {
        self.options.recovery_timeout = timeout;
        self
    }

    /// The settings so far.
    pub fn options(&self) -> &ServiceOptions {
        &self.options
    }

    /// Whether its broker carries only one reply to each query, and gives each to one processor.
    pub fn is_single_reply(&self) -> bool {
        self.bus.capabilities().has(Capability::SingleReply)
    }
}
