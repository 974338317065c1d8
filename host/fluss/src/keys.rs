//! The settings of the keeper, which trims lake snapshot lists.

use weir_base::settings::Settings;
use weir_base::settings::kind::{Count, Optional, Positive, Text, Time};
use weir_base::{choice, keys};
use weir_guards::server::own_file::belongs_to_fluss;
use weir_storage::Location;
use weir_zookeeper::keys as zookeeper;

keys! {
    /// Whether the keeper trims, or only reports what it would drop. In either mode, one host of
    /// the cluster reads a table's node once for each commit.
    MODE: Mode = "weir.retention.mode", default("observe"), shared();
    /// The folder where dropped entries are archived. A host without it never trims. Give every
    /// host the same folder, on storage that survives the loss of the machine. Weir cannot check
    /// that. On a disk, its parent folder must exist.
    ARCHIVE_DIR: Optional<Location> = "weir.retention.archive-dir";
    /// Paimon's warehouse, if this host reaches it by another path than Fluss does. It is read when a
    /// trim is due, so that what the lake has expired is dropped first.
    WAREHOUSE: Optional<Location> = "weir.retention.warehouse";
    /// Fluss's warehouse, which Weir reads unless `weir.retention.warehouse` is set.
    FLUSS_WAREHOUSE: Optional<Text> = "datalake.paimon.warehouse";
    /// How many commits without a newer readable snapshot make a table count as stalled. A table
    /// that makes no commits never stalls.
    STALL_COMMITS: Positive<Count> = "weir.retention.stall-commits", default("100"), shared();
    /// How often the keeper retries a failed trim, and asks a policy of your own again about a list
    /// that has not changed. That costs one read of each node with more than one entry.
    INTERVAL: Positive<Time> = "weir.retention.interval", default("1m"), shared();
}

choice! {
    /// What the keeper does with a list that has grown too large.
    Mode {
        /// It reports what it would drop.
        #[default]
        Observe = "observe",
        /// It archives entries and drops them.
        Enforce = "enforce",
    }
}

/// What the keys of the tables' floors start with.
pub const FLOOR_PREFIX: &str = "weir.policy.retention.earliest-snapshot.";

/// The built-in policy's key for the snapshot id from which on a table's entries all stay.
pub fn floor_key(table_id: u64) -> String {
    format!("{FLOOR_PREFIX}{table_id}")
}

/// The rules between these keys.
pub fn check(settings: &Settings, has_ensemble: bool, warnings: &mut Vec<String>) {
    let is_beside_fluss = belongs_to_fluss(settings)
        || settings.get(&MODE) == Mode::Enforce
        || settings.is_set(&zookeeper::FLUSS_ADDRESS)
        || settings.is_set(&zookeeper::FLUSS_ROOT);
    warnings.extend(zookeeper::unreadable_to_fluss(settings).filter(|_| is_beside_fluss));

    let needs = [
        (ARCHIVE_DIR.name(), settings.get(&ARCHIVE_DIR).is_some()),
        (zookeeper::ADDRESS.name(), has_ensemble),
    ];
    if settings.get(&MODE) == Mode::Enforce {
        for (key, _) in needs.into_iter().filter(|(_, is_set)| !is_set) {
            let why = format!("this host cannot trim until `{key}` is set");
            warnings.push(settings.warning_at(MODE.name(), why));
        }
    }
}
