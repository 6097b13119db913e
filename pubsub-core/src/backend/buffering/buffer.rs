//! What was fetched, what was delivered, and how far each partition may be committed.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use tokio::sync::oneshot;

use super::Fetched;
use crate::backend::unsettled::{Unsettled, stretches};
use crate::delivery::{Ledger, Ticket};
use crate::{Batch, Error, Event, Limit, Position, Record, Result, SubscribeOptions};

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
    /// What is left of one fetch, which is never nothing, and its bytes.
    Records(VecDeque<Record>, usize),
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
    pub(super) fn new(options: &SubscribeOptions) -> Self {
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
        let (bound, room) = (self.unsettled.bound(), self.unsettled.room().less(self.ready_amount));
        let is_large = room.messages >= bound.messages / 2 && room.bytes >= bound.bytes / 2;
        let notices = self.ready.len().saturating_sub(self.ready_amount.messages);
        let is_heeded = notices < 1024 && !matches!(self.ready.back(), Some(Item::Error(_)));
        let is_time = is_heeded && (is_large || self.ready_amount.messages == 0);
        (is_time && room.messages > 0 && room.bytes > 0).then_some(room)
    }

    pub(super) fn add(&mut self, fetched: Fetched) {
        if !fetched.records.is_empty() {
            let bytes = fetched.records.iter().map(|record| record.size()).sum();
            self.ready_amount += Limit { messages: fetched.records.len(), bytes };
            self.ready.push_back(Item::Records(fetched.records.into(), bytes));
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
        self.ready.retain_mut(|item| match item {
            Item::Records(records, bytes) => {
                self.ready_amount -= Limit { messages: records.len(), bytes: *bytes };
                records.retain(|record| !is_gone(record));
                *bytes = records.iter().map(|record| record.size()).sum();
                self.ready_amount += Limit { messages: records.len(), bytes: *bytes };
                !records.is_empty()
            }
            Item::Event(event) => *event != Event::CaughtUp { partition },
            Item::Error(_) => true,
        });
    }

    pub(super) fn has_ready(&self) -> bool {
        !self.ready.is_empty()
    }

    pub(super) fn is_exhausted(&self) -> bool {
        self.ended && self.ready.is_empty() && self.unsettled.amount().messages == 0
    }

    #[inline]
    pub(super) fn take_one(&mut self) -> Result<Option<(Ticket, Arc<Record>)>> {
        loop {
            if let Some(taken) = self.take_record() {
                return Ok(Some(taken));
            }
            self.take_error()?;
            let Some(event) = self.take_event() else { return Ok(None) };
            event.to_error().map_or(Ok(()), Err)?;
        }
    }

    pub(super) fn take_many(&mut self, ledger: Arc<dyn Ledger>, max: usize) -> Result<Option<Batch>> {
        self.take_error()?;
        let batch = self.unsettled.deliver_batch_again(&ledger, max).unwrap_or_else(|| {
            let room = self.unsettled.room();
            let (records, bytes) = self.pop_records(Limit { messages: room.messages.min(max), ..room });
            stretches(&records).for_each(|(first, last)| self.note_delivered(first, last));
            self.unsettled.deliver_batch(ledger, records, bytes)
        });
        let batch = batch.with_events(std::iter::from_fn(|| self.take_event()));
        Ok((!batch.is_empty() || !batch.events().is_empty()).then_some(batch))
    }

    #[inline(always)]
    fn take_record(&mut self) -> Option<(Ticket, Arc<Record>)> {
        if let Some(again) = self.unsettled.deliver_again() {
            return Some(again);
        }
        if !self.unsettled.has_room() {
            return None;
        }
        let (record, size) = self.pop_record()?;
        if let Some(position) = record.position {
            self.note_delivered(position, position);
        }
        Some(self.unsettled.deliver(record, size))
    }

    /// The records that are next, as many as `room` allows, and their bytes. A fetch that fits is taken whole.
    fn pop_records(&mut self, room: Limit) -> (Vec<Record>, usize) {
        let (mut taken, mut amount) = (VecDeque::new(), Limit::default());
        while amount.is_under(room) {
            let left = room.less(amount);
            let fits = |item: &mut Item| matches!(item, Item::Records(records, bytes) if records.len() <= left.messages && *bytes <= left.bytes);
            if let Some(Item::Records(mut records, bytes)) = self.ready.pop_front_if(fits) {
                let whole = Limit { messages: records.len(), bytes };
                self.ready_amount -= whole;
                amount += whole;
                if taken.is_empty() { taken = records } else { taken.append(&mut records) }
            } else if let Some((record, size)) = self.pop_record() {
                amount += Limit::one(size);
                taken.push_back(record);
            } else {
                break;
            }
        }
        (taken.into(), amount.bytes)
    }

    #[inline(always)]
    fn pop_record(&mut self) -> Option<(Record, usize)> {
        let Item::Records(records, bytes) = self.ready.front_mut()? else { return None };
        let size = records.front()?.size();
        let record = records.pop_front()?;
        *bytes -= size;
        self.ready_amount -= Limit::one(size);
        if records.is_empty() {
            self.ready.pop_front();
        }
        Some((record, size))
    }

    #[inline]
    fn note_delivered(&mut self, first: Position, last: Position) {
        let new = Progress { delivered: first, committed: first, tenure: self.times_taken_away };
        self.partitions.entry(first.partition()).or_insert(new).delivered = last.next();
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
        for position in self.unsettled.low_positions() {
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
