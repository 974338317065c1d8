//! The `write` decision.

use axum::extract::State;
use axum::http::header::RETRY_AFTER;
use axum::http::{StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};
use weir::write::{Verdict, WriteGate};

use crate::http::{ApiError, App, Json, JsonBody, Rejected};

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(super) struct Request {
    /// `client`, `replication` or a configured class.
    class: String,
    /// The size of the write, for the count of refused bytes.
    #[serde(default)]
    bytes: u64,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(tag = "verdict", rename_all = "lowercase")]
pub(super) enum WriteVerdict {
    Allow,
    Throttle { bytes_per_second: u64 },
    Reject(Rejected),
}

pub(super) async fn ask(
    State(app): State<App>,
    JsonBody(Request { class, bytes }): JsonBody<Request>,
) -> Result<Json<WriteVerdict>, ApiError> {
    let gate = app.host.write_gate(&class).map_err(ApiError::bad_request)?;
    Ok(Json(check(&gate, bytes)))
}

/// The same verdict as a status code, which is all that a proxy looks at.
pub(super) async fn gate(State(app): State<App>, uri: Uri) -> Result<Response, ApiError> {
    let class = match uri.query() {
        None | Some("") => "client",
        Some(query) => query.strip_prefix("class=").ok_or_else(|| {
            ApiError::bad_request("the only query that this route takes is `class=NAME`")
        })?,
    };
    let gate = app.host.write_gate(class).map_err(ApiError::bad_request)?;
    Ok(match check(&gate, 0) {
        refused @ WriteVerdict::Reject(_) => {
            (StatusCode::SERVICE_UNAVAILABLE, [(RETRY_AFTER, "1")], Json(refused)).into_response()
        }
        verdict => Json(verdict).into_response(),
    })
}

fn check(gate: &WriteGate, bytes: u64) -> WriteVerdict {
    loop {
        match gate.check() {
            Verdict::Allow => return WriteVerdict::Allow,
            Verdict::Throttle { bytes_per_second } => {
                return WriteVerdict::Throttle { bytes_per_second };
            }
            Verdict::Reject => {
                // No rejection means that the disk has just unlocked, so check again.
                if let Some(rejection) = gate.rejection_of(bytes) {
                    return WriteVerdict::Reject((&rejection).into());
                }
            }
        }
    }
}
