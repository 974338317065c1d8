//! `weir policy build` and `export`: the two ways to get a module.

use std::fmt::Write as _;
use std::fs::{self, Permissions};
use std::io::{self, Write as _};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::Context;
use serde_json::json;
use weir::policy::DecisionKind;
use weir_base::text;
use weir_engine::policy::offline;

use super::language::{self, Built};
use super::module::{self, decision_parser};
use crate::output::{Exit, Output};

#[derive(Debug, clap::Args)]
#[command(
    after_help = "For Rust, WEIR_GUEST_TOOLCHAIN may name a folder with another cargo and rustc."
)]
pub(super) struct Args {
    /// The policy's folder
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
    write_module(decision.builtin(), &[decision], &args.file, out)
}

pub(super) fn run(Args { dir, out: file }: Args, out: Output) -> anyhow::Result<Exit> {
    let (bytes, decisions) = match language::build(&dir)? {
        Built::File(built) => {
            let (_, decisions) = module::load(&built, None, &weir::settings::SCHEMA.defaults())?;
            (fs::read(&built)?, decisions)
        }
        // Compiling an interpreter takes seconds, and `test`, `check` or the host will do it anyway.
        Built::Module(decision, bytes) => (bytes, vec![decision]),
    };
    write_module(&bytes, &decisions, &file.unwrap_or(dir), out)
}

/// `destination` is the file, or a folder in which it takes the name that a host looks for.
fn write_module(
    bytes: &[u8],
    decisions: &[DecisionKind],
    destination: &Path,
    out: Output,
) -> anyhow::Result<Exit> {
    let file = match decisions.first() {
        Some(decision) if destination.is_dir() => destination.join(format!("{decision}.wasm")),
        _ => destination.to_owned(),
    };
    let (name, sha256) = (file.display().to_string(), offline::sha256(bytes));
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
