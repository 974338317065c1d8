//! The reports of the agents in servers.

use axum::extract::State;
use weir::agents::{AgentReport, AgentSettings};

use crate::http::{App, Json, JsonBody};

pub(super) async fn report(
    State(app): State<App>,
    JsonBody(report): JsonBody<AgentReport>,
) -> Json<AgentSettings> {
    Json(app.host.on_agent_report(report))
}
