//! Snapshot retention, on real ZooKeeper with its default limits.

mod fluss;
mod holds;
mod http;
mod keeper;
mod lake;
mod races;
mod relay;
mod restore;
mod runbook;
mod scan;
mod stores;
mod trim;

use serde_json::Value;

use self::fluss::{Fluss, ROOT, TABLE};
use crate::support::{Weir, incident};

/// A host that watches the tables through `address`. It is not running yet.
fn observer(address: &str) -> Weir {
    Weir::new().args(["--zookeeper", address]).set("zookeeper.path.root", ROOT)
}

/// A host that would trim. It is not running yet.
fn keeper(fluss: &Fluss, address: &str) -> Weir {
    observer(address)
        .config("weir.retention.mode: enforce")
        .set("weir.retention.archive-dir", fluss.archive_dir().display())
}

/// The status of the incident's table, or null.
fn table(status: &Value) -> &Value {
    let mut tables = status["retention"]["tables"].as_array().into_iter().flatten();
    tables.find(|table| table["id"] == TABLE).unwrap_or(&Value::Null)
}

/// The kills of a full soak, if this is one: 100, unless `WEIR_SOAK` is a count above 1.
fn soak() -> Option<usize> {
    let asked = std::env::var("WEIR_SOAK").ok()?;
    Some(asked.parse().ok().filter(|&kills| kills > 1).unwrap_or(100))
}

#[track_caller]
fn wait_for_lead(weir: &Weir) {
    weir.wait_for_status("the election", |status| status["retention"]["role"] == "leader");
}
