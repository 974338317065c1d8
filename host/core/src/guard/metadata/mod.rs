//! Keeps commits under their target's hard limits on records and bytes.
//!
//! A commit that fits passes. One that does not is split into batches if it may be, and is refused
//! whole if it is atomic. A policy decides, but nothing over a hard limit passes.
//!
//! ```
//! use weir::metadata::{Commit, Item, Verdict};
//!
//! # let dir = tempfile::tempdir()?;
//! let host = weir::Host::builder().data_dir(dir.path()).build()?;
//! let upload = Commit::splittable("kraft", [Item::new(2, 90).times(19_266)]);
//! let Verdict::Split(batches) = host.metadata().check(&upload)? else { panic!("it cannot fit") };
//! assert_eq!(batches, [5000, 5000, 5000, 4266]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod commit;
mod enforce;
mod history;
pub(crate) mod server_limits;
pub(crate) mod sizes;
pub(crate) mod status;
#[cfg(test)]
mod tests;
mod verdict;
#[cfg(feature = "zookeeper")]
mod znode;

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;
use std::time::Instant;

pub use self::commit::{Commit, CommitError, Item};
use self::history::History;
use self::server_limits::ServerLimits;
use self::status::{CommitsStatus, LimitSource, Tally};
pub use self::verdict::{Verdict, Warning};
use super::Tether;
use crate::clock;
use crate::decision::DecisionKind;
use crate::decision::metadata::{self as decision, Input, Limit, Metadata};
use crate::outlook::{Outlook, Refusals};
use crate::policy::Policy;
use crate::settings::keys::metadata::{MAX_BYTES, MAX_RECORDS};
use crate::settings::{Key, Settings, SettingsWatch};

/// Checks commits. Get one from [`Host::metadata`](crate::Host::metadata). Clones are cheap, share
/// one history, and keep the host running.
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
    shared: Arc<Shared>,
    _host: Tether,
}

struct Shared {
    policy: Policy<Metadata>,
    settings: SettingsWatch,
    refusals: Refusals,
    history: History,
    tally: Tally,
}

impl MetadataGuard {
    pub(crate) fn new(
        policy: Policy<Metadata>,
        settings: SettingsWatch,
        refusals: Refusals,
    ) -> Self {
        let (history, tally) = (History::new(clock::now()), Tally::default());
        Self {
            shared: Arc::new(Shared { policy, settings, refusals, history, tally }),
            _host: Tether::default(),
        }
    }

    pub(crate) fn tethered(&self, host: Tether) -> Self {
        Self { shared: Arc::clone(&self.shared), _host: host }
    }

    /// Says whether, and how, a commit may be applied. It does no I/O, and its time goes by the
    /// runs of items and the batches, whatever their counts.
    ///
    /// # Errors
    ///
    /// If the target has no limits, or the commit is past what Weir can describe.
    pub fn check(&self, commit: &Commit) -> Result<Verdict, CommitError> {
        self.check_within(commit, ServerLimits::default())
    }

    /// Asks about what a caller is about to write, and reports the verdict.
    fn decide(&self, mut input: Input, source: LimitSource) -> Verdict {
        let now = clock::now();
        let verdict = self.review(&mut input, now);
        if let decision::Verdict::Reject(message) = &verdict {
            self.shared.refusals.record(DecisionKind::Metadata, &input.target, message);
        }
        let is_news = self.shared.tally.record(&input, source, &verdict, now);
        if let Some(message) = verdict.message().filter(|_| is_news) {
            tracing::warn!(verdict = verdict.name(), "{message}");
        }
        Verdict::of(verdict)
    }

    /// Adds the time and what is known of the name's earlier sizes, asks the policy, and enforces
    /// the hard limits. Only a commit can come back split. It reports nothing: whether a rejection
    /// becomes a refusal is the caller's business.
    pub(crate) fn review(&self, input: &mut Input, now: Instant) -> decision::Verdict {
        let tracked = self.shared.history.recall(input, now);
        let verdict = self.ask(input);
        if let Some(tracked) = tracked.filter(|_| !matches!(verdict, decision::Verdict::Reject(_)))
        {
            self.shared.history.remember(tracked);
        }
        verdict
    }

    /// Like [`Self::review`], for a caller that keeps the history itself.
    pub(crate) fn ask(&self, input: &mut Input) -> decision::Verdict {
        input.unix_ms = clock::unix_ms();
        enforce::enforce(input, self.shared.policy.decide(input).ok())
    }

    pub(crate) fn status(&self, now: Instant, outlook: &mut Outlook) -> CommitsStatus {
        let settings = self.settings();
        let targets: BTreeSet<_> =
            [&MAX_RECORDS, &MAX_BYTES].iter().flat_map(|key| settings.members(key)).collect();
        let limits = targets.into_iter().map(|target| {
            let max = |key| settings.get_for(key, &target);
            let limits = (max(&MAX_RECORDS), max(&MAX_BYTES));
            (target, limits)
        });
        self.shared.tally.status(limits, now, outlook)
    }

    fn settings(&self) -> Arc<Settings> {
        Arc::clone(&self.shared.settings.borrow())
    }
}

impl fmt::Debug for MetadataGuard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MetadataGuard").finish_non_exhaustive()
    }
}

/// A target's hard limit, if it has one.
pub(crate) fn limit(settings: &Settings, key: &Key<Option<u64>>, target: &str) -> Option<Limit> {
    settings.get_for(key, target).map(|value| Limit { value, setting: key.name_for(target) })
}
