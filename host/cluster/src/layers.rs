//! Applies the two layers of settings that ZooKeeper holds, and remembers them.
//!
//! A host that restarts while ZooKeeper is down must not come up with a lower disk limit, or with
//! the replica limit off.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use weir_base::clock;
use weir_base::settings::{Layer, Overrides, Pairs, Settings};
use weir_base::state::StateDir;
use weir_engine::live_settings::LiveSettings;
use weir_guards::admission::keys::MEMORY_RESERVED;
use weir_zookeeper::client::Options;

/// What the state folder keeps of the cluster.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct StoredLayers {
    /// Weir's root with its chroot. What was kept under another root is not used.
    root: String,
    /// The layers as they were last accepted.
    fluss: Pairs,
    shared: Overrides,
    /// The name of this host's latest registration.
    registration: Option<String>,
}

impl StoredLayers {
    fn load(state: &StateDir, options: &Options) -> Self {
        let root = options.full_path(&options.weir_root);
        let stored: Option<Self> = state.load(FILE, VERSION).ok().flatten();
        stored.filter(|stored| stored.root == root).unwrap_or(Self { root, ..Self::default() })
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
    let StoredLayers { fluss, shared, .. } =
        StoredLayers::load(state, &Options::new(address, settings));
    vec![(Layer::Fluss, fluss), (Layer::Shared, shared.at(clock::wall()).pairs())]
}

pub(super) struct ClusterLayers {
    live: LiveSettings,
    state: StateDir,
    stored: StoredLayers,
    shared: Overrides,
    /// What was last offered as each layer, whether or not it was taken.
    offered_fluss: Pairs,
    offered_shared: Pairs,
    /// The shared layer that is in force.
    accepted_shared: Pairs,
    /// Why the shared layer is not in force.
    pub(super) shared_error: Option<String>,
}

impl ClusterLayers {
    /// Puts the remembered layers in force. It blocks.
    pub(super) fn restore(live: LiveSettings, state: StateDir, options: &Options) -> Self {
        let stored = StoredLayers::load(&state, options);
        let offered_fluss = stored.fluss.clone();
        let offered_shared = stored.shared.at(clock::wall()).pairs();
        // Status says so if either is refused.
        let _ = live.replace_layer(Layer::Fluss, offered_fluss.clone());
        let shared_error = live.replace_layer(Layer::Shared, offered_shared.clone()).err();
        Self {
            live,
            state,
            shared: stored.shared.clone(),
            stored,
            offered_fluss,
            accepted_shared: offered_shared.clone(),
            offered_shared,
            shared_error: shared_error.map(|error| error.to_string()),
        }
    }

    /// Offers each layer that has changed, or in which an override has expired. `None` leaves a
    /// layer as it was. A shared layer that was refused is offered again each time that it is
    /// given.
    pub(super) async fn follow(&mut self, fluss: Option<&Pairs>, shared: Option<&Overrides>) {
        let mut stored = self.stored.clone();
        // The rest of Fluss's config can hold its secrets, which have no place in the state folder.
        let schema = self.live.current().schema();
        let is_read =
            |(key, _): &(String, _)| key.starts_with("weir.") || schema.find(key).is_some();
        let fluss: Option<Pairs> =
            fluss.map(|all| all.clone().into_iter().filter(is_read).collect());
        if let Some(pairs) = fluss.filter(|pairs| *pairs != self.offered_fluss) {
            self.offered_fluss = pairs.clone();
            self.offer(Layer::Fluss, pairs).await;
        }
        if let Some(shared) = shared {
            self.shared.clone_from(shared);
        }
        let pairs = self.shared.at(clock::wall()).pairs();
        if pairs != self.offered_shared || (shared.is_some() && self.shared_error.is_some()) {
            self.offered_shared = pairs.clone();
            self.shared_error = self.offer(Layer::Shared, pairs.clone()).await;
            if self.shared_error.is_none() {
                self.accepted_shared = pairs;
            } else if self.shared == self.stored.shared {
                self.expire_one_by_one(pairs).await;
            }
        }
        // A change in any layer may have put a refused one in force.
        if self.live.refusal(Layer::Fluss).is_none() {
            stored.fluss.clone_from(&self.offered_fluss);
        }
        if self.live.refusal(Layer::Shared).is_none() {
            self.shared_error = None;
            stored.shared.clone_from(&self.shared);
            self.accepted_shared.clone_from(&self.offered_shared);
        }
        self.store(stored).await;
    }

    /// `wanted` differs from what is in force only by expired overrides. One that cannot be removed
    /// must not block the others.
    async fn expire_one_by_one(&mut self, wanted: Pairs) {
        let accepted = self.accepted_shared.iter();
        let expired = accepted.filter(|(key, value)| wanted.get(*key) != Some(*value));
        let expired: Vec<_> = expired.map(|(key, _)| key.clone()).collect();
        // Twice, since of a limit and its recover mark only one can go first.
        for key in expired.iter().chain(&expired) {
            let mut pairs = self.accepted_shared.clone();
            pairs.remove(key);
            pairs.extend(wanted.get(key).map(|value| (key.clone(), value.clone())));
            if self.offer(Layer::Shared, pairs.clone()).await.is_none() {
                self.accepted_shared = pairs;
            }
        }
        self.shared_error = self.offer(Layer::Shared, wanted).await;
    }

    /// Why this host's replica limit is less strict than the cluster's, if a refused layer would
    /// tighten it. Admitting by it would overshoot the ledger that all hosts share.
    pub(super) fn pending_limit(&self) -> Option<String> {
        let key = MEMORY_RESERVED.name();
        let offered = [(Layer::Shared, &self.offered_shared), (Layer::Fluss, &self.offered_fluss)];
        let (layer, text) =
            offered.iter().find_map(|(layer, pairs)| Some((*layer, pairs.get(key)?)))?;
        let (refusal, own) = (self.live.refusal(layer)?, self.live.current());
        let wanted = own.schema().settings([(key, text)]).ok()?.get(&MEMORY_RESERVED);
        let is_overridden = own.shown().get(key).is_some_and(|own| own.layer > layer);
        (wanted > own.get(&MEMORY_RESERVED) && !is_overridden)
            .then(|| format!("this host has refused {layer}, which sets `{key}`: {refusal}"))
    }

    /// When each shared override ends.
    pub(super) fn expiries(&self) -> BTreeMap<String, Timestamp> {
        self.shared.at(clock::wall()).expiries()
    }

    /// When [`follow`](Self::follow) should next be called, if nothing changes.
    pub(super) fn next_expiry(&self) -> Duration {
        let Some(next) = self.expiries().into_values().min() else { return Duration::MAX };
        // The wall clock can step while a timer runs.
        Duration::try_from(next.duration_since(clock::wall())).unwrap_or_default().min(LONGEST_WAIT)
    }

    /// The name under which this host, or the process before it, last registered.
    pub(super) fn registration(&self) -> Option<&str> {
        self.stored.registration.as_deref()
    }

    pub(super) async fn store_registration(&mut self, name: &str) {
        self.store(StoredLayers { registration: Some(name.to_owned()), ..self.stored.clone() })
            .await;
    }

    /// Tries to put a layer in force, and returns the error if it is refused.
    async fn offer(&self, layer: Layer, pairs: Pairs) -> Option<String> {
        let live = self.live.clone();
        match tokio::task::spawn_blocking(move || live.replace_layer(layer, pairs)).await {
            Ok(offered) => offered.err().map(|error| error.to_string()),
            Err(_) => Some("the host is stopping".to_owned()),
        }
    }

    async fn store(&mut self, stored: StoredLayers) {
        if stored == self.stored {
            return;
        }
        let write = self.state.store(FILE, VERSION, &stored);
        self.stored = stored;
        let writing = tokio::task::spawn_blocking(move || write.wait());
        // The state folder reports a failure, and a disk that hangs must not hold up admission.
        let _ = tokio::time::timeout(STORE_WAIT, writing).await;
    }
}

const FILE: &str = "cluster";
const VERSION: u32 = 1;
const STORE_WAIT: Duration = Duration::from_secs(1);
const LONGEST_WAIT: Duration = Duration::from_secs(60);
