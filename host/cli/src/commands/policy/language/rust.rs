//! Rust. The crate carries its own copy of the SDK and the WIT, so it needs nothing that is not on
//! crates.io.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs, iter};

use anyhow::{Context, ensure};
use serde::Deserialize;
use weir::policy::DecisionKind;

use super::templates::{RUST_SDK, template};
use super::{File, cannot_run, file, wit_files};

const TARGET: &str = "wasm32-unknown-unknown";
const INSTALL: &str = "install Rust from https://rustup.rs";

pub(super) fn project(dir: &Path, decision: DecisionKind) -> Vec<File> {
    // Cargo packages no folder that has a `Cargo.toml`, so the templates have other names.
    let manifest = template!("manifest.toml").replace("NAME", &package_name(dir, decision));
    let own = [
        file("Cargo.toml", &manifest),
        file(".gitignore", "/target/\n*.wasm\n"),
        file("sdk/Cargo.toml", template!("sdk/manifest.toml")),
    ];
    own.into_iter()
        .chain(RUST_SDK.iter().map(|(path, text)| file(path, text)))
        .chain(wit_files())
        .collect()
}

pub(super) fn link_wit(dir: &Path) -> anyhow::Result<()> {
    std::os::unix::fs::symlink("../wit", dir.join("sdk/wit"))
        .with_context(|| format!("cannot write to `{}`", dir.display()))
}

pub(super) fn build(dir: &Path) -> anyhow::Result<PathBuf> {
    require_target(dir)?;
    compile(dir, &fs::canonicalize(dir.join("Cargo.toml"))?)
}

fn require_target(dir: &Path) -> anyhow::Result<()> {
    let mut rustc = toolchain("rustc", dir)?;
    rustc.args(["--print", "target-libdir", "--target", TARGET]).stderr(Stdio::inherit());
    let printed = rustc.output().map_err(|error| cannot_run("rustc", &error, INSTALL))?;
    ensure!(printed.status.success(), "`rustc` does not work: see its message above");
    ensure!(
        Path::new(String::from_utf8_lossy(&printed.stdout).trim()).is_dir(),
        "Rust has no Wasm target here: run `rustup target add {TARGET}`, or without rustup install \
         your distribution's (Debian: libstd-rust-dev-wasm32)"
    );
    Ok(())
}

/// Returns the module that Cargo built. Cargo's progress and errors go to standard error.
fn compile(dir: &Path, manifest: &Path) -> anyhow::Result<PathBuf> {
    #[derive(Deserialize)]
    struct Artifact {
        manifest_path: PathBuf,
        filenames: Vec<PathBuf>,
    }

    let mut cargo = toolchain("cargo", dir)?;
    cargo.args(["build", "--release", "--lib", "--target", TARGET]);
    cargo.arg("--message-format=json-render-diagnostics").stderr(Stdio::inherit());
    let printed = cargo.output().map_err(|error| cannot_run("cargo", &error, INSTALL))?;
    ensure!(printed.status.success(), "the crate does not build: see Cargo's messages above");
    let lines = printed.stdout.split(|&byte| byte == b'\n');
    let artifacts = lines.filter_map(|line| serde_json::from_slice::<Artifact>(line).ok());
    let own =
        artifacts.filter(|a| a.manifest_path.canonicalize().is_ok_and(|path| path == manifest));
    let mut files = own.flat_map(|artifact| artifact.filenames);
    files.find(|file| file.extension().is_some_and(|extension| extension == "wasm")).context(
        "Cargo made no module: name one crate's folder, with \
         `crate-type = [\"cdylib\"]` under `[lib]`",
    )
}

/// It runs in the crate's folder, where rustup and Cargo look for the crate's own configuration.
fn toolchain(program: &str, dir: &Path) -> anyhow::Result<Command> {
    let mut command = Command::new(program);
    command.current_dir(dir).stdin(Stdio::null());
    if let Some(folder) = env::var_os("WEIR_GUEST_TOOLCHAIN").filter(|folder| !folder.is_empty()) {
        let path = env::var_os("PATH").unwrap_or_default();
        let folders = iter::once(std::path::absolute(folder)?).chain(env::split_paths(&path));
        command.env("PATH", env::join_paths(folders)?);
    }
    Ok(command)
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
}
