//! Weir's own znodes: their paths and their JSON. `docs/formats.md` describes them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use weir_base::audit::AuditEntry;
use weir_base::settings::Overrides;
use weir_base::text;
use weir_guards::admission::batch::Usage;
pub(super) use weir_zookeeper::znode_format::{RECOVERY, SETTINGS, decode, encode};

use crate::history::{History, Writer};

pub(super) const HOSTS: &str = "hosts";
pub(super) const FLEET: &str = "fleet";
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
    /// The first of the keys whose shared values its local overrides would hide.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) local_keys: Vec<String>,
    /// Whether the host decides creates, and so counts. None from Weir 1.0.
    pub(super) admits: Option<bool>,
    /// The cluster's count, if this host publishes it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) count: Option<Count>,
}

/// What reading the ledger's pages and Fluss's tables comes to.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Count {
    #[serde(flatten)]
    pub(super) usage: Usage,
    pub(super) reservations: usize,
    pub(super) tables: usize,
    pub(super) skipped_count: usize,
    /// The first of the znodes that do not count, each with the reason.
    pub(super) skipped: Vec<String>,
    /// Why the ledger cannot be used.
    pub(super) fault: Option<String>,
}

impl Count {
    /// Small enough for a registration, which also carries the host's disk lock.
    pub(super) fn abridged(self) -> Self {
        let skipped = self.skipped.iter().take(1).map(|line| text::printable(line, 512)).collect();
        Self { usage: self.usage.abridged(2048), skipped, ..self }
    }
}

/// `settings`.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(super) struct SharedSettings {
    #[serde(flatten)]
    pub(super) overrides: Overrides,
    #[serde(default)]
    pub(super) history: History,
    /// Who made the latest changes, the oldest first. Each host adds them to its audit log.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) changes: Vec<AuditEntry>,
}

impl SharedSettings {
    /// The next content of a znode that is at `version`, or that does not exist.
    pub(super) fn replaced_by(self, overrides: Overrides, version: Option<i32>) -> Self {
        let next = version.map_or(0, |version| version.wrapping_add(1));
        Self { overrides, history: self.history.with(Writer::random(), next), ..self }
    }

    /// Drops the oldest changes, until the rest take at most `room` bytes.
    pub(super) fn keep_changes_within(&mut self, room: u64) {
        let mut bytes = 0;
        let too_old = self.changes.iter().rposition(|entry| {
            bytes += encode(entry).len() as u64;
            bytes > room
        });
        self.changes.drain(..too_old.map_or(0, |index| index + 1));
    }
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

/// `ledger`. Every change of a page raises its znode's version.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct LedgerHead {
    pub(super) history: History,
}

/// `ledger/<two hex digits>`.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct LedgerPage<P> {
    pub(super) reservations: P,
}

/// The name of a host's registration and of its report, by which the two are matched.
pub(super) fn host_name(session_id: i64) -> String {
    format!("{session_id:016x}")
}

pub(super) fn page_name(number: usize) -> String {
    format!("{number:02x}")
}

pub(super) fn page_number(name: &str) -> Option<usize> {
    let number = u8::from_str_radix(name, 16).ok()?.into();
    (name == page_name(number)).then_some(number)
}
