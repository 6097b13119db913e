//! The broker: any PubSub, served over HTTP.

mod budget;
mod message;
mod publishers;
mod request;
mod routes;
mod session;
mod sessions;

use std::fmt;
use std::sync::Arc;

use axum::Router;
use pubsub_core::backend::{envelope, unique_id};
use pubsub_core::{Capabilities, PubSub, Result};
use tokio_util::sync::CancellationToken;

use self::budget::Budget;
use self::publishers::Publishers;
use self::sessions::Sessions;
use crate::listener::{Listener, MAX_BODY_SIZE};

/// Serves a PubSub over HTTP. Clones are the same broker.
///
/// It stores nothing: a publish or a commit is answered when the PubSub has answered. Run it on its own with
/// [`serve`](Self::serve), or mount its [`router`](Self::router) in yours:
///
/// ```
/// use axum::{Router, routing::get};
/// use pubsub_core::MemoryPubSub;
/// use pubsub_rest::Broker;
///
/// let broker = Broker::new(MemoryPubSub::new());
/// let app: Router = Router::new().route("/", get(async || "hello")).nest("/bus", broker.router());
/// // Clients connect to http://host:port/bus
/// ```
#[derive(Clone)]
pub struct Broker(Arc<Shared>);

struct Shared {
    pubsub: Box<dyn PubSub>,
    limits: Limits,
    /// Tells this run of the broker from any other.
    id: String,
    /// The bytes of large requests that are still arriving.
    arriving: Budget,
    publishers: Publishers,
    sessions: Sessions,
    /// Ends the requests that wait for messages.
    stopping: CancellationToken,
}

#[derive(Clone, Copy, Debug)]
struct Limits {
    body_size: usize,
    queued_bytes: usize,
    subscriptions: usize,
    unsettled_bytes: usize,
}

impl Broker {
    /// A broker with the default limits.
    pub fn new(pubsub: impl PubSub + 'static) -> Self {
        Self::builder(pubsub).build()
    }

    /// Starts from the default limits, to change some.
    pub fn builder(pubsub: impl PubSub + 'static) -> BrokerBuilder {
        let limits =
            Limits { body_size: MAX_BODY_SIZE, queued_bytes: 256 << 20, subscriptions: 4096, unsettled_bytes: 1 << 30 };
        BrokerBuilder { pubsub: Box::new(pubsub), limits }
    }

    /// The protocol's routes, all under `/v1`.
    ///
    /// They check no token, Host or Origin, and set no timeout: serve them through a [`Listener`], or behind guards
    /// of your own. Call [`close`](Self::close) when your server stops.
    pub fn router<S: Clone + Send + Sync + 'static>(&self) -> Router<S> {
        routes::router().with_state(self.0.clone())
    }

    /// Serves until `shutdown` ends, lets the requests under way finish, and closes.
    ///
    /// The listener should allow bodies as large as the broker does. By default it does.
    pub async fn serve(self, listener: Listener, shutdown: impl Future<Output = ()>) -> Result<()> {
        let shutdown = async {
            shutdown.await;
            self.0.stopping.cancel();
        };
        listener.serve(self.router().fallback(routes::unknown), shutdown).await;
        self.close().await
    }

    /// Ends every subscription, which stores its commits and gives back what is unsettled, and closes the publishers.
    pub async fn close(&self) -> Result<()> {
        self.0.stopping.cancel();
        let (sessions, publishers) = tokio::join!(self.0.sessions.close_all(), self.0.publishers.close_all());
        sessions.and(publishers)
    }
}

impl Shared {
    /// The PubSub's capabilities, for messages that also fit in a request.
    fn capabilities(&self) -> Capabilities {
        let capabilities = self.pubsub.capabilities();
        let fits = self.limits.body_size.saturating_sub(envelope::OVERHEAD);
        capabilities.with_max_message_size(capabilities.max_message_size().map_or(fits, |size| size.min(fits)))
    }
}

impl fmt::Debug for Broker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Broker").field("limits", &self.0.limits).finish_non_exhaustive()
    }
}

/// The settings of a [`Broker`].
#[must_use]
pub struct BrokerBuilder {
    pubsub: Box<dyn PubSub>,
    limits: Limits,
}

impl BrokerBuilder {
    /// Sets the largest request to publish, and so the largest message. The default is 64 MiB.
    pub fn max_body_size(mut self, bytes: usize) -> Self {
        self.limits.body_size = bytes;
        self
    }

    /// Sets how many bytes may wait for the PubSub in one topic, and how many may be held of requests over 1 MiB that
    /// are still arriving. Past either, publishing is refused as unavailable. The default is 256 MiB.
    pub fn max_queued_bytes(mut self, bytes: usize) -> Self {
        self.limits.queued_bytes = bytes;
        self
    }

    /// Sets how many subscriptions may be open. The default is 4,096.
    pub fn max_subscriptions(mut self, count: usize) -> Self {
        self.limits.subscriptions = count;
        self
    }

    /// Sets the highest bound on unsettled bytes that a subscription may ask for. The default is 1 GiB.
    pub fn max_unsettled_bytes(mut self, bytes: usize) -> Self {
        self.limits.unsettled_bytes = bytes;
        self
    }

    /// Makes the broker.
    pub fn build(self) -> Broker {
        Broker(Arc::new(Shared {
            pubsub: self.pubsub,
            limits: self.limits,
            id: unique_id(),
            arriving: Budget::new(self.limits.queued_bytes),
            publishers: Publishers::new(self.limits.queued_bytes),
            sessions: Sessions::new(self.limits.subscriptions),
            stopping: CancellationToken::new(),
        }))
    }
}

impl fmt::Debug for BrokerBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BrokerBuilder").field("limits", &self.limits).finish_non_exhaustive()
    }
}
