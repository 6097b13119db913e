//! Where reading has got to in a partition, and what it means when the next offset is not the expected one.

use pubsub_core::{Event, Position};

#[derive(Clone, Copy, Default)]
pub(super) struct Cursor {
    /// A group's member need not know this before its first message.
    pub next: Option<u64>,
    /// Retention is known to have removed everything before this.
    pub earliest: u64,
}

impl Cursor {
    pub(super) fn at(position: Position) -> Self {
        Self { next: Some(position.offset()), earliest: 0 }
    }

    /// Whether the log has gone back, because it was cut short or made anew.
    pub(super) fn is_past(self, position: Position) -> bool {
        self.next.is_some_and(|next| position.offset() < next)
    }

    /// Moves past the message at `position`, and gives the gap before it, if any.
    pub(super) fn pass(&mut self, position: Position) -> Option<Event> {
        // Transactions and compaction leave holes too, in which nothing was lost.
        let gap = self.skip_to(position.partition(), self.earliest.min(position.offset()));
        self.next = Some(position.offset() + 1);
        gap
    }

    /// Gives the gap before the partition's end, if any.
    pub(super) fn reach_end(&mut self, partition: u32) -> Option<Event> {
        self.skip_to(partition, self.earliest)
    }

    fn skip_to(&mut self, partition: u32, offset: u64) -> Option<Event> {
        let from = self.next.filter(|&next| next < offset)?;
        self.next = Some(offset);
        Some(Event::Gap { from: Position::from_offset(partition, from), to: Position::from_offset(partition, offset) })
    }
}
