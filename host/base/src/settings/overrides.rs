//! Values that are set at run time, on one host or on all, and that may expire.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::layers::{Layer, Origin, Pairs};
use super::{Schema, Scope, SettingsError};

/// What `weir config set` or `unset` asks for.
#[derive(Clone, Debug, Default)]
pub struct Edit {
    /// The keys to override.
    pub set: Pairs,
    /// The keys whose overrides end.
    pub unset: Vec<String>,
    /// How long the new overrides last, if they are temporary.
    pub expires_after: Option<Duration>,
}

/// The overrides of one layer. Its JSON is a stored format.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Overrides {
    lasting: Pairs,
    /// These hide the lasting ones, which apply again when these expire.
    #[serde(rename = "lapsing")]
    temporary: BTreeMap<String, Temporary>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Temporary {
    value: String,
    until: Timestamp,
}

impl Edit {
    /// Refuses the keys that `layer` cannot hold. Any override can be unset, since a later version
    /// may have set it.
    pub fn check(&self, schema: &Schema, layer: Layer) -> Result<(), SettingsError> {
        if self.expires_after.is_some_and(|after| after.is_zero() || after > MAX_LIFETIME) {
            return Err(SettingsError::new("an override must last more than 0s and at most 365d"));
        }
        for key in self.set.keys() {
            let refuse = |why: &str| Origin::from(Layer::Default).error(key, why);
            let spec = schema.require(key).map_err(|unknown| refuse(&unknown))?;
            if spec.needs_restart {
                return Err(refuse(
                    "it is read only at the start: change the file, and restart Weir",
                ));
            }
            if layer == Layer::Shared && spec.scope == Scope::Local {
                return Err(refuse("each host sets this key for itself: add --local"));
            }
        }
        Ok(())
    }
}

const MAX_LIFETIME: Duration = Duration::from_hours(365 * 24);

impl Overrides {
    /// Every value, expired or not.
    pub fn pairs(&self) -> Pairs {
        let temporary = self.temporary.iter().map(|(key, it)| (key.clone(), it.value.clone()));
        self.lasting.clone().into_iter().chain(temporary).collect()
    }

    /// When each temporary override expires.
    pub fn expiries(&self) -> BTreeMap<String, Timestamp> {
        self.temporary.iter().map(|(key, it)| (key.clone(), it.until)).collect()
    }

    /// Whether the key has an override.
    pub fn holds(&self, key: &str) -> bool {
        self.lasting.contains_key(key) || self.temporary.contains_key(key)
    }

    /// The value that wins, and its end if it is temporary.
    pub(crate) fn get(&self, key: &str) -> Option<(&str, Option<Timestamp>)> {
        match self.temporary.get(key) {
            Some(Temporary { value, until }) => Some((value, Some(*until))),
            None => Some((self.lasting(key)?, None)),
        }
    }

    pub(crate) fn lasting(&self, key: &str) -> Option<&str> {
        self.lasting.get(key).map(String::as_str)
    }

    /// Without the temporary overrides whose time of expiry `is_over`.
    pub fn without(&self, is_over: impl Fn(Timestamp) -> bool) -> Self {
        let mut rest = self.clone();
        rest.temporary.retain(|_, it| !is_over(it.until));
        rest
    }

    /// Those that have not expired at `wall`.
    pub fn at(&self, wall: Timestamp) -> Self {
        self.without(|until| until <= wall)
    }

    /// Makes the change. `wall` is the present time.
    pub fn apply(&mut self, edit: &Edit, wall: Timestamp) {
        self.lasting.retain(|key, _| !edit.unset.contains(key));
        self.temporary.retain(|key, _| !edit.unset.contains(key));
        for (key, value) in edit.set.clone() {
            if let Some(after) = edit.expires_after {
                let until = wall.saturating_add(after).unwrap_or(Timestamp::MAX);
                self.temporary.insert(key, Temporary { value, until });
            } else {
                self.temporary.remove(&key);
                self.lasting.insert(key, value);
            }
        }
    }
}
