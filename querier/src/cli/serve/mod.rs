//! `querier serve`: an api node, a backend, or both.

mod bullet;
mod limits;
mod parameters;
mod sources;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use clap::{Args, ValueEnum};
use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use pubsub_connect::Registry;
use pubsub_connect::backend::check_topic;
use pubsub_rest::listener::Listener;
use tokio_util::sync::CancellationToken;

use self::bullet::BulletFlags;
use self::limits::ServerLimits;
use self::sources::Sources;
use super::Failure;
use super::limits::Limits;
use super::listening::{Listening, Logging, connect};
use super::signals::Signals;
use super::topic::Connections;
use crate::server::bullet::Bullet;
use crate::server::{self, Metrics, Node, Uploads};
use crate::{Client, SERVICE, SqlSerDe};

const SIGXFSZ: i32 = 25;

#[derive(Args)]
#[command(after_help = "\
Each flag can also be a variable, as QUERIER_DATA_DIR, or a line of the config file, as data-dir = \"…\".

Examples:
  querier serve --demo
  curl --data-binary @flights.jsonl localhost:7700/v1/streams/flights/records
  querier serve --role backend --pubsub kafka://kafka:9092 --stream clicks=kafka://kafka:9092/clicks
  querier serve --role api --pubsub kafka://kafka:9092 --listen 0.0.0.0:7700 --token-file token.txt")]
pub(super) struct Serve {
    /// The address to listen on. One past loopback needs a token. A backend alone takes 127.0.0.1:7702
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:7700")]
    #[arg(default_value_if("role", "backend", "127.0.0.1:7702"))]
    listen: String,
    /// The folder for all that outlives the process
    #[arg(long, value_name = "DIR", default_value = "querier-data")]
    data_dir: PathBuf,
    /// The folder that finished buckets of history move to [default: they stay in the data folder]
    #[cfg(feature = "history")]
    #[arg(long, value_name = "DIR")]
    hand_off_dir: Option<PathBuf>,
    /// The PubSub between api nodes and the backend: a URL, or a connection's name [default: SQLite in the data folder]
    #[arg(long, value_name = "URL")]
    pubsub: Option<String>,
    /// Which half of the service this process is
    #[arg(long, value_name = "ROLE", default_value = "all")]
    role: Role,
    /// The name that the nodes of one service share, and that its topics start with
    #[arg(long, value_name = "NAME", default_value = SERVICE)]
    service: String,
    /// A TOML file of settings and named connections
    #[arg(long, value_name = "FILE", env = "QUERIER_CONFIG")]
    config: Option<PathBuf>,
    /// Replay some example flights into the stream `flights`, over and over
    #[arg(long)]
    demo: bool,
    #[command(flatten)]
    sources: Sources,
    #[command(flatten)]
    logging: Logging,
    #[command(flatten)]
    listening: Listening,
    #[command(flatten)]
    limits: Limits,
    #[command(flatten)]
    server_limits: ServerLimits,
    #[command(flatten)]
    bullet: BulletFlags,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Role {
    /// Both halves
    All,
    /// Takes HTTP requests, and passes them on. There may be any number
    Api,
    /// Runs the queries. There is one
    Backend,
}

impl Serve {
    pub(super) fn execute(self, registry: &Registry) -> Result<(), Failure> {
        self.logging.start();
        let runtime = tokio::runtime::Runtime::new()?;
        let outcome = runtime.block_on(self.serve(registry));
        // An upload that did not finish in time may still hold a thread.
        runtime.shutdown_background();
        outcome
    }

    async fn serve(&self, registry: &Registry) -> Result<(), Failure> {
        if self.demo && self.role == Role::Backend {
            return Err(Failure::usage(
                "--demo posts records, which a backend alone does not take; give it to an api node",
            ));
        }
        check_topic(&self.service).map_err(|error| Failure::usage(format_args!("--service: {error}")))?;
        let settings = self.server_limits.settings(self.limits.settings().map_err(Failure::usage)?);
        let settings = self.sources.declare(settings).map_err(Failure::usage)?;
        let connections = match &self.config {
            Some(path) => Connections::read(Some(path)).map_err(Failure::Usage)?,
            None => Connections::default(),
        };
        let schema = self.bullet.schema()?;
        let grace = self.server_limits.grace;
        // Uploads, the backend and the last clips each have the grace in turn.
        let listener = self.listening.builder()?.drain_timeout(grace.saturating_mul(3) + Duration::from_secs(1));
        let listener = server::public_paths().fold(listener, |listener, path| listener.public_path(path));
        let listener = Listening::bind(listener, &self.listen).await?;
        let metrics = Metrics::install()?;
        // A file that reaches the process's limit then fails to grow, as on a full disk, and does not kill it.
        let _too_large = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::from_raw(SIGXFSZ))?;

        let bus = connect(registry, &self.pubsub_url(&connections)?).await?;
        let service = self.server_limits.service(bus.service(&self.service));
        let mut client = Client::builder(&bus).service(service.clone()).serde(SqlSerDe::lazy());
        let mut backend = self
            .server_limits
            .backend(self.limits.backend(&bus, settings.clone()))
            .service(service)
            .data_dir(&self.data_dir);
        #[cfg(feature = "history")]
        if let Some(folder) = &self.hand_off_dir {
            backend = backend.hand_off_dir(folder);
        }
        for (name, url) in connections.urls() {
            let bus = registry.connect(&url).await.with_context(|| format!("connection {name:?}"))?;
            (client, backend) = (client.connection(name, bus.clone()), backend.connection(name, bus));
        }
        let backend = match self.role {
            Role::Api => None,
            Role::All => Some(self.sources.start(backend, registry, &connections).await?),
            Role::Backend => {
                let backend = self.sources.start(backend, registry, &connections).await?;
                return until_stopped(listener, server::probes_alone(metrics), backend.shutdown()).await;
            }
        };
        let client = match &backend {
            Some(backend) => backend.client().await?,
            None => client.connect().await?,
        };
        let uploads = Uploads::new(self.server_limits.uploads(listener.max_body_size(), self.limits.record()));
        let node = Arc::new(Node::new(client, backend, uploads, self.limits.max_statement_size));
        if self.demo {
            tokio::spawn(server::replay_flights(Arc::clone(&node)));
        }
        let responders = self.bullet.responders(&bus, registry, &connections).await?;
        let largest_result = self.server_limits.max_backlog;
        let bullet =
            Bullet { node: Arc::clone(&node), settings, largest_result, responders: responders.clone(), schema };
        let router = server::api(Arc::clone(&node), bullet, metrics, parameters::PARAMETERS);
        let drain = async {
            let drained = node.drain(grace).await;
            responders.drain(grace).await;
            drained
        };
        until_stopped(listener, router, drain).await?;
        if !matches!(tokio::time::timeout(grace, node.close()).await, Ok(Ok(()))) {
            tracing::warn!("the backend was not told of this node's end; its queries end with their lease");
        }
        Ok(())
    }

    fn pubsub_url(&self, connections: &Connections) -> Result<String, Failure> {
        let Some(given) = &self.pubsub else {
            let folder = &self.data_dir;
            std::fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
            let file = folder.join("pubsub.db");
            return Ok(format!("sqlite://{}", percent_encode(file.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC)));
        };
        let url = connections.url(given).unwrap_or_else(|| given.clone());
        if !url.contains(':') {
            return Err(Failure::usage(format_args!(
                "there is no connection named {given:?}; --pubsub takes one of the config file, or a URL"
            )));
        }
        if url.starts_with("memory:") && self.role != Role::All {
            return Err(Failure::usage("memory:// reaches no other process; use another PubSub, or --role all"));
        }
        Ok(url)
    }
}

/// Serves until SIGTERM or Ctrl-C, and then while `drain` runs and the open requests end. A second signal ends it.
async fn until_stopped(
    listener: Listener,
    router: axum::Router,
    drain: impl Future<Output = crate::Result<()>>,
) -> Result<(), Failure> {
    let (mut signals, draining) = (Signals::stop()?, CancellationToken::new());
    tracing::info!("listening on {}", listener.url());
    let mut serving = tokio::spawn(listener.serve(router, draining.clone().cancelled_owned()));
    tokio::select! {
        () = signals.next() => {}
        ended = &mut serving => return Ok(ended?),
    }
    tracing::info!("shutting down");
    draining.cancel();
    tokio::select! {
        (served, drained) = async { tokio::join!(serving, drain) } => Ok(served.map(|()| drained)??),
        () = signals.next() => Err(anyhow::anyhow!("stopped at a second signal, before all clients were told").into()),
    }
}
