//! The reports of the agents in servers.

use axum::Router;
use axum::extract::State;
use axum::routing::post;
use weir::agents::{AgentReport, AgentSettings};

use crate::http::{App, Json, JsonBody};

pub(super) fn routes() -> Router<App> {
    Router::new().route("/v1/agents", post(report))
}

async fn report(
    State(app): State<App>,
    JsonBody(report): JsonBody<AgentReport>,
) -> Json<AgentSettings> {
    Json(app.host.on_agent_report(report))
}
