//! The bodies of version 1 of the protocol, which `docs/rest.md` describes.

mod failure;
mod time;

use std::time::Duration;

use pubsub_core::{Event, Position};
use serde::{Deserialize, Serialize};

pub(crate) use self::failure::{Failure, Refused};
pub(crate) use self::time::Time;

pub(crate) const VERSION: u32 = 1;
/// Messages as envelopes, one after another. In an answer, they follow a line of JSON.
pub(crate) const ENVELOPES: &str = "application/vnd.pubsub.envelopes";
/// The most messages that one request publishes, receives or settles.
pub(crate) const MAX_BATCH: usize = 10_000;
pub(crate) const DEFAULT_LEASE: Duration = Duration::from_secs(30);

/// Whole milliseconds, rounded up so that no wait is cut short.
pub(crate) fn millis(duration: Duration) -> u64 {
    duration.as_nanos().div_ceil(1_000_000).try_into().unwrap_or(u64::MAX)
}

/// What every version's [`About`] has.
#[derive(Deserialize)]
pub(crate) struct Versioned {
    pub version: u32,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct About {
    pub version: u32,
    /// Changes when the broker restarts.
    pub broker: String,
    /// Left as JSON, since a newer broker may have some that this client does not know.
    pub capabilities: Vec<serde_json::Value>,
    pub max_message_size: usize,
    pub max_body_size: usize,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct CreateTopic {
    pub transient: bool,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Topic {
    pub partitions: u32,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Ends {
    pub ends: Vec<Position>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Hold {
    pub positions: Vec<Position>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Published {
    pub results: Vec<Receipt>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Receipt {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub position: Option<Position>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Failure>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Subscribe {
    pub group: Option<String>,
    pub partitions: Option<Vec<u32>>,
    pub start: Option<Start>,
    pub max_unsettled: Option<usize>,
    pub max_unsettled_bytes: Option<usize>,
    pub back_off: Option<BackOff>,
    pub dead_letter: Option<DeadLetter>,
    pub create_topic: Option<bool>,
    pub confirm_commits: Option<bool>,
    pub lease_ms: Option<u64>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Start {
    Earliest,
    Latest,
    Time(Time),
    Positions(Vec<Position>),
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct BackOff {
    pub first_ms: u64,
    pub longest_ms: u64,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct DeadLetter {
    pub topic: String,
    pub max_attempts: u32,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Subscribed {
    pub id: String,
    pub broker: String,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Receive {
    pub max: Option<usize>,
    pub wait_ms: Option<u64>,
    /// The number of the last batch that reached the client. If the broker has sent a later one, it is sent again.
    pub after: Option<u64>,
}

/// A batch, with its messages as `M`: JSON, or nothing where envelopes follow.
#[derive(Serialize, Deserialize)]
pub(crate) struct Received<M> {
    pub batch: u64,
    pub deliveries: Vec<Delivered<M>>,
    pub events: Vec<Event>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Failure>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub ended: bool,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Delivered<M> {
    pub tag: u64,
    pub attempt: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub position: Option<Position>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stored: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<M>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Settle {
    pub commit: Vec<u64>,
    pub fail: Vec<Fail>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Fail {
    pub tag: u64,
    pub delay_ms: Option<u64>,
}
