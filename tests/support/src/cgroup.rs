//! A real limit on memory or on processes. Making one needs root.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::{Process, skip, wait_until};

/// A cgroup of one test's own. Drop it after what runs in it.
pub struct Cgroup(PathBuf);

impl Cgroup {
    /// Where none can be made, it [skips](skip) the test.
    pub fn with_memory(bytes: u64) -> Option<Self> {
        let cgroup = Self::new("memory")?;
        let files = ["memory.max", "memory.limit_in_bytes"].map(|name| cgroup.0.join(name));
        fs::write(files.iter().find(|file| file.exists()).unwrap(), bytes.to_string()).unwrap();
        Some(cgroup)
    }

    pub fn of_processes() -> Option<Self> {
        Self::new("pids")
    }

    fn new(controller: &str) -> Option<Self> {
        let root = Path::new("/sys/fs/cgroup");
        let parent = Some(root.join(controller)).filter(|version_1| version_1.is_dir());
        let made =
            tempfile::Builder::new().prefix("weir-").tempdir_in(parent.unwrap_or(root.into()));
        if made.is_err() {
            skip(format_args!("no `{controller}` cgroup can be made here, which needs root"));
        }
        Some(Self(made.ok()?.keep()))
    }

    /// Whether its processes may start any thread or process.
    pub fn allow_new_threads(&self, is_allowed: bool) {
        fs::write(self.0.join("pids.max"), if is_allowed { "max" } else { "1" }).unwrap();
    }

    /// How many processes the kernel has killed for want of memory.
    pub fn oom_kills(&self) -> u64 {
        let read = |name| fs::read_to_string(self.0.join(name));
        let events = read("memory.events").or_else(|_| read("memory.oom_control")).unwrap();
        events.lines().find_map(|line| line.strip_prefix("oom_kill ")).unwrap().parse().unwrap()
    }

    /// Starts a program inside it.
    pub fn run(&self, program: &str, args: &[&str]) -> Process {
        let process =
            Process::spawn(Command::new("env").args(self.wrapper()).arg(program).args(args));
        let listed = || fs::read_to_string(self.0.join("cgroup.procs")).unwrap();
        let stat = format!("/proc/{}/stat", process.0.id());
        wait_until("it to enter the cgroup", || {
            let has_ended = fs::read_to_string(&stat).unwrap().contains(") Z ");
            has_ended || listed().lines().any(|id| id == process.0.id().to_string())
        });
        process
    }

    /// The words that run a command inside it.
    pub(super) fn wrapper(&self) -> Vec<String> {
        let processes = self.0.join("cgroup.procs").display().to_string();
        ["sh", "-c", r#"echo $$ >"$0" && exec "$@""#, &processes].map(String::from).into()
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        let _ = fs::remove_dir(&self.0);
    }
}
