//! A topic of any PubSub as an input of a stream.
//!
//! Each `partition` of the topic is a feed. The messages stay in the batches that they came in: a `load` points into
//! them, and a batch is settled once the last such load is done.

mod load;
mod partition;

use std::fmt;
use std::sync::Arc;
use std::time::SystemTime;

use pubsub_connect::{Batch, Bus, Capability, ErrorKind, Event, Start, SubscribeOptions, Subscriber};
use tokio::sync::{mpsc, oneshot};

use self::load::{Held, Messages};
use self::partition::Partitions;
use super::pace::keep_step;
use super::{Stream, Tally};
use crate::{Error, Result};

const BATCH_MESSAGES: usize = 2048;
/// How much may be on its way from the broker to the queries, and from there to a confirmed output.
const UNSETTLED_MESSAGES: usize = 16_384;
const UNSETTLED_BYTES: usize = 16 << 20;

/// Which messages of a topic [`Stream::read_topic`] reads. By default, all that come from now on.
#[derive(Clone)]
#[must_use]
pub struct TopicOptions {
    start: Start,
    until: Option<Until>,
    on_trouble: Arc<dyn Fn(&pubsub_connect::Error) + Send + Sync>,
    pub(crate) group: Option<String>,
    /// Whether whoever settles the batches keeps one message of each partition unsettled.
    pub(crate) is_anchored: bool,
}

/// Where the reading of a topic ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Until {
    /// Where each partition ended when reading began.
    End,
    /// Before each partition's first message that was stored at or after this time.
    Time(SystemTime),
}

impl Default for TopicOptions {
    fn default() -> Self {
        let on_trouble = Arc::new(|error: &pubsub_connect::Error| tracing::warn!(%error, "reading a topic goes on"));
        Self { start: Start::Latest, until: None, on_trouble, group: None, is_anchored: false }
    }
}

impl TopicOptions {
    /// Sets where reading starts.
    pub fn start(self, start: Start) -> Self {
        Self { start, ..self }
    }

    /// Sets where reading ends.
    pub fn until(self, until: Until) -> Self {
        Self { until: Some(until), ..self }
    }

    /// Calls this with what reading goes on after: messages that retention removed or that cannot be decoded, and a
    /// broker that is away while there is no end to reach. By default it is logged through `tracing`.
    pub fn on_trouble(self, report: impl Fn(&pubsub_connect::Error) + Send + Sync + 'static) -> Self {
        Self { on_trouble: Arc::new(report), ..self }
    }
}

impl Stream {
    /// Reads a topic whose messages are JSON objects. It joins no group, commits nothing, and never creates the topic.
    ///
    /// ```
    /// use pubsub_connect::{Bus, MemoryPubSub, Start};
    /// use querier::{Backend, Client, TopicOptions, Until};
    /// use serde_json::{Value, json};
    ///
    /// # #[tokio::main] async fn main() -> querier::Result<()> {
    /// let bus = Bus::new(MemoryPubSub::new());
    /// bus.topic::<Value>("clicks").publish(&json!({"page": "/"})).await?;
    /// let backend = Backend::builder(&bus).start().await?;
    /// let (clicks, client) = (backend.stream("clicks").await?, Client::new(&bus).await?);
    ///
    /// let query = client.submit("SELECT page, ROWOFFSET AS n FROM clicks").await?;
    /// clicks.read_topic(&bus, "clicks", TopicOptions::default().start(Start::Earliest).until(Until::End)).await?;
    /// clicks.end();
    /// assert_eq!(query.rows::<Value>().await?, [json!({"page": "/", "n": 0})]);
    /// # Ok(()) }
    /// ```
    pub async fn read_topic(&self, bus: &Bus, topic: &str, options: TopicOptions) -> Result<Tally> {
        let mut reader = TopicReader::open(self, bus, topic, topic, options).await?;
        let (sender, spent) = mpsc::unbounded_channel();
        let (read, ()) = tokio::join!(reader.read(sender, std::future::pending()), release(spent));
        let closed = reader.close().await;
        read.and_then(|tally| closed.map(|()| tally))
    }
}

/// A batch that was given to the stream whole. It arrives once the queries have met it, and is then to be settled.
pub(crate) type Spent = oneshot::Receiver<Batch>;

/// Settles the batches of a broadcast, which only makes room for more.
pub(crate) async fn release(mut spent: mpsc::UnboundedReceiver<Spent>) {
    while let Some(batch) = spent.recv().await {
        if let Ok(batch) = batch.await {
            // Nothing is stored, so nothing is lost if this fails.
            let _ = batch.commit().await;
        }
    }
}

/// A subscription whose partitions hold its stream's windows open from the start.
pub(crate) struct TopicReader {
    stream: Stream,
    /// What messages call the topic.
    name: String,
    subscriber: Box<dyn Subscriber>,
    partitions: Partitions,
    options: TopicOptions,
    gaps: u64,
    /// Whether the broker's absence has been reported.
    is_cut_off: bool,
}

impl TopicReader {
    pub(crate) async fn open(
        stream: &Stream,
        bus: &Bus,
        topic: &str,
        name: &str,
        options: TopicOptions,
    ) -> Result<Self> {
        let unreadable = |cause| unreadable(name, cause);
        let is_log = bus.capabilities().has(Capability::EndPositions);
        let ends = if is_log || options.until.is_some() {
            bus.end_positions(topic).await.map_err(unreadable)?
        } else {
            vec![]
        };
        let anchors = if options.is_anchored { ends.len() } else { 0 };
        let anchored_bytes = anchors.saturating_mul(bus.capabilities().max_message_size().unwrap_or(0));
        let subscription = options.group.clone().map_or_else(SubscribeOptions::broadcast, SubscribeOptions::group);
        let subscription = subscription
            .start(options.start.clone())
            .create_topic(false)
            .max_unsettled(UNSETTLED_MESSAGES + anchors)
            .max_unsettled_bytes(UNSETTLED_BYTES.saturating_add(anchored_bytes));
        let subscriber = bus.subscriber(topic, subscription).await.map_err(unreadable)?;
        let partitions = Partitions::open(stream, name, &ends, &options);
        Ok(Self {
            stream: stream.clone(),
            name: name.into(),
            subscriber,
            partitions,
            options,
            gaps: 0,
            is_cut_off: false,
        })
    }

    /// Reads to the end, or gives [`Error::Ended`] between two batches once `stop` is ready.
    pub(crate) async fn read(
        &mut self,
        spent: mpsc::UnboundedSender<Spent>,
        stop: impl Future<Output = ()>,
    ) -> Result<Tally> {
        let mut stop = std::pin::pin!(stop);
        while !self.partitions.are_read() {
            let wait = self.partitions.patience();
            let received = tokio::select! {
                biased;
                () = &mut stop => return Err(Error::Ended),
                received = self.subscriber.receive_batch(BATCH_MESSAGES) => Some(received),
                () = async { tokio::time::sleep(wait.unwrap_or_default()).await }, if wait.is_some() => None,
            };
            match received {
                Some(Ok(Some(batch))) => drop(spent.send(self.give(batch).await?)),
                Some(Ok(None)) => return Err(unreadable(&self.name, pubsub_connect::Error::closed("subscriber"))),
                Some(Err(error)) => self.bear(error)?,
                None => {}
            }
            self.partitions.heed_clock();
        }
        self.stream.flush().await;
        Ok(Tally { gaps: self.gaps, ..self.partitions.tally()? })
    }

    /// Stores a group's commits, and leaves the broker.
    pub(crate) async fn close(&mut self) -> Result<()> {
        Ok(self.subscriber.close().await?)
    }

    async fn give(&mut self, batch: Batch) -> Result<Spent> {
        self.is_cut_off = false;
        let (held, spent) = Held::new(batch);
        // One partition's messages are added in a row, so that they share a load.
        let mut runs = held.runs();
        runs.sort_by_key(|(partition, _)| *partition);
        for (partition, run) in runs {
            if let Some((feed, run)) = self.partitions.admit(partition, held.batch().records(), run) {
                keep_step(&self.stream.intake, &feed).await;
                self.stream.intake.add(&feed, |load: &mut Messages| load.push(&held, run)).await?;
            }
            self.partitions.end_if_read(partition);
        }
        for &event in held.batch().events() {
            match event {
                Event::CaughtUp { partition } => self.partitions.note_caught_up(partition),
                Event::TakenAway { partition } => self.give_up(partition)?,
                Event::Gap { from, .. } if !self.partitions.wants(from) => {}
                event => event.to_error().map_or(Ok(()), |gap| self.note_gap(gap))?,
            }
        }
        Ok(spent)
    }

    fn give_up(&mut self, partition: u32) -> Result<()> {
        if self.partitions.note_taken_away(partition) && self.options.is_anchored {
            let reason = format!(
                "partition {partition} was taken away, so its messages would be counted twice; a query that holds \
                 state must be the only member of its group"
            );
            return Err(unreadable(&self.name, pubsub_connect::Error::other(reason)));
        }
        Ok(())
    }

    /// Fails, unless reading can go on after this error.
    fn bear(&mut self, error: pubsub_connect::Error) -> Result<()> {
        match error.kind() {
            ErrorKind::Gap => {
                // The topic may have been made anew, with other messages at the positions that were read.
                self.partitions.forget_positions();
                self.note_gap(error)
            }
            ErrorKind::SerDe => self.note_gap(error),
            _ if error.is_retryable() && self.options.until.is_none() => {
                if !std::mem::replace(&mut self.is_cut_off, true) {
                    (self.options.on_trouble)(&error);
                }
                Ok(())
            }
            _ => Err(unreadable(&self.name, error)),
        }
    }

    fn note_gap(&mut self, gap: pubsub_connect::Error) -> Result<()> {
        if self.stream.intake.context.options.strict {
            return Err(unreadable(&self.name, gap));
        }
        self.gaps += 1;
        (self.options.on_trouble)(&gap);
        Ok(())
    }
}

fn unreadable(topic: &str, cause: pubsub_connect::Error) -> Error {
    Error::Topic { topic: topic.to_owned(), cause }
}

impl fmt::Debug for TopicOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TopicOptions").field("start", &self.start).field("until", &self.until).finish_non_exhaustive()
    }
}
