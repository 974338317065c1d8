//! Reading the settings of a host, checking a file, and overriding values at run time.

pub mod keys;
mod schema;
#[cfg(feature = "zookeeper")]
mod shared;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::path::PathBuf;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use weir_base::settings::Sources;
pub use weir_base::settings::{Edit, Layer, Pairs, Settings, SettingsError};
use weir_base::state::StateDir;
use weir_base::status_builder::StatusBuilder;
use weir_engine::keys::POLICY_DIR;
pub use weir_engine::live_settings::Edited;
use weir_engine::policy::{Policies, PolicySources};
use weir_fleet::keys::ALLOWED_SIGNERS;
use weir_fleet::signature::AllowedSigners;
use weir_guards::server::folders::DATA_DIR;
use weir_guards::server::own_file::default_data_dir;
use weir_zookeeper::keys::{PASSWORD_FILE, TLS_CA_FILE, TLS_CERT_FILE, TLS_KEY_FILE};

pub use self::schema::SCHEMA;
#[cfg(feature = "zookeeper")]
pub use self::shared::{
    HostOutcome, Outcome, Preview, RecoverError, Recovered, Recovery, ShareError,
};
use crate::Host;
use crate::audit::{RollbackError, ValueChange};

/// Every value, for `weir config check` and `show`. Secrets are hidden.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(rename = "Settings"))]
#[non_exhaustive]
pub struct View {
    /// Each value in its usual spelling.
    pub settings: Pairs,
    /// Where each came from.
    pub sources: BTreeMap<String, String>,
    /// The layer of each. It is not sent over HTTP.
    #[serde(skip)]
    pub layers: BTreeMap<String, Layer>,
    /// When each temporary override ends.
    #[serde(rename = "lapses")]
    #[cfg_attr(feature = "schema", schemars(with = "BTreeMap<String, weir_base::schema::Time>"))]
    pub expiries: BTreeMap<String, Timestamp>,
    /// Settings that are valid but suspicious, and changes that are not in force.
    pub warnings: Vec<String>,
}

impl View {
    fn new(settings: &Settings, warnings: Vec<String>) -> Self {
        let mut view = Self { warnings, ..Self::default() };
        for (key, shown) in settings.shown() {
            view.settings.insert(key.clone(), shown.value);
            view.sources.insert(key.clone(), shown.source);
            view.layers.insert(key, shown.layer);
        }
        view
    }
}

/// Checks settings as `weir run` would, with the modules of the policy folder if there is one.
pub fn check(
    file: PathBuf,
    sets: Vec<(String, String)>,
    policy_dir: Option<PathBuf>,
) -> Result<View, SettingsError> {
    let mut sources = Sources::new(Some(file), sets);
    let data_dir = default_data_dir(&sources.layers(&SCHEMA)?.resolve_each()?)?;
    sources.defaults.extend(data_dir.map(|dir| (DATA_DIR.name().to_owned(), dir)));
    let settings = Arc::new(sources.read(&SCHEMA)?);
    let policy_dir = policy_dir.or_else(|| settings.get(&POLICY_DIR));
    let policies = Policies::load(&settings, PolicySources::new(policy_dir, StateDir::default()))?;
    let statuses = policies.status(&mut StatusBuilder::default());
    if let Some(error) = statuses.into_values().find_map(|status| status.last_error) {
        return Err(SettingsError::new(error));
    }
    let mut warnings = [settings.warnings(), &policies.warnings()].concat();
    for key in [&keys::TOKEN_FILE, &PASSWORD_FILE, &TLS_CA_FILE, &TLS_CERT_FILE, &TLS_KEY_FILE] {
        if let Some(Err(error)) = settings.get(key).map(std::fs::File::open) {
            let why = format!("the file cannot be read, so a host would not start: {error}");
            warnings.push(settings.warning_at(key.name(), why));
        }
    }
    let signers = settings.get(&ALLOWED_SIGNERS).and_then(|file| AllowedSigners::problem(&file));
    warnings.extend(signers.map(|why| settings.warning_at(ALLOWED_SIGNERS.name(), why)));
    Ok(View::new(&settings, warnings))
}

impl Host {
    /// Every value that is in force, and where it came from.
    pub fn settings(&self) -> View {
        let live = &self.parts.context.settings;
        let mut builder = StatusBuilder::default();
        let status = live.status(&mut builder);
        let warnings = builder.alerts.into_iter().map(|alert| alert.message).chain(live.warnings());
        let mut view = View::new(&live.current(), warnings.collect());
        #[cfg(feature = "zookeeper")]
        view.expiries.extend(self.shared_expiries(&status));
        view.expiries.extend(status.expiries);
        for (key, text) in self.parts.context.policies.given_settings().into_values().flatten() {
            if let Entry::Vacant(place) = view.settings.entry(key.clone()) {
                place.insert(SCHEMA.shown(&key, &text));
                view.sources.insert(key, "published with the policy".to_owned());
            }
        }
        view
    }

    /// Changes this host's own overrides, all of them or none. It blocks while the policies are
    /// configured and the change is stored.
    ///
    /// ```
    /// use weir::settings::Edit;
    ///
    /// let host = weir::Host::builder().build()?;
    /// let mut edit = Edit::default();
    /// edit.set.insert("server.data-disk.write-limit-ratio".into(), "0.9".into());
    /// host.override_settings(&edit)?;
    /// assert_eq!(host.status().disk.limit_ratio, 0.9);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn override_settings(&self, edit: &Edit) -> Result<Edited, SettingsError> {
        self.parts.context.settings.edit_local(edit, &self.author)
    }

    /// What [`Self::override_settings`] would change, or its error. It changes nothing.
    pub fn preview_settings(&self, edit: &Edit) -> Result<Vec<ValueChange>, SettingsError> {
        self.parts.context.settings.preview_local(edit)
    }

    /// The edit that undoes the latest change of these keys in a layer. With no keys, it undoes the
    /// layer's latest change.
    #[doc(hidden)]
    pub fn undo_settings(&self, layer: Layer, keys: &[String]) -> Result<Edit, RollbackError> {
        self.parts.context.policies.audit().undo(layer, keys)
    }
}
