//! The side of a service that answers.

mod dispatcher;
mod ended;
mod handling;
mod responder;
mod run;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::FutureExt;
use futures::future::{BoxFuture, ready};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use self::dispatcher::Dispatcher;
pub use self::responder::Responder;
use self::run::Run;
use super::inbox::Inbox;
use super::outbox::Outbox;
use super::{Context, Service};
use crate::backend::unique_id;
use crate::serdes::{Decoder, Encoder};
use crate::{Error, Result};

type Handler = Arc<dyn Fn(&Bytes, Arc<Run>) -> BoxFuture<'static, Result<()>> + Send + Sync>;

/// A server that has not started. [`Service::serve`] makes one.
#[must_use = "a server does nothing until it is started"]
pub struct ServerBuilder {
    service: Service,
    handler: Handler,
    name: String,
    concurrency: usize,
    grace: Duration,
}

impl ServerBuilder {
    pub(super) fn new<Q: 'static, R: 'static, F>(
        service: Service,
        decode: Decoder<Q>,
        encode: Encoder<R>,
        handler: impl Fn(Q, Responder<R>) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        let handler: Handler = Arc::new(move |payload, run| match decode(payload) {
            Ok(query) => handler(query, Responder::new(run, encode.clone())).boxed(),
            Err(error) => ready(Err(error)).boxed(),
        });
        let name = format!("pid-{}", std::process::id());
        Self { service, handler, name, concurrency: 1024, grace: Duration::from_secs(5) }
    }

    /// Sets how many handlers run at once. Further queries wait their turn. The default is 1,024.
    pub fn concurrency(self, concurrency: usize) -> Self {
        Self { concurrency, ..self }
    }

    /// Sets what clients call this server in errors. A unique suffix is added. The default names the process.
    pub fn name(self, name: impl Into<String>) -> Self {
        Self { name: name.into(), ..self }
    }

    /// Sets how long [`Server::shutdown`] lets running handlers finish. The default is 5 s.
    pub fn grace(self, grace: Duration) -> Self {
        Self { grace, ..self }
    }

    /// Starts serving, and asks clients to REPLAY the queries that have lost their server.
    /// No query sent after this returns is missed.
    pub async fn start(mut self) -> Result<Server> {
        if self.concurrency == 0 {
            return Err(Error::invalid("a server's concurrency must be at least 1"));
        }
        self.name = format!("{}@{}", self.name, unique_id());
        let (name, stopping) = (self.name.clone(), CancellationToken::new());
        let (publisher, subscriber) = self.service.context(Context::QueryProcessing).await?;
        let dispatcher = Dispatcher::announce(self, publisher, stopping.clone()).await?;
        Ok(Server {
            name,
            stopping,
            outbox: dispatcher.outbox.clone(),
            task: AbortOnDropHandle::new(tokio::spawn(dispatcher.run(Inbox::new(subscriber)))),
        })
    }
}

impl fmt::Debug for ServerBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ServerBuilder").field("service", &self.service).finish_non_exhaustive()
    }
}

/// A running server.
///
/// Dropping it stops it as a crash would: handlers are dropped, clients are told nothing, and their queries go on
/// when another server asks for REPLAY. [`shutdown`](Self::shutdown) ends the queries instead.
#[derive(Debug)]
#[must_use = "dropping a server stops it"]
pub struct Server {
    name: String,
    stopping: CancellationToken,
    outbox: Outbox,
    task: AbortOnDropHandle<Result<()>>,
}

impl Server {
    /// What clients call this server.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Stops as dropping it does, once the broker has the replies that were sent so far. The queries do not end, so
    /// the next server can go on with them.
    pub async fn hand_over(self) -> Result<()> {
        self.outbox.close().await
    }

    /// Starts no more queries, and returns once the running handlers have finished and their replies are sent.
    /// Those that outlast the [grace](ServerBuilder::grace) end with KILL. Waiting queries go back to the group.
    pub async fn shutdown(self) -> Result<()> {
        self.stopping.cancel();
        self.task.await.map_err(Error::other)?
    }
}
