//! `/metrics`, and what is measured of each request.

use std::time::{Duration, Instant};

use axum::Extension;
use axum::extract::{MatchedPath, Request};
use axum::http::header::CONTENT_TYPE;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use metrics_exporter_prometheus::{BuildError, PrometheusBuilder, PrometheusHandle};

const SECONDS: [f64; 14] = [0.001, 0.0025, 0.005, 0.01, 0.02, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0];

/// Samples are kept one by one until they are put into buckets, which must not wait for a scrape.
const UPKEEP: Duration = Duration::from_secs(1);

/// All that the process records through the `metrics` facade.
#[derive(Clone)]
pub(crate) struct Metrics(PrometheusHandle);

impl Metrics {
    /// Becomes the process's recorder. Call it before anything is recorded.
    pub(crate) fn install() -> Result<Self, BuildError> {
        let handle = PrometheusBuilder::new().set_buckets(&SECONDS)?.install_recorder()?;
        let kept = handle.clone();
        tokio::spawn(async move {
            loop {
                tokio::time::sleep(UPKEEP).await;
                kept.run_upkeep();
            }
        });
        Ok(Self(handle))
    }
}

/// Metrics, for Prometheus
#[utoipa::path(get, path = "/metrics", operation_id = "metrics", responses(
    (status = OK, description = "In Prometheus's text format", body = String),
))]
pub(super) async fn render(Extension(metrics): Extension<Metrics>) -> impl IntoResponse {
    ([(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], metrics.0.render())
}

/// Labels hold the route's pattern, and nothing that a client chose.
pub(super) async fn measure(request: Request, next: Next) -> Response {
    let route = request.extensions().get().map_or("none", MatchedPath::as_str).to_owned();
    let started = Instant::now();
    let response = next.run(request).await;
    let status = response.status().as_str().to_owned();
    tracing::debug!(route, status, elapsed = ?started.elapsed(), "answered a request");
    metrics::histogram!("querier_http_request_seconds", "route" => route, "status" => status).record(started.elapsed());
    response
}
