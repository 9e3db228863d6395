//! The routes that need no token.

use axum::Json;
use axum::extract::State;
use axum::response::IntoResponse;
use http::StatusCode;
use http::header::CONTENT_TYPE;
use serde_json::{Value, json};

use super::{Reply, Shared};
use crate::server::error::ApiError;

/// Other work waits far longer for a database that is down.
const PATIENCE: std::time::Duration = std::time::Duration::from_secs(2);

/// Says whether the server takes work.
#[utoipa::path(get, path = "/healthz", security(()), responses(
    (status = 200, description = "It does.", body = Value),
    (status = 503, description = "It is shutting down, or its store fails.", body = ApiError),
))]
pub(super) async fn health(State(app): Shared) -> Reply<Value> {
    if app.draining.is_cancelled() {
        return Err(ApiError::draining());
    }
    // The cause would name a path to someone who has no token.
    let Ok(Ok(())) = tokio::time::timeout(PATIENCE, app.store().ping()).await else {
        return Err(ApiError::new(StatusCode::SERVICE_UNAVAILABLE, "the store cannot be read"));
    };
    Ok(Json(json!({"status": "ok"})))
}

/// Totals for Prometheus.
#[utoipa::path(get, path = "/metrics", security(()), responses(
    (status = 200, description = "OpenMetrics text.", body = String, content_type = "application/openmetrics-text"),
))]
pub(super) async fn metrics(State(app): Shared) -> impl IntoResponse {
    let mut text = String::new();
    _ = prometheus_client::encoding::text::encode(&mut text, &app.hub.metrics.registry);
    ([(CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], text)
}
