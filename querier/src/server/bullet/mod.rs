//! Bullet's web API, as a translation onto the [`Node`].
//!
//! A `question` is a request's BQL, checked. Its `results` are cut as Bullet would cut them, and each is written with
//! Bullet's `metadata`. Those of an async query go to the `responders`.

mod columns;
mod errors;
mod metadata;
mod queries;
mod question;
mod responders;
mod results;
mod schema;

use std::sync::Arc;

use axum::Router;
use axum::routing::{delete, get, patch, post};

pub(crate) use self::responders::Responders;
pub(crate) use self::schema::Schema;
use super::Node;
use crate::Settings;

/// What the routes share.
pub(crate) struct Bullet {
    pub(crate) node: Arc<Node>,
    /// What BQL is checked under.
    pub(crate) settings: Settings,
    /// The bytes of rows that may be gathered into one result.
    pub(crate) largest_result: usize,
    pub(crate) responders: Responders,
    pub(crate) schema: Schema,
}

pub(super) fn routes<S>(bullet: Bullet) -> Router<S> {
    Router::new()
        .route("/api/bullet/queries/validate-query", post(queries::validate))
        .route("/api/bullet/queries/http-query", post(queries::http))
        .route("/api/bullet/queries/sse-query", post(queries::sse))
        .route("/api/bullet/queries/async-query", post(queries::submit))
        .route("/api/bullet/queries/async-query/{id}", delete(queries::kill))
        .route("/api/bullet/admin/replay", patch(queries::replay))
        .route("/api/bullet/columns", get(columns::list))
        .with_state(Arc::new(bullet))
}
