//! One client's subscription: a subscriber of the PubSub, and the deliveries that the client has yet to settle.

use std::collections::BTreeMap;
use std::mem::take;
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use parking_lot::Mutex;
use pubsub_core::backend::Outcome;
use pubsub_core::{Batch, Delivery, Error, Event, Record, Result, Subscriber};
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::sync::CancellationToken;

use super::sessions::gone;

pub(super) struct Session {
    reader: tokio::sync::Mutex<Reader>,
    held: Mutex<Held>,
    lease: Duration,
    renewed: Mutex<Instant>,
    /// A request for messages has come. One that still waits is from a connection that the client gave up on.
    superseded: Notify,
    ending: CancellationToken,
}

struct Reader {
    subscriber: Box<dyn Subscriber>,
    /// Kept in case it never reached the client.
    last: Arc<Handed>,
}

#[derive(Default)]
struct Held {
    deliveries: BTreeMap<u64, Delivery>,
    last_tag: u64,
}

/// A batch as it goes to the client. One that has nothing has the number of the batch before it.
#[derive(Default)]
pub(super) struct Handed {
    pub number: u64,
    pub records: Vec<(u64, Record)>,
    pub events: Vec<Event>,
    pub error: Option<Error>,
    pub ended: bool,
}

impl Session {
    pub(super) fn new(subscriber: Box<dyn Subscriber>, lease: Duration) -> Self {
        Self {
            reader: Reader { subscriber, last: Arc::default() }.into(),
            held: Mutex::default(),
            lease,
            renewed: Instant::now().into(),
            superseded: Notify::new(),
            ending: CancellationToken::new(),
        }
    }

    /// Waits up to `wait` for the batch after number `after`, or for a new one. This is cancel safe.
    pub(super) async fn receive(&self, max: usize, wait: Duration, after: Option<u64>) -> Result<Arc<Handed>> {
        self.superseded.notify_waiters();
        let superseded = self.superseded.notified();
        let mut reader = self.reader.lock().await;
        let _renewal = Renewal(self);
        let last = reader.last.number;
        match after {
            Some(after) if after.checked_add(1) == Some(last) => return Ok(reader.last.clone()),
            Some(after) if after != last => {
                return Err(Error::invalid(format!("\"after\" is {after}, and the last batch sent was {last}")));
            }
            _ => {}
        }
        let nothing = Arc::new(Handed { number: last, ..Handed::default() });
        reader.last = nothing.clone();
        let received = tokio::select! {
            biased;
            () = self.ending.cancelled() => return Err(gone()),
            () = superseded => return Ok(nothing),
            received = reader.subscriber.receive_batch(max) => received,
            () = sleep(wait) => return Ok(nothing),
        };
        let mut handed = Handed { number: last + 1, ..Handed::default() };
        match received {
            Ok(Some(batch)) => (handed.events, handed.records) = (batch.events().to_vec(), self.hold(batch)),
            Ok(None) => handed.ended = true,
            Err(error) => handed.error = Some(error),
        }
        reader.last = Arc::new(handed);
        Ok(reader.last.clone())
    }

    fn hold(&self, batch: Batch) -> Vec<(u64, Record)> {
        let mut held = self.held.lock();
        let tag = |delivery: Delivery| {
            held.last_tag += 1;
            let (tag, record) = (held.last_tag, delivery.record().clone());
            held.deliveries.insert(tag, delivery);
            (tag, record)
        };
        batch.into_iter().map(tag).collect()
    }

    /// Passes outcomes on to the PubSub. A tag that is already settled is passed over, so a request can be repeated.
    pub(super) async fn settle(&self, outcomes: Vec<(u64, Outcome)>) -> Result<()> {
        self.renew();
        let (mut commits, mut failures) = (Vec::new(), Vec::new());
        {
            let mut held = self.held.lock();
            if self.ending.is_cancelled() {
                return Err(gone());
            }
            if let Some((tag, _)) = outcomes.iter().find(|(tag, _)| !(1..=held.last_tag).contains(tag)) {
                return Err(Error::invalid(format!("no delivery of this subscription has had the tag {tag}")));
            }
            for (tag, outcome) in outcomes {
                match (held.deliveries.remove(&tag), outcome) {
                    (Some(delivery), Outcome::Commit) => commits.push(delivery),
                    (Some(delivery), failure) => failures.push(delivery.settle(failure)),
                    (None, _) => {}
                }
            }
        }
        // A task, since deliveries dropped with a client that hangs up would all be failed.
        let settled = tokio::spawn(async {
            let (committed, failed) = tokio::join!(Batch::from_iter(commits).commit(), join_all(failures));
            committed.and(failed.into_iter().collect())
        });
        settled.await.map_err(Error::other)?
    }

    fn renew(&self) {
        *self.renewed.lock() = Instant::now();
    }

    pub(super) fn end(&self) {
        self.ending.cancel();
    }

    /// Waits for [`end`](Self::end), or for the lease to run out.
    pub(super) async fn ended(&self) {
        let expiry = || *self.renewed.lock() + self.lease;
        let expired = async {
            while expiry() > Instant::now() {
                sleep_until(expiry()).await;
                // A request that waits for messages holds the lease, and renews it when it ends.
                drop(self.reader.lock().await);
            }
        };
        self.ending.run_until_cancelled(expired).await;
        self.end();
    }

    pub(super) async fn close(&self) -> Result<()> {
        let closed = self.reader.lock().await.subscriber.close().await;
        // Only now, when dropping them no longer counts as a failure that could make them dead letters.
        let unsettled = take(&mut self.held.lock().deliveries);
        drop(unsettled);
        closed
    }
}

/// Renews the lease when a request ends, however it ends.
struct Renewal<'a>(&'a Session);

impl Drop for Renewal<'_> {
    fn drop(&mut self) {
        self.0.renew();
    }
}
