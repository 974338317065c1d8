//! An operator's lock and unlock. Only the owner's socket and the token reach these routes.

use axum::extract::State;
use axum::routing::{MethodRouter, post};
use serde::Deserialize;
use weir::write::{ManualChange, ManualError, ManualKind};
use weir_base::settings::quantity;

use crate::http::{ApiError, App, Json, JsonBody, blocking};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Request {
    #[serde(rename = "for")]
    time: String,
    reason: Option<String>,
}

type Reply = Result<Json<ManualChange>, ApiError>;

/// `POST` orders it, and `DELETE` ends it.
pub(super) fn routes(kind: ManualKind) -> MethodRouter<App> {
    post(move |State(app), JsonBody(request): JsonBody<Request>| order(app, kind, request))
        .delete(move |State(app)| end(app, kind))
}

async fn order(app: App, kind: ManualKind, Request { time, reason }: Request) -> Reply {
    let time = quantity::duration(&time).map_err(ApiError::bad_request)?;
    reply(blocking(move || app.host.override_writes(kind, time, reason.as_deref())).await?)
}

async fn end(app: App, kind: ManualKind) -> Reply {
    reply(blocking(move || app.host.end_write_override(kind)).await?)
}

fn reply(change: Result<ManualChange, ManualError>) -> Reply {
    change.map(Json).map_err(|error| match error {
        ManualError::Time | ManualError::Reason => ApiError::bad_request(error),
        _ => ApiError::conflict(error),
    })
}
