//! Puts each round of samples to the policy, and publishes what it says.

use std::collections::BTreeMap;
use std::io;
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

use super::gate::{UnknownClassError, WriteGate};
use super::keys::CHECK_INTERVAL;
use super::lane::Lane;
use super::lock_record::{LockRecord, Locks};
use super::scope::Scope;
use super::survey::VolumeView;
use super::verdict::{FolderVerdicts, Posted, Verdict};
use super::{scope, standing};
use crate::server::CLASSES;
use crate::server::folders::data_dirs;
use crate::{Tether, server};

/// The `write` guard. The sampler feeds it, and gates read from it.
#[derive(Clone)]
pub struct WriteGuard(pub(super) Arc<Shared>);

pub(super) struct Shared {
    pub(super) policy: Policy<Write>,
    /// `client` first. The policy is asked about each of these.
    pub(super) judged: Vec<Arc<Lane>>,
    /// Nothing is ever published here.
    pub(super) replication: Arc<Lane>,
    pub(super) seen: Mutex<Seen>,
    court: Mutex<Court>,
    summary: watch::Sender<DiskSummary>,
    refusals: Refusals,
}

/// What status shows.
#[derive(Clone, Default)]
pub(super) struct Seen {
    pub(super) volumes: Vec<VolumeView>,
    pub(super) samples: u64,
    pub(super) asked_at: Option<Instant>,
    /// Whether some class is refused for want of inodes.
    pub(super) lacks_inodes: bool,
    /// By class, where each folder has verdicts of its own.
    folders: BTreeMap<String, FolderVerdicts>,
}

/// What only a round touches.
struct Court {
    server_id: String,
    /// Their standings are in the order of `judged`.
    scopes: Vec<Scope>,
    record: Option<LockRecord>,
    listeners: Vec<Listener>,
}

type Listener = Box<dyn Fn(&[Posted]) + Send>;

/// What the rest of a cluster needs to know of this host's disks.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct DiskSummary {
    /// Of the fullest volume, if any has been sampled.
    pub(crate) usage_ratio: Option<f64>,
    /// Whether `client` writes are refused.
    pub(crate) locked: bool,
    /// The same for each class of `weir.write.classes`.
    pub class_locks: BTreeMap<String, bool>,
}

impl WriteGuard {
    pub fn new(policy: Policy<Write>, state: &StateDir, refusals: Refusals) -> io::Result<Self> {
        let settings = policy.settings();
        let classes: Vec<_> =
            ["client".to_owned()].into_iter().chain(settings.get(&CLASSES)).collect();
        let (record, locks) = if data_dirs(&settings).is_empty() {
            (None, Locks::new())
        } else {
            LockRecord::open(state, &classes).map(|(record, locks)| (Some(record), locks))?
        };
        let court = Court {
            server_id: server::id(&settings).unwrap_or_default(),
            scopes: Scope::all(&settings, &classes, &locks),
            record,
            listeners: Vec::new(),
        };
        Ok(Self(Arc::new(Shared {
            policy,
            judged: classes.iter().map(|class| Arc::new(Lane::new(class))).collect(),
            replication: Arc::new(Lane::new("replication")),
            seen: Mutex::default(),
            court: Mutex::new(court),
            summary: watch::Sender::default(),
            refusals,
        })))
    }

    pub fn gate(&self, class: &str, host: Tether) -> Result<WriteGate, UnknownClassError> {
        match self.lanes().find(|lane| *lane.class == *class) {
            Some(lane) => Ok(WriteGate { lane: Arc::clone(lane), _host: host }),
            None => Err(UnknownClassError {
                class: text::printable(class, 64),
                known: self
                    .lanes()
                    .map(|lane| format!("`{}`", lane.class))
                    .collect::<Vec<_>>()
                    .join(", "),
            }),
        }
    }

    /// Asks about every class, publishes the verdicts, and says how long to wait for the next sample.
    pub(crate) fn on_volumes(&self, views: Vec<VolumeView>, now: Instant) -> Duration {
        let shared = &*self.0;
        let mut court = shared.court.lock();
        let mut input = Input {
            server_id: court.server_id.clone(),
            unix_ms: clock::unix_ms(),
            ..Input::default()
        };
        let mut wait = shared.policy.settings().get(&CHECK_INTERVAL).min(LONGEST_WAIT);
        for scope in &mut court.scopes {
            let own = scope.select(&views).into_iter();
            input.volumes = own.map(|view| standing::volume(view, now)).collect();
            for (lane, standing) in shared.judged.iter().zip(&mut scope.standings) {
                input.class = lane.class.to_string();
                wait = wait.min(standing.reconsider(&shared.policy, &mut input, now));
            }
        }
        let (mut asked, mut lacks_inodes, mut folders) = (false, false, BTreeMap::new());
        for (class, lane) in shared.judged.iter().enumerate() {
            let verdict = scope::strictest(&court.scopes, class);
            asked |= self.publish(lane, verdict, now);
            lacks_inodes |=
                matches!(verdict, write::Verdict::Reject(no) if no.cause == write::Cause::Inodes);
            folders.insert(lane.class.to_string(), court.folder_verdicts(class));
        }
        shared.seen.lock().folders = folders;

        let usage_ratio = views.iter().filter_map(VolumeView::usage_ratio).reduce(f64::max);
        let others = shared.judged.iter().skip(1);
        let class_locks =
            others.map(|lane| (lane.class.to_string(), lane.peek() == Verdict::Reject));
        let summary = DiskSummary {
            usage_ratio,
            locked: self.is_locked(),
            class_locks: class_locks.collect(),
        };
        set_if_changed(&shared.summary, summary);
        self.note_round(views, asked.then_some(now), lacks_inodes);
        court.announce(&shared.judged, || self.posted());
        wait.max(SHORTEST_WAIT)
    }

    /// Says whether a server has asked since the last round.
    fn publish(&self, lane: &Lane, ruled: &write::Verdict, now: Instant) -> bool {
        let verdict = published(ruled);
        let message = match ruled {
            write::Verdict::Reject(rejection) => Some(text::printable(&rejection.message, 1024)),
            _ => None,
        };
        let before = lane.peek();
        let asked = lane.publish(verdict, message.as_deref(), now);
        if discriminant(&before) != discriminant(&verdict) {
            let class = &*lane.class;
            match (verdict, message) {
                (_, Some(message)) => {
                    tracing::warn!(class, "writes are refused: {message}");
                    self.0.refusals.record(DecisionKind::Write, class, &message);
                }
                (Verdict::Throttle { bytes_per_second }, _) => {
                    tracing::warn!(class, bytes_per_second, "writes are paced")
                }
                _ => tracing::info!(class, "writes are allowed again"),
            }
        }
        asked
    }

    fn note_round(&self, volumes: Vec<VolumeView>, asked_at: Option<Instant>, lacks_inodes: bool) {
        let before = {
            let mut seen = self.0.seen.lock();
            seen.samples += 1;
            seen.lacks_inodes = lacks_inodes;
            seen.asked_at = asked_at.or(seen.asked_at);
            std::mem::replace(&mut seen.volumes, volumes.clone())
        };
        let known: Vec<_> = before.iter().filter_map(VolumeView::complaint).collect();
        for complaint in
            volumes.iter().filter_map(VolumeView::complaint).filter(|new| !known.contains(new))
        {
            tracing::warn!("{complaint}");
        }
    }

    /// Calls `listener` now and after each round, with every class. It must return quickly.
    pub(crate) fn listen(&self, listener: impl Fn(&[Posted]) + Send + 'static) {
        let mut court = self.0.court.lock();
        listener(&self.posted());
        court.listeners.push(Box::new(listener));
    }

    /// Counts as a check, for a server that reads the verdicts some other way.
    pub(crate) fn note_asked(&self) {
        self.0.seen.lock().asked_at = Some(clock::now());
    }

    pub fn summary(&self) -> watch::Receiver<DiskSummary> {
        self.0.summary.subscribe()
    }

    pub(crate) fn on_policy_change(&self, listener: impl Fn() + Send + 'static) {
        self.0.policy.on_change(listener);
    }

    /// Waits for the lock record to be written, and lets go of the listeners.
    pub fn stop(&self) {
        let mut court = self.0.court.lock();
        let parts = (court.record.take(), std::mem::take(&mut court.listeners));
        drop(court);
        drop(parts);
    }

    pub(super) fn is_locked(&self) -> bool {
        self.0.judged.first().is_some_and(|client| client.peek() == Verdict::Reject)
    }

    pub(super) fn posted(&self) -> Vec<Posted> {
        let by_class = self.0.seen.lock().folders.clone();
        let post = |lane: &Arc<Lane>| {
            let verdict = lane.peek();
            let message = if verdict == Verdict::Reject { lane.message() } else { Arc::default() };
            let folders = by_class.get(&*lane.class).cloned().unwrap_or_default();
            Posted { class: lane.class.to_string(), verdict, message, folders }
        };
        self.lanes().map(post).collect()
    }

    fn lanes(&self) -> impl Iterator<Item = &Arc<Lane>> {
        let (client, others) = self.0.judged.split_at_checked(1).unwrap_or_default();
        client.iter().chain([&self.0.replication]).chain(others)
    }
}

fn published(ruled: &write::Verdict) -> Verdict {
    match ruled {
        write::Verdict::Allow => Verdict::Allow,
        write::Verdict::Throttle(rate) => Verdict::Throttle { bytes_per_second: *rate },
        write::Verdict::Reject(_) => Verdict::Reject,
    }
}

const SHORTEST_WAIT: Duration = Duration::from_millis(1);
/// Only so that the time of the next sample cannot overflow.
const LONGEST_WAIT: Duration = Duration::from_secs(365 * 86_400);

impl Court {
    fn folder_verdicts(&self, class: usize) -> FolderVerdicts {
        let verdict = |scope: &Scope| {
            Some((scope.folder.clone()?, published(&scope.standings.get(class)?.verdict)))
        };
        self.scopes.iter().filter(|scope| scope.is_enforced).filter_map(verdict).collect()
    }

    fn announce(&self, lanes: &[Arc<Lane>], posted: impl FnOnce() -> Vec<Posted>) {
        if let Some(record) = &self.record {
            record.keep(scope::locks(&self.scopes, lanes.iter().map(|lane| &*lane.class)));
        }
        if !self.listeners.is_empty() {
            let posted = posted();
            self.listeners.iter().for_each(|listener| listener(&posted));
        }
    }
}
