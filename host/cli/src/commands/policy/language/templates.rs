//! The files of `templates/`, which are part of the binary.

use anyhow::bail;
use weir::policy::DecisionKind;

macro_rules! template {
    ($($path:literal),+) => {
        include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/templates/", $($path),+))
    };
}
pub(super) use template;

macro_rules! copied {
    ($($path:literal,)+) => {
        &[$(($path, template!($path))),+]
    };
}

pub(super) const WIT: &[(&str, &str)] = copied![
    "wit/admission.wit",
    "wit/backoff.wit",
    "wit/facts.wit",
    "wit/log.wit",
    "wit/metadata.wit",
    "wit/random.wit",
    "wit/retention.wit",
    "wit/settings.wit",
    "wit/write-control.wit",
    "wit/write.wit",
];

pub(super) const RUST_SDK: &[(&str, &str)] = copied![
    "sdk/src/bindings.rs",
    "sdk/src/facts.rs",
    "sdk/src/glue.rs",
    "sdk/src/lib.rs",
    "sdk/src/log.rs",
    "sdk/src/settings.rs",
    "sdk/src/write_control.rs",
];

/// One small policy in each language. They all pass the same cases.
pub(super) struct Template {
    pub(super) js: &'static str,
    pub(super) python: &'static str,
    pub(super) go: &'static str,
    pub(super) rust: &'static str,
    pub(super) cases: &'static str,
}

pub(super) fn of(decision: DecisionKind) -> anyhow::Result<Template> {
    macro_rules! of {
        ($name:literal) => {
            Template {
                js: template!($name, "/", $name, ".js"),
                python: template!($name, "/", $name, ".py"),
                go: template!($name, "/", $name, ".go"),
                rust: template!($name, "/lib.rs"),
                cases: template!($name, "/cases.json"),
            }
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

#[test]
fn every_file_of_the_rust_sdk_and_the_wit_is_copied() {
    for (folder, copied) in [("sdk/src", RUST_SDK), ("wit", WIT)] {
        let templates = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("templates");
        for entry in std::fs::read_dir(templates.join(folder)).unwrap() {
            let name = format!("{folder}/{}", entry.unwrap().file_name().display());
            assert!(copied.iter().any(|(path, _)| *path == name), "{name} is left out");
        }
    }
}
