//! The life of the topics that a run reads, from subscribing to leaving the broker.

use pubsub_connect::{Bus, Registry};
use querier_engine::Plan;
use tokio::sync::{mpsc, oneshot, watch};
use tokio::task::JoinSet;

use super::group::Committer;
use super::{Topic, failure};
use crate::backend::{QueryWatch, TopicReader, release};
use crate::cli::print::Written;
use crate::cli::{Failure, say};
use crate::{Error, Query, Result, Stream, Tally, TopicOptions};

/// The topics of a run, while they are opened. None is read before all are open.
pub(in crate::cli) struct Subscriptions<'r> {
    registry: &'r Registry,
    /// With a group, the only query.
    plan: &'r Plan,
    opened: Vec<Subscription>,
}

struct Subscription {
    name: String,
    _bus: Bus,
    reader: TopicReader,
    stream: Stream,
    /// Present in a group.
    query: Option<QueryWatch>,
    done: oneshot::Sender<Result<Tally>>,
}

/// How the reading of one topic goes.
pub(in crate::cli) struct Reading {
    name: String,
    outcome: oneshot::Receiver<Result<Tally>>,
}

/// The topics of a run, while they are read.
pub(in crate::cli) struct Readers {
    phase: watch::Sender<Phase>,
    /// A reader that an interrupt must wait for holds a receiver of this.
    busy: watch::Sender<()>,
    tasks: JoinSet<Result<(), Failure>>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Phase {
    Reading,
    Interrupted,
    /// The output has ended.
    Over,
}

impl<'r> Subscriptions<'r> {
    pub(in crate::cli) fn new(registry: &'r Registry, first: &'r Query) -> Self {
        Self { registry, plan: Plan::of(first), opened: Vec::new() }
    }

    /// Subscribes for a stream whose queries have started.
    pub(in crate::cli) async fn open(&mut self, stream: &Stream, topics: Vec<Topic>) -> Result<Vec<Reading>, Failure> {
        let mut readings = Vec::new();
        for topic in topics {
            let (bus, reader) = self.subscribe(stream, &topic).await?;
            if topic.starts_unasked {
                say("notice", format_args!("waiting for new messages in {topic}; --from earliest reads old ones too"));
            }
            let (name, query, (done, outcome)) =
                (topic.to_string(), topic.group.map(|_| stream.watch()), oneshot::channel());
            readings.push(Reading { name: name.clone(), outcome });
            self.opened.push(Subscription { name, _bus: bus, reader, stream: stream.clone(), query, done });
        }
        Ok(readings)
    }

    pub(in crate::cli) fn start(self, written: &watch::Receiver<Written>) -> Readers {
        let (phase, busy) = (watch::Sender::new(Phase::Reading), watch::Sender::new(()));
        let run = |mut subscription: Subscription| {
            let committer = subscription.query.take().map(|query| Committer::new(self.plan, query, written.clone()));
            let busy = committer.as_ref().is_some_and(Committer::commits_when_interrupted).then(|| busy.subscribe());
            subscription.run(committer, phase.subscribe(), busy)
        };
        let tasks = self.opened.into_iter().map(run).collect();
        Readers { phase, busy, tasks }
    }

    async fn subscribe(&self, stream: &Stream, topic: &Topic) -> Result<(Bus, TopicReader), Failure> {
        let (address, name) = (&topic.address, topic.to_string());
        let options = TopicOptions::default().on_trouble(move |error| say("warning", format_args!("{name}: {error}")));
        let mut options = topic.until.into_iter().fold(options.start(topic.start.clone()), TopicOptions::until);
        (options.group, options.is_anchored) =
            (topic.group.clone(), topic.group.is_some() && !self.plan.is_stateless());
        let bus = topic.connect(self.registry).await?;
        match TopicReader::open(stream, &bus, &address.topic, &topic.to_string(), options).await {
            Ok(reader) => Ok((bus, reader)),
            Err(ref error @ Error::Topic { ref cause, .. }) => Err(failure(cause.kind(), error.to_string())),
            Err(error) => Err(error.into()),
        }
    }
}

impl Subscription {
    async fn run(
        mut self,
        mut committer: Option<Committer>,
        phase: watch::Receiver<Phase>,
        busy: Option<watch::Receiver<()>>,
    ) -> Result<(), Failure> {
        let reach = |wanted: Phase| {
            let mut phase = phase.clone();
            async move { drop(phase.wait_for(|phase| *phase >= wanted).await) }
        };
        let (sender, spent) = mpsc::unbounded_channel();
        let settling = async {
            match &mut committer {
                Some(committer) => committer.settle(spent).await,
                None => release(spent).await,
            }
        };
        let reading = async { tokio::join!(self.reader.read(sender, reach(Phase::Interrupted)), settling).0 };
        let read = tokio::select! {
            read = reading => read,
            () = reach(Phase::Over) => Err(Error::Ended),
        };
        if let Err(error) = &read
            && !matches!(error, Error::Ended)
        {
            self.stream.fail(error);
        }
        let _ = self.done.send(read);
        drop(busy);
        reach(Phase::Over).await;
        let Some(committer) = committer else {
            // A broadcast stores nothing, so its answer stands however it leaves.
            let _ = self.reader.close().await;
            return Ok(());
        };
        let committed = committer.finish().await;
        let stored = self.reader.close().await.and(committed.map_err(Error::from));
        Ok(stored.map_err(|error| anyhow::anyhow!("the group's place in {} may not be stored: {error}", self.name))?)
    }
}

impl Reading {
    /// Whether no message was missing, and any was a record; `None` if reading stopped before the end.
    pub(in crate::cli) async fn outcome(self) -> Option<bool> {
        let (tally, name) = (self.outcome.await.ok()?.ok()?, self.name);
        if tally.gaps > 0 {
            say("error", format_args!("the answer lacks messages of {name} that could not be read"));
        } else if tally.records == 0 && tally.bad_records > 0 {
            say("error", format_args!("{name} holds no good record; each message should be one JSON object"));
        } else {
            return Some(true);
        }
        Some(false)
    }
}

impl Readers {
    /// Stops reading between two batches, so that a group knows just which messages its query has met.
    pub(in crate::cli) fn interrupt(&self) -> impl Future<Output = ()> + use<> {
        self.phase.send_replace(Phase::Interrupted);
        let busy = self.busy.clone();
        async move { busy.closed().await }
    }

    /// Commits what may be, and leaves the brokers. Call it once the output has ended.
    pub(in crate::cli) async fn close(self) -> Result<(), Failure> {
        self.phase.send_replace(Phase::Over);
        self.tasks.join_all().await.into_iter().collect()
    }
}
