//! Positions as Pulsar's message ids. A position's parts are the ledger, the entry and the index in its batch.
//!
//! Pulsar's numbers are signed, and -1 means "before the first".

use pubsub_core::Position;
use pulsar::proto::MessageIdData;

const BEFORE_FIRST: u64 = -1i64 as u64;
const LARGEST: u64 = i64::MAX as u64;

/// The least position of a partition. It stands for the oldest message kept, whichever that is.
pub(crate) fn origin(partition: u32) -> Position {
    Position::from_parts(partition, [0; 3])
}

pub(crate) fn is_origin(position: Position) -> bool {
    position.parts() == [0; 3]
}

pub(crate) fn ledger(position: Position) -> u64 {
    position.parts()[0]
}

/// The position of the first message in the entry that holds `position`.
pub(crate) fn start_of_entry(position: Position) -> Position {
    let [ledger, entry, _] = position.parts();
    Position::from_parts(position.partition(), [ledger, entry, 0])
}

/// The position of the message that `id` names, if it names one.
pub(crate) fn position_of(partition: u32, id: &MessageIdData) -> Option<Position> {
    let index = u64::try_from(id.batch_index()).unwrap_or(0);
    (id.ledger_id.max(id.entry_id) <= LARGEST)
        .then(|| Position::from_parts(partition, [id.ledger_id, id.entry_id, index]))
}

/// The least position after all of the entry that `id` names.
pub(crate) fn after(partition: u32, id: &MessageIdData) -> Position {
    match id.ledger_id {
        BEFORE_FIRST => origin(partition),
        ledger => Position::from_parts(partition, [ledger, id.entry_id.wrapping_add(1), 0]),
    }
}

/// The id of the entry that holds `position`.
pub(crate) fn entry_of(position: Position) -> MessageIdData {
    let [ledger, entry, _] = position.parts();
    id(ledger.min(LARGEST), entry.min(LARGEST))
}

pub(crate) fn entry_before(position: Position) -> MessageIdData {
    let entry = entry_of(position);
    id(entry.ledger_id, entry.entry_id.wrapping_sub(1))
}

/// The id that has a consumer start with the entry that holds `position`, or else at the end.
pub(crate) fn start_at(position: Option<Position>) -> MessageIdData {
    match position {
        None => id(LARGEST, LARGEST),
        Some(position) if is_origin(position) => id(BEFORE_FIRST, BEFORE_FIRST),
        // With an index in a batch, a broker starts at the entry and not after it.
        Some(position) => MessageIdData { batch_index: Some(0), ..entry_of(position) },
    }
}

fn id(ledger_id: u64, entry_id: u64) -> MessageIdData {
    MessageIdData { ledger_id, entry_id, ..Default::default() }
}
