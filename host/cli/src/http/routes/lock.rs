//! An operator's lock and unlock. Only the owner's socket and the token reach these routes.

use axum::Extension;
use axum::extract::State;
use axum::routing::{MethodRouter, post};
use serde::Deserialize;
use weir::write::{ManualChange, ManualError, ManualKind};
use weir_base::settings::quantity;

use super::changes::{ReasonBody, reason_in};
use crate::http::origin::Origin;
use crate::http::{ApiError, App, Json, JsonBody, blocking};

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(super) struct Request {
    /// How long it lasts, such as `2h`.
    #[serde(rename = "for")]
    time: String,
    reason: Option<String>,
}

type Reply = Result<Json<ManualChange>, ApiError>;

/// `POST` orders it, and `DELETE` ends it.
pub(super) fn routes(kind: ManualKind) -> MethodRouter<App> {
    post(move |State(app), Extension(origin), JsonBody(request): JsonBody<Request>| {
        order(app, origin, kind, request)
    })
    .delete(move |State(app), Extension(origin), body| end(app, origin, kind, body))
}

async fn order(app: App, origin: Origin, kind: ManualKind, request: Request) -> Reply {
    let time = quantity::duration(&request.time).map_err(ApiError::bad_request)?;
    let host = origin.host(&app, None).await?;
    reply(blocking(move || host.override_writes(kind, time, request.reason.as_deref())).await?)
}

async fn end(app: App, origin: Origin, kind: ManualKind, body: ReasonBody) -> Reply {
    let host = origin.host(&app, reason_in(&body)).await?;
    reply(blocking(move || host.end_write_override(kind)).await?)
}

fn reply(change: Result<ManualChange, ManualError>) -> Reply {
    change.map(Json).map_err(|error| match error {
        ManualError::Time | ManualError::Reason => ApiError::bad_request(error),
        _ => ApiError::conflict(error),
    })
}
