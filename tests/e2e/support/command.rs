//! Runs a command to its end.

use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use serde_json::Value;

/// Cargo names it for the tests. The benchmarks are built beside it.
pub(super) fn binary() -> PathBuf {
    let beside = || std::env::current_exe().unwrap().with_file_name("weir");
    option_env!("CARGO_BIN_EXE_weir").map_or_else(beside, PathBuf::from)
}

/// What a finished command left behind.
#[derive(Debug)]
pub(crate) struct Run {
    /// None when a signal ended it.
    pub(crate) code: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Run {
    #[track_caller]
    pub(crate) fn success(self) -> Self {
        self.exits(0)
    }

    #[track_caller]
    pub(crate) fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "stdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self
    }

    /// Asserts that either stream has `text`.
    #[track_caller]
    pub(crate) fn says(self, text: &str) -> Self {
        let Self { stdout, stderr, .. } = &self;
        let said = stdout.contains(text) || stderr.contains(text);
        assert!(said, "no `{text}` in stdout:\n{stdout}\nor stderr:\n{stderr}");
        self
    }

    #[track_caller]
    pub(crate) fn json(&self) -> Value {
        match serde_json::from_str(&self.stdout) {
            Ok(json) => json,
            Err(error) => panic!("stdout is not JSON ({error}): {self:#?}"),
        }
    }
}

/// Runs the weir binary. For a command that talks to a host, see [`super::Weir::cli`].
pub(crate) fn weir(args: impl IntoIterator<Item: AsRef<OsStr>>) -> Run {
    run(weir_command().args(args))
}

/// The weir binary, kept away from any host that the developer is running.
pub(crate) fn weir_command() -> Command {
    isolated(Command::new(binary()))
}

pub(super) fn isolated(mut command: Command) -> Command {
    for (name, _) in std::env::vars_os() {
        if name.to_string_lossy().starts_with("WEIR_") {
            command.env_remove(name);
        }
    }
    command.env("XDG_STATE_HOME", "/dev/null").stdin(Stdio::null());
    command
}

pub(crate) fn run(command: &mut Command) -> Run {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    Run {
        code: output.status.code(),
        stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
        stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
    }
}
