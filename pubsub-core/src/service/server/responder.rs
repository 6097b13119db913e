//! A handler's side of its query.

use std::fmt;
use std::sync::Arc;

use super::run::Run;
use crate::serdes::Encoder;
use crate::{PubSubMessage, Result};

/// Sends the replies to one query. It can be cloned and go to other tasks; the query ends when its handler returns.
pub struct Responder<R> {
    run: Arc<Run>,
    encode: Encoder<R>,
}

impl<R> Responder<R> {
    pub(super) fn new(run: Arc<Run>, encode: Encoder<R>) -> Self {
        Self { run, encode }
    }

    /// Sends a reply, first waiting for credit if the client reads slowly. It fails once the query has ended.
    ///
    /// This is cancel safe: if the future is dropped, the reply was not sent.
    pub fn send<'a>(&'a self, reply: &R) -> impl Future<Output = Result<()>> + Send + use<'a, R> {
        let (payload, run) = ((self.encode)(reply), &self.run);
        async { run.send(payload?).await }
    }

    /// Sends the last reply and COMPLETE as one message. What the handler then returns no longer matters.
    pub fn finish<'a>(&'a self, reply: &R) -> impl Future<Output = Result<()>> + Send + use<'a, R> {
        let (payload, run) = ((self.encode)(reply), &self.run);
        async { run.finish(payload?).await }
    }

    /// The query's id, which is the same in each of its runs.
    pub fn id(&self) -> &str {
        self.run.query.id()
    }

    /// The query as it came, with its headers and deadline.
    pub fn query(&self) -> &PubSubMessage {
        &self.run.query
    }

    /// Whether an earlier run of this query went silent. The client may have consumed some of its replies.
    pub fn is_replay(&self) -> bool {
        self.run.attempt > 0
    }

    /// Whether the broker carries only one reply to each query. A second `send` is then an error.
    pub fn is_single_reply(&self) -> bool {
        self.run.single_reply
    }

    /// The largest payload that a reply can have, if the broker has a limit.
    pub fn max_reply_size(&self) -> Option<usize> {
        self.run.max_reply_size
    }

    /// Whether the query has ended, in any way.
    pub fn has_ended(&self) -> bool {
        self.run.ended.is_cancelled()
    }

    /// Waits until the query has ended, in any way. This is for work outside the handler's future, which is dropped.
    pub async fn ended(&self) {
        self.run.ended.cancelled().await;
    }

    /// Waits until the server begins to shut down, for a handler that wants to send a last reply within the grace.
    pub async fn shutting_down(&self) {
        self.run.stopping.cancelled().await;
    }
}

impl<R> Clone for Responder<R> {
    fn clone(&self) -> Self {
        Self { run: self.run.clone(), encode: self.encode.clone() }
    }
}

impl<R> fmt::Debug for Responder<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Responder").field("id", &self.id()).finish_non_exhaustive()
    }
}
