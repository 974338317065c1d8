//! Applies the two layers of settings that ZooKeeper holds, and remembers them.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use tokio::sync::watch;
use weir_base::audit::{AuditEntry, ValueChange};
use weir_base::settings::{Layer, Overrides, Pairs};
use weir_base::{clock, wait};
use weir_engine::live_settings::LiveSettings;
use weir_guards::admission::keys::MEMORY_RESERVED;

use crate::history::{Mark, Observed};
use crate::loss::Seen;
use crate::stored::Stored;

pub(super) struct ClusterLayers {
    live: LiveSettings,
    /// Each change goes to the state folder in the background.
    stored: watch::Sender<Stored>,
    shared: Overrides,
    /// What was last offered as each layer, whether or not it was taken.
    offered_fluss: Pairs,
    offered_shared: Pairs,
    /// The shared layer that is in force.
    accepted_shared: Pairs,
    /// Why the shared layer is not in force.
    pub(super) shared_error: Option<String>,
    /// The name under which this host, or the process before it, last registered.
    pub(super) registration: Option<String>,
}

impl ClusterLayers {
    /// Puts the remembered layers in force. It blocks.
    pub(super) fn restore(live: LiveSettings, stored: watch::Sender<Stored>) -> Self {
        let Stored { fluss: offered_fluss, shared, registration, .. } = stored.borrow().clone();
        let offered_shared = shared.at(clock::wall()).pairs();
        // Status says so if either is refused.
        let _ = live.replace_layer(Layer::Fluss, offered_fluss.clone());
        let shared_error = live.replace_layer(Layer::Shared, offered_shared.clone()).err();
        Self {
            live,
            stored,
            shared,
            offered_fluss,
            accepted_shared: offered_shared.clone(),
            offered_shared,
            shared_error: shared_error.map(|error| error.to_string()),
            registration,
        }
    }

    /// The part of Fluss's config that Weir reads. The rest can hold Fluss's secrets, which have no
    /// place in the state folder or in Weir's znodes.
    ///
    /// To Fluss a null removes the file's value too, so that the default applies.
    pub(super) fn read_from(&self, fluss_config: &BTreeMap<String, Option<String>>) -> Pairs {
        let schema = self.live.current().schema();
        let read = fluss_config.iter().filter_map(|(key, value)| {
            let text = match schema.find(key) {
                Some(spec) => value.as_deref().or(spec.default).unwrap_or_default(),
                None => value.as_deref().filter(|_| key.starts_with("weir."))?,
            };
            Some((key.clone(), text.to_owned()))
        });
        read.collect()
    }

    /// Whether these are the shared settings that [`follow`](Self::follow) was last given.
    pub(super) fn was_given(&self, shared: &Overrides) -> bool {
        self.shared == *shared
    }

    /// Records how the shared settings have changed, before [`follow`](Self::follow) gets them.
    pub(super) fn audit(&self, shared: &Overrides, entries: &[AuditEntry]) {
        let wall = clock::wall();
        let mut found =
            ValueChange::between(self.live.current().schema(), &self.shared, shared, wall);
        // What a new host finds is no change.
        if self.registration.is_none() {
            found.clear();
        }
        self.live.audit().merge_shared(entries, found, wall);
    }

    /// The first of the keys that local overrides hold. Those that hide a shared value come first.
    pub(super) fn local_keys(&self) -> Vec<String> {
        let mut keys = self.live.current().keys_in(Layer::Local);
        keys.sort_by_key(|key| !self.shared.holds(key));
        keys.truncate(MAX_LOCAL_KEYS);
        keys
    }

    /// Offers each layer that has changed, or in which an override has expired. `None` leaves a
    /// layer as it was. A shared layer that was refused is offered again each time that it is
    /// given.
    pub(super) async fn follow(&mut self, fluss: Option<&Pairs>, shared: Option<&Overrides>) {
        if let Some(pairs) = fluss.filter(|pairs| **pairs != self.offered_fluss) {
            self.offered_fluss.clone_from(pairs);
            self.offer(Layer::Fluss, pairs.clone()).await;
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
            } else if self.shared == self.stored.borrow().shared {
                self.expire_one_by_one(pairs).await;
            }
        }
        // A change in any layer may have put a refused one in force.
        if self.live.refusal(Layer::Shared).is_none() {
            self.shared_error = None;
            self.accepted_shared.clone_from(&self.offered_shared);
        }
    }

    /// What this host remembers of the cluster.
    pub(super) fn stored(&self) -> Stored {
        self.stored.borrow().clone()
    }

    /// Remembers a state of ZooKeeper that has lost nothing, and that was given to
    /// [`follow`](Self::follow). A layer that is refused keeps its earlier values, and their mark.
    pub(super) fn remember(&self, seen: &Seen<'_>) {
        let mut stored = self.stored();
        let marks = stored.marks.get_or_insert_default();
        seen.advance(marks);
        let is_taken = |layer, node: &Observed| {
            self.live.refusal(layer).is_none() || *node == Observed::Unreadable
        };
        if is_taken(Layer::Fluss, seen.fluss.node) {
            marks.fluss = seen.fluss.node.mark();
            stored.fluss = seen.fluss.values.cloned().unwrap_or(stored.fluss);
        }
        if is_taken(Layer::Shared, seen.shared.node) {
            marks.shared = seen.shared.node.mark();
            stored.shared = seen.shared.values.cloned().unwrap_or(stored.shared);
        }
        stored.registration.clone_from(&self.registration);
        wait::set_if_changed(&self.stored, stored);
    }

    /// Remembers this host's own write to the ledger.
    pub(super) fn remember_ledger(&self, mark: Mark) {
        self.stored.send_modify(|stored| stored.marks.get_or_insert_default().ledger = Some(mark));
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
        let is_overridden = own.layer(&MEMORY_RESERVED) > Some(layer);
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

    /// Whether an operator has set the replica limit for this host alone.
    pub(super) fn overrides_limit_locally(&self) -> bool {
        self.live.current().layer(&MEMORY_RESERVED) == Some(Layer::Local)
    }

    /// Tries to put a layer in force, and returns the error if it is refused.
    async fn offer(&self, layer: Layer, pairs: Pairs) -> Option<String> {
        let live = self.live.clone();
        match tokio::task::spawn_blocking(move || live.replace_layer(layer, pairs)).await {
            Ok(offered) => offered.err().map(|error| error.to_string()),
            Err(_) => Some("the host is stopping".to_owned()),
        }
    }
}

const LONGEST_WAIT: Duration = Duration::from_secs(60);
/// They go into a registration, which every host reads.
const MAX_LOCAL_KEYS: usize = 64;
