//! What a buffering subscriber, its deliveries and its driver share.

use std::collections::{BTreeMap, VecDeque};
use std::mem::{replace, take};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot};
use tokio_util::sync::CancellationToken;

use super::Fetched;
use crate::backend::DeadLetters;
use crate::backend::unsettled::{Gathered, Unsettled};
use crate::delivery::{Ledger, Outcome, Settling, Ticket};
use crate::{Error, Event, Limit, Position, Record, Result, SubscribeOptions};

pub(super) struct Shared {
    pub buffer: Mutex<Buffer>,
    pub receivable: Notify,
    pub fetchable: Notify,
    pub committable: Notify,
    pub closing: CancellationToken,
    pub confirm_commits: bool,
    dead_letters: Option<DeadLetters>,
}

impl Shared {
    pub(super) fn new(options: &SubscribeOptions, dead_letters: Option<DeadLetters>) -> Self {
        Self {
            buffer: Mutex::new(Buffer::new(options)),
            receivable: Notify::new(),
            fetchable: Notify::new(),
            committable: Notify::new(),
            closing: CancellationToken::new(),
            confirm_commits: options.confirm_commits,
            dead_letters,
        }
    }

    pub(super) fn close(&self) {
        self.buffer.lock().closed = true;
        self.closing.cancel();
    }

    pub(super) fn wake_receiver(&self, buffer: &mut Buffer) {
        if take(&mut buffer.receiver_waits) {
            self.receivable.notify_one();
        }
    }

    pub(super) fn wake_fetcher(&self, buffer: &mut Buffer) {
        if buffer.fetcher_waits && buffer.room_to_fetch().is_some() {
            buffer.fetcher_waits = false;
            self.fetchable.notify_one();
        }
    }

    fn commit(&self, buffer: &mut Buffer, tickets: &[Ticket]) -> Settling {
        for &ticket in tickets {
            buffer.unsettled.commit(ticket, |_| ());
        }
        self.wake_fetcher(buffer);
        if !buffer.ready.is_empty() || buffer.ended {
            self.wake_receiver(buffer);
        }
        if !replace(&mut buffer.has_new_commits, true) {
            self.committable.notify_one();
        }
        if !self.confirm_commits {
            return Settling::Done(buffer.commit_error.take().map_or(Ok(()), Err));
        }
        let (confirm, confirmed) = oneshot::channel();
        buffer.confirmations.push(confirm);
        Settling::Pending(Box::pin(async { confirmed.await.unwrap_or_else(|_| Err(Error::closed("subscriber"))) }))
    }
}

impl Ledger for Shared {
    fn settle(self: Arc<Self>, tickets: &[Ticket], outcome: Outcome) -> Settling {
        let mut buffer = self.buffer.lock();
        if buffer.closed {
            return Settling::Done(Err(Error::closed("subscriber")));
        }
        let Outcome::Fail { delay } = outcome else { return self.commit(&mut buffer, tickets) };
        let dying = buffer.unsettled.fail(tickets, delay);
        self.wake_receiver(&mut buffer);
        drop(buffer);
        match &self.dead_letters {
            Some(dead_letters) if !dying.is_empty() => dead_letters.bury(self.clone(), dying),
            _ => Settling::Done(Ok(())),
        }
    }
}

pub(super) struct Buffer {
    /// Fetched, and not yet delivered.
    ready: VecDeque<Item>,
    ready_amount: Limit,
    pub unsettled: Unsettled,
    partitions: BTreeMap<u32, Progress>,
    times_taken_away: u64,
    pub has_new_commits: bool,
    pub confirmations: Vec<oneshot::Sender<Result<()>>>,
    /// A failed commit that the user has not yet heard of.
    pub commit_error: Option<Error>,
    pub receiver_waits: bool,
    pub fetcher_waits: bool,
    /// The source has no more.
    pub ended: bool,
    pub closed: bool,
}

enum Item {
    Record(Record, usize),
    Event(Event),
    Error(Error),
}

struct Progress {
    /// Just after the last record delivered.
    delivered: Position,
    committed: Position,
    /// Differs each time that the partition is given to this subscriber.
    tenure: u64,
}

#[derive(Clone, Copy)]
pub(super) struct Commit {
    pub position: Position,
    tenure: u64,
}

impl Buffer {
    fn new(options: &SubscribeOptions) -> Self {
        Self {
            ready: VecDeque::new(),
            ready_amount: Limit::default(),
            unsettled: Unsettled::new(options),
            partitions: BTreeMap::new(),
            times_taken_away: 0,
            has_new_commits: false,
            confirmations: Vec::new(),
            commit_error: None,
            receiver_waits: false,
            fetcher_waits: false,
            ended: false,
            closed: false,
        }
    }

    /// How much to fetch, if it is time to. While records are at hand, it waits until a fetch can be a large one.
    pub(super) fn room_to_fetch(&self) -> Option<Limit> {
        let (bound, delivered) = (self.unsettled.bound(), self.unsettled.amount());
        let room = Limit {
            messages: bound.messages.saturating_sub(delivered.messages + self.ready_amount.messages),
            bytes: bound.bytes.saturating_sub(delivered.bytes + self.ready_amount.bytes),
        };
        let is_large = room.messages >= bound.messages / 2 && room.bytes >= bound.bytes / 2;
        let notices = self.ready.len() - self.ready_amount.messages;
        let is_heeded = notices < 1024 && !matches!(self.ready.back(), Some(Item::Error(_)));
        let is_time = is_heeded && (is_large || self.ready_amount.messages == 0);
        (is_time && room.messages > 0 && room.bytes > 0).then_some(room)
    }

    pub(super) fn add(&mut self, fetched: Fetched) {
        self.ready.reserve(fetched.records.len());
        for record in fetched.records {
            let size = record.size();
            self.ready_amount.add(size);
            self.ready.push_back(Item::Record(record, size));
        }
        for event in fetched.events {
            if let Event::TakenAway { partition } = event {
                self.forget(partition);
            }
            if !matches!(self.ready.back(), Some(Item::Event(last)) if *last == event) {
                self.ready.push_back(Item::Event(event));
            }
        }
    }

    pub(super) fn add_error(&mut self, error: Error) {
        self.ready.push_back(Item::Error(error));
    }

    fn forget(&mut self, partition: u32) {
        let is_gone = |record: &Record| record.position.is_some_and(|position| position.partition() == partition);
        self.partitions.remove(&partition);
        self.times_taken_away += 1;
        self.unsettled.forget(is_gone);
        self.ready.retain(|item| match item {
            Item::Record(record, size) if is_gone(record) => {
                self.ready_amount.remove(*size);
                false
            }
            Item::Event(event) => *event != Event::CaughtUp { partition },
            _ => true,
        });
    }

    pub(super) fn is_exhausted(&self) -> bool {
        self.ended && self.ready.is_empty() && self.unsettled.amount().messages == 0
    }

    #[inline]
    pub(super) fn take_one(&mut self) -> Result<Option<(Ticket, Record)>> {
        loop {
            if let Some(taken) = self.take_record() {
                return Ok(Some(taken));
            }
            self.take_error()?;
            let Some(event) = self.take_event() else { return Ok(None) };
            event.to_error().map_or(Ok(()), Err)?;
        }
    }

    pub(super) fn take_many(&mut self, max: usize) -> Result<Option<Gathered>> {
        self.take_error()?;
        let mut gathered = Gathered::records(max, self.ready_amount.messages, || self.take_record());
        gathered.events.extend(std::iter::from_fn(|| self.take_event()));
        Ok(gathered.if_any())
    }

    #[inline(always)]
    fn take_record(&mut self) -> Option<(Ticket, Record)> {
        if let Some(again) = self.unsettled.deliver_again() {
            return Some(again);
        }
        let has_room = self.unsettled.has_room();
        let Item::Record(record, size) =
            self.ready.pop_front_if(|item| has_room && matches!(item, Item::Record(..)))?
        else {
            return None;
        };
        self.ready_amount.remove(size);
        if let Some(position) = record.position {
            let first = Progress { delivered: position, committed: position, tenure: self.times_taken_away };
            self.partitions.entry(position.partition()).or_insert(first).delivered = position.next();
        }
        Some((self.unsettled.deliver(&record, size), record))
    }

    fn take_event(&mut self) -> Option<Event> {
        let &Item::Event(event) = self.ready.front()? else { return None };
        self.ready.pop_front();
        Some(event)
    }

    fn take_error(&mut self) -> Result<()> {
        match self.ready.pop_front_if(|item| matches!(item, Item::Error(_))) {
            Some(Item::Error(error)) => Err(error),
            _ => Ok(()),
        }
    }

    /// The lowest unsettled position of each partition where that is past what the source has stored.
    pub(super) fn commits_due(&self) -> Vec<Commit> {
        let mut lowest: BTreeMap<u32, Position> =
            self.partitions.iter().map(|(&partition, progress)| (partition, progress.delivered)).collect();
        for position in self.unsettled.records().filter_map(|record| record.position) {
            lowest.entry(position.partition()).and_modify(|lowest| *lowest = position.min(*lowest));
        }
        let due = lowest
            .into_values()
            .zip(self.partitions.values())
            .filter(|(lowest, progress)| *lowest > progress.committed);
        due.map(|(position, progress)| Commit { position, tenure: progress.tenure }).collect()
    }

    /// Whether the commit's partition has stayed with this subscriber since the commit was worked out.
    pub(super) fn is_current(&self, commit: Commit) -> bool {
        self.partitions.get(&commit.position.partition()).is_some_and(|progress| progress.tenure == commit.tenure)
    }

    pub(super) fn note_committed(&mut self, commit: Commit) {
        if self.is_current(commit) {
            self.partitions
                .entry(commit.position.partition())
                .and_modify(|progress| progress.committed = commit.position);
        }
    }
}
