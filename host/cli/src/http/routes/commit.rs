//! The `metadata` decision.

use std::fmt;
use std::num::NonZeroU64;

use axum::extract::State;
use axum::response::{IntoResponse, Response};
use serde::de::{self, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::json;
use weir::metadata::{self, Commit, Item};

use crate::http::{ApiError, App, JsonBody, Verdict, blocking};

/// Room for the most runs that a commit may have, written out with spaces.
const MAX_BODY: usize = 8 << 20;
/// With more runs than this, a decision would hold up the other callers of its thread.
const QUICK_RUNS: usize = 1000;
const MAX_RUNS: usize = Commit::MAX_RUNS;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Request {
    target: String,
    #[serde(default)]
    name: String,
    /// Splitting what must not be split loses data, so a caller has to ask for it.
    #[serde(default = "yes")]
    atomic: bool,
    #[serde(deserialize_with = "bounded_runs")]
    items: Vec<Run>,
    #[serde(default)]
    framed: bool,
    max_records: Option<NonZeroU64>,
    max_bytes: Option<NonZeroU64>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Run {
    #[serde(default = "one")]
    records: u64,
    #[serde(default)]
    bytes: u64,
    #[serde(default = "one")]
    count: u64,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ZnodeWrite {
    /// Relative to Fluss's root.
    path: String,
    /// The size of the znode's data.
    bytes: u64,
}

pub(super) async fn commit(
    State(app): State<App>,
    JsonBody(request): JsonBody<Request, MAX_BODY>,
) -> Result<Response, ApiError> {
    let Request { target, name, atomic, items, framed, max_records, max_bytes } = request;
    let is_quick = items.len() <= QUICK_RUNS;
    let items = items.into_iter().map(|run| Item::new(run.records, run.bytes).times(run.count));
    let commit =
        if atomic { Commit::atomic(target, items) } else { Commit::splittable(target, items) };
    let commit = commit.named(name).within(max_records.map(u64::from), max_bytes.map(u64::from));
    let commit = if framed { commit.framed() } else { commit };
    let check = move || app.host.metadata().check(&commit);
    let verdict = if is_quick { check() } else { blocking(check).await? };
    verdict.map(reply).map_err(ApiError::bad_request)
}

pub(super) async fn znode(
    State(app): State<App>,
    JsonBody(ZnodeWrite { path, bytes }): JsonBody<ZnodeWrite>,
) -> Result<Response, ApiError> {
    app.host.metadata().check_znode(&path, bytes).map(reply).map_err(ApiError::bad_request)
}

fn reply(verdict: metadata::Verdict) -> Response {
    match verdict {
        metadata::Verdict::Allow => Verdict::allow().into_response(),
        metadata::Verdict::Warn(warning) => {
            let time = warning.time_to_limit();
            let forecast = time.map(|time| json!({ "seconds_to_limit": time.as_secs_f64() }));
            Verdict::named("warn").message(warning).with(forecast).into_response()
        }
        metadata::Verdict::Split(batches) => {
            Verdict::named("split").with(json!({ "batches": batches })).into_response()
        }
        metadata::Verdict::Reject(why) => Verdict::reject(why.error(), why).into_response(),
    }
}

/// Stops at the first run too many: a body of `{},` would take ten times its size in memory.
fn bounded_runs<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Run>, D::Error> {
    struct Runs;

    impl<'de> Visitor<'de> for Runs {
        type Value = Vec<Run>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a list of items")
        }

        fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Vec<Run>, A::Error> {
            let mut runs = Vec::new();
            while let Some(run) = list.next_element()? {
                if runs.len() == MAX_RUNS {
                    let excess = format!(
                        "it has more than {MAX_RUNS} runs: combine equal items into one with a \
                         `count`"
                    );
                    return Err(de::Error::custom(excess));
                }
                runs.push(run);
            }
            Ok(runs)
        }
    }

    deserializer.deserialize_seq(Runs)
}

fn yes() -> bool {
    true
}

fn one() -> u64 {
    1
}
