//! What all connections share: the guard, the counts, and the findings and warnings.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::Notify;
use weir_base::log_rate::{LogLine, LogRateLimiter};
use weir_base::{clock, text};
use weir_engine::decision::DecisionKind;
use weir_engine::decision::metadata::{Input, Limit, Occasion, Verdict};
use weir_engine::refusals::Refusals;
use weir_guards::metadata::MetadataService;
use weir_zookeeper::size;

use super::children::ChildLists;
use super::journal::{Journal, REPEAT_RATE};
use super::policy_queue::PolicyQueue;
use crate::finding::{self, Finding, Outcome, Subject};
use crate::rules::{MAX_REPLY, Rules, TARGET};

/// The policy is asked about a child list from this fraction of the limit on. Asking about every
/// list would double the cost of each create.
const LIST_REVIEW_DIVISOR: u64 = 16;

/// How many child lists may wait for a custom policy. Others are asked about at their next change.
const MAX_QUEUED_LISTS: usize = 64;

const TRACKER_ADVICE: &str = "a client read `/zookeeper/config`, as Curator's ensemble \
    tracker does before it bypasses the proxy and connects to the members directly: set \
    `zookeeper.client.ensemble-tracker: false` in Fluss, or `ensembleTracker(false)` in Curator; \
    in Flink, set `high-availability.zookeeper.client.ensemble-tracker: false` and \
    `high-availability.zookeeper.client.tolerate-suspended-connections: true`";

const TLS_ADVICE: &str = "a client speaks TLS to the proxy, so its writes pass \
    unguarded: have it connect in plain text, and set `weir.zookeeper.tls.ca-file` for TLS between \
    the proxy and ZooKeeper";

const SLOW_POLICY_ADVICE: &str = "the `metadata` policy is too slow for the rate of \
    ZooKeeper writes, so the proxy judged some by the hard limits alone: make it faster, or run \
    `weir policy rollback metadata`";

pub(super) struct Monitor {
    pub(super) guard: Arc<MetadataService>,
    pub(super) policy_queue: PolicyQueue,
    refusals: Refusals,
    journal: Mutex<Journal>,
    /// Spares every ordinary write the journal's lock while no finding is current.
    any_current: AtomicBool,
    child_lists: Mutex<ChildLists>,
    /// The latest size of each list that a custom policy has yet to be asked about, by parent.
    queued_lists: Mutex<BTreeMap<Vec<u8>, ListSize>>,
    list_queued: Notify,
    log_rate: Mutex<LogRateLimiter>,
    pub(super) allowed: AtomicU64,
    pub(super) exempt: AtomicU64,
    pub(super) config_reads: ClientWarning,
    pub(super) tls_clients: ClientWarning,
    pub(super) policy_skips: ClientWarning,
}

/// Something that keeps happening to clients, and that an operator should fix.
pub(super) struct ClientWarning {
    pub(super) advice: &'static str,
    seen: Mutex<Occurrences>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Occurrences {
    pub(super) count: u64,
    pub(super) last: Option<Instant>,
    log_rate: LogRateLimiter,
}

/// The size of the reply that lists a znode's children, as one client's traffic showed it.
struct ListSize {
    bytes: u64,
    limit: u64,
    client: SocketAddr,
}

impl Monitor {
    pub(super) fn new(
        guard: Arc<MetadataService>,
        refusals: Refusals,
        policy_threads: usize,
    ) -> Self {
        Self {
            guard,
            policy_queue: PolicyQueue::new(policy_threads),
            refusals,
            journal: Mutex::default(),
            any_current: AtomicBool::default(),
            child_lists: Mutex::default(),
            queued_lists: Mutex::default(),
            list_queued: Notify::new(),
            log_rate: Mutex::new(LogRateLimiter::new(50, Duration::from_secs(10))),
            allowed: AtomicU64::default(),
            exempt: AtomicU64::default(),
            config_reads: ClientWarning::new(TRACKER_ADVICE),
            tls_clients: ClientWarning::new(TLS_ADVICE),
            policy_skips: ClientWarning::new(SLOW_POLICY_ADVICE),
        }
    }

    /// Whether the log has room for another line.
    pub(super) fn may_log(&self) -> bool {
        let action = self.log_rate.lock().on_line(clock::now());
        if let LogLine::Write(lines @ 1..) = action {
            tracing::warn!("the proxy left {lines} lines out of the log; its metrics count them");
        }
        matches!(action, LogLine::Write(_))
    }

    pub(super) fn with_journal<T>(&self, act: impl FnOnce(&mut Journal) -> T) -> T {
        let mut journal = self.journal.lock();
        let result = act(&mut journal);
        self.any_current.store(journal.any_current(), Relaxed);
        result
    }

    pub(super) fn resolve(&self, path: &[u8], is_resolved: impl Fn(Subject) -> bool) {
        if self.any_current.load(Relaxed) {
            let path = finding::shown(path);
            self.with_journal(|journal| {
                journal.resolve(&path, |reason| is_resolved(reason.subject()))
            });
        }
    }

    pub(super) fn report(&self, mut finding: Finding, client: SocketAddr) {
        finding.message = text::printable(&finding.message, 1024);
        let Finding { path, message, outcome, reason, .. } = &finding;
        if *outcome == Outcome::Refused {
            self.refusals.record(DecisionKind::Metadata, path, message);
        }
        let (now, at) = (clock::now(), clock::wall());
        if self.with_journal(|journal| journal.record(&finding, now, at)) && self.may_log() {
            let verb = match outcome {
                Outcome::Warned => "warns",
                Outcome::WouldRefuse => "would refuse",
                Outcome::Refused => "refused",
            };
            let reason = reason.name();
            tracing::warn!(%client, path, reason, "the proxy {verb}: {message}");
        }
    }

    /// The policy says when a list is near its limit. A list is never a reason to refuse a create:
    /// its size is an estimate. So no reply waits while a custom policy is asked.
    pub(super) fn follow_list(
        &self,
        parent: &[u8],
        change: impl FnOnce(u64) -> u64,
        rules: &Rules,
        client: SocketAddr,
    ) {
        let (before, after) = self.child_lists.lock().update(parent, change);
        let (bytes, limit) = (size::children_reply(after), rules.assumed_max_reply());
        if size::children_reply(before).max(bytes) < limit / LIST_REVIEW_DIVISOR {
            return;
        }
        let size = ListSize { bytes, limit, client };
        if self.guard.is_builtin() {
            return self.review_list(parent, &size);
        }
        let mut queued = self.queued_lists.lock();
        if queued.len() < MAX_QUEUED_LISTS || queued.contains_key(parent) {
            queued.insert(parent.to_vec(), size);
            self.list_queued.notify_one();
        }
    }

    /// Asks a custom policy about the lists that [`Self::follow_list`] queues. It never returns.
    pub(super) async fn review_queued_lists(&self) {
        loop {
            let queued = std::mem::take(&mut *self.queued_lists.lock());
            for (parent, size) in queued {
                self.policy_queue.turn().await.run(|_| self.review_list(&parent, &size));
            }
            self.list_queued.notified().await;
        }
    }

    fn review_list(&self, parent: &[u8], &ListSize { bytes, limit, client }: &ListSize) {
        let path = String::from_utf8_lossy(parent);
        let mut question = Input {
            occasion: Occasion::Artifact,
            target: TARGET.to_owned(),
            name: format!("{}/*", path.trim_end_matches('/')),
            bytes,
            byte_limit: Some(Limit { value: limit, setting: MAX_REPLY.to_owned() }),
            ..Input::default()
        };
        let ms_to_limit = match self.guard.review(&mut question, clock::now()) {
            Verdict::Warn(warning) => warning.ms_to_limit,
            Verdict::Reject(_) | Verdict::Split(_) => None,
            Verdict::Allow => return self.resolve(parent, |about| about != Subject::Write),
        };
        let finding = Finding::child_list(path.into(), bytes, limit);
        self.report(finding.with_forecast(ms_to_limit), client);
    }
}

impl ClientWarning {
    fn new(advice: &'static str) -> Self {
        Self {
            advice,
            seen: Mutex::new(Occurrences { count: 0, last: None, log_rate: REPEAT_RATE }),
        }
    }

    pub(super) fn raise(&self, client: SocketAddr) {
        let now = clock::now();
        let mut seen = self.seen.lock();
        seen.count += 1;
        seen.last = Some(now);
        if seen.log_rate.allows(now) {
            drop(seen);
            tracing::warn!(%client, "{}", self.advice);
        }
    }

    pub(super) fn seen(&self) -> Occurrences {
        *self.seen.lock()
    }
}
