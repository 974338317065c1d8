//! All hosts side by side.

use axum::extract::State;
use axum::response::{IntoResponse, Response};
use serde::Deserialize;
use serde_json::{Value, json};
use weir::Host;
use weir_fleet::report::HostReport;

use crate::http::{ApiError, App, Json, JsonBody};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Forget {
    name: String,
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
) -> Result<Json<Value>, ApiError> {
    let count_before = app.fleet().await?.hosts.len();
    if app.host.is_clustered() {
        app.host.forget_host(name).await.map_err(ApiError::unavailable)?;
    } else {
        app.peers.forget(&name).await;
    }
    Ok(Json(json!({ "forgotten": app.fleet().await?.hosts.len() < count_before })))
}
