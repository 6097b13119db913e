//! What a backend declares that it can do.

use std::fmt;

use crate::{Error, ErrorKind, PubSubMessage, Result};

/// One thing that a backend may be able to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Capability {
    /// Each group gets every message, and its members share them.
    Groups,
    /// A subscriber can get every message without a group, and leaves nothing behind.
    Broadcast,
    /// One publisher's messages with one key arrive in order. A message that was failed is overtaken while it waits.
    KeyOrder,
    /// A message that keeps failing moves to a dead-letter topic.
    DeadLetters,
    /// Messages and groups outlive the process.
    Durable,
    /// Any subscription can start at the oldest message kept.
    StartEarliest,
    /// Any subscription can start after the newest message.
    StartLatest,
    /// A subscription can start at a time.
    StartAtTime,
    /// A subscription can start at saved positions.
    StartAtPositions,
    /// A topic's end positions can be asked for.
    EndPositions,
    /// A message can name its partition, and a broadcast subscriber can choose which it reads.
    Partitions,
    /// The broker carries a request and its one reply, with no other signal than COMPLETE or FAIL.
    SingleReply,
    /// A group can be moved forward without reading, and deleted.
    Holds,
}

impl Capability {
    const NAMED: [(Self, &str); 13] = [
        (Self::Groups, "groups"),
        (Self::Broadcast, "broadcast"),
        (Self::KeyOrder, "key order"),
        (Self::DeadLetters, "dead letters"),
        (Self::Durable, "durability"),
        (Self::StartEarliest, "starting from the earliest message"),
        (Self::StartLatest, "starting from the latest message"),
        (Self::StartAtTime, "starting from a time"),
        (Self::StartAtPositions, "starting from saved positions"),
        (Self::EndPositions, "end positions"),
        (Self::Partitions, "choosing partitions"),
        (Self::SingleReply, "single replies"),
        (Self::Holds, "holds"),
    ];

    const fn bit(self) -> u32 {
        1 << self as u32
    }

    /// The error for a caller who asked for this of a backend that lacks it.
    pub fn unsupported(self) -> Error {
        Error::new(ErrorKind::Unsupported, format!("this PubSub does not support {self}"))
    }
}

impl fmt::Display for Capability {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(Self::NAMED[*self as usize].1)
    }
}

/// All that a backend can do. It starts empty, and a backend adds what it has.
///
/// ```
/// use pubsub_core::{Capabilities, Capability};
///
/// let capabilities = Capabilities::new().with(Capability::Groups).with_max_message_size(1 << 20);
/// assert!(capabilities.has(Capability::Groups));
/// assert!(capabilities.require(Capability::Broadcast).is_err());
/// ```
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Capabilities {
    bits: u32,
    max_message_size: Option<usize>,
}

impl Capabilities {
    /// No capability, and no limit on a message's size.
    pub const fn new() -> Self {
        Self { bits: 0, max_message_size: None }
    }

    /// What a partitioned log has: all but [`Capability::Durable`], [`Capability::Holds`] and single replies.
    pub const fn log() -> Self {
        Self::new()
            .with(Capability::Groups)
            .with(Capability::Broadcast)
            .with(Capability::KeyOrder)
            .with(Capability::DeadLetters)
            .with(Capability::StartEarliest)
            .with(Capability::StartLatest)
            .with(Capability::StartAtTime)
            .with(Capability::StartAtPositions)
            .with(Capability::EndPositions)
            .with(Capability::Partitions)
    }

    /// Adds a capability.
    #[must_use]
    pub const fn with(self, capability: Capability) -> Self {
        Self { bits: self.bits | capability.bit(), ..self }
    }

    /// Removes a capability.
    #[must_use]
    pub const fn without(self, capability: Capability) -> Self {
        Self { bits: self.bits & !capability.bit(), ..self }
    }

    /// Declares the largest [`PubSubMessage::size`] that the broker takes.
    #[must_use]
    pub const fn with_max_message_size(self, bytes: usize) -> Self {
        Self { max_message_size: Some(bytes), ..self }
    }

    /// Whether the backend has `capability`.
    pub const fn has(self, capability: Capability) -> bool {
        self.bits & capability.bit() != 0
    }

    /// The largest [`PubSubMessage::size`] that the broker takes, if it has a limit.
    pub const fn max_message_size(self) -> Option<usize> {
        self.max_message_size
    }

    /// Each capability that the backend has.
    pub fn iter(self) -> impl Iterator<Item = Capability> {
        Capability::NAMED.into_iter().map(|(capability, _)| capability).filter(move |&capability| self.has(capability))
    }

    /// Fails with [`ErrorKind::Unsupported`] unless the backend has `capability`.
    pub fn require(self, capability: Capability) -> Result<()> {
        if self.has(capability) { Ok(()) } else { Err(capability.unsupported()) }
    }

    /// Refuses a message that is too large, or that names a partition where none can be named. Returns its size.
    pub fn check_message(self, message: &PubSubMessage) -> Result<usize> {
        if message.partition().is_some() {
            self.require(Capability::Partitions)?;
        }
        match (message.size(), self.max_message_size) {
            (size, Some(limit)) if size > limit => Err(Error::new(
                ErrorKind::TooLarge,
                format!("the message is {size} bytes with its key and metadata, and the limit is {limit} bytes"),
            )),
            (size, _) => Ok(size),
        }
    }
}

impl FromIterator<Capability> for Capabilities {
    fn from_iter<I: IntoIterator<Item = Capability>>(capabilities: I) -> Self {
        capabilities.into_iter().fold(Self::new(), Self::with)
    }
}

impl fmt::Debug for Capabilities {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Capabilities")
            .field("has", &self.iter().collect::<Vec<_>>())
            .field("max_message_size", &self.max_message_size)
            .finish()
    }
}
