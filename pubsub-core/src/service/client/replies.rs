//! A query's stream of replies.

use std::fmt;
use std::sync::Arc;

use futures::stream::{self, BoxStream, StreamExt};
use tokio::sync::Notify;
use tokio::time::Instant;

use super::driver::Connection;
use super::query::Terms;
use super::{before, timed_out};
use crate::serdes::Decoder;
use crate::{Error, ErrorKind, PubSubMessage, Result};

/// The replies to one query, in order and without repeats. Dropping this kills the query.
#[must_use = "dropping the replies kills the query"]
pub struct Replies<R> {
    connection: Arc<Connection>,
    decode: Decoder<R>,
    id: Arc<str>,
    deadline: Option<Instant>,
    changed: Arc<Notify>,
}

/// What comes of a request that [allows restarts](super::Request::allow_restarts).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ReplyEvent<R> {
    /// The next reply.
    Reply(R),
    /// The query lost its server and began again. The replies that follow are the new run's, from its first.
    Restarted,
}

impl<R> Replies<R> {
    pub(super) fn register(
        connection: Arc<Connection>,
        decode: Decoder<R>,
        query: PubSubMessage,
        terms: Terms,
    ) -> Result<Self> {
        let id: Arc<str> = query.id().into();
        let changed = connection.tracker.lock().register(id.clone(), query, terms)?;
        Ok(Self { connection, decode, id, deadline: terms.deadline, changed })
    }

    /// The query's id, as its handler sees it.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// Waits for the next reply, and gives `None` after COMPLETE.
    ///
    /// Any other end is an error, which every later call gives again: a stream is never silently short. Only a reply
    /// that does not decode, an [`ErrorKind::SerDe`], is an error that the stream goes on after. This is cancel safe.
    pub async fn receive(&mut self) -> Result<Option<R>> {
        loop {
            match self.receive_event().await? {
                Some(ReplyEvent::Reply(reply)) => return Ok(Some(reply)),
                Some(ReplyEvent::Restarted) => {}
                None => return Ok(None),
            }
        }
    }

    /// Like [`receive`](Self::receive), but also tells of restarts.
    pub async fn receive_event(&mut self) -> Result<Option<ReplyEvent<R>>> {
        tokio::task::coop::consume_budget().await;
        let mut is_late = false;
        let event = loop {
            {
                let mut tracker = self.connection.tracker.lock();
                let query = tracker.queries.get_mut(&self.id).ok_or_else(|| Error::closed("client"))?;
                if is_late {
                    query.fail(timed_out());
                }
                if let Some(event) = query.consume(self.connection.credit) {
                    break event?;
                }
            }
            is_late = before(self.deadline, self.changed.notified()).await.is_none();
        };
        Ok(match event {
            Some(ReplyEvent::Reply(payload)) => Some(ReplyEvent::Reply(self.decode(&payload)?)),
            Some(ReplyEvent::Restarted) => Some(ReplyEvent::Restarted),
            None => None,
        })
    }

    /// Whatever a SerDe calls its failure, here it is the kind that the stream goes on after.
    fn decode(&self, payload: &bytes::Bytes) -> Result<R> {
        (self.decode)(payload)
            .map_err(|error| if error.kind() == ErrorKind::SerDe { error } else { Error::serde(error) })
    }

    /// Waits for all the replies. After a restart, it keeps only the new run's.
    pub async fn collect(mut self) -> Result<Vec<R>> {
        let mut replies = Vec::new();
        while let Some(event) = self.receive_event().await? {
            match event {
                ReplyEvent::Reply(reply) => replies.push(reply),
                ReplyEvent::Restarted => replies.clear(),
            }
        }
        Ok(replies)
    }

    /// The replies as a `Stream`, which ends after COMPLETE, or after the error that ended the query.
    pub fn into_stream(self) -> BoxStream<'static, Result<R>>
    where
        R: Send + 'static,
    {
        let next = |replies: Option<Self>| async {
            let mut replies = replies?;
            let reply = replies.receive().await.transpose()?;
            let goes_on = reply.as_ref().err().is_none_or(|error| error.kind() == ErrorKind::SerDe);
            Some((reply, goes_on.then_some(replies)))
        };
        stream::unfold(Some(self), next).fuse().boxed()
    }
}

impl<R> Drop for Replies<R> {
    fn drop(&mut self) {
        let query = self.connection.tracker.lock().queries.remove(&self.id);
        if let Some(mut query) = query.filter(|query| query.is_running()) {
            query.fail(Error::closed("query"));
        }
    }
}

impl<R> fmt::Debug for Replies<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Replies").field("id", &self.id).finish_non_exhaustive()
    }
}
