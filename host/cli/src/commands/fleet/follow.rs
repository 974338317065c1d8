//! Watches the hosts take what was published, and moves a rollout on.
//!
//! All that it knows is in the store and in the hosts' reports, so it can be killed at any point and
//! started again.

use std::fmt::{self, Write};
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use serde::Serialize;
use weir::policy::DecisionKind;
use weir::settings::SCHEMA;
use weir_base::clock;
use weir_base::text::{duration, printable};
use weir_fleet::manifest::{Entry, Release};
use weir_fleet::rollout::{Exception, Verdict};
use weir_fleet::view::FleetView;

use super::store::OpenStore;
use crate::output::Exit;

pub(super) struct Follow<'a> {
    store: &'a mut OpenStore,
    decision: DecisionKind,
    /// When the entry last changed, or this command began.
    since: Instant,
    read_at: Instant,
    noted: Option<(String, Instant)>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Until {
    /// The rollout waits for an operator, or has ended.
    Paused,
    /// The same, after one step that an operator has ordered.
    Advanced { force: bool },
}

/// What to do about a rollout, with the reason.
enum Step {
    Halt(String),
    Advance(String),
    Wait(String),
    End { message: String, passed: bool },
}

/// How things stand when the command ends.
#[derive(Serialize)]
struct Report {
    decision: DecisionKind,
    /// `shadow`, `canary`, `all` or `halted`.
    stage: &'static str,
    serial: u64,
    stable: Option<Release>,
    candidate: Option<Release>,
    message: String,
    /// The hosts that do not serve the stable module. None while there is a rollout.
    exceptions: Option<Vec<Exception>>,
}

const POLL: Duration = Duration::from_millis(500);
/// How soon it notices what another command has done.
const STORE_POLL: Duration = Duration::from_secs(5);
/// How long a command waits for the hosts, unless the rollout moves on by itself.
const TIMEOUT: Duration = Duration::from_secs(30);
/// The counts of a busy fleet change at every poll.
const NOTE_INTERVAL: Duration = Duration::from_secs(5);

impl<'a> Follow<'a> {
    /// Publishes `entry`, unless the store has it.
    pub(super) fn after(
        store: &'a mut OpenStore,
        decision: DecisionKind,
        entry: Entry,
    ) -> anyhow::Result<Self> {
        let now = clock::now();
        let mut this = Self { store, decision, since: now, read_at: now, noted: None };
        if entry == this.store.entry(decision)
            && !this.store.publisher.would_renew(&this.store.latest)
        {
            this.store.publisher.announce()?;
        } else {
            this.commit(entry, None)?;
        }
        Ok(this)
    }

    pub(super) fn run(mut self, mut until: Until) -> anyhow::Result<Exit> {
        let candidate = self.entry().rollout.map(|rollout| rollout.candidate);
        let ordered_for = self.entry().changed;
        let mut was_ready = false;
        loop {
            let entry = self.entry();
            if entry.rollout.as_ref().is_some_and(|it| Some(&it.candidate) != candidate.as_ref()) {
                bail!("another command has replaced this rollout: {}", entry.describe(&SCHEMA));
            }
            // Whoever has moved it on since, the order was for that stage alone.
            if entry.changed != ordered_for {
                until = Until::Paused;
            }
            let view = self.view();
            if let (Some(error), Until::Advanced { force: true }) = (&view.error, until) {
                bail!("the hosts cannot all be seen, so one may have halted the rollout: {error}");
            }
            let Some(verdict) = entry.verdict(self.decision.name(), &view) else { break };
            let step = self.step(&entry, verdict, until);
            let is_confirmed = std::mem::replace(&mut was_ready, matches!(step, Step::Advance(_)));
            match step {
                Step::Halt(why) => self.commit(entry.halted(&why), None)?,
                // A halt that has only just happened may still be on its way.
                Step::Advance(_) if !is_confirmed => std::thread::sleep(POLL),
                Step::Advance(why) => {
                    self.commit(entry.advanced(self.decision.name(), &view)?, Some(&why))?;
                    was_ready = false;
                }
                Step::Wait(why) => self.wait(why),
                Step::End { message, passed } => return self.report(&message, None, passed),
            }
        }
        let entry = self.entry();
        let is_stable =
            entry.halted.is_none() && (candidate.is_none() || candidate == entry.stable);
        Ok(Exit::check(self.await_hosts()? == Exit::Success && is_stable))
    }

    fn step(&self, entry: &Entry, verdict: Verdict, until: Until) -> Step {
        let is_ordered = until != Until::Paused;
        let is_auto =
            !is_ordered && entry.rollout.as_ref().is_some_and(|it| it.plan.auto().is_some());
        let advance = format!("`weir fleet advance {}`", self.decision);
        match verdict {
            Verdict::Halt(why) => Step::Halt(why),
            Verdict::Pass(counts) if is_ordered => Step::Advance(counts),
            _ if until == (Until::Advanced { force: true }) => {
                Step::Advance("it was forced".into())
            }
            Verdict::Pass(counts) if is_auto => match entry.time_left(clock::wall()) {
                Duration::ZERO => Step::Advance(counts),
                left => Step::Wait(format!(
                    "{counts}, and the stage ends in {}",
                    duration(Duration::from_secs(left.as_secs() + 1))
                )),
            },
            Verdict::Pass(counts) | Verdict::Counting(counts) if !is_auto && !is_ordered => {
                Step::End { message: format!("{counts}. Move on with {advance}"), passed: true }
            }
            Verdict::Starting(why) | Verdict::Counting(why) if !is_auto && self.is_late() => {
                let message = format!("{why}. Run {advance} later, or with `--force`");
                Step::End { message, passed: false }
            }
            Verdict::Pass(why) | Verdict::Starting(why) | Verdict::Counting(why) => Step::Wait(why),
        }
    }

    fn is_late(&self) -> bool {
        self.since.elapsed() > TIMEOUT
    }

    /// Waits until each host that can serves the stable module.
    pub(super) fn await_hosts(mut self) -> anyhow::Result<Exit> {
        let entry = self.entry();
        let halted = entry.halted.as_ref().map(|why| format!("{why}. ")).unwrap_or_default();
        let stable = Release::describe(entry.stable.as_ref(), &SCHEMA);
        loop {
            let view = self.view();
            if let Some(error) = &view.error {
                self.store.out.warn(format_args!("the hosts cannot be seen: {error}"));
                return self.report(
                    &format!("{halted}The store gives all hosts {stable}"),
                    None,
                    true,
                );
            }
            let exceptions = entry.exceptions(self.decision.name(), &view);
            let serving = view.hosts.len() - exceptions.len();
            let counts = format!("{serving} of {} hosts serve {stable}", view.hosts.len());
            if self.is_late() || !exceptions.iter().any(|it| it.is_expected) {
                let passed = !exceptions.iter().any(|it| it.is_fault);
                return self.report(&format!("{halted}{counts}"), Some(exceptions), passed);
            }
            self.wait(counts);
        }
    }

    fn entry(&self) -> Entry {
        self.store.entry(self.decision)
    }

    /// A host that restarts must not end a rollout that has been going on for hours.
    fn view(&self) -> FleetView {
        let unseen = |error: anyhow::Error| FleetView {
            error: Some(format!("{error:#}")),
            ..FleetView::default()
        };
        self.store.view().unwrap_or_else(unseen)
    }

    fn commit(&mut self, entry: Entry, note: Option<&str>) -> anyhow::Result<()> {
        let described = entry.describe(&SCHEMA);
        let committed = self.store.commit(self.decision, entry, note);
        committed.with_context(|| format!("cannot publish `{}`", self.decision))?;
        self.store.out.note(format_args!("published for `{}`: {described}", self.decision));
        self.since = clock::now();
        Ok(())
    }

    fn wait(&mut self, why: String) {
        let is_due = match &self.noted {
            Some((last, at)) => *last != why && at.elapsed() > NOTE_INTERVAL,
            None => self.since.elapsed() > NOTE_INTERVAL,
        };
        if is_due {
            self.store.out.note(format_args!("waiting: {why}"));
            self.noted = Some((why, clock::now()));
        }
        std::thread::sleep(POLL);
        if self.read_at.elapsed() > STORE_POLL {
            self.read_at = clock::now();
            self.store.read_again();
        }
    }

    fn report(
        &self,
        message: &str,
        exceptions: Option<Vec<Exception>>,
        passed: bool,
    ) -> anyhow::Result<Exit> {
        let Entry { stable, rollout, halted, .. } = self.entry();
        let ended = if halted.is_some() { "halted" } else { "all" };
        let report = Report {
            decision: self.decision,
            stage: rollout.as_ref().map_or(ended, |rollout| rollout.stage()),
            serial: self.store.latest.manifest.serial,
            stable,
            candidate: rollout.map(|rollout| rollout.candidate),
            message: printable(message, 4096),
            exceptions,
        };
        self.store.out.show(&report, |text| report.describe(text))?;
        Ok(Exit::check(passed))
    }
}

impl Report {
    fn describe(&self, text: &mut String) -> fmt::Result {
        if let Some(candidate) = &self.candidate {
            write!(text, "{:.12} is in its {} stage: ", candidate.sha256.as_str(), self.stage)?;
        }
        writeln!(text, "{}", self.message)?;
        self.exceptions.iter().flatten().try_for_each(|Exception { name, why, .. }| {
            writeln!(text, "  {}", printable(&format!("{name}: {why}"), 2048))
        })
    }
}
