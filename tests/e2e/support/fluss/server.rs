//! One Fluss server, with its Weir host beside it.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use serde_json::Value;

use super::artifacts::{Artifacts, java_options};
use crate::support::zookeeper::Port;
use crate::support::{Disk, Weir, wait_for, wait_until};

pub(crate) struct Server {
    pub(crate) weir: Weir,
    /// What the host guards, if the server was given a disk.
    disk: Option<Disk>,
    artifacts: &'static Artifacts,
    main_class: &'static str,
    pub(crate) port: Port,
    http: Port,
    /// Whether the next start has the agent.
    pub(crate) with_agent: bool,
    /// More arguments for `java`.
    pub(crate) jvm_flags: Vec<String>,
    /// A jar that goes ahead of the server's.
    pub(crate) overlay: Option<PathBuf>,
    process: Option<Child>,
}

impl Server {
    pub(super) const COORDINATOR: &str = "org.apache.fluss.server.coordinator.CoordinatorServer";
    pub(super) const TABLET_SERVER: &str = "org.apache.fluss.server.tablet.TabletServer";

    /// Server and host read one file, `config`, and keep their data on `disk` or in the host's home.
    pub(super) fn new(
        artifacts: &'static Artifacts,
        main_class: &'static str,
        config: &str,
        disk: Option<Disk>,
        jvm_flags: Vec<String>,
    ) -> Self {
        let [port, http] = [(); 2].map(|()| Port::claim());
        let mut weir = Weir::new().listen(&http.address().to_string());
        let data = disk.as_ref().map_or_else(|| weir.path("data"), |disk| disk.path().into());
        let mut own = format!("bind.listeners: FLUSS://{}\n", port.address());
        own += &format!("data.dir: {}\n", data.display());
        if let Some(disk) = &disk {
            weir = weir.seeing(disk);
        } else {
            fs::create_dir(&data).unwrap();
            own += "server.data-disk.write-limit-ratio: 1.0\n";
        }
        let page = weir.path("verdicts");
        let weir = weir.config(&(own + config)).set("weir.page.file", page.display());
        let (with_agent, overlay, process) = (true, None, None);
        Self {
            weir,
            disk,
            artifacts,
            main_class,
            port,
            http,
            with_agent,
            jvm_flags,
            overlay,
            process,
        }
    }

    /// Adds lines to `server.yaml`. The last line with a key wins.
    pub(crate) fn configure(&self, lines: &str) {
        let config = fs::read_to_string(self.weir.config_file()).unwrap();
        self.weir.write_config(&format!("{config}{lines}\n"));
    }

    /// For what the host should be told, and the server should not.
    pub(crate) fn adjust_host(&mut self, adjust: impl FnOnce(Weir) -> Weir) {
        self.weir = adjust(std::mem::replace(&mut self.weir, Weir::new()));
    }

    pub(crate) fn disk(&self) -> &Disk {
        self.disk.as_ref().expect("this server has no disk of its own")
    }

    pub(crate) fn page(&self) -> PathBuf {
        self.weir.path("verdicts")
    }

    /// Starts the JVM, and does not wait for it.
    pub(crate) fn launch(&mut self) {
        self.kill();
        let overlay = self.overlay.iter().map(|jar| format!("{}:", jar.display()));
        let jars = overlay.collect::<String>() + &self.artifacts.server.display().to_string();
        let mut command = match &self.disk {
            Some(disk) => disk.command("sh"),
            None => Command::new("sh"),
        };
        // The pipe closes however this process ends, and the shell then kills the server's group.
        let script = r#"exec 3<&0; (read -r _ <&3; kill -KILL 0) & exec java "$@""#;
        command.args(["-c", script, "fluss"]).args(java_options(&jars)).args(&self.jvm_flags);
        // RocksDB unpacks its library there, and a server that is killed would leave it behind.
        command.arg(format!("-Djava.io.tmpdir={}", self.weir.path("").display()));
        if self.with_agent {
            command.arg(format!("-javaagent:{}", self.artifacts.agent.display()));
            command.arg(format!("-Dweir.page={}", self.page().display()));
            command.arg(format!("-Dweir.address={}", self.http.address()));
        }
        command.arg(self.main_class).arg("--configDir").arg(self.weir.path(""));
        let log = File::create(self.weir.path("server.log")).unwrap();
        command.stdin(Stdio::piped()).stdout(log.try_clone().unwrap()).stderr(log);
        self.process = Some(command.process_group(0).spawn().unwrap());
    }

    pub(crate) fn is_running(&mut self) -> bool {
        self.process.as_mut().is_some_and(|process| process.try_wait().unwrap().is_none())
    }

    pub(crate) fn signal(&self, signal: Signal) {
        let process = self.process.as_ref().expect("the server is not running");
        kill_process(Pid::from_child(process), signal).unwrap();
    }

    /// Sends SIGTERM, on which Fluss hands over its leaderships, and waits for the end.
    pub(crate) fn stop(&mut self) {
        self.signal(Signal::TERM);
        wait_until("the server to stop", || !self.is_running());
        self.kill();
    }

    pub(crate) fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            let _ = kill_process_group(Pid::from_child(&process), Signal::KILL);
            let _ = process.wait();
        }
    }

    /// What it has logged since its last start.
    pub(crate) fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.weir.path("server.log")).unwrap_or_default()).into()
    }

    /// The lines of its log with this text in them.
    pub(crate) fn logged(&self, text: &str) -> Vec<String> {
        self.log().lines().filter(|line| line.contains(text)).map(str::to_owned).collect()
    }

    /// Each error in its log, with the next line, which names the exception.
    pub(crate) fn errors(&self) -> Vec<String> {
        let log = self.log();
        let from_error = log.split(" ERROR ").skip(1);
        from_error.map(|rest| rest.lines().take(2).collect::<Vec<_>>().join(": ")).collect()
    }

    /// The agent's entry in status, from a report that it made after this call.
    #[track_caller]
    pub(crate) fn next_report(&self) -> Value {
        // A report takes a moment from the agent's counters to the host.
        let asked = Instant::now() + Duration::from_millis(200);
        self.wait_for_agent("a new report", |agent| {
            Duration::from_millis(agent["report_age_ms"].as_u64().unwrap()) < asked.elapsed()
        })
    }

    /// Waits for the agent's entry in status to be such that `condition` holds, and returns it.
    #[track_caller]
    pub(crate) fn wait_for_agent(&self, what: &str, condition: impl Fn(&Value) -> bool) -> Value {
        let agent = || self.weir.status()["agents"][0].clone();
        wait_for(what, || Some(agent()).filter(|agent| agent.is_object() && condition(agent)))
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            let log = self.log();
            let notable = |line: &&str| !line.contains(" INFO ") || line.contains("weir.agent");
            let lines: Vec<_> = log.lines().filter(notable).collect();
            let tail = lines[lines.len().saturating_sub(40)..].join("\n");
            eprintln!("--- the end of the log of {}:\n{tail}", self.main_class);
        }
    }
}
