//! Weir's own znodes: their paths and their JSON. `docs/cluster.md` describes them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
pub(super) use weir_zookeeper::znode_format::{SETTINGS, decode, encode};

pub(super) const HOSTS: &str = "hosts";
pub(super) const LEDGER: &str = "ledger";

/// The children of `ledger`. With this many, 100,000 reservations make pages of some 40 KB.
pub(super) const PAGES: usize = 256;

/// `hosts/<session id>`, which is ephemeral.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Registration {
    pub(super) hostname: String,
    pub(super) server_id: Option<String>,
    pub(super) memory_bytes: Option<u64>,
    pub(super) cpu_cores: Option<f64>,
    pub(super) disk_usage_ratio: Option<f64>,
    pub(super) disk_locked: bool,
    /// Whether each class besides `client` is refused.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) class_locks: BTreeMap<String, bool>,
    /// Whether the server whose agent reports to this host stores data. None if no agent has.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) stores_data: Option<bool>,
    /// The last change of `settings` that the host has seen.
    pub(super) settings_zxid: i64,
    /// Why it did not apply that change.
    pub(super) settings_error: Option<String>,
}

impl Registration {
    /// Every host reads each rewrite, so a change of disk usage under 1% is not worth one.
    pub(super) fn is_close_to(&self, other: &Self) -> bool {
        let is_near = match (self.disk_usage_ratio, other.disk_usage_ratio) {
            (Some(a), Some(b)) => (a - b).abs() < 0.01,
            (a, b) => a == b,
        };
        is_near && *self == Self { disk_usage_ratio: self.disk_usage_ratio, ..other.clone() }
    }
}

/// `ledger`. Only its znode's version matters, which every change of a page raises.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct LedgerHead {}

/// `ledger/<two hex digits>`.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct LedgerPage<P> {
    pub(super) reservations: P,
}

pub(super) fn page_path(number: usize) -> String {
    format!("{LEDGER}/{number:02x}")
}

pub(super) fn page_number(path: &str) -> Option<usize> {
    let number = u8::from_str_radix(path.strip_prefix(LEDGER)?.strip_prefix('/')?, 16).ok()?.into();
    (path == page_path(number)).then_some(number)
}
