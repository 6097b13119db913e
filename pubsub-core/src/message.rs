//! What travels: a payload, and our fields around it.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::backend::headers;
use crate::{Error, Result};

/// A payload with an id, a key and [`Metadata`]. Cloning one copies no bytes.
///
/// ```
/// use pubsub_core::{PubSubMessage, Signal};
///
/// let query = PubSubMessage::new("q1", "ping").with_header("tenant", "acme");
/// let result = query.reply("pong").with_sequence(1).with_signal(Signal::Complete);
/// assert_eq!((result.id(), query.header("tenant")), ("q1", Some("acme")));
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PubSubMessage {
    id: Option<Arc<str>>,
    sequence: u64,
    content: Content,
    key: Option<Bytes>,
    partition: Option<u32>,
    pub(crate) metadata: Metadata,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Content {
    Bytes(Bytes),
    Tombstone,
}

impl Default for Content {
    fn default() -> Self {
        Self::Bytes(Bytes::new())
    }
}

impl PubSubMessage {
    /// A message with an id and a payload.
    pub fn new(id: impl AsRef<str>, content: impl Into<Bytes>) -> Self {
        Self::from_content(content).with_id(id)
    }

    /// A payload alone, as another program would write it. This allocates nothing.
    #[inline]
    pub fn from_content(content: impl Into<Bytes>) -> Self {
        Self { content: Content::Bytes(content.into()), ..Self::default() }
    }

    /// A message with no payload at all, which deletes its key from a compacted topic.
    pub fn tombstone() -> Self {
        Self { content: Content::Tombstone, ..Self::default() }
    }

    /// An answer to this message: it has the same id, and is routed to the submitter that asked.
    #[must_use]
    pub fn reply(&self, content: impl Into<Bytes>) -> Self {
        let mut reply = Self { id: self.id.clone(), ..Self::from_content(content) };
        if let Some(Extras { route, run, .. }) = self.metadata.extras.as_deref()
            && (route.is_some() || run.is_some())
        {
            reply.metadata.extras =
                Some(Arc::new(Extras { route: route.clone(), run: run.clone(), ..Extras::default() }));
        }
        reply
    }

    /// The id. It is empty in a message that has none.
    pub fn id(&self) -> &str {
        self.id.as_deref().unwrap_or_default()
    }

    /// The message's number among those with its id. It is 0 unless set.
    pub fn sequence(&self) -> u64 {
        self.sequence
    }

    /// The payload. It is empty in a tombstone.
    #[inline]
    pub fn content(&self) -> &Bytes {
        static EMPTY: Bytes = Bytes::new();
        match &self.content {
            Content::Bytes(bytes) => bytes,
            Content::Tombstone => &EMPTY,
        }
    }

    /// Whether the payload is null, as against empty.
    pub fn is_tombstone(&self) -> bool {
        matches!(self.content, Content::Tombstone)
    }

    /// The key. Messages with one key stay in order. An empty key is a key; messages with none are spread out.
    pub fn key(&self) -> Option<&Bytes> {
        self.key.as_ref()
    }

    /// The partition to send it to, if one was chosen. The choice does not travel with the message.
    pub fn partition(&self) -> Option<u32> {
        self.partition
    }

    /// The signal, times, route and headers.
    pub fn metadata(&self) -> &Metadata {
        &self.metadata
    }

    /// The signal, if it carries one.
    pub fn signal(&self) -> Option<Signal> {
        self.metadata.signal
    }

    /// The value of a header. Names are case sensitive.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.metadata.extras.as_ref()?.headers.get(name).map(String::as_str)
    }

    /// The bytes that count against a broker's limit: the payload, the key, and the metadata as broker headers.
    #[inline]
    pub fn size(&self) -> usize {
        self.content().len() + self.key.as_ref().map_or(0, Bytes::len) + headers::size(self)
    }

    /// Sets the id.
    #[must_use]
    pub fn with_id(self, id: impl AsRef<str>) -> Self {
        Self { id: Some(id.as_ref()).filter(|id| !id.is_empty()).map(Arc::from), ..self }
    }

    /// Sets the sequence.
    #[must_use]
    pub fn with_sequence(self, sequence: u64) -> Self {
        Self { sequence, ..self }
    }

    /// Sets the payload.
    #[must_use]
    pub fn with_content(self, content: impl Into<Bytes>) -> Self {
        Self { content: Content::Bytes(content.into()), ..self }
    }

    /// Sets the key.
    #[must_use]
    pub fn with_key(self, key: impl Into<Bytes>) -> Self {
        Self { key: Some(key.into()), ..self }
    }

    /// Chooses the partition, whatever the key. `None` takes the choice back.
    #[must_use]
    pub fn with_partition(self, partition: impl Into<Option<u32>>) -> Self {
        Self { partition: partition.into(), ..self }
    }

    /// Sets the signal.
    #[must_use]
    pub fn with_signal(mut self, signal: Signal) -> Self {
        self.metadata.signal = Some(signal);
        self
    }

    /// Sets when the message was made. Times are kept to the nanosecond, from 1970 to 2554.
    #[must_use]
    pub fn with_created(mut self, time: SystemTime) -> Self {
        self.metadata.created = Some(to_nanos(time));
        self
    }

    /// Sets the time after which nobody waits for an answer.
    #[must_use]
    pub fn with_deadline(mut self, time: SystemTime) -> Self {
        self.metadata.extras_mut().deadline = Some(to_nanos(time));
        self
    }

    /// Sets where replies go. A submission context does this by itself.
    #[must_use]
    pub fn with_route(mut self, route: Route) -> Self {
        self.metadata.extras_mut().route = Some(route);
        self
    }

    /// Names the run of a query that this message belongs to. Clients and servers do this by themselves.
    #[must_use]
    pub fn with_run(mut self, run: impl AsRef<str>) -> Self {
        self.metadata.extras_mut().run = Some(run.as_ref().into());
        self
    }

    /// Sets a header, replacing one of the same name. Any name will do: none is reserved.
    #[must_use]
    pub fn with_header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.metadata.extras_mut().headers.insert(name.into(), value.into());
        self
    }

    /// Takes from `other` all that travels in a broker's headers.
    pub(crate) fn with_fields_of(self, other: Self) -> Self {
        Self { id: other.id, sequence: other.sequence, metadata: other.metadata, ..self }
    }
}

/// What a message says about itself. Empty metadata allocates nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Metadata {
    pub(crate) signal: Option<Signal>,
    pub(crate) created: Option<u64>,
    pub(crate) extras: Option<Arc<Extras>>,
}

/// The fields that most messages lack, shared between clones.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Extras {
    pub deadline: Option<u64>,
    pub route: Option<Route>,
    pub run: Option<Arc<str>>,
    pub headers: BTreeMap<String, String>,
    pub unreadable: Option<String>,
}

impl Metadata {
    /// The signal.
    pub fn signal(&self) -> Option<Signal> {
        self.signal
    }

    /// When the message was made, by its sender's clock.
    pub fn created(&self) -> Option<SystemTime> {
        self.created.map(from_nanos)
    }

    /// The time after which nobody waits for an answer.
    pub fn deadline(&self) -> Option<SystemTime> {
        self.extras.as_ref()?.deadline.map(from_nanos)
    }

    /// Where replies go.
    pub fn route(&self) -> Option<&Route> {
        self.extras.as_ref()?.route.as_ref()
    }

    /// The run of a query that the message belongs to.
    pub fn run(&self) -> Option<&str> {
        self.extras.as_ref()?.run.as_deref()
    }

    /// The headers, in order of name.
    pub fn headers(&self) -> impl Iterator<Item = (&str, &str)> {
        self.extras.iter().flat_map(|extras| &extras.headers).map(|(name, value)| (name.as_str(), value.as_str()))
    }

    /// Why our fields could not be read, if they were damaged or written in a newer version.
    /// Such a message has its payload, and all that the broker held as plain headers.
    pub fn unreadable(&self) -> Option<&str> {
        self.extras.as_ref()?.unreadable.as_deref()
    }

    pub(crate) fn extras_mut(&mut self) -> &mut Extras {
        Arc::make_mut(self.extras.get_or_insert_default())
    }
}

fn to_nanos(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos().try_into().unwrap_or(u64::MAX)
}

fn from_nanos(nanos: u64) -> SystemTime {
    UNIX_EPOCH + Duration::from_nanos(nanos)
}

/// The way back to the submitter of a query.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Route {
    /// The submitter's id.
    pub submitter: Arc<str>,
    /// The partition of the result topic that it reads, if submitters are sharded.
    pub partition: Option<u32>,
}

impl Route {
    /// The route to a submitter that reads every partition.
    pub fn new(submitter: impl AsRef<str>) -> Self {
        Self { submitter: submitter.as_ref().into(), partition: None }
    }

    /// Sets the partition that the submitter reads.
    #[must_use]
    pub fn with_partition(self, partition: impl Into<Option<u32>>) -> Self {
        Self { partition: partition.into(), ..self }
    }
}

/// What a message means for its query, besides its payload.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
#[non_exhaustive]
pub enum Signal {
    /// The other side has the query, or has consumed its replies so far.
    Acknowledge,
    /// The query ended well.
    Complete,
    /// The query ended with an error.
    Fail,
    /// The query is to end, or was ended, before its time.
    Kill,
    /// A processor has started, and asks for the queries that lost theirs.
    Replay,
    /// A meaning of the sender's own.
    Custom,
}

impl Signal {
    /// The signal's name, in capitals.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Acknowledge => "ACKNOWLEDGE",
            Self::Complete => "COMPLETE",
            Self::Fail => "FAIL",
            Self::Kill => "KILL",
            Self::Replay => "REPLAY",
            Self::Custom => "CUSTOM",
        }
    }
}

impl fmt::Display for Signal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl FromStr for Signal {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        [Self::Acknowledge, Self::Complete, Self::Fail, Self::Kill, Self::Replay, Self::Custom]
            .into_iter()
            .find(|signal| signal.as_str() == name)
            .ok_or_else(|| Error::invalid(format!("{name:?} is not a signal")))
    }
}
