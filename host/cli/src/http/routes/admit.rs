//! The `admission` decision.

use axum::extract::rejection::PathRejection;
use axum::extract::{Path, State};
use serde::{Deserialize, Serialize};
use weir::admission::{self, AdmissionError};

use crate::http::{ApiError, App, Json, JsonBody, Rejected, blocking};

#[derive(Clone, Copy, Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
enum Kind {
    #[default]
    Kv,
    Log,
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(super) struct Creation {
    /// `database.table`, with the partition if there is one.
    name: String,
    kind: Kind,
    /// A `kv` table needs it.
    buckets: Option<u64>,
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(super) struct Election {
    candidates: Vec<ServerId>,
    #[serde(default)]
    kind: Kind,
}

/// Fluss's ids are numbers.
#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(untagged, expecting = "a server id is a string or a whole number")]
enum ServerId {
    Text(String),
    Number(i64),
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(tag = "verdict", rename_all = "lowercase")]
pub(super) enum AdmissionVerdict {
    Allow {
        /// Whether its buckets now count against the capacity.
        counted: bool,
    },
    Reject(Rejected),
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(super) struct Released {
    /// Whether there was such a reservation.
    released: bool,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub(super) struct Leaders {
    eligible: Vec<String>,
    refused: Vec<RefusedLeader>,
    /// Whether ZooKeeper is out of reach.
    stale: bool,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
struct RefusedLeader {
    id: String,
    /// Always `reject`.
    verdict: &'static str,
    #[serde(flatten)]
    why: Rejected,
}

pub(super) async fn admit(
    State(app): State<App>,
    JsonBody(Creation { name, kind, buckets }): JsonBody<Creation>,
) -> Result<Json<AdmissionVerdict>, ApiError> {
    let buckets = match (kind, buckets) {
        (Kind::Kv, None) => return Err(ApiError::bad_request("a `kv` table needs `buckets`")),
        (_, buckets) => buckets.unwrap_or(0),
    };
    let verdict = app.host.admission().admit(&name, kind.into(), buckets).await?;
    let counted = matches!(verdict, admission::Verdict::Allow { counted: true, .. });
    Ok(Json(match verdict.rejection() {
        None => AdmissionVerdict::Allow { counted },
        Some(rejection) => AdmissionVerdict::Reject(rejection.into()),
    }))
}

pub(super) async fn release(
    State(app): State<App>,
    name: Result<Path<String>, PathRejection>,
) -> Result<Json<Released>, ApiError> {
    let Path(name) = name.map_err(|_| ApiError::bad_request("the name is not UTF-8"))?;
    let released = app.host.admission().release(&name).await?;
    Ok(Json(Released { released }))
}

pub(super) async fn leaders(
    State(app): State<App>,
    JsonBody(Election { candidates, kind }): JsonBody<Election>,
) -> Result<Json<Leaders>, ApiError> {
    let ids: Vec<String> = candidates.into_iter().map(Into::into).collect();
    let admission = app.host.admission();
    let leaders = blocking(move || admission.leaders(kind.into(), &ids)).await??;
    let refused = leaders.refused.into_iter();
    let refused =
        refused.map(|(id, why)| RefusedLeader { id, verdict: "reject", why: (&why).into() });
    let refused = refused.collect();
    Ok(Json(Leaders { eligible: leaders.eligible, refused, stale: leaders.stale }))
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
