//! `/v1/queries`.

use std::sync::Arc;

use axum::Json;
use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::header::ACCEPT;
use axum::http::{HeaderMap, StatusCode};
use axum::response::Response;
use serde::Deserialize;
use utoipa::ToSchema;

use super::shapes::{Clip, QueryRow, Row};
use crate::server::answer::Framing;
use crate::server::{Node, Problem};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Submission {
    /// Statements that semicolons part. Only the last may be a query.
    sql: String,
}

/// Run SQL
///
/// The answer is a stream of clips: as lines of JSON, or as server-sent events if `Accept` asks for them. It starts with
/// ACKNOWLEDGE and ends with COMPLETE, FAIL or KILL. Hanging up kills a transient query.
#[utoipa::path(post, path = "/v1/queries", operation_id = "submit_query",
    request_body(content((String = "text/plain"), (Submission = "application/json"))),
    responses(
        (status = OK, description = "The clips", content((Clip = "application/x-ndjson"), (Clip = "text/event-stream"))),
        (status = BAD_REQUEST, description = "A mistake, with its line and column", body = Problem),
        (status = TOO_MANY_REQUESTS, description = "The backend is at a limit", body = Problem),
        (status = SERVICE_UNAVAILABLE, description = "There is no backend, or no broker", body = Problem),
    ),
)]
pub(super) async fn submit(State(node): State<Arc<Node>>, headers: HeaderMap, body: Body) -> Result<Response, Problem> {
    let text = node.statement(body).await?;
    // No statement starts with a brace, so this needs no Content-Type, which curl users rarely send.
    let sql = if text.trim_start().starts_with('{') {
        let wrong = |error| Problem::invalid(format_args!("the body is neither SQL nor {{\"sql\": \"…\"}}: {error}"));
        serde_json::from_str::<Submission>(&text).map_err(wrong)?.sql
    } else {
        text
    };
    let mut accepted = headers.get_all(ACCEPT).iter().filter_map(|accept| accept.to_str().ok());
    let wants_events = accepted.any(|accept| accept.to_ascii_lowercase().contains(Framing::Events.content_type()));
    Ok(node.submit(&sql).await?.respond(if wants_events { Framing::Events } else { Framing::Lines }))
}

/// List the running queries
#[utoipa::path(get, path = "/v1/queries", operation_id = "list_queries", responses(
    (status = OK, description = "The rows of SHOW QUERIES", body = Vec<QueryRow>),
    (status = SERVICE_UNAVAILABLE, description = "There is no backend, or no broker", body = Problem),
))]
pub(super) async fn list(State(node): State<Arc<Node>>) -> Result<Json<Vec<Row>>, Problem> {
    node.rows("SHOW QUERIES").await.map(Json)
}

/// Inspect a query
#[utoipa::path(get, path = "/v1/queries/{id}", operation_id = "inspect_query", params(("id" = String, Path)), responses(
    (status = OK, description = "Its row of SHOW QUERIES", body = QueryRow),
    (status = NOT_FOUND, description = "No query with this id is running", body = Problem),
))]
pub(super) async fn inspect(State(node): State<Arc<Node>>, Path(id): Path<String>) -> Result<Json<Row>, Problem> {
    #[derive(Deserialize)]
    struct Named {
        id: String,
    }
    let is_it = |row: &Row| serde_json::from_str::<Named>(row.get()).is_ok_and(|named| named.id == id);
    let row = node.rows("SHOW QUERIES").await?.into_iter().find(is_it);
    row.map(Json).ok_or_else(|| Problem::not_found(format_args!("no query with the id {id:?} is running")))
}

/// Kill a query
///
/// Its reader gets the result so far, with KILL.
#[utoipa::path(delete, path = "/v1/queries/{id}", operation_id = "kill_query", params(("id" = String, Path)), responses(
    (status = NO_CONTENT, description = "It has been killed"),
    (status = NOT_FOUND, description = "No query with this id is running", body = Problem),
))]
pub(super) async fn kill(State(node): State<Arc<Node>>, Path(id): Path<String>) -> Result<StatusCode, Problem> {
    node.kill(&id).await?;
    Ok(StatusCode::NO_CONTENT)
}
