//! The PubSub that lives in the process.

mod group;
mod log;
mod publisher;
mod subscriber;
mod topic;

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, LazyLock};

use async_trait::async_trait;
use parking_lot::Mutex;

use self::publisher::MemoryPublisher;
use self::subscriber::MemorySubscriber;
use self::topic::Topic;
use crate::backend::{DeadLetters, UrlOptions, check_group, check_topic, missing_topic};
use crate::{Capabilities, Capability, Error, Position, PubSub, Publisher, Result, SubscribeOptions, Subscriber};

/// A log in memory, bounded in bytes per topic. Clones share their topics.
///
/// When a topic is full, its oldest messages make room: `send` waits until the slowest group has received them, and
/// a broadcast subscriber that fell behind is told of its gap. The members of a group share even a single partition,
/// and one key is with one member at a time.
///
/// ```
/// use pubsub_core::{MemoryPubSub, PubSub, PubSubMessage, SubscribeOptions};
///
/// # #[tokio::main] async fn main() -> pubsub_core::Result<()> {
/// let pubsub = MemoryPubSub::builder().partitions(4).capacity(1 << 20).build()?;
/// pubsub.publisher("orders").await?.send(PubSubMessage::new("m1", "hello")).await?;
///
/// let mut orders = pubsub.subscriber("orders", SubscribeOptions::group("billing")).await?;
/// let order = orders.receive().await?.expect("it is open");
/// assert_eq!(order.id(), "m1");
/// order.commit().await
/// # }
/// ```
#[derive(Clone, Default)]
pub struct MemoryPubSub {
    settings: MemoryBuilder,
    topics: Arc<Mutex<HashMap<String, Arc<Topic>>>>,
}

impl MemoryPubSub {
    /// A new PubSub whose topics have one partition and hold 64 MiB.
    pub fn new() -> Self {
        Self::default()
    }

    /// Starts from the defaults, to change some.
    pub fn builder() -> MemoryBuilder {
        MemoryBuilder::default()
    }

    /// Opens `memory://`, a new one, or `memory://name`, which the process shares for as long as it runs.
    ///
    /// The options are `partitions`, `capacity` and `max_message_size`, as in `memory://?capacity=8MiB`.
    pub fn from_url(url: &str) -> Result<Self> {
        static NAMED: LazyLock<Mutex<HashMap<String, MemoryPubSub>>> = LazyLock::new(Mutex::default);

        let mut url = UrlOptions::parse(url)?;
        let name = url.location().to_owned();
        let mut named = NAMED.lock();
        let existing = named.get(&name);
        let mut settings = existing.map(|existing| existing.settings).unwrap_or_default();
        settings.partitions = url.take("partitions")?.unwrap_or(settings.partitions);
        settings.capacity = url.take_size("capacity")?.unwrap_or(settings.capacity);
        settings.max_message_size = url.take_size("max_message_size")?.or(settings.max_message_size);
        url.finish()?;
        match existing {
            Some(existing) if existing.settings == settings => Ok(existing.clone()),
            Some(_) => Err(Error::invalid(format!("memory://{name} is already open, with other options"))),
            None if name.is_empty() => settings.build(),
            None => Ok(named.entry(name).or_insert(settings.build()?).clone()),
        }
    }

    fn topic(&self, name: &str, create: bool) -> Result<Arc<Topic>> {
        check_topic(name)?;
        let mut topics = self.topics.lock();
        if create && !topics.contains_key(name) {
            topics
                .insert(name.to_owned(), Arc::new(Topic::new(name, self.settings.partitions, self.settings.capacity)));
        }
        topics.get(name).cloned().ok_or_else(|| missing_topic(name))
    }
}

#[async_trait]
impl PubSub for MemoryPubSub {
    fn capabilities(&self) -> Capabilities {
        let MemoryBuilder { capacity, max_message_size, .. } = self.settings;
        Capabilities::log()
            .with(Capability::Holds)
            .with_max_message_size(max_message_size.unwrap_or(capacity.min(32 << 20)))
    }

    async fn publisher(&self, topic: &str) -> Result<Box<dyn Publisher>> {
        Ok(Box::new(MemoryPublisher::new(self.topic(topic, true)?, self.capabilities())))
    }

    async fn subscriber(&self, topic: &str, options: SubscribeOptions) -> Result<Box<dyn Subscriber>> {
        options.check(topic, self.capabilities())?;
        let source = self.topic(topic, options.create_topic)?;
        let dead_letters = DeadLetters::open(self, topic, &options).await?;
        Ok(Box::new(MemorySubscriber::join(source, &options, dead_letters)?))
    }

    async fn end_positions(&self, topic: &str) -> Result<Vec<Position>> {
        Ok(self.topic(topic, false)?.update(|state| state.log.ends().collect()))
    }

    async fn hold(&self, topic: &str, group: &str, positions: &[Position]) -> Result<()> {
        check_group(group)?;
        self.topic(topic, true)?.update(|state| state.hold(topic, group, positions))
    }

    async fn release(&self, topic: &str, group: &str) -> Result<()> {
        check_topic(topic).and(check_group(group))?;
        self.topic(topic, false).map_or(Ok(()), |topic| topic.update(|state| state.release(group)))
    }

    async fn mark_transient(&self, topic: &str) -> Result<()> {
        self.topic(topic, true)?.update(|state| state.transient = true);
        Ok(())
    }
}

impl fmt::Debug for MemoryPubSub {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MemoryPubSub").field("settings", &self.settings).finish_non_exhaustive()
    }
}

/// The settings of a [`MemoryPubSub`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct MemoryBuilder {
    partitions: u32,
    capacity: usize,
    max_message_size: Option<usize>,
}

impl Default for MemoryBuilder {
    fn default() -> Self {
        Self { partitions: 1, capacity: 64 << 20, max_message_size: None }
    }
}

impl MemoryBuilder {
    const MAX_PARTITIONS: u32 = 4096;

    /// Sets how many partitions each topic has, up to 4,096. The default is 1.
    pub fn partitions(self, partitions: u32) -> Self {
        Self { partitions, ..self }
    }

    /// Sets how many bytes each topic holds, counting the log's own bookkeeping. The default is 64 MiB.
    pub fn capacity(self, bytes: usize) -> Self {
        Self { capacity: bytes, ..self }
    }

    /// Sets the largest message. The default is 32 MiB, or the capacity if that is less.
    pub fn max_message_size(self, bytes: usize) -> Self {
        Self { max_message_size: Some(bytes), ..self }
    }

    /// Makes the PubSub.
    pub fn build(self) -> Result<MemoryPubSub> {
        if !(1..=Self::MAX_PARTITIONS).contains(&self.partitions) {
            let (max, given) = (Self::MAX_PARTITIONS, self.partitions);
            return Err(Error::invalid(format!("a topic in memory has 1 to {max} partitions, not {given}")));
        }
        if self.capacity < self.max_message_size.unwrap_or(1) {
            return Err(Error::invalid(format!(
                "a capacity of {} bytes cannot hold the largest message",
                self.capacity
            )));
        }
        Ok(MemoryPubSub { settings: self, topics: Arc::default() })
    }
}
