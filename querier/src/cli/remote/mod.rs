//! A server as the command line reaches it: over HTTP, or straight over its PubSub.

mod http;

use std::path::PathBuf;

use clap::Args;
use pubsub_connect::Registry;
use querier_sql::quoted;
use serde::de::IgnoredAny;

use self::http::{Http, HttpAnswer};
use super::Failure;
use super::listening::{connect, token};
use super::topic::Connections;
use crate::{Client, Clip, Error, RunningQuery, SERVICE, SqlSerDe};

const USUAL_SERVER: &str = "http://127.0.0.1:7700";

/// The flags that say which server to ask.
#[derive(Args)]
#[command(next_help_heading = "Server")]
pub(super) struct Target {
    /// The server's URL [default: http://127.0.0.1:7700]
    #[arg(long, value_name = "URL", env = "QUERIER_SERVER", hide_env_values = true)]
    server: Option<String>,
    /// A file that holds the server's token [default: $QUERIER_TOKEN, if set]
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// Trust the certificates in this PEM file, in place of the system's
    #[arg(long, value_name = "FILE", env = "QUERIER_CA_FILE")]
    ca_file: Option<PathBuf>,
    /// Ask the backend on this PubSub, with no api node: a URL, or the name of a connection in the config file
    #[arg(long, value_name = "URL")]
    pubsub: Option<String>,
    /// The name of the service on that PubSub
    #[arg(long, value_name = "NAME", default_value = SERVICE)]
    service: String,
}

/// A way to a backend. Clones share it.
#[derive(Clone)]
pub(super) struct Remote(Way<Http, Client>);

/// The clips of a query. Dropping it kills the query.
pub(super) struct Answer(Way<HttpAnswer, RunningQuery>);

#[derive(Clone)]
enum Way<H, P> {
    Http(H),
    PubSub(P),
}

impl Target {
    /// Whether a server is named, by a flag or by the environment.
    pub(super) fn is_given(&self) -> bool {
        self.server.is_some() || self.pubsub.is_some()
    }

    pub(super) fn is_given_by_flag(&self) -> bool {
        self.pubsub.is_some() || self.has_server_flag()
    }

    fn has_server_flag(&self) -> bool {
        self.server.is_some() && self.server != std::env::var("QUERIER_SERVER").ok()
    }

    pub(super) async fn connect(&self, registry: &Registry) -> Result<Remote, Failure> {
        let Some(pubsub) = &self.pubsub else {
            let (url, token) = (self.server.as_deref().unwrap_or(USUAL_SERVER), token(self.token_file.as_deref())?);
            return Ok(Remote(Way::Http(Http::new(url, token, self.ca_file.as_deref()).map_err(Failure::Usage)?)));
        };
        if self.has_server_flag() {
            return Err(Failure::usage("give --server or --pubsub, and not both"));
        }
        let mut url = pubsub.clone();
        if !url.contains("://") {
            let file = std::env::var_os("QUERIER_CONFIG").map(PathBuf::from);
            url = Connections::read(file.as_deref()).map_err(Failure::Usage)?.url(pubsub).unwrap_or(url);
        }
        let bus = connect(registry, &url).await?;
        let client = Client::builder(&bus).service(bus.service(&self.service)).serde(SqlSerDe::lazy());
        Ok(client.connect().await?.into())
    }
}

impl From<Client> for Remote {
    fn from(client: Client) -> Self {
        Self(Way::PubSub(client))
    }
}

impl Remote {
    /// Starts a query. A mistake in it is a [`Failure::Usage`].
    pub(super) async fn submit(&self, sql: &str) -> Result<Answer, Failure> {
        match &self.0 {
            Way::Http(http) => Ok(Answer(Way::Http(http.submit(sql).await?))),
            Way::PubSub(client) => match client.submit(sql).await {
                Ok(query) => Ok(Answer(Way::PubSub(query))),
                Err(mistake @ (Error::Sql(_) | Error::NotFound(_))) => Err(Failure::usage(mistake)),
                Err(error) => Err(error.into()),
            },
        }
    }

    /// Has a query end with its result so far, and KILL. One that has ended already is left alone.
    pub(super) async fn kill(&self, id: &str) -> Result<(), Failure> {
        match &self.0 {
            Way::Http(http) => http.kill(id).await,
            Way::PubSub(client) => match client.submit(&format!("TERMINATE {}", quoted(id, '\''))).await {
                Ok(done) => Ok(done.rows::<IgnoredAny>().await.map(drop)?),
                Err(Error::NotFound(_)) => Ok(()),
                Err(error) => Err(error.into()),
            },
        }
    }

    /// Tells the backend at once that the queries are over, which it would else learn from their leases.
    pub(super) async fn close(&self) {
        if let Way::PubSub(client) = &self.0 {
            let _ = tokio::time::timeout(std::time::Duration::from_secs(2), client.close()).await;
        }
    }
}

impl Answer {
    pub(super) fn id(&self) -> &str {
        match &self.0 {
            Way::Http(answer) => &answer.id,
            Way::PubSub(query) => query.id(),
        }
    }

    /// The next clip. There is exactly one last clip, also if the connection is lost. This is cancel safe.
    pub(super) async fn next_clip(&mut self) -> Option<Clip> {
        match &mut self.0 {
            Way::Http(answer) => answer.next_clip().await,
            Way::PubSub(query) => query.next_clip().await,
        }
    }
}
