//! Rollout. Only the owner's socket and the token reach these routes.

use axum::Router;
use axum::extract::{Path, State};
use axum::routing::post;
use weir::Host;
use weir::policy::{DecisionKind, RolloutError};
use weir::status::PolicyStatus;

use crate::http::{ApiError, App, Json, blocking};

pub(super) fn routes() -> Router<App> {
    Router::new()
        .route(
            "/v1/policies/{decision}/promote",
            post(|app, decision| roll(app, decision, Host::promote)),
        )
        .route(
            "/v1/policies/{decision}/rollback",
            post(|app, decision| roll(app, decision, Host::roll_back)),
        )
}

async fn roll(
    State(app): State<App>,
    Path(decision): Path<String>,
    step: fn(&Host, DecisionKind) -> Result<PolicyStatus, RolloutError>,
) -> Result<Json<PolicyStatus>, ApiError> {
    let decision = decision.parse().map_err(ApiError::not_found)?;
    blocking(move || step(&app.host, decision)).await?.map(Json).map_err(ApiError::conflict)
}
