//! How a row of a persistent query counts once, however often it is published.
//!
//! A writer numbers its rows, and publishes them in batches: each again and again, until the broker has all of it, and
//! only then the next. After a crash it may go back some batches. A row always goes to the same partition.

use std::collections::BTreeMap;

use pubsub_connect::PubSubMessage;
use serde::{Deserialize, Serialize};

const WRITER: &str = "querier-writer";
const ROW: &str = "querier-row";
const BATCH: &str = "querier-batch";

/// The most rows in a batch.
pub(in crate::backend) const BATCH_ROWS: usize = 4096;

#[derive(Clone, Copy)]
pub(in crate::backend) struct Stamp<'m> {
    pub(in crate::backend) writer: &'m str,
    pub(in crate::backend) row: u64,
    /// The number of the first row of its batch.
    pub(in crate::backend) batch: u64,
}

impl<'m> Stamp<'m> {
    pub(super) fn of(message: &'m PubSubMessage) -> Option<Self> {
        let (writer, number) = (message.header(WRITER)?, |name| message.header(name)?.parse::<u64>().ok());
        let (row, batch) = (number(ROW)?, number(BATCH)?);
        (row.checked_sub(batch)? < BATCH_ROWS as u64).then_some(Self { writer, row, batch })
    }

    pub(in crate::backend) fn on(self, message: PubSubMessage) -> PubSubMessage {
        let numbered = message.with_header(ROW, self.row.to_string()).with_header(BATCH, self.batch.to_string());
        numbered.with_header(WRITER, self.writer)
    }
}

/// The rows that one partition has had, by writer.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Seen(BTreeMap<String, LastBatch>);

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
struct LastBatch {
    batch: u64,
    /// A bit for each of its rows.
    rows: Vec<u64>,
}

impl Seen {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Says whether the row is new.
    pub(super) fn insert(&mut self, Stamp { writer, row, batch }: Stamp<'_>) -> bool {
        let place = (row - batch) as usize;
        self.add(writer, batch, place / 64, 1 << (place % 64))
    }

    pub(super) fn merge(&mut self, other: &Self) {
        for (writer, LastBatch { batch, rows }) in &other.0 {
            for (word, &bits) in rows.iter().enumerate() {
                self.add(writer, *batch, word, bits);
            }
        }
    }

    fn add(&mut self, writer: &str, batch: u64, word: usize, bits: u64) -> bool {
        let last = match self.0.get_mut(writer) {
            Some(last) if batch < last.batch => return false,
            Some(last) if batch == last.batch => last,
            _ => self.0.entry(writer.to_owned()).insert_entry(LastBatch { batch, rows: Vec::new() }).into_mut(),
        };
        last.rows.resize(last.rows.len().max(word + 1), 0);
        let is_new = last.rows[word] & bits != bits;
        last.rows[word] |= bits;
        is_new
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_is_new_once_even_if_a_later_one_of_its_batch_came_first() {
        let mut seen = Seen::default();
        let mut insert = |writer, batch, row| seen.insert(Stamp { writer, row, batch });
        let rows = [("a", 0, 0), ("a", 0, 99), ("a", 0, 1), ("a", 0, 99), ("b", 0, 1), ("a", 100, 100), ("a", 0, 1)];
        assert_eq!(
            rows.map(|(writer, batch, row)| insert(writer, batch, row)),
            [true, true, true, false, true, true, false]
        );
    }
}
