//! Which messages of a topic are read.

use std::fmt;
use std::sync::Arc;
use std::time::SystemTime;

use pubsub_connect::{Position, Start};

/// Which messages of a topic [`Stream::read_topic`](crate::Stream::read_topic) reads. By default, all that come from now on.
#[derive(Clone)]
#[must_use]
pub struct TopicOptions {
    pub(super) start: Start,
    pub(super) until: Option<Until>,
    pub(super) on_trouble: Arc<dyn Fn(&pubsub_connect::Error) + Send + Sync>,
    pub(crate) group: Option<String>,
    /// Whether whoever settles the batches keeps one message of each partition unsettled.
    pub(crate) is_anchored: bool,
    /// Messages before these do not count.
    pub(super) skipped: Vec<Position>,
    /// Nor do those before a partition's first message that was stored at or after this time.
    pub(super) since: Option<SystemTime>,
    /// Whether the topic's partitions keep their numbers in the stream, which must then have no other input.
    pub(super) is_sole: bool,
}

/// Where the reading of a topic ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Until {
    /// Where each partition ended when reading began.
    End,
    /// Before each partition's first message that was stored at or after this time.
    Time(SystemTime),
}

impl Default for TopicOptions {
    fn default() -> Self {
        let on_trouble = Arc::new(|error: &pubsub_connect::Error| tracing::warn!(%error, "reading a topic goes on"));
        Self {
            start: Start::Latest,
            until: None,
            on_trouble,
            group: None,
            is_anchored: false,
            skipped: Vec::new(),
            since: None,
            is_sole: false,
        }
    }
}

impl TopicOptions {
    /// Sets where reading starts.
    pub fn start(self, start: Start) -> Self {
        Self { start, ..self }
    }

    /// Sets where reading ends.
    pub fn until(self, until: Until) -> Self {
        Self { until: Some(until), ..self }
    }

    /// Calls this with what reading goes on after: messages that retention removed or that cannot be decoded, and a
    /// broker that is away while there is no end to reach. By default it is logged through `tracing`.
    pub fn on_trouble(self, report: impl Fn(&pubsub_connect::Error) + Send + Sync + 'static) -> Self {
        Self { on_trouble: Arc::new(report), ..self }
    }
}

impl fmt::Debug for TopicOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TopicOptions").field("start", &self.start).field("until", &self.until).finish_non_exhaustive()
    }
}
