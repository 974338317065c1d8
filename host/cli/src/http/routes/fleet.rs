//! All hosts side by side.

use axum::extract::State;
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};
use weir::Host;
use weir_fleet::report::HostReport;

use crate::http::{ApiError, App, Json, JsonBody};

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(super) struct Forget {
    name: String,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(super) struct Forgotten {
    /// Whether a missing host had that name.
    forgotten: bool,
}

pub(super) async fn view(State(app): State<App>) -> Result<Response, ApiError> {
    Ok(Json(&*app.fleet().await?).into_response())
}

pub(super) async fn own_report(State(app): State<App>) -> Result<Json<HostReport>, ApiError> {
    app.in_turn(Host::fleet_report).await.map(Json)
}

pub(super) async fn forget(
    State(app): State<App>,
    JsonBody(Forget { name }): JsonBody<Forget>,
) -> Result<Json<Forgotten>, ApiError> {
    let count_before = app.fleet().await?.hosts.len();
    if app.host.is_clustered() {
        app.host.forget_host(name).await.map_err(ApiError::unavailable)?;
    } else {
        app.peers.forget(&name).await;
    }
    Ok(Json(Forgotten { forgotten: app.fleet().await?.hosts.len() < count_before }))
}
