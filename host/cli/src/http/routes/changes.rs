//! The audit log. Only the owner's socket and the token reach this route.

use axum::extract::State;
use serde::{Deserialize, Serialize};
use weir::audit::AuditEntry;

use crate::http::{ApiError, App, Json, JsonBody};

/// The reply, which `weir history` reads too.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(crate) struct Changes {
    /// The latest first.
    pub(crate) entries: Vec<AuditEntry>,
}

/// The body of a request that needs none. Released hosts ignored it, so any other is no error.
pub(super) type ReasonBody = Result<JsonBody<Reason>, ApiError>;

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(super) struct Reason {
    reason: Option<String>,
}

pub(super) fn reason_in(body: &ReasonBody) -> Option<&str> {
    body.as_ref().ok()?.0.reason.as_deref()
}

pub(super) async fn list(State(app): State<App>) -> Json<Changes> {
    Json(Changes { entries: app.host.changes() })
}
