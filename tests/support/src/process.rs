//! Child processes that end with their owner, and their logs.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};

/// Dropping it sends SIGKILL, and waits until the process is gone.
pub struct Process(pub Child);

impl Process {
    pub fn spawn(command: &mut Command) -> Self {
        Self(command.spawn().unwrap_or_else(|error| panic!("{command:?}: {error}")))
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.0), signal).unwrap();
    }

    pub fn is_running(&mut self) -> bool {
        self.0.try_wait().unwrap().is_none()
    }

    /// Takes its output, which must be piped.
    pub fn lines(&mut self) -> impl Iterator<Item = String> + use<> {
        BufReader::new(self.0.stdout.take().unwrap()).lines().map_while(Result::ok)
    }

    /// The bytes in a field of `/proc/PID/status`, such as `VmHWM`. None once it has ended.
    pub fn memory(&self, field: &str) -> Option<u64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.0.id())).ok()?;
        let value = status.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':'))?;
        Some(value.trim_end_matches("kB").trim().parse::<u64>().ok()? << 10)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// A server in a process group of its own, which ends when this is dropped or this process ends.
pub struct ProcessGroup(pub(super) Process);

impl ProcessGroup {
    /// Only the program and the arguments of `server` are used.
    pub fn spawn(server: &Command, log: File) -> Self {
        // The pipe closes however this process ends, and the shell then kills the server's group.
        let script = r#"exec 3<&0; (read -r _ <&3; kill -KILL 0) & exec "$@""#;
        let mut shell = Command::new("sh");
        shell.args(["-c", script, "server"]).arg(server.get_program()).args(server.get_args());
        shell.stdin(Stdio::piped()).stdout(log.try_clone().unwrap()).stderr(log);
        Self(Process::spawn(shell.process_group(0)))
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        let _ = kill_process_group(Pid::from_child(&self.0.0), Signal::KILL);
    }
}

/// Empty if the file is missing.
pub(super) fn read_text(file: &Path) -> String {
    String::from_utf8_lossy(&fs::read(file).unwrap_or_default()).into_owned()
}

pub(super) fn print_log_end<'a>(of: &str, lines: impl Iterator<Item = &'a str>, count: usize) {
    let lines: Vec<_> = lines.collect();
    let end = lines[lines.len().saturating_sub(count)..].join("\n");
    eprintln!("--- the end of the log of {of}:\n{end}");
}
