//! A stock Flink session cluster of two processes, so that its messages really cross a socket.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::process::{ProcessGroup, print_log_end, read_text};
use crate::server::{java_options, quick_jvm};
use crate::zookeeper::Port;
use crate::{Http, repository, run, skip, wait_for, wait_until};

pub struct Flink {
    _processes: [ProcessGroup; 2],
    _ports: [Port; 2],
    home: TempDir,
    rest: Http,
    jar_id: String,
    runs: AtomicU32,
}

/// One run of `Job.java`. It is cancelled when this is dropped.
pub struct Job<'a> {
    flink: &'a Flink,
    pub id: String,
    report: PathBuf,
    /// How long the logs were when it started.
    log_starts: [usize; 2],
}

/// What to run.
#[derive(Clone, Copy)]
pub struct Launch<'a> {
    /// Those of `Job.java`, between spaces.
    pub arguments: &'a str,
    pub parallelism: u32,
    /// Flink's settings for this job, as `KEY=VALUE` between spaces.
    pub settings: &'a str,
    pub restore: Option<&'a Path>,
    /// Whether the job takes over the files that it restores from.
    pub claims: bool,
}

/// What became of a job. A size is that of the message that Flink dropped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Checkpoints,
    NotDeployed(u64),
    NotAcknowledged(u64),
}

const PROGRAMS: [(&str, &str); 2] = [
    ("jobmanager.log", "org.apache.flink.runtime.entrypoint.StandaloneSessionClusterEntrypoint"),
    ("taskmanager.log", "org.apache.flink.runtime.taskexecutor.TaskManagerRunner"),
];
const OPENED_PACKAGES: &str = "java.lang java.lang.reflect java.net java.io java.text java.time \
    java.util java.util.concurrent java.util.concurrent.atomic java.util.concurrent.locks sun.nio.ch";

impl Flink {
    /// `frame_size` is written into its `config.yaml` as it is.
    pub fn start(version: &str, frame_size: &str) -> Option<Self> {
        let lib = repository().join(".tools/flink").join(version).join("lib");
        if !lib.is_dir() {
            skip(format_args!("Flink {version} is not installed: run `tests/run flink`"));
            return None;
        }
        let home = TempDir::new().unwrap();
        let ports = [(); 2].map(|()| Port::claim());
        std::os::unix::fs::symlink(&lib, home.path().join("lib")).unwrap();
        fs::create_dir(home.path().join("conf")).unwrap();
        let config = configuration(home.path(), &ports, frame_size);
        fs::write(home.path().join("conf/config.yaml"), config).unwrap();

        let processes = PROGRAMS.map(|(log, class)| {
            let mut java = Command::new("java");
            java.args(java_options()).args(quick_jvm());
            let opened = OPENED_PACKAGES.split_whitespace();
            java.args(opened.map(|it| format!("--add-opens=java.base/{it}=ALL-UNNAMED")));
            java.arg(format!("-Djava.io.tmpdir={}", home.path().display()));
            java.arg("-cp")
                .arg(lib.join("*"))
                .args([class, "--configDir"])
                .arg(home.path().join("conf"));
            ProcessGroup::spawn(&java, File::create(home.path().join(log)).unwrap())
        });
        let rest = Http::new(&ports[0].address().to_string());
        let url = format!("http://{}/jars/upload", ports[0].address());
        let (jar_id, runs) = Default::default();
        let mut flink = Self { _processes: processes, _ports: ports, home, rest, jar_id, runs };
        let jar = flink.build_job(&lib);
        wait_until("Flink's slots", || {
            flink
                .rest
                .send("GET", "/overview", "")
                .is_ok_and(|it| it.text.contains("\"taskmanagers\":1"))
        });
        let form = format!("jarfile=@{}", jar.display());
        let uploaded = run(Command::new("curl").args(["-sS", "--noproxy", "*", "-F", &form, &url]));
        let path = uploaded.success().json()["filename"].take();
        path.as_str().unwrap().rsplit('/').next().unwrap().clone_into(&mut flink.jar_id);
        Some(flink)
    }

    /// Below it are `conf`, `lib`, `checkpoints` and `savepoints`.
    pub fn path(&self, name: &str) -> PathBuf {
        self.home.path().join(name)
    }

    pub fn launch(&self, launch: Launch) -> Job<'_> {
        let seed = self.runs.fetch_add(1, Ordering::Relaxed);
        let report = self.path(&format!("report-{seed}"));
        fs::create_dir(&report).unwrap();
        let own = [format!("report={}", report.display()), format!("seed={seed}")];
        let arguments = launch.arguments.split_whitespace().chain(own.iter().map(|it| &**it));
        let settings = launch.settings.split_whitespace().map(|it| it.split_once('=').unwrap());
        let request = json!({
            "programArgsList": Vec::from_iter(arguments),
            "parallelism": launch.parallelism,
            "savepointPath": launch.restore.map(|path| format!("file://{}", path.display())),
            "claimMode": if launch.claims { "CLAIM" } else { "NO_CLAIM" },
            "flinkConfiguration": BTreeMap::from_iter(settings),
        });
        let log_starts = self.logs().map(|log| log.len());
        let id =
            self.rest.post(&format!("/jars/{}/run", self.jar_id), request).ok()["jobid"].take();
        Job { flink: self, id: id.as_str().unwrap().to_owned(), report, log_starts }
    }

    fn build_job(&self, lib: &Path) -> PathBuf {
        let (classes, jar) = (self.path("classes"), self.path("job.jar"));
        let source = repository().join("tests/support/src/flink/Job.java");
        let mut javac = Command::new("javac");
        run(javac
            .args(["-proc:none", "-cp"])
            .arg(lib.join("*"))
            .arg("-d")
            .args([&classes, &source]))
        .success();
        run(Command::new("jar").arg("cfe").arg(&jar).args(["Job", "-C"]).arg(&classes).arg("."))
            .success();
        jar
    }

    fn logs(&self) -> [String; 2] {
        PROGRAMS.map(|(log, _)| read_text(&self.path(log)))
    }
}

impl Job<'_> {
    /// Waits until it has completed a checkpoint, or Flink has dropped one of its messages.
    #[track_caller]
    pub fn outcome(&self) -> Outcome {
        wait_for("a checkpoint, or a message over the frame size", || {
            let [jobmanager, taskmanager] = self.logs();
            assert!(
                !jobmanager.contains("to FAILED") || oversize(&jobmanager).is_some(),
                "it failed"
            );
            (oversize(&jobmanager).map(Outcome::NotDeployed))
                .or(oversize(&taskmanager).map(Outcome::NotAcknowledged))
                .or(self.completed_checkpoints().gt(&0).then_some(Outcome::Checkpoints))
        })
    }

    pub fn completed_checkpoints(&self) -> usize {
        self.logs()[0]
            .lines()
            .filter(|it| it.contains("Completed checkpoint") && it.contains(&self.id))
            .count()
    }

    /// Takes a savepoint, `CANONICAL` or `NATIVE`, and cancels the job.
    #[track_caller]
    pub fn into_savepoint(self, format: &str) -> PathBuf {
        assert_eq!(self.outcome(), Outcome::Checkpoints);
        let route = format!("/jobs/{}/savepoints", self.id);
        let request = self.flink.rest.post(&route, json!({"formatType": format})).json();
        let route = format!("{route}/{}", request["request-id"].as_str().unwrap());
        let done = |reply: &Value| reply["status"]["id"] == "COMPLETED";
        let reply =
            wait_for("the savepoint", || Some(self.flink.rest.get(&route).ok()).filter(done));
        let url = reply["operation"]["location"].as_str().unwrap_or_else(|| panic!("{reply}"));
        url.strip_prefix("file:").unwrap().into()
    }

    /// Cancels the job after two more checkpoints, and gives the one that Flink retains.
    #[track_caller]
    pub fn into_checkpoint(self) -> PathBuf {
        let before = self.completed_checkpoints();
        wait_until("two more checkpoints", || self.completed_checkpoints() >= before + 2);
        let folder = self.flink.path("checkpoints").join(&self.id);
        drop(self);
        let folders = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
        folders.filter(|folder| folder.join("_metadata").exists()).max().unwrap()
    }

    /// The sorted values with which each state started, once every key has been seen.
    #[track_caller]
    pub fn states(&self) -> BTreeMap<String, Vec<String>> {
        let lines = |file: &Path| Vec::from_iter(read_text(file).lines().map(str::to_owned));
        wait_until("every key", || lines(&self.report.join("keyed.value")).len() == 40);
        assert_eq!(self.outcome(), Outcome::Checkpoints);
        let files = fs::read_dir(&self.report).unwrap().map(Result::unwrap);
        let state = |file: fs::DirEntry| {
            let mut values = lines(&file.path());
            values.sort();
            values.dedup();
            (file.file_name().into_string().unwrap(), values)
        };
        files.map(state).collect()
    }

    fn logs(&self) -> [String; 2] {
        let mut logs = self.flink.logs();
        logs.iter_mut().zip(self.log_starts).for_each(|(log, start)| drop(log.drain(..start)));
        logs
    }
}

fn oversize(log: &str) -> Option<u64> {
    let (_, rest) = log.split_once("actual size of encoded class")?;
    rest.split_once(" was ")?.1.split_once(' ')?.0.parse().ok()
}

impl Drop for Job<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            return;
        }
        let (rest, route) = (&self.flink.rest, format!("/jobs/{}", self.id));
        rest.send("PATCH", &format!("{route}?mode=cancel"), "").unwrap();
        wait_until("the job to end", || {
            matches!(rest.get(&route).json()["state"].as_str(), Some("CANCELED" | "FAILED"))
        });
    }
}

impl Drop for Flink {
    fn drop(&mut self) {
        for ((name, _), log) in
            PROGRAMS.iter().zip(self.logs()).filter(|_| std::thread::panicking())
        {
            print_log_end(name, log.lines().filter(|line| !line.starts_with("\tat ")), 40);
        }
    }
}

fn configuration(home: &Path, [rest, rpc]: &[Port; 2], frame_size: &str) -> String {
    let (home, rest, rpc) = (home.display(), rest.number, rpc.number);
    format!(
        "\
pekko:
  framesize: {frame_size}
jobmanager: {{bind-host: 127.0.0.1, rpc.address: 127.0.0.1, rpc.port: {rpc}}}
rest: {{address: 127.0.0.1, bind-address: 127.0.0.1, port: {rest}}}
taskmanager:
  host: 127.0.0.1
  bind-host: 127.0.0.1
  numberOfTaskSlots: 16
  cpu.cores: 2
  memory:
    task: {{heap.size: 512m, off-heap.size: 0b}}
    framework: {{heap.size: 128m, off-heap.size: 128m}}
    network: {{min: 64m, max: 64m}}
    managed.size: 512m
    jvm-metaspace.size: 256m
    jvm-overhead: {{min: 192m, max: 192m}}
restart-strategy.type: none
execution.checkpointing:
  dir: file://{home}/checkpoints
  savepoint-dir: file://{home}/savepoints
  externalized-checkpoint-retention: RETAIN_ON_CANCELLATION
"
    )
}
