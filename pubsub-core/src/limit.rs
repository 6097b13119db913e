//! Amounts of messages, and bounds on them.

use std::ops::{AddAssign, SubAssign};

use serde::{Deserialize, Serialize};

/// An amount of messages, by count and by size.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Limit {
    /// The number of messages.
    pub messages: usize,
    /// The sum of their sizes. The last message may cross it, so that one of any size can pass.
    pub bytes: usize,
}

impl Limit {
    /// The amount of one message.
    pub const fn one(bytes: usize) -> Self {
        Self { messages: 1, bytes }
    }

    /// Whether this amount leaves room for another message under `bound`.
    pub const fn is_under(self, bound: Self) -> bool {
        self.messages < bound.messages && self.bytes < bound.bytes
    }

    /// What is left of this bound once `used` is taken from it.
    #[must_use]
    pub const fn less(self, used: Self) -> Self {
        Self { messages: self.messages.saturating_sub(used.messages), bytes: self.bytes.saturating_sub(used.bytes) }
    }
}

impl AddAssign for Limit {
    #[inline]
    fn add_assign(&mut self, more: Self) {
        self.messages += more.messages;
        self.bytes += more.bytes;
    }
}

impl SubAssign for Limit {
    #[inline]
    fn sub_assign(&mut self, fewer: Self) {
        self.messages -= fewer.messages;
        self.bytes -= fewer.bytes;
    }
}
