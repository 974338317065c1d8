//! The `admission` decision.

use axum::extract::rejection::PathRejection;
use axum::extract::{Path, State};
use serde::Deserialize;
use serde_json::{Value, json};
use weir::Rejection;
use weir::admission::{self, AdmissionError};

use crate::http::{ApiError, App, Json, JsonBody, Verdict, blocking};

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    #[default]
    Kv,
    Log,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Creation {
    name: String,
    kind: Kind,
    buckets: Option<u64>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Election {
    candidates: Vec<ServerId>,
    #[serde(default)]
    kind: Kind,
}

/// Fluss's ids are numbers.
#[derive(Deserialize)]
#[serde(untagged, expecting = "a server id is a string or a whole number")]
enum ServerId {
    Text(String),
    Number(i64),
}

pub(super) async fn admit(
    State(app): State<App>,
    JsonBody(Creation { name, kind, buckets }): JsonBody<Creation>,
) -> Result<Verdict<Option<Value>>, ApiError> {
    let buckets = match (kind, buckets) {
        (Kind::Kv, None) => return Err(ApiError::bad_request("a `kv` table needs `buckets`")),
        (_, buckets) => buckets.unwrap_or(0),
    };
    let verdict = app.host.admission().admit(&name, kind.into(), buckets).await?;
    let counted = matches!(verdict, admission::Verdict::Allow { counted: true, .. });
    Ok(match verdict.rejection() {
        None => Verdict::allow().with(Some(json!({ "counted": counted }))),
        Some(rejection) => reject(rejection).with(None),
    })
}

pub(super) async fn release(
    State(app): State<App>,
    name: Result<Path<String>, PathRejection>,
) -> Result<Json<Value>, ApiError> {
    let Path(name) = name.map_err(|_| ApiError::bad_request("the name is not UTF-8"))?;
    let released = app.host.admission().release(&name).await?;
    Ok(Json(json!({ "released": released })))
}

pub(super) async fn leaders(
    State(app): State<App>,
    JsonBody(Election { candidates, kind }): JsonBody<Election>,
) -> Result<Json<Value>, ApiError> {
    let ids: Vec<String> = candidates.into_iter().map(Into::into).collect();
    let admission = app.host.admission();
    let leaders = blocking(move || admission.leaders(kind.into(), &ids)).await??;
    let refused = leaders.refused.iter().map(|(id, why)| reject(why).with(json!({ "id": id })));
    let refused: Vec<_> = refused.collect();
    Ok(Json(json!({ "eligible": leaders.eligible, "refused": refused, "stale": leaders.stale })))
}

fn reject(rejection: &Rejection) -> Verdict {
    Verdict::reject(rejection.error(), rejection.message())
}

impl From<Kind> for admission::Kind {
    fn from(kind: Kind) -> Self {
        match kind {
            Kind::Kv => Self::Kv,
            Kind::Log => Self::Log,
        }
    }
}

impl From<ServerId> for String {
    fn from(id: ServerId) -> Self {
        match id {
            ServerId::Text(text) => text,
            ServerId::Number(number) => number.to_string(),
        }
    }
}

impl From<AdmissionError> for ApiError {
    fn from(error: AdmissionError) -> Self {
        match error {
            AdmissionError::Conflict { .. } => Self::conflict(error),
            AdmissionError::Unavailable(_) => Self::unavailable(error),
            _ => Self::bad_request(error),
        }
    }
}
