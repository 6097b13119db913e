//! Reading a topic.
//!
//! A [`Pump`] on a thread of its own polls librdkafka, however slow the reader or busy the runtime, and fills an
//! [`Inbox`]. [`KafkaSource`] empties that for the core's `BufferingSubscriber`, which tracks what is settled.

mod context;
mod cursor;
mod decode;
mod group;
mod inbox;
mod pump;

use std::sync::{Arc, Weak};
use std::time::Duration;

use pubsub_core::backend::Fetched;
use pubsub_core::{Error, ErrorKind, Limit, Position, Result, Source, SubscribeOptions, async_trait};
use rdkafka::consumer::{CommitMode, Consumer};
use tokio::sync::{oneshot, watch};
use tokio::task::AbortHandle;
use tokio::time::{Instant, sleep, timeout, timeout_at};

use self::context::{Client, Context};
use self::inbox::Inbox;
use self::pump::Pump;
use crate::blocking;
use crate::cluster::Cluster;
use crate::offsets::position_list;
use crate::settings::create;

/// How often the topic is looked up when nothing seems wrong, and how often at most.
const WATCH_INTERVAL: Duration = Duration::from_secs(5);
const WATCH_REST: Duration = Duration::from_millis(500);
/// How long closing waits to have left the group. A broker that never hears of it finds out by the session timeout.
const LEAVE_TIMEOUT: Duration = Duration::from_secs(3);

/// What a source, its pump and its watcher share.
struct Subscription {
    cluster: Arc<Cluster>,
    topic: String,
    options: SubscribeOptions,
    inbox: Inbox,
}

impl Subscription {
    fn commit_action(&self) -> String {
        format!("commit for group {:?} in topic {:?}", self.options.group.as_deref().unwrap_or_default(), self.topic)
    }

    fn no_answer(&self, kind: ErrorKind, action: &str) -> Error {
        self.cluster.error(kind, action, "the group's coordinator does not answer")
    }
}

pub(crate) struct KafkaSource {
    subscription: Arc<Subscription>,
    client: Weak<Client>,
    watcher: AbortHandle,
    /// How the pump's last commit went. The sender is dropped once it has left the group.
    ending: watch::Receiver<Option<Result<()>>>,
}

impl KafkaSource {
    pub(crate) async fn open(cluster: &Arc<Cluster>, topic: &str, options: &SubscribeOptions) -> Result<Self> {
        let count = cluster.open_topic(topic, options.create_topic).await?;
        let config = cluster.settings.consumer(options.group.as_deref());
        let (cluster, topic, options) = (cluster.clone(), topic.to_owned(), options.clone());
        let subscription = Arc::new(Subscription { cluster, topic, options, inbox: Inbox::default() });
        let (started, has_started) = oneshot::channel();
        let (ended, ending) = watch::channel(None);
        // From here on, giving up drops the source, which stops the pump.
        let mut source = Self {
            subscription: subscription.clone(),
            client: Weak::new(),
            watcher: tokio::spawn(watch_topic(subscription.clone())).abort_handle(),
            ending,
        };
        blocking::spawn("kafka-pump", move || {
            let pump = create(&config, Context::default()).map(|client| Pump::new(subscription, client));
            match pump.and_then(|pump| pump.start(count)) {
                Ok(mut pump) => {
                    let _ = started.send(Ok(pump.client()));
                    ended.send_replace(Some(pump.run()));
                    drop(pump);
                    drop(ended);
                }
                Err(error) => drop(started.send(Err(error))),
            }
        })?;
        source.client = has_started.await.map_err(|_| Error::other("the Kafka consumer panicked"))??;
        Ok(source)
    }

    async fn confirm(&self, position: Position) -> Result<()> {
        let Subscription { cluster, topic, .. } = &*self.subscription;
        let (client, subscription) = (self.client.clone(), self.subscription.clone());
        let commit = cluster.ask(topic, move |cluster, topic| {
            let client = client.upgrade().ok_or_else(|| Error::closed("subscriber"))?;
            cluster.retry(&subscription.commit_action(), |_| match subscription.inbox.holds(position.partition()) {
                true => client.commit(&position_list(topic, &[position]), CommitMode::Sync),
                false => Ok(()),
            })
        });
        timeout(cluster.settings.timeout, commit).await.unwrap_or_else(|_| Err(self.unconfirmed()))
    }

    fn unconfirmed(&self) -> Error {
        self.subscription.no_answer(ErrorKind::OutcomeUnknown, &self.subscription.commit_action())
    }

    fn stop(&self) {
        self.watcher.abort();
        self.subscription.inbox.close();
    }
}

#[async_trait]
impl Source for KafkaSource {
    async fn fetch(&self, _room: Limit) -> Result<Option<Fetched>> {
        self.subscription.inbox.take().await.map(Some)
    }

    async fn taken_away(&self) -> Vec<u32> {
        self.subscription.inbox.taken_away().await
    }

    async fn commit(&self, position: Position) -> Result<()> {
        let Subscription { options, inbox, .. } = &*self.subscription;
        if options.group.is_some() && inbox.settle(position) && options.confirm_commits {
            self.confirm(position).await?;
        }
        Ok(())
    }

    async fn close(&self) -> Result<()> {
        self.stop();
        if self.subscription.options.group.is_none() {
            return Ok(());
        }
        let (mut ending, deadline) = (self.ending.clone(), Instant::now() + self.subscription.cluster.settings.timeout);
        let committed = timeout_at(deadline, async { ending.wait_for(Option::is_some).await.ok()?.clone() }).await;
        let Ok(Some(committed)) = committed else { return Err(self.unconfirmed()) };
        let _ = timeout_at(deadline.min(Instant::now() + LEAVE_TIMEOUT), ending.changed()).await;
        committed
    }

    async fn close_at_shutdown(&self, commits: &[Position]) -> Result<()> {
        commits.iter().for_each(|&position| _ = self.subscription.inbox.settle(position));
        self.close().await
    }
}

impl Drop for KafkaSource {
    fn drop(&mut self) {
        self.stop();
    }
}

/// Tells of new partitions, a deleted topic and a cluster that stays away. librdkafka would wait in silence.
async fn watch_topic(subscription: Arc<Subscription>) {
    let Subscription { cluster, topic, inbox, .. } = &*subscription;
    loop {
        let _ = timeout(WATCH_INTERVAL, inbox.doubted()).await;
        loop {
            sleep(WATCH_REST).await;
            match cluster.ask(topic, Cluster::count_partitions).await {
                Ok(count) => break inbox.note_partition_count(count),
                Err(error) => inbox.report(error),
            }
        }
    }
}
