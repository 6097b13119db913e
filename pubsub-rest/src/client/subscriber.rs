//! Receiving, across as many subscriptions on the broker as it takes.

use std::sync::Arc;

use parking_lot::Mutex;
use pubsub_core::backend::Outcome;
use pubsub_core::{
    Batch, Capability, Delivery, Error, ErrorKind, Event, Position, Result, Start, SubscribeOptions, Subscriber,
    async_trait,
};
use tokio::task::JoinHandle;
use tokio_util::task::AbortOnDropHandle;

use super::Remote;
use super::progress::Progress;
use super::session::{Fetched, Session};
use crate::wire;

pub(super) struct RestSubscriber {
    plan: Arc<Plan>,
    /// `None` once closed.
    link: Option<Link>,
    fetched: Fetched,
    /// The request in flight. It is a task, so that a receive which is dropped loses nothing.
    step: Option<AbortOnDropHandle<Result<Step>>>,
    closing: Option<JoinHandle<Result<()>>>,
}

/// What the user asked for.
struct Plan {
    remote: Arc<Remote>,
    topic: String,
    options: SubscribeOptions,
}

/// A subscription on the broker, and how far it has been read. Dropping it ends the subscription.
struct Link {
    session: Arc<Session>,
    progress: Arc<Mutex<Progress>>,
}

enum Step {
    Fetched(Fetched),
    /// A new subscription, and what the user has to hear of the change.
    Reopened(Link, Fetched),
}

impl RestSubscriber {
    pub(super) async fn open(remote: Arc<Remote>, topic: &str, options: SubscribeOptions) -> Result<Self> {
        let plan = Arc::new(Plan { remote, topic: topic.to_owned(), options });
        let link = Some(plan.link(plan.options.start.clone()).await?);
        Ok(Self { plan, link, fetched: Fetched::default(), step: None, closing: None })
    }

    /// Waits until records or events are at hand, and says `false` if there never will be.
    async fn fill(&mut self, max: usize) -> Result<bool> {
        tokio::task::coop::consume_budget().await;
        loop {
            let Some(link) = &self.link else { return Ok(false) };
            if link.session.is_lost() {
                self.fetched.records.clear();
            }
            while let Some((tag, _)) =
                (self.fetched.records).pop_front_if(|(_, record)| link.progress.lock().is_before_start(record))
            {
                drop(link.session.settle(tag, Outcome::Commit));
            }
            if !self.fetched.records.is_empty() || !self.fetched.events.is_empty() {
                return Ok(true);
            }
            self.fetched.error.take().map_or(Ok(()), Err)?;
            if self.fetched.ended {
                return Ok(false);
            }
            let step = self.step.get_or_insert_with(|| {
                let (session, progress) = (link.session.clone(), link.progress.clone());
                AbortOnDropHandle::new(tokio::spawn(self.plan.clone().step(
                    session,
                    progress,
                    max,
                    self.fetched.number,
                )))
            });
            let step = step.await;
            self.step = None;
            match step.map_err(Error::other)?? {
                Step::Fetched(fetched) => self.fetched = fetched,
                Step::Reopened(link, news) => (self.link, self.fetched) = (Some(link), news),
            }
        }
    }

    fn deliver(&mut self) -> Option<Delivery> {
        let Link { session, progress } = self.link.as_ref()?;
        let (tag, record) = self.fetched.records.pop_front()?;
        let (session, progress, position) = (session.clone(), progress.clone(), record.position);
        if let Some(position) = position {
            progress.lock().deliver(position);
        }
        let is_broadcast = self.plan.options.group.is_none();
        Some(Delivery::new(record, move |outcome| {
            if let (Outcome::Commit, Some(position)) = (outcome, position) {
                progress.lock().commit(position);
            }
            let settled = session.settle(tag, outcome);
            async move { settled.await.or_else(|error| forgive(error, is_broadcast)) }
        }))
    }
}

/// A broadcast's place is kept here, so its commits count even if the broker has lost the subscription.
fn forgive(error: Error, is_broadcast: bool) -> Result<()> {
    if is_broadcast && error.kind() == ErrorKind::Unavailable { Ok(()) } else { Err(error) }
}

#[async_trait]
impl Subscriber for RestSubscriber {
    async fn receive(&mut self) -> Result<Option<Delivery>> {
        while self.fill(self.plan.options.max_unsettled.messages).await? {
            if let Some(delivery) = self.deliver() {
                return Ok(Some(delivery));
            }
            self.fetched.events.pop_front().and_then(Event::to_error).map_or(Ok(()), Err)?;
        }
        Ok(None)
    }

    async fn receive_batch(&mut self, max: usize) -> Result<Option<Batch>> {
        let max = max.max(1);
        if !self.fill(max).await? {
            return Ok(None);
        }
        let batch: Batch = std::iter::from_fn(|| self.deliver()).take(max).collect();
        Ok(Some(if self.fetched.records.is_empty() { batch.with_events(self.fetched.events.drain(..)) } else { batch }))
    }

    async fn close(&mut self) -> Result<()> {
        self.step = None;
        if let Some(link) = self.link.take() {
            self.closing = link.session.close();
        }
        let Some(closing) = &mut self.closing else { return Ok(()) };
        let result = closing.await;
        self.closing = None;
        result.map_err(Error::other)?.or_else(|error| forgive(error, self.plan.options.group.is_none()))
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.session.close();
    }
}

impl Plan {
    async fn link(&self, start: Start) -> Result<Link> {
        let options = self.options.clone().start(start);
        let session = Session::open(self.remote.clone(), &self.topic, &options).await?;
        let link = Link { session, progress: Arc::default() };
        let start_time = match (&self.options.start, &options.start) {
            (Start::Time(time), Start::Positions(_)) => Some(*time),
            _ => None,
        };
        let known = match options.start {
            _ if !self.can_resume() => Vec::new(),
            Start::Positions(positions) => positions,
            // All that is published once subscribing has returned is at or after these.
            Start::Latest => self.remote.end_positions(&self.topic).await?,
            Start::Earliest | Start::Time(_) => Vec::new(),
        };
        let chosen = self.options.partitions.as_ref();
        let is_read = |position: &Position| chosen.is_none_or(|chosen| chosen.contains(&position.partition()));
        *link.progress.lock() = Progress::at(known.into_iter().filter(is_read), start_time);
        Ok(link)
    }

    /// Whether this is a broadcast that can go on from positions.
    fn can_resume(&self) -> bool {
        let has = |capability| self.remote.capabilities.has(capability);
        self.options.group.is_none() && has(Capability::StartAtPositions) && has(Capability::EndPositions)
    }

    async fn step(
        self: Arc<Self>,
        session: Arc<Session>,
        progress: Arc<Mutex<Progress>>,
        max: usize,
        after: u64,
    ) -> Result<Step> {
        if !session.is_lost() {
            let fetched = session.receive(max.min(wire::MAX_BATCH), after).await;
            if !session.is_lost() {
                return fetched.map(Step::Fetched);
            }
        }
        let positions = progress.lock().positions();
        self.reopen(&session.broker, positions).await
    }

    /// Subscribes again, after run `broker` of the broker lost the subscription.
    async fn reopen(&self, broker: &str, positions: Vec<Position>) -> Result<Step> {
        tracing::info!(topic = self.topic, "the broker restarted or the lease ran out: subscribing again");
        let Remote { capabilities, transient, .. } = &*self.remote;
        if transient.lock().contains(&self.topic) {
            self.remote.create_topic(&self.topic).await?;
        }
        let mut news = Fetched::default();
        let in_group = self.options.group.is_some();
        if in_group {
            news.events.extend(positions.iter().map(|position| Event::TakenAway { partition: position.partition() }));
        }
        let is_empty_now = !capabilities.has(Capability::Durable) && self.remote.about().await?.broker != broker;
        let start = if is_empty_now && (in_group || capabilities.has(Capability::StartEarliest)) {
            Start::Earliest
        } else if self.can_resume() && !(positions.is_empty() && matches!(self.options.start, Start::Time(_))) {
            Start::Positions(positions)
        } else {
            self.options.start.clone()
        };
        if is_empty_now || !(in_group || self.can_resume()) {
            let why = if is_empty_now { "restarted, and its PubSub is not durable" } else { "lost the subscription" };
            let message = format!("messages of topic {:?} may be missing: the broker {why}", self.topic);
            news.error = Some(Error::new(ErrorKind::Gap, message));
        }
        Ok(Step::Reopened(self.link(start).await?, news))
    }
}
