//! What the host knows, for the page, `weir status` and any other program.

use axum::extract::State;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};
use tokio::time::Instant;

use crate::http::{ApiError, App, Json};

pub(super) async fn status(State(app): State<App>) -> Result<Response, ApiError> {
    app.report(|status| Json(status).into_response()).await
}

pub(super) async fn history(State(app): State<App>) -> Json<Value> {
    let series = app.history.lock().series(Instant::now());
    Json(json!({ "series": series }))
}
