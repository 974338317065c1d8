//! Runs a command to its end.

use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use serde_json::Value;

/// Cargo builds it beside the benchmarks, and one folder above the tests.
pub(super) fn binary() -> PathBuf {
    let own = std::env::current_exe().unwrap();
    own.ancestors().skip(1).find(|folder| !folder.ends_with("deps")).unwrap().join("weir")
}

/// What a finished command left behind.
#[derive(Debug)]
pub struct Run {
    /// None when a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    #[track_caller]
    pub fn success(self) -> Self {
        self.exits(0)
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "stdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self
    }

    /// Asserts exit code 1, and that either stream has `text`.
    #[track_caller]
    pub fn fails_with(self, text: &str) -> Self {
        self.exits(1).says(text)
    }

    /// Asserts that either stream has `text`.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        let Self { stdout, stderr, .. } = &self;
        let said = stdout.contains(text) || stderr.contains(text);
        assert!(said, "no `{text}` in stdout:\n{stdout}\nor stderr:\n{stderr}");
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        match serde_json::from_str(&self.stdout) {
            Ok(json) => json,
            Err(error) => panic!("stdout is not JSON ({error}): {self:#?}"),
        }
    }
}

/// Runs the weir binary. For a command that talks to a host, see [`super::Weir::cli`].
pub fn weir(args: impl IntoIterator<Item: AsRef<OsStr>>) -> Run {
    run(weir_command().args(args))
}

/// The weir binary, kept away from any host or object store that the developer uses.
pub fn weir_command() -> Command {
    isolated(Command::new(binary()))
}

pub(super) fn isolated(mut command: Command) -> Command {
    for (name, _) in std::env::vars_os() {
        if ["WEIR_", "AWS_"].iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
            command.env_remove(name);
        }
    }
    // Test data has `s3://` URLs, which must reach neither AWS nor an instance's metadata service.
    command.envs(crate::s3::environment(crate::s3::no_bucket_address()));
    command.env("XDG_STATE_HOME", "/dev/null").stdin(Stdio::null());
    command
}

pub fn run(command: &mut Command) -> Run {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    Run {
        code: output.status.code(),
        stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
        stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
    }
}
