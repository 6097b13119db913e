//! Receiving from a stream. A task does the reading and `receive` only takes from a channel, which is cancel safe.
//!
//! Redis keeps a group's entry as pending until it is acknowledged. Each member renews a lease on the entries it
//! holds, and takes over those whose lease has run out, so nothing is lost with a member that dies.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use pubsub_core::backend::{DeadLetters, Outcome, unique_id};
use pubsub_core::{Delivery, Error, Record, Result, SubscribeOptions, Subscriber, async_trait};
use redis::{Value, cmd};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc};
use tokio::task::JoinHandle;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::Connection;
use super::entry::{self, Entry};

const LEASE: Duration = Duration::from_secs(5);
/// How long one read waits. Closing waits for it, and entries that were given back are looked for after it.
const WAIT: Duration = Duration::from_millis(100);
const ENTRIES_PER_READ: usize = 32;

pub(super) struct RedisSubscriber {
    member: Arc<Member>,
    arrivals: mpsc::Receiver<Result<Job>>,
    task: Option<JoinHandle<Result<()>>>,
}

/// What the subscriber, its task and its deliveries share.
struct Member {
    redis: Connection,
    topic: String,
    name: String,
    options: SubscribeOptions,
    dead_letters: Option<DeadLetters>,
    arrivals: mpsc::Sender<Result<Job>>,
    /// The ids of the entries that were read and are not yet settled.
    held: Mutex<HashSet<String>>,
    closing: CancellationToken,
}

/// An entry, with its share of the bounds on unsettled messages and bytes.
struct Job {
    id: String,
    record: Record,
    _room: [OwnedSemaphorePermit; 2],
}

impl RedisSubscriber {
    pub(super) fn start(
        redis: Connection,
        reading: Connection,
        topic: &str,
        options: SubscribeOptions,
        after: String,
        dead_letters: Option<DeadLetters>,
    ) -> Self {
        let (sender, arrivals) = mpsc::channel(ENTRIES_PER_READ);
        let member = Arc::new(Member {
            redis,
            topic: topic.into(),
            name: unique_id(),
            options,
            dead_letters,
            arrivals: sender,
            held: Mutex::default(),
            closing: CancellationToken::new(),
        });
        Self { task: Some(tokio::spawn(member.clone().run(reading, after))), member, arrivals }
    }
}

#[async_trait]
impl Subscriber for RedisSubscriber {
    async fn receive(&mut self) -> Result<Option<Delivery>> {
        let arrival = self.member.closing.run_until_cancelled(self.arrivals.recv()).await.flatten();
        let Some(job) = arrival.transpose()? else { return Ok(None) };
        let member = self.member.clone();
        Ok(Some(Delivery::new(job.record.clone(), |outcome| member.settle(job, outcome))))
    }

    async fn close(&mut self) -> Result<()> {
        self.member.closing.cancel();
        let Some(task) = self.task.take() else { return Ok(()) };
        task.await.map_err(Error::other)?
    }
}

impl Drop for RedisSubscriber {
    fn drop(&mut self) {
        self.member.closing.cancel();
    }
}

impl Member {
    async fn run(self: Arc<Self>, reading: Connection, after: String) -> Result<()> {
        tokio::join!(self.keep_reading(reading, after), self.keep_renewing());
        // An entry whose lease is used up goes to the next member that looks.
        self.set_lease_used(LEASE).await
    }

    async fn keep_reading(&self, reading: Connection, mut after: String) {
        let bound = self.options.max_unsettled;
        let [max_messages, max_bytes] = [bound.messages, bound.bytes].map(|bound| bound.min(1 << 28));
        let [messages, bytes] = [max_messages, max_bytes].map(|bound| Arc::new(Semaphore::new(bound)));
        while !self.closing.is_cancelled() {
            // A read is never cut short: Redis would count its entries as ours, and we would not know of them.
            let read = self.read(&reading, &mut after).await;
            let pass_on = async {
                let entries = match read {
                    Ok(entries) => entries,
                    Err(error) => {
                        self.arrivals.send(Err(error)).await.ok()?;
                        sleep(WAIT).await;
                        Vec::new()
                    }
                };
                for Entry { id, message } in entries {
                    let size = message.size().min(max_bytes) as u32;
                    let one = messages.clone().acquire_owned().await.ok()?;
                    let _room = [one, bytes.clone().acquire_many_owned(size).await.ok()?];
                    self.arrivals.send(Ok(Job { id, record: Record::new(message), _room })).await.ok()?;
                }
                Some(())
            };
            self.closing.run_until_cancelled(pass_on).await;
        }
    }

    /// `after` is where a broadcast has read to, or where a member goes on looking for abandoned entries.
    async fn read(&self, reading: &Connection, after: &mut String) -> Result<Vec<Entry>> {
        let mut read = cmd("XREAD");
        let (mut entries, count) = (Vec::new(), self.options.max_unsettled.messages.min(ENTRIES_PER_READ));
        if let Some(group) = &self.options.group {
            let mut take_over = cmd("XAUTOCLAIM");
            take_over.arg(&[&self.topic, group, &self.name]).arg(LEASE.as_millis() as u64).arg(&*after);
            let (next, abandoned, _deleted): (String, Value, Value) =
                reading.run(take_over.arg("COUNT").arg(count)).await?;
            (*after, entries) = (next, entry::parse_all(abandoned)?);
            read = cmd("XREADGROUP");
            read.arg(&["GROUP", group, &self.name]);
        }
        if entries.is_empty() {
            read.arg("COUNT").arg(count).arg("BLOCK").arg(WAIT.as_millis() as u64).arg("STREAMS");
            read.arg(&self.topic).arg(if self.options.group.is_some() { ">" } else { after.as_str() });
            if let Some(stream) = reading.run::<Vec<Value>>(&read).await?.pop() {
                entries = entry::parse_all(entry::parse::<(Value, Value)>(stream)?.1)?;
            }
        }
        if let (None, Some(last)) = (&self.options.group, entries.last()) {
            after.clone_from(&last.id);
        }
        entries.retain(|entry| self.held.lock().insert(entry.id.clone()));
        Ok(entries)
    }

    async fn keep_renewing(&self) {
        while self.closing.run_until_cancelled(sleep(LEASE / 5)).await.is_some() {
            // The reading reports that Redis is down, and a lease that runs out loses nothing.
            let _ = self.set_lease_used(Duration::ZERO).await;
        }
    }

    async fn set_lease_used(&self, used: Duration) -> Result<()> {
        let held = Vec::from_iter(self.held.lock().iter().cloned());
        let Some(group) = self.options.group.as_ref().filter(|_| !held.is_empty()) else { return Ok(()) };
        let mut claim = cmd("XCLAIM");
        claim.arg(&[&self.topic, group, &self.name, "0"]).arg(held);
        self.redis.run(claim.arg("IDLE").arg(used.as_millis() as u64).arg("JUSTID")).await
    }

    async fn settle(self: Arc<Self>, job: Job, outcome: Outcome) -> Result<()> {
        if self.closing.is_cancelled() {
            return Err(Error::closed("subscriber"));
        }
        let Outcome::Fail { delay } = outcome else { return self.acknowledge(job).await };
        let mut result = Ok(());
        if let Some(dead_letters) = self.dead_letters.as_ref().filter(|dead| dead.is_due(job.record.attempt)) {
            result = dead_letters.send(&job.record).await;
            if result.is_ok() {
                return self.acknowledge(job).await;
            }
        }
        let delay = delay.unwrap_or(self.options.back_off.delay(job.record.attempt));
        tokio::spawn(self.closing.clone().run_until_cancelled_owned(self.retry(job, delay)));
        result
    }

    async fn retry(self: Arc<Self>, mut job: Job, delay: Duration) {
        sleep(delay).await;
        job.record.attempt += 1;
        let _ = self.arrivals.send(Ok(job)).await;
    }

    /// If this fails, the entry's lease runs out and it is delivered again.
    async fn acknowledge(&self, job: Job) -> Result<()> {
        let result = match &self.options.group {
            Some(group) => self.redis.run(cmd("XACK").arg(&[&self.topic, group, &job.id])).await,
            None => Ok(()),
        };
        self.held.lock().remove(&job.id);
        result
    }
}
