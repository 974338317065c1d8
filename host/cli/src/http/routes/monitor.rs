//! What monitoring needs, which is all that `weir.monitor.listen` serves.

use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;

use crate::http::{ApiError, App};
use crate::metrics;

pub(super) async fn scrape(State(app): State<App>) -> Result<impl IntoResponse, ApiError> {
    let text = app.report(metrics::render).await?;
    Ok(([(CONTENT_TYPE, metrics::CONTENT_TYPE)], text.map_err(ApiError::internal)?))
}

/// Nothing listens before the first sample, so it is enough that every part runs and reports.
///
/// A lock or a lost ZooKeeper leaves the host ready. An unready sidecar takes its server out of
/// service, and that would stop replication.
pub(super) async fn ready(State(app): State<App>) -> Result<&'static str, ApiError> {
    let failures = app.report(|status| status.failures).await?;
    if failures.is_empty() {
        Ok("ready\n")
    } else {
        Err(ApiError::unavailable(failures.join("; ")))
    }
}
