//! The settings, typed or from a URL.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use pubsub_core::backend::{UrlOptions, check_topic};
use pubsub_core::{Error, Result};

use crate::SqlitePubSub;
use crate::store::Durability;
use crate::store::topics::{Topic, TopicSettings};

const MAX_PARTITIONS: u32 = 1024;
/// Well within SQLite's limit on a row.
const LARGEST_MESSAGE: usize = 512 << 20;
const LONGEST_TIMEOUT: Duration = Duration::from_secs(24 * 3600);

/// The settings of a [`SqlitePubSub`].
///
/// A topic's partitions are fixed when it is created. Its retention is stored with it, and changes only when a process
/// that sets one opens the topic. The other settings hold for this process alone.
#[derive(Clone, Debug)]
#[must_use]
pub struct SqliteBuilder {
    pub(crate) path: PathBuf,
    pub(crate) topics: TopicSettings,
    pub(crate) max_message_size: usize,
    pub(crate) busy_timeout: Duration,
    pub(crate) handover_timeout: Duration,
    sync: bool,
    unsynced_topics: BTreeSet<String>,
}

impl SqliteBuilder {
    pub(crate) fn new(path: PathBuf) -> Self {
        Self {
            path,
            topics: TopicSettings { partitions: 1, max_age: None, max_bytes: None },
            max_message_size: 32 << 20,
            busy_timeout: Duration::from_secs(10),
            handover_timeout: Duration::from_secs(3),
            sync: true,
            unsynced_topics: BTreeSet::new(),
        }
    }

    pub(crate) fn from_url(url: &str) -> Result<Self> {
        let mut url = UrlOptions::parse(url)?;
        if url.scheme() != "sqlite" {
            return Err(Error::invalid(format!("{url} does not start with sqlite://")));
        }
        let mut this = Self::new(url.location().into());
        this.topics.partitions = url.take("partitions")?.unwrap_or(this.topics.partitions);
        this.topics.max_age = url.take_duration("retention")?;
        this.topics.max_bytes = url.take_size("retention_size")?.map(|bytes| bytes as u64);
        this.sync = url.take("sync")?.unwrap_or(this.sync);
        let unsynced: Option<String> = url.take("unsynced_topics")?;
        this.unsynced_topics.extend(unsynced.iter().flat_map(|names| names.split(',')).map(str::to_owned));
        this.max_message_size = url.take_size("max_message_size")?.unwrap_or(this.max_message_size);
        this.busy_timeout = url.take_duration("busy_timeout")?.unwrap_or(this.busy_timeout);
        this.handover_timeout = url.take_duration("handover_timeout")?.unwrap_or(this.handover_timeout);
        url.finish()?;
        Ok(this)
    }

    /// Sets how many partitions a new topic has, up to 1,024. The default is 1, which a group's members still share.
    pub fn partitions(mut self, partitions: u32) -> Self {
        self.topics.partitions = partitions;
        self
    }

    /// Removes messages older than this, once every group has committed them. The default for a new topic is 7 days,
    /// and [`Duration::MAX`] keeps them for ever.
    pub fn retention(mut self, age: Duration) -> Self {
        self.topics.max_age = Some(age);
        self
    }

    /// Removes the oldest messages of a topic that stores more than this, once every group has committed them.
    /// The default for a new topic is no limit, which is [`u64::MAX`].
    pub fn retention_size(mut self, bytes: u64) -> Self {
        self.topics.max_bytes = Some(bytes);
        self
    }

    /// Sets whether `send` waits for the disk, as it does by default. A message that is not synced survives the death
    /// of any process, but a power cut may take the newest.
    pub fn sync(self, sync: bool) -> Self {
        Self { sync, ..self }
    }

    /// Turns [`sync`](Self::sync) off for one topic.
    pub fn unsynced_topic(mut self, topic: impl Into<String>) -> Self {
        self.unsynced_topics.insert(topic.into());
        self
    }

    /// Sets the largest message, up to 512 MiB. The default is 32 MiB.
    pub fn max_message_size(self, bytes: usize) -> Self {
        Self { max_message_size: bytes, ..self }
    }

    /// Sets how long a write waits for another process's, before it fails as unavailable. The default is 10 s.
    pub fn busy_timeout(self, timeout: Duration) -> Self {
        Self { busy_timeout: timeout, ..self }
    }

    /// Sets how long a change in a group waits for a member to settle its messages, before they are delivered again.
    /// The default is 3 s. A member that closes or dies is not waited for.
    pub fn handover_timeout(self, timeout: Duration) -> Self {
        Self { handover_timeout: timeout, ..self }
    }

    /// Opens the file, creating it if it is missing. Its folder must exist.
    pub async fn open(self) -> Result<SqlitePubSub> {
        self.check()?;
        tokio::task::spawn_blocking(|| SqlitePubSub::start(self)).await.map_err(Error::other)?
    }

    fn check(&self) -> Result<()> {
        let (partitions, size) = (self.topics.partitions, self.max_message_size);
        let problem = if self.path.as_os_str().is_empty() {
            "name the file, as in sqlite://relative.db or sqlite:///absolute.db".to_owned()
        } else if !(1..=MAX_PARTITIONS).contains(&partitions) {
            format!("a topic in SQLite has 1 to {MAX_PARTITIONS} partitions, not {partitions}")
        } else if !(1..=LARGEST_MESSAGE).contains(&size) {
            format!("max_message_size is 1 to {LARGEST_MESSAGE} bytes, not {size}")
        } else if self.busy_timeout.max(self.handover_timeout) > LONGEST_TIMEOUT {
            "busy_timeout and handover_timeout are at most a day".to_owned()
        } else {
            return self.unsynced_topics.iter().try_for_each(|topic| check_topic(topic));
        };
        Err(Error::invalid(problem))
    }

    pub(crate) fn durability(&self, topic: &Topic) -> Durability {
        let syncs = self.sync && !topic.transient && !self.unsynced_topics.contains(&*topic.name);
        if syncs { Durability::Synced } else { Durability::Unsynced }
    }
}
