//! `querier stage`: the parts of a backend that Spark runs.

use std::io::{stdin, stdout};
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Subcommand};
use pubsub_connect::Registry;
use querier_stage::{Declared, Terms};

use super::Failure;
use super::limits::size;
use super::listening::{Logging, connect, duration};
use super::signals::Signals;
use super::topic::{Address, Connections};
use crate::SERVICE;
use crate::backend::combine::{self, Options};

#[derive(Subcommand)]
pub(super) enum Stage {
    /// Take a batch's assignment and records, and give partial results
    Filter,
    /// Take a batch's assignment and partial results, and give them as one
    Merge,
    /// Hold the running queries, take each batch's partial results, and publish the clips
    Combine(Box<Combine>),
}

#[derive(Args)]
pub(super) struct Combine {
    /// The stream's name, and the topic that the driver reads
    #[arg(long, value_name = "NAME=URL")]
    stream: String,
    /// The folder for all that outlives the driver
    #[arg(long, value_name = "DIR")]
    data_dir: PathBuf,
    /// The PubSub of the api nodes: a URL, or a connection's name [default: that of the stream]
    #[arg(long, value_name = "URL")]
    pubsub: Option<String>,
    /// The name that the nodes of one service share
    #[arg(long, value_name = "NAME", default_value = SERVICE)]
    service: String,
    /// A TOML file of named connections
    #[arg(long, value_name = "FILE", env = "QUERIER_CONFIG")]
    config: Option<PathBuf>,
    /// The field that holds event time [default: the message's time]
    #[arg(long, value_name = "PATH")]
    timestamp: Option<String>,
    /// How that field spells time: s, ms, us, ns or a strftime pattern [default: the usual spellings]
    #[arg(long, value_name = "FORMAT")]
    timestamp_format: Option<String>,
    /// The zone of times that name none, and in which days begin
    #[arg(long, value_name = "ZONE")]
    time_zone: Option<String>,
    #[command(flatten)]
    logging: Logging,
    /// The memory for the state of all queries
    #[arg(long, value_name = "SIZE", value_parser = size, default_value = "1GB", help_heading = "Limits")]
    memory: usize,
    /// The memory for their state in one filter or merge
    #[arg(long, value_name = "SIZE", value_parser = size, default_value = "256MB", help_heading = "Limits")]
    task_memory: usize,
    /// How large the partial results of one filter or merge may be together
    #[arg(long, value_name = "SIZE", value_parser = partial_size, default_value = "32MB", help_heading = "Limits")]
    max_partial_size: usize,
    /// The longest record
    #[arg(long, value_name = "SIZE", value_parser = size, default_value = "16MiB", help_heading = "Limits")]
    max_record_size: usize,
    /// How many queries may run at once
    #[arg(long, value_name = "N", default_value_t = 10_000, help_heading = "Limits")]
    max_queries: usize,
    /// How much of a query's result may wait for its reader
    #[arg(long, value_name = "SIZE", value_parser = size, default_value = "64MiB", help_heading = "Limits")]
    max_backlog: usize,
    /// How long a query outlives an api node that has gone silent
    #[arg(long, value_name = "TIME", value_parser = duration, default_value = "30s", help_heading = "Limits")]
    lease: Duration,
}

impl Stage {
    pub(super) fn execute(self, registry: &Registry) -> Result<(), Failure> {
        match self {
            Self::Filter => Ok(querier_stage::filter(stdin().lock(), stdout().lock())?),
            Self::Merge => Ok(querier_stage::merge(stdin().lock(), stdout().lock())?),
            Self::Combine(combine) => {
                combine.logging.start();
                let runtime = tokio::runtime::Runtime::new()?;
                let outcome = runtime.block_on(combine.run(registry));
                // After a signal, a thread still waits for the standard input.
                runtime.shutdown_background();
                outcome
            }
        }
    }
}

impl Combine {
    async fn run(self, registry: &Registry) -> Result<(), Failure> {
        let named = self.stream.split_once('=').filter(|(name, _)| !name.is_empty() && !name.contains("://"));
        let (stream, url) = named.ok_or_else(|| Failure::usage("write --stream NAME=kafka://HOST:PORT/TOPIC"))?;
        let address = Address::parse(url).map_err(Failure::Usage)?;
        let connections = Connections::read(self.config.as_deref()).map_err(Failure::Usage)?;
        let pubsub = self.pubsub.map_or_else(|| address.url(), |given| connections.url(&given).unwrap_or(given));

        let Self { time_zone, timestamp, timestamp_format, max_record_size, max_partial_size, .. } = self;
        let declared = Declared { time_zone, timestamp, timestamp_format };
        let terms = Terms { declared, max_record_size, memory: self.task_memory, max_partial_size };
        let options = Options {
            stream: stream.to_owned(),
            takes_posts: address.url().split('?').next() == pubsub.split('?').next(),
            topic: address.topic,
            // Apart from Spark's checkpoint, and from the catalog of a `querier serve` that had this folder.
            data_dir: self.data_dir.join("combine"),
            settings: terms.settings().map_err(Failure::usage)?.memory(self.memory),
            terms,
            max_queries: self.max_queries,
            max_backlog: self.max_backlog,
            lease: self.lease,
        };
        let (service, mut signals) = (connect(registry, &pubsub).await?.service(&self.service), Signals::stop()?);
        let combine = combine::Combine::start(options, service).await?;
        let outcome = tokio::select! {
            outcome = combine.follow(stdin(), stdout()) => outcome,
            () = signals.next() => Ok(()),
        };
        combine.stop().await;
        Ok(outcome?)
    }
}

/// Half of a frame, which leaves room for the reasons of the queries that fail.
fn partial_size(text: &str) -> Result<usize, &'static str> {
    Some(size(text)?).filter(|&bytes| bytes <= 512 << 20).ok_or("write at most 512MiB")
}
