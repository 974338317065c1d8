//! Which layers are in force, which were refused, and what changed lately.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use weir_base::alerts::Alert;
use weir_base::settings::{Layer, Layers, Pairs, Settings, SettingsError, SettingsFile, Shown};

use crate::alerts;
use crate::policy::{Policies, Staged};

/// The `settings` section of status.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct SettingsStatus {
    /// It starts at 1, and rises with each change of a value.
    pub generation: u64,
    /// The settings file.
    pub file: Option<String>,
    /// The values that were set at run time, and so are in no file.
    pub overrides: BTreeMap<String, Shown>,
    /// When each of this host's temporary overrides ends.
    #[serde(rename = "lapses")]
    #[cfg_attr(feature = "schema", schemars(with = "BTreeMap<String, weir_base::schema::Time>"))]
    pub expiries: BTreeMap<String, Timestamp>,
    /// The keys whose new values wait for a restart.
    pub needs_restart: Vec<String>,
    /// The layers whose latest content is not in force, and why.
    pub refused: BTreeMap<Layer, String>,
    /// Values that work but may be mistakes.
    pub warnings: Vec<String>,
    /// The recent changes, the latest first.
    pub changes: Vec<Change>,
    /// The alerts about overrides that have expired but cannot be removed.
    #[serde(skip)]
    pub(super) overdue: Vec<String>,
}

/// A change that was applied or refused.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(rename = "LayerChange"))]
#[non_exhaustive]
pub struct Change {
    /// When it was applied or refused.
    #[cfg_attr(feature = "schema", schemars(with = "weir_base::schema::Time"))]
    pub at: Timestamp,
    /// The layer that changed.
    pub layer: Layer,
    /// The first of the keys whose values changed.
    pub keys: Vec<String>,
    /// Why none of it was applied.
    pub error: Option<String>,
}

impl SettingsStatus {
    pub(super) fn alerts(&self) -> impl Iterator<Item = Alert> {
        let refused = self.refused.iter().map(|(layer, error)| {
            format!(
                "a change in {layer} was refused, and the earlier values stay in force: {error}"
            )
        });
        let waiting = (!self.needs_restart.is_empty())
            .then(|| format!("restart Weir to apply `{}`", self.needs_restart.join("`, `")));
        let refused = refused.map(|message| alerts::SETTINGS_REFUSED.alert(message));
        let overdue = self.overdue.iter().map(|message| alerts::OVERRIDE_OVERDUE.alert(message));
        refused.chain(overdue).chain(waiting.map(|message| alerts::RESTART_NEEDED.alert(message)))
    }
}

/// The new content of one layer.
#[derive(Clone, PartialEq)]
pub(super) enum Content {
    File(Result<Arc<SettingsFile>, SettingsError>),
    Pairs(Layer, Pairs),
}

impl Content {
    fn layer(&self) -> Layer {
        match self {
            Self::File(_) => Layer::File,
            Self::Pairs(layer, _) => *layer,
        }
    }
}

pub(super) struct LayerState {
    layers: Layers,
    settings: Arc<Settings>,
    policies: Policies,
    refused: BTreeMap<Layer, (Content, SettingsError)>,
    /// The parts of status that cannot be derived from the other fields.
    pub(super) status: SettingsStatus,
}

/// A change that has passed every check.
struct Validated<'a> {
    layers: Layers,
    settings: Arc<Settings>,
    needs_restart: Vec<String>,
    staged: Staged<'a>,
}

impl LayerState {
    pub(super) fn new(
        layers: Layers,
        settings: Arc<Settings>,
        policies: Policies,
        file: Option<String>,
    ) -> Self {
        settings.warnings().iter().for_each(|warning| tracing::warn!("{warning}"));
        let status = SettingsStatus { generation: 1, file, ..SettingsStatus::default() };
        Self { layers, settings, policies, refused: BTreeMap::new(), status }
    }

    pub(super) fn settings(&self) -> Arc<Settings> {
        Arc::clone(&self.settings)
    }

    pub(super) fn is_refused(&self, layer: Layer) -> bool {
        self.refused.contains_key(&layer)
    }

    pub(super) fn validate(&self, content: &Content) -> Result<(), SettingsError> {
        self.validated(&self.policies, [content]).map(drop)
    }

    /// Applies content that its source keeps even if it is refused. A refusal stays in status.
    pub(super) fn offer(&mut self, content: Content, at: Timestamp) -> Result<(), SettingsError> {
        self.apply(&content, at).inspect_err(|error| {
            let layer = content.layer();
            let earlier = self.refused.insert(layer, (content, error.clone()));
            if earlier.is_none_or(|(_, earlier)| earlier != *error) {
                tracing::warn!("a change in {layer} was refused: {error}");
                self.record(Change { at, layer, keys: Vec::new(), error: Some(error.to_string()) });
            }
        })
    }

    /// Applies `content`, and with it each refused layer that it makes valid.
    pub(super) fn apply(&mut self, content: &Content, at: Timestamp) -> Result<(), SettingsError> {
        let others = self.refused.iter().filter(|(layer, _)| **layer != content.layer());
        let others: Vec<_> = others.map(|(_, (content, _))| content.clone()).collect();
        let policies = self.policies.clone();
        // Two layers can each be valid only with the other.
        if !others.is_empty()
            && let Ok(validated) = self.validated(&policies, others.iter().chain([content]))
        {
            self.commit(validated, content.layer(), at);
            self.refused.clear();
            return Ok(());
        }
        self.apply_alone(content, at)?;
        for other in &others {
            if let Ok(validated) = self.validated(&policies, [other]) {
                self.commit(validated, other.layer(), at);
                self.refused.remove(&other.layer());
            }
        }
        Ok(())
    }

    /// Applies temporary content without any refused layer. A layer that is valid only with this
    /// content would stop it from expiring.
    pub(super) fn apply_alone(
        &mut self,
        content: &Content,
        at: Timestamp,
    ) -> Result<(), SettingsError> {
        let policies = self.policies.clone();
        self.commit(self.validated(&policies, [content])?, content.layer(), at);
        self.refused.remove(&content.layer());
        Ok(())
    }

    pub(super) fn status(&self) -> SettingsStatus {
        let mut overrides = self.settings.shown();
        overrides.retain(|_, shown| shown.layer > Layer::CommandLine);
        let refused = self.refused.iter().map(|(layer, (_, why))| (*layer, why.to_string()));
        let warnings = self.settings.warnings().to_vec();
        SettingsStatus { overrides, refused: refused.collect(), warnings, ..self.status.clone() }
    }

    /// `None` when the contents are in force already.
    fn validated<'a, 'p>(
        &self,
        policies: &'p Policies,
        contents: impl IntoIterator<Item = &'a Content>,
    ) -> Result<Option<Validated<'p>>, SettingsError> {
        let mut layers = self.layers.clone();
        for content in contents {
            match content {
                Content::File(file) => layers.file = file.clone()?,
                Content::Pairs(layer, pairs) => layers.replace(*layer, pairs.clone()),
            }
        }
        if layers == self.layers {
            return Ok(None);
        }
        let mut settings = layers.resolve()?;
        let needs_restart = settings.defer_to_restart(&self.settings)?;
        let settings = Arc::new(settings);
        let staged = policies.stage(&settings)?;
        Ok(Some(Validated { layers, settings, needs_restart, staged }))
    }

    fn commit(&mut self, validated: Option<Validated<'_>>, layer: Layer, at: Timestamp) {
        let Some(Validated { layers, settings, needs_restart, staged }) = validated else { return };
        staged.commit();
        let new = settings.warnings().iter().filter(|w| !self.settings.warnings().contains(w));
        new.for_each(|warning| tracing::warn!("{warning}"));
        let mut keys = self.settings.differences(&settings);
        self.policies.audit().observe(settings.schema(), &layers);
        self.layers = layers;
        self.settings = settings;
        self.status.needs_restart = needs_restart;
        if keys.is_empty() {
            return;
        }
        keys.truncate(KEYS_KEPT);
        let shown = self.settings.shown();
        for key in &keys {
            match shown.get(key) {
                Some(Shown { value, source, .. }) => {
                    tracing::info!("`{key}` is now `{value}` ({source})");
                }
                None => tracing::info!("`{key}` is no longer set"),
            }
        }
        self.status.generation += 1;
        self.record(Change { at, layer, keys, error: None });
    }

    fn record(&mut self, change: Change) {
        self.status.changes.insert(0, change);
        self.status.changes.truncate(CHANGES_KEPT);
    }
}

const CHANGES_KEPT: usize = 16;
const KEYS_KEPT: usize = 32;
