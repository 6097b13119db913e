//! `/v1/streams`.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, State};
use querier_sql::quoted;

use super::shapes::{FieldRow, Row, StreamRow};
use crate::server::{Node, Problem};

/// List the streams
#[utoipa::path(get, path = "/v1/streams", operation_id = "list_streams", responses(
    (status = OK, description = "The rows of SHOW STREAMS", body = Vec<StreamRow>),
    (status = SERVICE_UNAVAILABLE, description = "There is no backend, or no broker", body = Problem),
))]
pub(super) async fn list(State(node): State<Arc<Node>>) -> Result<Json<Vec<Row>>, Problem> {
    node.rows("SHOW STREAMS").await.map(Json)
}

/// List the fields that a stream's records have had
#[utoipa::path(get, path = "/v1/streams/{name}/fields", operation_id = "list_fields", params(("name" = String, Path)),
    responses(
        (status = OK, description = "The rows of DESCRIBE", body = Vec<FieldRow>),
        (status = NOT_FOUND, description = "There is no such stream", body = Problem),
    ),
)]
pub(super) async fn fields(State(node): State<Arc<Node>>, Path(name): Path<String>) -> Result<Json<Vec<Row>>, Problem> {
    node.rows(&format!("DESCRIBE {}", quoted(&name, '"'))).await.map(Json)
}
