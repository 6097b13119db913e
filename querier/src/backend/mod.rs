//! The side that answers.
//!
//! Records enter a [`Stream`] through a `feed`, and wait in its `intake` as jobs. A thread of the `pool` scans a `job`
//! for all the stream's queries, then waits for its turn and gives each `running` query its rows. That query's
//! `handler` sends its clips to the client.

mod feed;
#[cfg(feature = "cli")]
mod glance;
mod handler;
mod intake;
mod job;
mod pace;
mod pool;
mod running;
mod stream;
mod topic;
#[cfg(feature = "cli")]
mod watch;

use std::collections::HashMap;
use std::fmt;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use parking_lot::Mutex;
use pubsub_connect::{Bus, Raw, Server, Service};
use querier_engine::StreamName;

pub use feed::{BadRecord, Tally};
#[cfg(feature = "cli")]
pub(crate) use glance::Glance;
#[cfg(feature = "cli")]
pub(crate) use intake::OpenFeed;
use pool::Pool;
pub use stream::Stream;
#[cfg(feature = "cli")]
pub(crate) use topic::{Spent, TopicReader, release};
pub use topic::{TopicOptions, Until};
#[cfg(feature = "cli")]
pub(crate) use watch::QueryWatch;

use crate::{Query, Result, SERVICE, Settings, SqlSerDe};

/// Runs the queries that [`Client`](crate::Client)s send over a PubSub, on all cores.
///
/// Each stream is read once, however many queries run on it. Dropping the backend stops it as a crash would.
#[derive(Debug)]
#[must_use = "dropping a backend stops it"]
pub struct Backend {
    shared: Arc<Shared>,
    server: Server,
}

/// A [`Backend`]'s settings.
#[derive(Debug)]
#[must_use = "a backend does nothing until it is started"]
pub struct BackendBuilder {
    service: Service,
    threads: NonZeroUsize,
    max_queries: usize,
    grace: Duration,
    options: Options,
}

struct Options {
    settings: Settings,
    /// How many bytes of a query's results may wait for its reader before it is ended; `None` to slow the input.
    max_backlog: Option<usize>,
    strict: bool,
    /// Queries that are planned already, by their text.
    planned: HashMap<String, Query>,
    on_bad_record: Box<dyn Fn(&BadRecord<'_>) + Send + Sync>,
}

/// What the streams and the queries of one backend have in common.
#[derive(Debug)]
struct Context {
    options: Options,
    pool: Pool,
    /// Wakes the feeds that wait for another stream, after each job.
    progressed: tokio::sync::Notify,
    /// The system's time at one instant. The backend's time follows the instant, and so never jumps.
    epoch: (SystemTime, Instant),
}

#[derive(Debug)]
struct Shared {
    context: Arc<Context>,
    streams: Mutex<HashMap<StreamName, Stream>>,
    /// A permit for each query that may still start.
    room: tokio::sync::Semaphore,
    max_queries: usize,
}

impl Backend {
    /// A backend on this PubSub.
    pub fn builder(bus: &Bus) -> BackendBuilder {
        BackendBuilder {
            service: bus.service(SERVICE),
            threads: std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN),
            max_queries: 10_000,
            grace: Duration::from_secs(5),
            options: Options {
                settings: Settings::default(),
                max_backlog: Some(64 << 20),
                strict: false,
                planned: HashMap::new(),
                on_bad_record: Box::new(|bad| tracing::warn!("skipped {bad}")),
            },
        }
    }

    /// The stream with this name, which is created if there is none.
    ///
    /// A query with no `FROM` reads the [default stream](Self::default_stream), or else the only stream that there is.
    pub async fn stream(&self, name: &str) -> Result<Stream> {
        Ok(self.open(StreamName::Named(name.to_owned())))
    }

    /// The stream that a query with no `FROM` reads, which is created if there is none.
    pub async fn default_stream(&self) -> Result<Stream> {
        Ok(self.open(StreamName::Default))
    }

    /// The stream that queries name by this file or URL, in quotes. The backend itself opens neither: you feed it.
    pub async fn source(&self, location: &str) -> Result<Stream> {
        Ok(self.open(StreamName::Location(location.to_owned())))
    }

    /// Lets the records that were accepted be counted, then ends each query with its result so far and KILL.
    pub async fn shutdown(self) -> Result<()> {
        let streams: Vec<Stream> = self.shared.streams.lock().values().cloned().collect();
        for stream in streams {
            stream.close().await;
        }
        Ok(self.server.shutdown().await?)
    }

    pub(crate) fn open(&self, name: StreamName) -> Stream {
        self.shared.streams.lock().entry(name).or_insert_with(|| Stream::new(&self.shared.context)).clone()
    }

    /// Gives a stream one more name.
    #[cfg(feature = "cli")]
    pub(crate) fn alias(&self, name: StreamName, stream: &Stream) {
        self.shared.streams.lock().insert(name, stream.clone());
    }
}

impl BackendBuilder {
    /// Uses this service, whose name, topics and timeouts the clients must have too.
    pub fn service(self, service: Service) -> Self {
        Self { service, ..self }
    }

    /// The limits, time zone and functions of the queries.
    pub fn settings(mut self, settings: Settings) -> Self {
        self.options.settings = settings;
        self
    }

    /// How many threads scan records. The default is one for each core.
    pub fn threads(self, threads: NonZeroUsize) -> Self {
        Self { threads, ..self }
    }

    /// How many queries may run at once. The default is 10,000.
    pub fn max_queries(self, max_queries: usize) -> Self {
        Self { max_queries, ..self }
    }

    /// Ends a query once this many bytes of its results wait for its reader. The default is 64 MiB.
    /// With `None`, a slow reader slows the input instead, and with it every other query.
    pub fn max_backlog(mut self, bytes: Option<usize>) -> Self {
        self.options.max_backlog = bytes;
        self
    }

    /// How long [`Backend::shutdown`] gives readers to take their last clips. The default is 5 s.
    pub fn grace(self, grace: Duration) -> Self {
        Self { grace, ..self }
    }

    /// Whether a bad record fails its stream's queries, and is not just skipped. The default is no.
    pub fn strict(mut self, strict: bool) -> Self {
        self.options.strict = strict;
        self
    }

    /// Calls this with each bad record that is skipped, and each that a query finds late or without a time, in input
    /// order. By default it is logged through `tracing`.
    pub fn on_bad_record(mut self, report: impl Fn(&BadRecord<'_>) + Send + Sync + 'static) -> Self {
        self.options.on_bad_record = Box::new(report);
        self
    }

    /// Spares the backend parsing these queries again. They were planned under settings that give the same plans.
    #[cfg(feature = "cli")]
    pub(crate) fn planned<'q>(mut self, queries: impl Iterator<Item = &'q Query>) -> Self {
        self.options.planned = queries.map(|query| (query.text().to_owned(), query.clone())).collect();
        self
    }

    /// Starts the backend. No query sent after this returns is missed.
    pub async fn start(self) -> Result<Backend> {
        let Self { service, threads, max_queries, grace, options } = self;
        let context = Context {
            options,
            pool: Pool::start(threads)?,
            progressed: tokio::sync::Notify::new(),
            epoch: (SystemTime::now(), Instant::now()),
        };
        let room = tokio::sync::Semaphore::new(max_queries.min(tokio::sync::Semaphore::MAX_PERMITS));
        let shared = Arc::new(Shared { context: Arc::new(context), streams: Mutex::default(), room, max_queries });
        let for_handlers = Arc::clone(&shared);
        let answer = move |sql, responder| handler::answer(Arc::clone(&for_handlers), sql, responder);
        // A query past the limit is refused by name, so the server itself holds none back.
        let server = service.every_processor().serve_with(SqlSerDe::lazy(), Raw, answer).concurrency(usize::MAX);
        Ok(Backend { shared, server: server.grace(grace).start().await? })
    }
}

impl Context {
    fn now(&self) -> SystemTime {
        self.epoch.0 + self.epoch.1.elapsed()
    }
}

impl fmt::Debug for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Options").field("settings", &self.settings).finish_non_exhaustive()
    }
}
