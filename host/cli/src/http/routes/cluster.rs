//! Recovery after ZooKeeper has lost data. Only the owner's socket and the token reach this route.

use axum::extract::State;
use serde::{Deserialize, Serialize};
use weir::settings::{Recovered, Recovery};

use crate::http::{ApiError, App, Json, JsonBody};

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(super) struct Request {
    action: Recovery,
}

// `weir cluster` reads it too.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct RecoveryReply {
    /// Null if no loss is known.
    pub(crate) recovered: Option<Recovered>,
}

pub(super) async fn recover(
    State(app): State<App>,
    JsonBody(Request { action }): JsonBody<Request>,
) -> Result<Json<RecoveryReply>, ApiError> {
    let recovered = app.host.recover_cluster(action).await.map_err(ApiError::unavailable)?;
    Ok(Json(RecoveryReply { recovered }))
}
