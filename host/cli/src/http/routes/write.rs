//! The `write` decision.

use axum::extract::State;
use axum::http::header::RETRY_AFTER;
use axum::http::{StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};
use weir::write::{self, WriteGate};

use crate::http::{ApiError, App, JsonBody, Verdict};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Request {
    class: String,
}

#[derive(Serialize)]
struct Pace {
    bytes_per_second: u64,
}

pub(super) async fn ask(
    State(app): State<App>,
    JsonBody(Request { class }): JsonBody<Request>,
) -> Result<Response, ApiError> {
    let gate = app.host.write_gate(&class).map_err(ApiError::bad_request)?;
    Ok(check(&gate).into_response())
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
    let refuse = |verdict| (StatusCode::SERVICE_UNAVAILABLE, [(RETRY_AFTER, "1")], verdict);
    Ok(check(&gate).map_err(refuse).into_response())
}

/// The error is the rejection.
fn check(gate: &WriteGate) -> Result<Verdict<Option<Pace>>, Verdict> {
    loop {
        match gate.check() {
            write::Verdict::Allow => return Ok(Verdict::allow().with(None)),
            write::Verdict::Throttle { bytes_per_second } => {
                return Ok(Verdict::named("throttle").with(Some(Pace { bytes_per_second })));
            }
            write::Verdict::Reject => {
                // No rejection means that the disk has just unlocked, so check again.
                if let Some(rejection) = gate.rejection() {
                    return Err(Verdict::reject(rejection.error(), rejection));
                }
            }
        }
    }
}
