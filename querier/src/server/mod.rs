//! The HTTP service.
//!
//! A [`Node`] is its core: it asks the backend, and takes `upload`s. The `routes` only translate HTTP to those calls,
//! and each failure to a [`Problem`]. `bullet` translates Bullet's API to the same calls.

mod answer;
pub(crate) mod bullet;
mod demo;
mod problem;
mod routes;
mod upload;

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::body::Body;
use querier_sql::quoted;
use serde::de::{DeserializeOwned, IgnoredAny};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use answer::Answer;
pub(crate) use demo::replay_flights;
pub(crate) use problem::Problem;
pub(crate) use routes::{Metrics, Parameters, api, probes_alone, public_paths};
pub(crate) use upload::{UploadLimits, Uploads};

use crate::{Backend, Client, Writer};

/// How long a probe waits for the backend, and how long its finding stands.
const PROBE_TIMEOUT: Duration = Duration::from_secs(3);
const PROBE_LIFE: Duration = Duration::from_secs(1);

/// One api node.
pub(crate) struct Node {
    client: Client,
    /// The backend while it runs in this process. Records then reach it without a topic.
    backend: tokio::sync::RwLock<Option<Backend>>,
    uploads: Arc<Uploads>,
    longest_statement: usize,
    /// The answers that are open.
    answers: TaskTracker,
    /// Ends the answers that are still open.
    stopped: CancellationToken,
    last_probe: tokio::sync::Mutex<Option<(Instant, Result<(), Problem>)>>,
}

impl Node {
    pub(crate) fn new(client: Client, backend: Option<Backend>, uploads: Uploads, longest_statement: usize) -> Self {
        let (backend, uploads, (answers, stopped, last_probe)) =
            (backend.into(), Arc::new(uploads), Default::default());
        Self { client, backend, uploads, longest_statement, answers, stopped, last_probe }
    }

    /// Lets uploads finish for up to `grace`, and then ends each query with a clip that says why.
    pub(crate) async fn drain(&self, grace: Duration) -> crate::Result<()> {
        if tokio::time::timeout(grace, self.uploads.drain()).await.is_err() {
            tracing::warn!("some uploads did not finish within {grace:?}");
        }
        let _stop = self.stopped.drop_guard_ref();
        let backend = self.backend.write().await.take();
        if let Some(backend) = backend {
            backend.shutdown().await?;
            // The last clips hold the results so far, and are still on their way through the PubSub.
            self.answers.close();
            let _ = tokio::time::timeout(grace, self.answers.wait()).await;
        }
        Ok(())
    }

    /// Tells the backend that this node's queries are over.
    pub(crate) async fn close(&self) -> crate::Result<()> {
        self.client.close().await
    }

    /// The text of a body that holds SQL.
    async fn statement(&self, body: Body) -> Result<String, Problem> {
        self.uploads.text(body, self.longest_statement, "--max-statement-size").await
    }

    /// Starts a query, and returns once the backend has acknowledged it.
    async fn submit(&self, sql: &str) -> Result<Answer, Problem> {
        let asked = Instant::now();
        let query = self.stopped.run_until_cancelled(self.client.submit(sql)).await.ok_or_else(Problem::stopping)??;
        metrics::histogram!("querier_submit_seconds").record(asked.elapsed());
        Ok(Answer::new(query, self.stopped.child_token(), self.answers.token()))
    }

    /// The rows of a statement that ends by itself.
    async fn rows<T: DeserializeOwned>(&self, sql: &str) -> Result<Vec<T>, Problem> {
        Ok(self.client.submit(sql).await?.rows().await?)
    }

    /// Ends a query, whose reader gets the result so far.
    async fn kill(&self, id: &str) -> Result<(), Problem> {
        self.rows::<IgnoredAny>(&format!("TERMINATE {}", quoted(id, '\''))).await.map(drop)
    }

    /// The way into a stream, which is created if there is none.
    async fn writer(&self, stream: &str) -> Result<Writer, Problem> {
        if let Some(backend) = &*self.backend.read().await {
            return Ok(backend.writer(stream).await?);
        }
        Ok(self.stopped.run_until_cancelled(self.client.writer(stream)).await.ok_or_else(Problem::stopping)??)
    }

    /// Whether the backend answers. However many ask, it is asked about once a second.
    async fn probe(&self) -> Result<(), Problem> {
        let mut last = self.last_probe.lock().await;
        if let Some((_, found)) = last.as_ref().filter(|(at, _)| at.elapsed() < PROBE_LIFE) {
            return found.clone();
        }
        let found = match tokio::time::timeout(PROBE_TIMEOUT, self.client.submit("SHOW STREAMS")).await {
            Ok(Ok(_)) => Ok(()),
            // A probe needs no token, so it learns no names or addresses.
            _ => Err(Problem::unavailable(format!("no backend answered within {PROBE_TIMEOUT:?}"))),
        };
        last.insert((Instant::now(), found)).1.clone()
    }
}
