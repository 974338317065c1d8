//! The part of Fluss's tree that every host follows.

use std::collections::BTreeMap;

use weir_zookeeper::client::{Interest, Reading, Stat, Tree};

use super::nodes::{DynamicConfig, ServerTags, TabletServer, Tag, Unreadable};

/// A copy of Fluss's servers, their tags and its dynamic config.
#[derive(Debug, Default)]
pub struct Fluss {
    exists: bool,
    has_server_folder: bool,
    servers: BTreeMap<String, TabletServer>,
    tags: ServerTags,
    servers_changed: bool,
    config: BTreeMap<String, Option<String>>,
    config_stat: Option<Stat>,
    unreadable: Unreadable,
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

    /// The dynamic config, or `None` while it cannot be read. A key's value can be null.
    pub fn config(&self) -> Option<&BTreeMap<String, Option<String>>> {
        (!self.unreadable.contains(DYNAMIC_CONFIG)).then_some(&self.config)
    }

    /// The stat of the dynamic config's znode, if there is one.
    pub fn config_stat(&self) -> Option<Stat> {
        self.config_stat
    }

    /// The paths, below the root, of the znodes that cannot be read, each with the reason.
    pub fn skipped(&self) -> impl ExactSizeIterator<Item = (String, &str)> {
        self.unreadable.iter()
    }

    fn apply_server(&mut self, id: &str, path: &str, reading: &Reading) {
        self.servers.remove(id);
        match self.unreadable.parse(path, reading) {
            Some(server) => drop(self.servers.insert(id.to_owned(), server)),
            None if *reading != Reading::Absent => self.unreadable.add(path, "it is empty"),
            None => {}
        }
    }
}

impl Tree for Fluss {
    fn interest(path: &str) -> Option<Interest> {
        match path {
            "" => Some(Interest::Data(&[SERVERS, TAGS, DYNAMIC_CONFIG])),
            SERVERS => Some(Interest::Folder),
            TAGS | DYNAMIC_CONFIG => Some(Interest::Data(&[])),
            _ => server_id(path).map(|_| Interest::Data(&[])),
        }
    }

    fn apply(&mut self, path: &str, reading: Reading) {
        self.unreadable.note(path, &reading);
        self.servers_changed |= path != DYNAMIC_CONFIG;
        match path {
            "" => self.exists = reading != Reading::Absent,
            SERVERS => self.has_server_folder = reading != Reading::Absent,
            TAGS => self.tags = self.unreadable.parse(path, &reading).unwrap_or_default(),
            DYNAMIC_CONFIG => {
                let config = self.unreadable.parse(path, &reading);
                self.config = config.map(DynamicConfig::into_pairs).unwrap_or_default();
                self.config_stat = reading.stat();
            }
            _ => server_id(path).into_iter().for_each(|id| self.apply_server(id, path, &reading)),
        }
    }
}

fn server_id(path: &str) -> Option<&str> {
    path.strip_prefix(SERVERS)?.strip_prefix('/').filter(|id| !id.contains('/'))
}

const SERVERS: &str = "tabletservers/ids";
const TAGS: &str = "tabletservers/server_tags";
pub(super) const DYNAMIC_CONFIG: &str = "config/server/global";
