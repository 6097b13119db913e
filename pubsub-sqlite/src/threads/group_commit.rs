//! Storing all the sends that queued up during the last commit, in one transaction.

use std::collections::BTreeMap;

use pubsub_core::{Position, PubSubMessage, Result};
use tokio::sync::{OwnedSemaphorePermit, oneshot};

use crate::failure::Fallible;
use crate::store::batch::Packer;
use crate::store::{Durability, Store, log};

/// The messages of one send.
pub(crate) struct Append {
    pub topic: i64,
    /// Each with its partition.
    pub messages: Vec<(u32, PubSubMessage)>,
    pub durability: Durability,
    pub reply: oneshot::Sender<Result<Vec<Position>>>,
    pub _room: OwnedSemaphorePermit,
}

/// A topic's id, and a partition of it.
type Destination = (i64, u32);

/// Sends that were all stored, or all not, and are still to be told.
pub(super) struct GroupCommit {
    appends: Vec<Append>,
    offsets: Result<BTreeMap<Destination, u64>>,
}

impl GroupCommit {
    pub(super) fn write(store: &Store, appends: Vec<Append>) -> Self {
        Self {
            offsets: pack_and_write(store, &appends).map_err(|failure| failure.explain("write to", &store.path)),
            appends,
        }
    }

    /// Answers each send, and says how many there were.
    pub(super) fn answer(mut self) -> usize {
        let count = self.appends.len();
        for append in self.appends {
            let positions = self.offsets.as_mut().map(|offsets| take_positions(&append, offsets));
            let _ = append.reply.send(positions.map_err(|error| error.clone()));
        }
        count
    }
}

/// Returns the offset of the first new message in each partition.
fn pack_and_write(store: &Store, appends: &[Append]) -> Fallible<BTreeMap<Destination, u64>> {
    let mut packers = BTreeMap::<Destination, Packer>::new();
    let mut durability = Durability::Unsynced;
    for append in appends {
        durability = durability.max(append.durability);
        for (partition, message) in &append.messages {
            packers.entry((append.topic, *partition)).or_default().push(message)?;
        }
    }
    let packed = packers.into_iter().map(|(destination, packer)| Ok((destination, packer.finish()?)));
    let packed = packed.collect::<Fallible<Vec<_>>>()?;
    store.write(durability, |db| {
        packed
            .iter()
            .map(|(to @ (topic, partition), rows)| Ok((*to, log::append(db, *topic, *partition, rows)?)))
            .collect()
    })
}

fn take_positions(append: &Append, next_offsets: &mut BTreeMap<Destination, u64>) -> Vec<Position> {
    let take = |&(partition, _): &(u32, _)| {
        let next = next_offsets.entry((append.topic, partition)).or_default();
        *next += 1;
        Position::from_offset(partition, *next - 1)
    };
    append.messages.iter().map(take).collect()
}
