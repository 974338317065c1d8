//! The `backoff` decision. [`api`] is what an embedder sees of it.

pub mod api;
mod bucket;
mod delay;
mod failure;
mod fluss_errors;
mod gates;
pub mod keys;
pub mod metrics;
mod sender;
pub mod status;
#[cfg(test)]
mod tests;
mod wait;

use std::sync::atomic::Ordering;
use std::sync::{Arc, Weak};
use std::time::Duration;
use std::{fmt, thread};

use parking_lot::{RwLock, RwLockWriteGuard};
use weir_base::status_builder::StatusBuilder;
use weir_base::{clock, supervisor};
use weir_engine::decision::backoff::Backoff;
use weir_engine::policy::Policy;

pub use self::bucket::{Bucket, BucketNameError, Table};
use self::delay::{Delays, Feedback};
pub use self::failure::Failure;
use self::gates::Gates;
use self::keys::MAX_BUCKETS;
pub use self::sender::{Readiness, StaleTables};
use self::status::{BackoffStatus, Tallies};
use self::wait::Waiters;
use crate::{HostRef, alerts};

/// Knows how long each bucket's writer must wait. Get one from `Host::backoff`. Clones are cheap,
/// share their gates, and keep the host running.
///
/// A bucket has three gates, and waits for the longest:
///
/// | Gate | Closed by | A later signal |
/// |---|---|---|
/// | Pressure | a pressure signal, or error 72 | replaces the wait, and may shorten it |
/// | Disk | error 70 | can only lengthen it |
/// | Retry | any other retriable error | can only lengthen it |
///
/// Waits run on the monotonic clock, round up to a millisecond, and continue across a change of
/// policy.
///
/// ```
/// use std::time::Duration;
/// use weir::backoff::Bucket;
///
/// let host = weir::Host::builder().build()?;
/// let (backoff, bucket) = (host.backoff(), Bucket::new(7, 0));
///
/// assert_eq!(backoff.on_pressure(&bucket, 0.5), Duration::from_millis(750));
/// backoff.on_pressure(&bucket, 0.0);
/// assert_eq!(backoff.remaining(&bucket), Duration::ZERO);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct BackoffGuard {
    service: Arc<BackoffService>,
    _host: HostRef,
}

/// The gates that all the guards of one host share.
pub struct BackoffService {
    state: RwLock<State>,
    waiters: Waiters,
    delays: Arc<Delays>,
    /// When the table was made, on the coarse clock.
    coarse_epoch: u64,
}

struct State {
    gates: Gates,
    tallies: Tallies,
    has_sweeper: bool,
}

impl BackoffGuard {
    /// Closes the failure's gate, and returns the bucket's whole remaining wait.
    ///
    /// `attempt` is how often this write has been retried: 0 after its first failure. A final error
    /// closes nothing. For a response that fails many buckets, see [`Self::on_response`].
    pub fn on_failure(&self, bucket: &Bucket, failure: Failure, attempt: u32) -> Duration {
        match Feedback::failure(failure, attempt) {
            Some(feedback) => self.close(bucket, feedback, |_| {}),
            None => self.remaining(bucket),
        }
    }

    /// Takes a server's pressure, from 0 to 1, and returns the bucket's whole remaining wait.
    ///
    /// Less than 0 and NaN count as 0, which opens the pressure gate. More than 1 counts as 1.
    pub fn on_pressure(&self, bucket: &Bucket, pressure: f32) -> Duration {
        self.close(bucket, Feedback::pressure(pressure), |_| {})
    }

    /// Whether the bucket must still wait. Cheaper than [`Self::remaining`].
    pub fn is_gated(&self, bucket: &Bucket) -> bool {
        let coarse_age = clock::coarse_nanos().saturating_sub(self.service.coarse_epoch);
        self.service.state.read().gates.is_gated(bucket, coarse_age, clock::now)
    }

    /// How long the bucket must still wait. Zero means that it may send.
    pub fn remaining(&self, bucket: &Bucket) -> Duration {
        self.service.state.read().gates.remaining(bucket, clock::now)
    }

    /// The time until the earliest gated bucket opens, or `None` if none is gated.
    ///
    /// Ask this before asking about a bucket, not after: one that opens between the two calls
    /// would be slept through. [`Self::readiness`] answers both for the same instant.
    pub fn next_wake(&self) -> Option<Duration> {
        self.service.state.read().gates.next_wake(clock::now())
    }

    /// The policy is asked outside the lock. `also` runs inside it, once the gate is closed.
    fn close(
        &self,
        bucket: &Bucket,
        feedback: Feedback,
        also: impl FnOnce(&mut Gates),
    ) -> Duration {
        let previous_ms = self.service.state.read().gates.previous_delay_ms(bucket, feedback.cause);
        let delay_ms = self.service.delays.ask(bucket, feedback, previous_ms);

        let mut state = self.service.state.write();
        state.tallies.add(feedback.cause, delay_ms);
        // Read under the lock: a sender that saw the bucket gated must find it opened since.
        let closed = state.gates.close(bucket, feedback.cause, delay_ms, clock::now());
        also(&mut state.gates);
        let needs_sweeper =
            state.gates.len() > 0 && !std::mem::replace(&mut state.has_sweeper, true);
        drop(state);

        if needs_sweeper {
            self.start_sweeper();
        }
        self.service.waiters.notify(bucket, closed.moved);
        closed.remaining
    }

    #[cold]
    fn start_sweeper(&self) {
        let service = Arc::downgrade(&self.service);
        if supervisor::spawn("weir-backoff", move || sweep(&service)).is_err() {
            // The table stays bounded meanwhile, and the next signal tries again.
            self.service.state.write().has_sweeper = false;
        }
    }
}

impl BackoffService {
    /// Starts with no bucket waiting.
    pub fn new(policy: Policy<Backoff>) -> Arc<Self> {
        let limit = usize::try_from(policy.settings().get(&MAX_BUCKETS)).unwrap_or(usize::MAX);
        let coarse_epoch = clock::coarse_nanos();
        let gates = Gates::new(clock::now(), limit);
        let state = RwLock::new(State { gates, tallies: Tallies::default(), has_sweeper: false });
        Arc::new(Self { state, waiters: Waiters::new(), delays: Delays::new(policy), coarse_epoch })
    }

    /// A handle for an embedder.
    pub fn guard(self: &Arc<Self>, host: HostRef) -> BackoffGuard {
        BackoffGuard { service: Arc::clone(self), _host: host }
    }

    /// The `backoff` section of status.
    pub fn status(&self, builder: &mut StatusBuilder) -> BackoffStatus {
        let (state, now) = (self.state.read(), clock::now());
        let status = BackoffStatus {
            gated_buckets: state.gates.gated(now),
            tracked_buckets: state.gates.len(),
            max_buckets: state.gates.limit,
            next_wake_ms: state.gates.next_wake(now).map(clock::millis),
            longest_wait_ms: clock::millis(state.gates.longest_wait(now)),
            evicted_buckets: state.gates.evicted,
            unanswered: self.delays.unanswered.load(Ordering::Relaxed),
            delays: state.tallies,
        };
        if status.gated_buckets >= status.max_buckets {
            let message = format!(
                "{} buckets are waiting, so each new one ends another's wait early: raise `{}`",
                status.gated_buckets,
                MAX_BUCKETS.name(),
            );
            builder.raise(alerts::BACKOFF_FULL, [message]);
        }
        status
    }
}

/// Drains the table of buckets that have opened, and ends once it is empty or gone.
fn sweep(service: &Weak<BackoffService>) {
    loop {
        thread::sleep(SWEEP_INTERVAL);
        let Some(service) = service.upgrade() else { return };
        let mut state = service.state.write();
        let was_held = state.gates.has_holds();
        while state.gates.sweep(SWEEP_BATCH, clock::now()) {
            RwLockWriteGuard::bump(&mut state);
        }
        if was_held {
            // A bucket that was still held has opened by being forgotten.
            service.waiters.notify_senders();
        }
        if state.gates.len() == 0 {
            state.has_sweeper = false;
            return;
        }
    }
}

const SWEEP_INTERVAL: Duration = Duration::from_secs(1);
/// Small enough that writers do not notice the lock.
const SWEEP_BATCH: usize = 256;

impl fmt::Debug for BackoffGuard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BackoffGuard").finish_non_exhaustive()
    }
}
