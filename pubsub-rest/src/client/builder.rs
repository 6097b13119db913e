//! The client's settings.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use pubsub_core::backend::{Secret, UrlOptions};
use pubsub_core::{Capabilities, Error, ErrorKind, Result};
use reqwest::{Client, Method, Url};

use super::http::{Call, Http};
use super::{Remote, RestPubSub};
use crate::{token, wire};

const LONGEST_TIMEOUT: Duration = Duration::from_secs(24 * 3600);

/// The settings of a [`RestPubSub`].
#[derive(Clone)]
#[must_use]
pub struct RestBuilder {
    url: String,
    token: Option<Secret>,
    ca_file: Option<PathBuf>,
    timeout: Duration,
    lease: Duration,
}

impl RestBuilder {
    pub(super) fn new(url: String) -> Self {
        Self { url, token: None, ca_file: None, timeout: Duration::from_secs(30), lease: wire::DEFAULT_LEASE }
    }

    pub(super) fn from_url(url: &str) -> Result<Self> {
        let mut url = UrlOptions::parse(url)?;
        let mut builder = Self::new(url.to_string());
        builder.token = url.take_secret("token")?;
        builder.ca_file = url.take("ca_file")?;
        builder.timeout = url.take_duration("timeout")?.unwrap_or(builder.timeout);
        builder.lease = url.take_duration("lease")?.unwrap_or(builder.lease);
        url.finish()?;
        Ok(builder)
    }

    /// Sets the bearer token that the broker asks for.
    pub fn token(self, token: impl Into<Secret>) -> Self {
        Self { token: Some(token.into()), ..self }
    }

    /// Trusts the certificates in a PEM file, in place of the system's.
    pub fn ca_file(self, path: impl Into<PathBuf>) -> Self {
        Self { ca_file: Some(path.into()), ..self }
    }

    /// Sets how long a call keeps trying a broker that is down or silent. The default is 30 s.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Sets how long the broker keeps the messages of a subscriber that has died. The default is 30 s.
    pub fn lease(self, lease: Duration) -> Self {
        Self { lease, ..self }
    }

    /// Asks the broker what it can do. If it cannot be reached, this fails at once.
    pub async fn connect(self) -> Result<RestPubSub> {
        if self.timeout.is_zero() || self.timeout > LONGEST_TIMEOUT {
            return Err(Error::invalid(format!("a timeout is above 0 and at most a day, not {:?}", self.timeout)));
        }
        self.token.as_ref().map_or(Ok(()), token::check)?;
        let url = self.parse_url()?;
        let base = url.as_str().trim_end_matches('/').to_owned();
        let (client, unpooled) = (self.client(&url, usize::MAX)?, self.client(&url, 0)?);
        let http = Http { client, unpooled, base, token: self.token, timeout: self.timeout };

        let answer = http.once(&Call::new(Method::GET, String::new()), self.timeout).await?;
        let (theirs, ours) = (http.parse::<wire::Versioned>(&answer)?.version, wire::VERSION);
        if theirs != ours {
            let message = format!("{} speaks version {theirs} of the protocol, and this client {ours}", http.base);
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        let about: wire::About = http.parse(&answer)?;
        let known = about.capabilities.into_iter().filter_map(|name| serde_json::from_value(name).ok());
        Ok(RestPubSub(Arc::new(Remote {
            http,
            capabilities: Capabilities::from_iter(known).with_max_message_size(about.max_message_size),
            max_body_size: about.max_body_size,
            lease: self.lease,
            transient: Default::default(),
        })))
    }

    fn parse_url(&self) -> Result<Url> {
        let shown = UrlOptions::parse(&self.url)?;
        let refuse = |reason: &str| Error::invalid(format!("{shown} is not a broker's URL: {reason}"));
        let url = Url::parse(&self.url).map_err(|error| refuse(&error.to_string()))?;
        if !matches!(url.scheme(), "http" | "https") {
            return Err(refuse("it starts with http:// or https://"));
        }
        if url.query().is_some() || url.fragment().is_some() || url.authority().contains('@') {
            return Err(refuse("it has only a host, a port and a path, and the builder takes the rest"));
        }
        if url.scheme() == "http" && self.ca_file.is_some() {
            return Err(refuse("a ca_file needs https://"));
        }
        Ok(url)
    }

    fn client(&self, url: &Url, idle_connections: usize) -> Result<Client> {
        let client = crate::http_client(url, self.ca_file.as_deref())?.pool_max_idle_per_host(idle_connections);
        // Ahead of the request's own timeout, which could not tell that nothing was sent.
        client.connect_timeout(self.timeout / 2).build().map_err(Error::other)
    }
}

impl fmt::Debug for RestBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RestBuilder").field("url", &UrlOptions::parse(&self.url).ok()).finish_non_exhaustive()
    }
}
