//! The arguments that several commands share: a module and its settings.

use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use weir::policy::DecisionKind;
use weir::settings::{SCHEMA, Settings};
use weir_base::settings::Sources;
use weir_engine::policy::offline::PolicyModule;

use crate::arguments::parse_assignment;
use crate::output::{Output, UsageError};

/// Takes a decision's name, and lists them all in help and completions.
pub(crate) fn decision_parser() -> impl TypedValueParser<Value = DecisionKind> {
    let names = DecisionKind::ALL.iter().map(|decision| decision.name());
    PossibleValuesParser::new(names).try_map(|name| name.parse())
}

#[derive(Debug, clap::Args)]
pub(crate) struct ModuleArgs {
    /// A .wasm file, or a decision's name for its built-in policy
    module: PathBuf,
    /// Which decision, if the module has several
    #[arg(long, value_parser = decision_parser())]
    decision: Option<DecisionKind>,
}

impl ModuleArgs {
    /// The module, and the decisions that it is meant for.
    pub(super) fn load(
        &self,
        settings: &Settings,
    ) -> anyhow::Result<(PolicyModule, Vec<DecisionKind>)> {
        // A host would load `write.wasm` for `write`, whatever it exports.
        let name = self.module.file_name().unwrap_or_default().to_string_lossy();
        let stem = name.strip_suffix(".shadow.wasm").or_else(|| name.strip_suffix(".wasm"));
        load(&self.module, self.decision.or_else(|| stem?.parse().ok()), settings)
    }

    pub(crate) fn load_one(
        &self,
        settings: &Settings,
    ) -> anyhow::Result<(PolicyModule, DecisionKind)> {
        match self.load(settings)? {
            (module, decisions) if let [decision] = *decisions => Ok((module, decision)),
            _ => bail!(UsageError("the module has several decisions: add --decision".to_owned())),
        }
    }
}

pub(super) fn load(
    path: &Path,
    wanted: Option<DecisionKind>,
    settings: &Settings,
) -> anyhow::Result<(PolicyModule, Vec<DecisionKind>)> {
    let module = match path.to_string_lossy().parse() {
        Ok(decision) if !path.is_file() => PolicyModule::builtin(decision),
        _ => PolicyModule::read(path, settings)?,
    };
    let decisions = module.decisions().with_context(|| format!("`{}`", path.display()))?;
    let Some(wanted) = wanted else { return Ok((module, decisions)) };
    let names: Vec<_> = decisions.iter().map(|decision| decision.name()).collect();
    let (path, names) = (path.display(), names.join("` and `"));
    ensure!(decisions.contains(&wanted), "`{path}` decides `{names}`, not `{wanted}`");
    Ok((module, vec![wanted]))
}

#[derive(Debug, clap::Args)]
pub(super) struct SettingsArgs {
    /// Take the settings from this file
    #[arg(long, value_name = "FILE")]
    pub(super) config: Option<PathBuf>,
    /// Give a key this value
    #[arg(long = "set", value_name = "KEY=VALUE", value_parser = parse_assignment)]
    pub(super) sets: Vec<(String, String)>,
}

impl SettingsArgs {
    pub(super) fn read(&self, out: Output) -> anyhow::Result<Settings> {
        let settings = Sources::new(self.config.clone(), self.sets.clone()).read(&SCHEMA)?;
        settings.warnings().iter().for_each(|warning| out.warn(warning));
        Ok(settings)
    }
}
