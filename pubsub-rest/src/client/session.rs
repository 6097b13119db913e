//! One subscription on the broker: receiving from it, settling its deliveries, and keeping its lease.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use pubsub_core::backend::{Outcome, envelope, spawn_with_last_words};
use pubsub_core::{Error, ErrorKind, Event, Record, Result, Start, SubscribeOptions};
use reqwest::Method;
use tokio::sync::{Notify, oneshot};
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::http::{Call, Http, RETRY};
use super::{CLOSE_TIMEOUT, Remote};
use crate::wire;

/// How long the broker holds a request for messages when it has none.
const WAIT: Duration = Duration::from_secs(5);
/// Commits that nobody waits for are gathered for this long.
const COMMIT_INTERVAL: Duration = Duration::from_millis(1);

pub(super) struct Session {
    remote: Arc<Remote>,
    path: String,
    /// The run of the broker that holds the subscription.
    pub broker: String,
    confirm_commits: bool,
    state: Mutex<State>,
    settled: Notify,
    urgent: Notify,
    closing: CancellationToken,
    keeper: Mutex<Option<JoinHandle<Result<()>>>>,
}

#[derive(Default)]
struct State {
    /// Outcomes that the broker has not confirmed, oldest first.
    outbox: VecDeque<Settlement>,
    /// The failure of a commit that nobody waited for.
    unreported: Option<Error>,
    is_lost: bool,
}

struct Settlement {
    tag: u64,
    outcome: Outcome,
    waiter: Option<oneshot::Sender<Result<()>>>,
}

/// What one request received.
#[derive(Default)]
pub(super) struct Fetched {
    pub number: u64,
    pub records: VecDeque<(u64, Record)>,
    pub events: VecDeque<Event>,
    pub error: Option<Error>,
    pub ended: bool,
}

impl Session {
    pub(super) async fn open(remote: Arc<Remote>, topic: &str, options: &SubscribeOptions) -> Result<Arc<Self>> {
        let path = format!("topics/{topic}/subscriptions");
        let answer = remote.http.ask(&Call::json(Method::POST, path, &to_wire(options, remote.lease))?).await?;
        let wire::Subscribed { id, broker } = remote.http.parse(&answer)?;
        let session = Arc::new(Self {
            remote,
            path: format!("subscriptions/{id}"),
            broker,
            confirm_commits: options.confirm_commits,
            state: Mutex::default(),
            settled: Notify::new(),
            urgent: Notify::new(),
            closing: CancellationToken::new(),
            keeper: Mutex::default(),
        });
        let keeper = match options.group {
            Some(_) => spawn_with_last_words(session.clone().keep(), session.clone().end_at_shutdown()),
            None => tokio::spawn(session.clone().keep()),
        };
        *session.keeper.lock() = Some(keeper);
        Ok(session)
    }

    /// Whether the broker has forgotten the subscription: it restarted, or the lease ran out.
    pub(super) fn is_lost(&self) -> bool {
        self.state.lock().is_lost
    }

    /// Asks for the batch after number `after`. It may be empty.
    pub(super) async fn receive(&self, max: usize, after: u64) -> Result<Fetched> {
        let http = &self.remote.http;
        let wait = WAIT.min(http.timeout / 2);
        let body = wire::Receive { max: Some(max), wait_ms: Some(wire::millis(wait)), after: Some(after) };
        let call = Call::json(Method::POST, format!("{}/receive", self.path), &body)?;
        let answer = http.retry(&call, wait + http.timeout, Error::is_retryable).await;
        let mut head = answer.inspect_err(|error| self.state.lock().is_lost |= error.kind() == ErrorKind::Closed)?;

        let line_end = head.iter().position(|&byte| byte == b'\n').ok_or_else(|| http.garbled())?;
        let mut envelopes = head.split_off(line_end + 1);
        let wire::Received::<()> { batch, deliveries, events, error, ended } = http.parse(&head)?;
        let record = |delivered: wire::Delivered<()>| {
            let mut record = Record::new(envelope::read(&mut envelopes)?).with_attempt(delivered.attempt);
            record.position = delivered.position;
            record.stored = delivered.stored.map(|time| time.0);
            Ok((delivered.tag, record))
        };
        let records = deliveries.into_iter().map(record).collect::<Result<_>>()?;
        Ok(Fetched { number: batch, records, events: events.into(), error: error.map(Into::into), ended })
    }

    /// Queues an outcome at once. The future only reports: a failure, or a commit that is to be confirmed, waits for
    /// the broker.
    pub(super) fn settle(&self, tag: u64, outcome: Outcome) -> impl Future<Output = Result<()>> + use<> {
        let queued = self.enqueue(tag, outcome);
        async {
            match queued? {
                Some(answer) => answer.await.unwrap_or_else(|_| Err(Error::closed("subscriber"))),
                None => Ok(()),
            }
        }
    }

    fn enqueue(&self, tag: u64, outcome: Outcome) -> Result<Option<oneshot::Receiver<Result<()>>>> {
        let mut state = self.state.lock();
        if state.is_lost {
            // A failure has what it asks for: all that was unsettled comes again.
            return if outcome == Outcome::Commit { Err(lost()) } else { Ok(None) };
        }
        if self.closing.is_cancelled() {
            return Err(Error::closed("subscriber"));
        }
        let (waiter, answer) = (self.confirm_commits || outcome != Outcome::Commit).then(oneshot::channel).unzip();
        state.outbox.push_back(Settlement { tag, outcome, waiter });
        if state.outbox.len() == 1 {
            self.settled.notify_one();
        }
        if answer.is_some() || state.outbox.len() == 256 {
            self.urgent.notify_one();
        }
        match answer {
            None => state.unreported.take().map_or(Ok(None), Err),
            answer => Ok(answer),
        }
    }

    /// Starts to send the last outcomes and end the subscription. The task that does so is handed out once.
    pub(super) fn close(&self) -> Option<JoinHandle<Result<()>>> {
        let _no_outcome_slips_in = self.state.lock();
        self.closing.cancel();
        self.keeper.lock().take()
    }

    /// Sends outcomes as they come, which also renews the lease, and ends the subscription when it closes.
    async fn keep(self: Arc<Self>) -> Result<()> {
        self.closing.run_until_cancelled(self.keep_settling()).await;
        let ended = timeout(CLOSE_TIMEOUT, self.end(&self.remote.http)).await.unwrap_or_else(|_| {
            let message = format!("{} did not confirm closing within {CLOSE_TIMEOUT:?}", self.remote.http.base);
            Err(Error::new(ErrorKind::OutcomeUnknown, message))
        });
        let mut state = self.state.lock();
        state.outbox.clear();
        state.unreported.take().map_or(ended, Err)
    }

    async fn keep_settling(&self) {
        let mut failures = 0;
        while !self.is_lost() {
            if self.state.lock().outbox.is_empty() {
                let _ = timeout(self.remote.lease / 3, self.settled.notified()).await;
                let _ = timeout(COMMIT_INTERVAL, self.urgent.notified()).await;
            }
            if self.flush(&self.remote.http).await.is_ok() {
                failures = 0;
            } else {
                failures += 1;
                sleep(RETRY.delay(failures)).await;
            }
        }
    }

    async fn end_at_shutdown(self: Arc<Self>) -> Result<()> {
        self.close();
        let http = self.remote.http.without_pool();
        // One try shows whether the broker is still there: it may have run on the same runtime.
        self.flush(&http).await?;
        self.end(&http).await
    }

    async fn end(&self, http: &Http) -> Result<()> {
        while !self.state.lock().outbox.is_empty() {
            if self.flush(http).await.is_err() {
                sleep(RETRY.delay(3)).await;
            }
        }
        if self.is_lost() {
            return Ok(());
        }
        match http.ask(&Call::new(Method::DELETE, self.path.clone())).await {
            Err(error) if error.kind() != ErrorKind::Closed => Err(error),
            _ => Ok(()),
        }
    }

    /// Sends the oldest outcomes, if any. It fails if they have to be sent again, and is cancel safe.
    async fn flush(&self, http: &Http) -> Result<()> {
        let mut body = wire::Settle::default();
        for &Settlement { tag, outcome, .. } in self.state.lock().outbox.iter().take(wire::MAX_BATCH) {
            match outcome {
                Outcome::Commit => body.commit.push(tag),
                Outcome::Fail { delay } => body.fail.push(wire::Fail { tag, delay_ms: delay.map(wire::millis) }),
            }
        }
        let call = Call::json(Method::POST, format!("{}/settle", self.path), &body)?;
        let answer = http.once(&call, http.timeout).await;

        let mut state = self.state.lock();
        let count = body.commit.len() + body.fail.len();
        match answer {
            Err(error) if error.kind() == ErrorKind::Closed => {
                state.is_lost = true;
                state
                    .outbox
                    .retain_mut(|settlement| settlement.outcome == Outcome::Commit || !settlement.report(&Ok(())));
                state.conclude(usize::MAX, &Err(lost()));
            }
            Err(error) if error.is_retryable() => {
                // The broker ignores a tag that it has seen, so a later success would not confirm these.
                let result = Err(error);
                state.outbox.iter_mut().take(count).for_each(|settlement| _ = settlement.report(&result));
                return result;
            }
            answer => state.conclude(count, &answer.map(drop)),
        }
        Ok(())
    }
}

impl State {
    /// Removes the oldest `count` outcomes, and reports how they went.
    fn conclude(&mut self, count: usize, result: &Result<()>) {
        for mut settlement in self.outbox.drain(..count.min(self.outbox.len())) {
            if !settlement.report(result) && self.unreported.is_none() {
                self.unreported = result.clone().err();
            }
        }
    }
}

impl Settlement {
    /// Says whether anyone was to be told.
    fn report(&mut self, result: &Result<()>) -> bool {
        self.waiter.take().map(|waiter| waiter.send(result.clone())).is_some()
    }
}

fn lost() -> Error {
    let message = "the broker restarted or the lease ran out before a commit reached it, so that message comes again";
    Error::new(ErrorKind::Unavailable, message)
}

fn to_wire(options: &SubscribeOptions, lease: Duration) -> wire::Subscribe {
    wire::Subscribe {
        group: options.group.clone(),
        partitions: options.partitions.clone(),
        start: Some(match &options.start {
            Start::Earliest => wire::Start::Earliest,
            Start::Latest => wire::Start::Latest,
            Start::Time(time) => wire::Start::Time(wire::Time(*time)),
            Start::Positions(positions) => wire::Start::Positions(positions.clone()),
        }),
        max_unsettled: Some(options.max_unsettled.messages),
        max_unsettled_bytes: Some(options.max_unsettled.bytes),
        back_off: Some(wire::BackOff {
            first_ms: wire::millis(options.back_off.delay(1)),
            longest_ms: wire::millis(options.back_off.delay(u32::MAX)),
        }),
        dead_letter: (options.dead_letter.as_ref())
            .map(|letter| wire::DeadLetter { topic: letter.topic.clone(), max_attempts: letter.max_attempts }),
        create_topic: Some(options.create_topic),
        confirm_commits: Some(options.confirm_commits),
        lease_ms: Some(wire::millis(lease)),
    }
}
