//! Settings: the file that holds them, and the layers that override it.
//!
//! Each feature declares its keys with [`keys!`](crate::keys), and the parser is handed them as a
//! [`Schema`]. [`Layers`] holds what was typed, and resolves it into [`Settings`], which are valid
//! and never change. Only [`Sources`] does I/O.

mod error;
mod file;
mod key;
pub mod kind;
mod layers;
mod overrides;
pub mod quantity;
mod quoting;
mod schema;
mod sources;
mod spelling;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use self::error::SettingsError;
pub use self::file::{MAX_FILE_BYTES, Outline, SettingsFile};
pub use self::key::{Key, Scope, Spec};
pub use self::layers::{Layer, Layers, Origin, Pairs};
pub use self::overrides::{Edit, Overrides};
pub use self::quoting::join_list;
pub use self::schema::{Check, Schema};
pub use self::sources::{FileContent, Sources};
use crate::text;

/// Follows the settings in force.
pub type SettingsWatch = tokio::sync::watch::Receiver<Arc<Settings>>;

/// The value of every key that is set or has a default, each checked against its kind.
#[derive(Clone, PartialEq)]
pub struct Settings {
    schema: &'static Schema,
    entries: BTreeMap<String, Entry>,
    warnings: Vec<String>,
    file: Option<Arc<Outline>>,
}

#[derive(Clone, PartialEq)]
struct Entry {
    /// As it was typed, without quotes.
    text: String,
    origin: Origin,
}

/// One setting as people see it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Shown {
    /// The value in its usual spelling. That of a secret is hidden.
    pub value: String,
    /// The layer that set it.
    pub layer: Layer,
    /// The same in words, with the file and line if it has them.
    pub source: String,
}

impl Schema {
    /// The settings when nobody sets any.
    pub fn defaults(&'static self) -> Settings {
        let defaults = self.all().filter_map(|spec| {
            let entry = Entry { text: spec.default?.to_owned(), origin: Layer::Default.into() };
            Some((spec.name.to_owned(), entry))
        });
        Settings { schema: self, entries: defaults.collect(), warnings: Vec::new(), file: None }
    }

    /// The defaults with these on top, as `--set` gives them. The last of a key wins.
    pub fn settings(
        &'static self,
        pairs: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>,
    ) -> Result<Settings, SettingsError> {
        let sets = pairs.into_iter().map(|(key, text)| (key.as_ref().into(), text.as_ref().into()));
        Sources::new(None, sets.collect()).read(self)
    }
}

impl Settings {
    /// The keys that these settings may have.
    pub fn schema(&self) -> &'static Schema {
        self.schema
    }

    /// The keys and values that a decision's policy is given, as they were typed.
    pub fn policy_pairs(&self, decision: &str) -> Pairs {
        let given = self.entries.iter().filter(|(key, entry)| {
            let is_given = |spec: &Spec| {
                spec.policy == Some(decision)
                    || (spec.is_for_every_policy && spec.default != Some(&entry.text))
            };
            !entry.text.is_empty() && self.schema.find(key).is_some_and(is_given)
        });
        given.map(|(key, entry)| (key.clone(), entry.text.clone())).collect()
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
    pub fn is_set_for<T>(&self, family: &Key<T>, member: &str) -> bool {
        let entry = self.entries.get(&family.name_for(member));
        entry.is_some_and(|entry| entry.origin.layer() != Layer::Default)
    }

    /// The value of a key that only a policy declares, as it was typed.
    #[doc(hidden)]
    pub fn text(&self, key: &str) -> Option<&str> {
        self.entries.get(key).map(|entry| entry.text.as_str())
    }

    /// The layer that a key's value comes from, if it has one.
    #[doc(hidden)]
    pub fn layer<T>(&self, key: &Key<T>) -> Option<Layer> {
        self.entries.get(key.name()).map(|entry| entry.origin.layer())
    }

    /// Whether any value in force comes from this layer.
    #[doc(hidden)]
    pub fn has_layer(&self, layer: Layer) -> bool {
        self.entries.values().any(|entry| entry.origin.layer() == layer)
    }

    /// The keys whose values come from this layer.
    #[doc(hidden)]
    pub fn keys_in(&self, layer: Layer) -> Vec<String> {
        let entries = self.entries.iter().filter(|(_, entry)| entry.origin.layer() == layer);
        entries.map(|(key, _)| key.clone()).collect()
    }

    /// The settings file, if there is one.
    #[doc(hidden)]
    pub fn file(&self) -> Option<&Outline> {
        self.file.as_deref()
    }

    /// Warnings about values that work but may be mistakes, each with its place.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }

    /// Every value, and where it came from.
    pub fn shown(&self) -> BTreeMap<String, Shown> {
        let shown = self.entries.iter().map(|(key, entry)| {
            let value = if self.schema.is_secret(key) {
                HIDDEN.to_owned()
            } else {
                text::printable(&entry.usual_spelling(self.schema, key), layers::MAX_VALUE_BYTES)
            };
            let source = entry.origin.to_string();
            (key.clone(), Shown { value, layer: entry.origin.layer(), source })
        });
        shown.collect()
    }

    /// An error about a key's value, with the place where it was set.
    pub fn error_at(&self, key: &str, message: impl AsRef<str>) -> SettingsError {
        SettingsError::new(self.warning_at(key, message))
    }

    /// Like [`Self::error_at`], for a key that conflicts with another that `message` names. If only
    /// the other key was set, the error gives the place of that one.
    pub fn conflict_at(&self, key: &str, message: &str) -> SettingsError {
        let is_set = |entry: &Entry| entry.origin.layer() != Layer::Default;
        let other = self.entries.iter().find(|(other, e)| is_set(e) && message.contains(*other));
        match other.filter(|_| !self.entries.get(key).is_some_and(is_set)) {
            Some((_, entry)) => entry.origin.error(key, message),
            None => self.error_at(key, message),
        }
    }

    /// A warning about a key's value, with the place where it was set.
    pub fn warning_at(&self, key: &str, message: impl AsRef<str>) -> String {
        match self.entries.get(key) {
            Some(entry) => entry.remark(self.schema, key, message.as_ref()),
            None => Origin::from(Layer::Default).remark(key, message.as_ref()),
        }
    }

    /// Puts back the values that `running` has for the keys that are read only at the start, and
    /// names those that differed.
    pub fn defer_to_restart(&mut self, running: &Self) -> Result<Vec<String>, SettingsError> {
        let mut deferred = Vec::new();
        for key in self.schema.all().filter(|spec| spec.needs_restart).map(|spec| spec.name) {
            if self.usual_spelling(key) != running.usual_spelling(key) {
                self.entries.remove(key);
                self.entries.extend(running.entries.get(key).map(|e| (key.to_owned(), e.clone())));
                deferred.push(key.to_owned());
            }
        }
        // The old values must suit the new ones too.
        self.schema.check(self, &mut Vec::new())?;
        Ok(deferred)
    }

    /// The keys whose values differ between the two.
    pub fn differences(&self, other: &Self) -> Vec<String> {
        let added = other.entries.keys().filter(|key| !self.entries.contains_key(*key));
        let differs = |key: &&String| self.usual_spelling(key) != other.usual_spelling(key);
        self.entries.keys().chain(added).filter(differs).cloned().collect()
    }

    fn usual_spelling(&self, key: &str) -> Option<String> {
        Some(self.entries.get(key)?.usual_spelling(self.schema, key))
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
    fn usual_spelling(&self, schema: &Schema, key: &str) -> String {
        let respelt = schema.find(key).and_then(|spec| (spec.respell)(&self.text).ok());
        respelt.unwrap_or_else(|| self.text.clone())
    }

    fn remark(&self, schema: &Schema, key: &str, message: &str) -> String {
        if schema.is_secret(key) && !self.text.is_empty() {
            return self.origin.remark(key, &message.replace(&self.text, HIDDEN));
        }
        self.origin.remark(key, message)
    }
}

pub(crate) const HIDDEN: &str = "(hidden)";

/// Parses any bytes as a settings file.
///
/// # Panics
///
/// If a value, as `weir config show` prints it, does not read back as the same value.
#[cfg(feature = "testing")]
pub fn fuzz(schema: &'static Schema, data: &[u8]) {
    let Ok(file) = SettingsFile::parse(schema, "fuzz", data) else { return };
    let Ok(settings) = Layers::new(schema, Arc::new(file)).resolve() else { return };
    for (key, entry) in &settings.entries {
        let usual = entry.usual_spelling(schema, key);
        let again = schema.find(key).map(|spec| (spec.respell)(&usual));
        assert_eq!(again, Some(Ok(usual)), "{key}");
    }
}
