//! One read of a table's node, with the plan for it. It does no I/O.

use weir_engine::decision::retention::Retention;
use weir_engine::policy::Policy;
use weir_guards::retention::{self, ListError, Plan, Snapshot, SnapshotList};
use weir_zookeeper::client::Node;

use crate::laketable::{Entry, Fingerprint, FormatError, LakeTable};

/// A node as it was read, and the policy's plan for it.
#[derive(Debug)]
pub struct TablePlan {
    pub(crate) table_id: u64,
    pub(crate) node: Node,
    /// The largest size that can be both written and read back.
    pub budget_bytes: u64,
    /// Its entries and their plan, or why it has none.
    pub list: Result<List, UnplannedError>,
    /// The lake's earliest snapshot, or why that is not known. `None` if it was not looked for.
    pub lake: Option<Result<i64, String>>,
}

/// A node that Weir understands.
#[derive(Debug)]
pub struct List {
    /// The entries, the oldest first.
    pub items: Vec<Item>,
    /// Which of them to drop.
    pub plan: Plan,
    /// As `database.table`, if the last entry shows it. That costs the keeper no request.
    pub(crate) table_name: Option<String>,
}

/// What the keeper needs to know of an entry.
#[derive(Clone, Copy, Debug)]
pub struct Item {
    pub(crate) fingerprint: Fingerprint,
    /// The lake's id for the snapshot. It can repeat.
    pub snapshot_id: i64,
    pub(crate) bytes: u64,
    pub(crate) readable: bool,
}

/// Why a node has no plan.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum UnplannedError {
    /// Weir does not understand it.
    #[error(transparent)]
    Format(#[from] FormatError),
    /// The list is not valid input for the policy.
    #[error(transparent)]
    List(#[from] ListError),
}

const LAKE_FACT: &str = "weir.lake.earliest-snapshot";

impl TablePlan {
    /// Parses the node and asks the policy.
    pub fn new(policy: &Policy<Retention>, table_id: u64, node: Node, budget_bytes: u64) -> Self {
        Self::ask(policy, table_id, node, budget_bytes, None)
    }

    /// Asks again, if the lake's earliest snapshot has been found.
    pub(crate) fn with_lake(self, policy: &Policy<Retention>, lake: Result<i64, String>) -> Self {
        match lake {
            Ok(id) => Self::ask(policy, self.table_id, self.node, self.budget_bytes, Some(id)),
            Err(_) => Self { lake: Some(lake), ..self },
        }
    }

    fn ask(
        policy: &Policy<Retention>,
        table_id: u64,
        node: Node,
        budget_bytes: u64,
        lake_earliest: Option<i64>,
    ) -> Self {
        let list = LakeTable::parse(&node.data).map_err(UnplannedError::from).and_then(|table| {
            let item = |(position, entry): (usize, &Entry<'_>)| Item {
                fingerprint: entry.fingerprint(),
                snapshot_id: entry.snapshot_id,
                bytes: table.bytes_at(position),
                readable: entry.is_readable(),
            };
            let plan = plan(policy, table_id, &table, budget_bytes, lake_earliest)?;
            let items = table.entries().iter().enumerate().map(item).collect();
            let table_name = table.entries().last().and_then(|entry| entry.table_name(table_id));
            Ok(List { items, plan, table_name })
        });
        Self { table_id, node, budget_bytes, list, lake: lake_earliest.map(Ok) }
    }

    /// The node's size before any trim.
    pub fn bytes(&self) -> u64 {
        self.node.data.len() as u64
    }

    /// The list, if the plan is to drop something from it.
    pub fn to_trim(&self) -> Option<&List> {
        self.list.as_ref().ok().filter(|list| !list.plan.dropped().is_empty())
    }

    /// How many of the entries to drop the lake is known to retain.
    pub fn retained_dropped(&self) -> u64 {
        let (Ok(list), Some(Ok(earliest))) = (&self.list, &self.lake) else { return 0 };
        let dropped = list.plan.dropped().iter().filter_map(|&position| list.items.get(position));
        dropped.filter(|item| item.snapshot_id >= *earliest).count() as u64
    }

    /// Why the node cannot be kept small, if that is a fault.
    pub fn fault(&self) -> Option<String> {
        match &self.list {
            Ok(list) => list.plan.is_fault().then(|| list.plan.reason().to_owned()),
            Err(UnplannedError::Format(FormatError::SingleSnapshot)) => None,
            Err(error) => Some(error.to_string()),
        }
    }
}

impl List {
    pub(crate) fn last_readable(&self) -> Option<&Item> {
        self.items.iter().rfind(|item| item.readable)
    }

    /// What follows the latest copy of an entry, if it is in the list.
    pub(crate) fn after(&self, entry: Fingerprint) -> Option<&[Item]> {
        let position = self.items.iter().rposition(|item| item.fingerprint == entry)?;
        self.items.get(position + 1..)
    }

    /// Whether a node of `bytes` has room for an entry as large as the last.
    pub fn has_room(&self, bytes: u64, budget_bytes: u64) -> bool {
        has_room(bytes, self.items.last().map(|item| item.bytes), budget_bytes)
    }
}

/// Whether a node of `bytes` can take a comma, and another entry of `last_bytes`.
pub fn has_room(bytes: u64, last_bytes: Option<u64>, budget_bytes: u64) -> bool {
    bytes + last_bytes.map_or(0, |last| last + 1) <= budget_bytes
}

/// Asks the policy what to drop from a node.
pub fn plan(
    policy: &Policy<Retention>,
    table_id: u64,
    table: &LakeTable<'_>,
    budget_bytes: u64,
    lake_earliest: Option<i64>,
) -> Result<Plan, ListError> {
    let entries = table.entries();
    // Fluss takes `"readable_offsets":null` for readable, so what it would need is kept too.
    let needed_by_fluss = [true, false]
        .map(|readable| entries.iter().rposition(|entry| entry.is_readable_to_fluss() == readable));
    let snapshots = entries.iter().enumerate().map(|(position, entry)| {
        Snapshot::new(entry.snapshot_id, table.bytes_at(position))
            .readable(entry.is_readable())
            .pinned(needed_by_fluss.contains(&Some(position)))
            .unix_ms(entry.unix_ms())
    });
    let listed_bytes: u64 = (0..entries.len()).map(|position| table.bytes_at(position)).sum();
    let mut list = SnapshotList::new("laketable", table_id.to_string(), budget_bytes)
        .overhead_bytes(table.bytes() - listed_bytes);
    list.extend(snapshots);
    retention::plan(policy, &list, lake_earliest.map(|id| (LAKE_FACT, id as f64)).as_slice())
}
