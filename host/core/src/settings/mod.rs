//! Settings: the keys that Weir reads, the file that holds them, and the layers that override it.
//!
//! Nothing here does I/O. [`Layers`] holds what was typed, and resolves it into [`Settings`], which
//! are valid and never change.

mod error;
mod file;
mod key;
pub mod keys;
pub(crate) mod kind;
mod layers;
mod overrides;
mod quantity;
mod quoting;
mod spelling;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use self::error::SettingsError;
pub(crate) use self::file::{MAX_FILE_BYTES, SettingsFile};
pub use self::key::{Key, Scope, Spec};
pub use self::layers::{Layer, Pairs};
pub(crate) use self::layers::{Layers, Origin};
pub use self::overrides::Edit;
pub(crate) use self::overrides::Overrides;
pub use self::quantity::duration as parse_duration;
pub use self::quoting::join_list;
pub(crate) use self::spelling::require_known;
use crate::decision::DecisionKind;
use crate::decision::configure::Setting;
use crate::{clock, text};

/// Follows the settings in force.
pub type SettingsWatch = tokio::sync::watch::Receiver<Arc<Settings>>;

/// The value of every key that is set or has a default, each checked against its kind.
#[derive(Clone, PartialEq)]
pub struct Settings {
    entries: BTreeMap<String, Entry>,
    warnings: Vec<String>,
}

#[derive(Clone, PartialEq)]
struct Entry {
    /// As it was typed, without quotes.
    text: String,
    origin: Origin,
}

/// One setting as people see it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shown {
    /// The value in its usual spelling. That of a secret is hidden.
    pub value: String,
    /// The layer that set it.
    pub layer: Layer,
    /// The same in words, with the file and line if it has them.
    pub source: String,
}

impl Default for Settings {
    fn default() -> Self {
        let defaults = keys::all().filter_map(|spec| {
            let entry = Entry { text: spec.default?.to_owned(), origin: Layer::Default.into() };
            Some((spec.name.to_owned(), entry))
        });
        Self { entries: defaults.collect(), warnings: Vec::new() }
    }
}

impl Settings {
    /// The defaults with these on top, as `--set` gives them. The last of a key wins.
    pub fn from_pairs(
        pairs: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>,
    ) -> Result<Self, SettingsError> {
        let mut layers = Layers::default();
        layers.replace(Layer::CommandLine, layers::collect(pairs));
        layers.resolve()
    }

    /// A key's value. This parses text, so a hot path should read it once for each change.
    pub fn get<T: Default>(&self, key: &Key<T>) -> T {
        self.read(key, key.name())
    }

    /// The value of one member of a family, such as `kraft` of `weir.metadata.<target>.max-bytes`.
    pub fn get_for<T: Default>(&self, family: &Key<T>, member: &str) -> T {
        self.read(family, &family.name_for(member))
    }

    /// The members of a family that have a value.
    pub fn members<T>(&self, family: &Key<T>) -> Vec<String> {
        self.entries.keys().filter_map(|key| family.spec.member(key)).map(str::to_owned).collect()
    }

    /// Whether somebody set the key, even if to its default.
    pub fn is_set<T>(&self, key: &Key<T>) -> bool {
        self.is_set_for(key, "")
    }

    /// The same for one member of a family.
    pub(crate) fn is_set_for<T>(&self, family: &Key<T>, member: &str) -> bool {
        let entry = self.entries.get(&family.name_for(member));
        entry.is_some_and(|entry| entry.origin.layer() != Layer::Default)
    }

    /// What works but deserves a look, each with its place.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Every value, and where it came from.
    pub fn shown(&self) -> BTreeMap<String, Shown> {
        let shown = self.entries.iter().map(|(key, entry)| {
            let value = if keys::is_secret(key) {
                HIDDEN.to_owned()
            } else {
                text::printable(&entry.usual_spelling(key), layers::MAX_VALUE_BYTES)
            };
            let source = entry.origin.to_string();
            (key.clone(), Shown { value, layer: entry.origin.layer(), source })
        });
        shown.collect()
    }

    /// What a decision's policy is given, sorted by key.
    pub(crate) fn for_policy(&self, decision: DecisionKind) -> Vec<Setting> {
        let given = self.entries.iter().filter(|(key, entry)| {
            !entry.text.is_empty()
                && keys::find(key).is_some_and(|spec| spec.policy == Some(decision))
        });
        given
            .map(|(key, Entry { text, .. })| Setting {
                key: key.clone(),
                text: text.clone(),
                number: quantity::number(text).ok(),
                bytes: quantity::size(text).ok(),
                millis: quantity::duration(text).ok().map(clock::millis),
                flag: quantity::flag(text),
            })
            .collect()
    }

    /// A refusal of a key's value, with the place where it was set.
    pub(crate) fn error_at(&self, key: &str, message: impl AsRef<str>) -> SettingsError {
        SettingsError::new(self.warning_at(key, message))
    }

    /// The same for a key that may clash with one that `message` names. If only that one was set,
    /// it is its place that the operator needs.
    pub(crate) fn clash_at(&self, key: &str, message: &str) -> SettingsError {
        let is_set = |entry: &Entry| entry.origin.layer() != Layer::Default;
        let other = self.entries.iter().find(|(other, e)| is_set(e) && message.contains(*other));
        match other.filter(|_| !self.entries.get(key).is_some_and(is_set)) {
            Some((_, entry)) => entry.origin.error(key, message),
            None => self.error_at(key, message),
        }
    }

    /// A remark on a key's value, with the place where it was set.
    pub(crate) fn warning_at(&self, key: &str, message: impl AsRef<str>) -> String {
        match self.entries.get(key) {
            Some(entry) => entry.remark(key, message.as_ref()),
            None => Origin::from(Layer::Default).remark(key, message.as_ref()),
        }
    }

    /// Puts back the values that `running` has for the keys that are read only at the start, and
    /// names those that differed.
    pub(crate) fn defer_to_restart(
        &mut self,
        running: &Self,
    ) -> Result<Vec<String>, SettingsError> {
        let mut deferred = Vec::new();
        for key in keys::all().filter(|spec| spec.needs_restart).map(|spec| spec.name) {
            let value = |settings: &Self| settings.entries.get(key).map(|e| e.usual_spelling(key));
            if value(self) != value(running) {
                self.entries.remove(key);
                self.entries.extend(running.entries.get(key).map(|e| (key.to_owned(), e.clone())));
                deferred.push(key.to_owned());
            }
        }
        // The old values must suit the new ones too.
        keys::check(self, &mut Vec::new())?;
        Ok(deferred)
    }

    /// The keys whose values differ between the two.
    pub(crate) fn differences(&self, other: &Self) -> Vec<String> {
        let added = other.entries.keys().filter(|key| !self.entries.contains_key(*key));
        let differs = |key: &&String| {
            let value = |settings: &Self| settings.entries.get(*key).map(|e| e.usual_spelling(key));
            value(self) != value(other)
        };
        self.entries.keys().chain(added).filter(differs).cloned().collect()
    }

    /// For the fuzzer: what `config show` prints must read back as the same value.
    pub(crate) fn assert_spelling_is_stable(&self) {
        for (key, entry) in &self.entries {
            let usual = entry.usual_spelling(key);
            let again = keys::find(key).map(|spec| (spec.respell)(&usual));
            assert_eq!(again, Some(Ok(usual)), "{key}");
        }
    }

    fn read<T: Default>(&self, key: &Key<T>, name: &str) -> T {
        // Every entry has passed `read` already, so the default stands only for "not set".
        self.entries.get(name).and_then(|entry| (key.read)(&entry.text).ok()).unwrap_or_default()
    }
}

impl fmt::Debug for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.shown().iter().map(|(key, shown)| (key, &shown.value))).finish()
    }
}

impl Entry {
    fn usual_spelling(&self, key: &str) -> String {
        let respelt = keys::find(key).and_then(|spec| (spec.respell)(&self.text).ok());
        respelt.unwrap_or_else(|| self.text.clone())
    }

    fn remark(&self, key: &str, message: &str) -> String {
        if keys::is_secret(key) && !self.text.is_empty() {
            return self.origin.remark(key, &message.replace(&self.text, HIDDEN));
        }
        self.origin.remark(key, message)
    }
}

const HIDDEN: &str = "(hidden)";
