//! Acknowledging an entry, or part of its batch.

use pubsub_core::Position;
use pulsar::proto::MessageIdData;

use super::ids;

/// The positions that one entry covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Span {
    pub start: Position,
    /// How many messages were written into it: at least 1.
    pub size: u32,
}

impl Span {
    pub(crate) fn position(self, index: u32) -> Position {
        let [ledger, entry, _] = self.start.parts();
        Position::from_parts(self.start.partition(), [ledger, entry, index.into()])
    }

    /// Just after its last message.
    pub(crate) fn end(self) -> Position {
        self.position(self.size)
    }

    /// The id that acknowledges its messages before `position`, if it has any.
    pub(crate) fn ack_before(self, position: Position) -> Option<MessageIdData> {
        let mut id = ids::entry_of(self.start);
        if position < self.end() {
            // The bits that are set are the messages still wanted.
            id.ack_set = vec![0; self.size.div_ceil(64) as usize];
            for index in (0..self.size).filter(|&index| self.position(index) >= position) {
                id.ack_set[index as usize / 64] |= 1 << (index % 64);
            }
            id.batch_size = Some(self.size as i32);
        }
        (position > self.start).then_some(id)
    }
}

/// Whether a batch's message is still wanted, by the bits that came with its entry. With none, all are.
pub(super) fn is_wanted(ack_set: &[i64], index: u32) -> bool {
    ack_set.is_empty() || ack_set.get(index as usize / 64).is_some_and(|word| word >> (index % 64) & 1 == 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_acknowledgement_covers_exactly_the_messages_before_its_position() {
        let span = Span { start: Position::from_parts(0, [7, 3, 0]), size: 130 };
        assert_eq!(span.ack_before(span.start), None);
        assert_eq!(span.ack_before(span.end()), Some(ids::entry_of(span.start)));
        for settled in 1..span.size {
            let ack_set = span.ack_before(span.position(settled)).unwrap().ack_set;
            assert!((0..200).filter(|&index| is_wanted(&ack_set, index)).eq(settled..span.size), "{settled}");
        }
    }
}
