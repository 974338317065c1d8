//! The steps of a rollout as a command takes them: whether it may move on, and what the store then
//! holds. It takes the time and the hosts' reports as arguments, and does no I/O.

use std::collections::BTreeSet;
use std::time::Duration;

use jiff::Timestamp;
use serde::Serialize;
use weir_base::settings::Schema;
use weir_base::text::{printable, quoted};
use weir_engine::policy::is_builtin_name;

use crate::manifest::{Canary, Entry, Plan, Release, Rollout};
use crate::report::{HostReport, Progress, State};
use crate::view::{FleetView, Member, list, natural};

/// What the hosts' reports say of a rollout's stage.
#[derive(Debug, PartialEq)]
pub enum Verdict {
    /// A host has stopped it, for this reason.
    Halt(String),
    /// It is not known to run everywhere yet, for this reason.
    Starting(String),
    /// It runs, but has compared too few decisions. The text gives the counts.
    Counting(String),
    /// It may move on. The text gives the counts.
    Pass(String),
}

/// A host that does not serve the stable module.
#[derive(Debug, PartialEq, Serialize)]
pub struct Exception {
    /// Its name in the fleet.
    pub name: String,
    /// Why it does not.
    pub why: String,
    /// Whether it should in a moment.
    #[serde(skip)]
    pub is_expected: bool,
    /// Whether it is live and is meant to.
    #[serde(skip)]
    pub is_fault: bool,
}

/// Why a step cannot be taken.
#[derive(Debug, PartialEq, thiserror::Error)]
#[expect(missing_docs, reason = "each message says what its variant means")]
pub enum StepError {
    #[error("{name} cannot be a canary ({why}): choose from {known}")]
    UnfitCanary { name: String, why: String, known: String },
    #[error("no live host follows the store, so none can be a canary")]
    NoCanary,
    #[error("{typed} has never been stable, or not lately: choose {known}")]
    UnknownRelease { typed: String, known: String },
    #[error("that module was published with different settings: choose {}", .0.join(" or "))]
    SeveralReleases(Vec<String>),
}

const EARLIER_KEPT: usize = 10;

impl Entry {
    /// With a rollout in its shadow stage. It takes the place of any other.
    #[must_use]
    pub fn starting(&self, candidate: Release, plan: Plan, now: Timestamp) -> Self {
        let rollout = Rollout { started: now, candidate, canaries: Vec::new(), plan };
        Self { rollout: Some(rollout), halted: None, ..self.clone() }
    }

    /// In the stage after this one.
    pub fn advanced(&self, decision: &str, view: &FleetView) -> Result<Self, StepError> {
        let Some(rollout) = &self.rollout else { return Ok(self.clone()) };
        if !rollout.canaries.is_empty() {
            return Ok(self.serving(Some(rollout.candidate.clone())));
        }
        let canaries = choose_canaries(&rollout.plan.canary, decision, view)?;
        Ok(Self { rollout: Some(Rollout { canaries, ..rollout.clone() }), ..self.clone() })
    }

    /// Without its rollout, so that the canaries go back.
    #[must_use]
    pub fn halted(&self, why: &str) -> Self {
        let Some(Rollout { candidate, .. }) = &self.rollout else { return self.clone() };
        let halted = printable(&format!("{:.12} was halted {why}", candidate.sha256.as_str()), 600);
        Self { rollout: None, halted: Some(halted), ..self.clone() }
    }

    /// With this stable on all hosts, and no rollout. None is the built-in.
    #[must_use]
    pub fn serving(&self, stable: Option<Release>) -> Self {
        let earlier = self.stable.iter().chain(&self.earlier);
        let earlier = earlier.filter(|&it| Some(it) != stable.as_ref()).take(EARLIER_KEPT);
        Self {
            earlier: earlier.cloned().collect(),
            stable,
            rollout: None,
            halted: None,
            ..self.clone()
        }
    }

    /// With the release of this name stable again. Doing it twice changes nothing more.
    pub fn rolled_back_to(&self, typed: &str, schema: &Schema) -> Result<Self, StepError> {
        if is_builtin_name(typed) {
            return Ok(self.serving(None));
        }
        let releases = || self.stable.iter().chain(&self.earlier);
        let named: Vec<_> = releases().filter(|release| release.is_named_by(typed)).collect();
        match *named {
            [release] => Ok(self.serving(Some(release.clone()))),
            [] => {
                let known = releases().map(|it| format!("`{:.12}`", it.sha256.as_str()));
                let known: BTreeSet<_> = known.chain(["`builtin`".to_owned()]).collect();
                let known = Vec::from_iter(known).join(" or ");
                Err(StepError::UnknownRelease { typed: quoted(typed), known })
            }
            _ => Err(StepError::SeveralReleases(
                named.iter().map(|it| it.as_choice(schema)).collect(),
            )),
        }
    }

    /// The host's progress with this very entry.
    fn progress_of<'a>(&self, decision: &str, host: &'a HostReport) -> Option<&'a Progress> {
        host.progress(decision).filter(|progress| progress.changed == self.changed)
    }

    /// Judges the present stage. It passes only once every live host that follows a store has
    /// taken it, and every canary runs it. None if there is no rollout.
    pub fn verdict(&self, decision: &str, view: &FleetView) -> Option<Verdict> {
        let rollout = self.rollout.as_ref()?;
        // What a host found before it went away still counts.
        let mut halts =
            view.hosts.iter().filter_map(|it| it.report.progress(decision)?.halt.as_ref());
        if let Some(halt) = halts.find(|halt| halt.started == rollout.started) {
            return Some(Verdict::Halt(halt.why.clone()));
        }
        if let Some(error) = &view.error {
            return Some(Verdict::Starting(format!("the hosts cannot all be seen: {error}")));
        }

        let followers = || view.live().filter(|host| host.store.is_some());
        let state_of =
            |host| self.progress_of(decision, host).map_or(State::Loading, |it| it.state);
        let is_running = |name: &str| {
            followers().any(|host| host.name == name && state_of(host) == State::Running)
        };
        let is_live = |name: &&String| followers().any(|host| host.name == **name);
        if let Some(name) = rollout.canaries.iter().find(|name| !is_live(name)) {
            return Some(Verdict::Starting(format!(
                "canary {} is missing: start it, or halt the rollout and publish with another",
                quoted(name)
            )));
        }
        let behind = followers().filter(|host| state_of(host) == State::Loading);
        let mut awaited: Vec<_> = behind.map(|host| &*host.name).collect();
        awaited.extend(rollout.canaries.iter().map(String::as_str).filter(|it| !is_running(it)));
        awaited.sort_by_key(|name| natural(name));
        awaited.dedup();
        if !awaited.is_empty() {
            let error = followers().find_map(|host| host.store.as_ref()?.error.as_ref());
            let cause = error.map(|it| format!(" ({})", printable(it, 1024))).unwrap_or_default();
            return Some(Verdict::Starting(format!(
                "it does not run yet on {}{cause}",
                list(&awaited)
            )));
        }

        let counted = followers().filter_map(|host| self.progress_of(decision, host));
        let counted = counted.filter(|it| rollout.canaries.is_empty() || it.is_canary);
        let (decisions, disagreed) = counted.fold((0_u64, 0_u64), |(decisions, disagreed), it| {
            (decisions.saturating_add(it.decisions), disagreed.saturating_add(it.disagreed))
        });
        // Each host alone may be within its allowance for early disagreements.
        if let Some(excess) = rollout.plan.excess(decisions, disagreed) {
            return Some(Verdict::Halt(format!("in its {} stage: {excess}", rollout.stage())));
        }
        Some(match rollout.plan.min_decisions {
            needed if decisions < needed => {
                Verdict::Counting(format!("{decisions} of {needed} decisions have been compared"))
            }
            _ => Verdict::Pass(format!("it disagreed on {disagreed} of {decisions} decisions")),
        })
    }

    /// The hosts that do not serve the stable module of an entry with no rollout.
    pub fn exceptions(&self, decision: &str, view: &FleetView) -> Vec<Exception> {
        let exception = |Member { missing, report, .. }: &Member| {
            let progress = self.progress_of(decision, report);
            let state = progress.map_or(State::Loading, |it| it.state);
            let error = report.store.as_ref().and_then(|store| store.error.as_deref());
            let why = match (missing, &report.store) {
                (Some(_), _) => "it is missing",
                _ if report.is_bare() => "it is an older Weir, which follows no store",
                (_, None) => "it follows no store",
                _ if state == State::Running => return None,
                _ => progress.and_then(|it| it.why.as_deref()).or(error).unwrap_or("it is behind"),
            };
            let follows = missing.is_none() && report.store.is_some();
            Some(Exception {
                name: report.name.clone(),
                why: why.to_owned(),
                is_expected: follows && state == State::Loading,
                is_fault: follows && state != State::Overridden,
            })
        };
        view.hosts.iter().filter_map(exception).collect()
    }

    /// How much longer the present stage lasts at least, if it moves on by itself.
    pub fn time_left(&self, now: Timestamp) -> Duration {
        let least = self.rollout.as_ref().and_then(|rollout| rollout.plan.auto());
        let lasted = Duration::try_from(now.duration_since(self.changed)).unwrap_or_default();
        least.unwrap_or_default().saturating_sub(lasted)
    }
}

/// A share is taken from the hosts that have made decisions, since the others would prove nothing.
pub fn choose_canaries(
    canary: &Canary,
    decision: &str,
    view: &FleetView,
) -> Result<Vec<String>, StepError> {
    let is_able = |host: &&HostReport| {
        let is_overridden = host.progress(decision).is_some_and(|it| it.state == State::Overridden);
        host.store.is_some() && !is_overridden
    };
    let mut able: Vec<_> = view.live().filter(is_able).collect();
    able.sort_by_key(|host| {
        (host.progress(decision).is_none_or(|it| it.decisions == 0), natural(&host.name))
    });
    let names: Vec<_> = able.iter().map(|host| &*host.name).collect();
    match canary {
        _ if names.is_empty() => Err(StepError::NoCanary),
        Canary::Share(share) => {
            let count = ((share * names.len() as f64 - 1e-9).ceil() as usize).max(1);
            Ok(names.iter().take(count).map(|&name| name.to_owned()).collect())
        }
        Canary::Hosts(wanted) => {
            let Some(name) = wanted.iter().find(|name| !names.contains(&name.as_str())) else {
                return Ok(wanted.clone());
            };
            let host = view.live().find(|host| host.name == *name);
            let why = host.map_or("no live host has that name", |host| {
                host.progress(decision)
                    .and_then(|it| it.why.as_deref())
                    .unwrap_or("it follows no store")
            });
            let why = printable(why, 512);
            Err(StepError::UnfitCanary { name: quoted(name), why, known: list(&names) })
        }
    }
}
