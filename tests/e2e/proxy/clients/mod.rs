//! Clients that others wrote, each worked through a small driver, and a bare one of our own.

use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{ChildStdout, Command, Stdio};

use serde_json::{Value, json};

pub(super) use crate::support::bare::{Bare, Request};
use crate::support::{Process, repository, skip, tool};

/// Curator, on the Java client. `CuratorDriver.java` lists the commands.
pub(super) struct Curator(Driver);

/// `kazoo_driver.py` lists the operations.
pub(super) struct Kazoo(Driver);

/// A process that answers each line with a line.
struct Driver {
    process: Process,
    answers: BufReader<ChildStdout>,
}

impl Curator {
    pub(super) fn connect(address: &str) -> Option<Self> {
        Self::connect_with(address, false, &[])
    }

    pub(super) fn connect_with(address: &str, tracker: bool, jvm_flags: &[String]) -> Option<Self> {
        let jars = ["curator-recipes", "curator-framework", "curator-client", "zookeeper"];
        let jars = jars.into_iter().chain(["zookeeper-jute", "guava", "slf4j-api", "slf4j-nop"]);
        let jars: Vec<_> = jars.map(|jar| format!("/usr/share/java/{jar}.jar")).collect();
        if let Some(missing) = jars.iter().find(|jar| !Path::new(jar).exists()) {
            skip(format_args!("`{missing}` is missing: install libcurator-recipes-java"));
            return None;
        }
        let mut java = Command::new(tool("java")?);
        java.args(["-Xmx256m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData"]);
        java.args(jvm_flags).args(["-cp", &jars.join(":")]).arg(source("CuratorDriver.java"));
        Some(Self(Driver::start(java.args([address, &tracker.to_string()]))))
    }

    pub(super) fn run(&mut self, command: impl AsRef<str>) -> String {
        self.0.ask(command.as_ref())
    }
}

impl Kazoo {
    pub(super) fn connect(address: &str) -> Option<Self> {
        let python = repository().join(".tools/venv/bin/python");
        if !python.exists() {
            skip("kazoo is not installed: `tests/run` installs it");
            return None;
        }
        let driver =
            Driver::start(Command::new(python).arg(source("kazoo_driver.py")).arg(address));
        let mut kazoo = Self(driver);
        assert_eq!(kazoo.run(json!(["states"])), json!(["CONNECTED"]));
        Some(kazoo)
    }

    pub(super) fn run(&mut self, operation: Value) -> Value {
        self.pipeline([operation]).remove(0)
    }

    /// Sends them all before it waits for any.
    pub(super) fn pipeline(&mut self, operations: impl IntoIterator<Item = Value>) -> Vec<Value> {
        serde_json::from_str(&self.0.ask(&Value::from_iter(operations).to_string())).unwrap()
    }

    #[track_caller]
    pub(super) fn assert_never_disconnected(&mut self) {
        assert_eq!(self.run(json!(["sync", "/"])), "/");
        assert_eq!(self.run(json!(["states"])), json!(["CONNECTED"]));
    }
}

impl Driver {
    fn start(command: &mut Command) -> Self {
        let mut process = Process::spawn(command.stdin(Stdio::piped()).stdout(Stdio::piped()));
        Self { answers: BufReader::new(process.0.stdout.take().unwrap()), process }
    }

    fn ask(&mut self, line: &str) -> String {
        writeln!(self.process.0.stdin.as_ref().unwrap(), "{line}").unwrap();
        let mut answer = String::new();
        assert!(self.answers.read_line(&mut answer).unwrap() > 0, "the client died on {line:.200}");
        answer.trim_end().to_owned()
    }
}

fn source(name: &str) -> PathBuf {
    repository().join("tests/e2e/proxy/clients").join(name)
}
