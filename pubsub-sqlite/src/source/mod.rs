//! Reading a topic, as a broadcast or as a member of a group.

mod cursors;
mod place;

use std::future::pending;
use std::sync::Arc;

use parking_lot::Mutex;
use pubsub_core::backend::Fetched;
use pubsub_core::{Event, Limit, Position, Result, Source, SubscribeOptions, async_trait};
use tokio::sync::{Notify, watch};
use tokio::time::{Instant, timeout_at};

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
        let partitions = options.partitions_to_read(&topic.name, topic.partitions)?;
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
            for (partition, offset) in (0..).zip(offsets).filter(|(partition, _)| partitions.contains(partition)) {
                cursors.read_all_of(partition, offset);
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

    /// Hands lanes over while nothing is fetched, until that takes partitions from the subscriber.
    async fn watch_shares(&self, member: &Arc<Member>) -> Result<Vec<u32>> {
        let mut changes = self.changes.clone();
        loop {
            changes.mark_unchanged();
            let reading = member.clone();
            let shares = self.reader.read(move |db| reading.shares(db)).await?;
            let step = self.cursors.lock().hand_over(&shares, member.handover_timeout);
            if !step.fetched.events.is_empty() {
                let taken = |event| if let Event::TakenAway { partition } = event { Some(partition) } else { None };
                return Ok(step.fetched.events.into_iter().filter_map(taken).collect());
            }
            self.release(step.to_release).await?;
            self.wait(&mut changes, step.handover_deadline).await;
        }
    }

    /// Waits for the topic to change or, during a handover, for a commit or the deadline.
    async fn wait(&self, changes: &mut watch::Receiver<i64>, handover_deadline: Option<Instant>) {
        let handover = async {
            let Some(deadline) = handover_deadline else { return pending().await };
            let _ = timeout_at(deadline, self.committed.notified()).await;
        };
        tokio::select! {
            _ = changes.changed() => {}
            () = handover => {}
        }
    }

    async fn release(&self, partitions: Vec<u32>) -> Result<()> {
        let Some(member) = self.member.clone().filter(|_| !partitions.is_empty()) else { return Ok(()) };
        let release = move |db: &_| partitions.into_iter().try_for_each(|partition| member.release(db, partition));
        self.writer.write(Durability::Unsynced, release).await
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
            self.release(step.to_release).await?;
            let passed_over = self.cursors.lock().passed_over();
            for commit in passed_over {
                self.store(commit, Durability::Unsynced).await?;
            }
            if !step.has_more {
                self.wait(&mut changes, step.handover_deadline).await;
            }
        }
    }

    async fn taken_away(&self) -> Vec<u32> {
        let Some(member) = &self.member else { return pending().await };
        match self.watch_shares(member).await {
            Ok(partitions) => partitions,
            // The next fetch meets the failure, and reports it.
            Err(_) => pending().await,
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

    async fn close_at_shutdown(&self, commits: &[Position]) -> Result<()> {
        for &position in commits {
            self.commit(position).await?;
        }
        self.close().await
    }
}
