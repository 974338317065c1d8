//! Rollout. Only the owner's socket and the token reach these routes.

use axum::Extension;
use axum::extract::{Path, State};
use axum::routing::{MethodRouter, post};
use weir::Host;
use weir::policy::{DecisionKind, RolloutError};
use weir::status::PolicyStatus;

use super::changes::{ReasonBody, reason_in};
use crate::http::origin::Origin;
use crate::http::{ApiError, App, Json, blocking};

type Reply = Result<Json<PolicyStatus>, ApiError>;

/// The route of a step that needs only the decision.
pub(super) fn route(
    step: fn(&Host, DecisionKind) -> Result<PolicyStatus, RolloutError>,
) -> MethodRouter<App> {
    post(async move |State(app), Extension(origin), Path(decision): Path<String>, body| {
        operate(&app, origin, &decision, &body, step).await
    })
}

pub(super) async fn roll_back_to(
    State(app): State<App>,
    Extension(origin): Extension<Origin>,
    Path((decision, module)): Path<(String, String)>,
    body: ReasonBody,
) -> Reply {
    let step = move |host: &Host, decision| host.roll_back_to(decision, &module);
    operate(&app, origin, &decision, &body, step).await
}

async fn operate(
    app: &App,
    origin: Origin,
    decision: &str,
    body: &ReasonBody,
    step: impl FnOnce(&Host, DecisionKind) -> Result<PolicyStatus, RolloutError> + Send + 'static,
) -> Reply {
    let decision = decision.parse().map_err(ApiError::not_found)?;
    let host = origin.host(app, reason_in(body)).await?;
    blocking(move || step(&host, decision)).await?.map(Json).map_err(ApiError::conflict)
}
