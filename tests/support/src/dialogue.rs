//! A program that answers each line of words with one line.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use tempfile::NamedTempFile;

use super::{TIMEOUT, wait_for};

/// Dropping it kills the program, and shows the end of its log if the test is failing.
pub struct Dialogue {
    process: Child,
    answers: Receiver<String>,
    log: NamedTempFile,
}

impl Dialogue {
    pub fn start(command: &mut Command) -> Self {
        let log = NamedTempFile::new().unwrap();
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(log.reopen().unwrap());
        let mut process = command.spawn().unwrap();
        let mut lines =
            BufReader::new(process.stdout.take().unwrap()).lines().map_while(Result::ok);
        let (sender, answers) = mpsc::channel();
        std::thread::spawn(move || lines.try_for_each(|line| sender.send(line)));
        Self { process, answers, log }
    }

    pub fn send(&mut self, words: &[&str]) {
        writeln!(self.process.stdin.as_mut().unwrap(), "{}", words.join("\t")).unwrap();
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
        kill_process(Pid::from_child(&self.process), Signal::STOP).unwrap();
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(self.log.path()).unwrap_or_default()).into_owned()
    }
}

impl Drop for Dialogue {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
        if std::thread::panicking() {
            let log = self.log();
            let lines: Vec<_> = log.lines().collect();
            let tail = lines[lines.len().saturating_sub(30)..].join("\n");
            eprintln!("--- the end of a client's log:\n{tail}");
        }
    }
}
