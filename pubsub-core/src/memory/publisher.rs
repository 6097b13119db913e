//! Sending to a topic in memory.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use futures::future::BoxFuture;
use tokio::task::coop::consume_budget;
use tokio::time::{Instant, timeout_at};

use super::log::Entry;
use super::topic::Topic;
use crate::backend::Partitioner;
use crate::{Capabilities, Error, Position, PubSubMessage, Publisher, Result, Sent};

/// How long a full transient topic waits for a broadcast subscriber that reads nothing, before leaving it behind.
const PATIENCE: Duration = Duration::from_secs(2);

pub(super) struct MemoryPublisher {
    topic: Arc<Topic>,
    capabilities: Capabilities,
    partitioner: Partitioner,
    closed: AtomicBool,
    closing: tokio::sync::Notify,
}

impl MemoryPublisher {
    pub(super) fn new(topic: Arc<Topic>, capabilities: Capabilities) -> Self {
        Self {
            topic,
            capabilities,
            partitioner: Partitioner::default(),
            closed: false.into(),
            closing: Default::default(),
        }
    }

    fn check_open(&self) -> Result<()> {
        if self.closed.load(Ordering::SeqCst) { Err(Error::closed("publisher")) } else { Ok(()) }
    }

    /// Appends at once if there is room and nobody is ahead, and otherwise joins the count of those queued.
    #[inline]
    fn try_append(&self, message: PubSubMessage) -> Result<Append<'_>> {
        self.check_open()?;
        let size = self.capabilities.check_message(&message)?;
        let partition = self.partitioner.choose(&self.topic.name, &message, self.topic.partitions)?;
        let entry = Entry { message: message.with_partition(None), size, stored: SystemTime::now() };
        Ok(self.topic.update(|state| {
            if state.queued_senders == 0 && state.make_room(&entry, state.transient) {
                return Append::Done(state.append(partition, entry));
            }
            state.queued_senders += 1;
            Append::Later(Box::pin(self.append_later(Queued(&self.topic), partition, entry)))
        }))
    }

    async fn append_later(&self, _queued: Queued<'_>, partition: u32, entry: Entry) -> Result<Sent> {
        let closing = self.closing.notified();
        self.check_open()?;
        tokio::select! {
            biased;
            position = append_in_turn(&self.topic, partition, entry) => Ok(Sent::at(position)),
            () = closing => Err(Error::closed("publisher")),
        }
    }
}

/// Waiting is rare, and its future is boxed so that every other send's stays small.
enum Append<'a> {
    Done(Position),
    Later(BoxFuture<'a, Result<Sent>>),
}

async fn finish(append: Result<Append<'_>>) -> Result<Sent> {
    match append? {
        Append::Done(position) => Ok(Sent::at(position)),
        Append::Later(later) => later.await,
    }
}

/// A sender's place in the count of those queued.
struct Queued<'a>(&'a Topic);

impl Drop for Queued<'_> {
    fn drop(&mut self) {
        self.0.update(|state| state.queued_senders -= 1);
    }
}

async fn append_in_turn(topic: &Topic, partition: u32, entry: Entry) -> Position {
    // A task that is out of budget would otherwise yield before it has its place in the queue.
    let _turn = tokio::task::unconstrained(topic.queue.lock()).await;
    let patient_until = Instant::now() + PATIENCE;
    loop {
        let is_patient = Instant::now() < patient_until;
        let writable = topic.writable.notified();
        let (has_room, transient) = topic.update(|state| {
            state.sender_waits = !state.make_room(&entry, state.transient && is_patient);
            (!state.sender_waits, state.transient)
        });
        if has_room {
            // Nobody else appends while a sender is queued, so the room is still there.
            return topic.update(|state| state.append(partition, Entry { stored: SystemTime::now(), ..entry }));
        }
        if transient && is_patient {
            let _ = timeout_at(patient_until, writable).await;
        } else {
            writable.await;
        }
    }
}

#[async_trait]
impl Publisher for MemoryPublisher {
    async fn send(&self, message: PubSubMessage) -> Result<Sent> {
        let sent = finish(self.try_append(message)).await;
        consume_budget().await;
        sent
    }

    async fn send_batch(&self, messages: Vec<PubSubMessage>) -> Vec<Result<Sent>> {
        let mut results = Vec::with_capacity(messages.len());
        for message in messages {
            results.push(finish(self.try_append(message)).await);
        }
        consume_budget().await;
        results
    }

    async fn close(&self) -> Result<()> {
        self.closed.store(true, Ordering::SeqCst);
        self.closing.notify_waiters();
        Ok(())
    }
}
