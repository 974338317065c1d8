//! One stock JVM server, with its Weir host beside it.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use rustix::process::Signal;
use serde_json::Value;

use crate::process::{ProcessGroup, print_log_end, read_text};
use crate::zookeeper::Port;
use crate::{Disk, Weir, java_build, repository, run, wait_for, wait_until};

/// In a folder of its own, as in the manual. Beside the server's log, each line would wake the agent.
pub const PAGE: &str = "run/verdicts";

pub struct Server {
    pub weir: Weir,
    /// What the host guards, if the server was given a disk.
    disk: Option<Disk>,
    pub port: Port,
    http: Port,
    /// Whether the next start has the agent.
    pub with_agent: bool,
    /// The options of `java`, but for the class path and the agent.
    pub jvm_flags: Vec<String>,
    pub class_path: Vec<PathBuf>,
    /// The main class and its arguments.
    pub(super) program: Vec<String>,
    process: Option<ProcessGroup>,
}

impl Server {
    /// Server and host will read one file, of this name, and both see `disk`.
    pub(super) fn new(config_name: &'static str, disk: Option<Disk>) -> Self {
        let [port, http] = [(); 2].map(|()| Port::claim());
        let weir = Weir::new().config_named(config_name).listen(&http.address().to_string());
        let weir = disk.iter().fold(weir, Weir::seeing);
        let page = weir.path(PAGE);
        Self {
            weir: weir.set("weir.page.file", page.display()),
            disk,
            port,
            http,
            with_agent: true,
            jvm_flags: Vec::new(),
            class_path: Vec::new(),
            program: Vec::new(),
            process: None,
        }
    }

    /// Adds lines to the settings file. The last line with a key wins.
    pub fn configure(&self, lines: &str) {
        let config = fs::read_to_string(self.weir.config_file()).unwrap();
        self.weir.write_config(&format!("{config}{lines}\n"));
    }

    /// For what the host should be told, and the server should not.
    pub fn adjust_host(&mut self, adjust: impl FnOnce(Weir) -> Weir) {
        self.weir = adjust(std::mem::replace(&mut self.weir, Weir::new()));
    }

    pub fn disk(&self) -> &Disk {
        self.disk.as_ref().expect("this server has no disk of its own")
    }

    pub fn page(&self) -> PathBuf {
        self.weir.path(PAGE)
    }

    /// `java` as this server runs it, up to the main class.
    pub fn java(&self) -> Command {
        let mut command = match &self.disk {
            Some(disk) => disk.command("java"),
            None => Command::new("java"),
        };
        command.args(java_options()).args(&self.jvm_flags);
        command.arg("-cp").arg(std::env::join_paths(&self.class_path).unwrap());
        // Native libraries are unpacked there, and a server that is killed would leave them behind.
        command.arg(format!("-Djava.io.tmpdir={}", self.weir.path("").display()));
        if self.with_agent {
            let agent = java_build().unwrap().join("weir-agent.jar");
            command.arg(format!("-javaagent:{}", agent.display()));
            command.arg(format!("-Dweir.page={}", self.page().display()));
            command.arg(format!("-Dweir.address={}", self.http.address()));
        }
        command
    }

    /// Starts the JVM, and does not wait for it.
    pub fn launch(&mut self) {
        self.kill();
        let log = File::create(self.weir.path("server.log")).unwrap();
        self.process = Some(ProcessGroup::spawn(self.java().args(&self.program), log));
    }

    pub fn is_running(&mut self) -> bool {
        self.process.as_mut().is_some_and(|group| group.0.is_running())
    }

    pub fn signal(&self, signal: Signal) {
        self.process.as_ref().expect("the server is not running").0.signal(signal);
    }

    /// Sends SIGTERM, on which a server hands over its leaderships, and waits for the end.
    pub fn stop(&mut self) {
        self.signal(Signal::TERM);
        wait_until("the server to stop", || !self.is_running());
        self.kill();
    }

    pub fn kill(&mut self) {
        self.process = None;
    }

    /// What it has logged since its last start.
    pub fn log(&self) -> String {
        read_text(&self.weir.path("server.log"))
    }

    /// The lines of its log with this text in them.
    pub fn logged(&self, text: &str) -> Vec<String> {
        self.log().lines().filter(|line| line.contains(text)).map(str::to_owned).collect()
    }

    /// Each error in its log, with the next line, which names the exception.
    pub fn errors(&self) -> Vec<String> {
        let log = self.log();
        let from_error = log.split(" ERROR ").skip(1);
        from_error.map(|rest| rest.lines().take(2).collect::<Vec<_>>().join(": ")).collect()
    }

    /// The agent's entry in status, from a report that it made after this call.
    #[track_caller]
    pub fn next_report(&self) -> Value {
        // A report takes a moment from the agent's counters to the host.
        let asked = Instant::now() + Duration::from_millis(200);
        self.wait_for_agent("a new report", |agent| {
            Duration::from_millis(agent["report_age_ms"].as_u64().unwrap()) < asked.elapsed()
        })
    }

    /// Waits until the agent has refused this many more `client` writes than it has reported so far.
    #[track_caller]
    pub fn await_refusals(&self, more: u64) -> Value {
        let refused = |agent: &Value| count(agent, "client", "refused_writes");
        let before = refused(&self.next_report());
        self.wait_for_agent("more refusals", |agent| refused(agent) >= before + more)
    }

    /// Damages the page in each of four ways, and calls `meanwhile` before the host can repair it.
    pub fn damage_the_page(&self, mut meanwhile: impl FnMut()) {
        let page = self.page();
        let open = || File::options().write(true).open(&page).unwrap();
        let noise: Vec<u8> = (0..60_000).map(|at| (at * 7 + 2) as u8).collect();
        let damages: [&dyn Fn(); 4] = [
            &|| open().set_len(0).unwrap(),
            &|| open().write_all_at(&noise, 0).unwrap(),
            &|| open().write_all_at(&[2; 4], 64).unwrap(),
            &|| fs::remove_file(&page).unwrap(),
        ];
        for damage in damages {
            wait_until("a good page", || {
                fs::read(&page).is_ok_and(|page| page.starts_with(b"WEIRPAGE") && page[64] == 0)
            });
            self.weir.signal(Signal::STOP);
            damage();
            // Long enough for the agent to have read it.
            let damaged = Instant::now();
            while damaged.elapsed() < Duration::from_millis(300) {
                meanwhile();
            }
            self.weir.signal(Signal::CONT);
        }
        wait_until("the repair", || fs::read(&page).is_ok_and(|it| it.starts_with(b"WEIRPAGE")));
    }

    /// Fills and frees the disk that the host guards, each time for some milliseconds.
    pub fn lock_repeatedly(&self, disk: &Disk, locks: u64) {
        // `client` has the first slot.
        let is_locked = || fs::read(self.page()).unwrap()[64] != 0;
        let mut random = fastrand::Rng::with_seed(14);
        for _ in 0..locks {
            disk.fill_to(0.9);
            wait_until("the lock", is_locked);
            std::thread::sleep(Duration::from_millis(random.u64(10..40)));
            disk.free();
            wait_until("the unlock", || !is_locked());
            std::thread::sleep(Duration::from_millis(random.u64(10..60)));
        }
    }

    /// Waits for the agent's entry in status to be such that `condition` holds, and returns it.
    #[track_caller]
    pub fn wait_for_agent(&self, what: &str, condition: impl Fn(&Value) -> bool) -> Value {
        let agent = || self.weir.status()["agents"][0].clone();
        wait_for(what, || Some(agent()).filter(|agent| agent.is_object() && condition(agent)))
    }
}

/// Makes a jar in `folder` to go ahead of a server's own, in which these methods have other names.
pub fn other_version(jar: &Path, folder: &Path, methods: &[&str]) -> PathBuf {
    let other = folder.join("other-version.jar");
    let program = repository().join("tests/support/src/OtherVersion.java");
    run(Command::new("java").args([&program, jar, &other]).args(methods)).success();
    other
}

/// One of the agent's counts for a class, such as `refused_writes`.
pub fn count(agent: &Value, class: &str, name: &str) -> u64 {
    agent["classes"][class][name].as_u64().unwrap_or(0)
}

/// What every server and client in Java needs here.
pub(super) fn java_options() -> [String; 3] {
    let logging = repository().join("tests/support/src/log4j2.properties");
    [
        "--add-opens=java.base/java.nio=ALL-UNNAMED".to_owned(),
        "-XX:-UsePerfData".to_owned(),
        format!("-Dlog4j2.configurationFile={}", logging.display()),
    ]
}

/// For tests, in which a JVM's start counts for more than its top speed.
pub(super) fn quick_jvm() -> Vec<String> {
    ["-Xmx768m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"].map(str::to_owned).to_vec()
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            let is_setting = |line: &str| line.starts_with('\t') && line.contains(" = ");
            let notable = |line: &&str| {
                line.contains("weir.agent") || !line.contains(" INFO ") && !is_setting(line)
            };
            print_log_end(&self.program[0], self.log().lines().filter(notable), 40);
        }
    }
}
