//! Settings, as the binary reads and changes them.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::decision::DecisionKind;
use crate::outlook::Outlook;
use crate::policy::Policies;
use crate::service::settings::LiveSettings;
pub use crate::service::settings::{Change, Edited, SettingsStatus, Sources};
pub use crate::settings::{
    Edit, Key, Layer, Pairs, Scope, Settings, SettingsError, SettingsWatch, Shown, Spec, join_list,
    keys, parse_duration,
};
use crate::settings::{Layers, SettingsFile};
use crate::state::StateDir;
use crate::{Host, HostBuilder};

/// Every value, for `weir config check` and `show`. Secrets are hidden.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct View {
    /// Each value in its usual spelling.
    pub settings: Pairs,
    /// Where each came from.
    pub sources: BTreeMap<String, String>,
    /// When each temporary override ends.
    pub lapses: BTreeMap<String, Timestamp>,
    /// What works but deserves a look, and what was asked for but is not in force.
    pub warnings: Vec<String>,
}

impl View {
    fn new(settings: &Settings, warnings: Vec<String>) -> Self {
        let shown = settings.shown().into_iter();
        let (settings, sources) = shown.map(|(k, s)| ((k.clone(), s.value), (k, s.source))).unzip();
        Self { settings, sources, lapses: BTreeMap::new(), warnings }
    }
}

/// Reads the file and `--set`, without asking the policies.
pub fn read(sources: Sources) -> Result<Arc<Settings>, SettingsError> {
    LiveSettings::load(sources).map(|loaded| Arc::clone(loaded.settings()))
}

/// The same before a host starts, which then checks the relations between keys, with what it stored.
pub fn read_for_start(sources: Sources) -> Result<Arc<Settings>, SettingsError> {
    LiveSettings::load_for_start(sources, Pairs::new()).map(|loaded| Arc::clone(loaded.settings()))
}

/// Gives keys values that any file or `set` wins over.
pub fn with_defaults(mut host: HostBuilder, defaults: Vec<(String, String)>) -> HostBuilder {
    host.defaults.extend(defaults);
    host
}

/// Checks settings as a starting host would, with the modules of the policy folder if there is one.
pub fn check(sources: Sources, policy_dir: Option<PathBuf>) -> Result<View, SettingsError> {
    let settings = read(sources)?;
    let policy_dir = policy_dir.or_else(|| settings.get(&keys::host::POLICY_DIR));
    let policies = Policies::load(&settings, policy_dir, StateDir::default())?;
    let statuses = policies.status(&mut Outlook::default());
    if let Some(unfit) = statuses.into_values().find_map(|status| status.last_error) {
        return Err(SettingsError::new(unfit));
    }
    let mut warnings = [settings.warnings(), &policies.warnings()].concat();
    for key in keys::FILES_NEEDED {
        if let Some(Err(error)) = settings.get(key).map(std::fs::File::open) {
            let why = format!("a host would not start here, since it cannot be read: {error}");
            warnings.push(settings.warning_at(key.name(), why));
        }
    }
    if settings.shown().values().all(|shown| shown.layer != Layer::File) {
        warnings.push("the file sets no key that Weir reads: is it the right one?".to_owned());
    }
    Ok(View::new(&settings, warnings))
}

/// What a decision's policy is given, as it was typed.
pub fn policy_pairs(settings: &Settings, decision: DecisionKind) -> Vec<(String, String)> {
    settings.for_policy(decision).into_iter().map(|setting| (setting.key, setting.text)).collect()
}

/// Splits a `KEY=VALUE` argument. `KEY: VALUE`, as copied from a file, will do too.
pub fn parse_assignment(argument: &str) -> Result<(String, String), &'static str> {
    let spaced_colon = argument.split_once(": ").filter(|(key, _)| !key.contains('='));
    let parts = spaced_colon.or_else(|| argument.split_once('='));
    let (key, value) = parts.filter(|(key, _)| !key.trim().is_empty()).ok_or("write KEY=VALUE")?;
    Ok((key.trim().to_owned(), value.trim().to_owned()))
}

/// A value that was typed in JSON, where people leave the quotes off numbers and flags.
pub fn text_of(value: Value) -> String {
    match value {
        Value::String(text) => text,
        Value::Null => String::new(),
        other => other.to_string(),
    }
}

/// The settings of a running host.
pub fn current(host: &Host) -> Arc<Settings> {
    live(host).current()
}

/// The same for people.
pub fn view(host: &Host) -> View {
    let (live, mut outlook) = (live(host), Outlook::default());
    let status = live.status(&mut outlook);
    let is_shared =
        |key: &str| status.overrides.get(key).is_some_and(|it| it.layer == Layer::Shared);
    let shared = host.shared_lapses().into_iter().filter(|(key, _)| is_shared(key));
    let lapses = shared.chain(status.lapses.clone()).collect();
    let warnings = outlook.alerts.into_iter().map(|alert| alert.message).chain(live.warnings());
    View { lapses, ..View::new(&live.current(), warnings.collect()) }
}

/// Changes this host's own overrides, whole or not at all. It blocks.
pub fn edit_local(host: &Host, edit: &Edit) -> Result<Edited, SettingsError> {
    live(host).edit_local(edit)
}

fn live(host: &Host) -> &LiveSettings {
    &host.context().settings
}

/// Any bytes are a file that is refused, or whose values read the same in their usual spelling.
pub fn fuzz_settings(data: &[u8]) {
    let Ok(file) = SettingsFile::parse("fuzz", data) else { return };
    let mut layers = Layers::default();
    layers.file = Arc::new(file);
    if let Ok(settings) = layers.resolve() {
        settings.assert_spelling_is_stable();
    }
}
