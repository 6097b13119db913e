//! How to subscribe.

use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use crate::backend::{check_group, check_partitions, check_topic};
use crate::{Capabilities, Capability, Error, Limit, Position, Result};

/// How to read a topic: as a member of a [`group`](Self::group), or alone by [`broadcast`](Self::broadcast).
///
/// ```
/// use pubsub_core::{Start, SubscribeOptions};
///
/// let worker = SubscribeOptions::group("billing").max_unsettled(16).dead_letter("orders-dead", 5);
/// let onlooker = SubscribeOptions::broadcast().start(Start::Earliest).create_topic(false);
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SubscribeOptions {
    /// The group, or `None` for a broadcast.
    pub group: Option<String>,
    /// The partitions that a broadcast reads, or `None` for all.
    pub partitions: Option<Vec<u32>>,
    /// Where a broadcast or a new group starts. A group that exists goes on where it stopped.
    pub start: Start,
    /// The bound on deliveries that are neither committed nor dead.
    pub max_unsettled: Limit,
    /// How long a failed message waits before it is delivered again.
    pub back_off: BackOff,
    /// Where a message goes that keeps failing. With `None` it comes back for ever.
    pub dead_letter: Option<DeadLetter>,
    /// Whether a missing topic is created. If not, it is an [`ErrorKind::NotFound`](crate::ErrorKind::NotFound).
    pub create_topic: bool,
    /// Whether `commit` waits for the broker. If not, it may be stored a moment later, and by `close` at the latest.
    pub confirm_commits: bool,
}

impl SubscribeOptions {
    /// Shares the topic with the other members of a group. A new group starts from the earliest message.
    pub fn group(name: impl Into<String>) -> Self {
        Self { group: Some(name.into()), start: Start::Earliest, ..Self::broadcast() }
    }

    /// Gets every message published from now on, and leaves nothing on the broker.
    pub fn broadcast() -> Self {
        Self {
            group: None,
            partitions: None,
            start: Start::Latest,
            max_unsettled: Limit { messages: 1024, bytes: 16 << 20 },
            back_off: BackOff::default(),
            dead_letter: None,
            create_topic: true,
            confirm_commits: false,
        }
    }

    /// Has a broadcast read only these partitions.
    #[must_use]
    pub fn partitions(self, partitions: impl IntoIterator<Item = u32>) -> Self {
        Self { partitions: Some(partitions.into_iter().collect()), ..self }
    }

    /// Sets where a broadcast or a new group starts.
    #[must_use]
    pub fn start(self, start: Start) -> Self {
        Self { start, ..self }
    }

    /// Sets how many deliveries may be unsettled at once. The default is 1,024.
    #[must_use]
    pub fn max_unsettled(mut self, messages: usize) -> Self {
        self.max_unsettled.messages = messages;
        self
    }

    /// Stops delivering once this many bytes are unsettled. The default is 16 MiB.
    #[must_use]
    pub fn max_unsettled_bytes(mut self, bytes: usize) -> Self {
        self.max_unsettled.bytes = bytes;
        self
    }

    /// Sets how long a failed message waits.
    #[must_use]
    pub fn back_off(self, back_off: BackOff) -> Self {
        Self { back_off, ..self }
    }

    /// Moves a message to `topic` once it has failed `max_attempts` times.
    #[must_use]
    pub fn dead_letter(self, topic: impl Into<String>, max_attempts: u32) -> Self {
        Self { dead_letter: Some(DeadLetter { topic: topic.into(), max_attempts }), ..self }
    }

    /// Sets whether a missing topic is created. By default it is.
    #[must_use]
    pub fn create_topic(self, create_topic: bool) -> Self {
        Self { create_topic, ..self }
    }

    /// Sets whether `commit` waits until the broker has stored it. By default it need not.
    #[must_use]
    pub fn confirm_commits(self, confirm_commits: bool) -> Self {
        Self { confirm_commits, ..self }
    }

    /// Refuses bad names, senseless options, and whatever needs a capability that the backend lacks.
    /// A backend calls this first in [`PubSub::subscriber`](crate::PubSub::subscriber).
    pub fn check(&self, topic: &str, capabilities: Capabilities) -> Result<()> {
        check_topic(topic)?;
        self.group.as_deref().map_or(Ok(()), check_group)?;
        if self.max_unsettled.messages == 0 || self.max_unsettled.bytes == 0 {
            return Err(Error::invalid("the bound on unsettled messages and bytes must be at least 1"));
        }
        if let Some(partitions) = &self.partitions {
            if self.group.is_some() {
                return Err(Error::invalid("a member of a group cannot choose its partitions; use a broadcast"));
            }
            if partitions.is_empty() {
                return Err(Error::invalid("the list of partitions to read is empty"));
            }
        }
        if let Some(dead_letter) = &self.dead_letter {
            dead_letter.check(topic)?;
        }
        self.needs().try_for_each(|capability| capabilities.require(capability))
    }

    /// For a backend: the partitions to read of a topic that has `count`, in order. It refuses a partition that the
    /// topic lacks, whether that is chosen or has a start position.
    pub fn partitions_to_read(&self, topic: &str, count: u32) -> Result<Vec<u32>> {
        let mut chosen = self.partitions.clone().unwrap_or_else(|| (0..count).collect());
        chosen.sort_unstable();
        chosen.dedup();
        let named = self.start.positions().iter().map(|position| position.partition());
        check_partitions(topic, named.chain(chosen.iter().copied()), count).map(|()| chosen)
    }

    fn needs(&self) -> impl Iterator<Item = Capability> {
        let in_group = self.group.is_some();
        let start = match self.start {
            // Where a subscription starts by default needs no capability.
            Start::Earliest => (!in_group).then_some(Capability::StartEarliest),
            Start::Latest => in_group.then_some(Capability::StartLatest),
            Start::Time(_) => Some(Capability::StartAtTime),
            Start::Positions(_) => Some(Capability::StartAtPositions),
        };
        let mode = if in_group { Capability::Groups } else { Capability::Broadcast };
        let partitions = self.partitions.as_ref().map(|_| Capability::Partitions);
        let dead_letters = self.dead_letter.as_ref().map(|_| Capability::DeadLetters);
        [Some(mode), start, partitions, dead_letters].into_iter().flatten()
    }
}

/// Where a subscription starts.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Start {
    /// At the oldest message kept.
    Earliest,
    /// After the newest message, as of when subscribing returns.
    Latest,
    /// At the first message stored at or after this time, or at the end if there is none.
    Time(SystemTime),
    /// At the first message at or after each position. A partition that has none starts at its earliest.
    Positions(Vec<Position>),
}

impl Start {
    /// For a backend: the least saved position in `partition`, if there is one.
    pub fn position_in(&self, partition: u32) -> Option<Position> {
        self.positions().iter().copied().filter(|position| position.partition() == partition).min()
    }

    /// Like [`position_in`](Self::position_in), for the partition of `topic` that ends at `end`. It refuses a position
    /// past that.
    pub fn position_up_to(&self, topic: &str, end: Position) -> Result<Option<Position>> {
        match self.position_in(end.partition()) {
            Some(position) if position > end => Err(Error::invalid(format!(
                "position {position} is past the end of its partition in topic {topic:?}, which is {end}"
            ))),
            position => Ok(position),
        }
    }

    fn positions(&self) -> &[Position] {
        if let Self::Positions(positions) = self { positions } else { &[] }
    }
}

/// A wait that doubles with each failure. By default it goes from 10 ms to 10 s.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct BackOff {
    first: Duration,
    longest: Duration,
}

impl BackOff {
    /// Waits `first`, then twice as long each time, up to `longest`.
    pub const fn new(first: Duration, longest: Duration) -> Self {
        Self { first, longest }
    }

    /// Always waits `delay`.
    pub const fn fixed(delay: Duration) -> Self {
        Self::new(delay, delay)
    }

    /// The wait after attempt number `attempt` has failed. The first attempt is 1.
    pub fn delay(self, attempt: u32) -> Duration {
        self.first.saturating_mul(2u32.saturating_pow(attempt.saturating_sub(1))).min(self.longest)
    }
}

impl Default for BackOff {
    fn default() -> Self {
        Self::new(Duration::from_millis(10), Duration::from_secs(10))
    }
}

/// Where a message goes that keeps failing, and when.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct DeadLetter {
    /// The topic that takes it.
    pub topic: String,
    /// How many deliveries it gets.
    pub max_attempts: u32,
}

impl DeadLetter {
    fn check(&self, source: &str) -> Result<()> {
        check_topic(&self.topic)?;
        if self.topic == source {
            return Err(Error::invalid(format!("topic {source:?} cannot take its own dead letters")));
        }
        if self.max_attempts == 0 {
            return Err(Error::invalid("a message needs at least 1 attempt before it is a dead letter"));
        }
        Ok(())
    }
}
