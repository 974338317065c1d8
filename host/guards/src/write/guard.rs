//! Publishes the verdicts on each round of samples: the policy's, or else an operator's.

use std::collections::BTreeMap;
use std::mem::discriminant;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::watch;
use weir_base::state::StateDir;
use weir_base::wait::set_if_changed;
use weir_base::{clock, text};
use weir_engine::call::WriterVerdict;
use weir_engine::decision::write::Write;
use weir_engine::decision::{DecisionKind, write};
use weir_engine::policy::Policy;
use weir_engine::refusals::Refusals;

use super::cell::VerdictCell;
use super::evaluator::Evaluator;
use super::gate::{UnknownClassError, WriteGate};
use super::lock_record::LockRecord;
use super::lock_watch::LockWatch;
use super::manual::{ManualOverride, ManualState};
use super::traffic::{Traffic, WriterReport};
use super::verdict::{ClassVerdict, FolderVerdicts, Verdict};
use super::volumes::VolumeView;
use super::writers;
use crate::HostRef;
use crate::server::CLASSES;
use crate::server::folders::data_dirs;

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
    /// Taken before `observed`.
    pub(super) deciding: Mutex<Deciding>,
    traffic: Arc<Traffic>,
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
    /// The heaviest writers, each with its own verdict if it has one.
    pub(super) writers: Vec<(WriterReport, Option<WriterVerdict>)>,
    pub(super) manual: Option<ManualOverride>,
    /// Whether the policy refuses `client`, whatever an operator has ordered.
    pub(super) policy_locks: bool,
}

/// What is held locked while verdicts are made and published.
pub(super) struct Deciding {
    evaluator: Evaluator,
    /// These two are None on a host with no data folder.
    record: Option<LockRecord>,
    pub(super) manual: Option<ManualState>,
    listeners: Vec<Listener>,
    /// Has the sampler start a round.
    pub(super) wake_sampler: Option<Box<dyn Fn() + Send>>,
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
        let has_folders = !data_dirs(&settings).is_empty();
        let (record, locks) = has_folders.then(|| LockRecord::open(state, &classes)).unzip();
        let evaluated = classes.iter().map(|class| Arc::new(VerdictCell::new(class))).collect();
        let deciding = Deciding {
            evaluator: Evaluator::new(&settings, classes, &locks.unwrap_or_default()),
            record,
            manual: has_folders.then(|| ManualState::open(state)),
            listeners: Vec::new(),
            wake_sampler: None,
        };
        Self(Arc::new(WriteState {
            policy,
            evaluated,
            replication: Arc::new(VerdictCell::new("replication")),
            observed: Mutex::default(),
            deciding: Mutex::new(deciding),
            traffic: Arc::default(),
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
    pub(crate) fn on_volumes(&self, mut views: Vec<VolumeView>, now: Instant) -> Duration {
        let state = &*self.0;
        let mut deciding = state.deciding.lock();
        let writers = state.traffic.writers(now);
        let wait = deciding.evaluator.evaluate(&state.policy, &mut views, &writers, now);
        let (wait, ended) = deciding.expire_manual(wait);
        let before = self.class_verdicts();
        self.publish(&mut deciding, &views, writers, now);
        let new_problems = self.record_round(views, now, wait);
        let after = self.class_verdicts();
        drop(deciding);
        // Last, since an embedder's log can block.
        ended.iter().for_each(|ended| tracing::info!("this has ended: {}", ended.describe()));
        self.log_changes(&before, &after);
        new_problems.iter().for_each(|problem| tracing::warn!("{problem}"));
        wait
    }

    /// Gives the verdicts to the gates, the page, the cluster and the state folder.
    pub(super) fn publish(
        &self,
        deciding: &mut Deciding,
        views: &[VolumeView],
        writers: Vec<WriterReport>,
        now: Instant,
    ) {
        let state = &*self.0;
        let evaluator = &deciding.evaluator;
        let manual = deciding.manual.as_ref().and_then(ManualState::current);
        let ordered = manual.map(ManualOverride::verdict);
        let mut asked = false;
        let mut causes = Vec::new();
        let mut folders = BTreeMap::new();
        for (class, cell) in state.evaluated.iter().enumerate() {
            let verdict = ordered.as_ref().unwrap_or_else(|| evaluator.verdict(class));
            let mut message = None;
            if let write::Verdict::Reject(rejection) = verdict {
                message = Some(text::printable(&rejection.message, 1024));
                causes.push(rejection.cause);
            }
            asked |= cell.publish(verdict.into(), message.as_deref(), now);
            let mut own = evaluator.folder_verdicts(class);
            if let Some(ordered) = &ordered {
                own.iter_mut().for_each(|(_, verdict)| *verdict = ordered.into());
            }
            folders.insert(cell.class.to_string(), own);
        }
        let with_verdict = |writer| {
            let verdict = evaluator.writer_verdict(&writer).filter(|_| manual.is_none());
            (writer, verdict)
        };
        let mut observed = state.observed.lock();
        (observed.folders, observed.causes) = (folders, causes);
        observed.writers = writers.into_iter().map(with_verdict).collect();
        observed.manual = manual.cloned();
        observed.policy_locks = matches!(evaluator.verdict(0), write::Verdict::Reject(_));
        observed.asked_at = asked.then_some(now).or(observed.asked_at);
        drop(observed);
        for listener in &deciding.listeners {
            listener(&self.class_verdicts());
        }

        let usage_ratio = views.iter().filter_map(VolumeView::usage_ratio).reduce(f64::max);
        let others = state.evaluated.iter().skip(1);
        let locks = others.map(|cell| (cell.class.to_string(), cell.peek() == Verdict::Reject));
        let summary =
            DiskSummary { usage_ratio, locked: self.is_locked(), class_locks: locks.collect() };
        set_if_changed(&state.summary, summary);
        if let Some(record) = &mut deciding.record {
            record.keep(evaluator.locks());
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

    pub(super) fn log_changes(&self, before: &[ClassVerdict], after: &[ClassVerdict]) {
        for (before, after) in before.iter().zip(after) {
            let class = after.class.as_str();
            match after.verdict {
                verdict if discriminant(&verdict) == discriminant(&before.verdict) => {}
                Verdict::Reject => {
                    self.0.refusals.record(DecisionKind::Write, class, &after.message);
                    tracing::warn!(class, "writes are refused: {}", after.message);
                }
                Verdict::Throttle { bytes_per_second } => {
                    tracing::warn!(class, bytes_per_second, "writes are paced")
                }
                Verdict::Allow => tracing::info!(class, "writes are allowed again"),
            }
            writers::log_changes(before, after);
        }
    }

    /// How late the sampler is, if so late that the verdicts cannot be trusted.
    pub(crate) fn sampler_overdue(&self, now: Instant) -> Option<Duration> {
        let late = now.checked_duration_since(self.0.observed.lock().next_round?)?;
        (late >= SAMPLER_GRACE).then_some(late)
    }

    /// Calls `listener` now and after each round, with every class. It must return quickly.
    pub(crate) fn listen(&self, listener: impl Fn(&[ClassVerdict]) + Send + 'static) {
        let mut deciding = self.0.deciding.lock();
        listener(&self.class_verdicts());
        deciding.listeners.push(Box::new(listener));
    }

    /// Counts as a check, for a server that reads the verdicts some other way.
    pub(crate) fn record_check(&self) {
        self.0.observed.lock().asked_at = Some(clock::now());
    }

    /// Whether any server has checked a verdict since the host started.
    pub(crate) fn was_ever_asked(&self) -> bool {
        self.0.evaluated.iter().any(|cell| cell.was_asked())
            || self.0.observed.lock().asked_at.is_some()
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
        self.0.deciding.lock().evaluator.is_locked_for(write::Cause::Inodes)
    }

    /// Where the agent's reports go.
    pub fn traffic(&self) -> &Arc<Traffic> {
        &self.0.traffic
    }

    /// The bytes that an embedder has written in each class, where it has written any.
    pub(crate) fn counted_bytes(&self) -> impl Iterator<Item = (&str, u64)> {
        self.cells()
            .map(|cell| (&*cell.class, cell.counted_bytes()))
            .filter(|&(_, bytes)| bytes > 0)
    }

    pub(crate) fn has_class(&self, class: &str) -> bool {
        self.cells().any(|cell| &*cell.class == class)
    }

    /// The volumes as of the latest round.
    pub(crate) fn volumes(&self) -> Vec<VolumeView> {
        self.0.observed.lock().volumes.clone()
    }

    pub(super) fn class_verdicts(&self) -> Vec<ClassVerdict> {
        let observed = self.0.observed.lock();
        let class_verdict = |cell: &Arc<VerdictCell>| {
            let class = cell.class.to_string();
            let verdict = cell.peek();
            let message = if verdict == Verdict::Reject { cell.message() } else { Arc::default() };
            let folders = observed.folders.get(&class).cloned().unwrap_or_default();
            let own = observed.writers.iter().filter(|(writer, _)| writer.class == class);
            let mut writers: Vec<_> = own
                .filter_map(|(writer, verdict)| Some((writer.name.clone(), (*verdict)?)))
                .collect();
            writers.sort();
            ClassVerdict { class, verdict, message, folders, writers }
        };
        self.cells().map(class_verdict).collect()
    }

    fn cells(&self) -> impl Iterator<Item = &Arc<VerdictCell>> {
        let (client, others) = self.0.evaluated.split_at_checked(1).unwrap_or_default();
        client.iter().chain([&self.0.replication]).chain(others)
    }
}

/// Enough for a sampler that is only short of CPU.
const SAMPLER_GRACE: Duration = Duration::from_secs(3);

impl Deciding {
    /// Ends an override whose time is up, and returns it. Otherwise shortens `wait` to its end.
    fn expire_manual(&mut self, wait: Duration) -> (Duration, Option<ManualOverride>) {
        let Some(manual) = &mut self.manual else { return (wait, None) };
        let Some(current) = manual.current().cloned() else { return (wait, None) };
        match current.time_left(clock::wall()) {
            Some(left) => (wait.min(left), None),
            None => {
                manual.set(None);
                (wait, Some(current))
            }
        }
    }
}
