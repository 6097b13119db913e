//! Sending. One request is in flight at a time, which keeps the order, and the next takes all that waited for it.

use std::collections::BTreeMap;
use std::mem::take;
use std::sync::Arc;

use parking_lot::Mutex;
use pubsub_core::backend::envelope;
use pubsub_core::{Error, ErrorKind, PubSubMessage, Publisher, Result, Sent, async_trait};
use tokio::sync::{Notify, oneshot};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::http::Call;
use super::{CLOSE_TIMEOUT, Remote};
use crate::wire;

/// A request grows to this many bytes. A larger message travels alone.
const REQUEST_SIZE: usize = 1 << 20;

pub(super) struct RestPublisher {
    outbox: Arc<Outbox>,
    worker: AbortOnDropHandle<()>,
}

struct Outbox {
    remote: Arc<Remote>,
    path: String,
    queue: Mutex<Queue>,
    filled: Notify,
    stopped: CancellationToken,
}

/// It holds only what a caller is still waiting for, so it is no larger than the sends in flight.
#[derive(Default)]
struct Queue {
    jobs: BTreeMap<u64, Job>,
    next_number: u64,
    closed: bool,
}

/// Messages of one caller that fit in one request.
struct Job {
    load: Load,
    done: oneshot::Sender<Vec<Result<Sent>>>,
}

#[derive(Default)]
struct Load {
    messages: Vec<PubSubMessage>,
    bytes: usize,
}

impl RestPublisher {
    pub(super) fn start(remote: Arc<Remote>, topic: &str) -> Self {
        let outbox = Arc::new(Outbox {
            remote,
            path: format!("topics/{topic}/messages"),
            queue: Mutex::default(),
            filled: Notify::new(),
            stopped: CancellationToken::new(),
        });
        Self { worker: AbortOnDropHandle::new(tokio::spawn(outbox.clone().run())), outbox }
    }

    /// Cuts the messages that the broker can take into loads, and notes for each message why it was refused.
    fn pack(&self, messages: Vec<PubSubMessage>) -> (Vec<Load>, Vec<Option<Error>>) {
        let mut loads: Vec<Load> = Vec::new();
        let mut add = |message| {
            let bytes = self.outbox.remote.capabilities.check_message(&message)? + envelope::OVERHEAD;
            match loads.last_mut() {
                Some(load) if self.outbox.fits(load.messages.len() + 1, load.bytes + bytes) => {
                    load.messages.push(message);
                    load.bytes += bytes;
                }
                _ => loads.push(Load { messages: vec![message], bytes }),
            }
            Ok(())
        };
        let refusals = messages.into_iter().map(|message| add(message).err()).collect();
        (loads, refusals)
    }
}

#[async_trait]
impl Publisher for RestPublisher {
    async fn send(&self, message: PubSubMessage) -> Result<Sent> {
        self.send_batch(vec![message]).await.pop().expect("each message has a result")
    }

    async fn send_batch(&self, messages: Vec<PubSubMessage>) -> Vec<Result<Sent>> {
        let (loads, refusals) = self.pack(messages);
        let Some(places) = self.outbox.enqueue(loads) else {
            return vec![Err(Error::closed("publisher")); refusals.len()];
        };
        let mut results = Vec::with_capacity(refusals.len());
        for place in places {
            results.extend(place.results().await);
        }
        let mut results = results.into_iter();
        refusals.into_iter().filter_map(|refusal| refusal.map(Err).or_else(|| results.next())).collect()
    }

    async fn close(&self) -> Result<()> {
        self.outbox.queue.lock().closed = true;
        self.outbox.filled.notify_one();
        if timeout(CLOSE_TIMEOUT, self.outbox.stopped.cancelled()).await.is_err() {
            self.outbox.fail_queued(&Error::closed("publisher"));
            self.worker.abort();
            self.outbox.stopped.cancel();
        }
        Ok(())
    }
}

/// A job's place in the queue. Dropping it takes the job back, unless it has left.
struct Place<'a> {
    outbox: &'a Outbox,
    number: u64,
    count: usize,
    done: oneshot::Receiver<Vec<Result<Sent>>>,
}

impl Place<'_> {
    async fn results(mut self) -> Vec<Result<Sent>> {
        (&mut self.done).await.unwrap_or_else(|_| {
            let error = Error::new(ErrorKind::OutcomeUnknown, "the publisher was closed before the broker answered");
            vec![Err(error); self.count]
        })
    }
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        self.outbox.queue.lock().jobs.remove(&self.number);
    }
}

impl Outbox {
    fn fits(&self, messages: usize, bytes: usize) -> bool {
        messages <= wire::MAX_BATCH && bytes <= REQUEST_SIZE.min(self.remote.max_body_size)
    }

    /// Gives `None` if the publisher is closed.
    fn enqueue(&self, loads: Vec<Load>) -> Option<Vec<Place<'_>>> {
        let mut queue = self.queue.lock();
        if queue.closed {
            return None;
        }
        self.filled.notify_one();
        let place = |load: Load| {
            let (number, count) = (queue.next_number, load.messages.len());
            let (sender, done) = oneshot::channel();
            queue.next_number += 1;
            queue.jobs.insert(number, Job { load, done: sender });
            Place { outbox: self, number, count, done }
        };
        Some(loads.into_iter().map(place).collect())
    }

    async fn run(self: Arc<Self>) {
        while let Some(jobs) = self.next_jobs().await {
            let count = jobs.iter().map(|job| job.load.messages.len()).sum();
            let results = self.publish(&jobs, count).await.unwrap_or_else(|error| {
                if error.is_retryable() {
                    // Those behind would overtake what failed, and wait out a timeout of their own.
                    let not_sent = Error::new(ErrorKind::Unavailable, "not sent, since the request before it failed");
                    self.fail_queued(&not_sent.with_source(error.clone()));
                }
                vec![Err(error); count]
            });
            let mut results = results.into_iter();
            for Job { load, done } in jobs {
                let _ = done.send(results.by_ref().take(load.messages.len()).collect());
            }
        }
        self.stopped.cancel();
    }

    /// Waits for the jobs of the next request, and gives `None` once the publisher is closed and has none.
    async fn next_jobs(&self) -> Option<Vec<Job>> {
        loop {
            {
                let mut queue = self.queue.lock();
                let (mut jobs, mut messages, mut bytes) = (Vec::new(), 0, 0);
                while let Some(first) = queue.jobs.first_entry() {
                    messages += first.get().load.messages.len();
                    bytes += first.get().load.bytes;
                    if !jobs.is_empty() && !self.fits(messages, bytes) {
                        break;
                    }
                    jobs.push(first.remove());
                }
                if !jobs.is_empty() || queue.closed {
                    return Some(jobs).filter(|jobs| !jobs.is_empty());
                }
            }
            self.filled.notified().await;
        }
    }

    async fn publish(&self, jobs: &[Job], count: usize) -> Result<Vec<Result<Sent>>> {
        let mut body = Vec::with_capacity(jobs.iter().map(|job| job.load.bytes).sum());
        for message in jobs.iter().flat_map(|job| &job.load.messages) {
            envelope::write(message, &mut body);
        }
        let (http, call) = (&self.remote.http, Call::envelopes(self.path.clone(), body));
        let answer = http.retry(&call, http.timeout, |error| error.kind() == ErrorKind::Unavailable).await?;
        let wire::Published { results } = http.parse(&answer)?;
        if results.len() != count {
            return Err(http.garbled());
        }
        let result = |receipt: wire::Receipt| match receipt.error {
            Some(error) => Err(error.into()),
            None => Ok(receipt.position.map(Sent::at).unwrap_or_default()),
        };
        Ok(results.into_iter().map(result).collect())
    }

    fn fail_queued(&self, error: &Error) {
        let jobs = take(&mut self.queue.lock().jobs);
        for Job { load, done } in jobs.into_values() {
            let _ = done.send(vec![Err(error.clone()); load.messages.len()]);
        }
    }
}
