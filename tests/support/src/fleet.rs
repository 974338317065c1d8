//! Hosts that follow one store, and find each other through ZooKeeper or a list.

use std::fs;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::zookeeper::Ensemble;
use crate::{Run, SetOnDrop, Weir, repository, run, sha256, wait_for};

/// It derefs to its hosts, whose names are their indices. Commands talk to host 0.
pub struct Fleet {
    pub hosts: Vec<Weir>,
    folder: TempDir,
}

/// Every host has it, so that they check each other's requests.
pub const TOKEN: &str = "sesame";

impl Fleet {
    pub fn start(count: usize, ensemble: Option<&Ensemble>) -> Self {
        Self::start_with(count, ensemble, |_, host| host)
    }

    /// `prepare` gets each host before it starts.
    pub fn start_with(
        count: usize,
        ensemble: Option<&Ensemble>,
        prepare: impl Fn(usize, Weir) -> Weir,
    ) -> Self {
        let mut fleet = Self { hosts: Vec::new(), folder: TempDir::new().unwrap() };
        fs::create_dir(fleet.store()).unwrap();
        for index in 0..count {
            let mut host = Weir::new().env("WEIR_TOKEN", TOKEN).set("weir.server-id", index);
            host = host.set("weir.fleet.store", fleet.store().display());
            if let Some(ensemble) = ensemble {
                host = host.args(["--zookeeper", &ensemble.address()]);
            }
            fleet.hosts.push(prepare(index, host).start());
        }
        if ensemble.is_none() {
            let addresses: Vec<_> = fleet.iter().map(Weir::address).collect();
            let listed = format!("weir.fleet.hosts: {}", addresses.join(","));
            fleet.iter().for_each(|host| host.write_config(&listed));
        }
        fleet.wait_for_view("every host's report", |view| {
            let hosts = view["hosts"].as_array().unwrap();
            hosts.iter().filter(|host| host["store"].is_object()).count() == count
        });
        fleet
    }

    pub fn store(&self) -> PathBuf {
        self.folder.path().join("store")
    }

    #[track_caller]
    pub fn wait_for_view(&self, what: &str, holds: impl Fn(&Value) -> bool) -> Value {
        wait_for(what, || Some(self[0].get("/v1/fleet").ok()).filter(&holds))
    }

    /// Runs `weir fleet` with these words.
    pub fn run(&self, words: &str) -> Run {
        run(&mut self.command(words))
    }

    pub fn command(&self, words: &str) -> Command {
        let mut command = self[0].command();
        command.arg("fleet").args(words.split_whitespace());
        command
    }

    /// The words that publish this module, before any flags.
    pub fn publishing(&self, module: &[u8]) -> String {
        let file = self.folder.path().join(sha256(module));
        fs::write(&file, module).unwrap();
        format!("publish {}", file.display())
    }

    pub fn publish(&self, module: &[u8], flags: &str) -> Run {
        self.run(&format!("{} {flags}", self.publishing(module)))
    }

    /// The names of the hosts that serve this module now.
    pub fn serving(&self, decision: &str, module: &[u8]) -> Vec<usize> {
        let serves = |host: &Weir| host.status()["policies"][decision]["sha256"] == sha256(module);
        (0..self.len()).filter(|&index| serves(&self[index])).collect()
    }

    /// When each host that has ever served this module began to.
    pub fn served(&self, decision: &str, module: &[u8]) -> Vec<(usize, Timestamp)> {
        let since = |(index, host): (usize, &Weir)| {
            let status = host.status();
            let mut history = status["policies"][decision]["history"].as_array().unwrap().iter();
            let record = history.rfind(|record| record["sha256"] == sha256(module))?;
            Some((index, record["since"].as_str().unwrap().parse().unwrap()))
        };
        self.iter().enumerate().filter_map(since).collect()
    }
}

impl Deref for Fleet {
    type Target = [Weir];

    fn deref(&self) -> &[Weir] {
        &self.hosts
    }
}

/// Gives a host the state folder that the first release left behind.
pub fn with_released_state(host: Weir) -> Weir {
    copy_folder(&repository().join("tests/fixtures/v1/state"), host.state_dir());
    host
}

pub fn copy_folder(from: &Path, to: &Path) {
    run(Command::new("cp").arg("-rT").arg(from).arg(to)).success();
}

/// Has the host's `backoff` policy make one decision.
pub fn ask_backoff(host: &Weir, attempt: u32) -> Value {
    let report = json!({ "bucket": "b", "error": "DISK_WRITE_LOCKED", "attempt": attempt });
    host.post("/v1/backoff", report).ok()
}

/// Does `work` while every host makes `backoff` decisions.
pub fn with_traffic<T>(fleet: &Fleet, work: impl FnOnce() -> T) -> T {
    let done = AtomicBool::new(false);
    std::thread::scope(|scope| {
        let _stop = SetOnDrop(&done);
        scope.spawn(|| {
            while !done.load(Ordering::SeqCst) {
                fleet.iter().for_each(|host| _ = ask_backoff(host, 1));
                std::thread::sleep(Duration::from_millis(50));
            }
        });
        work()
    })
}
