//! For a sender that serves many buckets: a whole response at once, and a whole queue at once.

use std::collections::HashSet;
use std::time::Duration;

use weir_base::clock;

use super::delay::Feedback;
use super::gates::Moved;
use super::{BackoffGuard, Bucket, Failure, Table};

/// The tables whose metadata a response has shown to be stale. The buckets that said so stay gated
/// until this is dropped, so that no retry goes to the old leader.
///
/// One that is never dropped stops holding about ten seconds after their delays have run out.
///
/// ```
/// use weir::backoff::{Bucket, Failure, Table};
///
/// let host = weir::Host::builder().build()?;
/// let failed = (0..1000).map(|index| (Bucket::new(7, index), Failure::LEADER_LOST, 0));
///
/// let stale = host.backoff().on_response(failed);
/// assert_eq!(Vec::from_iter(stale.tables()), [&Table::Id(7)]);
/// // Invalidate the table here, once. Then let the retries go.
/// drop(stale);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
#[must_use = "invalidate these tables, then drop this to release the retries"]
pub struct StaleTables {
    guard: BackoffGuard,
    tables: HashSet<Table>,
    held: Vec<Bucket>,
}

/// What a sender can do about the buckets that have data queued, as of one instant.
///
/// ```
/// use weir::backoff::{Bucket, Table};
///
/// let max_throttle = "client.writer.kv-backpressure.max-throttle";
/// let host = weir::Host::builder().set(max_throttle, "1h").build()?;
/// let (open, gated) = (Bucket::new(7, 0), Bucket::new(8, 0));
/// host.backoff().on_pressure(&gated, 1.0);
///
/// let readiness = host.backoff().readiness([(open.clone(), true), (gated, false)]);
/// assert_eq!(readiness.ready, [open]);
/// assert!(readiness.leaderless.contains(&Table::Id(8)) && readiness.next_wake.is_some());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Readiness {
    /// The buckets that have a leader and may send, in the order given.
    pub ready: Vec<Bucket>,
    /// The tables to refresh. A gated bucket counts too, since a refresh sends no data.
    pub leaderless: HashSet<Table>,
    /// The time until the earliest of the gated buckets opens.
    pub next_wake: Option<Duration>,
}

impl BackoffGuard {
    /// Takes every failure of one response, each with its bucket and its attempt number, as
    /// [`Self::on_failure`] does. It costs one decision and one update for each.
    pub fn on_response(
        &self,
        failures: impl IntoIterator<Item = (Bucket, Failure, u32)>,
    ) -> StaleTables {
        let mut stale =
            StaleTables { guard: self.clone(), tables: HashSet::new(), held: Vec::new() };
        for (bucket, failure, attempt) in failures {
            if !failure.means_stale_metadata() {
                self.on_failure(&bucket, failure, attempt);
                continue;
            }
            stale.tables.insert(bucket.table().clone());
            if let Some(feedback) = Feedback::failure(failure, attempt) {
                self.close(&bucket, feedback, |gates| gates.hold(&bucket));
                stale.held.push(bucket);
            }
        }
        stale
    }

    /// Sorts the buckets that have data queued, each given with whether its leader is known.
    pub fn readiness(&self, queued: impl IntoIterator<Item = (Bucket, bool)>) -> Readiness {
        let (mut readiness, now) = (Readiness::default(), clock::now());
        for (bucket, has_leader) in queued {
            if !has_leader {
                readiness.leaderless.insert(bucket.table().clone());
            }
            let wait = self.service.state.read().gates.remaining(&bucket, || now);
            if !wait.is_zero() {
                readiness.next_wake = Some(readiness.next_wake.map_or(wait, |next| next.min(wait)));
            } else if has_leader {
                readiness.ready.push(bucket);
            }
        }
        readiness
    }
}

impl StaleTables {
    /// Each table once, however many of its buckets failed.
    pub fn tables(&self) -> &HashSet<Table> {
        &self.tables
    }
}

impl Drop for StaleTables {
    fn drop(&mut self) {
        let service = &self.guard.service;
        for bucket in &self.held {
            service.state.write().gates.release(bucket, clock::now());
            service.waiters.notify(bucket, Moved::Earlier);
        }
    }
}
