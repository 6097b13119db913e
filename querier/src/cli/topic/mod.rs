//! Topics as the input and the output of `querier run`.

mod address;
mod group;
mod publish;
mod reading;

use std::path::PathBuf;
use std::time::SystemTime;

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use jiff::tz::TimeZone;
use pubsub_connect::backend::{check_group, check_topic};
use pubsub_connect::{Bus, ErrorKind, Registry, Start};
use querier_record::time;

pub(super) use self::address::{Address, Connections};
pub(super) use self::publish::Destination;
pub(super) use self::reading::{Reading, Subscriptions};
use super::Failure;
use crate::{Extent, Query, Stream, TopicOptions, Until};

/// The flags that say how topics are read and written.
#[derive(Args)]
#[command(next_help_heading = "Topics")]
pub(super) struct Topics {
    /// Where reading starts: earliest, latest, a timestamp, or an age such as 30m [default: latest; earliest with
    /// --until or --group]
    #[arg(long, value_name = "START")]
    from: Option<String>,
    /// Where reading ends: end, a timestamp, or an age [default: nowhere]
    #[arg(long, value_name = "END")]
    until: Option<String>,
    /// Read as a member of this group, and commit what has been output
    #[arg(long, value_name = "NAME")]
    group: Option<String>,
    /// Publish each row to this topic, and print none
    #[arg(long, value_name = "TOPIC", conflicts_with = "format")]
    to: Option<String>,
    /// The column that is each published row's key
    #[arg(long, value_name = "COLUMN", requires = "to")]
    key: Option<String>,
    /// A setting of Kafka's client; repeat it for more
    #[arg(short = 'X', value_name = "KEY=VALUE")]
    kafka_settings: Vec<String>,
    /// A file of such settings, one on each line
    #[arg(long, value_name = "FILE")]
    kafka_config: Option<PathBuf>,
    /// The file that names connections, for CONNECTION:TOPIC [default: ~/.config/querier/config.toml]
    #[arg(long, value_name = "FILE", env = "QUERIER_CONFIG")]
    config: Option<PathBuf>,
}

/// A topic that is an input, and how it is read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Topic {
    address: Address,
    start: Start,
    until: Option<Until>,
    pub(super) group: Option<String>,
    /// Whether the user may not know that older messages are passed over.
    starts_unasked: bool,
}

impl Topics {
    /// The topic that an input names, if it names one. A lookup table is read whole, whatever the flags say.
    pub(super) fn find(&self, input: &str, is_table: bool, zone: Option<&str>) -> Result<Option<Topic>> {
        let Some(address) = self.address(input)? else { return Ok(None) };
        let (start, until, group) = (Start::Earliest, Some(Until::End), None);
        let whole = Topic { address, start, until, group, starts_unasked: false };
        if is_table {
            return Ok(Some(whole));
        }
        let until = match self.until.as_deref() {
            None => None,
            Some("end") => Some(Until::End),
            Some(text) => Some(Until::Time(moment(text, zone).with_context(|| wrong("--until", text, "end"))?)),
        };
        let start = match self.from.as_deref() {
            None if until.is_some() || self.group.is_some() => Start::Earliest,
            Some("earliest") => Start::Earliest,
            None | Some("latest") => Start::Latest,
            Some(text) => Start::Time(moment(text, zone).with_context(|| wrong("--from", text, "earliest, latest"))?),
        };
        if let (Start::Time(start), Some(Until::Time(end))) = (&start, until) {
            ensure!(*start <= end, "--from is after --until");
        }
        let starts_unasked = self.from.is_none() && start == Start::Latest;
        Ok(Some(Topic { start, until, group: self.group.clone(), starts_unasked, ..whole }))
    }

    /// Refuses flags that do not fit the inputs or the queries, and gives the topic that takes the rows.
    pub(super) fn check(&self, queries: &[Query], inputs: &[&Topic]) -> Result<Option<Destination>> {
        let flags = [("--from", &self.from), ("--until", &self.until), ("--group", &self.group)];
        if let Some((flag, _)) = flags.iter().find(|(_, value)| value.is_some() && inputs.is_empty()) {
            bail!("{flag} is for a topic, and no input is one; write one such as kafka://host:9092/NAME");
        }
        if let Some(name) = &self.group {
            check_group(name)?;
            group::check(queries, inputs)?;
        }
        let destination = self.to.as_deref().map(|to| self.destination(to, queries)).transpose()?;
        let to = destination.as_ref().map(|destination| &destination.address);
        if let Some(same) = inputs.iter().find(|input| Some(&input.address) == to && input.until != Some(Until::End)) {
            bail!("the rows would be read again from {same}, without end; give --to another topic");
        }
        ensure!(
            (self.kafka_settings.is_empty() && self.kafka_config.is_none())
                || inputs.iter().map(|input| &input.address).chain(to).any(|topic| topic.scheme() == "kafka"),
            "-X and --kafka-config are for kafka:// topics, and there is none; put other PubSubs' options in their URL"
        );
        Ok(destination)
    }

    fn destination(&self, to: &str, queries: &[Query]) -> Result<Destination> {
        let address = self.address(to)?;
        let address = address.context("--to names no topic; write one such as kafka://host:9092/NAME")?;
        ensure!(
            address.scheme() != "memory",
            "--to memory:// would discard the rows, since that PubSub ends with this process; \
             keep them in one such as sqlite://rows.db?topic=NAME"
        );
        let [query] = queries else { bail!("--to takes the rows of one query; run each statement by itself") };
        if let (Some(key), Some(columns)) = (&self.key, query.columns()) {
            ensure!(columns.contains(key), "--key {key} is no column of the result; it has: {}", columns.join(", "));
        }
        Ok(Destination { address, key: self.key.clone() })
    }

    fn address(&self, text: &str) -> Result<Option<Address>> {
        let is_name = |name: &str| check_topic(name).is_ok();
        let mut address = match text.split_once(':') {
            Some((scheme, rest)) if rest.starts_with("//") && !scheme.contains('/') => Address::parse(text)?,
            Some((name, topic)) if is_name(name) && is_name(topic) && !std::path::Path::new(text).exists() => {
                let connections = Connections::read(self.config.as_deref())?;
                connections.topic(name, topic).with_context(|| match connections.names().join(", ") {
                    none if none.is_empty() => format!("{text} is no file, and no config file names a connection"),
                    known => format!("{text} is no file, and {name} is no connection; the config file has: {known}"),
                })?
            }
            _ => return Ok(None),
        };
        if address.scheme() == "kafka" {
            self.add_kafka_settings(&mut address)?;
        }
        Ok(Some(address))
    }

    /// `-X` wins over the URL, which wins over the file. A line that is wrong is not quoted: it may be a secret.
    fn add_kafka_settings(&self, address: &mut Address) -> Result<()> {
        let pair = |line: &str| line.split_once('=').map(|(key, value)| (key.trim().to_owned(), value.to_owned()));
        let mut options = std::collections::BTreeMap::new();
        if let Some(path) = &self.kafka_config {
            let text = std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
            let lines = (1..).zip(text.lines().map(str::trim));
            for (number, line) in lines.filter(|(_, line)| !line.is_empty() && !line.starts_with('#')) {
                let (key, value) =
                    pair(line).with_context(|| format!("{}:{number}: write KEY=VALUE", path.display()))?;
                options.insert(key, value.trim().to_owned());
            }
        }
        options.append(&mut address.options);
        for setting in &self.kafka_settings {
            options.extend([pair(setting).context("write -X KEY=VALUE, as in -X client.id=mine")?]);
        }
        address.options = options;
        Ok(())
    }
}

impl Topic {
    /// Reads what it holds now, by itself and in no group.
    pub(super) async fn read_into(&self, stream: &Stream, registry: &Registry) -> Result<(), Failure> {
        let options = TopicOptions::default().start(Start::Earliest).until(Until::End);
        stream.read_topic(&self.connect(registry).await?, &self.address.topic, options).await?;
        Ok(())
    }

    async fn connect(&self, registry: &Registry) -> Result<Bus, Failure> {
        // Connecting would create it.
        if let Some(file) = self.address.file().filter(|file| !file.exists()) {
            return Err(anyhow::anyhow!("cannot read {self}: there is no file {}", file.display()).into());
        }
        connect(registry, &self.address).await
    }

    pub(super) fn extent(&self) -> Extent {
        if self.until.is_some() { Extent::Ends } else { Extent::Endless }
    }
}

impl std::fmt::Display for Topic {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.address.fmt(f)
    }
}

/// The time that a timestamp or an age names.
fn moment(text: &str, zone: Option<&str>) -> Option<SystemTime> {
    match humantime::parse_duration(text) {
        Ok(age) => SystemTime::now().checked_sub(age),
        Err(_) => {
            let zone = zone.map_or(Ok(TimeZone::UTC), TimeZone::get).ok()?;
            time::timestamp(time::parse(text, &zone)?).try_into().ok()
        }
    }
}

fn wrong(flag: &str, text: &str, words: &str) -> String {
    format!("{flag} cannot be {text:?}; write {words}, a timestamp such as 2026-01-31T12:00:00Z, or an age such as 30m")
}

async fn connect(registry: &Registry, address: &Address) -> Result<Bus, Failure> {
    registry.connect(&address.url()).await.map_err(|error| failure(error.kind(), format!("{address}: {error}")))
}

/// What the user asked for wrongly is told from what went wrong.
fn failure(kind: ErrorKind, message: String) -> Failure {
    match kind {
        ErrorKind::Invalid | ErrorKind::Unsupported => Failure::usage(message),
        _ => anyhow::Error::msg(message).into(),
    }
}
