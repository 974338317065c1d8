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
    /// Without root it [skips](skip) the test.
    pub fn boot() -> Option<Self> {
        if !rustix::process::geteuid().is_root() {
            skip("booting a copy of the machine needs root");
            return None;
        }
        let mut script = Command::new(repository().join("tests/support/src/machine.sh"));
        let mut holder = Process::spawn(script.stdin(Stdio::piped()).stdout(Stdio::piped()));
        let init = holder.lines().next().expect("the machine did not boot");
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
