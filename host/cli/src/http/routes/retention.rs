//! The `retention` decision.

use axum::extract::State;
use serde::{Deserialize, Serialize};
use weir::retention::{Snapshot, SnapshotList};

use crate::http::{ApiError, App, JsonBody, Verdict, blocking};

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Request {
    source: Option<String>,
    name: String,
    budget_bytes: u64,
    #[serde(default)]
    overhead_bytes: u64,
    entries: Vec<Entry>,
}

#[derive(Debug, Deserialize)]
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
pub(super) struct Reply {
    drop: Vec<usize>,
    protected: Vec<usize>,
    bytes_after: u64,
    fault: bool,
}

pub(super) async fn retain(
    State(app): State<App>,
    JsonBody(request): JsonBody<Request, { 8 << 20 }>,
) -> Result<Verdict<Reply>, ApiError> {
    let source = request.source.unwrap_or_else(|| "http".to_owned());
    let mut list = SnapshotList::new(source, request.name, request.budget_bytes)
        .overhead_bytes(request.overhead_bytes);
    list.extend(request.entries.into_iter().map(|entry| {
        let Entry { id, bytes, readable, pinned, unix_ms } = entry;
        Snapshot::new(id, bytes).readable(readable).pinned(pinned).unix_ms(unix_ms)
    }));
    let plan = blocking(move || app.host.retention().plan(&list)).await?;
    let plan = plan.map_err(ApiError::bad_request)?;

    let verdict = Verdict::named(if plan.dropped().is_empty() { "keep" } else { "trim" });
    Ok(verdict.message(plan.reason()).with(Reply {
        drop: plan.dropped().to_vec(),
        protected: plan.protected().to_vec(),
        bytes_after: plan.bytes_after(),
        fault: plan.is_fault(),
    }))
}
