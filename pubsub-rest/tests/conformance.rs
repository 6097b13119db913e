//! The conformance kit, on a client of a broker over memory and over SQLite.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use pubsub_core::conformance::{Harness, suite};
use pubsub_core::{
    Error, ErrorKind, MemoryPubSub, Position, PubSub, PubSubMessage, Result, Start, SubscribeOptions, async_trait,
};
use pubsub_rest::listener::Listener;
use pubsub_rest::{Broker, RestPubSub};
use pubsub_sqlite::{SqliteBuilder, SqlitePubSub};
use tempfile::TempDir;
use tokio::runtime::{self, Runtime};

const TOKEN: &str = "hunter2";
const FILE: &str = "bus.db";
const PARTITIONS: u32 = 4;
const MAX_MESSAGE_SIZE: usize = 1 << 20;
const MEMORY_CAPACITY: usize = 64 << 20;

suite! {
    over_memory: Rest::start(Store::memory()?).await?,
    over_sqlite: Rest::start(Store::Sqlite(TempDir::new()?)).await?,
}

enum Store {
    /// It outlives a crash of the broker, as it does in a program that restarts the broker it embeds.
    Memory(MemoryPubSub),
    Sqlite(TempDir),
}

impl Store {
    fn memory() -> Result<Self> {
        let builder = MemoryPubSub::builder().partitions(PARTITIONS).capacity(MEMORY_CAPACITY);
        builder.max_message_size(MAX_MESSAGE_SIZE).build().map(Self::Memory)
    }

    async fn open(&self) -> Result<Arc<dyn PubSub>> {
        Ok(match self {
            Self::Memory(memory) => Arc::new(memory.clone()),
            Self::Sqlite(directory) => Arc::new(sqlite(directory).open().await?),
        })
    }
}

fn sqlite(directory: &TempDir) -> SqliteBuilder {
    SqlitePubSub::builder(directory.path().join(FILE)).partitions(PARTITIONS).max_message_size(MAX_MESSAGE_SIZE)
}

struct Rest {
    store: Store,
    address: Mutex<SocketAddr>,
    /// The broker has a runtime of its own, so that a crash stops all its tasks where they stand.
    runtime: Mutex<Option<Runtime>>,
}

impl Rest {
    async fn start(store: Store) -> Result<Self> {
        let rest = Self { store, address: Mutex::new(([127, 0, 0, 1], 0).into()), runtime: Mutex::default() };
        rest.restart().await.map(|()| rest)
    }
}

#[async_trait]
impl Harness for Rest {
    async fn connect(&self) -> Result<Arc<dyn PubSub>> {
        let builder = RestPubSub::builder(format!("http://{}", self.address.lock()));
        Ok(Arc::new(builder.token(TOKEN).timeout(Duration::from_secs(8)).connect().await?))
    }

    async fn crash(&self) -> Result<()> {
        let runtime = self.runtime.lock().take();
        tokio::task::spawn_blocking(|| drop(runtime)).await.map_err(Error::other)
    }

    async fn restart(&self) -> Result<()> {
        if self.runtime.lock().is_some() {
            return Ok(());
        }
        let broker = Broker::new(self.store.open().await?);
        let runtime = runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build();
        let runtime = self.runtime.lock().insert(runtime.map_err(Error::other)?).handle().clone();
        let binding = runtime.spawn(Listener::builder().token(TOKEN).bind(*self.address.lock()));
        let listener = binding.await.map_err(Error::other)??;
        *self.address.lock() = listener.address();
        runtime.spawn(broker.serve(listener, std::future::pending()));
        Ok(())
    }

    async fn expire(&self, topic: &str) -> Result<()> {
        match &self.store {
            Store::Memory(memory) => flood(memory, topic).await,
            Store::Sqlite(directory) => squeeze(directory, topic).await,
        }
    }

    async fn break_topic(&self, _topic: &str) -> Result<()> {
        let Store::Sqlite(directory) = &self.store else {
            return Err(Error::new(ErrorKind::Unsupported, "a topic in memory has no way to fail"));
        };
        let database = rusqlite::Connection::open(directory.path().join(FILE));
        database.and_then(|database| database.execute_batch("DROP TABLE batches")).map_err(Error::other)
    }
}

async fn flood(memory: &MemoryPubSub, topic: &str) -> Result<()> {
    let filler = PubSubMessage::from_content(vec![0; MAX_MESSAGE_SIZE]);
    let fillers = vec![filler; MEMORY_CAPACITY / MAX_MESSAGE_SIZE];
    memory.publisher(topic).await?.send_batch(fillers).await.into_iter().try_for_each(|sent| sent.map(drop))
}

/// Gives the topic no room until its oldest message is gone.
async fn squeeze(directory: &TempDir, topic: &str) -> Result<()> {
    let tight = sqlite(directory).retention_size(1).open().await?;
    tight.publisher(topic).await?;
    let starts = (0..PARTITIONS).map(|partition| Position::from_offset(partition, 0));
    let options = SubscribeOptions::broadcast().start(Start::Positions(starts.collect()));
    let mut pace = tokio::time::interval(Duration::from_millis(20));
    while tight.subscriber(topic, options.clone()).await?.receive().await.is_ok() {
        pace.tick().await;
    }
    sqlite(directory).retention_size(1 << 30).open().await?.publisher(topic).await.map(drop)
}

impl Drop for Rest {
    fn drop(&mut self) {
        self.runtime.get_mut().take().into_iter().for_each(Runtime::shutdown_background);
    }
}
