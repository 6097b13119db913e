//! Why a request failed, in the one shape that every route and guard uses.

use std::fmt::Display;

use axum::Json;
use axum::http::StatusCode;
use axum::http::header::RETRY_AFTER;
use axum::response::{IntoResponse, Response};
use pubsub_connect::ErrorKind;
use serde::Serialize;
use utoipa::ToSchema;

use crate::Error;

/// The body of every answer that is no success.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub(crate) struct Problem {
    #[serde(skip)]
    pub(super) status: StatusCode,
    #[schema(inline)]
    error: Box<Details>,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
struct Details {
    /// What a program can act on, such as `sql`, `invalid`, `not_found`, `too_large`, `limit` or `no_server`.
    #[schema(value_type = String)]
    kind: Kind,
    /// What is wrong.
    message: String,
    #[serde(flatten)]
    mistake: Option<Mistake>,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "snake_case")]
enum Kind {
    Sql,
    Limit,
    #[serde(untagged)]
    Other(ErrorKind),
}

/// Where SQL has a mistake.
#[derive(Clone, Debug, Serialize, ToSchema)]
pub(super) struct Mistake {
    /// From 1.
    pub(super) line: usize,
    /// From 1.
    pub(super) column: usize,
    /// What to write instead.
    pub(super) help: Option<String>,
    /// The message, the line with a caret and the help, for a terminal.
    rendered: String,
}

impl Problem {
    pub(super) fn new(status: StatusCode, kind: ErrorKind, message: impl Display) -> Self {
        Self::of_kind(status, Kind::Other(kind), message)
    }

    pub(super) fn invalid(message: impl Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, ErrorKind::Invalid, message)
    }

    pub(super) fn not_found(message: impl Display) -> Self {
        Self::new(StatusCode::NOT_FOUND, ErrorKind::NotFound, message)
    }

    pub(super) fn too_large(message: impl Display) -> Self {
        Self::new(StatusCode::PAYLOAD_TOO_LARGE, ErrorKind::TooLarge, message)
    }

    pub(super) fn unsupported_media(message: impl Display) -> Self {
        Self::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, ErrorKind::Unsupported, message)
    }

    pub(super) fn limit(message: impl Display) -> Self {
        Self::of_kind(StatusCode::TOO_MANY_REQUESTS, Kind::Limit, message)
    }

    pub(super) fn unavailable(message: impl Display) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, ErrorKind::Unavailable, message)
    }

    pub(super) fn stopping() -> Self {
        Self::unavailable("the server is shutting down")
    }

    pub(super) fn internal(message: impl Display) -> Self {
        tracing::error!("a request failed: {message}");
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, ErrorKind::Other, message)
    }

    pub(super) fn message(&self) -> &str {
        &self.error.message
    }

    pub(super) fn mistake(&self) -> Option<&Mistake> {
        self.error.mistake.as_ref()
    }

    /// The same failure, once so many of a body's records are in their stream. A 4xx would say that none is.
    pub(super) fn after_taking(mut self, records: u64) -> Self {
        if records > 0 {
            self.error.message = format!("{}; the first {records} good records were taken", self.error.message);
            self.status = self.status.max(StatusCode::INTERNAL_SERVER_ERROR);
        }
        self
    }

    fn of_kind(status: StatusCode, kind: Kind, message: impl Display) -> Self {
        Self { status, error: Box::new(Details { kind, message: message.to_string(), mistake: None }) }
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        match error {
            Error::Sql(mistake) => {
                let mut problem = Self::of_kind(StatusCode::BAD_REQUEST, Kind::Sql, mistake.message());
                let (line, column, help) = (mistake.line(), mistake.column(), mistake.help().map(str::to_owned));
                problem.error.mistake = Some(Mistake { line, column, help, rendered: mistake.to_string() });
                problem
            }
            Error::Name(_) | Error::Record(_) => Self::invalid(error),
            Error::NotFound(_) => Self::not_found(error),
            Error::Refused(_) => Self::limit(error),
            Error::Storage(_) => Self::new(StatusCode::INSUFFICIENT_STORAGE, ErrorKind::Other, error),
            Error::Ended => Self::unavailable(error),
            Error::PubSub(cause) | Error::Topic { cause, .. } => {
                let status = match cause.kind() {
                    ErrorKind::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
                    ErrorKind::OutcomeUnknown | ErrorKind::TimedOut => StatusCode::GATEWAY_TIMEOUT,
                    // Whatever else is wrong between this node and its broker is not the caller's fault.
                    _ => StatusCode::SERVICE_UNAVAILABLE,
                };
                Self::new(status, cause.kind(), cause)
            }
            _ => Self::internal(error),
        }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let may_pass = matches!(self.status, StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE);
        (self.status, may_pass.then_some([(RETRY_AFTER, "1")]), Json(self)).into_response()
    }
}
