//! The `retention` section of the status report.

use serde::{Deserialize, Serialize};
use weir_base::headroom::Health;

/// What the keeper sees and does.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct RetentionStatus {
    /// What this host does about a list that is too long.
    pub role: Role,
    /// Whether it is set to trim. It is an observer all the same while it holds back.
    pub enforcing: bool,
    /// Whether it is watching the tables, itself or through `reader`. If not, their figures are the
    /// last that it saw.
    pub watching: bool,
    /// The name of the host that reads the lists, if that is another one. The counts of tables are
    /// then that host's, and `tables` is empty.
    pub reader: Option<String>,
    /// Why it cannot watch the tables, cannot join the election, or has trims on hold.
    pub error: Option<String>,
    /// How many tables have a `laketable` node.
    pub table_count: u64,
    /// How many of those are stalled.
    pub stalled_count: u64,
    /// Counts since the host started.
    #[serde(flatten)]
    pub totals: Totals,
    /// The tables in the worst health first, then the fullest. At most 1,000.
    pub tables: Vec<TableStatus>,
}

/// A host's part in trimming.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(rename = "KeeperRole"))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Role {
    /// It only reports.
    #[default]
    Observer,
    /// It would trim, but has not been elected.
    Standby,
    /// It trims.
    Leader,
}

/// Counts of this host's trims.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default)]
#[non_exhaustive]
pub struct Totals {
    /// Trims that were written.
    pub trims: u64,
    /// The entries that those dropped.
    pub dropped_entries: u64,
    /// Those of them that the lake was known to retain.
    pub dropped_retained_entries: u64,
    /// Trims that were not written, because a commit came first.
    pub conflicts: u64,
    /// Trims that were written, and then overwritten by a commit.
    pub undone: u64,
    /// Trims that failed otherwise, as when the archive cannot be written.
    pub failures: u64,
}

/// One table's `laketable` node.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct TableStatus {
    /// The table's id.
    pub id: u64,
    /// Its name as `database.table`, if the paths in its list show that.
    #[serde(default)]
    pub name: Option<String>,
    /// By its size, and by any stall or error.
    pub health: Health,
    /// The node's size, unless it cannot be read.
    pub bytes: Option<u64>,
    /// The largest size that can be both written and read back.
    pub budget_bytes: u64,
    /// What is left of the budget.
    pub headroom_bytes: Option<u64>,
    /// How many entries it has, unless it is left alone.
    pub entries: Option<u64>,
    /// How fast commits make it grow. Trims do not count.
    pub growth_bytes_per_second: Option<f64>,
    /// The time until it reaches its budget, if nothing is trimmed.
    pub seconds_to_limit: Option<f64>,
    /// The id of its last readable snapshot, as text since JSON readers round large numbers.
    pub readable_snapshot_id: Option<String>,
    /// The commits since that snapshot, trimmed ones included.
    pub commits_since_readable: Option<u64>,
    /// Whether those have reached `weir.retention.stall-commits`.
    pub stalled: bool,
    /// How many entries the policy would drop now.
    pub would_drop: u64,
    /// The policy's reason, or why the node is left alone.
    pub reason: String,
    /// The earliest snapshot that the lake retains. It is looked for only while a trim is due.
    #[serde(default)]
    pub lake_earliest_snapshot_id: Option<String>,
    /// Why that was not found.
    #[serde(default)]
    pub lake_error: Option<String>,
    /// How many trims in a row were lost to Fluss's writes.
    pub lost_trims: u32,
    /// Why it cannot be read or trimmed.
    pub error: Option<String>,
}
