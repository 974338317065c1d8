//! Follows the store: takes each new manifest, gives the policies their modules, and halts a
//! rollout whose candidate fails here.
//!
//! Two threads share one lock, which neither holds during I/O. `weir-fetch` reads the store, and may
//! hang with it. `weir-rollout` watches the policies, so a canary goes back even then.

mod fetch;
mod judge;
mod taken;

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use weir_base::alerts::Alert;
use weir_base::audit::{AuditEntry, Author, ChangeKind, ValueChange};
use weir_base::clock;
use weir_base::settings::{Schema, Settings, SettingsWatch};
use weir_base::state::StateDir;
use weir_base::status_builder::StatusBuilder;
use weir_base::text::printable;
use weir_base::worker::{Signal, Woken, Worker};
use weir_engine::decision::DecisionKind;
use weir_engine::policy::Policies;
use weir_engine::policy::offline::PolicyModule;
use weir_engine::policy::published::{Assignment, Assignments, ServingState, Uptake};

pub use self::fetch::FetchError;
use self::fetch::{Fetched, fetch};
use self::judge::Role;
use self::taken::Taken;
use crate::alerts::{ROLLOUT_HALTED, STORE_FAILING, STORE_OVERRIDDEN};
use crate::keys::{self, ALLOWED_SIGNERS, STORE};
use crate::manifest::{Entry, Manifest, Release};
use crate::report::{Halt, Progress, State, StoreReport};
use crate::store::Store;

/// A store and what the host has taken from it, before the policies exist.
pub struct Subscription {
    store: Store,
    signers: Option<PathBuf>,
    name: String,
    taken: Taken,
}

/// The running follower. Clones share one.
#[derive(Clone)]
pub struct Follower(Arc<Following>);

struct Following {
    current: Mutex<Current>,
    policies: Policies,
    state: StateDir,
    schema: &'static Schema,
    /// Wakes `weir-rollout`.
    changed: Arc<Signal>,
    /// Gets each new manifest and each halt, which the other hosts should hear of soon.
    news: Arc<Signal>,
}

struct Current {
    subscription: Subscription,
    /// Why the latest fetch took nothing.
    error: Option<String>,
    fetching_since: Option<Instant>,
}

/// How soon a canary notices a fault.
const WATCH_INTERVAL: Duration = Duration::from_millis(100);
/// Longer than the download of a large module.
const HUNG_AFTER: Duration = Duration::from_secs(20);

impl Subscription {
    /// What the state folder has of the store that the settings name, if they name one.
    pub fn load(settings: &Settings, state: &StateDir) -> Option<Self> {
        let store = settings.get(&STORE)?;
        let taken = Taken::load(state);
        let (signers, name) = (settings.get(&ALLOWED_SIGNERS), keys::name(settings));
        Some(Self { store, signers, name, taken })
    }

    /// What every host but a canary is to serve, for a command that decides without a host.
    pub fn read_stable(settings: &Settings) -> Result<Assignments, FetchError> {
        let Some(mut this) = Self::load(settings, &StateDir::default()) else {
            return Ok(Assignments::new());
        };
        let fetched = fetch(&this.store, this.signers.as_deref(), &this.taken)?;
        fetched.into_iter().for_each(|fetched| this.replace(fetched));
        this.name.clear();
        Ok(this.at_start().unwrap_or_default())
    }

    /// The modules to start with. None if they are not all known.
    pub fn at_start(&self) -> Option<Assignments> {
        self.assignments(&BTreeMap::new())
    }

    fn replace(&mut self, Fetched { manifest, signer, modules }: Fetched) {
        let taken = &mut self.taken;
        taken.halts.retain(|decision, halt| {
            let rollout = manifest.policies.get(decision).and_then(|it| it.rollout.as_ref());
            rollout.is_some_and(|rollout| rollout.started == halt.started)
        });
        (taken.manifest, taken.signer, taken.modules) = (Some(manifest), signer, modules);
    }

    fn role<'a>(
        &self,
        decision: DecisionKind,
        entry: &'a Entry,
        uptake: Option<&Uptake>,
    ) -> Role<'a> {
        let is_halted = self.taken.halts.contains_key(decision.name());
        Role::of(entry, &self.name, is_halted, uptake.is_some_and(|it| it.has_own_shadow))
    }

    fn assignments(&self, uptakes: &BTreeMap<DecisionKind, Uptake>) -> Option<Assignments> {
        let manifest = self.taken.whole()?;
        let published = |release: &Release| {
            Some(self.taken.modules.get(&release.sha256)?.with_settings(&release.settings))
        };
        let assignments = manifest.entries().map(|(decision, entry)| {
            let uptake = uptakes.get(&decision);
            let state = uptake.map_or(&ServingState::Loading, |uptake| &uptake.serving);
            let modules = self.role(decision, entry, uptake).modules(state);
            let shadow = modules.shadow.and_then(|release| match release {
                Some(release) => published(release),
                None => Some(PolicyModule::builtin(decision).to_published()),
            });
            let author = match self.taken.halts.get(decision.name()) {
                Some(halt) => Author::new("Weir").noting(Some(&halt.why)),
                None => author_of(entry, manifest, self.taken.signer.as_deref()),
            };
            (decision, Assignment { serving: modules.serving.and_then(published), shadow, author })
        });
        Some(assignments.collect())
    }

    /// Starts to follow the store. The threads end with the workers. `news` is notified when the
    /// host's report should not wait.
    pub fn follow(
        self,
        policies: Policies,
        settings: SettingsWatch,
        state: StateDir,
        news: Arc<Signal>,
    ) -> io::Result<(Follower, [Worker; 2])> {
        let current = Mutex::new(Current { subscription: self, error: None, fetching_since: None });
        let schema = settings.borrow().schema();
        let following =
            Arc::new(Following { current, policies, state, schema, changed: Arc::default(), news });

        let fetching = Arc::clone(&following);
        let fetcher = Worker::spawn("weir-fetch", Arc::default(), move |signal| {
            while !signal.is_stopping() {
                fetching.fetch(signal);
                let interval = keys::check_interval(&settings.borrow());
                signal.pause(interval);
            }
        })?;
        let watching = Arc::clone(&following);
        let watcher =
            Worker::spawn("weir-rollout", Arc::clone(&following.changed), move |signal| {
                loop {
                    let has_rollout = watching.watch();
                    let pause = if has_rollout { WATCH_INTERVAL } else { Duration::MAX };
                    if signal.wait(pause) == Woken::Stopping {
                        return;
                    }
                }
            })?;
        Ok((Follower(following), [fetcher.detached(), watcher]))
    }
}

impl Following {
    fn fetch(&self, signal: &Signal) {
        let mut current = self.current.lock();
        current.fetching_since = Some(clock::now());
        let Subscription { store, signers, taken, .. } = &current.subscription;
        let (store, signers, taken) = (store.clone(), signers.clone(), taken.clone());
        drop(current);

        let fetched = fetch(&store, signers.as_deref(), &taken);
        if signal.is_stopping() {
            return;
        }
        let error = fetched.as_ref().err().map(|error| printable(&error.to_string(), 1024));
        let mut current = self.current.lock();
        current.fetching_since = None;
        if let Some(error) = error.as_ref().filter(|&error| current.error.as_ref() != Some(error)) {
            tracing::warn!("the store's policies are not taken: {error}");
        }
        current.error = error;
        if let Ok(Some(fetched)) = fetched {
            self.record(taken.manifest.as_ref(), &fetched);
            current.subscription.replace(fetched);
            current.subscription.taken.store(&self.state);
            // No report may show the new manifest with what the policies made of the old one.
            self.assign(&current.subscription);
            self.changed.notify();
            self.news.notify();
        }
    }

    fn record(&self, old: Option<&Manifest>, Fetched { manifest, signer, .. }: &Fetched) {
        for &decision in DecisionKind::ALL {
            let entries = [old.and_then(|old| old.entry(decision)), manifest.entry(decision)];
            let author = match entries {
                [_, Some(entry)] => author_of(entry, manifest, signer.as_deref()),
                _ => Author::new("the store"),
            };
            let [old, new] = entries.map(|entry| entry.map(|it| it.describe(self.schema)));
            let change = ValueChange::new(decision.name(), old, new);
            let entry = AuditEntry::new(ChangeKind::Rollout, &author, change, clock::wall());
            self.policies.audit().record(entry);
        }
    }

    /// Halts each rollout that has failed here, and says whether any goes on.
    fn watch(&self) -> bool {
        let subscription = &mut self.current.lock().subscription;
        let uptakes = self.policies.uptake();
        let mut halts = Vec::new();
        let mut has_rollout = false;
        for (decision, entry) in subscription.taken.whole().into_iter().flat_map(Manifest::entries)
        {
            let Some((rollout, uptake)) = entry.rollout.as_ref().zip(uptakes.get(&decision)) else {
                continue;
            };
            has_rollout |= !subscription.taken.halts.contains_key(decision.name());
            if let Some(why) = subscription.role(decision, entry, Some(uptake)).judge(uptake).halt {
                let (stage, name) = (rollout.stage(), &subscription.name);
                let why = format!("in its {stage} stage on host `{name}`: {why}");
                halts.push((decision, Halt { started: rollout.started, why }));
            }
        }
        halts.into_iter().for_each(|(decision, halt)| self.halt(subscription, decision, halt));
        self.assign(subscription);
        has_rollout
    }

    /// Does nothing unless that very rollout is going on.
    fn halt(&self, subscription: &mut Subscription, decision: DecisionKind, halt: Halt) {
        let taken = &mut subscription.taken;
        let Some(entry) = taken.manifest.as_ref().and_then(|it| it.entry(decision)) else { return };
        let is_going_on = entry.rollout.as_ref().is_some_and(|it| it.started == halt.started);
        if !is_going_on || taken.halts.contains_key(decision.name()) {
            return;
        }
        let halt = Halt { why: printable(&halt.why, 512), ..halt };
        tracing::warn!(decision = decision.name(), "the rollout has halted {}", halt.why);
        let old = entry.describe(self.schema);
        let change = ValueChange::new(decision.name(), Some(old), Some("halted here".to_owned()));
        let author = Author::new("Weir").noting(Some(&halt.why));
        let entry = AuditEntry::new(ChangeKind::Rollout, &author, change, clock::wall());
        self.policies.audit().record(entry);
        taken.halts.insert(decision.name().to_owned(), halt);
        taken.store(&self.state);
        self.assign(subscription);
        self.news.notify();
    }

    /// The first round says what is to serve, and the second adds the shadows of what does.
    fn assign(&self, subscription: &Subscription) {
        for _ in 0..2 {
            let assignments = subscription.assignments(&self.policies.uptake());
            assignments.into_iter().for_each(|assignments| self.policies.assign(assignments));
        }
    }
}

impl Follower {
    /// Stops a rollout that another host has found to be bad.
    pub(crate) fn on_halt(&self, decision: DecisionKind, halt: Halt) {
        self.0.halt(&mut self.0.current.lock().subscription, decision, halt);
    }

    /// How the host follows its store. Its alerts go to `builder`.
    pub fn status(&self, now: Instant, builder: &mut StatusBuilder) -> StoreReport {
        let current = self.0.current.lock();
        let Subscription { store, taken, .. } = &current.subscription;
        let waited = current.fetching_since.map(|since| now.saturating_duration_since(since));
        let is_hung = waited.is_some_and(|waited| waited >= HUNG_AFTER);
        let hung = is_hung.then(|| format!("`{store}` does not answer"));
        let published = taken.manifest.as_ref().filter(|it| it.serial > 0);
        let mut report = StoreReport {
            url: store.to_string(),
            serial: published.map(|it| it.serial),
            published: published.map(|it| it.published),
            signer: taken.signer.clone(),
            error: current.error.clone().or(hung),
            policies: BTreeMap::new(),
        };
        let uptakes = self.0.policies.uptake();
        for (decision, entry) in taken.whole().into_iter().flat_map(Manifest::entries) {
            let Some(uptake) = uptakes.get(&decision) else { continue };
            let role = current.subscription.role(decision, entry, Some(uptake));
            let finding = role.judge(uptake);
            let progress = Progress {
                published: entry.describe(self.0.schema),
                changed: entry.changed,
                // The halt itself follows in a moment, and nothing may move on meanwhile.
                state: if finding.halt.is_some() { State::Loading } else { finding.state },
                why: finding.why.map(|why| printable(&why, 512)),
                is_canary: role.is_canary,
                decisions: finding.decisions,
                disagreed: finding.disagreed,
                halt: taken.halts.get(decision.name()).cloned(),
            };
            report.policies.insert(decision.name().to_owned(), progress);
        }
        builder.alerts.extend(alerts(&report));
        report
    }
}

/// A module that has failed is among the policy's own alerts.
fn alerts(report: &StoreReport) -> impl Iterator<Item = Alert> {
    let of_store = report.error.iter().map(|error| {
        STORE_FAILING.alert(format!(
            "the store's policies are not taken, so this host's stay as they are: {error}"
        ))
    });
    let of_policies = report.policies.iter().filter_map(|(decision, progress)| match progress {
        Progress { halt: Some(Halt { why, .. }), .. } => Some(ROLLOUT_HALTED.alert(format!(
            "the rollout of `{decision}` has halted {why}. The stable module serves. Publish a \
             fix, or end the rollout with `weir fleet halt`"
        ))),
        Progress { state: State::Overridden, why: Some(why), .. } => {
            let message =
                format!("this host does not follow the published `{decision}` policy: {why}");
            Some(STORE_OVERRIDDEN.alert(message))
        }
        _ => None,
    });
    of_store.chain(of_policies)
}

/// A signature vouches for the whole manifest, but only its latest change is the signer's own.
fn author_of(entry: &Entry, manifest: &Manifest, signer: Option<&str>) -> Author {
    let name = match signer {
        Some(signer) if entry.changed == manifest.published => format!("signer {signer}"),
        Some(signer) => format!("{}, according to signer {signer}", entry.by),
        None => format!("{} (not verified)", entry.by),
    };
    Author::new(&name).noting(entry.reason.as_deref())
}
