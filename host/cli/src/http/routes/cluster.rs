//! Recovery after ZooKeeper has lost data. Only the owner's socket and the token reach this route.

use axum::extract::State;
use serde::Deserialize;
use serde_json::{Value, json};
use weir::settings::Recovery;

use crate::http::{ApiError, App, Json, JsonBody};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Request {
    action: Recovery,
}

pub(super) async fn recover(
    State(app): State<App>,
    JsonBody(Request { action }): JsonBody<Request>,
) -> Result<Json<Value>, ApiError> {
    let recovered = app.host.recover_cluster(action).await.map_err(ApiError::unavailable)?;
    Ok(Json(json!({ "recovered": recovered })))
}
