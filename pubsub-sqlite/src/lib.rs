//! A durable PubSub in one SQLite file, shared by the processes of one machine.
//!
//! ```
//! use pubsub_core::{PubSub, PubSubMessage, SubscribeOptions};
//! use pubsub_sqlite::SqlitePubSub;
//!
//! # #[tokio::main] async fn main() -> pubsub_core::Result<()> {
//! # let folder = tempfile::tempdir().unwrap();
//! # let path = folder.path().join("shop.db");
//! let pubsub = SqlitePubSub::builder(path).retention_size(1 << 30).open().await?;
//! pubsub.publisher("orders").await?.send(PubSubMessage::new("m1", "hello")).await?;
//!
//! let mut orders = pubsub.subscriber("orders", SubscribeOptions::group("billing")).await?;
//! let order = orders.receive().await?.expect("it is open");
//! assert_eq!(order.id(), "m1");
//! order.commit().await?;
//! orders.close().await
//! # }
//! ```

mod builder;
mod failure;
mod publisher;
mod source;
mod store;
mod threads;

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use pubsub_core::backend::{check_group, check_partitions, check_topic};
use pubsub_core::{
    BufferingSubscriber, Capabilities, Capability, ErrorKind, Position, PubSub, Publisher, Result, Start,
    SubscribeOptions, Subscriber, async_trait,
};
use rusqlite::Connection;

pub use crate::builder::SqliteBuilder;
use crate::failure::{Failure, Fallible};
use crate::publisher::SqlitePublisher;
use crate::source::SqliteSource;
use crate::store::groups::Group;
use crate::store::topics::{self, Topic};
use crate::store::{Durability, Store, log, retention};
use crate::threads::{Reader, Writer};

/// A log in a SQLite file. Clones share their connections.
///
/// Sends that are in flight together are stored in one transaction, so keep many in flight, or send batches. The
/// members of a group share even a single partition, and one key is with one member at a time.
#[derive(Clone)]
pub struct SqlitePubSub {
    settings: Arc<SqliteBuilder>,
    reader: Reader,
    writer: Writer,
}

impl SqlitePubSub {
    /// Opens the file at `path` with the default settings, creating it if it is missing.
    pub async fn open(path: impl Into<PathBuf>) -> Result<Self> {
        Self::builder(path).open().await
    }

    /// Starts from the defaults, to change some.
    pub fn builder(path: impl Into<PathBuf>) -> SqliteBuilder {
        SqliteBuilder::new(path.into())
    }

    /// Opens `sqlite://relative.db` or `sqlite:///absolute.db`.
    ///
    /// The options are those of the [`SqliteBuilder`], as in `sqlite://shop.db?retention=12h&unsynced_topics=a,b`.
    pub async fn from_url(url: &str) -> Result<Self> {
        SqliteBuilder::from_url(url)?.open().await
    }

    fn start(settings: SqliteBuilder) -> Result<Self> {
        let explain = |failure: Failure| failure.explain("open", &settings.path);
        let store = Store::open(&settings.path, settings.busy_timeout).map_err(explain)?;
        let reader = Reader::start(store.path.clone(), settings.busy_timeout).map_err(explain)?;
        let writer = Writer::start(store, reader.clone(), settings.handover_timeout).map_err(explain)?;
        Ok(Self { settings: Arc::new(settings), reader, writer })
    }

    async fn existing_topic(&self, name: &str) -> Result<Topic> {
        check_topic(name)?;
        let name = name.to_owned();
        self.reader.read(move |db| topics::get(db, &name)).await
    }

    async fn change_idle_group(
        &self,
        topic: i64,
        name: &str,
        change: impl FnOnce(&Connection, &Group) -> Fallible<()> + Send + 'static,
    ) -> Result<()> {
        let (group, timeout) = (Group { topic, name: name.to_owned() }, self.settings.handover_timeout);
        let job = move |store: &Store| {
            store.write(Durability::Synced, |db| {
                group.check_idle(db, &store.locks, timeout)?;
                change(db, &group)
            })
        };
        self.writer.run(job).await
    }

    /// Writes only if it must, so that a topic can still be read when the disk is full.
    async fn open_topic(&self, name: &str) -> Result<Topic> {
        check_topic(name)?;
        let (sought, name, settings) = (name.to_owned(), name.to_owned(), self.settings.topics);
        match self.reader.read(move |db| topics::find_ready(db, &sought, settings)).await? {
            Some(topic) => Ok(topic),
            // The first synced message syncs this too.
            None => self.writer.write(Durability::Unsynced, move |db| topics::create(db, &name, settings)).await,
        }
    }
}

#[async_trait]
impl PubSub for SqlitePubSub {
    fn capabilities(&self) -> Capabilities {
        Capabilities::log()
            .with(Capability::Durable)
            .with(Capability::Holds)
            .with_max_message_size(self.settings.max_message_size)
    }

    async fn publisher(&self, topic: &str) -> Result<Box<dyn Publisher>> {
        let topic = self.open_topic(topic).await?;
        let durability = self.settings.durability(&topic);
        Ok(Box::new(SqlitePublisher::new(self.writer.clone(), topic, durability, self.capabilities())))
    }

    async fn subscriber(&self, topic: &str, options: SubscribeOptions) -> Result<Box<dyn Subscriber>> {
        options.check(topic, self.capabilities())?;
        if !options.create_topic {
            self.existing_topic(topic).await?;
        }
        let source = SqliteSource::open(self, self.open_topic(topic).await?, &options).await?;
        Ok(Box::new(BufferingSubscriber::open(self, topic, &options, source).await?))
    }

    async fn end_positions(&self, topic: &str) -> Result<Vec<Position>> {
        let topic = self.existing_topic(topic).await?.id;
        let extents = self.reader.read(move |db| log::extents(db, topic)).await?;
        Ok((0..).zip(extents).map(|(partition, extent)| Position::from_offset(partition, extent.end)).collect())
    }

    async fn hold(&self, topic: &str, group: &str, positions: &[Position]) -> Result<()> {
        check_group(group)?;
        let (topic, start) = (self.open_topic(topic).await?, Start::Positions(positions.to_vec()));
        check_partitions(&topic.name, positions.iter().map(|position| position.partition()), topic.partitions)?;
        self.change_idle_group(topic.id, group, move |db, group| group.skip_to(db, &log::locate(db, &topic, &start)?))
            .await
    }

    async fn release(&self, topic: &str, group: &str) -> Result<()> {
        check_group(group)?;
        match self.existing_topic(topic).await {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            topic => self.change_idle_group(topic?.id, group, |db, group| group.delete(db)).await,
        }
    }

    async fn trim(&self, topic: &str, positions: &[Position]) -> Result<()> {
        let topic = self.existing_topic(topic).await?.id;
        for &end in positions {
            while self.writer.write(Durability::Unsynced, move |db| retention::trim(db, topic, end)).await? {}
        }
        Ok(())
    }

    /// The topic is no longer synced, and keeps at most 10 minutes and 256 MiB beyond what a live group needs.
    async fn mark_transient(&self, topic: &str) -> Result<()> {
        let topic = self.open_topic(topic).await?;
        if topic.transient {
            return Ok(());
        }
        self.writer.write(Durability::Unsynced, move |db| topics::mark_transient(db, topic.id)).await
    }
}

impl fmt::Debug for SqlitePubSub {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SqlitePubSub").field("settings", &self.settings).finish_non_exhaustive()
    }
}
