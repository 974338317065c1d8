//! `cluster.json`: what a host remembers of its cluster.
//!
//! A host that restarts while ZooKeeper is down must not come up with a lower disk limit, or with
//! the replica limit off. One that restarts after ZooKeeper has lost data must still notice that.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::sync::watch;
use weir_base::clock;
use weir_base::settings::{Layer, Overrides, Pairs, Settings};
use weir_base::state::StateDir;
use weir_zookeeper::client::Options;

use crate::history::Mark;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Stored {
    /// Weir's root with its chroot. What was kept under another root is not used.
    root: String,
    /// The layers as they were last accepted.
    pub(super) fluss: Pairs,
    pub(super) shared: Overrides,
    /// The name of this host's latest registration.
    pub(super) registration: Option<String>,
    /// None until the host has read ZooKeeper, and in a file of Weir 1.0.
    pub(super) marks: Option<Marks>,
}

/// The latest state of ZooKeeper that this host has seen.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Marks {
    /// That of the last recovery.
    pub(super) epoch: u64,
    pub(super) root: Option<Mark>,
    pub(super) ledger: Option<Mark>,
    /// Of the znodes that gave the stored layers.
    pub(super) shared: Option<Mark>,
    pub(super) fluss: Option<Mark>,
}

impl Stored {
    pub(super) fn load(state: &StateDir, options: &Options) -> Self {
        let root = options.full_path(&options.weir_root);
        let stored: Option<Self> = state.load(FILE, VERSION).ok().flatten();
        stored.filter(|stored| stored.root == root).unwrap_or(Self { root, ..Self::default() })
    }

    fn without_ledger(&self) -> Self {
        let marks = self.marks.map(|marks| Marks { ledger: None, ..marks });
        Self { marks, ..self.clone() }
    }
}

/// The layers that a host starts with, so that its config file and policy modules are validated as
/// before the restart.
pub fn remembered_layers(
    state: &StateDir,
    settings: &Settings,
    address: Option<String>,
) -> Vec<(Layer, Pairs)> {
    let Some(address) = address else { return Vec::new() };
    let Stored { fluss, shared, .. } = Stored::load(state, &Options::new(address, settings));
    vec![(Layer::Fluss, fluss), (Layer::Shared, shared.at(clock::wall()).pairs())]
}

/// Hands each change to the state folder. The ledger's mark alone can change hundreds of times a
/// second, and is written once a second at most.
pub(super) async fn keep_written(state: &StateDir, latest: &mut watch::Receiver<Stored>) {
    while latest.changed().await.is_ok() {
        let written = latest.borrow_and_update().clone();
        state.store(FILE, VERSION, &written);
        let mut urgent = latest.clone();
        let is_urgent = |next: &Stored| next.without_ledger() != written.without_ledger();
        let _ = tokio::time::timeout(Duration::from_secs(1), urgent.wait_for(is_urgent)).await;
    }
}

const FILE: &str = "cluster";
const VERSION: u32 = 1;
