//! The queue between callers and the one task that keeps the ledger.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::{mpsc, oneshot, watch};
use weir_base::clock;
use weir_engine::decision::admission::{Admission, Request, Server};
use weir_engine::policy::Policy;

use super::batch::{Blockers, Catalog, Facts, LedgerRequest, Outcome, Usage, WriteLimit};
use super::keys::{MEMORY_RESERVED, RESERVATION_TTL};

/// The ledger task's end of the queue: requests come in, and answers and a [`ClusterSnapshot`] go
/// out.
pub struct RequestQueue {
    policy: Policy<Admission>,
    jobs: mpsc::Receiver<Job>,
    pending: Vec<Job>,
    snapshot: watch::Sender<ClusterSnapshot>,
    /// Passed to each batch. The ledger task keeps it current.
    pub blockers: Blockers,
}

/// The callers' end.
pub(super) struct QueueHandle {
    pub(super) jobs: mpsc::Sender<Job>,
    pub(super) snapshot: watch::Receiver<ClusterSnapshot>,
}

pub(super) struct Job {
    pub(super) request: LedgerRequest,
    pub(super) reply: oneshot::Sender<Outcome>,
}

/// The cluster as the ledger task last saw it, for the policy calls that reserve nothing.
#[derive(Clone, Debug, Default)]
pub struct ClusterSnapshot {
    /// `None` for a standalone host, which is the only server.
    pub servers: Option<Arc<[Server]>>,
    /// The KV buckets that count.
    pub usage: Arc<Usage>,
    /// The number of names in the ledger.
    pub reservations: usize,
    /// Whether `usage` is old or unknown, because no host of the cluster has a count to share yet.
    pub awaits_count: bool,
    /// Whether the limit may be off on this host only because the cluster's settings were lost.
    pub has_lost_limit: bool,
    pub(crate) outage: Option<Outage>,
}

/// Since when the ledger has been unreachable, and why.
#[derive(Clone, Debug)]
pub(crate) struct Outage {
    pub(crate) since: Instant,
    pub(crate) cause: String,
}

impl ClusterSnapshot {
    /// A new cause does not begin a new outage.
    pub fn set_outage(&mut self, cause: Option<String>) {
        let since = self.outage.as_ref().map_or_else(clock::now, |outage| outage.since);
        self.outage = cause.map(|cause| Outage { since, cause });
    }
}

impl RequestQueue {
    pub(super) fn new(policy: Policy<Admission>) -> (Self, QueueHandle) {
        let (sender, jobs) = mpsc::channel(MAX_WAITING);
        let (snapshot, receiver) = watch::channel(ClusterSnapshot::default());
        let blockers = Blockers::default();
        let queue = Self { policy, jobs, pending: Vec::new(), snapshot, blockers };
        (queue, QueueHandle { jobs: sender, snapshot: receiver })
    }

    /// Waits until a request is pending, and returns false if no more can come. It is safe to
    /// cancel.
    pub async fn wait_for_request(&mut self) -> bool {
        while !self.take_waiting() {
            let Some(job) = self.jobs.recv().await else { return false };
            self.pending.push(job);
        }
        true
    }

    /// Moves queued requests to the pending ones, drops those whose callers have given up, and says
    /// whether any is pending.
    pub fn take_waiting(&mut self) -> bool {
        self.pending.retain(|job| !job.reply.is_closed());
        while self.pending.len() < MAX_PENDING
            && let Ok(job) = self.jobs.try_recv()
        {
            self.pending.extend(Some(job).filter(|job| !job.reply.is_closed()));
        }
        !self.pending.is_empty()
    }

    /// The requests for one batch: as many as the policy answers in `MAX_BATCH_TIME`, and at least
    /// one. A slow policy then holds a thread, and the first caller, for no longer than that.
    /// The oldest comes first, and each stays pending until it is answered.
    pub fn batch(&self) -> impl Iterator<Item = &LedgerRequest> {
        let mut began = None;
        self.pending.iter().map(|job| &job.request).take_while(move |_| {
            let now = clock::now();
            now.saturating_duration_since(*began.get_or_insert(now)) < MAX_BATCH_TIME
        })
    }

    /// Whether this host's settings or policy could refuse a create.
    pub fn is_limit_on(&self) -> bool {
        is_limit_on(&self.policy)
    }

    /// Answers the oldest pending requests, one for each outcome.
    pub fn answer(&mut self, outcomes: Vec<Outcome>) {
        let answered = outcomes.len().min(self.pending.len());
        for (job, outcome) in self.pending.drain(..answered).zip(outcomes) {
            let _ = job.reply.send(outcome);
        }
    }

    /// Fails every pending request, because the ledger cannot be read or written.
    pub fn fail_all(&mut self, cause: &str) {
        self.answer(vec![Outcome::Unrecorded(cause.to_owned()); self.pending.len()]);
    }

    /// The inputs of one batch, at the current time and with the current settings.
    pub fn facts<'a>(
        &'a self,
        servers: &'a [Server],
        catalog: Option<&'a dyn Catalog>,
        write_limit: WriteLimit,
    ) -> Facts<'a> {
        let (policy, now, wall) = (&self.policy, clock::now(), clock::wall());
        let ttl = policy.settings().get(&RESERVATION_TTL);
        Facts { policy, servers, catalog, ttl, write_limit, blockers: &self.blockers, now, wall }
    }

    /// After an outage, theirs or its own, gives the other hosts `grace` to register again if there
    /// was a limit before. A host that started during the outage cannot know, and assumes so.
    pub fn wait_for_servers(&mut self, grace: Duration, was_cut_off: bool) {
        let (snapshot, now) = (self.snapshot.borrow().clone(), clock::now());
        let servers = snapshot.servers.as_deref().unwrap_or_default();
        let input = snapshot.usage.input(Request::Capacity, servers, clock::wall());
        let had_limit = if servers.is_empty() {
            was_cut_off
        } else {
            self.policy.decide(&input).is_ok_and(|ruling| ruling.capacity.is_some())
        };
        if had_limit || self.blockers.awaiting_servers_until.is_some_and(|end| now < end) {
            self.blockers.awaiting_servers_until = now.checked_add(grace);
        }
    }

    /// Changes the snapshot that callers read.
    pub fn publish(&self, change: impl FnOnce(&mut ClusterSnapshot)) {
        self.snapshot.send_modify(change);
    }
}

/// A custom policy might refuse under any settings, and so might one that is still being compiled.
pub(super) fn is_limit_on(policy: &Policy<Admission>) -> bool {
    policy.settings().get(&MEMORY_RESERVED) > 0 || !policy.is_builtin() || policy.is_starting()
}

const MAX_WAITING: usize = 4096;
/// One write serves this many, and the first of them waits for the policy to answer the last.
const MAX_PENDING: usize = 128;
const MAX_BATCH_TIME: Duration = Duration::from_millis(50);
