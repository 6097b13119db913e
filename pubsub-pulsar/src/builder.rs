//! The settings, from code or from a URL.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use pubsub_core::backend::{Secret, UrlOptions};
use pubsub_core::{Capabilities, Capability, Error, Result};

use crate::PulsarPubSub;
use crate::client::{Address, Admin, Client, Settings, Transport};

/// What an entry takes of a broker's limit besides its message. A bookie drops its connection on a frame over that.
const ENTRY_OVERHEAD: usize = 1 << 10;
const LONGEST_WAIT: Duration = Duration::from_secs(24 * 3600);

/// The settings of a [`PulsarPubSub`].
///
/// ```no_run
/// # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let pulsar = pubsub_pulsar::PulsarPubSub::builder("pulsar.example.com:6651")
///     .tls(true)
///     .token(std::env::var("PULSAR_TOKEN")?)
///     .namespace("shop/orders")
///     .connect()
///     .await?;
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct PulsarBuilder {
    addresses: String,
    tls: bool,
    ca_file: Option<PathBuf>,
    token: Option<Secret>,
    namespace: String,
    partitions: Option<u32>,
    /// Hidden, in case it was given a password.
    admin_url: Option<Secret>,
    batching: bool,
    timeout: Duration,
    partition_refresh: Duration,
}

impl PulsarBuilder {
    pub(crate) fn new(addresses: String) -> Self {
        Self {
            addresses,
            tls: false,
            ca_file: None,
            token: None,
            namespace: "public/default".to_owned(),
            partitions: None,
            admin_url: None,
            batching: true,
            timeout: Duration::from_secs(8),
            partition_refresh: Duration::from_secs(30),
        }
    }

    /// Reads `pulsar://host:port[,host:port]`, or `pulsar+ssl://…` for TLS.
    ///
    /// The options are named as this type's methods are: `ca_file`, `token` (or `token_env` or `token_file`),
    /// `namespace`, `partitions`, `admin_url`, `batching`, `timeout` and `partition_refresh`. Times are like `500ms`.
    pub fn from_url(url: &str) -> Result<Self> {
        let mut url = UrlOptions::parse(url)?;
        let tls = match url.scheme() {
            "pulsar" => false,
            "pulsar+ssl" => true,
            _ => return Err(Error::invalid(format!("{url} starts with neither pulsar:// nor pulsar+ssl://"))),
        };
        let defaults = Self::new(url.location().to_owned());
        let builder = Self {
            tls,
            ca_file: url.take("ca_file")?,
            token: url.take_secret("token")?,
            namespace: url.take("namespace")?.unwrap_or(defaults.namespace),
            partitions: url.take("partitions")?,
            admin_url: url.take::<String>("admin_url")?.map(Secret::new),
            batching: url.take("batching")?.unwrap_or(defaults.batching),
            timeout: url.take_duration("timeout")?.unwrap_or(defaults.timeout),
            partition_refresh: url.take_duration("partition_refresh")?.unwrap_or(defaults.partition_refresh),
            addresses: defaults.addresses,
        };
        url.finish().map(|()| builder)
    }

    /// Sets whether brokers are reached over TLS. Their certificates and names are always checked.
    pub fn tls(self, tls: bool) -> Self {
        Self { tls, ..self }
    }

    /// Trusts the certificates in a PEM file, in place of the system's.
    pub fn ca_file(self, path: impl Into<PathBuf>) -> Self {
        Self { ca_file: Some(path.into()), ..self }
    }

    /// Authenticates with a token.
    pub fn token(self, token: impl Into<Secret>) -> Self {
        Self { token: Some(token.into()), ..self }
    }

    /// Sets the `tenant/namespace` that holds the topics. The default is `public/default`.
    pub fn namespace(self, namespace: impl Into<String>) -> Self {
        Self { namespace: namespace.into(), ..self }
    }

    /// Sets how many partitions a topic is created with, which takes an [`admin_url`](Self::admin_url).
    /// By default the broker creates topics, as its own settings say.
    pub fn partitions(self, partitions: u32) -> Self {
        Self { partitions: Some(partitions), ..self }
    }

    /// Has missing topics created through Pulsar's HTTP API, as at `http://localhost:8080`.
    pub fn admin_url(self, url: impl Into<String>) -> Self {
        Self { admin_url: Some(Secret::new(url)), ..self }
    }

    /// Sets whether messages that are sent together share an entry, as by default they do. It adds no wait.
    /// Turn it off where another program reads the topic by a `Key_Shared` subscription.
    pub fn batching(self, batching: bool) -> Self {
        Self { batching, ..self }
    }

    /// Sets how long the cluster may be unreachable or silent before a call fails. The default is 8 s.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Sets how often publishers and subscribers look for partitions added to their topic. The default is 30 s.
    pub fn partition_refresh(self, interval: Duration) -> Self {
        Self { partition_refresh: interval, ..self }
    }

    /// Connects, and so finds out at once if the cluster is down or refuses the token.
    pub async fn connect(self) -> Result<PulsarPubSub> {
        let batching = self.batching;
        let client = Arc::new(Client::new(self.into_settings()?));
        let max_message_size = client.any_broker().await?.max_message_size.saturating_sub(ENTRY_OVERHEAD);
        let capabilities = Capabilities::log()
            .with(Capability::Durable)
            .with(Capability::Holds)
            .with_max_message_size(max_message_size);
        Ok(PulsarPubSub { client, capabilities, batching })
    }

    fn into_settings(self) -> Result<Settings> {
        let scheme = if self.tls { "pulsar+ssl" } else { "pulsar" };
        let addresses = self.addresses.split(',').map(|address| Address::from_url(&format!("{scheme}://{address}")));
        let addresses = addresses.collect::<Result<_>>()?;
        let admin = self.admin()?;
        let transport = match &self.ca_file {
            Some(path) if self.tls || admin.as_ref().is_some_and(|admin| admin.address.is_tls) => {
                Transport::trusting(path)?
            }
            Some(_) => return Err(Error::invalid("ca_file is for TLS, which is off: use pulsar+ssl://")),
            None => Transport::default(),
        };
        let Self { token, namespace, timeout, partition_refresh, .. } = self;
        check_namespace(&namespace)?;
        for (name, wait) in [("timeout", timeout), ("partition_refresh", partition_refresh)] {
            if wait.is_zero() || wait > LONGEST_WAIT {
                return Err(Error::invalid(format!("{name} is more than 0 and at most a day, not {wait:?}")));
            }
        }
        Ok(Settings { addresses, transport, token, namespace, admin, timeout, partition_refresh })
    }

    fn admin(&self) -> Result<Option<Admin>> {
        match (self.admin_url.as_ref().map(Secret::expose), self.partitions) {
            (_, Some(0)) => Err(Error::invalid("a topic needs at least 1 partition")),
            (None, None) => Ok(None),
            (None, Some(_)) => Err(Error::invalid(
                "only Pulsar's HTTP API can choose a topic's partitions: also give admin_url, as in http://host:8080",
            )),
            (Some(url), partitions) if url.starts_with("http://") || url.starts_with("https://") => {
                Ok(Some(Admin { address: Address::from_url(url)?, partitions: partitions.unwrap_or(1) }))
            }
            (Some(_), _) => Err(Error::invalid("admin_url starts with http:// or https://")),
        }
    }
}

fn check_namespace(namespace: &str) -> Result<()> {
    let is_name = |name: &str| {
        !matches!(name, "" | "." | "..")
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_=:.".contains(&byte))
    };
    match namespace.split_once('/') {
        Some((tenant, name)) if is_name(tenant) && is_name(name) => Ok(()),
        _ => Err(Error::invalid(format!("{namespace:?} is not a tenant and a namespace, such as public/default"))),
    }
}
