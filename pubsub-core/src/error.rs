//! The one error type.

use std::fmt;
use std::sync::Arc;

/// The result of anything in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong. Its [`kind`](Self::kind) says what the caller can do about it.
///
/// ```
/// use pubsub_core::{Error, ErrorKind};
///
/// let error = Error::new(ErrorKind::Unavailable, "cannot reach localhost:9092").with_source("connection refused");
/// assert_eq!(error.to_string(), "cannot reach localhost:9092: connection refused");
/// assert!(error.is_retryable() && !error.may_have_been_sent());
/// ```
#[derive(Clone)]
pub struct Error(Box<Details>);

#[derive(Clone)]
struct Details {
    kind: ErrorKind,
    message: String,
    cause: Option<Arc<dyn std::error::Error + Send + Sync>>,
}

/// The kinds of [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ErrorKind {
    /// The publisher, subscriber, client or server was closed.
    Closed,
    /// A name, option, URL or position is wrong.
    Invalid,
    /// The backend lacks a [`Capability`](crate::Capability), or a format is newer than this program.
    Unsupported,
    /// The topic does not exist.
    NotFound,
    /// The broker refused the credentials, or they do not allow this.
    PermissionDenied,
    /// The message is over the broker's limit. It was not sent.
    TooLarge,
    /// The broker cannot be reached, or a queue is full. Nothing was sent, so trying again is safe.
    Unavailable,
    /// The broker did not answer. It may have the message, so trying again may repeat it.
    OutcomeUnknown,
    /// Messages are missing: retention removed them, or a reply was lost. A subscription goes on after them.
    Gap,
    /// A value could not be encoded, or a message could not be decoded.
    SerDe,
    /// No server took the request, or its server went away and did not return.
    NoServer,
    /// The request's deadline passed.
    TimedOut,
    /// The request ended with FAIL: its handler returned an error, or panicked.
    Failed,
    /// The request ended with KILL.
    Killed,
    /// The request began again on a server after some of its replies had been consumed.
    Restarted,
    /// Two processors answered a request that only one may answer.
    Conflict,
    /// Any other failure, such as a full disk. Trying again at once will not help.
    Other,
}

impl Error {
    /// An error whose message names the cause and the place. It must hold no secret.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Box::new(Details { kind, message: message.into(), cause: None }))
    }

    /// An [`ErrorKind::Closed`] for `what`, such as `"publisher"`.
    pub fn closed(what: &str) -> Self {
        Self::new(ErrorKind::Closed, format!("the {what} is closed"))
    }

    /// An [`ErrorKind::Invalid`].
    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    /// An [`ErrorKind::SerDe`] that reads as `cause` does.
    pub fn serde(cause: impl fmt::Display) -> Self {
        Self::new(ErrorKind::SerDe, cause.to_string())
    }

    /// An [`ErrorKind::Other`] that reads as `cause` does. Handy in a handler: `.map_err(Error::other)?`.
    pub fn other(cause: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Other, cause.to_string())
    }

    /// Attaches the underlying error. Its text follows the message when this error is displayed.
    #[must_use]
    pub fn with_source(mut self, source: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        self.0.cause = Some(source.into().into());
        self
    }

    /// The kind of failure.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The underlying error, to downcast to a broker client's type.
    pub fn get_ref(&self) -> Option<&(dyn std::error::Error + Send + Sync + 'static)> {
        self.0.cause.as_deref()
    }

    /// Whether the same call may succeed later.
    pub fn is_retryable(&self) -> bool {
        matches!(self.kind(), ErrorKind::Unavailable | ErrorKind::OutcomeUnknown | ErrorKind::NoServer)
    }

    /// Whether the broker may have the message although `send` failed.
    pub fn may_have_been_sent(&self) -> bool {
        self.kind() == ErrorKind::OutcomeUnknown
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)?;
        self.0.cause.as_ref().map_or(Ok(()), |cause| write!(f, ": {cause}"))
    }
}

/// Reads well when `main` returns it.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self} ({:?})", self.kind())
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        // The direct cause is part of this error's text, so a report goes on with what lies beneath it.
        self.0.cause.as_ref()?.source()
    }
}
