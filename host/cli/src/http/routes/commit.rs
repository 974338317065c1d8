//! The `metadata` decision.

use std::fmt;
use std::num::NonZeroU64;

use axum::extract::State;
use serde::de::{self, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use weir::metadata::{self, Commit, Item};

use crate::http::{ApiError, App, Json, JsonBody, Rejected, blocking};

/// Room for the most runs that a commit may have, written out with spaces.
const MAX_BODY: usize = 8 << 20;
/// With more runs than this, a decision would hold up the other callers of its thread.
const QUICK_RUNS: usize = 1000;
const MAX_RUNS: usize = Commit::MAX_RUNS;

#[derive(Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(super) struct Request {
    /// `kraft`, or any name that has a limit in the settings.
    target: String,
    /// For messages, and for following growth.
    #[serde(default)]
    name: String,
    /// Splitting what must not be split loses data, so a caller has to ask for it.
    #[serde(default = "yes")]
    atomic: bool,
    #[serde(deserialize_with = "bounded_runs")]
    items: Vec<Run>,
    /// Whether the items' bytes include Kafka's framing. If not, Weir adds it for `kraft`.
    #[serde(default)]
    framed: bool,
    /// The server's own limit. Only a lower setting wins over it.
    max_records: Option<NonZeroU64>,
    /// The same for bytes.
    max_bytes: Option<NonZeroU64>,
}

/// So many equal items. An item is never cut.
#[derive(Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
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
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(super) struct ZnodeWrite {
    /// Relative to Fluss's root.
    path: String,
    /// The size of the znode's data.
    bytes: u64,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(tag = "verdict", rename_all = "lowercase")]
pub(super) enum CommitVerdict {
    Allow,
    Warn {
        message: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        seconds_to_limit: Option<f64>,
    },
    Split {
        /// The number of items in each batch, in order.
        batches: Vec<u64>,
    },
    Reject(Rejected),
}

pub(super) async fn commit(
    State(app): State<App>,
    JsonBody(request): JsonBody<Request, MAX_BODY>,
) -> Result<Json<CommitVerdict>, ApiError> {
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
) -> Result<Json<CommitVerdict>, ApiError> {
    app.host.metadata().check_znode(&path, bytes).map(reply).map_err(ApiError::bad_request)
}

fn reply(verdict: metadata::Verdict) -> Json<CommitVerdict> {
    Json(match verdict {
        metadata::Verdict::Allow => CommitVerdict::Allow,
        metadata::Verdict::Warn(warning) => CommitVerdict::Warn {
            message: warning.to_string(),
            seconds_to_limit: warning.time_to_limit().map(|time| time.as_secs_f64()),
        },
        metadata::Verdict::Split(batches) => CommitVerdict::Split { batches },
        metadata::Verdict::Reject(why) => CommitVerdict::Reject((&why).into()),
    })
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
