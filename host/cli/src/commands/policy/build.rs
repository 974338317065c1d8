//! `weir policy build` and `export`: the two ways to get a module.

use std::fmt::Write as _;
use std::fs::{self, Permissions};
use std::io::{self, Write as _};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, iter};

use anyhow::{Context, anyhow, ensure};
use serde::Deserialize;
use serde_json::json;
use weir::policy::DecisionKind;
use weir_base::text;
use weir_engine::policy::offline::PolicyModule;

use super::module::{self, decision_parser};
use crate::output::{Exit, Output};

const TARGET: &str = "wasm32-unknown-unknown";

#[derive(Debug, clap::Args)]
#[command(after_help = "WEIR_GUEST_TOOLCHAIN may name a folder with another cargo and rustc.")]
pub(super) struct Args {
    /// The crate's folder
    #[arg(default_value = ".")]
    dir: PathBuf,
    /// The output file or folder. It is written atomically, so a live policy folder is safe
    /// [default: DIR/<decision>.wasm]
    #[arg(long, short, value_name = "FILE")]
    out: Option<PathBuf>,
}

#[derive(Debug, clap::Args)]
pub(super) struct ExportArgs {
    /// The decision whose built-in policy to export
    #[arg(value_parser = decision_parser())]
    decision: DecisionKind,
    /// Where the module goes
    file: PathBuf,
}

pub(super) fn export(args: &ExportArgs, out: Output) -> anyhow::Result<Exit> {
    let decision = args.decision;
    write_module(decision.builtin(), &PolicyModule::builtin(decision), &[decision], &args.file, out)
}

pub(super) fn run(Args { dir, out: file }: Args, out: Output) -> anyhow::Result<Exit> {
    let manifest = dir.join("Cargo.toml");
    let manifest = fs::canonicalize(&manifest).map_err(|_| {
        anyhow!("`{}` has no Cargo.toml: make a crate with `weir policy new`", dir.display())
    })?;
    require_target(&dir)?;
    let built = compile(&dir, &manifest)?;
    let (module, decisions) = module::load(&built, None, &weir::settings::SCHEMA.defaults())?;
    write_module(&fs::read(&built)?, &module, &decisions, &file.unwrap_or(dir), out)
}

fn require_target(dir: &Path) -> anyhow::Result<()> {
    let mut rustc = toolchain("rustc", dir)?;
    rustc.args(["--print", "target-libdir", "--target", TARGET]).stderr(Stdio::inherit());
    let printed = rustc.output().map_err(|error| not_installed("rustc", &error))?;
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
    let printed = cargo.output().map_err(|error| not_installed("cargo", &error))?;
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

fn not_installed(program: &str, error: &io::Error) -> anyhow::Error {
    anyhow!("cannot run `{program}` ({error}): install Rust from https://rustup.rs")
}

/// `destination` is the file, or a folder in which it takes the name that a host looks for.
fn write_module(
    bytes: &[u8],
    module: &PolicyModule,
    decisions: &[DecisionKind],
    destination: &Path,
    out: Output,
) -> anyhow::Result<Exit> {
    let file = match decisions.first() {
        Some(decision) if destination.is_dir() => destination.join(format!("{decision}.wasm")),
        _ => destination.to_owned(),
    };
    let (name, sha256) = (file.display().to_string(), module.sha256());
    replace(&file, bytes).with_context(|| format!("cannot write `{name}`"))?;
    let report =
        json!({ "file": name, "decisions": decisions, "bytes": bytes.len(), "sha256": sha256 });
    out.show(&report, |text| {
        writeln!(text, "wrote {name} ({}, sha256 {sha256:.12})", text::size(bytes.len() as u64))
    })?;
    Ok(Exit::Success)
}

/// A host that watches the folder never sees half a module.
fn replace(file: &Path, bytes: &[u8]) -> io::Result<()> {
    // Renaming over a device or a pipe would destroy it.
    if file.metadata().is_ok_and(|existing| !existing.is_file()) {
        return fs::write(file, bytes);
    }
    let folder = weir_base::state::parent_of(file);
    fs::create_dir_all(folder)?;
    let mut temporary =
        tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder)?;
    temporary.write_all(bytes)?;
    temporary.persist(file)?;
    Ok(())
}
