//! Many deliveries at once.

use std::fmt;
use std::mem::take;
use std::sync::Arc;

use futures::future::join_all;
use serde::{Deserialize, Serialize};

use super::{Delivery, Ledger, Outcome, Record, Settler, Ticket};
use crate::{Error, ErrorKind, Position, Result};

/// Messages received together, and the [`Event`]s that came after them.
///
/// Read [`records`](Self::records) and settle them all at once, or iterate to get each as a [`Delivery`].
/// Dropping the batch fails them all.
#[derive(Default)]
#[must_use = "dropping a batch fails its messages, and they come back"]
pub struct Batch {
    records: Arc<Vec<Record>>,
    events: Vec<Event>,
    duty: Duty,
}

/// How to settle each record, in the records' order.
enum Duty {
    /// The ledger shares the records, and has numbered them from this number on.
    Together(Arc<dyn Ledger>, u64),
    Apart(Vec<Settler>),
}

impl Default for Duty {
    fn default() -> Self {
        Self::Apart(Vec::new())
    }
}

impl Batch {
    pub(crate) fn in_ledger(ledger: Arc<dyn Ledger>, first: u64, records: Arc<Vec<Record>>) -> Self {
        Self { records, events: Vec::new(), duty: Duty::Together(ledger, first) }
    }

    /// Adds events that came after the batch's messages.
    pub fn with_events(mut self, events: impl IntoIterator<Item = Event>) -> Self {
        self.events.extend(events);
        self
    }

    /// The messages, in order.
    pub fn records(&self) -> &[Record] {
        &self.records
    }

    /// What happened after these messages and before the next batch's.
    pub fn events(&self) -> &[Event] {
        &self.events
    }

    /// The number of messages.
    pub fn len(&self) -> usize {
        self.records.len()
    }

    /// Whether there is no message. There may still be events.
    pub fn is_empty(&self) -> bool {
        self.records.is_empty()
    }

    /// Commits every message.
    pub async fn commit(self) -> Result<()> {
        self.settle(Outcome::Commit).await
    }

    /// Fails every message.
    pub async fn fail(self) -> Result<()> {
        self.settle(Outcome::FAIL).await
    }

    async fn settle(mut self, outcome: Outcome) -> Result<()> {
        match take(&mut self.duty) {
            Duty::Together(ledger, number) if outcome == Outcome::Commit => {
                ledger.settle(&[Ticket { number, count: self.len(), attempt: 0 }], outcome).finish().await
            }
            Duty::Together(ledger, first) => ledger.settle(&self.tickets(first), outcome).finish().await,
            Duty::Apart(settlers) => join_all(settlers.into_iter().map(|settler| settler.settle(outcome).finish()))
                .await
                .into_iter()
                .collect(),
        }
    }

    fn tickets(&self, first: u64) -> Vec<Ticket> {
        (first..).zip(self.records()).map(|(number, record)| Ticket::one(number, record.attempt)).collect()
    }
}

impl Drop for Batch {
    fn drop(&mut self) {
        if let Duty::Together(ledger, first) = take(&mut self.duty) {
            ledger.settle(&self.tickets(first), Outcome::FAIL);
        }
    }
}

impl IntoIterator for Batch {
    type Item = Delivery;
    type IntoIter = std::vec::IntoIter<Delivery>;

    fn into_iter(mut self) -> Self::IntoIter {
        let settlers = match take(&mut self.duty) {
            Duty::Together(ledger, first) => {
                self.tickets(first).into_iter().map(|ticket| Settler::in_ledger(ledger.clone(), ticket)).collect()
            }
            Duty::Apart(settlers) => settlers,
        };
        let pairs = Arc::unwrap_or_clone(take(&mut self.records)).into_iter().zip(settlers);
        pairs.map(|(record, settler)| Delivery { record: Arc::new(record), settler }).collect::<Vec<_>>().into_iter()
    }
}

impl FromIterator<Delivery> for Batch {
    fn from_iter<I: IntoIterator<Item = Delivery>>(deliveries: I) -> Self {
        let apart = |delivery: Delivery| (Arc::unwrap_or_clone(delivery.record), delivery.settler);
        let (records, settlers) = deliveries.into_iter().map(apart).unzip();
        Self { records: Arc::new(records), events: Vec::new(), duty: Duty::Apart(settlers) }
    }
}

impl fmt::Debug for Batch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Batch").field("records", &self.records).field("events", &self.events).finish()
    }
}

/// What a batch reader learns about a partition.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Event {
    /// The reader has reached the partition's end, for now. It is also told so of a partition that is empty.
    CaughtUp {
        /// The partition.
        partition: u32,
    },
    /// The partition went to another member of the group, which gets its unsettled messages.
    TakenAway {
        /// The partition.
        partition: u32,
    },
    /// Retention removed messages before they were read.
    Gap {
        /// Where reading had got to.
        from: Position,
        /// Where it goes on.
        to: Position,
    },
}

impl Event {
    /// The error that [`receive`](crate::Subscriber::receive) gives for this event. It passes over all but a gap.
    pub fn to_error(self) -> Option<Error> {
        let Self::Gap { from, to } = self else { return None };
        let partition = from.partition();
        let message =
            format!("partition {partition} dropped the messages from {from} up to {to} before they were read");
        Some(Error::new(ErrorKind::Gap, message))
    }
}
