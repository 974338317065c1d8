//! The data of a simulated ensemble, and the rules for writing it.

use std::collections::BTreeMap;
use std::sync::Arc;

use weir_base::clock;

use crate::client::{Mode, Node, Op, Stat, ZkError};
use crate::path::join;

/// Every znode at one moment.
#[derive(Clone, Debug)]
pub struct Znodes {
    nodes: BTreeMap<String, Arc<Node>>,
    zxid: i64,
}

/// A node's new state, or `None` if it was deleted.
#[derive(Clone, Debug)]
pub(super) struct Change {
    pub(super) path: String,
    node: Option<Arc<Node>>,
}

impl Default for Znodes {
    /// Only `/`, as in a new ensemble.
    fn default() -> Self {
        Self { nodes: BTreeMap::from([("/".to_owned(), Arc::default())]), zxid: 0 }
    }
}

impl Znodes {
    /// A node's data and stat.
    pub fn get(&self, path: &str) -> Option<&Node> {
        self.nodes.get(path).map(Arc::as_ref)
    }

    /// The names of a node's children, in order.
    pub fn children(&self, path: &str) -> Vec<String> {
        let prefix = join(path, "");
        let paths = self.nodes.range(prefix.clone()..).map(|(path, _)| path);
        let below = paths.map_while(|path| path.strip_prefix(&prefix));
        below.filter(|name| !name.is_empty() && !name.contains('/')).map(str::to_owned).collect()
    }

    pub(super) fn ephemerals(&self, session_id: i64) -> Vec<String> {
        let owned = self.nodes.iter().filter(|(_, n)| n.stat.ephemeral_owner == Some(session_id));
        owned.map(|(path, _)| path.clone()).collect()
    }

    /// Makes all of the writes in one transaction, or none.
    pub(super) fn write(&mut self, session_id: i64, ops: &[Op]) -> Result<Vec<Change>, ZkError> {
        self.zxid += 1;
        let mut changes = Vec::new();
        let mut undo = Vec::new();
        for op in ops {
            let node = match self.result_of(session_id, op) {
                Ok(node) => node.map(Arc::new),
                Err(error) => {
                    undo.iter().rev().for_each(|change| self.apply(change));
                    return Err(error);
                }
            };
            let path = op.path().to_owned();
            undo.push(Change { node: self.nodes.get(&path).cloned(), path: path.clone() });
            let change = Change { path, node };
            self.apply(&change);
            changes.push(change);
        }
        Ok(changes)
    }

    pub(super) fn apply(&mut self, Change { path, node }: &Change) {
        let before = match node {
            Some(node) => self.nodes.insert(path.clone(), Arc::clone(node)),
            None => self.nodes.remove(path),
        };
        if before.is_some() != node.is_some()
            && let Some(parent) = self.nodes.get_mut(parent(path))
        {
            let children = &mut Arc::make_mut(parent).stat.children;
            *children = if node.is_some() { *children + 1 } else { *children - 1 };
        }
    }

    fn result_of(&self, session_id: i64, op: &Op) -> Result<Option<Node>, ZkError> {
        let now = clock::wall().as_millisecond();
        let written = |data: &[u8], stat| {
            let data_bytes = data.len() as u64;
            let stat = Stat { modified_zxid: self.zxid, modified_unix_ms: now, data_bytes, ..stat };
            Ok(Some(Node { data: data.to_vec(), stat }))
        };
        match *op {
            Op::Create { path, .. } if self.get(path).is_some() => Err(ZkError::NodeExists),
            Op::Create { path, data, mode } => {
                if self.stat(parent(path), None)?.ephemeral_owner.is_some() {
                    return Err(ZkError::Refused("an ephemeral znode has no children".to_owned()));
                }
                let stat = Stat {
                    created_zxid: self.zxid,
                    created_unix_ms: now,
                    ephemeral_owner: (mode == Mode::Ephemeral).then_some(session_id),
                    ..Stat::default()
                };
                written(data, stat)
            }
            Op::Set { path, data, version } => {
                let stat = self.stat(path, Some(version))?;
                written(data, Stat { version: stat.version.wrapping_add(1), ..stat })
            }
            Op::Delete { path, version } => match self.stat(path, version)?.children {
                0 => Ok(None),
                _ => Err(ZkError::NotEmpty),
            },
        }
    }

    /// The stat of a node that is at `version`. As in ZooKeeper, -1 matches any.
    pub(super) fn stat(&self, path: &str, version: Option<i32>) -> Result<Stat, ZkError> {
        let stat = self.get(path).ok_or(ZkError::NoNode)?.stat;
        let matches = version.is_none_or(|version| version == -1 || version == stat.version);
        if matches { Ok(stat) } else { Err(ZkError::BadVersion) }
    }
}

pub(super) fn parent(path: &str) -> &str {
    path.rsplit_once('/').map(|(parent, _)| parent).filter(|p| !p.is_empty()).unwrap_or("/")
}
