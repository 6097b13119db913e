//! An error as an HTTP answer.

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use pubsub_core::{Error, ErrorKind};

use crate::wire::Refused;

/// An answer with an error's status, and the body `{"error":{"kind":…,"message":…}}`.
///
/// The listener refuses requests this way, and a handler can return one to do likewise.
#[derive(Clone, Debug)]
pub struct Refusal {
    status: StatusCode,
    error: Error,
}

impl Refusal {
    /// A refusal with a status of its own. One made from an [`Error`] has the status that fits its kind.
    pub fn new(status: StatusCode, kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { status, error: Error::new(kind, message) }
    }

    /// The whole answer, for a connection that has no request to answer.
    pub(super) fn to_http(&self) -> String {
        let body = serde_json::json!(self.body()).to_string();
        let (status, length) = (self.status, body.len());
        format!(
            "HTTP/1.1 {status}\r\ncontent-type: application/json\r\ncontent-length: {length}\r\n\
             connection: close\r\n\r\n{body}"
        )
    }

    fn body(&self) -> Refused {
        Refused { error: (&self.error).into() }
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        let status = match error.kind() {
            ErrorKind::Invalid | ErrorKind::SerDe | ErrorKind::Unsupported => StatusCode::BAD_REQUEST,
            ErrorKind::PermissionDenied => StatusCode::FORBIDDEN,
            ErrorKind::NotFound => StatusCode::NOT_FOUND,
            ErrorKind::Closed => StatusCode::GONE,
            ErrorKind::TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            ErrorKind::Unavailable | ErrorKind::NoServer => StatusCode::SERVICE_UNAVAILABLE,
            ErrorKind::OutcomeUnknown | ErrorKind::TimedOut => StatusCode::GATEWAY_TIMEOUT,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self { status, error }
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.status, Json(self.body())).into_response()
    }
}
