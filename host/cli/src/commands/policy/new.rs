//! `weir policy new`. The crate carries its own copy of the SDK and the WIT, so it needs nothing
//! that is not on crates.io.

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};
use serde_json::json;
use weir::policy::DecisionKind;

use super::module::decision_parser;
use crate::output::{Exit, Output};

#[derive(Debug, clap::Args)]
pub(super) struct Args {
    /// What the policy decides
    #[arg(value_parser = decision_parser())]
    decision: DecisionKind,
    /// A folder that is new or empty
    dir: PathBuf,
}

macro_rules! template {
    ($($path:literal),+) => {
        include_str!(concat!("../../../templates/", $($path),+))
    };
}

macro_rules! copied {
    ($($path:literal,)+) => {
        &[$(($path, template!($path))),+]
    };
}

/// What every crate gets as it is.
const COPIED: &[(&str, &str)] = copied![
    "sdk/src/bindings.rs",
    "sdk/src/glue.rs",
    "sdk/src/lib.rs",
    "sdk/src/log.rs",
    "sdk/src/settings.rs",
    "wit/admission.wit",
    "wit/backoff.wit",
    "wit/log.wit",
    "wit/metadata.wit",
    "wit/retention.wit",
    "wit/settings.wit",
    "wit/write.wit",
];

pub(super) fn run(Args { decision, dir }: &Args, out: Output) -> anyhow::Result<Exit> {
    let shown = dir.display();
    let is_occupied = fs::read_dir(dir).is_ok_and(|mut entries| {
        entries.any(|entry| entry.is_ok_and(|entry| entry.file_name() != ".git"))
    });
    ensure!(!is_occupied, "`{shown}` is not empty: choose a new folder");

    let (source, cases) = policy_and_cases(*decision)?;
    // Cargo packages no folder that has a `Cargo.toml`, so the templates have other names.
    let manifest = template!("manifest.toml").replace("NAME", &package_name(dir, *decision));
    let own = [
        ("Cargo.toml", manifest.as_str()),
        ("src/lib.rs", source),
        ("cases.json", cases),
        (".gitignore", "/target/\n*.wasm\n"),
        ("sdk/Cargo.toml", template!("sdk/manifest.toml")),
    ];
    let write_all = || {
        for (name, content) in own.iter().chain(COPIED) {
            let path = dir.join(name);
            fs::create_dir_all(path.parent().unwrap_or(dir))?;
            fs::write(path, content)?;
        }
        std::os::unix::fs::symlink("../wit", dir.join("sdk/wit"))
    };
    write_all().with_context(|| format!("cannot write to `{shown}`"))?;

    out.show(&json!({ "decision": decision, "dir": shown.to_string() }), |text| {
        writeln!(text, "wrote a `{decision}` policy to {shown}. Edit its src/lib.rs, and then:")?;
        writeln!(text, "  weir policy build {shown} --out {decision}.wasm")?;
        writeln!(text, "  weir policy test {decision}.wasm {}", dir.join("cases.json").display())
    })?;
    Ok(Exit::Success)
}

fn policy_and_cases(decision: DecisionKind) -> anyhow::Result<(&'static str, &'static str)> {
    macro_rules! of {
        ($name:literal) => {
            (template!($name, "/lib.rs"), template!($name, "/cases.json"))
        };
    }
    Ok(match decision {
        DecisionKind::Write => of!("write"),
        DecisionKind::Admission => of!("admission"),
        DecisionKind::Backoff => of!("backoff"),
        DecisionKind::Metadata => of!("metadata"),
        DecisionKind::Retention => of!("retention"),
        _ => bail!("there is no template for `{decision}`"),
    })
}

/// A name that Cargo takes, whatever the folder is called, and that no dependency has.
fn package_name(dir: &Path, decision: DecisionKind) -> String {
    let folder = dir.file_name().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
    let words = folder.split(|c: char| !c.is_ascii_alphanumeric());
    let words: Vec<_> = words.filter(|word| !["", "policy"].contains(word)).collect();
    format!("policy-{}", if words.is_empty() { decision.to_string() } else { words.join("-") })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_folder_gives_a_package_name() {
        let names = ["a/My Quota!", "7", ".", "weir-sdk", "my-policy"]
            .map(|dir| package_name(Path::new(dir), DecisionKind::Write));
        assert_eq!(
            names,
            ["policy-my-quota", "policy-7", "policy-write", "policy-weir-sdk", "policy-my"]
        );
    }

    #[test]
    fn every_file_of_the_sdk_and_the_wit_is_copied() {
        for folder in ["sdk/src", "wit"] {
            let templates = Path::new(env!("CARGO_MANIFEST_DIR")).join("templates");
            for entry in fs::read_dir(templates.join(folder)).unwrap() {
                let name = format!("{folder}/{}", entry.unwrap().file_name().display());
                assert!(COPIED.iter().any(|(copied, _)| *copied == name), "{name} is left out");
            }
        }
    }
}
