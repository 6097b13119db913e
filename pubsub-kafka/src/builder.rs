//! How to reach a cluster, as calls or as a URL.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use pubsub_core::backend::{Secret, UrlOptions};
use pubsub_core::{Error, Result};

use crate::KafkaPubSub;
use crate::cluster::Cluster;
use crate::settings::{Settings, is_librdkafka_name, main_name};

/// The settings of a [`KafkaPubSub`].
///
/// ```
/// use pubsub_kafka::{KafkaPubSub, Mechanism};
///
/// let builder = KafkaPubSub::builder("a:9093,b:9093").sasl(Mechanism::ScramSha512, "billing", "hunter2");
/// assert!(!format!("{builder:?}").contains("hunter2"));
/// builder.set("linger.ms", "20").build()?;
/// # Ok::<(), pubsub_core::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct KafkaBuilder {
    brokers: String,
    partitions: Option<u32>,
    replication_factor: Option<u16>,
    timeout: Duration,
    tls: Option<bool>,
    ca_file: Option<PathBuf>,
    sasl: Option<(Mechanism, String, Secret)>,
    passed_on: BTreeMap<String, Secret>,
}

impl KafkaBuilder {
    pub(crate) fn new(brokers: String) -> Self {
        Self {
            brokers,
            partitions: None,
            replication_factor: None,
            timeout: Duration::from_secs(8),
            tls: None,
            ca_file: None,
            sasl: None,
            passed_on: BTreeMap::new(),
        }
    }

    /// Starts from `kafka://[user:password@]host:port[,host:port][?option=value&…]`.
    ///
    /// The options are `partitions`, `replication_factor`, `timeout` (as in `30s`), `tls`, `ca_file`, `mechanism`,
    /// `user`, and `password`, `password_env` or `password_file`. Any of librdkafka's is [`set`](Self::set).
    pub fn from_url(url: &str) -> Result<Self> {
        let mut url = UrlOptions::parse(url)?;
        if url.scheme() != "kafka" {
            return Err(Error::invalid(format!("{url} is not a kafka:// URL")));
        }
        let mut builder = Self::new(url.location().trim_end_matches('/').to_owned());
        builder.partitions = url.take("partitions")?;
        builder.replication_factor = url.take("replication_factor")?;
        builder.timeout = url.take_duration("timeout")?.unwrap_or(builder.timeout);
        builder.tls = url.take("tls")?;
        builder.ca_file = url.take("ca_file")?;
        builder.sasl = take_sasl(&mut url)?;
        for (name, value) in url.take_matching(is_librdkafka_name) {
            builder = builder.set(name, value);
        }
        url.finish()?;
        Ok(builder)
    }

    /// Sets how many partitions a topic gets when it is created. By default the broker decides.
    pub fn partitions(self, partitions: u32) -> Self {
        Self { partitions: Some(partitions), ..self }
    }

    /// Sets how many replicas a topic gets when it is created. By default the broker decides.
    pub fn replication_factor(self, replicas: u16) -> Self {
        Self { replication_factor: Some(replicas), ..self }
    }

    /// Sets how long a send, or any other request, waits for the cluster: from 1 s to 15 min. The default is 8 s.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Sets whether connections use TLS. By default they do when there is a password or a CA file.
    pub fn tls(self, tls: bool) -> Self {
        Self { tls: Some(tls), ..self }
    }

    /// Trusts the certificates in this PEM file, in place of the system's.
    pub fn ca_file(self, path: impl Into<PathBuf>) -> Self {
        Self { ca_file: Some(path.into()), ..self }
    }

    /// Signs in with SASL.
    pub fn sasl(self, mechanism: Mechanism, user: impl Into<String>, password: impl Into<Secret>) -> Self {
        Self { sasl: Some((mechanism, user.into(), password.into())), ..self }
    }

    /// Passes a setting to librdkafka, over any that this builder would make, the brokers excepted.
    ///
    /// [`build`](Self::build) refuses an unknown one, and the few that delivery depends on, such as
    /// `enable.auto.commit`.
    pub fn set(mut self, name: impl AsRef<str>, value: impl Into<Secret>) -> Self {
        self.passed_on.insert(main_name(name.as_ref()).to_owned(), value.into());
        self
    }

    /// Checks the settings, and makes the PubSub.
    pub fn build(self) -> Result<KafkaPubSub> {
        if !(Duration::from_secs(1)..=Duration::from_mins(15)).contains(&self.timeout) {
            return Err(Error::invalid("Kafka's timeout must be from 1 s to 15 min"));
        }
        let partitions = count("partitions", self.partitions)?;
        let replicas = count("replicas", self.replication_factor.map(u32::from))?;
        let mut chosen = self.security()?;
        chosen.extend(self.passed_on);
        let settings = Settings::new(&self.brokers, self.timeout, chosen)?;
        Ok(KafkaPubSub { cluster: Arc::new(Cluster::new(settings, partitions, replicas)?) })
    }

    fn security(&self) -> Result<BTreeMap<String, Secret>> {
        let protocol = match (self.sasl.is_some(), self.tls.unwrap_or(self.sasl.is_some() || self.ca_file.is_some())) {
            (_, false) if self.ca_file.is_some() => return Err(Error::invalid("a CA file is of no use with TLS off")),
            (false, false) => "plaintext",
            (false, true) => "ssl",
            (true, false) => "sasl_plaintext",
            (true, true) => "sasl_ssl",
        };
        let mut settings = vec![("security.protocol", protocol)];
        if let Some(path) = &self.ca_file {
            let path = path.to_str().ok_or_else(|| Error::invalid(format!("the path {path:?} is not UTF-8")))?;
            settings.push(("ssl.ca.location", path));
        }
        if let Some((mechanism, user, password)) = &self.sasl {
            settings.push(("sasl.mechanism", mechanism.name()));
            settings.extend([("sasl.username", user.as_str()), ("sasl.password", password.expose())]);
        }
        Ok(settings.into_iter().map(|(name, value)| (name.to_owned(), value.into())).collect())
    }
}

fn take_sasl(url: &mut UrlOptions) -> Result<Option<(Mechanism, String, Secret)>> {
    let mechanism = url.take("mechanism")?;
    let (user, password) = match (url.take_credentials(), url.take("user")?, url.take_secret("password")?) {
        (None, None, None) if mechanism.is_none() => return Ok(None),
        (None, Some(user), Some(password)) => (user, password),
        (Some((user, none)), None, Some(password)) if none.expose().is_empty() => (user, password),
        (Some((user, password)), None, None) if !password.expose().is_empty() => (user, password),
        _ => return Err(Error::invalid(format!("to sign in to {url}, give one user and one password"))),
    };
    Ok(Some((mechanism.unwrap_or(Mechanism::Plain), user, password)))
}

/// A count as Kafka takes it, where -1 leaves it to the broker.
fn count(what: &str, given: Option<u32>) -> Result<i32> {
    const MOST: u32 = 10_000;
    match given {
        None => Ok(-1),
        Some(count @ 1..=MOST) => Ok(count.cast_signed()),
        Some(count) => Err(Error::invalid(format!("a new topic can have 1 to {MOST} {what}, not {count}"))),
    }
}

/// How SASL proves a password.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Mechanism {
    /// `PLAIN`, which sends it as it is.
    Plain,
    /// `SCRAM-SHA-256`.
    ScramSha256,
    /// `SCRAM-SHA-512`.
    ScramSha512,
}

impl Mechanism {
    fn name(self) -> &'static str {
        match self {
            Self::Plain => "PLAIN",
            Self::ScramSha256 => "SCRAM-SHA-256",
            Self::ScramSha512 => "SCRAM-SHA-512",
        }
    }
}

impl FromStr for Mechanism {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        [Self::Plain, Self::ScramSha256, Self::ScramSha512]
            .into_iter()
            .find(|mechanism| mechanism.name().eq_ignore_ascii_case(name))
            .ok_or_else(|| Error::invalid("the mechanisms are PLAIN, SCRAM-SHA-256 and SCRAM-SHA-512"))
    }
}
