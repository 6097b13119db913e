//! Reading a topic: a task for each partition fills one inbox, which a `BufferingSubscriber` drains.
//!
//! A group is a Failover subscription, so each partition is with one member. Entries are acknowledged one by one and
//! never cumulatively: whatever the order in which a rebalance is heard of, only what was settled here is covered.

mod inbox;
mod lane;
mod reader;
mod start;

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::future::{join_all, try_join_all};
use parking_lot::Mutex;
use pubsub_core::backend::{Fetched, unique_id};
use pubsub_core::{Limit, Position, Result, Source, SubscribeOptions, async_trait};
use pulsar::proto::command_subscribe::InitialPosition;
use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;

use self::inbox::Inbox;
use self::lane::Lane;
use self::reader::Reader;
use crate::client::{Client, Consumer, Notices, Partition, Subscription, Topic};

pub(crate) struct PulsarSource {
    shared: Arc<Shared>,
    readers: AbortOnDropHandle<()>,
}

/// What the source and its readers share.
struct Shared {
    client: Arc<Client>,
    membership: Option<Membership>,
    inbox: Inbox,
    lanes: Mutex<BTreeMap<u32, Arc<Lane>>>,
    /// A partition asks for more only while it has at most this many bytes in the inbox, and then for as many.
    lane_bytes: usize,
}

struct Membership {
    group: String,
    /// The broker deals out partitions in the order of members' names, so a member has one name on all.
    member: String,
}

impl Shared {
    fn lane(&self, position: Position) -> Option<Arc<Lane>> {
        self.lanes.lock().get(&position.partition()).cloned()
    }
}

impl Membership {
    async fn join(&self, client: &Client, partition: &Partition, from: InitialPosition) -> Result<(Consumer, Notices)> {
        Consumer::open(client, partition, Subscription::Member { group: &self.group, member: &self.member, from }).await
    }
}

impl PulsarSource {
    pub(crate) async fn open(client: Arc<Client>, topic: &str, options: &SubscribeOptions) -> Result<Self> {
        let mut topic = Topic::find(&client, topic, options.create_topic).await?;
        let chosen = options.partitions_to_read(&topic.name, topic.count())?;
        let shared = Arc::new(Shared {
            client,
            membership: options.group.clone().map(|group| Membership { group, member: unique_id() }),
            inbox: Inbox::default(),
            lanes: Mutex::default(),
            lane_bytes: options.max_unsettled.bytes / 2 / chosen.len(),
        });
        let open = |index| Reader::open(shared.clone(), topic.partition(index), &options.start);
        let opened = try_join_all(chosen.into_iter().map(open)).await?;

        let mut readers: JoinSet<_> = opened.into_iter().map(|(reader, link)| reader.run(Some(link))).collect();
        let (growing, reads_all) = (shared.clone(), options.partitions.is_none());
        let readers = AbortOnDropHandle::new(tokio::spawn(async move {
            if !reads_all {
                readers.join_all().await;
                return;
            }
            loop {
                for partition in topic.grow(&growing.client).await {
                    readers.spawn(Reader::new(growing.clone(), partition).run(None));
                }
            }
        }));
        Ok(Self { shared, readers })
    }
}

#[async_trait]
impl Source for PulsarSource {
    async fn fetch(&self, room: Limit) -> Result<Option<Fetched>> {
        self.shared.inbox.fetch(room).await.map(Some)
    }

    async fn commit(&self, position: Position) -> Result<()> {
        match self.shared.lane(position) {
            Some(lane) => lane.commit(&self.shared.client, position).await,
            None => Ok(()),
        }
    }

    async fn taken_away(&self) -> Vec<u32> {
        self.shared.inbox.taken_away().await
    }

    async fn close(&self) -> Result<()> {
        let consumers: Vec<_> = self.shared.lanes.lock().values().filter_map(|lane| lane.consumer()).collect();
        self.readers.abort();
        let closed = join_all(consumers.iter().map(|consumer| consumer.close()));
        let client = &self.shared.client;
        timeout(client.settings.timeout, closed).await.map(drop).map_err(|_| client.silence())
    }

    /// Any member may acknowledge an entry, so this joins again for a moment, over a new connection.
    async fn close_at_shutdown(&self, commits: &[Position]) -> Result<()> {
        let (client, Some(membership)) = (&self.shared.client.anew(), &self.shared.membership) else { return Ok(()) };
        let commit = async |position: Position| {
            let Some(lane) = self.shared.lane(position) else { return Ok(()) };
            let (consumer, _notices) = membership.join(client, &lane.partition, InitialPosition::Earliest).await?;
            lane.commit_through(&consumer, position).await
        };
        try_join_all(commits.iter().map(|&position| commit(position))).await.map(drop)
    }
}
