//! What Fluss's znodes say of its servers, its KV buckets and its dynamic config.
//!
//! There are two copies, since every host needs [`Fluss`], which is small, and only a host that
//! counts needs [`FlussCatalog`], which costs about five reads for each table. In both, a znode that
//! cannot be read counts as absent, and is reported.

mod nodes;
mod paths;
mod servers;
mod tables;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use weir_guards::admission::batch::Catalog;
use weir_zookeeper::client::{Interest, Reading, Tree};

pub(crate) use self::nodes::table_id_in;
use self::nodes::{Assignment, Partition, Schema, Unreadable};
pub use self::nodes::{TabletServer, Tag};
use self::paths::Znode;
pub(crate) use self::paths::{DATABASES, table_path};
pub use self::servers::Fluss;
use self::tables::Tables;

/// A copy of Fluss's tables, cut down to what admission needs.
#[derive(Debug, Default)]
pub struct FlussCatalog {
    exists: bool,
    tables: Tables,
    unreadable: Unreadable,
}

impl FlussCatalog {
    /// Whether Fluss's root exists.
    pub fn exists(&self) -> bool {
        self.exists
    }

    /// How many tables there are, incomplete ones included.
    pub fn table_count(&self) -> usize {
        self.tables.len()
    }

    /// The paths, below the root, of the znodes that are not counted, each with the reason.
    pub fn skipped(&self) -> impl Iterator<Item = (String, &str)> {
        self.unreadable.iter().chain(self.tables.incomplete())
    }

    /// How many paths [`skipped`](Self::skipped) gives.
    pub fn skipped_count(&self) -> usize {
        self.unreadable.len() + self.tables.incomplete_count()
    }
}

impl Tree for FlussCatalog {
    fn interest(path: &str) -> Option<Interest> {
        Some(match Znode::at(path)? {
            Znode::Root => Interest::Data(&TOP),
            Znode::Folder => Interest::Folder,
            Znode::Database => Interest::Data(&["tables"]),
            Znode::Table(_) => Interest::Data(&["schemas", "partitions"]),
            Znode::Schema(..) | Znode::Partition(..) | Znode::Assignment(_) => Interest::Data(&[]),
        })
    }

    fn apply(&mut self, path: &str, reading: Reading) {
        let Some(znode) = Znode::at(path) else { return };
        let exists = reading != Reading::Absent;
        match znode {
            Znode::Root => self.exists = exists,
            Znode::Folder | Znode::Database => self.unreadable.note(path, &reading),
            Znode::Table(table) => {
                self.tables.register(table, exists, self.unreadable.parse(path, &reading));
            }
            Znode::Schema(table, id) => {
                let schema: Option<Schema> = self.unreadable.parse(path, &reading);
                self.tables.set_schema(table, id, schema.map(|schema| schema.is_kv()));
            }
            Znode::Partition(table, name) => {
                let partition: Option<Partition> = self.unreadable.parse(path, &reading);
                self.tables.set_partition(table, name, partition.map(|it| it.partition_id));
            }
            Znode::Assignment(id) => {
                let assignment: Option<Assignment> = self.unreadable.parse(path, &reading);
                self.tables.assign(id, assignment.map(|it| it.buckets.len() as u64));
            }
        }
    }
}

const TOP: [&str; 3] = ["tabletservers/tables", "tabletservers/partitions", DATABASES];

impl Catalog for FlussCatalog {
    fn in_use(&self) -> &BTreeMap<String, u64> {
        &self.tables.in_use
    }

    fn kv_buckets(&self, name: &str) -> Option<u64> {
        self.tables.kv_buckets(name)
    }
}
