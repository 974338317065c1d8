//! A stock client in a process of its own. `java/FlussDriver.java` has its commands.

use std::ops::{Deref, DerefMut};
use std::process::Command;
use std::sync::Arc;

use super::Fluss;
use super::artifacts::{client_jars, logging_jars, source};
use crate::server::java_options;
use crate::znodes::Znodes;
use crate::{Writers, repository, wait_for};

/// The clients that the agent must work with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Library {
    Java091,
    Java100,
    Pyfluss,
}

pub struct Client {
    pub library: Library,
    process: Writers,
    znodes: Arc<Znodes>,
}

impl Client {
    pub(super) fn start(library: Library, fluss: &Fluss) -> Self {
        let java = |version| {
            let jars = [logging_jars(), client_jars(version), fluss.artifacts.programs.clone()];
            let mut java = Command::new("java");
            java.args(java_options()).args(&fluss.client_flags);
            java.arg("-cp").arg(std::env::join_paths(jars).unwrap()).arg("FlussDriver");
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
        Self { library, process: Writers::start(&mut command), znodes: Arc::clone(&fluss.znodes) }
    }

    /// Takes a name and options, and waits for the table's leaders. A 0.9 server that is asked for
    /// them sooner can keep "no leader" for good, with or without the agent.
    #[track_caller]
    pub fn create(&mut self, table: &str) {
        self.ok(&format!("create table={table}"));
        self.znodes.elections(table.split(' ').next().unwrap());
    }

    /// Makes a table of one bucket on exactly these servers, and gives its name.
    ///
    /// Fluss places buckets at random. The tables that miss are left empty, since one that is
    /// dropped and made again at once may never get a leader.
    pub fn create_on(&mut self, prefix: &str, servers: &[u64]) -> String {
        let mut attempt = 0;
        wait_for("a table on these servers", || {
            attempt += 1;
            let table = format!("{prefix}_{attempt}");
            self.create(&format!("{table} table.replication.factor={}", servers.len()));
            (self.znodes.assignment(&table) == [servers]).then_some(table)
        })
    }

    /// Asserts that the table has each of these rows once, and gives how many are out of order.
    #[track_caller]
    pub fn read_back(&mut self, table: &str, rows: u64) -> u64 {
        let answer = self.ask(&format!("read table={table} rows={rows}"));
        let reordered = answer.strip_prefix("0 0 ").and_then(|count| count.parse().ok());
        reordered.unwrap_or_else(|| panic!("{table} has missing, doubled, reordered: {answer}"))
    }
}

impl Deref for Client {
    type Target = Writers;

    fn deref(&self) -> &Writers {
        &self.process
    }
}

impl DerefMut for Client {
    fn deref_mut(&mut self) -> &mut Writers {
        &mut self.process
    }
}
