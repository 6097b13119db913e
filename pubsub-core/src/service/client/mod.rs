//! The side of a service that asks.

mod driver;
mod query;
mod replies;
mod tracker;

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use futures::future::{BoxFuture, FutureExt};
use tokio::time::Instant;

use self::driver::Connection;
use self::query::Terms;
pub use self::replies::{Replies, ReplyEvent};
use super::{Service, protocol};
use crate::backend::unique_id;
use crate::serdes::{Decoder, Encoder};
use crate::{Error, ErrorKind, PubSubMessage, Result};

/// Sends queries of type `Q`, and gets each one's replies of type `R`. Clones share one submitter.
///
/// It reads results in a task of its own, so a query whose replies nobody reads holds up no other.
pub struct Client<Q, R> {
    connection: Arc<Connection>,
    encode: Encoder<Q>,
    decode: Decoder<R>,
}

impl<Q, R> Client<Q, R> {
    pub(super) async fn open(service: &Service, encode: Encoder<Q>, decode: Decoder<R>) -> Result<Self> {
        Ok(Self { connection: Arc::new(Connection::open(service).await?), encode, decode })
    }

    /// Prepares a request. Awaiting it sends it, and gives its [`Replies`] once the broker has it.
    pub fn request(&self, query: &Q) -> Request<R> {
        Request {
            connection: self.connection.clone(),
            decode: self.decode.clone(),
            payload: (self.encode)(query),
            headers: Vec::new(),
            timeout: None,
            terms: Terms::default(),
        }
    }

    /// Kills the queries that are running, for every clone, and returns when the broker has been told.
    /// Dropping the client and all its replies does the same in the background.
    pub async fn close(&self) -> Result<()> {
        self.connection.close().await
    }
}

impl<Q, R> Clone for Client<Q, R> {
    fn clone(&self) -> Self {
        Self { connection: self.connection.clone(), encode: self.encode.clone(), decode: self.decode.clone() }
    }
}

impl<Q, R> fmt::Debug for Client<Q, R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client").finish_non_exhaustive()
    }
}

/// A query about to be sent. Await it.
#[must_use = "a request is not sent until it is awaited"]
pub struct Request<R> {
    connection: Arc<Connection>,
    decode: Decoder<R>,
    payload: Result<Bytes>,
    headers: Vec<(String, String)>,
    timeout: Option<Duration>,
    terms: Terms,
}

impl<R> Request<R> {
    /// Ends the query with [`ErrorKind::TimedOut`] unless all its replies have come within `timeout`.
    /// A server does not start a query that is past its deadline.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }

    /// Adds a header, which the handler finds in [`Responder::query`](crate::Responder::query).
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Goes on if the query starts again on another server after replies were consumed, where it would fail with
    /// [`ErrorKind::Restarted`]. [`Replies::receive_event`] tells of each restart.
    pub fn allow_restarts(mut self) -> Self {
        self.terms.allows_restarts = true;
        self
    }

    /// Fails with [`ErrorKind::Conflict`], naming both, if two processors answer, where it would follow the first.
    pub fn exclusive(mut self) -> Self {
        self.terms.is_exclusive = true;
        self
    }

    async fn send(mut self) -> Result<Replies<R>> {
        let now = SystemTime::now();
        let mut message = PubSubMessage::new(unique_id(), self.payload?).with_created(now);
        message = self.headers.into_iter().fold(message, |message, (name, value)| message.with_header(name, value));
        message = protocol::with_credit(message, self.connection.credit);
        // A timeout too long to add to the time is as good as none.
        if let Some(timeout) = self.timeout
            && let (Some(deadline), Some(instant)) = (now.checked_add(timeout), Instant::now().checked_add(timeout))
        {
            message = message.with_deadline(deadline);
            self.terms.deadline = Some(instant);
        }
        // The replies exist first, so that dropping this future kills a query that may have been sent.
        let replies = Replies::register(self.connection.clone(), self.decode, message.clone(), self.terms)?;
        before(self.terms.deadline, self.connection.publisher.send(message)).await.ok_or_else(timed_out)??;
        self.connection.tracker.lock().note_sent(replies.id());
        Ok(replies)
    }
}

impl<R: 'static> IntoFuture for Request<R> {
    type Output = Result<Replies<R>>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        self.send().boxed()
    }
}

impl<R> fmt::Debug for Request<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Request").field("timeout", &self.timeout).finish_non_exhaustive()
    }
}

/// The future's output, or `None` if the deadline comes first.
async fn before<T>(deadline: Option<Instant>, future: impl Future<Output = T>) -> Option<T> {
    match deadline {
        Some(deadline) => tokio::time::timeout_at(deadline, future).await.ok(),
        None => Some(future.await),
    }
}

fn timed_out() -> Error {
    Error::new(ErrorKind::TimedOut, "the query did not end before its deadline")
}
