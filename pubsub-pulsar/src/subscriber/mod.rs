//! Reading a topic: a task for each partition fills one inbox, which a `BufferingSubscriber` drains.
//!
//! A group is a Failover subscription, so each partition is with one member. Entries are acknowledged one by one and
//! never cumulatively: whatever the order in which a rebalance is heard of, only what was settled here is covered.

mod inbox;
mod lane;
mod reader;
mod start;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures::future::{join_all, try_join_all};
use parking_lot::Mutex;
use pubsub_core::backend::{Fetched, missing_partition, unique_id};
use pubsub_core::{Limit, Position, Result, Source, Start, SubscribeOptions, async_trait};
use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;

use self::inbox::Inbox;
use self::lane::Lane;
use self::reader::Reader;
use crate::client::{Client, Topic};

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

impl PulsarSource {
    pub(crate) async fn open(client: Arc<Client>, topic: &str, options: &SubscribeOptions) -> Result<Self> {
        let mut topic = Topic::find(&client, topic, options.create_topic).await?;
        let chosen = choose_partitions(&topic, options)?;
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

fn choose_partitions(topic: &Topic, options: &SubscribeOptions) -> Result<BTreeSet<u32>> {
    let chosen: BTreeSet<u32> =
        options.partitions.clone().map_or_else(|| (0..topic.count()).collect(), BTreeSet::from_iter);
    let positions = if let Start::Positions(positions) = &options.start { &positions[..] } else { &[] };
    let mut named = chosen.iter().copied().chain(positions.iter().map(|position| position.partition()));
    match named.find(|&partition| partition >= topic.count()) {
        Some(partition) => Err(missing_partition(&topic.name, partition, topic.count())),
        None => Ok(chosen),
    }
}

#[async_trait]
impl Source for PulsarSource {
    async fn fetch(&self, room: Limit) -> Result<Option<Fetched>> {
        self.shared.inbox.fetch(room).await.map(Some)
    }

    async fn commit(&self, position: Position) -> Result<()> {
        let lane = self.shared.lanes.lock().get(&position.partition()).cloned();
        match lane {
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
}
