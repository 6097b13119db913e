//! The conformance kit, on topics of one partition and of four.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use pubsub_core::conformance::{Harness, suite};
use pubsub_core::{Error, PubSub, Result, async_trait};
use pubsub_sqlite::{SqliteBuilder, SqlitePubSub};
use rusqlite::Connection;
use tempfile::TempDir;

suite! {
    one_partition: Database::new(1)?,
    four_partitions: Database::new(4)?,
}

struct Database {
    settings: SqliteBuilder,
    /// Another program's connection to the file.
    outsider: Mutex<Connection>,
    _folder: TempDir,
}

impl Database {
    fn new(partitions: u32) -> anyhow::Result<Self> {
        let folder = tempfile::tempdir()?;
        let path = folder.path().join("bus.db");
        let settings = SqlitePubSub::builder(&path)
            .partitions(partitions)
            .max_message_size(1 << 20)
            .busy_timeout(Duration::from_secs(5));
        Ok(Self { settings, outsider: Connection::open(path)?.into(), _folder: folder })
    }

    fn execute(&self, sql: &str) -> Result<()> {
        self.outsider.lock().execute_batch(sql).map_err(Error::other)
    }

    fn column(&self, sql: &str, topic: &str) -> Result<Vec<String>> {
        let outsider = self.outsider.lock();
        let read = || outsider.prepare(sql)?.query_map([topic], |row| row.get(0))?.collect::<Result<_, _>>();
        read().map_err(Error::other)
    }
}

#[async_trait]
impl Harness for Database {
    async fn connect(&self) -> Result<Arc<dyn PubSub>> {
        Ok(Arc::new(self.settings.clone().open().await?))
    }

    /// There is no broker to kill. The nearest to one that is down is a file that somebody keeps locked.
    async fn crash(&self) -> Result<()> {
        self.execute("BEGIN IMMEDIATE")
    }

    async fn restart(&self) -> Result<()> {
        self.execute(if self.outsider.lock().is_autocommit() { "" } else { "ROLLBACK" })
    }

    async fn expire(&self, topic: &str) -> Result<()> {
        let pubsub = self.settings.clone().retention_size(0).open().await?;
        pubsub.publisher(topic).await?;
        while !self.column("SELECT name FROM topics WHERE name = ?1 AND bytes > 0", topic)?.is_empty() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        self.settings.clone().retention_size(u64::MAX).open().await?.publisher(topic).await.map(drop)
    }

    async fn break_topic(&self, _topic: &str) -> Result<()> {
        self.execute("DROP TABLE batches")
    }

    async fn leftovers(&self, topic: &str) -> Result<Vec<String>> {
        self.column("SELECT DISTINCT group_name FROM lanes JOIN topics ON id = topic WHERE name = ?1", topic)
    }
}
