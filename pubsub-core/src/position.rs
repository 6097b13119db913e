//! A message's place in a topic.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{Error, Result};

/// A place in one partition of a topic.
///
/// Positions of one partition compare in the order of their messages. To store one, use its text or serde.
///
/// ```
/// use pubsub_core::Position;
///
/// let seen = Position::from_offset(0, 41);
/// let saved = seen.next().to_string();
/// assert!(saved.parse::<Position>()? > seen);
/// # Ok::<(), pubsub_core::Error>(())
/// ```
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Position {
    partition: u32,
    parts: [u64; 3],
}

impl Position {
    /// For a backend that numbers each partition's messages.
    pub const fn from_offset(partition: u32, offset: u64) -> Self {
        Self::from_parts(partition, [0, 0, offset])
    }

    /// For a backend that needs more numbers, most significant first: Pulsar's ledger, entry and index in the batch.
    pub const fn from_parts(partition: u32, parts: [u64; 3]) -> Self {
        Self { partition, parts }
    }

    /// The partition that this position is in.
    pub const fn partition(self) -> u32 {
        self.partition
    }

    /// For a backend: the number given to [`from_offset`](Self::from_offset).
    pub const fn offset(self) -> u64 {
        self.parts[2]
    }

    /// For a backend: the numbers given to [`from_parts`](Self::from_parts).
    pub const fn parts(self) -> [u64; 3] {
        self.parts
    }

    /// The least position after this one: start there to go on after this message. No message need be exactly there.
    #[must_use]
    pub const fn next(self) -> Self {
        let [first, second, last] = self.parts;
        Self::from_parts(self.partition, [first, second, last.saturating_add(1)])
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.parts {
            [0, 0, offset] => write!(f, "v1:{}:{offset}", self.partition),
            [first, second, last] => write!(f, "v1:{}:{first}:{second}:{last}", self.partition),
        }
    }
}

impl fmt::Debug for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for Position {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parse = || {
            let (partition, parts) = text.strip_prefix("v1:")?.split_once(':')?;
            let parts: Vec<u64> = parts.split(':').map(|part| part.parse().ok()).collect::<Option<_>>()?;
            match parts[..] {
                [offset] => Some(Self::from_offset(partition.parse().ok()?, offset)),
                _ => Some(Self::from_parts(partition.parse().ok()?, parts.try_into().ok()?)),
            }
        };
        parse().ok_or_else(|| Error::invalid(format!("{text:?} is not a position of version 1, such as \"v1:0:42\"")))
    }
}

impl Serialize for Position {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Position {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}
