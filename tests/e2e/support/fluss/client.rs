//! A stock client in a process of its own. `java/FlussDriver.java` has its commands.

use std::process::Command;
use std::sync::Arc;

use super::Fluss;
use super::artifacts::{client_jars, java_options, source};
use crate::support::znodes::Znodes;
use crate::support::{Dialogue, repository, wait_for, wait_until};

/// The clients that the agent must work with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Library {
    Java091,
    Java100,
    Pyfluss,
}

pub(crate) struct Client {
    pub(crate) library: Library,
    process: Dialogue,
    znodes: Arc<Znodes>,
}

/// How far a writer has got.
#[derive(Debug)]
pub(crate) struct Progress {
    /// Handed to the client, for each table.
    pub(crate) rows: u64,
    /// For all tables.
    pub(crate) acknowledged: u64,
    pub(crate) failed: u64,
    pub(crate) first_failure: String,
}

impl Client {
    pub(super) fn start(library: Library, fluss: &Fluss) -> Self {
        let java = |version| {
            let jars = format!("{}:{}", client_jars(version), fluss.artifacts.programs.display());
            let mut java = Command::new("java");
            java.args(java_options(&jars)).args(&fluss.client_flags).arg("FlussDriver");
            java
        };
        let mut command = match library {
            Library::Java091 => java("0.9.1"),
            Library::Java100 => java("1.0.0"),
            Library::Pyfluss => {
                let mut python = Command::new(repository().join(".tools/venv/bin/python"));
                python.arg(source("pyfluss_driver.py"));
                python
            }
        };
        command.arg(fluss.coordinator.port.address().to_string());
        Self { library, process: Dialogue::start(&mut command), znodes: Arc::clone(&fluss.znodes) }
    }

    /// Sends a command and its options, which are written with spaces between them.
    #[track_caller]
    pub(crate) fn ask(&mut self, line: &str) -> String {
        self.process.ask(&line.split_whitespace().collect::<Vec<_>>())
    }

    #[track_caller]
    pub(crate) fn ok(&mut self, line: &str) {
        assert_eq!(self.ask(line), "ok", "{line}");
    }

    /// Takes a name and options, and waits for the table's leaders. A 0.9 server that is asked for
    /// them sooner can keep "no leader" for good, with or without the agent.
    #[track_caller]
    pub(crate) fn create(&mut self, table: &str) {
        self.ok(&format!("create table={table}"));
        self.znodes.elections(table.split(' ').next().unwrap());
    }

    /// Makes a table of one bucket on exactly these servers. Fluss places buckets at random.
    pub(crate) fn create_on(&mut self, table: &str, servers: &[u64]) {
        wait_until("a table on these servers", || {
            self.create(&format!("{table} table.replication.factor={}", servers.len()));
            let is_placed = self.znodes.assignment(table) == [servers];
            if !is_placed {
                self.ok(&format!("drop table={table}"));
            }
            is_placed
        });
    }

    /// Asks until the answer is this one.
    #[track_caller]
    pub(crate) fn wait_for(&mut self, line: &str, answer: &str) {
        let what = format!("`{line}` to give `{answer}`");
        wait_for(&what, || (self.ask(line) == answer).then_some(()));
    }

    #[track_caller]
    pub(crate) fn progress(&mut self, writer: &str) -> Progress {
        Progress::parse(&self.ask(&format!("progress name={writer}")))
    }

    /// Waits until the writer has had an answer for every row that it had sent, and one more.
    #[track_caller]
    pub(crate) fn wait_until_writing(&mut self, writer: &str, tables: u64) {
        let sent = self.progress(writer).rows * tables;
        wait_for(&format!("{writer} to write"), || {
            let progress = self.progress(writer);
            assert_eq!(progress.failed, 0, "{writer}: {progress:?}");
            (progress.acknowledged > sent + tables).then_some(())
        });
    }

    /// Asserts that no row failed, and gives the number of rows.
    #[track_caller]
    pub(crate) fn stop(&mut self, writer: &str) -> u64 {
        let progress = Progress::parse(&self.ask(&format!("stop name={writer}")));
        assert_eq!(progress.failed, 0, "{writer}: {progress:?}");
        progress.rows
    }

    /// Asserts that the table has each of these rows once, and gives how many are out of order.
    #[track_caller]
    pub(crate) fn read_back(&mut self, table: &str, rows: u64) -> u64 {
        let answer = self.ask(&format!("read table={table} rows={rows}"));
        let reordered = answer.strip_prefix("0 0 ").and_then(|count| count.parse().ok());
        reordered.unwrap_or_else(|| panic!("{table} has missing, doubled, reordered: {answer}"))
    }

    pub(crate) fn freeze(&self) {
        self.process.freeze();
    }

    pub(crate) fn log(&self) -> String {
        self.process.log()
    }
}

impl Progress {
    #[track_caller]
    fn parse(line: &str) -> Self {
        let mut words = line.splitn(4, ' ');
        let mut count = || words.next().and_then(|word| word.parse().ok()).expect(line);
        let [rows, acknowledged, failed] = [count(), count(), count()];
        Self { rows, acknowledged, failed, first_failure: words.collect() }
    }
}
