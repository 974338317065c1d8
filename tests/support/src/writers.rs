//! A process with stock clients in it, which starts, counts and stops named writers on command.

use std::process::Command;

use super::{Dialogue, Server, wait_for};

pub struct Writers {
    process: Dialogue,
}

/// How far a writer has got.
#[derive(Debug)]
pub struct Progress {
    /// Handed to the client, for each table.
    pub rows: u64,
    /// For all tables.
    pub acknowledged: u64,
    pub failed: u64,
    pub first_failure: String,
}

impl Writers {
    pub(super) fn start(command: &mut Command) -> Self {
        Self { process: Dialogue::start(command) }
    }

    /// Sends a command and its options, which are written with spaces between them.
    #[track_caller]
    pub fn ask(&mut self, line: &str) -> String {
        self.process.ask(&line.split_whitespace().collect::<Vec<_>>())
    }

    #[track_caller]
    pub fn ok(&mut self, line: &str) {
        assert_eq!(self.ask(line), "ok", "{line}");
    }

    /// Asks until the answer is this one.
    #[track_caller]
    pub fn wait_for(&mut self, line: &str, answer: &str) {
        let what = format!("`{line}` to give `{answer}`");
        wait_for(&what, || (self.ask(line) == answer).then_some(()));
    }

    #[track_caller]
    pub fn progress(&mut self, writer: &str) -> Progress {
        Progress::parse(&self.ask(&format!("progress name={writer}")))
    }

    /// Waits until the writer has had an answer for every row that it had sent, and one more.
    #[track_caller]
    pub fn wait_until_writing(&mut self, writer: &str, tables: u64) {
        let sent = self.progress(writer).rows * tables;
        wait_for(&format!("{writer} to write"), || {
            let progress = self.progress(writer);
            assert_eq!(progress.failed, 0, "{writer}: {progress:?}");
            (progress.acknowledged > sent + tables).then_some(())
        });
    }

    /// Asserts that no row failed, and gives the number of rows.
    #[track_caller]
    pub fn stop(&mut self, writer: &str) -> u64 {
        let progress = Progress::parse(&self.ask(&format!("stop name={writer}")));
        assert_eq!(progress.failed, 0, "{writer}: {progress:?}");
        progress.rows
    }

    /// Asserts that a writer gets nothing acknowledged while the agent refuses it again and again.
    #[track_caller]
    pub fn assert_paused(&mut self, server: &Server, writer: &str) {
        server.await_refusals(1);
        let before = self.progress(writer);
        server.await_refusals(1);
        let after = self.progress(writer);
        assert_eq!((after.acknowledged, after.failed), (before.acknowledged, 0), "{after:?}");
    }

    pub fn freeze(&self) {
        self.process.freeze();
    }

    pub fn log(&self) -> String {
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
