//! The routes, and their OpenAPI description.

mod console;
mod metrics;
mod queries;
mod records;
mod shapes;
mod streams;

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use axum::middleware::{Next, from_fn};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Extension, Json, Router};
use pubsub_connect::ErrorKind;
use utoipa::OpenApi;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

pub(crate) use self::metrics::Metrics;
pub(crate) use records::Parameters;

use super::bullet::{self, Bullet};
use super::{Node, Problem};

/// What needs no token.
pub(crate) fn public_paths() -> impl Iterator<Item = &'static str> {
    console::paths().chain(["/healthz", "/readyz"])
}

#[derive(OpenApi)]
#[openapi(
    info(title = "querier", description = "Post records, ask questions in SQL, and watch the answers."),
    security((), ("token" = []))
)]
struct Api;

/// The routes of a node that takes requests.
pub(crate) fn api(node: Arc<Node>, bullet: Bullet, metrics: Metrics, parameters: Parameters) -> Router {
    let (router, mut description) = OpenApiRouter::with_openapi(Api::openapi())
        .routes(routes!(queries::submit, queries::list))
        .routes(routes!(queries::inspect, queries::kill))
        .routes(routes!(records::post))
        .routes(routes!(streams::list))
        .routes(routes!(streams::fields))
        .routes(routes!(health))
        .routes(routes!(readiness))
        .routes(routes!(metrics::render))
        .split_for_parts();
    parameters.describe(&mut description);
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    description.components.get_or_insert_default().add_security_scheme("token", bearer);
    let router = router
        .merge(bullet::routes(bullet))
        .route("/openapi.json", get(Json(description)))
        .merge(console::routes())
        .fallback(async || Problem::not_found("there is no such route; /openapi.json lists them"));
    finish(router.layer(Extension(parameters)).with_state(node), metrics)
}

/// The routes of a node that is only a backend.
pub(crate) fn probes_alone(metrics: Metrics) -> Router {
    let router = Router::new()
        .route("/healthz", get(health))
        .route("/readyz", get(health))
        .route("/metrics", get(metrics::render))
        .fallback(async || Problem::not_found("this node is only a backend; send requests to an api node"));
    finish(router, metrics)
}

fn finish(router: Router, metrics: Metrics) -> Router {
    router.layer(Extension(metrics)).layer(from_fn(as_problem)).layer(from_fn(metrics::measure))
}

/// Whether the process is alive
#[utoipa::path(get, path = "/healthz", security(()), responses((status = OK, description = "It is", body = String)))]
async fn health() -> &'static str {
    "ok\n"
}

/// Whether a backend answers through the PubSub
#[utoipa::path(get, path = "/readyz", security(()), responses(
    (status = OK, description = "One does", body = String),
    (status = SERVICE_UNAVAILABLE, description = "None does", body = Problem),
))]
async fn readiness(State(node): State<Arc<Node>>) -> Result<&'static str, Problem> {
    node.probe().await.map(|()| "ok\n")
}

/// Gives axum's own refusals, which are plain text, the shape of all others.
async fn as_problem(request: Request, next: Next) -> Response {
    let method = request.method().clone();
    let response = next.run(request).await;
    let is_json = response.headers().get(CONTENT_TYPE).is_some_and(|kind| kind == "application/json");
    if is_json || !response.status().is_client_error() {
        return response;
    }
    let (mut head, body) = response.into_parts();
    let message = match head.status {
        StatusCode::METHOD_NOT_ALLOWED => format!("this route does not take {method}"),
        _ => String::from_utf8_lossy(&axum::body::to_bytes(body, usize::MAX).await.unwrap_or_default()).into_owned(),
    };
    head.headers.remove(CONTENT_TYPE);
    head.headers.remove(CONTENT_LENGTH);
    (head.headers, Problem::new(head.status, ErrorKind::Invalid, message)).into_response()
}
