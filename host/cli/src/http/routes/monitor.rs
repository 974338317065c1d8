//! What monitoring needs, which is all that `weir.monitor.listen` serves.

use axum::Router;
use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use axum::routing::get;

use crate::http::{ApiError, App};
use crate::metrics;

pub(super) fn routes() -> Router<App> {
    Router::new()
        .route("/metrics", get(scrape))
        // It touches no disk, policy or ZooKeeper: a restart would mend none of them.
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(ready))
}

async fn scrape(State(app): State<App>) -> Result<impl IntoResponse, ApiError> {
    let text = app
        .report(|status| metrics::render(status.metrics()))
        .await?
        .map_err(ApiError::internal)?;
    Ok(([(CONTENT_TYPE, metrics::CONTENT_TYPE)], text))
}

/// Nothing listens before the first sample, so it is enough that every part can report.
///
/// A lock or a lost ZooKeeper leaves the host ready. An unready sidecar takes its server out of
/// service, and that would stop replication.
async fn ready(State(app): State<App>) -> Result<&'static str, ApiError> {
    app.report(|_| "ready\n").await
}
