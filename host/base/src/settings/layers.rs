//! The places that values come from, and how they add up to [`Settings`].

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Entry, Schema, Scope, Settings, SettingsError, SettingsFile, quoting, spelling};
use crate::text::{self, quoted};

/// Keys with their values as they were typed.
pub type Pairs = BTreeMap<String, String>;

/// Where a value comes from. Later wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Layer {
    /// Nobody set it.
    Default,
    /// The settings file.
    File,
    /// `--set`, another option, or an embedder's call.
    CommandLine,
    /// Fluss's dynamic config in ZooKeeper.
    Fluss,
    /// `weir config set`, for every host.
    Shared,
    /// `weir config set`, for this host.
    Local,
}

impl fmt::Display for Layer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Default => "default",
            Self::File => "the settings file",
            Self::CommandLine => "--set",
            Self::Fluss => "Fluss's dynamic config",
            Self::Shared => "config set",
            Self::Local => "config set --local",
        })
    }
}

/// A layer, or a line of the file.
#[derive(Clone, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names say it")]
pub enum Origin {
    Layer(Layer),
    Line { file: Arc<str>, number: usize },
}

impl Origin {
    pub(super) fn layer(&self) -> Layer {
        match self {
            Self::Layer(layer) => *layer,
            Self::Line { .. } => Layer::File,
        }
    }

    /// The form of every error and warning: place, key, cause and fix.
    pub(crate) fn remark(&self, key: &str, message: &str) -> String {
        let (key, message) = (quoted(key), text::printable(message, 1024));
        match self {
            Self::Layer(Layer::Default) => format!("{key}: {message}"),
            Self::Layer(layer) => format!("{key} ({layer}): {message}"),
            Self::Line { .. } => format!("{self}: {key}: {message}"),
        }
    }

    /// An error about `key` that names this place.
    pub fn error(&self, key: &str, message: &str) -> SettingsError {
        SettingsError::new(self.remark(key, message))
    }
}

impl From<Layer> for Origin {
    fn from(layer: Layer) -> Self {
        Self::Layer(layer)
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Layer(layer) => layer.fmt(f),
            Self::Line { file, number } => write!(f, "{file}:{number}"),
        }
    }
}

/// Everything that was typed, valid or not.
#[derive(Clone, PartialEq)]
pub struct Layers {
    schema: &'static Schema,
    /// The layer of the settings file.
    pub file: Arc<SettingsFile>,
    overrides: BTreeMap<Layer, Pairs>,
}

impl Layers {
    /// Layers that hold only a file.
    pub fn new(schema: &'static Schema, file: Arc<SettingsFile>) -> Self {
        Self { schema, file, overrides: BTreeMap::new() }
    }

    /// Replaces any layer but the file.
    pub fn replace(&mut self, layer: Layer, pairs: Pairs) {
        self.overrides.insert(layer, pairs);
        self.overrides.retain(|_, pairs| !pairs.is_empty());
    }

    /// What one layer holds, as it was typed.
    pub fn pairs(&self, layer: Layer) -> Pairs {
        if layer != Layer::File {
            return self.overrides.get(&layer).cloned().unwrap_or_default();
        }
        self.file.entries.iter().map(|(key, entry)| (key.clone(), entry.text.clone())).collect()
    }

    /// Checks each value, and the relations between those that win.
    pub fn resolve(&self) -> Result<Settings, SettingsError> {
        let mut settings = self.resolve_each()?;
        let mut warnings = std::mem::take(&mut settings.warnings);
        self.schema.check(&settings, &mut warnings)?;
        if let Some(more @ 1..) = warnings.len().checked_sub(MAX_WARNINGS) {
            warnings.truncate(MAX_WARNINGS);
            warnings.push(format!("{more} more warnings are not shown"));
        }
        Ok(Settings { warnings, ..settings })
    }

    /// Checks each value alone, also one that a later layer hides: it would return with an `unset`.
    pub fn resolve_each(&self) -> Result<Settings, SettingsError> {
        let mut settings = Settings { file: self.file.outline.clone(), ..self.schema.defaults() };
        let mut warnings = self.file.warnings.clone();
        let mut typed: Vec<_> = self.file.entries.clone().into_iter().collect();
        for (&layer, pairs) in &self.overrides {
            let origin = Origin::from(layer);
            for (key, value) in pairs {
                if is_read(self.schema, key, layer, &mut warnings)? {
                    let text = quoting::unquote(value.trim());
                    let text = text.map_err(|why| origin.error(key, &why))?;
                    typed.push((key.clone(), Entry { text, origin: origin.clone() }));
                }
            }
        }
        typed.sort_by_key(|(_, entry)| entry.origin.layer());
        for (key, entry) in typed {
            if !is_placeholder(&entry.text) {
                check_value(self.schema, &key, &entry)?;
            }
            let has_fallback =
                || self.overrides.get(&Layer::Default).is_some_and(|it| it.contains_key(&key));
            if entry.text.is_empty() && has_fallback() {
                continue;
            }
            settings.entries.insert(key, entry);
        }
        check_size(&settings)?;
        if settings.entries.keys().any(|key| self.schema.is_kafkas(key)) {
            for (key, text) in self.schema.all().filter_map(|it| Some((it.name, it.kafka_default?)))
            {
                let entry = Entry { text: text.to_owned(), origin: Layer::Default.into() };
                settings.entries.entry(key.to_owned()).or_insert(entry);
            }
        }
        let is_set = |key: &&str| settings.entries.get(*key).is_some_and(|it| !it.text.is_empty());
        let unread = self.schema.all().filter(|spec| spec.superseded_by.iter().any(is_set));
        let unread: Vec<_> = unread.map(|spec| spec.name).collect();
        settings.entries.retain(|key, it| !(unread.contains(&&**key) && is_placeholder(&it.text)));
        if let Some((key, _)) = settings.entries.iter().find(|(_, e)| is_placeholder(&e.text)) {
            let why = "Weir does not expand `${…}`: write the value out, or override it with --set";
            return Err(settings.error_at(key, why));
        }
        Ok(Settings { warnings, ..settings })
    }
}

/// Whether Weir takes this key from this layer. What was stored may be a later version's, so only
/// what is typed for this run can be an error.
fn is_read(
    schema: &Schema,
    key: &str,
    layer: Layer,
    warnings: &mut Vec<String>,
) -> Result<bool, SettingsError> {
    let origin = Origin::from(layer);
    let own = key.starts_with("weir.");
    let warning = match (schema.find(key), layer) {
        (Some(spec), Layer::Fluss | Layer::Shared) if spec.scope == Scope::Local => {
            Some("it is ignored, because each host sets this key for itself".to_owned())
        }
        (Some(_), _) => return Ok(true),
        (None, Layer::CommandLine) if own => {
            return Err(origin.error(key, &spelling::unknown(schema, key)));
        }
        (None, Layer::Fluss) if !own => None,
        (None, Layer::CommandLine) => spelling::near_miss(key, schema.all())
            .or_else(|| Some("Weir does not read this key".to_owned())),
        (None, _) => Some("it is ignored, because this version of Weir has no such key".to_owned()),
    };
    warnings.extend(warning.map(|warning| origin.remark(key, &warning)));
    Ok(false)
}

/// Only families of keys can be many, so the others do not take from their room.
fn check_size(settings: &Settings) -> Result<(), SettingsError> {
    let is_member = |key: &&String| settings.schema.find(key).is_some_and(|it| it.name != *key);
    let bytes: usize = settings.entries.iter().map(|(key, it)| key.len() + it.text.len()).sum();
    let excess = if settings.entries.keys().filter(is_member).count() > MAX_KEYS {
        format!("more than {MAX_KEYS} keys of policies and targets are set")
    } else if bytes > MAX_TOTAL_BYTES {
        format!("the keys and values take more than {}", text::size(MAX_TOTAL_BYTES as u64))
    } else {
        return Ok(());
    };
    Err(SettingsError::new(format!("{excess}: remove some")))
}

fn check_value(schema: &Schema, key: &str, entry: &Entry) -> Result<(), SettingsError> {
    let problem = if key.len() > MAX_KEY_BYTES {
        Some(format!("a key has at most {MAX_KEY_BYTES} bytes: shorten it"))
    } else if text::printable(key, MAX_KEY_BYTES) != key || key.contains(char::is_whitespace) {
        Some("the key has a space or a control character: remove it".to_owned())
    } else if entry.text.len() > MAX_VALUE_BYTES {
        Some(format!("a value has at most {MAX_VALUE_BYTES} bytes: shorten it"))
    } else if entry.text.contains(|c: char| c.is_control() && c != '\t') {
        Some("the value has a control character: remove it".to_owned())
    } else if entry.text.contains(char::REPLACEMENT_CHARACTER) {
        Some("the value is not UTF-8: save the file as UTF-8".to_owned())
    } else {
        schema.find(key).and_then(|spec| (spec.respell)(&entry.text).err())
    };
    problem.map_or(Ok(()), |problem| Err(SettingsError::new(entry.remark(schema, key, &problem))))
}

/// What a server's config providers, or a template that was never filled in, leave in a file.
fn is_placeholder(text: &str) -> bool {
    text.split_once("${")
        .is_some_and(|(before, after)| !before.ends_with('$') && after.contains('}'))
}

pub(super) const MAX_KEY_BYTES: usize = 512;
pub(super) const MAX_VALUE_BYTES: usize = 16 * 1024;
const MAX_KEYS: usize = 4096;
const MAX_TOTAL_BYTES: usize = 4 << 20;
const MAX_WARNINGS: usize = 100;
