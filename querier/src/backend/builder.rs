//! A backend's settings.

use std::collections::HashMap;
use std::fmt;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use pubsub_connect::{Bus, Service};

use super::{Backend, BadRecord};
use crate::posting::Topics;
use crate::{Query, Result, SERVICE, Settings};

/// A [`Backend`]'s settings.
#[derive(Debug)]
#[must_use = "a backend does nothing until it is started"]
pub struct BackendBuilder(Options);

pub(super) struct Options {
    pub(super) service: Service,
    pub(super) topics: Topics,
    pub(super) data_dir: Option<PathBuf>,
    #[cfg(feature = "history")]
    pub(super) hand_off_dir: Option<PathBuf>,
    /// The streams that are fed from a topic, with its PubSub and its name.
    pub(super) followed: Vec<(String, Bus, String)>,
    /// What a query with no `FROM` reads.
    pub(super) default_stream: Option<String>,
    pub(super) threads: NonZeroUsize,
    pub(super) max_queries: usize,
    pub(super) max_streams: usize,
    pub(super) grace: Duration,
    pub(super) settings: Settings,
    /// How many bytes of a query's results may wait for its reader before it is ended; `None` to slow the input.
    pub(super) max_backlog: Option<usize>,
    pub(super) strict: bool,
    /// Whether it serves one run on inputs that are read once, and keeps nothing.
    pub(super) is_trial: bool,
    /// Queries that are planned already, by their text.
    pub(super) planned: HashMap<String, Query>,
    pub(super) on_bad_record: Box<dyn Fn(&BadRecord<'_>) + Send + Sync>,
}

impl BackendBuilder {
    pub(super) fn new(bus: &Bus) -> Self {
        Self(Options {
            service: bus.service(SERVICE),
            topics: Topics::new(bus),
            data_dir: None,
            #[cfg(feature = "history")]
            hand_off_dir: None,
            followed: Vec::new(),
            default_stream: None,
            threads: std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN),
            max_queries: 10_000,
            max_streams: 1_000,
            grace: Duration::from_secs(5),
            settings: Settings::default(),
            max_backlog: Some(64 << 20),
            strict: false,
            is_trial: false,
            planned: HashMap::new(),
            on_bad_record: Box::new(|_| {}),
        })
    }

    /// Uses this service, whose name, topics and timeouts the clients must have too.
    pub fn service(self, service: Service) -> Self {
        Self(Options { service, ..self.0 })
    }

    /// Keeps streams, tables and persistent queries in this folder, which one backend can use at a time. Without one
    /// they last as long as the backend.
    pub fn data_dir(self, folder: impl Into<PathBuf>) -> Self {
        Self(Options { data_dir: Some(folder.into()), ..self.0 })
    }

    /// Moves the finished buckets of each stream's history to this folder, where queries still read them.
    #[cfg(feature = "history")]
    pub fn hand_off_dir(self, folder: impl Into<PathBuf>) -> Self {
        Self(Options { hand_off_dir: Some(folder.into()), ..self.0 })
    }

    /// Lets SQL name the topics of another PubSub, as in `WITH (TOPIC = 'name:topic')`.
    pub fn connection(mut self, name: impl Into<String>, bus: Bus) -> Self {
        self.0.topics.connections.insert(name.into(), bus);
        self
    }

    /// Feeds a stream from a topic, for as long as the backend runs.
    pub fn follow(mut self, stream: impl Into<String>, bus: &Bus, topic: impl Into<String>) -> Self {
        self.0.followed.push((stream.into(), bus.clone(), topic.into()));
        self
    }

    /// Has a query with no `FROM`, or with `FROM STREAM`, read the stream of this name.
    pub fn default_stream(self, name: impl Into<String>) -> Self {
        Self(Options { default_stream: Some(name.into()), ..self.0 })
    }

    /// The limits, time zone and functions of the queries.
    pub fn settings(self, settings: Settings) -> Self {
        Self(Options { settings, ..self.0 })
    }

    /// How many threads scan records, at most 4,096. The default is one for each core.
    pub fn threads(self, threads: NonZeroUsize) -> Self {
        Self(Options { threads, ..self.0 })
    }

    /// How many queries may run at once. The default is 10,000.
    pub fn max_queries(self, max_queries: usize) -> Self {
        Self(Options { max_queries, ..self.0 })
    }

    /// How many streams and tables clients may make. The default is 1,000.
    pub fn max_streams(self, max_streams: usize) -> Self {
        Self(Options { max_streams, ..self.0 })
    }

    /// Ends a query once this many bytes of its results wait for its reader. The default is 64 MiB.
    /// With `None`, a slow reader slows the input instead, and with it every other query.
    pub fn max_backlog(self, bytes: Option<usize>) -> Self {
        Self(Options { max_backlog: bytes, ..self.0 })
    }

    /// How long [`Backend::shutdown`] gives readers to take their last clips. The default is 5 s.
    pub fn grace(self, grace: Duration) -> Self {
        Self(Options { grace, ..self.0 })
    }

    /// Whether a bad record fails its stream's queries, and is not just skipped. The default is no.
    pub fn strict(self, strict: bool) -> Self {
        Self(Options { strict, ..self.0 })
    }

    /// Calls this with each bad record that is skipped, and each that a query finds late or without a time, in input
    /// order. Up to 100 a second also go to `tracing`, and to the stream `processing_log`.
    pub fn on_bad_record(self, report: impl Fn(&BadRecord<'_>) + Send + Sync + 'static) -> Self {
        Self(Options { on_bad_record: Box::new(report), ..self.0 })
    }

    /// Makes it the backend of one run, which need not parse these queries again. They were planned under settings
    /// that give the same plans.
    #[cfg(feature = "cli")]
    pub(crate) fn planned<'q>(self, queries: impl Iterator<Item = &'q Query>) -> Self {
        let planned = queries.map(|query| (query.text().to_owned(), query.clone())).collect();
        Self(Options { planned, is_trial: true, ..self.0 })
    }

    /// Starts the backend, and the persistent queries of its data folder. No query sent after this returns is missed.
    pub async fn start(self) -> Result<Backend> {
        Backend::start(self.0).await
    }
}

impl Options {
    /// The name of a topic or a group that is this service's own.
    pub(super) fn own_name(&self, what: fmt::Arguments<'_>) -> String {
        format!("{}-{what}", self.service.options().name)
    }
}

impl fmt::Debug for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Options").field("settings", &self.settings).finish_non_exhaustive()
    }
}
