//! A guarded HTTP server for any axum router: TLS, a bearer token, Host and Origin checks, bounds on slow and large
//! requests, and a graceful end.
//!
//! ```
//! use axum::{Router, routing::get};
//! use pubsub_rest::listener::Listener;
//!
//! # #[tokio::main] async fn main() -> pubsub_core::Result<()> {
//! let router = Router::new().route("/healthz", get(async || "ok"));
//! let listener = Listener::builder().token("hunter2").public_path("/healthz").bind("127.0.0.1:0").await?;
//! println!("listening on {}", listener.url());
//! # let told_to_stop = async {};
//! listener.serve(router, told_to_stop).await;
//! # Ok(()) }
//! ```

mod body;
mod builder;
mod connection;
mod guard;
mod refusal;

use std::fmt;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::middleware::from_fn_with_state;
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;

pub use self::builder::ListenerBuilder;
use self::connection::Connections;
pub use self::refusal::Refusal;

/// The default of [`ListenerBuilder::max_body_size`].
pub(crate) const MAX_BODY_SIZE: usize = 64 << 20;
/// The rest after a failure to accept, which usually means that the process is out of file descriptors.
const ACCEPT_REST: Duration = Duration::from_millis(50);

/// A bound socket, ready to [`serve`](Self::serve).
pub struct Listener {
    socket: TcpListener,
    address: SocketAddr,
    tls: Option<TlsAcceptor>,
    settings: ListenerBuilder,
}

impl Listener {
    /// Starts from the defaults: plain HTTP with no token, which is allowed on loopback alone.
    pub fn builder() -> ListenerBuilder {
        ListenerBuilder::default()
    }

    /// The address that was bound, with the port that the system chose for port 0.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// The address as an `http://` or `https://` URL.
    pub fn url(&self) -> String {
        format!("{}://{}", if self.tls.is_some() { "https" } else { "http" }, self.address)
    }

    /// The largest body that a request may have.
    pub fn max_body_size(&self) -> usize {
        self.settings.max_body_size
    }

    /// Serves `router` until `shutdown` ends. Requests under way then have the drain timeout to finish.
    ///
    /// Dropping the future cuts every connection.
    pub async fn serve(self, router: Router, shutdown: impl Future<Output = ()>) {
        let settings = Arc::new(self.settings);
        let router = router
            .layer(axum::extract::DefaultBodyLimit::disable())
            .layer(from_fn_with_state(settings.clone(), body::bound))
            .layer(from_fn_with_state(settings.clone(), guard::check));
        let draining = CancellationToken::new();
        let connections =
            Arc::new(Connections { router, tls: self.tls, settings: settings.clone(), draining: draining.clone() });

        let mut tasks = JoinSet::new();
        let mut shutdown = pin!(shutdown);
        loop {
            tokio::select! {
                biased;
                () = &mut shutdown => break,
                Some(_) = tasks.join_next() => {}
                accepted = self.socket.accept() => match accepted {
                    Ok((stream, _)) => {
                        tasks.spawn(connections.clone().serve(stream, tasks.len() < settings.max_connections));
                    }
                    Err(error) => {
                        tracing::warn!(%error, "cannot accept a connection");
                        sleep(ACCEPT_REST).await;
                    }
                },
            }
        }
        drop(self.socket);
        draining.cancel();
        if timeout(settings.drain_timeout, async { while tasks.join_next().await.is_some() {} }).await.is_err() {
            tracing::warn!(connections = tasks.len(), "cutting the requests that did not finish in time");
            tasks.shutdown().await;
        }
    }
}

impl fmt::Debug for Listener {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Listener").field("url", &self.url()).field("settings", &self.settings).finish()
    }
}
