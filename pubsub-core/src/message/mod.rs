//! What travels: a payload, and our fields around it.

mod metadata;
mod signal;

use std::sync::Arc;
use std::time::SystemTime;

use bytes::Bytes;
use smol_str::SmolStr;

pub(crate) use self::metadata::Extras;
use self::metadata::to_nanos;
pub use self::metadata::{Metadata, Route};
pub use self::signal::Signal;
use crate::backend::headers;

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
    /// A short one needs no allocation.
    pub(crate) id: SmolStr,
    pub(crate) sequence: u64,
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
    #[inline]
    pub fn id(&self) -> &str {
        &self.id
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
        Self { id: SmolStr::new(id), ..self }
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
}
