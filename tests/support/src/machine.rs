//! A disposable copy of this machine, with systemd, on which packages are really installed and
//! commands use their real paths and ports. `machine.sh` says how.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::{Process, Run, repository, run, skip};

pub struct Machine {
    holder: Process,
    /// The process id of its systemd.
    init: String,
}

impl Machine {
    /// It sees `folders` too, read-only. Where it cannot boot, it [skips](skip) the test.
    pub fn boot(folders: &[&Path]) -> Option<Self> {
        let mut script = Command::new(repository().join("tests/support/src/machine.sh"));
        script.args(folders).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut holder = Process::spawn(&mut script);
        let Some(init) = holder.lines().next() else {
            skip("no copy of the machine can boot here, which needs root, overlayfs and cgroup v2");
            return None;
        };
        Some(Self { holder, init })
    }

    /// A program that runs there as root, with the environment of a fresh login.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new("nsenter");
        command.args(["--mount", "--net", "--uts", "--ipc", "--pid", "--target", &self.init]);
        let path = "/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
        command.env_clear().envs([("PATH", path), ("HOME", "/home/operator"), ("LANG", "C.UTF-8")]);
        command.arg(program);
        command
    }

    /// Runs a script until its first failure.
    pub fn run(&self, script: &str) -> Run {
        run(self.command("bash").args(["-euo", "pipefail", "-c", script]))
    }

    /// Where the test finds one of its files.
    pub fn outside(&self, path: impl AsRef<Path>) -> PathBuf {
        format!("/proc/{}/root{}", self.init, path.as_ref().display()).into()
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        // That closes its input, on which it ends all that runs there and cleans up.
        let _ = self.holder.0.wait();
    }
}
