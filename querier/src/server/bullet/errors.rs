//! Failures, in Bullet's words and shapes.

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use serde_json::json;

use crate::server::Problem;

const TRY_LATER: &str = "Please try again later";

/// One entry of Bullet's `errors`.
#[derive(Debug, Serialize)]
pub(super) struct BulletError {
    /// What the async routes answer with.
    #[serde(skip)]
    status: StatusCode,
    error: String,
    resolutions: [String; 1],
    /// Our own words, where `error` has the ones that Bullet's clients look for.
    #[serde(skip_serializing_if = "Option::is_none")]
    cause: Option<String>,
}

impl BulletError {
    fn new(status: StatusCode, error: impl Into<String>, resolution: &str) -> Self {
        Self { status, error: error.into(), resolutions: [resolution.to_owned()], cause: None }
    }

    /// Why a query that had started did not give its whole answer.
    pub(super) fn ended(reason: String) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, reason, "Please submit the query again, or change it as this says")
    }

    pub(super) fn windowed() -> Self {
        Self::new(
            StatusCode::BAD_REQUEST,
            "This particular REST endpoint does not support windowed queries",
            "Please provide a valid query without a window, or use the SSE or WS endpoints to submit queries with windows",
        )
    }

    /// The result of a query that was not started.
    pub(super) fn as_clip(&self) -> Vec<u8> {
        json!({"records": [], "meta": {"errors": [self]}}).to_string().into_bytes()
    }
}

impl From<Problem> for BulletError {
    fn from(problem: Problem) -> Self {
        let message = problem.message();
        if let Some(mistake) = problem.mistake() {
            let help = mistake.help.as_deref().unwrap_or("Please correct the query at this line and column");
            return Self::new(StatusCode::BAD_REQUEST, format!("{}:{}: {message}", mistake.line, mistake.column), help);
        }
        let error = match problem.status {
            StatusCode::TOO_MANY_REQUESTS => "Too many concurrent queries in the system",
            StatusCode::SERVICE_UNAVAILABLE => "Service temporarily unavailable",
            _ => return Self::new(StatusCode::INTERNAL_SERVER_ERROR, message, TRY_LATER),
        };
        Self { cause: Some(message.to_owned()), ..Self::new(problem.status, error, TRY_LATER) }
    }
}

/// The shape that the async routes use.
impl IntoResponse for BulletError {
    fn into_response(self) -> Response {
        (self.status, Json(json!({"errors": [self]}))).into_response()
    }
}
