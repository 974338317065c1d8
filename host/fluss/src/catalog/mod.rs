//! What Fluss's znodes say of its servers, its KV buckets and its dynamic config.

mod nodes;
mod paths;
mod tables;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use weir_guards::admission::batch::Catalog;
use weir_zookeeper::client::{Interest, Reading, Tree};

use self::nodes::{Assignment, DynamicConfig, Partition, Schema, ServerTags};
pub use self::nodes::{TabletServer, Tag};
use self::paths::Znode;
use self::tables::Tables;

/// A copy of Fluss's tree, cut down to what admission needs. A znode that cannot be read counts as
/// absent, and is [reported](Self::skipped).
#[derive(Debug, Default)]
pub struct Fluss {
    exists: bool,
    has_server_folder: bool,
    servers: BTreeMap<String, TabletServer>,
    tags: ServerTags,
    servers_changed: bool,
    config: BTreeMap<String, String>,
    tables: Tables,
    unreadable: BTreeMap<String, String>,
}

impl Fluss {
    /// Whether Fluss's root exists.
    pub fn exists(&self) -> bool {
        self.exists
    }

    /// The live servers, or `None` if no server has ever registered.
    pub fn servers(&self) -> Option<impl Iterator<Item = (&str, &TabletServer)>> {
        self.has_server_folder.then(|| self.servers.iter().map(|(id, server)| (&**id, server)))
    }

    /// The tag that an operator has put on a server.
    pub fn tag(&self, server: &str) -> Option<Tag> {
        self.tags.of(server)
    }

    /// Whether the servers or their tags may have changed since this was last asked.
    pub fn take_servers_changed(&mut self) -> bool {
        std::mem::take(&mut self.servers_changed)
    }

    /// The dynamic config, or `None` while it cannot be read.
    pub fn config(&self) -> Option<&BTreeMap<String, String>> {
        (!self.unreadable.contains_key(DYNAMIC_CONFIG)).then_some(&self.config)
    }

    /// How many tables there are, incomplete ones included.
    pub fn table_count(&self) -> usize {
        self.tables.len()
    }

    /// The paths, below the root, of the znodes that are not counted, each with the reason.
    pub fn skipped(&self) -> impl Iterator<Item = (String, &str)> {
        let unreadable = self.unreadable.iter().map(|(path, why)| (path.clone(), &**why));
        unreadable.chain(self.tables.incomplete())
    }

    /// How many paths [`skipped`](Self::skipped) gives.
    pub fn skipped_count(&self) -> usize {
        self.unreadable.len() + self.tables.incomplete_count()
    }

    /// An empty node is no fault: Fluss creates parent nodes empty.
    fn parse<T: DeserializeOwned>(&mut self, path: &str, reading: &Reading) -> Option<T> {
        let Reading::Present(node) = reading else { return None };
        let parsed = (!node.data.is_empty()).then(|| nodes::parse(&node.data))?;
        parsed.map_err(|why| self.unreadable.insert(path.to_owned(), why)).ok()
    }
}

impl Tree for Fluss {
    fn interest(path: &str) -> Option<Interest> {
        Some(match Znode::at(path)? {
            Znode::Root => Interest::Data(&TOP),
            Znode::Servers | Znode::Folder => Interest::Folder,
            Znode::Database => Interest::Data(&["tables"]),
            Znode::Table(_) => Interest::Data(&["schemas", "partitions"]),
            _ => Interest::Data(&[]),
        })
    }

    fn apply(&mut self, path: &str, reading: Reading) {
        let Some(znode) = Znode::at(path) else { return };
        let exists = reading != Reading::Absent;
        match &reading {
            Reading::Refused(error) => self.unreadable.insert(path.to_owned(), error.to_string()),
            _ => self.unreadable.remove(path),
        };
        self.servers_changed |=
            matches!(znode, Znode::Servers | Znode::Server(_) | Znode::ServerTags);
        match znode {
            Znode::Root => self.exists = exists,
            Znode::Servers => self.has_server_folder = exists,
            Znode::Server(id) => match self.parse(path, &reading) {
                Some(server) => drop(self.servers.insert(id.to_owned(), server)),
                None if exists => {
                    self.servers.remove(id);
                    self.unreadable.entry(path.to_owned()).or_insert("it is empty".to_owned());
                }
                None => drop(self.servers.remove(id)),
            },
            Znode::ServerTags => self.tags = self.parse(path, &reading).unwrap_or_default(),
            Znode::DynamicConfig => {
                let config = self.parse(path, &reading);
                self.config = config.map(DynamicConfig::into_pairs).unwrap_or_default();
            }
            Znode::Folder | Znode::Database => {}
            Znode::Table(table) => {
                let registration = self.parse(path, &reading);
                let table = self.tables.edit(table);
                table.exists = exists;
                table.registration = registration;
            }
            Znode::Schema(table, id) => {
                let schema: Option<Schema> = self.parse(path, &reading);
                let schemas = &mut self.tables.edit(table).schemas;
                schemas.remove(&id);
                schemas.extend(schema.map(|schema| (id, schema.is_kv())));
            }
            Znode::Partition(table, name) => {
                let partition: Option<Partition> = self.parse(path, &reading);
                let partitions = &mut self.tables.edit(table).partitions;
                partitions.remove(name);
                partitions.extend(partition.map(|p| (name.to_owned(), p.partition_id)));
            }
            Znode::Assignment(id) => {
                let assignment: Option<Assignment> = self.parse(path, &reading);
                self.tables.assign(id, assignment.map(|it| it.buckets.len() as u64));
            }
        }
    }

    fn settle(&mut self) {
        self.tables.recount();
    }
}

const DYNAMIC_CONFIG: &str = "config/server/global";

const TOP: [&str; 6] = [
    "tabletservers/ids",
    "tabletservers/server_tags",
    "tabletservers/tables",
    "tabletservers/partitions",
    "metadata/databases",
    DYNAMIC_CONFIG,
];

impl Catalog for Fluss {
    fn in_use(&self) -> &BTreeMap<String, u64> {
        &self.tables.in_use
    }

    fn kv_buckets(&self, name: &str) -> Option<u64> {
        self.tables.kv_buckets(name)
    }
}
