//! The `metadata` decision. [`api`] is what an embedder sees of it.

pub mod api;
mod commit;
mod enforce;
mod history;
pub mod keys;
mod limits;
pub mod metrics;
pub mod sizes;
pub mod status;
#[cfg(test)]
mod tests;
mod verdict;
mod znode;

use std::fmt;
use std::sync::Arc;
use std::time::Instant;

use weir_base::clock;
use weir_base::settings::{Settings, SettingsWatch};
use weir_base::status_builder::StatusBuilder;
use weir_engine::call::CallContext;
use weir_engine::decision::metadata::{Input, Metadata};
use weir_engine::decision::{DecisionKind, metadata as decision};
use weir_engine::policy::Policy;
use weir_engine::refusals::Refusals;

pub use self::commit::{Commit, CommitError, Item};
use self::history::History;
pub use self::limits::limit;
use self::status::{CommitCounts, CommitsStatus, LimitSource};
pub use self::verdict::{Verdict, Warning};
use crate::HostRef;

/// Checks commits. Get one from `Host::metadata`. Clones are cheap, share one history, and keep the
/// host running.
///
/// ```
/// use weir::metadata::{Commit, Item, Verdict};
///
/// # let dir = tempfile::tempdir()?;
/// # let builder = weir::Host::builder().data_dir(dir.path());
/// let host = builder.set("weir.metadata.catalog.max-bytes", "1mb").build()?;
/// let guard = host.metadata();
/// assert_eq!(guard.check(&Commit::atomic("catalog", [Item::new(1, 4096)]))?, Verdict::Allow);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct MetadataGuard {
    service: Arc<MetadataService>,
    _host: HostRef,
}

/// Asks the policy about sizes, for the guards of one host, its proxy and its Flink watcher.
pub struct MetadataService {
    policy: Policy<Metadata>,
    settings: SettingsWatch,
    refusals: Refusals,
    history: History,
    counts: CommitCounts,
}

impl MetadataGuard {
    /// Says whether, and how, a commit may be applied. It does no I/O, and its time depends on the
    /// number of runs and batches, not on the number of items.
    ///
    /// # Errors
    ///
    /// If the target has no limits, or the commit is too large for Weir to describe.
    pub fn check(&self, commit: &Commit) -> Result<Verdict, CommitError> {
        let (input, source) = limits::policy_input(&self.service.settings(), commit)?;
        Ok(self.service.decide(input, source))
    }

    /// Says whether the znode at `path`, below Fluss's root, may be set to `data_bytes`.
    ///
    /// # Errors
    ///
    /// If the path has more than 1,024 bytes.
    pub fn check_znode(&self, path: &str, data_bytes: u64) -> Result<Verdict, CommitError> {
        commit::check_name(path)?;
        let input = znode::policy_input(&self.service.settings(), path, data_bytes);
        Ok(self.service.decide(input, LimitSource::Caller))
    }
}

impl MetadataService {
    /// Starts with an empty history.
    pub fn new(policy: Policy<Metadata>, settings: SettingsWatch, refusals: Refusals) -> Arc<Self> {
        let history = History::new(clock::now());
        Arc::new(Self { policy, settings, refusals, history, counts: CommitCounts::default() })
    }

    /// A handle for an embedder.
    pub fn guard(self: &Arc<Self>, host: HostRef) -> MetadataGuard {
        MetadataGuard { service: Arc::clone(self), _host: host }
    }

    /// Asks about what a caller is about to write, and reports the verdict.
    fn decide(&self, mut input: Input, source: LimitSource) -> Verdict {
        let now = clock::now();
        let verdict = self.review(&mut input, now);
        if let decision::Verdict::Reject(message) = &verdict {
            self.refusals.record(DecisionKind::Metadata, &input.target, message);
        }
        let is_worse = self.counts.record(&input, source, &verdict, now);
        if let Some(message) = verdict.message().filter(|_| is_worse) {
            tracing::warn!(verdict = verdict.name(), "{message}");
        }
        Verdict::of(verdict)
    }

    /// Adds the time and what is known of the name's earlier sizes, asks the policy, and enforces
    /// the hard limits. Only a commit can come back split. It reports nothing: the caller decides
    /// whether to enforce a rejection.
    pub fn review(&self, input: &mut Input, now: Instant) -> decision::Verdict {
        let tracked = self.history.recall(input, now);
        let verdict = self.ask(input, &[]);
        if let Some(tracked) = tracked
            && !matches!(verdict, decision::Verdict::Reject(_))
        {
            self.history.remember(tracked);
        }
        verdict
    }

    /// Like [`Self::review`], for a caller that keeps the history itself, and has facts about the input.
    pub fn ask(&self, input: &mut Input, facts: &[(&'static str, f64)]) -> decision::Verdict {
        input.unix_ms = clock::unix_ms();
        let answer = self.policy.decide_in(input, &mut CallContext::with_facts(facts));
        enforce::enforce(input, answer.ok())
    }

    /// Whether the built-in policy serves, whose calls are known to be short.
    pub fn is_builtin(&self) -> bool {
        self.policy.is_builtin()
    }

    /// The `commits` section of status.
    pub fn status(&self, now: Instant, builder: &mut StatusBuilder) -> CommitsStatus {
        self.counts.status(&self.settings(), now, builder)
    }

    fn settings(&self) -> Arc<Settings> {
        Arc::clone(&self.settings.borrow())
    }
}

impl fmt::Debug for MetadataGuard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MetadataGuard").finish_non_exhaustive()
    }
}
