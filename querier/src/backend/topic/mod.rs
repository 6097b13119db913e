//! A topic of any PubSub as an input of a stream.
//!
//! Each `partition` of the topic is a feed. The messages stay in the batches that they came in: a `load` points into
//! them, and a batch is settled once the last such load is done. A `tap` reads in the background, and its `gate` tells
//! exactly how far it has come.

mod cursor;
mod gate;
mod load;
mod options;
mod partition;
mod stamp;
mod tap;

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use pubsub_connect::{Batch, Bus, Capability, ErrorKind, Event, Position, SubscribeOptions, Subscriber};
use tokio::sync::{Mutex, mpsc, oneshot, watch};

pub(super) use self::cursor::Cursor;
pub(super) use self::gate::{Gate, Mark, Outset};
pub(super) use self::load::Keying;
#[cfg(feature = "history")]
pub(super) use self::load::offset_value;
use self::load::{Held, Messages};
pub use self::options::{TopicOptions, Until};
use self::partition::Partitions;
pub(super) use self::stamp::{BATCH_ROWS, Stamp};
use self::tap::Status;
pub(super) use self::tap::{Carrier, Tap};
use super::intake::Intake;
use super::pace::keep_step;
use super::{Stream, Tally};
use crate::{Error, Result};

const BATCH_MESSAGES: usize = 2048;
/// How much may be on its way from the broker to the queries, and from there to a confirmed output.
const UNSETTLED_MESSAGES: usize = 16_384;
const UNSETTLED_BYTES: usize = 16 << 20;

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
    gate: Arc<Mutex<Gate>>,
    status: watch::Sender<Status>,
    keying: Option<Arc<Keying>>,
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
        let mut gate = Gate::default();
        // A group's message that comes again was not committed, so its effect may not have been kept.
        gate.counts_repeats = options.group.is_some();
        Ok(Self {
            gate: Arc::new(Mutex::new(gate)),
            status: watch::Sender::default(),
            keying: None,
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
                Some(Err(error)) => self.bear(error).await?,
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
            self.give_run(&held, partition, run).await?;
            self.partitions.end_if_read(partition);
        }
        for &event in held.batch().events() {
            match event {
                Event::CaughtUp { partition } => {
                    self.partitions.note_caught_up(partition);
                    let mut gate = self.gate.lock().await;
                    Self::advance(&self.stream.intake, &mut gate, self.partitions.next(partition));
                }
                Event::TakenAway { partition } => self.give_up(partition)?,
                Event::Gap { from, .. } if !self.partitions.wants(from) => {}
                event => event.to_error().map_or(Ok(()), |gap| self.note_gap(gap))?,
            }
        }
        let age = held.batch().records().last().and_then(|record| record.stored?.elapsed().ok());
        let (is_live, is_idle) = (self.partitions.are_live(), self.partitions.are_caught_up());
        let lag = age.filter(|_| !is_idle).unwrap_or(Duration::ZERO);
        self.status.send_modify(|status| (status.lag, status.is_live, status.is_idle) = (lag, is_live, is_idle));
        Ok(spent)
    }

    async fn give_run(&mut self, held: &Arc<Held>, partition: u32, run: Range<usize>) -> Result<()> {
        let (intake, records) = (&self.stream.intake, held.batch().records());
        let Some((feed, run)) = self.partitions.admit(partition, records, run) else { return Ok(()) };
        keep_step(intake, &feed).await;
        let mut gate = self.gate.lock().await;
        for stretch in gate.sift(records, run) {
            if stretch.is_cut {
                intake.seal();
            }
            if !stretch.range.is_empty() {
                intake.add(&feed, |load: &mut Messages| load.push(held, stretch, self.keying.as_ref())).await?;
            }
        }
        Self::advance(intake, &mut gate, self.partitions.next(partition));
        Ok(())
    }

    fn advance(intake: &Intake, gate: &mut Gate, next: Option<Position>) {
        if next.is_some_and(|next| gate.advance(next)) {
            intake.seal();
        }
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
    async fn bear(&mut self, error: pubsub_connect::Error) -> Result<()> {
        match error.kind() {
            ErrorKind::Gap => {
                // The topic may have been made anew, with other messages at the positions that were read.
                self.partitions.forget_positions();
                self.gate.lock().await.begin_era();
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
