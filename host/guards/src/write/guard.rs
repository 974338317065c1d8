//! Asks the policy about each round of samples, and publishes its verdicts.

use std::collections::BTreeMap;
use std::mem::discriminant;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::watch;
use weir_base::state::StateDir;
use weir_base::wait::set_if_changed;
use weir_base::{clock, text};
use weir_engine::decision::write::{Input, Write};
use weir_engine::decision::{DecisionKind, write};
use weir_engine::policy::Policy;
use weir_engine::refusals::Refusals;

use super::cell::VerdictCell;
use super::gate::{UnknownClassError, WriteGate};
use super::keys::CHECK_INTERVAL;
use super::lock_record::{LockRecord, Locks};
use super::lock_watch::LockWatch;
use super::scope::{self, Scope};
use super::verdict::{ClassVerdict, FolderVerdicts, Verdict};
use super::volumes::VolumeView;
use crate::server::CLASSES;
use crate::server::folders::data_dirs;
use crate::{HostRef, server};

/// The `write` guard. The sampler feeds it, and gates read from it.
#[derive(Clone)]
pub struct WriteGuard(pub(super) Arc<WriteState>);

pub(super) struct WriteState {
    pub(super) policy: Policy<Write>,
    /// `client` first. The policy is asked about each of these.
    pub(super) evaluated: Vec<Arc<VerdictCell>>,
    /// Always allows, because replication is never refused or slowed.
    pub(super) replication: Arc<VerdictCell>,
    pub(super) observed: Mutex<Observed>,
    evaluator: Mutex<Evaluator>,
    summary: watch::Sender<DiskSummary>,
    refusals: Refusals,
}

/// What status shows.
#[derive(Clone, Default)]
pub(super) struct Observed {
    pub(super) volumes: Vec<VolumeView>,
    pub(super) samples: u64,
    pub(super) asked_at: Option<Instant>,
    /// When the next round should have come. None without a sampler.
    next_round: Option<Instant>,
    /// What the classes that are refused are refused for.
    pub(super) causes: Vec<write::Cause>,
    pub(super) lock_watch: LockWatch,
    /// By class, where each folder has verdicts of its own.
    folders: BTreeMap<String, FolderVerdicts>,
}

/// State that the sampler thread holds locked while it evaluates a round.
struct Evaluator {
    server_id: String,
    /// Each scope's class states are in the order of [`WriteState::evaluated`].
    scopes: Vec<Scope>,
    record: Option<LockRecord>,
    listeners: Vec<Listener>,
}

type Listener = Box<dyn Fn(&[ClassVerdict]) + Send>;

/// What the rest of a cluster needs to know of this host's disks.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct DiskSummary {
    /// The usage of the fullest volume, if any has been sampled.
    pub(crate) usage_ratio: Option<f64>,
    /// Whether `client` writes are refused.
    pub(crate) locked: bool,
    /// The same for each class of `weir.write.classes`.
    pub class_locks: BTreeMap<String, bool>,
}

impl WriteGuard {
    /// Starts with the locks stored in `state`.
    pub fn new(policy: Policy<Write>, state: &StateDir, refusals: Refusals) -> Self {
        let settings = policy.settings();
        let classes: Vec<_> =
            ["client".to_owned()].into_iter().chain(settings.get(&CLASSES)).collect();
        let (record, locks) = if data_dirs(&settings).is_empty() {
            (None, Locks::new())
        } else {
            let (record, locks) = LockRecord::open(state, &classes);
            (Some(record), locks)
        };
        let evaluator = Evaluator {
            server_id: server::id(&settings).unwrap_or_default(),
            scopes: Scope::all(&settings, &classes, &locks),
            record,
            listeners: Vec::new(),
        };
        Self(Arc::new(WriteState {
            policy,
            evaluated: classes.iter().map(|class| Arc::new(VerdictCell::new(class))).collect(),
            replication: Arc::new(VerdictCell::new("replication")),
            observed: Mutex::default(),
            evaluator: Mutex::new(evaluator),
            summary: watch::Sender::default(),
            refusals,
        }))
    }

    /// A handle for checking the writes of one class.
    pub fn gate(&self, class: &str, host: HostRef) -> Result<WriteGate, UnknownClassError> {
        if let Some(cell) = self.cells().find(|cell| *cell.class == *class) {
            return Ok(WriteGate { cell: Arc::clone(cell), _host: host });
        }
        let known: Vec<_> = self.cells().map(|cell| format!("`{}`", cell.class)).collect();
        Err(UnknownClassError { class: text::printable(class, 64), known: known.join(", ") })
    }

    /// Asks about every class, publishes the verdicts, and says how long to wait for the next
    /// sample.
    pub(crate) fn on_volumes(&self, views: Vec<VolumeView>, now: Instant) -> Duration {
        let state = &*self.0;
        let mut evaluator = state.evaluator.lock();
        let mut input = Input {
            server_id: evaluator.server_id.clone(),
            unix_ms: clock::unix_ms(),
            ..Input::default()
        };
        let mut wait = state.policy.settings().get(&CHECK_INTERVAL).min(LONGEST_WAIT);
        for scope in &mut evaluator.scopes {
            let own = scope.select(&views).into_iter();
            input.volumes = own.map(|view| view.for_policy(now)).collect();
            for (cell, class) in state.evaluated.iter().zip(&mut scope.class_states) {
                input.class = cell.class.to_string();
                wait = wait.min(class.evaluate(&state.policy, &mut input, now));
            }
        }
        let wait = wait.max(SHORTEST_WAIT);
        let before: Vec<_> = state.evaluated.iter().map(|cell| cell.peek()).collect();
        self.publish(&mut evaluator, &views, now);
        let new_problems = self.record_round(views, now, wait);
        // Last, since an embedder's log can block.
        for (cell, before) in state.evaluated.iter().zip(before) {
            self.log_change(cell, before);
        }
        new_problems.iter().for_each(|problem| tracing::warn!("{problem}"));
        wait
    }

    /// Gives the verdicts to the gates, the page, the cluster and the state folder.
    fn publish(&self, evaluator: &mut Evaluator, views: &[VolumeView], now: Instant) {
        let state = &*self.0;
        let mut asked = false;
        let mut causes = Vec::new();
        let mut folders = BTreeMap::new();
        for (class, cell) in state.evaluated.iter().enumerate() {
            let verdict = scope::strictest(&evaluator.scopes, class);
            let mut message = None;
            if let write::Verdict::Reject(rejection) = verdict {
                message = Some(text::printable(&rejection.message, 1024));
                causes.push(rejection.cause);
            }
            asked |= cell.publish(published(verdict), message.as_deref(), now);
            folders.insert(cell.class.to_string(), evaluator.folder_verdicts(class));
        }
        let mut observed = state.observed.lock();
        (observed.folders, observed.causes) = (folders, causes);
        observed.asked_at = asked.then_some(now).or(observed.asked_at);
        drop(observed);
        for listener in &evaluator.listeners {
            listener(&self.class_verdicts());
        }

        let usage_ratio = views.iter().filter_map(VolumeView::usage_ratio).reduce(f64::max);
        let others = state.evaluated.iter().skip(1);
        let locks = others.map(|cell| (cell.class.to_string(), cell.peek() == Verdict::Reject));
        let summary =
            DiskSummary { usage_ratio, locked: self.is_locked(), class_locks: locks.collect() };
        set_if_changed(&state.summary, summary);
        if let Some(record) = &mut evaluator.record {
            let classes = state.evaluated.iter().map(|cell| &*cell.class);
            record.keep(scope::locks(&evaluator.scopes, classes));
        }
    }

    /// Returns the problems that the round before did not have.
    fn record_round(&self, volumes: Vec<VolumeView>, now: Instant, wait: Duration) -> Vec<String> {
        let mut problems: Vec<_> = volumes.iter().filter_map(VolumeView::problem).collect();
        // The class has the strictest verdict of its folders, so most rounds need not copy those.
        let client = self.is_locked().then(|| self.class_verdicts().into_iter().next()).flatten();
        let is_locked = |it: &&VolumeView| {
            client.as_ref().is_some_and(|client| client.on(&it.dirs) == Verdict::Reject)
        };
        let mut observed = self.0.observed.lock();
        observed.samples += 1;
        observed.next_round = Some(now + wait);
        observed.lock_watch.on_round(volumes.iter().filter(is_locked), now);
        let before = std::mem::replace(&mut observed.volumes, volumes);
        drop(observed);
        let known: Vec<_> = before.iter().filter_map(VolumeView::problem).collect();
        problems.retain(|problem| !known.contains(problem));
        problems
    }

    fn log_change(&self, cell: &VerdictCell, before: Verdict) {
        let class = &*cell.class;
        match cell.peek() {
            verdict if discriminant(&verdict) == discriminant(&before) => {}
            Verdict::Reject => {
                let message = cell.message();
                self.0.refusals.record(DecisionKind::Write, class, &message);
                tracing::warn!(class, "writes are refused: {message}");
            }
            Verdict::Throttle { bytes_per_second } => {
                tracing::warn!(class, bytes_per_second, "writes are paced")
            }
            Verdict::Allow => tracing::info!(class, "writes are allowed again"),
        }
    }

    /// How late the sampler is, if so late that the verdicts cannot be trusted.
    pub(crate) fn sampler_overdue(&self, now: Instant) -> Option<Duration> {
        let late = now.checked_duration_since(self.0.observed.lock().next_round?)?;
        (late >= SAMPLER_GRACE).then_some(late)
    }

    /// Calls `listener` now and after each round, with every class. It must return quickly.
    pub(crate) fn listen(&self, listener: impl Fn(&[ClassVerdict]) + Send + 'static) {
        let mut evaluator = self.0.evaluator.lock();
        listener(&self.class_verdicts());
        evaluator.listeners.push(Box::new(listener));
    }

    /// Counts as a check, for a server that reads the verdicts some other way.
    pub(crate) fn record_check(&self) {
        self.0.observed.lock().asked_at = Some(clock::now());
    }

    /// A receiver that gets each change of the summary.
    pub fn summary(&self) -> watch::Receiver<DiskSummary> {
        self.0.summary.subscribe()
    }

    pub(super) fn is_locked(&self) -> bool {
        self.0.evaluated.first().is_some_and(|client| client.peek() == Verdict::Reject)
    }

    /// Whether any class is refused for a lack of inodes, be it only by the last run.
    pub(super) fn is_locked_for_inodes(&self) -> bool {
        let evaluator = self.0.evaluator.lock();
        let mut classes = evaluator.scopes.iter().flat_map(|scope| &scope.class_states);
        classes.any(|class| cause(&class.verdict) == Some(write::Cause::Inodes))
    }

    pub(super) fn class_verdicts(&self) -> Vec<ClassVerdict> {
        let by_class = self.0.observed.lock().folders.clone();
        let class_verdict = |cell: &Arc<VerdictCell>| {
            let verdict = cell.peek();
            let message = if verdict == Verdict::Reject { cell.message() } else { Arc::default() };
            let folders = by_class.get(&*cell.class).cloned().unwrap_or_default();
            ClassVerdict { class: cell.class.to_string(), verdict, message, folders }
        };
        self.cells().map(class_verdict).collect()
    }

    fn cells(&self) -> impl Iterator<Item = &Arc<VerdictCell>> {
        let (client, others) = self.0.evaluated.split_at_checked(1).unwrap_or_default();
        client.iter().chain([&self.0.replication]).chain(others)
    }
}

fn cause(verdict: &write::Verdict) -> Option<write::Cause> {
    match verdict {
        write::Verdict::Reject(rejection) => Some(rejection.cause),
        write::Verdict::Allow | write::Verdict::Throttle(_) => None,
    }
}

fn published(decided: &write::Verdict) -> Verdict {
    match decided {
        write::Verdict::Allow => Verdict::Allow,
        write::Verdict::Throttle(rate) => Verdict::Throttle { bytes_per_second: *rate },
        write::Verdict::Reject(_) => Verdict::Reject,
    }
}

/// Enough for a sampler that is only short of CPU.
const SAMPLER_GRACE: Duration = Duration::from_secs(3);
const SHORTEST_WAIT: Duration = Duration::from_millis(1);
/// Only so that the time of the next sample cannot overflow.
const LONGEST_WAIT: Duration = Duration::from_secs(365 * 86_400);

impl Evaluator {
    fn folder_verdicts(&self, class: usize) -> FolderVerdicts {
        let verdict = |scope: &Scope| {
            Some((scope.folder.clone()?, published(&scope.class_states.get(class)?.verdict)))
        };
        self.scopes.iter().filter(|scope| scope.is_enforced).filter_map(verdict).collect()
    }
}
