//! The demo's chapters. Each acts, waits for the host, and prints what the host really said.

use std::fmt::Display;
use std::fs;
use std::time::{Duration, Instant};

use anyhow::{bail, ensure};
use serde::Serialize;
use weir::policy::DecisionKind;
use weir::status::{PolicyStatus, Source};
use weir_base::text::{printable, size};

use super::folders::DemoFolders;
use super::writer::{Verdict, Writer};
use crate::client::Client;
use crate::output::{Output, Style, bar};
use crate::serving::Serving;

const TRICKLE: &[u8] = include_bytes!("trickle.wasm");
const TIMEOUT: Duration = Duration::from_secs(20);
const READING_PAUSE: Duration = Duration::from_millis(1500);
const FULL_SPEED: u64 = 12 << 20;

#[derive(Debug, Serialize)]
pub(super) struct Step {
    title: &'static str,
    lines: Vec<String>,
}

pub(super) struct Demo<'a> {
    folders: &'a DemoFolders,
    serving: &'a mut Serving,
    writer: Writer,
    out: Output,
    steps: Vec<Step>,
}

impl<'a> Demo<'a> {
    pub(super) fn new(
        folders: &'a DemoFolders,
        serving: &'a mut Serving,
        client: Client,
        out: Output,
    ) -> Self {
        let writer = Writer::new(client, folders.data(), folders.capacity);
        Self { folders, serving, writer, out, steps: Vec::new() }
    }

    /// Returns the steps that it showed, and the bytes that it wrote.
    pub(super) fn run(mut self) -> anyhow::Result<(Vec<Step>, u64)> {
        self.introduction()?;
        self.filling()?;
        self.backing_off()?;
        self.swapping()?;
        self.breaking()?;
        self.recovering()?;
        Ok((self.steps, self.writer.bytes_written()))
    }

    fn introduction(&mut self) -> anyhow::Result<()> {
        self.begin("A real host guards a real disk")?;
        self.say(format_args!("Disk:     {}", self.folders.describe_disk()))?;
        self.say(format_args!("Policies: {}, which is empty", self.folders.policies().display()))?;
        let address = self.serving.addresses.listen;
        self.say(format_args!("Watch:    http://{address}/ while the demo lasts"))
    }

    fn filling(&mut self) -> anyhow::Result<()> {
        self.begin("A writer fills the disk, and asks before each write")?;
        let mut fifths_shown = 0;
        let (error, code, message) = loop {
            match self.writer.ask("client")? {
                Verdict::Reject { error, code, message } => break (error, code, message),
                _ => self.write(FULL_SPEED)?,
            }
            let fifths = self.writer.bytes_written() * 5 / self.folders.capacity;
            if fifths > std::mem::replace(&mut fifths_shown, fifths) {
                self.gauge("allow")?;
            }
        };
        self.gauge("reject")?;

        self.begin("Weir locks the disk before it is full")?;
        self.say(format_args!("client:      {error} ({code}): {message}"))?;
        let replication = self.writer.ask("replication")?;
        ensure!(matches!(replication, Verdict::Allow), "replication got {replication:?}");
        self.say("replication: allow, so that followers keep up")
    }

    fn backing_off(&mut self) -> anyhow::Result<()> {
        self.begin("The writer backs off instead of retrying at once")?;
        for attempt in 0..3 {
            let Verdict::Reject { error, .. } = self.writer.ask("client")? else { break };
            let delay = self.writer.back_off(&error, attempt)?;
            let wait = delay.as_secs_f64();
            let number = attempt + 1;
            self.say(format_args!("attempt {number}: refused, and told to wait {wait:.1} s"))?;
            self.pause(delay)?;
        }
        Ok(())
    }

    fn swapping(&mut self) -> anyhow::Result<()> {
        self.begin("An operator swaps the policy, with no restart")?;
        let bytes = size(TRICKLE.len() as u64);
        self.say(format_args!("A new write.wasm of {bytes} lets clients write slowly."))?;
        let start = Instant::now();
        fs::write(self.folders.policies().join("write.wasm"), TRICKLE)?;
        let rate = self.wait_for("the new policy", |demo| demo.throttle())?;
        let (took, generation) = (start.elapsed().as_millis(), self.policy()?.generation);
        self.say(format_args!("Generation {generation} serves {took} ms later."))?;
        (0..4).try_for_each(|_| self.write(rate))?;
        self.gauge(format_args!("throttle to {}/s", size(rate)))
    }

    fn breaking(&mut self) -> anyhow::Result<()> {
        self.begin("A broken policy changes nothing")?;
        self.say("Now write.wasm is cut in half, as by a copy that failed.")?;
        let (half, _) = TRICKLE.split_at(TRICKLE.len() / 2);
        fs::write(self.folders.policies().join("write.wasm"), half)?;
        let error = self.wait_for("the error", |demo| Ok(demo.policy()?.last_error))?;
        self.say(format_args!("Status says: {error}"))?;
        let Some(rate) = self.throttle()? else { bail!("the broken file changed the verdict") };
        self.say(format_args!("Generation {} still serves.", self.policy()?.generation))?;
        (0..4).try_for_each(|_| self.write(rate))?;
        self.gauge(format_args!("throttle to {}/s", size(rate)))
    }

    fn recovering(&mut self) -> anyhow::Result<()> {
        self.begin("Space is freed, and writes resume")?;
        fs::remove_file(self.folders.policies().join("write.wasm"))?;
        self.wait_for("the built-in policy", |demo| {
            let is_back = demo.policy()?.source == Source::Builtin && demo.throttle()?.is_none();
            Ok(is_back.then_some(()))
        })?;
        self.say("With write.wasm removed, the built-in policy is back.")?;
        let locked = matches!(self.writer.ask("client")?, Verdict::Reject { .. });
        self.gauge(if locked { "reject" } else { "allow" })?;

        let freed = self.writer.expire()?;
        self.say(format_args!("{} of old segments are deleted.", size(freed)))?;
        self.wait_for(
            "the disk to unlock, probably because something else is filling it",
            |demo| Ok(matches!(demo.writer.ask("client")?, Verdict::Allow).then_some(())),
        )?;
        (0..4).try_for_each(|_| self.write(FULL_SPEED))?;
        self.gauge("allow")
    }

    fn write(&mut self, bytes_per_second: u64) -> anyhow::Result<()> {
        let bytes = self.writer.append()?;
        self.pause(Duration::from_secs_f64(bytes as f64 / bytes_per_second.max(1) as f64))
    }

    fn throttle(&self) -> anyhow::Result<Option<u64>> {
        Ok(match self.writer.ask("client")? {
            Verdict::Throttle { bytes_per_second } => Some(bytes_per_second),
            _ => None,
        })
    }

    fn policy(&self) -> anyhow::Result<PolicyStatus> {
        let policy = self.serving.app.host.status().policies.remove(&DecisionKind::Write);
        policy.ok_or_else(|| anyhow::anyhow!("status has no `write` policy"))
    }

    fn wait_for<T>(
        &mut self,
        what: &str,
        probe: impl Fn(&Self) -> anyhow::Result<Option<T>>,
    ) -> anyhow::Result<T> {
        let start = Instant::now();
        loop {
            if let Some(found) = probe(self)? {
                return Ok(found);
            }
            ensure!(start.elapsed() < TIMEOUT, "it gave up waiting for {what}");
            self.pause(Duration::from_millis(10))?;
        }
    }

    fn pause(&mut self, duration: Duration) -> anyhow::Result<()> {
        ensure!(!self.serving.signalled_within(duration), "it was interrupted");
        Ok(())
    }

    fn begin(&mut self, title: &'static str) -> anyhow::Result<()> {
        let number = self.steps.len() + 1;
        self.steps.push(Step { title, lines: Vec::new() });
        if number > 1 && !self.out.is_json() {
            self.pause(READING_PAUSE)?;
            self.print("")?;
        }
        self.print(self.out.paint(Style::Bold, format_args!("{number}. {title}")))
    }

    /// Shows how full the demo's disk is, and the verdict.
    fn gauge(&mut self, verdict: impl Display) -> anyhow::Result<()> {
        let held = self.writer.bytes_held();
        let bar = bar(held as f64 / self.folders.capacity as f64, 32);
        self.say(format_args!("{bar} {:>8}  {verdict}", size(held)))
    }

    fn say(&mut self, line: impl Display) -> anyhow::Result<()> {
        let line = printable(&line.to_string(), 1024);
        self.print(format_args!("   {line}"))?;
        if let Some(step) = self.steps.last_mut() {
            step.lines.push(line);
        }
        Ok(())
    }

    /// Prints nothing with `--json`, which reports all steps at the end.
    fn print(&self, line: impl Display) -> anyhow::Result<()> {
        if self.out.is_json() { Ok(()) } else { self.out.raw(format!("{line}\n").as_bytes()) }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_module_is_built_from_its_text() {
        let built = wat::parse_str(include_str!("trickle.wat")).unwrap();
        if std::env::var_os("WEIR_BLESS").is_some() {
            let module = concat!(env!("CARGO_MANIFEST_DIR"), "/src/commands/demo/trickle.wasm");
            return std::fs::write(module, built).unwrap();
        }
        assert!(built == super::TRICKLE, "trickle.wasm is out of date: test with WEIR_BLESS=1");
    }
}
