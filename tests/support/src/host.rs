//! A `weir run` process with folders of its own.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use rustix::process::Signal;
use serde_json::Value;
use tempfile::TempDir;

use super::command::{binary, isolated};
use super::disk::Namespace;
use super::process::{Process, print_log_end, read_text};
use super::{Cgroup, Disk, Http, Run, has_alert, run, sha256, wait_for, wait_until};

/// Describe a host, then [`start`](Self::start) it. It derefs to its [`Http`] client.
///
/// Dropping it kills the process, and shows its log if the test is failing.
pub struct Weir {
    home: TempDir,
    config_name: &'static str,
    state_dir: PathBuf,
    data_dirs: Vec<PathBuf>,
    args: Vec<OsString>,
    env: Vec<(OsString, OsString)>,
    /// Whether the test is about which folder it guards when nothing names one.
    chooses_its_folder: bool,
    namespace: Option<Arc<Namespace>>,
    /// What `weir run` is run through.
    wrapper: Vec<String>,
    log: PathBuf,
    process: Option<Process>,
    address: String,
    http: Http,
}

impl Weir {
    /// A host that is not running yet. Its settings file and its policy folder exist, and are empty.
    #[expect(clippy::new_without_default, reason = "it makes a folder, and can panic")]
    pub fn new() -> Self {
        let home = TempDir::new().unwrap();
        let address = "127.0.0.1:0";
        let weir = Self {
            state_dir: home.path().join("state"),
            log: home.path().join("log"),
            wrapper: Vec::new(),
            home,
            config_name: "server.yaml",
            data_dirs: Vec::new(),
            args: Vec::new(),
            env: Vec::new(),
            chooses_its_folder: false,
            namespace: None,
            process: None,
            address: address.to_owned(),
            http: Http::new(address),
        };
        fs::create_dir(weir.policy_dir()).unwrap();
        weir.config("")
    }

    /// The text of its settings file.
    pub fn config(self, text: &str) -> Self {
        self.write_config(text);
        self
    }

    pub fn config_named(mut self, name: &'static str) -> Self {
        self.config_name = name;
        self.config("")
    }

    pub fn set(self, key: &str, value: impl std::fmt::Display) -> Self {
        self.args(["--set", &format!("{key}={value}")])
    }

    pub fn args(mut self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        self.args.extend(args.into_iter().map(|arg| arg.as_ref().to_owned()));
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.env.push((name.into(), value.as_ref().to_owned()));
        self
    }

    /// Guards `disk`. With no disk and no setting, it guards the one that holds its folders.
    pub fn on(mut self, disk: &Disk) -> Self {
        self.data_dirs.push(disk.path().to_owned());
        self.seeing(disk)
    }

    /// Runs where `disk` is mounted, without being told to guard it.
    pub fn seeing(mut self, disk: &Disk) -> Self {
        self.namespace = Some(disk.namespace());
        self
    }

    /// Gives it no folder, even if the disk that holds its own is nearly full.
    pub fn choosing_its_folder(mut self) -> Self {
        self.chooses_its_folder = true;
        self
    }

    pub fn state_in(mut self, state_dir: impl Into<PathBuf>) -> Self {
        self.state_dir = state_dir.into();
        self
    }

    pub fn log_in(mut self, file: impl Into<PathBuf>) -> Self {
        self.log = file.into();
        self
    }

    pub fn within(mut self, cgroup: &Cgroup) -> Self {
        self.wrapper = cgroup.wrapper();
        self
    }

    pub(crate) fn wrapped_in<const N: usize>(mut self, words: [&str; N]) -> Self {
        self.wrapper.extend(words.map(Into::into));
        self
    }

    pub fn listen(mut self, address: &str) -> Self {
        self.address = address.to_owned();
        self
    }

    /// Starts it, and waits until it serves.
    #[track_caller]
    pub fn start(mut self) -> Self {
        self.restart();
        self
    }

    /// Kills it if it is running, and starts it on the same folders and address.
    #[track_caller]
    pub fn restart(&mut self) {
        if let Err(run) = self.try_start() {
            panic!("weir exited with {:?}: {}", run.code, run.stdout);
        }
    }

    /// Like [`Self::restart`], for a host that may refuse to start.
    pub fn try_start(&mut self) -> Result<(), Run> {
        self.start_serving()?;
        if self.started()["compiling"] == true {
            let is_done = |policy: &Value| {
                policy["compiling"].is_null() && policy["shadow"]["compiling"] != true
            };
            wait_until("the modules to be compiled", || {
                let status = self.cli(["status", "--json"]).json();
                status["policies"].as_object().unwrap().values().all(is_done)
            });
        }
        Ok(())
    }

    /// Like [`Self::try_start`], but does not wait for its modules to be compiled.
    pub fn start_serving(&mut self) -> Result<(), Run> {
        self.kill();
        let mut command = self.wrapped(&self.wrapper);
        command.args(["run", "--json", "--log-format", "text", "--listen", &self.address]);
        command.arg("--config").arg(self.config_file()).arg("--policy-dir").arg(self.policy_dir());
        for dir in &self.data_dirs {
            command.arg("--data-dir").arg(dir);
        }
        if !self.chooses_its_folder && self.would_guard_a_crowded_disk() {
            command.args(["--data-dir", "/dev/shm"]);
        }
        let log = File::options().create(true).append(true).open(&self.log).unwrap();
        command.args(&self.args).stdout(File::create(self.path("stdout")).unwrap()).stderr(log);
        self.process = Some(Process::spawn(&mut command));

        wait_until("weir to start", || self.read("stdout").ends_with('\n') || !self.is_running());
        match self.started()["listen"].as_str() {
            Some(address) => {
                (self.address, self.http) = (address.to_owned(), Http::new(address));
                Ok(())
            }
            None => Err(self.wait()),
        }
    }

    /// A test that is not about disks should not meet a lock because the developer's is full.
    fn would_guard_a_crowded_disk(&self) -> bool {
        let told = format!("{:?} {}", self.args, self.read(self.config_name));
        let is_told = ["data.dir", "data-dir", "log.dir"].iter().any(|key| told.contains(key));
        let disk = rustix::fs::statvfs(self.home.path()).unwrap();
        self.data_dirs.is_empty() && !is_told && disk.f_bavail < disk.f_blocks / 5
    }

    /// What it printed when it started: `listen`, `monitor`, `socket` and more.
    pub fn started(&self) -> Value {
        serde_json::from_str(&self.read("stdout")).unwrap_or_default()
    }

    /// Sends SIGTERM, and asserts a clean stop.
    #[track_caller]
    pub fn stop(&mut self) {
        self.signal(Signal::TERM);
        self.wait().success();
    }

    /// Sends SIGKILL, and waits until it is gone.
    pub fn kill(&mut self) {
        self.process = None;
    }

    pub fn signal(&self, signal: Signal) {
        self.process().signal(signal);
    }

    /// Waits until it exits.
    #[track_caller]
    pub fn wait(&mut self) -> Run {
        let process = self.process.as_mut().expect("weir is not running");
        let code = wait_for("weir to exit", || process.0.try_wait().unwrap()).code();
        self.process = None;
        Run { code, stdout: self.read("stdout"), stderr: self.log() }
    }

    pub fn is_running(&mut self) -> bool {
        self.process.as_mut().is_some_and(Process::is_running)
    }

    pub fn pid(&self) -> u32 {
        self.process().0.id()
    }

    pub fn process(&self) -> &Process {
        self.process.as_ref().expect("weir is not running")
    }

    /// Its `HOST:PORT`.
    pub fn address(&self) -> &str {
        &self.address
    }

    /// A client for another thread.
    pub fn http(&self) -> Http {
        Http::new(&self.address)
    }

    /// Runs a weir command that finds this host through `WEIR_STATE_DIR`.
    pub fn cli(&self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Run {
        run(self.command().args(args))
    }

    /// The weir binary, with this host's environment, namespace and working folder.
    pub fn command(&self) -> Command {
        self.wrapped(&[])
    }

    fn wrapped(&self, wrapper: &[String]) -> Command {
        let mut command = isolated(match &self.namespace {
            Some(namespace) => namespace.command("env"),
            None => Command::new("env"),
        });
        command.arg("--chdir").arg(self.home.path()).args(wrapper).arg(binary());
        command.env("WEIR_STATE_DIR", &self.state_dir).envs(self.env.iter().cloned());
        command
    }

    #[track_caller]
    pub fn status(&self) -> Value {
        self.get("/v1/status").ok()
    }

    /// Waits for a status of which `condition` holds, and returns it.
    #[track_caller]
    pub fn wait_for_status(&self, what: &str, condition: impl Fn(&Value) -> bool) -> Value {
        wait_for(what, || Some(self.status()).filter(&condition))
    }

    /// Waits for an alert with this text in it, and returns the status.
    #[track_caller]
    pub fn wait_for_alert(&self, text: &str) -> Value {
        self.wait_for_status(&format!("an alert of `{text}`"), |status| has_alert(status, text))
    }

    /// Waits until something holds of a decision's policy in the status, and returns that part.
    #[track_caller]
    pub fn wait_for_policy(
        &self,
        decision: &str,
        what: &str,
        holds: impl Fn(&Value) -> bool,
    ) -> Value {
        let policy = || self.status()["policies"][decision].take();
        wait_for(what, || Some(policy()).filter(&holds))
    }

    /// Swaps in a policy, waits until it decides, and returns its status.
    #[track_caller]
    pub fn serve(&self, decision: &str, module: &[u8]) -> Value {
        self.write_policy(&format!("{decision}.wasm"), module);
        let hash = sha256(module);
        self.wait_for_policy(decision, "the swap", |policy| policy["sha256"] == hash)
    }

    /// The value of one series, written as in `/metrics`: `weir_x` or `weir_x{label="text"}`.
    #[track_caller]
    pub fn metric(&self, series: &str) -> Option<f64> {
        let metrics = self.get("/metrics").text;
        metrics.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' ')?.parse().ok())
    }

    /// All that it has logged, across restarts.
    pub fn log(&self) -> String {
        read_text(&self.log)
    }

    #[track_caller]
    pub fn wait_for_log(&self, text: &str) {
        wait_until(&format!("`{text}` in the log"), || self.log().contains(text));
    }

    /// A path in its working folder, which is the test's to use.
    pub fn path(&self, name: &str) -> PathBuf {
        self.home.path().join(name)
    }

    pub fn config_file(&self) -> PathBuf {
        self.path(self.config_name)
    }

    pub fn policy_dir(&self) -> PathBuf {
        self.path("policies")
    }

    pub fn state_dir(&self) -> &Path {
        &self.state_dir
    }

    /// Replaces the settings file in one step.
    pub fn write_config(&self, text: &str) {
        self.replace(&self.config_file(), text.as_bytes());
    }

    /// Puts a file such as `write.wasm` into the policy folder in one step.
    pub fn write_policy(&self, file_name: &str, module: &[u8]) {
        self.replace(&self.policy_dir().join(file_name), module);
    }

    fn replace(&self, file: &Path, bytes: &[u8]) {
        fs::write(self.path("staged"), bytes).unwrap();
        fs::rename(self.path("staged"), file).unwrap();
    }

    fn read(&self, name: &str) -> String {
        read_text(&self.path(name))
    }
}

impl Deref for Weir {
    type Target = Http;

    fn deref(&self) -> &Http {
        &self.http
    }
}

impl Drop for Weir {
    fn drop(&mut self) {
        if std::thread::panicking() {
            if self.is_running()
                && let Ok(status) = self.send("GET", "/v1/status", "")
            {
                let status: Value = serde_json::from_str(&status.text).unwrap_or_default();
                for section in ["headroom", "alerts", "refusals"] {
                    eprintln!("--- {section}: {:.1500}", status[section].to_string());
                }
            }
            print_log_end(&self.address, self.log().lines(), 60);
        }
        self.kill();
    }
}
