//! Sends a client's or server's messages in order and in batches, so that nobody waits for a round trip to the broker.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot};
use tokio::time::{Instant, sleep};
use tokio_util::task::AbortOnDropHandle;

use crate::{BackOff, Error, PubSubMessage, Publisher, Result};

/// The bytes of replies that may wait here. Signals need no room: there are a few for each query at most.
const ROOM: usize = 8 << 20;
const MAX_BATCH: usize = 512;
const BACK_OFF: BackOff = BackOff::new(Duration::from_millis(20), Duration::from_secs(1));

#[derive(Clone, Debug)]
pub(super) struct Outbox {
    queue: mpsc::UnboundedSender<Entry>,
    room: Arc<Semaphore>,
}

enum Entry {
    Send(Box<Letter>),
    Close(oneshot::Sender<Result<()>>),
}

struct Letter {
    message: PubSubMessage,
    receipt: Option<oneshot::Sender<Result<()>>>,
    _room: Option<Room>,
}

/// A reply's share of the outbox.
pub(super) type Room = OwnedSemaphorePermit;

impl Outbox {
    /// Sending is tried again for as long as `patience`. It stops at once if the task's handle is dropped.
    pub(super) fn start(publisher: Arc<dyn Publisher>, patience: Duration) -> (Self, AbortOnDropHandle<()>) {
        let (queue, entries) = mpsc::unbounded_channel();
        let task = AbortOnDropHandle::new(tokio::spawn(run(publisher, entries, patience)));
        (Self { queue, room: Arc::new(Semaphore::new(ROOM)) }, task)
    }

    pub(super) async fn reserve(&self, bytes: usize) -> Option<Room> {
        let bytes = (bytes + size_of::<Letter>()).min(ROOM);
        self.room.clone().acquire_many_owned(bytes as u32).await.ok()
    }

    pub(super) fn post(&self, message: PubSubMessage) {
        self.post_in(None, message);
    }

    pub(super) fn post_in(&self, room: Option<Room>, message: PubSubMessage) {
        let _ = self.queue.send(Entry::Send(Box::new(Letter { message, receipt: None, _room: room })));
    }

    /// Posts at once. The future says whether the broker has the message.
    pub(super) fn post_with_receipt(&self, message: PubSubMessage) -> impl Future<Output = Result<()>> + use<> {
        let (receipt, answer) = oneshot::channel();
        let _ = self.queue.send(Entry::Send(Box::new(Letter { message, receipt: Some(receipt), _room: None })));
        outcome(answer)
    }

    /// Sends what has been posted, and closes the publisher.
    pub(super) async fn close(&self) -> Result<()> {
        let (done, answer) = oneshot::channel();
        let _ = self.queue.send(Entry::Close(done));
        outcome(answer).await
    }
}

async fn outcome(answer: oneshot::Receiver<Result<()>>) -> Result<()> {
    answer.await.unwrap_or_else(|_| Err(Error::closed("publisher")))
}

async fn run(publisher: Arc<dyn Publisher>, mut queue: mpsc::UnboundedReceiver<Entry>, patience: Duration) {
    let mut entries = Vec::new();
    while queue.recv_many(&mut entries, MAX_BATCH).await > 0 {
        let (mut letters, mut close) = (Vec::with_capacity(entries.len()), None);
        for entry in entries.drain(..) {
            match entry {
                Entry::Send(letter) => letters.push(*letter),
                Entry::Close(done) => close = Some(done),
            }
        }
        let sent = send_all(&*publisher, letters, patience).await;
        if let Some(done) = close {
            let _ = done.send(sent.and(publisher.close().await));
            return;
        }
    }
}

/// Repeating a message is harmless: replies are numbered, and signals say the same thing twice.
async fn send_all(publisher: &dyn Publisher, mut letters: Vec<Letter>, patience: Duration) -> Result<()> {
    let started = Instant::now();
    let mut outcome = Ok(());
    for attempt in 1.. {
        let results = publisher.send_batch(letters.iter().map(|letter| letter.message.clone()).collect()).await;
        let mut results = results.into_iter();
        letters.retain_mut(|letter| {
            let result = results.next().unwrap_or_else(|| Err(Error::other("the publisher gave no result"))).map(drop);
            if let Err(error) = &result {
                if error.is_retryable() && started.elapsed() < patience {
                    return true;
                }
                tracing::warn!(id = letter.message.id(), %error, "could not send a message of a service");
                outcome = result.clone();
            }
            if let Some(receipt) = letter.receipt.take() {
                let _ = receipt.send(result);
            }
            false
        });
        if letters.is_empty() {
            break;
        }
        sleep(BACK_OFF.delay(attempt)).await;
    }
    outcome
}
