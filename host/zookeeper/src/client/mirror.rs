//! A copy of a tree of znodes that is read once, and then kept up to date by one watch.

use std::collections::BTreeSet;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::time::MissedTickBehavior;

use super::{Node, Session, Stat, Watch, ZkError};
use crate::path::{below, join};

/// What a [`Mirror`] fills. Paths are below its root, with no leading slash.
pub trait Tree: Default {
    /// What to read at a path, if anything.
    fn interest(path: &str) -> Option<Interest>;

    /// Takes a node's latest state. Nodes come in any order.
    fn apply(&mut self, path: &str, reading: Reading);
}

/// What to read of a node, and where the first read goes on from it.
#[derive(Clone, Copy, Debug)]
pub enum Interest {
    /// Whether it exists, and then all its children.
    Folder,
    /// Its data, and then these paths below it.
    Data(&'static [&'static str]),
}

/// The result of reading one node.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reading {
    /// It exists. Of an [`Interest::Folder`], the data and the stat are not read.
    Present(Node),
    /// It does not exist.
    Absent,
    /// It is there, but ZooKeeper refuses the read, for example because of an ACL.
    Refused(ZkError),
}

impl Reading {
    /// The node's stat, if it was read.
    pub fn stat(&self) -> Option<Stat> {
        match self {
            Self::Present(node) => Some(node.stat),
            Self::Absent | Self::Refused(_) => None,
        }
    }
}

/// Keeps a [`Tree`] up to date. It lasts for one connection: after any error, load a new one.
pub struct Mirror<T> {
    /// The copy, as of the last refresh.
    pub tree: T,
    session: Session,
    root: String,
    watch: Watch,
    changed: BTreeSet<String>,
}

impl<T: Tree> Mirror<T> {
    /// Reads the tree, at up to 10,000 znodes a second. The watch comes first, so that nothing that
    /// changes during the read is missed.
    pub async fn load(session: &Session, root: &str) -> Result<Self, ZkError> {
        let watch = session.watch(root).await?;
        let (session, root) = (session.clone(), root.to_owned());
        let mut mirror =
            Self { tree: T::default(), session, root, watch, changed: BTreeSet::new() };
        mirror.read(vec![String::new()], true).await?;
        Ok(mirror)
    }

    /// Waits until [`refresh`](Self::refresh) has something to read. It is safe to cancel.
    pub async fn changed(&mut self) -> Result<(), ZkError> {
        while self.changed.is_empty() {
            let path = self.watch.next().await?;
            self.note(&path);
            // The watch's queue never yields by itself.
            tokio::task::consume_budget().await;
        }
        Ok(())
    }

    /// Reads what has changed. The tree is then at least as new as any reply that this session got
    /// before the call, because ZooKeeper sends a change's event ahead of any reply that shows it.
    pub async fn refresh(&mut self) -> Result<(), ZkError> {
        while let Some(path) = self.watch.try_next()? {
            self.note(&path);
        }
        let changed = std::mem::take(&mut self.changed);
        self.read(changed.into_iter().collect(), false).await
    }

    fn note(&mut self, full_path: &str) {
        let path = below(&self.root, full_path).filter(|path| T::interest(path).is_some());
        self.changed.extend(path.map(str::to_owned));
    }

    async fn read(&mut self, mut paths: Vec<String>, descend: bool) -> Result<(), ZkError> {
        let mut reads = FuturesUnordered::new();
        let mut ticks = tokio::time::interval(TICK);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut allowance = 0;
        loop {
            while reads.len() < READS_IN_FLIGHT
                && let Some(path) = paths.pop()
            {
                let Some(interest) = T::interest(&path) else { continue };
                // A refresh only follows the writers, who set its pace.
                if descend {
                    if allowance == 0 {
                        ticks.tick().await;
                        allowance = READS_PER_TICK;
                    }
                    allowance -= 1;
                }
                reads.push(visit(&self.session, &self.root, path, interest, descend));
            }
            let Some(visited) = reads.next().await else { break };
            let (path, reading, children) = visited?;
            self.tree.apply(&path, reading);
            let parent = if path.is_empty() { path } else { path + "/" };
            paths.extend(children.into_iter().map(|child| parent.clone() + &child));
        }
        Ok(())
    }
}

/// Reads one node, and names the children to go on to.
async fn visit(
    session: &Session,
    root: &str,
    path: String,
    interest: Interest,
    descend: bool,
) -> Result<(String, Reading, Vec<String>), ZkError> {
    let full = if path.is_empty() { root.to_owned() } else { join(root, &path) };
    let mut children = Vec::new();
    let found = match interest {
        Interest::Folder if descend => session.children(&full).await.map(|listed| {
            children = listed?;
            Some(Node::default())
        }),
        Interest::Folder => session.exists(&full).await.map(|stat| stat.map(|_| Node::default())),
        Interest::Data(_) => session.get(&full).await,
    };
    let reading = match found {
        Ok(node) => node.map_or(Reading::Absent, Reading::Present),
        Err(error) if error.is_transient() => return Err(error),
        Err(error) => Reading::Refused(error),
    };
    if let Interest::Data(names) = interest
        && descend
        && reading != Reading::Absent
    {
        children = names.iter().map(|&name| name.to_owned()).collect();
    }
    Ok((path, reading, children))
}

/// Enough to hide the round trip, and few enough that a server's other clients get their turn.
const READS_IN_FLIGHT: usize = 100;
/// Loads follow an election, when an ensemble has the least to spare. At this pace 10,000 tables
/// take about as long as a create waits by default.
const READS_PER_TICK: u32 = 100;
const TICK: Duration = Duration::from_millis(10);
