//! One subscriber's account of what it has delivered and not yet seen committed. It does no I/O.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use crate::delivery::{Ledger, Ticket};
use crate::{BackOff, Batch, Event, Limit, Record, SubscribeOptions};

/// The longest wait for a retry, which keeps any delay within what an `Instant` can hold.
const LONGEST_DELAY: Duration = Duration::from_secs(10 * 365 * 24 * 3600);

pub(crate) struct Unsettled {
    /// In order of first delivery, and so of number. A committed slot stays, empty, until it is cheap to remove.
    slots: VecDeque<Slot>,
    next_number: u64,
    retries: BinaryHeap<Reverse<(Instant, u64)>>,
    amount: Limit,
    bound: Limit,
    back_off: BackOff,
    max_attempts: Option<u32>,
}

struct Slot {
    number: u64,
    size: usize,
    stage: Stage,
    record: Option<Record>,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Delivered,
    AwaitingRetry,
    /// On its way to the dead-letter topic.
    Dying,
}

impl Unsettled {
    pub(crate) fn new(options: &SubscribeOptions) -> Self {
        Self {
            slots: VecDeque::new(),
            next_number: 0,
            retries: BinaryHeap::new(),
            amount: Limit::default(),
            bound: options.max_unsettled,
            back_off: options.back_off,
            max_attempts: options.dead_letter.as_ref().map(|dead_letter| dead_letter.max_attempts),
        }
    }

    pub(crate) fn amount(&self) -> Limit {
        self.amount
    }

    pub(crate) fn bound(&self) -> Limit {
        self.bound
    }

    pub(crate) fn has_room(&self) -> bool {
        self.amount.is_under(self.bound)
    }

    /// Enters a record that is about to be delivered.
    #[inline]
    pub(crate) fn deliver(&mut self, record: &Record, size: usize) -> Ticket {
        let number = self.next_number;
        self.next_number += 1;
        self.amount.add(size);
        self.slots.push_back(Slot { number, size, stage: Stage::Delivered, record: Some(record.clone()) });
        Ticket { number, attempt: record.attempt }
    }

    /// A failed record whose wait is over.
    #[inline]
    pub(crate) fn deliver_again(&mut self) -> Option<(Ticket, Record)> {
        while self.next_retry().is_some_and(|due| due <= Instant::now()) {
            let Reverse((_, number)) = self.retries.pop()?;
            if let Some(Slot { stage, record: Some(record), .. }) = self.slot(number) {
                *stage = Stage::Delivered;
                record.attempt = record.attempt.saturating_add(1);
                return Some((Ticket { number, attempt: record.attempt }, record.clone()));
            }
        }
        None
    }

    pub(crate) fn next_retry(&self) -> Option<Instant> {
        self.retries.peek().map(|&Reverse((due, _))| due)
    }

    /// Removes the record if it is still there, after a last `look` at it.
    pub(crate) fn commit<T>(&mut self, ticket: Ticket, look: impl FnOnce(&Record) -> T) -> Option<T> {
        let slot = self.slot(ticket.number)?;
        let (seen, size) = (look(slot.record.as_ref()?), slot.size);
        slot.record = None;
        self.amount.remove(size);
        while self.slots.front().is_some_and(|slot| slot.record.is_none()) {
            self.slots.pop_front();
        }
        if self.slots.len() > 2 * self.amount.messages + 1024 {
            self.slots.retain(|slot| slot.record.is_some());
        }
        Some(seen)
    }

    /// Schedules retries, and returns the records that have had their last attempt. Each of those is then committed,
    /// or failed again if it could not be stored as a dead letter.
    pub(crate) fn fail(&mut self, tickets: &[Ticket], delay: Option<Duration>) -> Vec<(Ticket, Record)> {
        let (now, max_attempts) = (Instant::now(), self.max_attempts);
        let mut dying = Vec::new();
        for &ticket in tickets {
            let Some(Slot { stage, record: Some(record), .. }) = self.slot(ticket.number) else { continue };
            if record.attempt != ticket.attempt || *stage == Stage::AwaitingRetry {
                continue;
            }
            if *stage == Stage::Delivered && max_attempts.is_some_and(|max| ticket.attempt >= max) {
                *stage = Stage::Dying;
                dying.push((ticket, record.clone()));
            } else {
                *stage = Stage::AwaitingRetry;
                let delay = delay.unwrap_or_else(|| self.back_off.delay(ticket.attempt));
                self.retries.push(Reverse((now + delay.min(LONGEST_DELAY), ticket.number)));
            }
        }
        dying
    }

    /// The oldest record with this id and sequence that is in a user's hands.
    pub(crate) fn find(&self, id: &str, sequence: u64) -> Option<Ticket> {
        self.slots.iter().filter(|slot| slot.stage == Stage::Delivered).find_map(|slot| {
            let record = slot.record.as_ref().filter(|record| record.id() == id && record.sequence() == sequence)?;
            Some(Ticket { number: slot.number, attempt: record.attempt })
        })
    }

    /// The records, oldest first.
    pub(crate) fn records(&self) -> impl DoubleEndedIterator<Item = &Record> {
        self.slots.iter().filter_map(|slot| slot.record.as_ref())
    }

    /// Drops the records that are no longer this subscriber's. Settling one later does nothing.
    pub(crate) fn forget(&mut self, is_gone: impl Fn(&Record) -> bool) {
        self.slots.retain(|slot| {
            let gone = slot.record.as_ref().is_some_and(&is_gone);
            if gone {
                self.amount.remove(slot.size);
            }
            !gone
        });
    }

    fn slot(&mut self, number: u64) -> Option<&mut Slot> {
        let index = match self.slots.front()?.number == number {
            true => 0,
            false => self.slots.binary_search_by_key(&number, |slot| slot.number).ok()?,
        };
        self.slots.get_mut(index)
    }
}

/// Waits for `woken`, or until a retry is due.
pub(crate) async fn wait(woken: impl Future<Output = ()>, next_retry: Option<Instant>) {
    match next_retry {
        Some(due) => drop(Box::pin(tokio::time::timeout_at(due, woken)).await),
        None => woken.await,
    }
}

/// What one `receive_batch` has gathered.
#[derive(Default)]
pub(crate) struct Gathered {
    tickets: Vec<Ticket>,
    records: Vec<Record>,
    pub events: Vec<Event>,
}

impl Gathered {
    /// Takes up to `max` records from `next`, which has about `expected`.
    pub(crate) fn records(max: usize, expected: usize, mut next: impl FnMut() -> Option<(Ticket, Record)>) -> Self {
        let (mut tickets, mut records) = (Vec::with_capacity(max.min(expected)), Vec::with_capacity(max.min(expected)));
        while records.len() < max
            && let Some((ticket, record)) = next()
        {
            tickets.push(ticket);
            records.push(record);
        }
        Self { tickets, records, events: Vec::new() }
    }

    pub(crate) fn if_any(self) -> Option<Self> {
        (!self.records.is_empty() || !self.events.is_empty()).then_some(self)
    }

    pub(crate) fn into_batch(self, ledger: Arc<dyn Ledger>) -> Batch {
        Batch::in_ledger(ledger, self.records, self.tickets).with_events(self.events)
    }
}
