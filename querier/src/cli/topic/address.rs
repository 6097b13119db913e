//! How a topic is named: by a URL, or by a connection of the config file.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use pubsub_connect::backend::{UrlOptions, check_topic};

use crate::cli::config::File;

/// The schemes whose URLs have no path of their own, so that one names a topic.
const BROKERS: [&str; 3] = ["kafka", "pulsar", "pulsar+ssl"];

/// A topic and its PubSub. It displays without credentials or options.
#[derive(Clone)]
pub(in crate::cli) struct Address {
    label: String,
    /// The PubSub's URL, up to its options.
    base: String,
    pub(super) options: BTreeMap<String, String>,
    pub(in crate::cli) topic: String,
}

impl Address {
    /// The topic that a URL names.
    pub(in crate::cli) fn parse(url: &str) -> Result<Self> {
        let mut address = Self::of_pubsub(url)?;
        let is_broker = BROKERS.contains(&&*address.scheme());
        let hosts = address.base.rfind('@').or(address.base.find("://").map(|colon| colon + 3)).unwrap_or_default();
        let path = address.base[hosts..].find('/').filter(|_| is_broker).map(|at| address.base.split_off(hosts + at));
        let in_path = path.as_deref().map(|path| &path[1..]).filter(|name| !name.is_empty());
        let pubsub = UrlOptions::parse(&address.base)?;
        let before_name = if is_broker { format!("{pubsub}/") } else { format!("{pubsub}?topic=") };
        address.topic = match (in_path, address.options.remove("topic")) {
            (Some(name), None) => decode(name),
            (None, Some(name)) => name,
            (None, None) => bail!("{pubsub} names no topic; write {before_name}NAME"),
            (Some(_), Some(_)) => bail!("{pubsub} names its topic twice; write {before_name}NAME"),
        };
        check_topic(&address.topic)?;
        address.label = before_name + &address.topic;
        Ok(address)
    }

    fn of_pubsub(url: &str) -> Result<Self> {
        UrlOptions::parse(url)?;
        let (base, query) = url.split_once('?').unwrap_or((url, ""));
        let pairs = query.split('&').filter(|pair| !pair.is_empty());
        let options = pairs.map(|pair| pair.split_once('=').unwrap_or((pair, "")));
        let options = options.map(|(name, value)| (decode(name), decode(value))).collect();
        Ok(Self { label: String::new(), base: base.to_owned(), options, topic: String::new() })
    }

    pub(super) fn scheme(&self) -> String {
        self.base.split(':').next().unwrap_or_default().to_ascii_lowercase()
    }

    /// The PubSub's URL, secrets and all.
    pub(in crate::cli) fn url(&self) -> String {
        let encode = |text| utf8_percent_encode(text, NON_ALPHANUMERIC);
        let options = self.options.iter().map(|(name, value)| format!("{}={}", encode(name), encode(value)));
        format!("{}?{}", self.base, options.collect::<Vec<_>>().join("&"))
    }

    /// The file of a SQLite PubSub.
    pub(super) fn file(&self) -> Option<PathBuf> {
        UrlOptions::parse(&self.base).ok().filter(|url| url.scheme() == "sqlite").map(|url| url.location().into())
    }
}

fn decode(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

/// The connections that a config file names. No error quotes a value of the file, since any may be a secret.
#[derive(Default)]
pub(in crate::cli) struct Connections(BTreeMap<String, Address>);

impl Connections {
    /// Reads this file, or else the user's own if there is one.
    pub(in crate::cli) fn read(given: Option<&Path>) -> Result<Self> {
        let folder = std::env::var_os("XDG_CONFIG_HOME").filter(|folder| !folder.is_empty()).map(PathBuf::from);
        let own = folder.or_else(|| Some(std::env::home_dir()?.join(".config"))).map(|f| f.join("querier/config.toml"));
        let Some(path) = given.or(own.as_deref().filter(|own| own.exists())) else { return Ok(Self::default()) };
        File::read(path).and_then(Self::parse).with_context(|| format!("cannot read {}", path.display()))
    }

    pub(super) fn names(&self) -> Vec<&str> {
        self.0.keys().map(String::as_str).collect()
    }

    pub(in crate::cli) fn topic(&self, connection: &str, topic: &str) -> Option<Address> {
        let pubsub = self.0.get(connection)?.clone();
        Some(Address { label: format!("{connection}:{topic}"), topic: topic.to_owned(), ..pubsub })
    }

    /// The URL of a connection, secrets and all.
    #[cfg(feature = "server")]
    pub(in crate::cli) fn url(&self, connection: &str) -> Option<String> {
        self.0.get(connection).map(Address::url)
    }

    #[cfg(feature = "server")]
    pub(in crate::cli) fn urls(&self) -> impl Iterator<Item = (&str, String)> {
        self.0.iter().map(|(name, address)| (&**name, address.url()))
    }

    fn parse(File { connections, .. }: File) -> Result<Self> {
        let read = |(name, settings): (&String, _)| {
            Ok((name.clone(), connection(settings).with_context(|| format!("connection {name:?}"))?))
        };
        connections.iter().map(read).collect::<Result<_>>().map(Self)
    }
}

fn connection(settings: &toml::Value) -> Result<Address> {
    let mut options = BTreeMap::new();
    flatten("", settings, &mut options)?;
    let mut address = Address::of_pubsub(&options.remove("url").context("it needs url = \"…\"")?)?;
    address.options.extend(options);
    Ok(address)
}

/// TOML makes tables of a name with dots, such as `sasl.password`.
fn flatten(name: &str, value: &toml::Value, options: &mut BTreeMap<String, String>) -> Result<()> {
    let text = match value {
        toml::Value::Table(table) => {
            let dot = if name.is_empty() { "" } else { "." };
            return table.iter().try_for_each(|(key, value)| flatten(&format!("{name}{dot}{key}"), value, options));
        }
        toml::Value::String(text) => text.clone(),
        toml::Value::Integer(number) => number.to_string(),
        toml::Value::Boolean(truth) => truth.to_string(),
        _ => bail!("{name:?} must be text, a whole number, true or false"),
    };
    options.insert(name.to_owned(), text);
    Ok(())
}

/// Whether two names are known to mean one topic.
impl PartialEq for Address {
    fn eq(&self, other: &Self) -> bool {
        let place = |address: &Self| {
            let options = ["namespace", "bootstrap.servers"].map(|name| address.options.get(name).cloned());
            (address.base.trim_end_matches('/').to_owned(), options)
        };
        self.topic == other.topic && place(self) == place(other)
    }
}

impl Eq for Address {}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.label)
    }
}

impl fmt::Debug for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
