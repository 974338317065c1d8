//! Rollout. Only the owner's socket and the token reach these routes.

use axum::extract::{Path, State};
use weir::Host;
use weir::policy::{DecisionKind, RolloutError};
use weir::status::PolicyStatus;

use crate::http::{ApiError, App, Json, blocking};

type Step = fn(&Host, DecisionKind) -> Result<PolicyStatus, RolloutError>;
type Reply = Result<Json<PolicyStatus>, ApiError>;

pub(super) async fn promote(State(app): State<App>, Path(decision): Path<String>) -> Reply {
    roll_out(app, &decision, Host::promote).await
}

pub(super) async fn roll_back(State(app): State<App>, Path(decision): Path<String>) -> Reply {
    roll_out(app, &decision, Host::roll_back).await
}

async fn roll_out(app: App, decision: &str, step: Step) -> Reply {
    let decision = decision.parse().map_err(ApiError::not_found)?;
    blocking(move || step(&app.host, decision)).await?.map(Json).map_err(ApiError::conflict)
}
