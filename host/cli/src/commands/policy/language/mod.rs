//! The languages that a policy can be written in.
//!
//! A Rust crate carries its own copy of the SDK. In the others, the author has one file, which is
//! named for its decision, and `weir policy build` writes all that goes with it into `weir_sdk/`.

mod go;
mod javascript;
mod python;
mod rust;
mod templates;
mod typescript;

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{fs, io};

use anyhow::{Context, anyhow, bail, ensure};
use weir::policy::DecisionKind;
use wit_parser::{Resolve, WorldId};

use self::templates::WIT;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub(super) enum Language {
    /// JavaScript, with componentize-qjs
    #[value(alias = "javascript")]
    Js,
    /// Python, with componentize-py
    #[value(alias = "py")]
    Python,
    /// Go 1.25 or later
    Go,
    /// Rust, whose modules are the smallest and the fastest
    Rust,
}

/// A file's path within a policy's folder, and its text.
type File = (String, String);

/// The folder that `weir policy build` owns.
const SDK: &str = "weir_sdk";

impl Language {
    /// The file that the author edits.
    pub(super) fn source(self, decision: DecisionKind) -> String {
        match self {
            Self::Js => format!("{decision}.js"),
            Self::Python => format!("{decision}.py"),
            Self::Go => format!("{decision}.go"),
            Self::Rust => "src/lib.rs".to_owned(),
        }
    }

    /// Writes a new policy. Returns what must be installed before it can be built.
    pub(super) fn create(
        self,
        dir: &Path,
        decision: DecisionKind,
    ) -> anyhow::Result<Option<String>> {
        let template = templates::of(decision)?;
        let (source, others) = match self {
            Self::Js => (template.js, javascript::project()),
            Self::Python => (template.python, python::project()),
            Self::Go => (template.go, go::project()),
            Self::Rust => (template.rust, rust::project(dir, decision)),
        };
        let own = [(self.source(decision), source.to_owned()), file("cases.json", template.cases)];
        write_files(dir, own.into_iter().chain(others))?;
        match self {
            Self::Js => {
                javascript::write_sdk(dir, decision).map(|()| javascript::TOOL.if_missing(dir))
            }
            Self::Python if let Some(missing) = python::TOOL.if_missing(dir) => Ok(Some(missing)),
            Self::Python => python::write_sdk(dir, decision).map(|()| None),
            Self::Go => go::write_sdk(dir, decision).map(|()| go::TOOL.if_missing(dir)),
            Self::Rust => rust::link_wit(dir).map(|()| None),
        }
    }
}

/// What a policy's folder gave.
pub(super) enum Built {
    /// A crate's module, which may answer several decisions.
    File(PathBuf),
    Module(DecisionKind, Vec<u8>),
}

pub(super) fn build(dir: &Path) -> anyhow::Result<Built> {
    if dir.join("Cargo.toml").exists() {
        return rust::build(dir).map(Built::File);
    }
    let (builder, decision) = find_source(dir)?;
    // Tools run in the folder, so that their messages name its files as the author does.
    let dir = &fs::canonicalize(dir)?;
    let scratch = tempfile::tempdir()?;
    let module = scratch.path().join("module.wasm");
    builder(dir, decision, &module)?;
    Ok(Built::Module(decision, fs::read(module)?))
}

/// Builds the policy of a folder into a file.
type Builder = fn(&Path, DecisionKind, &Path) -> anyhow::Result<()>;

/// The languages whose source is named for its decision.
const BUILDERS: [(Language, Builder); 3] = [
    (Language::Js, javascript::build),
    (Language::Python, python::build),
    (Language::Go, go::build),
];

fn find_source(dir: &Path) -> anyhow::Result<(Builder, DecisionKind)> {
    let all = BUILDERS.into_iter().flat_map(|(language, builder)| {
        DecisionKind::ALL.iter().map(move |&it| (language.source(it), builder, it))
    });
    let found: Vec<_> = all.filter(|(source, ..)| dir.join(source).is_file()).collect();
    let shown = dir.display();
    match *found {
        [(_, builder, decision)] => Ok((builder, decision)),
        [] => bail!(
            "`{shown}` has no Cargo.toml, and no file that is named for a decision, such as \
             `write.js`: make a policy with `weir policy new`"
        ),
        _ => {
            let names: Vec<_> = found.into_iter().map(|(source, ..)| source).collect();
            bail!("`{shown}` has `{}`: give each policy a folder of its own", names.join("` and `"))
        }
    }
}

/// A program that builds policies.
struct Tool {
    program: &'static str,
    /// Where a policy's folder may have a copy of its own.
    local_folder: Option<&'static str>,
    /// How to get it.
    install: &'static str,
}

impl Tool {
    fn command(&self, dir: &Path) -> Command {
        let local = self.local_folder.map(|folder| dir.join(folder).join(self.program));
        let local =
            local.filter(|file| file.exists()).and_then(|file| std::path::absolute(file).ok());
        let mut command = Command::new(local.unwrap_or_else(|| self.program.into()));
        command.current_dir(dir).stdin(Stdio::null());
        command
    }

    /// How to get it, if it is not there.
    fn if_missing(&self, dir: &Path) -> Option<String> {
        self.command(dir).arg("--help").output().err().map(|error| self.missing(&error).to_string())
    }

    /// Its progress is dropped, and its errors are passed on.
    fn run(&self, command: &mut Command) -> anyhow::Result<()> {
        let status =
            command.stdout(Stdio::null()).status().map_err(|error| self.missing(&error))?;
        ensure!(
            status.success(),
            "the policy does not build: see the messages of `{}` above",
            self.program
        );
        Ok(())
    }

    fn missing(&self, error: &io::Error) -> anyhow::Error {
        cannot_run(self.program, error, self.install)
    }
}

fn cannot_run(program: &str, error: &io::Error, install: &str) -> anyhow::Error {
    anyhow!("cannot run `{program}` ({error}): {install}")
}

fn file(path: &str, text: &str) -> File {
    (path.to_owned(), text.to_owned())
}

/// A file of the SDK, for one decision.
fn sdk_file(path: &str, text: &str, decision: DecisionKind) -> File {
    (path.to_owned(), text.replace("DECISION", decision.name()))
}

fn wit_files() -> impl Iterator<Item = File> {
    WIT.iter().map(|(path, text)| file(path, text))
}

fn world_name(decision: DecisionKind) -> String {
    format!("{decision}-policy")
}

fn parse_world(decision: DecisionKind) -> anyhow::Result<(Resolve, WorldId)> {
    let mut sources = wit_parser::SourceMap::new();
    WIT.iter().for_each(|(path, text)| sources.push_str(path, *text));
    let mut resolve = Resolve::default();
    let package = resolve.push_group(sources.parse().map_err(|(_, error)| error)?)?;
    let world = resolve.select_world(&[package], Some(&world_name(decision)))?;
    Ok((resolve, world))
}

/// Replaces the SDK's folder, so that nothing of another version or decision stays in it.
fn write_sdk(dir: &Path, files: impl IntoIterator<Item = File>) -> anyhow::Result<()> {
    let folder = dir.join(SDK);
    if folder.exists() {
        fs::remove_dir_all(&folder)
            .with_context(|| format!("cannot replace `{}`", folder.display()))?;
    }
    let notice = "# `weir policy build` writes this folder anew each time.\n*\n";
    write_files(&folder, files.into_iter().chain(wit_files()).chain([file(".gitignore", notice)]))
}

fn write_files(dir: &Path, files: impl IntoIterator<Item = File>) -> anyhow::Result<()> {
    for (name, text) in files {
        let path = dir.join(name);
        fs::create_dir_all(path.parent().unwrap_or(dir))
            .and_then(|()| fs::write(&path, text))
            .with_context(|| format!("cannot write to `{}`", dir.display()))?;
    }
    Ok(())
}
