//! What all connections share: the guard, the counts, and the findings and warnings.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use weir_base::log_rate::{LogLine, LogRateLimiter};
use weir_base::{clock, text};
use weir_engine::decision::DecisionKind;
use weir_engine::decision::metadata::{Input, Limit, Occasion, Part, Verdict, Warning};
use weir_engine::refusals::Refusals;
use weir_guards::metadata::MetadataService;
use weir_zookeeper::size;

use super::children::ChildLists;
use super::journal::{Journal, REPEAT_RATE};
use crate::finding::{self, Finding, Outcome, Subject};
use crate::relay::{self, Event, Question, RelayObserver};
use crate::rules::{MAX_REPLY, Rules, TARGET};

/// The policy is asked about a child list from this fraction of the limit on. Asking about every
/// list would double the cost of each create.
const LIST_REVIEW_DIVISOR: u64 = 16;

const TRACKER_ADVICE: &str = "a client read `/zookeeper/config`, as Curator's ensemble \
    tracker does before it bypasses the proxy and connects to the members directly: set \
    `zookeeper.client.ensemble-tracker: false` in Fluss, or `ensembleTracker(false)` in Curator";

const TLS_ADVICE: &str = "a client speaks TLS to the proxy, so its writes pass \
    unguarded: have it connect in plain text, and set `weir.zookeeper.tls.ca-file` for TLS between \
    the proxy and ZooKeeper";

const OLD_SERVER_ADVICE: &str = "a member is older than 3.6 and cannot list a \
    session's ephemeral znodes, so the proxy cannot limit them: set \
    `weir.proxy.max-ephemeral-bytes: 0`";

pub(super) struct Monitor {
    guard: Arc<MetadataService>,
    refusals: Refusals,
    journal: Mutex<Journal>,
    /// Spares every ordinary write the journal's lock while no finding is current.
    any_current: AtomicBool,
    child_lists: Mutex<ChildLists>,
    log_rate: Mutex<LogRateLimiter>,
    pub(super) allowed: AtomicU64,
    pub(super) exempt: AtomicU64,
    pub(super) config_reads: ClientWarning,
    pub(super) tls_clients: ClientWarning,
    pub(super) old_server: ClientWarning,
}

/// A repeated client behaviour that an operator should fix.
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

/// One connection's view of the monitor.
pub(super) struct ConnectionObserver<'a> {
    monitor: &'a Monitor,
    client: SocketAddr,
    /// Kept from one write to the next, so that a question allocates nothing.
    input: Mutex<Input>,
}

impl Monitor {
    pub(super) fn new(guard: Arc<MetadataService>, refusals: Refusals) -> Self {
        Self {
            guard,
            refusals,
            journal: Mutex::default(),
            any_current: AtomicBool::default(),
            child_lists: Mutex::default(),
            log_rate: Mutex::new(LogRateLimiter::new(50, Duration::from_secs(10))),
            allowed: AtomicU64::default(),
            exempt: AtomicU64::default(),
            config_reads: ClientWarning::new(TRACKER_ADVICE),
            tls_clients: ClientWarning::new(TLS_ADVICE),
            old_server: ClientWarning::new(OLD_SERVER_ADVICE),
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

    fn resolve(&self, path: &[u8], is_resolved: impl Fn(Subject) -> bool) {
        if self.any_current.load(Relaxed) {
            let path = finding::shown(path);
            self.with_journal(|journal| {
                journal.resolve(&path, |reason| is_resolved(reason.subject()))
            });
        }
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

impl RelayObserver for ConnectionObserver<'_> {
    fn ask(&self, question: Question<'_>, now: Instant) -> relay::Verdict {
        let part = |op: relay::write::MultiOp| Part {
            name: op.path,
            kind: op.kind.name().to_owned(),
            bytes: op.bytes,
            records: 1,
            ..Part::default()
        };
        let input = &mut *self.input.lock();
        (*question.path).clone_into(&mut input.name);
        (input.bytes, input.records) = (question.bytes, question.ops);
        input.parts = question.parts.into_iter().map(part).collect();
        let limit = input.byte_limit.get_or_insert_default();
        limit.value = question.limit;
        question.setting.clone_into(&mut limit.setting);
        match self.monitor.guard.review(input, now) {
            Verdict::Reject(message) => relay::Verdict::Reject(message),
            Verdict::Warn(Warning { message, ms_to_limit }) => {
                relay::Verdict::Warn { message, ms_to_limit }
            }
            // The guard has turned any split of a write into a rejection.
            Verdict::Allow | Verdict::Split(_) => relay::Verdict::Allow,
        }
    }

    fn lists_ephemerals(&self) -> bool {
        self.monitor.old_server.seen().count == 0
    }

    fn on_event(&self, event: Event<'_>, rules: &Rules) {
        let monitor = self.monitor;
        match event {
            Event::Allowed(path) => {
                monitor.allowed.fetch_add(1, Relaxed);
                monitor.resolve(path, |subject| subject != Subject::ChildList);
            }
            Event::Exempt => {
                monitor.exempt.fetch_add(1, Relaxed);
            }
            Event::Deleting(path) => {
                monitor.resolve(path, |subject| subject != Subject::ChildList);
            }
            Event::Read(path) => monitor.resolve(path, |subject| subject == Subject::Read),
            Event::Found(finding) => self.report(finding),
            Event::ChildrenChanged { parent, bytes } => {
                self.follow_list(parent, |names| names.saturating_add_signed(bytes), rules);
            }
            Event::ChildrenListed { parent, bytes } => self.follow_list(parent, |_| bytes, rules),
            Event::ConfigRead => monitor.config_reads.raise(self.client),
            Event::EphemeralsUnlisted => monitor.old_server.raise(self.client),
        }
    }
}

impl<'a> ConnectionObserver<'a> {
    pub(super) fn new(monitor: &'a Monitor, client: SocketAddr) -> Self {
        let target = TARGET.to_owned();
        let input =
            Input { occasion: Occasion::ZnodeWrite, target, atomic: true, ..Input::default() };
        Self { monitor, client, input: Mutex::new(input) }
    }

    fn report(&self, mut finding: Finding) {
        let monitor = self.monitor;
        finding.message = text::printable(&finding.message, 1024);
        let Finding { path, message, outcome, reason, .. } = &finding;
        if *outcome == Outcome::Refused {
            monitor.refusals.record(DecisionKind::Metadata, path, message);
        }
        let (now, at) = (clock::now(), clock::wall());
        if monitor.with_journal(|journal| journal.record(&finding, now, at)) && monitor.may_log() {
            let verb = match outcome {
                Outcome::Warned => "warns",
                Outcome::WouldRefuse => "would refuse",
                Outcome::Refused => "refused",
            };
            let (client, reason) = (self.client, reason.name());
            tracing::warn!(%client, path, reason, "the proxy {verb}: {message}");
        }
    }

    /// The policy says when a list is near its limit. A list is never a reason to refuse a create:
    /// its size is an estimate.
    fn follow_list(&self, parent: &[u8], change: impl FnOnce(u64) -> u64, rules: &Rules) {
        let (before, after) = self.monitor.child_lists.lock().update(parent, change);
        let (bytes, limit) = (size::children_reply(after), rules.assumed_max_reply());
        if size::children_reply(before).max(bytes) < limit / LIST_REVIEW_DIVISOR {
            return;
        }
        let path = String::from_utf8_lossy(parent);
        let mut question = Input {
            occasion: Occasion::Artifact,
            target: TARGET.to_owned(),
            name: format!("{}/*", path.trim_end_matches('/')),
            bytes,
            byte_limit: Some(Limit { value: limit, setting: MAX_REPLY.to_owned() }),
            ..Input::default()
        };
        let ms_to_limit = match self.monitor.guard.review(&mut question, clock::now()) {
            Verdict::Warn(warning) => warning.ms_to_limit,
            Verdict::Reject(_) | Verdict::Split(_) => None,
            Verdict::Allow => return self.monitor.resolve(parent, |about| about != Subject::Write),
        };
        self.report(Finding::child_list(path.into(), bytes, limit).with_forecast(ms_to_limit));
    }
}
