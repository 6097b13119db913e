//! One subscriber's account of what it has delivered and not yet seen committed. It does no I/O.

use std::cell::OnceCell;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use crate::delivery::{Ledger, Ticket};
use crate::{BackOff, Batch, Delivery, Limit, Position, Record, SubscribeOptions};

/// The longest wait for a retry, which keeps any delay within what an `Instant` can hold.
const LONGEST_DELAY: Duration = Duration::from_secs(10 * 365 * 24 * 3600);

pub(crate) struct Unsettled {
    /// In order of first delivery, and so of number. A committed slot stays, empty, until it is cheap to remove.
    slots: VecDeque<Slot>,
    /// By the number of the first record. A run becomes slots as soon as it is not committed whole.
    runs: BTreeMap<u64, Run>,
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
    record: Option<Arc<Record>>,
}

/// The records of one batch.
struct Run {
    records: Arc<Vec<Record>>,
    amount: Limit,
    /// The first position of each stretch that is of one partition.
    starts: OnceCell<Vec<Position>>,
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
            runs: BTreeMap::new(),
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

    pub(crate) fn room(&self) -> Limit {
        self.bound.less(self.amount)
    }

    /// Enters a record that is about to be delivered.
    #[inline]
    pub(crate) fn deliver(&mut self, record: Record, size: usize) -> (Ticket, Arc<Record>) {
        let (number, record) = (self.next_number, Arc::new(record));
        self.next_number += 1;
        self.amount += Limit::one(size);
        self.slots.push_back(Slot { number, size, stage: Stage::Delivered, record: Some(record.clone()) });
        (Ticket::one(number, record.attempt), record)
    }

    /// Enters records whose sizes add up to `bytes`, at a cost that does not grow with their number.
    pub(crate) fn deliver_batch(&mut self, ledger: Arc<dyn Ledger>, records: Vec<Record>, bytes: usize) -> Batch {
        if records.is_empty() {
            return Batch::default();
        }
        let (first, amount, records) = (self.next_number, Limit { messages: records.len(), bytes }, Arc::new(records));
        self.next_number += records.len() as u64;
        self.amount += amount;
        self.runs.insert(first, Run { records: records.clone(), amount, starts: OnceCell::new() });
        Batch::in_ledger(ledger, first, records)
    }

    /// A failed record whose wait is over.
    #[inline]
    pub(crate) fn deliver_again(&mut self) -> Option<(Ticket, Arc<Record>)> {
        while self.next_retry().is_some_and(|due| due <= Instant::now()) {
            let Reverse((_, number)) = self.retries.pop()?;
            if let Some(Slot { stage, record: Some(record), .. }) = self.slot(number) {
                *stage = Stage::Delivered;
                let attempt = record.attempt.saturating_add(1);
                Arc::make_mut(record).attempt = attempt;
                return Some((Ticket::one(number, attempt), record.clone()));
            }
        }
        None
    }

    /// Up to `max` failed records whose wait is over, if there is any.
    pub(crate) fn deliver_batch_again(&mut self, ledger: &Arc<dyn Ledger>, max: usize) -> Option<Batch> {
        let first = self.deliver_again()?;
        let again = std::iter::once(first).chain(std::iter::from_fn(|| self.deliver_again())).take(max);
        Some(again.map(|entered| Delivery::in_ledger(ledger.clone(), entered)).collect())
    }

    pub(crate) fn next_retry(&self) -> Option<Instant> {
        self.retries.peek().map(|&Reverse((due, _))| due)
    }

    /// Removes the ticket's records that are still there, after a last `look` at each.
    pub(crate) fn commit(&mut self, ticket: Ticket, mut look: impl FnMut(&Record)) {
        if self.runs.get(&ticket.number).is_some_and(|run| run.records.len() == ticket.count)
            && let Some(run) = self.runs.remove(&ticket.number)
        {
            run.records.iter().for_each(look);
            self.amount -= run.amount;
            return;
        }
        for number in (ticket.number..).take(ticket.count) {
            if let Some((record, size)) = self.slot(number).and_then(|slot| Some((slot.record.take()?, slot.size))) {
                look(&record);
                self.amount -= Limit::one(size);
            }
        }
        while self.slots.front().is_some_and(|slot| slot.record.is_none()) {
            self.slots.pop_front();
        }
        if self.slots.len() > 2 * self.amount.messages + 1024 {
            self.slots.retain(|slot| slot.record.is_some());
        }
    }

    /// Schedules retries, and returns the records that have had their last attempt. Each of those is then committed,
    /// or failed again if it could not be stored as a dead letter.
    pub(crate) fn fail(&mut self, tickets: &[Ticket], delay: Option<Duration>) -> Vec<(Ticket, Arc<Record>)> {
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
    pub(crate) fn find(&mut self, id: &str, sequence: u64) -> Option<Ticket> {
        self.scatter_all();
        self.slots.iter().filter(|slot| slot.stage == Stage::Delivered).find_map(|slot| {
            let record = slot.record.as_ref().filter(|record| record.id() == id && record.sequence() == sequence)?;
            Some(Ticket::one(slot.number, record.attempt))
        })
    }

    /// The records, in no order.
    pub(crate) fn records(&self) -> impl Iterator<Item = &Record> {
        self.single_records().chain(self.runs.values().flat_map(|run| run.records.iter()))
    }

    /// Some positions, among which is the lowest of each partition.
    pub(crate) fn low_positions(&self) -> impl Iterator<Item = Position> {
        let in_runs = self.runs.values().flat_map(|run| {
            run.starts.get_or_init(|| stretches(&run.records).map(|(first, _)| first).collect()).iter().copied()
        });
        self.single_records().filter_map(|record| record.position).chain(in_runs)
    }

    fn single_records(&self) -> impl Iterator<Item = &Record> {
        self.slots.iter().filter_map(|slot| slot.record.as_deref())
    }

    /// Drops the records that are no longer this subscriber's. Settling one later does nothing.
    pub(crate) fn forget(&mut self, is_gone: impl Fn(&Record) -> bool) {
        self.scatter_all();
        self.slots.retain(|slot| {
            let gone = slot.record.as_deref().is_some_and(&is_gone);
            if gone {
                self.amount -= Limit::one(slot.size);
            }
            !gone
        });
    }

    fn slot(&mut self, number: u64) -> Option<&mut Slot> {
        if let Some((&first, run)) = self.runs.range(..=number).next_back()
            && number - first < run.records.len() as u64
        {
            self.scatter(first);
        }
        let index = match self.slots.front()?.number == number {
            true => 0,
            false => self.slots.binary_search_by_key(&number, |slot| slot.number).ok()?,
        };
        self.slots.get_mut(index)
    }

    /// Gives each record of the run that starts at `first` a slot.
    fn scatter(&mut self, first: u64) {
        let Some(run) = self.runs.remove(&first) else { return };
        let mut later = self.slots.split_off(self.slots.partition_point(|slot| slot.number < first));
        self.slots.extend((first..).zip(Arc::unwrap_or_clone(run.records)).map(|(number, record)| Slot {
            number,
            size: record.size(),
            stage: Stage::Delivered,
            record: Some(Arc::new(record)),
        }));
        self.slots.append(&mut later);
    }

    fn scatter_all(&mut self) {
        while let Some(&first) = self.runs.keys().next() {
            self.scatter(first);
        }
    }
}

/// The first and the last position of each stretch of records that are of one partition.
pub(crate) fn stretches(records: &[Record]) -> impl Iterator<Item = (Position, Position)> {
    let partition = |record: &Record| record.position.map(Position::partition);
    let stretches = records.chunk_by(move |left, right| partition(left) == partition(right));
    stretches.filter_map(|stretch| stretch.first()?.position.zip(stretch.last()?.position))
}

/// Waits for `woken`, or until a retry is due.
pub(crate) async fn wait(woken: impl Future<Output = ()>, next_retry: Option<Instant>) {
    match next_retry {
        Some(due) => drop(Box::pin(tokio::time::timeout_at(due, woken)).await),
        None => woken.await,
    }
}
