//! Policies in JavaScript, Python and Go, built by each language's own tools.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use super::{Run, repository, run, tool, weir_command};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    Js,
    Python,
    Go,
}

/// A folder that `weir policy new` has made.
pub struct Project {
    home: TempDir,
    language: Language,
    /// So that its programs are found as a user's are.
    tool_folder: PathBuf,
}

impl Language {
    /// Its name for `--lang`, the extension of its files, and the program that builds them.
    fn names(self) -> (&'static str, &'static str, &'static str) {
        match self {
            Self::Js => ("js", "js", "componentize-qjs"),
            Self::Python => ("python", "py", "componentize-py"),
            Self::Go => ("go", "go", "go"),
        }
    }

    pub fn extension(self) -> &'static str {
        self.names().1
    }

    /// The template of a decision. None if the test is skipped for want of the tool.
    #[track_caller]
    pub fn project(self, decision: &str) -> Option<Project> {
        let (name, _, program) = self.names();
        let tool_folder = tool(program)?.parent()?.to_owned();
        let project = Project { home: TempDir::new().unwrap(), language: self, tool_folder };
        run(project.weir().args(["new", decision, "--lang", name]).arg(project.dir())).success();
        Some(project)
    }

    /// A `write` policy of `examples/policies`, copied so that a build leaves the checkout clean.
    #[track_caller]
    pub fn example(self, folder: &str) -> Option<Project> {
        let project = self.project("write")?;
        for file in fs::read_dir(repository().join("examples/policies").join(folder)).unwrap() {
            let file = file.unwrap().path();
            if file.is_file() {
                project.replace(&file);
            }
        }
        Some(project)
    }
}

impl Project {
    pub fn dir(&self) -> PathBuf {
        self.home.path().join("my policy")
    }

    /// Copies a file in, under its own name.
    pub fn replace(&self, file: &Path) {
        fs::copy(file, self.dir().join(file.file_name().unwrap())).unwrap();
    }

    pub fn try_build(&self) -> Run {
        run(self.weir().arg("build").arg(self.dir()).arg("--out").arg(self.module()))
    }

    #[track_caller]
    pub fn build(&self) -> Vec<u8> {
        self.try_build().success();
        fs::read(self.module()).unwrap()
    }

    /// Where a build puts it.
    pub fn module(&self) -> PathBuf {
        self.home.path().join("module.wasm")
    }

    /// Runs the language's type checker as an editor would, with the folder's own configuration.
    #[track_caller]
    pub fn check_types(&self) -> Option<Run> {
        let (program, args): (_, &[&str]) = match self.language {
            Language::Js => ("tsc", &["--project", "jsconfig.json"]),
            Language::Python => ("mypy", &["--exclude", "bindings", "."]),
            // The generated bindings would fail these two checks.
            Language::Go => ("go", &["vet", "-unsafeptr=false", "-composites=false", "./..."]),
        };
        let mut command = Command::new(tool(program)?);
        command.envs([("GOOS", "wasip1"), ("GOARCH", "wasm")]);
        Some(run(command.args(args).current_dir(self.dir())))
    }

    fn weir(&self) -> Command {
        let path = std::env::var_os("PATH").unwrap_or_default();
        let folders = std::env::split_paths(&path).chain([self.tool_folder.clone()]);
        let mut command = weir_command();
        command.env("PATH", std::env::join_paths(folders).unwrap()).arg("policy");
        command
    }
}
