//! One partition's way from its reader to the user, and back as acknowledgements.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::Mutex;
use pubsub_core::{Error, ErrorKind, Position, Record, Result};
use pulsar::proto::MessageIdData;
use pulsar::proto::command_ack::AckType;
use tokio::sync::{Notify, watch};

use crate::client::{Client, Consumer, Partition};
use crate::wire::{Chunks, Entry, Span, ids};

/// Keeps a command well within a broker's limit on a frame.
const ACKS_AT_ONCE: usize = 10_000;

pub(super) struct Lane {
    pub partition: Partition,
    /// The consumer, or why there is none.
    link: watch::Sender<Result<Arc<Consumer>>>,
    /// The bytes in the inbox, and the number up to which more is asked for.
    queued: AtomicUsize,
    low_mark: usize,
    pub drained: Notify,
    is_in_group: bool,
    account: Mutex<Account>,
}

#[derive(Default)]
struct Account {
    chunks: Chunks,
    /// The entries that were fetched and not yet committed, in order. Each has the earlier chunks of its message.
    held: VecDeque<(Span, Vec<Span>)>,
    /// Acknowledgements that the broker has not confirmed. They stay true whoever has the partition.
    owed: Vec<MessageIdData>,
}

/// An entry's share of its lane's bytes in the inbox.
pub(super) struct Load {
    pub lane: Arc<Lane>,
    pub bytes: usize,
}

impl Lane {
    pub(super) fn new(partition: Partition, low_mark: usize, is_in_group: bool) -> Self {
        let link = watch::Sender::new(Err(Error::new(ErrorKind::Unavailable, format!("not yet reading {partition}"))));
        let (queued, drained, account) = Default::default();
        Self { partition, link, queued, low_mark, drained, is_in_group, account }
    }

    pub(super) fn consumer(&self) -> Option<Arc<Consumer>> {
        self.link.borrow().clone().ok()
    }

    pub(super) fn set_link(&self, link: Result<Arc<Consumer>>) {
        let _ = self.link.send_replace(link);
    }

    pub(super) fn has_room(&self) -> bool {
        self.queued.load(Ordering::SeqCst) <= self.low_mark
    }

    pub(super) fn load(self: &Arc<Self>, bytes: usize) -> Load {
        self.queued.fetch_add(bytes, Ordering::SeqCst);
        Load { lane: self.clone(), bytes }
    }

    /// Adds an entry's messages to `records`. One that cannot be read is never acknowledged, so its group keeps it.
    pub(super) fn unpack(&self, entry: Entry, from: Position, records: &mut Vec<Record>) -> Result<()> {
        let span = entry.span(self.partition.index);
        let unreadable =
            || Error::new(ErrorKind::SerDe, format!("cannot read the entry at {} of {}", span.start, self.partition));
        let mut account = self.account.lock();
        let joined = account.chunks.join(entry, span).map_err(|cause| unreadable().with_source(cause))?;
        let Some((entry, earlier_chunks)) = joined else { return Ok(()) };
        entry.unpack(from, records).map_err(|cause| unreadable().with_source(cause))?;
        if self.is_in_group {
            account.held.push_back((span, earlier_chunks));
        }
        Ok(())
    }

    /// Drops the account of what was fetched, which the broker will deliver again.
    pub(super) fn forget(&self) {
        let mut account = self.account.lock();
        account.chunks = Chunks::default();
        account.held.clear();
    }

    /// Acknowledges what was fetched before `position`, and returns when the broker confirms.
    pub(super) async fn commit(&self, client: &Client, position: Position) -> Result<()> {
        self.account.lock().settle_before(position);
        loop {
            let acks: Vec<_> = self.account.lock().owed.iter().take(ACKS_AT_ONCE).cloned().collect();
            if acks.is_empty() {
                return Ok(());
            }
            client.persist(|| self.acknowledge(acks.clone())).await?;
            self.account.lock().owed.drain(..acks.len());
        }
    }

    /// Like [`commit`](Self::commit), by a consumer other than the lane's own.
    pub(super) async fn commit_through(&self, consumer: &Consumer, position: Position) -> Result<()> {
        self.account.lock().settle_before(position);
        let owed = std::mem::take(&mut self.account.lock().owed);
        for acks in owed.chunks(ACKS_AT_ONCE) {
            consumer.acknowledge(AckType::Individual, acks.to_vec()).await?;
        }
        Ok(())
    }

    async fn acknowledge(&self, acks: Vec<MessageIdData>) -> Result<()> {
        let mut link = self.link.subscribe();
        let consumer = link.borrow_and_update().clone()?;
        tokio::select! {
            confirmed = consumer.acknowledge(AckType::Individual, acks) => confirmed,
            // A broker does not answer for a consumer that it has dropped.
            _ = link.changed() => Err(Error::new(ErrorKind::Unavailable, format!("lost hold of {}", self.partition))),
        }
    }
}

impl Account {
    fn settle_before(&mut self, position: Position) {
        while let Some((span, earlier_chunks)) = self.held.pop_front_if(|(span, _)| span.end() <= position) {
            self.owed.extend(earlier_chunks.iter().chain([&span]).map(|span| ids::entry_of(span.start)));
        }
        self.owed.extend(self.held.front().and_then(|(span, _)| span.ack_before(position)));
    }
}

impl Drop for Load {
    fn drop(&mut self) {
        let Lane { queued, low_mark, drained, .. } = &*self.lane;
        let before = queued.fetch_sub(self.bytes, Ordering::SeqCst);
        if before > *low_mark && before - self.bytes <= *low_mark {
            drained.notify_one();
        }
    }
}
