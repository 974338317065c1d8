//! What the host knows, for the page, `weir status` and any other program.

use axum::extract::State;
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use tokio::time::Instant;

use crate::http::history::Series;
use crate::http::{ApiError, App, Json};

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(super) struct History {
    /// A point every 10 s, for up to 32 things.
    series: Vec<Series>,
}

pub(super) async fn status(State(app): State<App>) -> Result<Response, ApiError> {
    app.report(|status| Json(status).into_response()).await
}

pub(super) async fn history(State(app): State<App>) -> Json<History> {
    Json(History { series: app.history.lock().series(Instant::now()) })
}
