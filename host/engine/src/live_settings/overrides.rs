//! This host's own overrides, and when they expire.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use weir_base::audit::ValueChange;
use weir_base::settings::{Edit, Layer, Origin, Overrides, Pairs, Schema, SettingsError};
use weir_base::state::{PendingWrite, StateDir};

/// An edit that is in force.
#[derive(Debug)]
#[non_exhaustive]
pub struct Edited {
    /// Why a restart would forget it.
    pub not_stored: Option<String>,
}

/// What the state folder keeps of the settings.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Stored {
    #[serde(flatten)]
    overrides: Overrides,
    /// Each time of expiry on the monotonic clock. One that had passed at the start has none.
    #[serde(skip)]
    deadlines: BTreeMap<Timestamp, Instant>,
    /// The settings file, once it has been seen to hold something.
    #[serde(default)]
    pub(super) filled_file: Option<String>,
}

impl Stored {
    /// The state folder reports a file that cannot be read.
    pub(super) fn load(state: &StateDir, now: Instant, wall: Timestamp) -> Self {
        let mut stored: Self = state.load(FILE, VERSION).ok().flatten().unwrap_or_default();
        stored.set_deadlines(now, wall);
        stored
    }

    pub(super) fn store(&self, state: &StateDir) -> PendingWrite {
        state.store(FILE, VERSION, self)
    }

    pub(super) fn pairs(&self, schema: &Schema) -> Pairs {
        let mut pairs = self.overrides.pairs();
        // Another version may have stored a key that needs a restart. It is too late to apply it.
        pairs.retain(|key, _| !schema.find(key).is_some_and(|spec| spec.needs_restart));
        pairs
    }

    pub(super) fn expiries(&self) -> BTreeMap<String, Timestamp> {
        self.overrides.expiries()
    }

    pub(super) fn edited(
        &self,
        schema: &Schema,
        edit: &Edit,
        now: Instant,
        wall: Timestamp,
    ) -> Result<Self, SettingsError> {
        if let Some(key) = edit.unset.iter().find(|key| !self.overrides.holds(key)) {
            let why = schema.require(key).err().unwrap_or_else(|| {
                "this host has no override of it: `weir config show` says where it is set".into()
            });
            return Err(Origin::from(Layer::Default).error(key, &why));
        }
        let mut edited = self.clone();
        edited.overrides.apply(edit, wall);
        edited.set_deadlines(now, wall);
        Ok(edited)
    }

    pub(super) fn changes_in(
        &self,
        edited: &Self,
        schema: &Schema,
        wall: Timestamp,
    ) -> Vec<ValueChange> {
        ValueChange::between(schema, &self.overrides, &edited.overrides, wall)
    }

    /// A deadline that is set already stays, so that a jump of the wall clock does not move it.
    fn set_deadlines(&mut self, now: Instant, wall: Timestamp) {
        let deadline = |until: Timestamp| {
            let from_wall = || now.checked_add(until.duration_since(wall).try_into().ok()?);
            Some((until, self.deadlines.get(&until).copied().or_else(from_wall)?))
        };
        self.deadlines = self.expiries().into_values().filter_map(deadline).collect();
    }

    /// The edits that have expired, each identified by its time of expiry.
    pub(super) fn due(&self, now: Instant) -> BTreeSet<Timestamp> {
        let is_due = |until: &Timestamp| self.deadlines.get(until).is_none_or(|&at| at <= now);
        self.expiries().into_values().filter(is_due).collect()
    }

    pub(super) fn without(&self, edits: &BTreeSet<Timestamp>) -> Self {
        Self { overrides: self.overrides.without(|until| edits.contains(&until)), ..self.clone() }
    }

    /// The time until one expires, or until one that could not is tried again.
    pub(super) fn next_wait(&self, now: Instant) -> Option<Duration> {
        let left = |until| self.deadlines.get(&until)?.checked_duration_since(now);
        self.expiries().into_values().map(|until| left(until).unwrap_or(EXPIRY_RETRY)).min()
    }
}

const FILE: &str = "overrides";
const VERSION: u32 = 1;
const EXPIRY_RETRY: Duration = Duration::from_secs(5);
