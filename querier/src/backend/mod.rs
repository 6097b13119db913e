//! The side that answers.
//!
//! Records enter a [`Stream`] through a `feed`, and wait in its `intake` as jobs. A thread of the `pool` scans a `job`
//! for all the stream's queries, then waits for its turn and gives each `running` query its rows.
//!
//! A request comes to the `handler`. The `registry` has an `entry` for each name that it may use, and a `link` ties a
//! query to one. The handler sends a `transient` query's clips to its client; the `catalog` keeps all that persists.

mod builder;
mod catalog;
#[cfg(feature = "server")]
pub(crate) mod combine;
mod entry;
mod feed;
mod gauges;
#[cfg(feature = "cli")]
mod glance;
mod handler;
#[cfg(feature = "history")]
mod history;
mod intake;
mod job;
mod link;
mod listing;
mod log;
mod outlet;
mod pace;
mod pool;
mod registry;
mod report;
mod running;
mod sample;
mod stream;
mod topic;
mod transient;
#[cfg(feature = "cli")]
mod watch;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant, SystemTime};

use pubsub_connect::{Bus, MemoryPubSub, Raw, Server, Service};
use querier_engine::StreamName;
use tokio::sync::{Notify, OnceCell, RwLock};
use tokio_util::sync::CancellationToken;

pub use self::builder::BackendBuilder;
use self::builder::Options;
use self::catalog::Catalog;
pub(crate) use self::entry::Posts;
pub use self::feed::{BadRecord, Tally};
#[cfg(feature = "cli")]
pub(crate) use self::glance::Glance;
#[cfg(feature = "cli")]
pub(crate) use self::intake::OpenFeed;
#[cfg(feature = "server")]
pub(crate) use self::listing::{QueryRow, StreamRow};
use self::log::Log;
use self::pace::Uncommitted;
#[cfg(feature = "cli")]
pub(crate) use self::pool::MOST_THREADS;
use self::pool::Pool;
use self::registry::Registry;
pub use self::stream::Stream;
#[cfg(feature = "cli")]
pub(crate) use self::topic::{Spent, TopicReader, release};
pub use self::topic::{TopicOptions, Until};
use self::transient::Transients;
#[cfg(feature = "cli")]
pub(crate) use self::watch::QueryWatch;
use crate::{Client, ClientBuilder, Error, Result, SERVICE, SqlSerDe, Writer, wire};

/// Where both ends are in this process, neither gives up on the other, even if the process is stopped for a long while.
pub(crate) const PATIENCE: Duration = Duration::from_secs(365 * 24 * 3600);

/// Runs the queries that [`Client`](crate::Client)s send over a PubSub, on all cores.
///
/// Each stream is read once, however many queries run on it. Dropping the backend stops it as a crash would.
#[derive(Debug)]
#[must_use = "dropping a backend stops it"]
pub struct Backend {
    shared: Stopping,
    /// The first is on the backend's PubSub, and each other is for a client in this process.
    servers: parking_lot::Mutex<Vec<Server>>,
}

/// What the streams and the queries of one backend have in common.
#[derive(Debug)]
struct Context {
    options: Options,
    pool: Pool,
    log: Log,
    /// Wakes the feeds that wait for another stream, after each job.
    progressed: Notify,
    uncommitted: Uncommitted,
    /// Whether a persistent query may have been given records since this was last cleared.
    is_busy: AtomicBool,
    #[cfg(feature = "history")]
    histories: history::Histories,
    /// A new tap reads nothing while this is written, so that queries that start together share it.
    starting: RwLock<()>,
    /// Ends the background tasks.
    stop: CancellationToken,
    /// The system's time at one instant. The backend's time follows the instant, and so never jumps.
    epoch: (SystemTime, Instant),
}

struct Shared {
    context: Arc<Context>,
    registry: Registry,
    transients: Transients,
    /// With no data folder, it is opened by the first statement that needs it.
    catalog: OnceCell<Arc<Catalog>>,
}

/// Stops the backend when it is dropped.
struct Stopping(Arc<Shared>);

impl Backend {
    /// A backend on this PubSub.
    pub fn builder(bus: &Bus) -> BackendBuilder {
        BackendBuilder::new(bus)
    }

    /// The stream with this name, for you to feed. It is created if there is none.
    ///
    /// A query with no `FROM` reads the [default stream](Self::default_stream), or else the only stream that there is.
    pub async fn stream(&self, name: &str) -> Result<Stream> {
        let name = StreamName::Named(name.to_owned());
        if self.shared.0.registry.get(&name).is_some_and(|entry| entry.is_durable()) {
            return Err(Error::Name("that stream is fed through its topic, so take a `Writer` for it".into()));
        }
        Ok(self.open(name))
    }

    /// The stream that a query with no `FROM` reads, which is created if there is none.
    pub async fn default_stream(&self) -> Result<Stream> {
        Ok(self.open(StreamName::Default))
    }

    /// The stream that queries name by this file or URL, in quotes. The backend itself opens neither: you feed it.
    pub async fn source(&self, location: &str) -> Result<Stream> {
        Ok(self.open(StreamName::Location(location.to_owned())))
    }

    /// Adds records to a stream or table as a client would, but with no topic between where it lives in memory.
    /// A name that is new becomes such a stream.
    pub async fn writer(&self, name: &str) -> Result<Writer> {
        let entry = self.shared.0.posted(name).await?;
        #[cfg(feature = "history")]
        self.shared.0.context.histories.wait_for_room(name).await;
        match entry.route()? {
            Some(route) => Writer::to_topic(&self.shared.0.context.options.topics, route).await,
            None => Ok(Writer::to_memory(entry.posts())),
        }
    }

    /// A client whose queries and clips stay in this process. It is the quickest, and answers also while the PubSub
    /// cannot. It leaves parsing to the backend.
    pub async fn client(&self) -> Result<Client> {
        let (bus, topics) = (Bus::new(MemoryPubSub::new()), &self.shared.0.context.options.topics);
        let service = patient_service(&bus);
        let server = self.shared.0.serve(service.clone()).await?;
        self.servers.lock().push(server);
        let connect = |client: ClientBuilder, (name, bus): (&String, &Bus)| client.connection(name, bus.clone());
        let client = topics.connections.iter().fold(Client::builder(&topics.own), connect);
        client.service(service).serde(SqlSerDe::lazy()).connect().await
    }

    /// Lets the records that were accepted be counted, saves the persistent queries, and ends each of the others with
    /// its result so far and KILL.
    pub async fn shutdown(self) -> Result<()> {
        let shared = &self.shared.0;
        futures::future::join_all(shared.registry.all().iter().map(|entry| entry.close())).await;
        if let Some(catalog) = shared.catalog.get() {
            catalog.finish(shared).await;
        }
        let stopped = futures::future::join_all(self.servers.into_inner().into_iter().map(Server::shutdown)).await;
        Ok(stopped.into_iter().collect::<Result<(), _>>()?)
    }

    pub(crate) fn open(&self, name: StreamName) -> Stream {
        self.shared.0.registry.host(name, None, &self.shared.0.context)
    }

    /// Gives a stream one more name.
    #[cfg(feature = "cli")]
    pub(crate) fn alias(&self, name: StreamName, stream: &Stream) {
        self.shared.0.registry.host(name, Some(stream.clone()), &self.shared.0.context);
    }

    async fn start(options: Options) -> Result<Self> {
        let (log, entries) = Log::new(!options.is_trial);
        let context = Arc::new(Context {
            pool: Pool::start(options.threads)?,
            log,
            #[cfg(feature = "history")]
            histories: history::Histories::new(options.threads),
            options,
            progressed: Notify::new(),
            uncommitted: Uncommitted::default(),
            is_busy: AtomicBool::new(false),
            starting: RwLock::default(),
            stop: CancellationToken::new(),
            epoch: (SystemTime::now(), Instant::now()),
        });
        let (registry, transients) = (Registry::new(&context), Transients::default());
        let stopping = Stopping(Arc::new(Shared { context, registry, transients, catalog: OnceCell::new() }));
        let (shared, options) = (Arc::clone(&stopping.0), &stopping.0.context.options);
        if options.data_dir.is_some() {
            shared.catalog().await?;
        }
        if !options.is_trial {
            for entry in shared.registry.all().iter().filter(|entry| entry.is_followed()) {
                entry.listen().await?;
            }
            shared.context.spawn(log::publish(Arc::clone(&shared.context), entries));
            shared.context.spawn(gauges::measure(Arc::clone(&shared)));
        }
        let servers = vec![shared.serve(options.service.clone()).await?].into();
        Ok(Self { shared: stopping, servers })
    }
}

impl Shared {
    async fn serve(self: &Arc<Self>, service: Service) -> Result<Server> {
        let shared = Arc::clone(self);
        let answer = move |sql, responder| handler::answer(Arc::clone(&shared), sql, responder);
        // A query past the limit is refused by name, so the server itself holds none back.
        let server = wire::ungrouped(service).serve_with(SqlSerDe::lazy(), Raw, answer).concurrency(usize::MAX);
        Ok(server.grace(self.context.options.grace).start().await?)
    }

    async fn catalog(self: &Arc<Self>) -> Result<&Arc<Catalog>> {
        let mut is_new = false;
        let open = || {
            is_new = true;
            Catalog::open(self)
        };
        let catalog = self.catalog.get_or_try_init(open).await?;
        if is_new {
            catalog.resume(self).await;
        }
        Ok(catalog)
    }

    fn persistent_queries(&self) -> usize {
        self.catalog.get().map_or(0, |catalog| catalog.definitions().queries.len())
    }

    /// The stream or table that records are posted to, which is created if there is none.
    async fn posted(self: &Arc<Self>, name: &str) -> Result<Arc<entry::Entry>> {
        if self.registry.named(name).is_none() {
            self.catalog().await?.add_posted(self, name).await?;
        }
        self.registry.named(name).ok_or_else(|| Error::NotFound(format!("`{name}` was dropped just now")))
    }
}

impl Context {
    fn now(&self) -> SystemTime {
        self.epoch.0 + self.epoch.1.elapsed()
    }

    /// Runs a task until the backend stops.
    fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) {
        tokio::spawn(self.stop.clone().run_until_cancelled_owned(task));
    }
}

impl Drop for Stopping {
    fn drop(&mut self) {
        self.0.context.stop.cancel();
        self.0.catalog.get().into_iter().for_each(|catalog| catalog.store.close());
    }
}

impl std::fmt::Debug for Stopping {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.context.options.fmt(f)
    }
}

/// The service for a client and a backend that are both in this process.
pub(crate) fn patient_service(bus: &Bus) -> Service {
    bus.service(SERVICE).lease(PATIENCE).accept_timeout(PATIENCE).recovery_timeout(PATIENCE)
}

/// Runs work that blocks off the async runtime. It goes on to its end even if this future is dropped.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    let done = tokio::task::spawn_blocking(work).await;
    done.unwrap_or_else(|error| Err(Error::Failed(format!("a thread of the backend stopped: {error}"))))
}
