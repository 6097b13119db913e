//! A reliable subscriber for a broker that only has positions.

mod buffer;
mod driver;
mod shared;

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use async_trait::async_trait;
use tokio::task::JoinHandle;

use self::buffer::Buffer;
use self::shared::Shared;
use super::{DeadLetters, spawn_with_last_words, unsettled};
use crate::delivery::{Ledger, Outcome};
use crate::{
    Batch, Delivery, Error, ErrorKind, Event, Limit, Position, PubSub, PubSubMessage, Record, Result, SubscribeOptions,
    Subscriber,
};

/// Reads a log for a [`BufferingSubscriber`].
///
/// One `fetch` runs at a time, and one `commit`, but a `commit` may run while a `fetch` waits.
#[async_trait]
pub trait Source: Send + Sync + 'static {
    /// Waits for the next records, and gives `None` if there will never be more.
    ///
    /// `room` is what the subscriber has room for; more is kept, but costs memory. An empty answer is asked again
    /// shortly. An error goes to the user, and fetching then goes on, so retry here what is only passing.
    ///
    /// This need not be cancel safe: it is dropped only when the subscriber closes.
    async fn fetch(&self, room: Limit) -> Result<Option<Fetched>>;

    /// Stores where the group goes on in one partition: everything before `position` is settled.
    /// Commits made close together come as one call. One that fails is tried again.
    async fn commit(&self, _position: Position) -> Result<()> {
        Ok(())
    }

    /// Waits until partitions have gone to another member of the group, and gives them. It is awaited in place of
    /// `fetch` while the subscriber has no room, and must be cancel safe.
    async fn taken_away(&self) -> Vec<u32> {
        std::future::pending().await
    }

    /// Leaves the broker, after the last `commit`. It is also called when the subscriber is dropped.
    async fn close(&self) -> Result<()> {
        Ok(())
    }

    /// Stores a group's last commits and leaves, when the runtime shuts down before `close` has ended, as it does when
    /// `main` returns. This runs as [last words](spawn_with_last_words), so it needs threads or a new connection.
    /// By default those messages come again.
    async fn close_at_shutdown(&self, _commits: &[Position]) -> Result<()> {
        Ok(())
    }
}

/// What a [`Source`] read: records, and then the events that came after them.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Fetched {
    /// Each with its position, in order within a partition. Positions may have holes.
    pub records: Vec<Record>,
    /// [`Event::TakenAway`] drops all that the subscriber holds of its partition, and ends its commits there.
    pub events: Vec<Event>,
}

impl Fetched {
    /// Adds an event after the records.
    #[must_use]
    pub fn with_event(mut self, event: Event) -> Self {
        self.events.push(event);
        self
    }
}

impl From<Vec<Record>> for Fetched {
    fn from(records: Vec<Record>) -> Self {
        Self { records, events: Vec::new() }
    }
}

impl FromIterator<Record> for Fetched {
    fn from_iter<I: IntoIterator<Item = Record>>(records: I) -> Self {
        Vec::from_iter(records).into()
    }
}

/// Makes a [`Subscriber`] of a [`Source`].
///
/// It stops fetching at the bound on unsettled messages and bytes, delivers failed messages again with back-off, and
/// then moves them to the dead-letter topic. It commits the position of each partition's lowest unsettled message,
/// so a crash repeats messages and never skips one.
///
/// ```
/// use std::sync::atomic::{AtomicU64, Ordering};
///
/// use pubsub_core::backend::Fetched;
/// use pubsub_core::*;
///
/// struct Counter(AtomicU64);
///
/// #[async_trait]
/// impl Source for Counter {
///     async fn fetch(&self, _room: Limit) -> Result<Option<Fetched>> {
///         let offset = self.0.fetch_add(1, Ordering::Relaxed);
///         let message = PubSubMessage::from_content(offset.to_string());
///         Ok(Some(vec![Record::new(message).with_position(Position::from_offset(0, offset))].into()))
///     }
/// }
///
/// # #[tokio::main] async fn main() -> Result<()> {
/// let options = SubscribeOptions::group("readers").max_unsettled(1);
/// let mut subscriber = BufferingSubscriber::new(Counter(0.into()), &options)?;
/// subscriber.receive().await?.unwrap().fail().await?;
/// let again = subscriber.receive().await?.unwrap();
/// assert_eq!((again.content().as_ref(), again.attempt()), (&b"0"[..], 2));
/// # Ok(()) }
/// ```
pub struct BufferingSubscriber {
    shared: Arc<Shared>,
    driver: Option<JoinHandle<Result<()>>>,
}

impl BufferingSubscriber {
    /// Starts reading `source`, a subscription to `topic` of `pubsub`, which is where its dead letters go.
    pub async fn open<P>(pubsub: &P, topic: &str, options: &SubscribeOptions, source: impl Source) -> Result<Self>
    where
        P: PubSub + ?Sized,
    {
        match DeadLetters::open(pubsub, topic, options).await {
            Ok(dead_letters) => Ok(Self::start(source, options, dead_letters)),
            Err(error) => {
                let _ = source.close().await;
                Err(error)
            }
        }
    }

    /// Starts reading `source` where there is no dead-letter topic. Call this inside a Tokio runtime.
    pub fn new(source: impl Source, options: &SubscribeOptions) -> Result<Self> {
        match options.dead_letter {
            Some(_) => Err(crate::Capability::DeadLetters.unsupported()),
            None => Ok(Self::start(source, options, None)),
        }
    }

    fn start(source: impl Source, options: &SubscribeOptions, dead_letters: Option<DeadLetters>) -> Self {
        let (shared, source) = (Arc::new(Shared::new(options, dead_letters)), Arc::new(source));
        let run = driver::run(driver::Driven(shared.clone()), source.clone());
        let driver = match options.group {
            Some(_) => spawn_with_last_words(run, driver::close_at_shutdown(shared.clone(), source)),
            None => tokio::spawn(run),
        };
        Self { driver: Some(driver), shared }
    }

    /// Receives a message that stays unsettled until [`commit`](Self::commit) or [`fail`](Self::fail) names it.
    pub async fn receive_message(&mut self) -> Result<Option<PubSubMessage>> {
        Ok(self.receive().await?.map(Delivery::detach))
    }

    /// Commits the delivered message with this id and sequence. If there is none, nothing happens.
    pub async fn commit(&self, id: &str, sequence: u64) -> Result<()> {
        self.settle(id, sequence, Outcome::Commit).await
    }

    /// Fails the delivered message with this id and sequence. If there is none, nothing happens.
    pub async fn fail(&self, id: &str, sequence: u64) -> Result<()> {
        self.settle(id, sequence, Outcome::FAIL).await
    }

    async fn settle(&self, id: &str, sequence: u64, outcome: Outcome) -> Result<()> {
        let ticket = self.shared.buffer.lock().unsettled.find(id, sequence);
        self.shared.clone().settle(ticket.as_slice(), outcome).finish().await
    }

    /// Waits until `take` finds something in the buffer, or nothing more can come.
    async fn next<T>(&self, mut take: impl FnMut(&mut Buffer) -> Result<Option<T>>) -> Result<Option<T>> {
        tokio::task::coop::consume_budget().await;
        loop {
            let next_retry = {
                let mut buffer = self.shared.buffer.lock();
                if buffer.closed {
                    // A bare end would pass for that of the topic, as to the client of a broker that goes down.
                    let cut_off = || Error::new(ErrorKind::Unavailable, "the subscriber's runtime has shut down");
                    return if self.shared.is_cut_off.swap(false, SeqCst) { Err(cut_off()) } else { Ok(None) };
                }
                let taken = take(&mut buffer);
                self.shared.wake_fetcher(&mut buffer);
                if !matches!(taken, Ok(None)) || buffer.is_exhausted() {
                    return taken;
                }
                buffer.receiver_waits = true;
                buffer.unsettled.next_retry()
            };
            unsettled::wait(self.shared.receivable.notified(), next_retry).await;
        }
    }
}

#[async_trait]
impl Subscriber for BufferingSubscriber {
    async fn receive(&mut self) -> Result<Option<Delivery>> {
        let deliver = |entered| Delivery::in_ledger(self.shared.clone(), entered);
        self.next(|buffer| Ok(buffer.take_one()?.map(deliver))).await
    }

    async fn receive_batch(&mut self, max: usize) -> Result<Option<Batch>> {
        self.next(|buffer| buffer.take_many(self.shared.clone(), max.max(1))).await
    }

    async fn close(&mut self) -> Result<()> {
        self.shared.close();
        let Some(driver) = &mut self.driver else { return Ok(()) };
        let result = driver.await;
        self.driver = None;
        result.map_err(Error::other)?
    }
}

impl Drop for BufferingSubscriber {
    fn drop(&mut self) {
        self.shared.close();
    }
}

impl fmt::Debug for BufferingSubscriber {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BufferingSubscriber").finish_non_exhaustive()
    }
}
