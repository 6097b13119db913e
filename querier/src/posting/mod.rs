//! How records get into a stream from outside, and into the topics that carry streams.

mod key;
mod topics;

use std::fmt;
use std::sync::Arc;

use bytes::Bytes;
use pubsub_connect::{PubSubMessage, Publisher};
use serde::{Deserialize, Serialize};

pub(crate) use self::key::{Keyed, keyed};
pub(crate) use self::topics::{Address, Topics};
use crate::backend::Posts;
use crate::{Error, Result};

/// The header, and its value, of a message that holds any number of records as JSON Lines.
pub(crate) const BLOCK: (&str, &str) = ("content-type", "application/x-ndjson");

/// A block is about this large, where the broker allows it.
const BLOCK_BYTES: usize = 512 << 10;
/// What a message's key and headers may take of the broker's limit.
const OVERHEAD: usize = 1 << 10;

/// Adds records to one stream of a backend. It comes from [`Client::writer`](crate::Client::writer) or
/// [`Backend::writer`](crate::Backend::writer). Take a new one now and then: it does not follow `CREATE` and `DROP`.
pub struct Writer(Target);

enum Target {
    Memory(Arc<Posts>),
    Topic { publisher: Arc<dyn Publisher>, route: Route, largest: usize },
}

/// Where a stream's records are published, and in what shape.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Route {
    #[serde(flatten)]
    pub(crate) address: Address,
    pub(crate) framing: Framing,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Framing {
    /// Many records in a message, for a topic that only the backend reads.
    Blocks,
    /// One record in a message.
    Records,
    /// The same, with these columns as the key.
    Keyed(Vec<String>),
}

impl Writer {
    pub(crate) fn to_memory(posts: Arc<Posts>) -> Self {
        Self(Target::Memory(posts))
    }

    pub(crate) async fn to_topic(topics: &Topics, route: Route) -> Result<Self> {
        let limit = topics.bus(&route.address)?.capabilities().max_message_size();
        let largest = limit.map_or(usize::MAX, |limit| limit.saturating_sub(OVERHEAD));
        Ok(Self(Target::Topic { publisher: topics.publisher(&route.address).await?, route, largest }))
    }

    /// Adds whole lines of JSON Lines, and returns once they are as durable as the stream is. After an
    /// [`Error::PubSub`], some of them may have been added.
    pub async fn write(&self, lines: Bytes) -> Result<()> {
        self.write_all([lines]).await
    }

    /// Like [`write`](Self::write), for lines in several pieces. Where the broker can, it stores all or none.
    pub async fn write_all(&self, pieces: impl IntoIterator<Item = Bytes> + Send) -> Result<()> {
        let pieces: Vec<Bytes> = pieces.into_iter().collect();
        match &self.0 {
            Target::Memory(posts) => posts.add(&pieces).await,
            Target::Topic { publisher, route, largest } => {
                let mut messages = Vec::new();
                pieces.into_iter().try_for_each(|lines| route.frame(lines, *largest, &mut messages))?;
                Ok(publisher.send_batch(messages).await.into_iter().try_for_each(|sent| sent.map(drop))?)
            }
        }
    }

    /// The longest record that the stream's broker carries.
    pub fn max_record_size(&self) -> usize {
        if let Target::Topic { largest, .. } = self.0 { largest } else { usize::MAX }
    }

    /// Why this record would be refused, though it is good JSON: a table's must have its key.
    pub fn check(&self, record: &[u8]) -> Result<()> {
        match &self.0 {
            Target::Topic { route: Route { framing: Framing::Keyed(columns), .. }, .. } => {
                key(columns, record).map(drop)
            }
            _ => Ok(()),
        }
    }
}

impl Route {
    fn frame(&self, mut lines: Bytes, largest: usize, messages: &mut Vec<PubSubMessage>) -> Result<()> {
        while !lines.is_empty() {
            let room = if self.framing == Framing::Blocks { BLOCK_BYTES.min(largest).min(lines.len()) } else { 0 };
            let feed = memchr::memrchr(b'\n', &lines[..room]).or_else(|| memchr::memchr(b'\n', &lines));
            let piece = lines.split_to(feed.map_or(lines.len(), |feed| feed + 1));
            let content = piece.slice_ref(piece.trim_ascii());
            if content.len() > largest {
                let length = content.len();
                return Err(Error::Record(format!("it has {length} bytes, and the broker carries {largest}")));
            }
            if content.is_empty() {
                continue;
            }
            let message = PubSubMessage::from_content(content);
            messages.push(match &self.framing {
                // One key keeps the blocks in order.
                Framing::Blocks => message.with_header(BLOCK.0, BLOCK.1).with_key(Bytes::from_static(b"block")),
                Framing::Records => message,
                Framing::Keyed(columns) => {
                    let key = key(columns, message.content())?;
                    message.with_key(key)
                }
            });
        }
        Ok(())
    }
}

/// The key of a table's row.
pub(crate) fn key(columns: &[String], record: &[u8]) -> Result<String> {
    keyed(columns, record, None).map(|keyed| keyed.key).map_err(Error::Record)
}

impl fmt::Debug for Writer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Writer").finish_non_exhaustive()
    }
}
