//! The reports of the agents in servers.

use axum::Router;
use axum::extract::State;
use axum::routing::post;
use weir::internals::agents::{self, AgentReport, AgentSettings};

use crate::http::{App, Json, JsonBody};

pub(super) fn routes() -> Router<App> {
    Router::new().route("/v1/agents", post(report))
}

async fn report(
    State(app): State<App>,
    JsonBody(report): JsonBody<AgentReport>,
) -> Json<AgentSettings> {
    Json(agents::report(&app.host, report))
}
