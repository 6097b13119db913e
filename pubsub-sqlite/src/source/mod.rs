//! Reading a topic, as a broadcast or as a member of a group.

mod cursors;
mod place;

use std::sync::Arc;

use parking_lot::Mutex;
use pubsub_core::backend::{Fetched, missing_partition};
use pubsub_core::{Limit, Position, Result, Source, SubscribeOptions, async_trait};
use tokio::sync::{Notify, watch};
use tokio::time::sleep_until;

use self::cursors::{Cursors, Snapshot};
use self::place::Commit;
use crate::SqlitePubSub;
use crate::store::groups::Member;
use crate::store::topics::Topic;
use crate::store::{Durability, log};
use crate::threads::{Reader, Writer};

pub(crate) struct SqliteSource {
    reader: Reader,
    writer: Writer,
    topic: i64,
    member: Option<Arc<Member>>,
    commit_durability: Durability,
    cursors: Mutex<Cursors>,
    changes: watch::Receiver<i64>,
    committed: Notify,
}

impl SqliteSource {
    /// Returns once the start is fixed.
    pub(crate) async fn open(pubsub: &SqlitePubSub, topic: Topic, options: &SubscribeOptions) -> Result<Self> {
        let (reader, writer) = (pubsub.reader.clone(), pubsub.writer.clone());
        let changes = reader.watch(topic.id).await?;
        let durability = pubsub.settings.durability(&topic);
        let (start, stored_topic) = (options.start.clone(), topic.clone());
        let mut cursors = Cursors::new(topic.clone());
        let mut member = None;
        if let Some(group) = options.group.clone() {
            let timeout = pubsub.settings.handover_timeout;
            let joined = writer.run(move |store| {
                store.write(durability, |db| Member::join(db, &store.locks, (&stored_topic, group), &start, timeout))
            });
            member = Some(Arc::new(joined.await?));
        } else {
            let offsets = reader.read(move |db| log::locate(db, &stored_topic, &start)).await?;
            for partition in options.partitions.clone().unwrap_or_else(|| (0..topic.partitions).collect()) {
                let missing = || missing_partition(&topic.name, partition, topic.partitions);
                cursors.read_all_of(partition, *offsets.get(partition as usize).ok_or_else(missing)?);
            }
        }
        // A commit that a power cut undoes only repeats messages, so it is synced only for those who ask.
        let commit_durability = if options.confirm_commits { durability } else { Durability::Unsynced };
        let (cursors, committed) = (Mutex::new(cursors), Notify::new());
        Ok(Self { reader, writer, topic: topic.id, member, commit_durability, cursors, changes, committed })
    }

    async fn snapshot(&self, room: Limit) -> Result<Snapshot> {
        let (topic, member, cursors) = (self.topic, self.member.clone(), self.cursors.lock().next_to_read());
        let read = self.reader.read(move |db| {
            Ok(Snapshot {
                shares: member.map(|member| member.shares(db)).transpose()?.unwrap_or_default(),
                extents: log::extents(db, topic)?,
                batches: log::read(db, topic, &cursors, room)?,
            })
        });
        read.await
    }

    async fn store(&self, commit: Commit, durability: Durability) -> Result<()> {
        let Some(member) = self.member.clone() else { return Ok(()) };
        self.writer
            .write(durability, move |db| member.commit(db, commit.partition, commit.lanes, commit.offset))
            .await?;
        self.cursors.lock().note_stored(commit);
        Ok(())
    }
}

#[async_trait]
impl Source for SqliteSource {
    async fn fetch(&self, room: Limit) -> Result<Option<Fetched>> {
        let mut changes = self.changes.clone();
        loop {
            changes.mark_unchanged();
            let snapshot = self.snapshot(room).await?;
            let patience = self.member.as_ref().map(|member| member.handover_timeout);
            let step = self.cursors.lock().advance(snapshot, patience)?;
            if !step.fetched.records.is_empty() || !step.fetched.events.is_empty() {
                return Ok(Some(step.fetched));
            }
            if let Some(member) = &self.member {
                for partition in step.to_release {
                    let member = member.clone();
                    self.writer.write(Durability::Unsynced, move |db| member.release(db, partition)).await?;
                }
                let passed_over = self.cursors.lock().passed_over();
                for commit in passed_over {
                    self.store(commit, Durability::Unsynced).await?;
                }
            }
            if !step.has_more {
                let handover = async {
                    let Some(deadline) = step.handover_deadline else { return std::future::pending().await };
                    tokio::select! {
                        () = self.committed.notified() => {}
                        () = sleep_until(deadline) => {}
                    }
                };
                tokio::select! {
                    _ = changes.changed() => {}
                    () = handover => {}
                }
            }
        }
    }

    async fn commit(&self, position: Position) -> Result<()> {
        let Some(commit) = self.cursors.lock().settle(position) else { return Ok(()) };
        self.store(commit, self.commit_durability).await?;
        self.committed.notify_one();
        Ok(())
    }

    async fn close(&self) -> Result<()> {
        let Some(member) = self.member.clone() else { return Ok(()) };
        self.writer.write(Durability::Unsynced, move |db| member.leave(db)).await
    }
}
