//! The `retention` decision.

use axum::extract::State;
use serde::{Deserialize, Serialize};
use weir::retention::{Snapshot, SnapshotList};

use crate::http::{ApiError, App, Json, JsonBody, blocking};

#[derive(Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(super) struct Request {
    source: Option<String>,
    name: String,
    budget_bytes: u64,
    #[serde(default)]
    overhead_bytes: u64,
    /// The oldest first.
    entries: Vec<Entry>,
}

#[derive(Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
struct Entry {
    id: i64,
    bytes: u64,
    #[serde(default)]
    readable: bool,
    #[serde(default)]
    pinned: bool,
    unix_ms: Option<u64>,
}

#[derive(Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(super) struct RetentionPlan {
    /// `keep` or `trim`.
    verdict: &'static str,
    /// The policy's reason.
    message: String,
    /// Positions in the list. The caller archives and drops them.
    drop: Vec<usize>,
    /// Positions that no policy may drop.
    protected: Vec<usize>,
    bytes_after: u64,
    /// Whether no policy could answer.
    fault: bool,
}

pub(super) async fn retain(
    State(app): State<App>,
    JsonBody(request): JsonBody<Request, { 8 << 20 }>,
) -> Result<Json<RetentionPlan>, ApiError> {
    let source = request.source.unwrap_or_else(|| "http".to_owned());
    let mut list = SnapshotList::new(source, request.name, request.budget_bytes)
        .overhead_bytes(request.overhead_bytes);
    list.extend(request.entries.into_iter().map(|entry| {
        let Entry { id, bytes, readable, pinned, unix_ms } = entry;
        Snapshot::new(id, bytes).readable(readable).pinned(pinned).unix_ms(unix_ms)
    }));
    let plan = blocking(move || app.host.retention().plan(&list)).await?;
    let plan = plan.map_err(ApiError::bad_request)?;

    Ok(Json(RetentionPlan {
        verdict: if plan.dropped().is_empty() { "keep" } else { "trim" },
        message: plan.reason().to_owned(),
        drop: plan.dropped().to_vec(),
        protected: plan.protected().to_vec(),
        bytes_after: plan.bytes_after(),
        fault: plan.is_fault(),
    }))
}
