//! A program that answers each line of words with one line.

use std::io::Write;
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use rustix::process::Signal;
use tempfile::NamedTempFile;

use super::process::{Process, print_log_end, read_text};
use super::{TIMEOUT, wait_for};

/// Dropping it kills the program, and shows the end of its log if the test is failing.
pub struct Dialogue {
    process: Process,
    answers: Receiver<String>,
    log: NamedTempFile,
}

impl Dialogue {
    pub fn start(command: &mut Command) -> Self {
        let log = NamedTempFile::new().unwrap();
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(log.reopen().unwrap());
        let mut process = Process::spawn(command);
        let mut lines = process.lines();
        let (sender, answers) = mpsc::channel();
        std::thread::spawn(move || lines.try_for_each(|line| sender.send(line)));
        Self { process, answers, log }
    }

    pub fn send(&mut self, words: &[&str]) {
        writeln!(self.process.0.stdin.as_mut().unwrap(), "{}", words.join("\t")).unwrap();
    }

    pub fn answer_within(&mut self, time: Duration) -> Option<String> {
        self.answers.recv_timeout(time).ok()
    }

    #[track_caller]
    pub fn ask(&mut self, words: &[&str]) -> String {
        self.send(words);
        self.answer_within(TIMEOUT).unwrap_or_else(|| panic!("no answer to {words:?}"))
    }

    #[track_caller]
    pub fn expect(&mut self, words: &[&str], start: &str) -> String {
        let answer = self.ask(words);
        assert!(answer.starts_with(start), "{words:?} gave `{answer}`, not `{start}…`");
        answer
    }

    /// Asks until the answer starts as given.
    #[track_caller]
    pub fn wait_for(&mut self, words: &[&str], start: &str) -> String {
        let what = format!("{words:?} to give `{start}…`");
        wait_for(&what, || Some(self.ask(words)).filter(|answer| answer.starts_with(start)))
    }

    /// Sends SIGSTOP.
    pub fn freeze(&self) {
        self.process.signal(Signal::STOP);
    }

    pub fn log(&self) -> String {
        read_text(self.log.path())
    }
}

impl Drop for Dialogue {
    fn drop(&mut self) {
        if std::thread::panicking() {
            print_log_end("a client", self.log().lines(), 30);
        }
    }
}
