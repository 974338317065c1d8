//! What a command prints, for a person or for a program, and how it exits.
//!
//! Nothing else prints: `println!` panics when the reader has gone, as in `weir status | head`.

use std::fmt::{self, Display};
use std::io::{self, IsTerminal, Write};

use anyhow::Context;
use serde::Serialize;
use serde_json::json;
use weir::status::Health;
use weir_base::text::printable;

/// How a command ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Exit {
    Success = 0,
    /// A failed check or an error.
    Failure = 1,
    Usage = 2,
}

impl Exit {
    /// The end of a command that checks something.
    pub(crate) fn check(passed: bool) -> Self {
        if passed { Self::Success } else { Self::Failure }
    }
}

/// Wrong usage that clap cannot see. Anywhere in an error's chain, it makes the exit code 2.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct UsageError(pub(crate) String);

/// Prints in the form that `--json` chose.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Output {
    json: bool,
    colour: bool,
}

impl Output {
    pub(crate) fn new(json: bool) -> Self {
        let unwanted = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty())
            || std::env::var_os("TERM").is_some_and(|term| term == "dumb");
        Self { json, colour: !json && !unwanted && io::stdout().is_terminal() }
    }

    pub(crate) fn is_json(self) -> bool {
        self.json
    }

    /// Prints `value` as one line of JSON, or what `describe` writes for a person.
    pub(crate) fn show(
        self,
        value: &impl Serialize,
        describe: impl FnOnce(&mut String) -> fmt::Result,
    ) -> anyhow::Result<()> {
        let mut text = String::new();
        if self.json {
            text = serde_json::to_string(value)?;
        } else {
            describe(&mut text)?;
        }
        if !text.is_empty() && !text.ends_with('\n') {
            text.push('\n');
        }
        self.raw(text.as_bytes())
    }

    /// Prints bytes as they are. A reader that has gone is no error.
    pub(crate) fn raw(self, bytes: &[u8]) -> anyhow::Result<()> {
        let mut stdout = io::stdout().lock();
        match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            written => written.context("cannot write to standard output"),
        }
    }

    /// A line of progress or advice. It goes to standard error, which keeps JSON output whole.
    pub(crate) fn note(self, message: impl Display) {
        let _ = writeln!(io::stderr(), "{}", printable_lines(&message.to_string()));
    }

    pub(crate) fn warn(self, message: impl Display) {
        self.note(format_args!("warning: {message}"));
    }

    /// `text` in a style, when a terminal is reading. Pad it first: the escapes have no width.
    pub(crate) fn paint(self, style: Style, text: impl Display) -> String {
        if self.colour { format!("\x1b[{}m{text}\x1b[0m", style as u8) } else { text.to_string() }
    }

    /// Reports the error that ended a command.
    pub(crate) fn fail(self, error: &anyhow::Error) -> Exit {
        let message = one_line(error);
        self.note(format_args!("error: {message}"));
        let _ = self.show(&json!({ "error": message }), |_| Ok(()));
        if error.chain().any(|cause| cause.is::<UsageError>()) {
            Exit::Usage
        } else {
            Exit::Failure
        }
    }

    /// Prints clap's message, which includes help and the version.
    pub(crate) fn usage(self, usage: &clap::Error) -> Exit {
        let _ = usage.print();
        if !usage.use_stderr() {
            return Exit::Success;
        }
        let text = usage.to_string();
        let cause = text.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default();
        let cause = cause.split_whitespace().collect::<Vec<_>>().join(" ");
        let _ = self.show(&json!({ "error": cause }), |_| Ok(()));
        Exit::Usage
    }
}

/// How text stands out in a terminal.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Style {
    Bold = 1,
    Dim = 2,
    Red = 31,
    Green = 32,
    Yellow = 33,
}

impl Style {
    pub(crate) fn of(health: Health) -> Self {
        match health {
            Health::Ok => Self::Green,
            Health::Unknown | Health::Warning => Self::Yellow,
            Health::Critical => Self::Red,
        }
    }
}

/// A bar of `width` cells, of which `share` are filled.
pub(crate) fn bar(share: f64, width: usize) -> String {
    let filled = ((share * width as f64).round() as usize).min(width);
    "█".repeat(filled) + &"░".repeat(width - filled)
}

/// An error and its causes, without those that the text already quotes.
fn one_line(error: &anyhow::Error) -> String {
    let mut line = error.to_string();
    for cause in error.chain().skip(1).map(ToString::to_string) {
        if !line.contains(&cause) {
            line = format!("{line}: {cause}");
        }
    }
    line
}

fn printable_lines(text: &str) -> String {
    text.lines().map(|line| printable(line, 4096)).collect::<Vec<_>>().join("\n")
}
