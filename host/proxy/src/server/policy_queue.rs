//! Keeps a custom policy from delaying pings.
//!
//! The built-in policy takes about a microsecond, and is called in place. Any other may take
//! milliseconds without being at fault. So connections take short turns at it, in order, on a
//! thread that has first handed the runtime's other tasks to another thread. That protects every
//! other connection. A ping behind a connection's own writes is protected by [`PolicyDelay`]:
//! writes that cannot have a turn in time are judged by the hard limits alone.

use std::time::{Duration, Instant};

use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::task::block_in_place;
use weir_base::clock;

/// How long the policy may delay a connection. It leaves half a second for the call under way.
const MAX_DELAY: Duration = Duration::from_millis(500);

/// No call starts later than this into a turn. A fast policy judges a whole buffer in that time.
const TURN: Duration = Duration::from_millis(2);

pub(super) struct PolicyQueue(Semaphore);

/// The right to call the policy.
pub(super) struct Turn<'a> {
    _permit: Option<SemaphorePermit<'a>>,
}

/// How far the policy has put one connection behind its client.
///
/// Time spent on anything else is subtracted. Otherwise a client that never pauses would use up
/// the allowance in the end, however fast the policy is.
#[derive(Debug, Default)]
pub(super) struct PolicyDelay(Option<(Duration, Instant)>);

impl PolicyQueue {
    /// `threads` is how many turns may run at once.
    pub(super) fn new(threads: usize) -> Self {
        Self(Semaphore::new(threads.max(1)))
    }

    pub(super) async fn turn(&self) -> Turn<'_> {
        // It fails only on a closed semaphore, and this one is never closed.
        Turn { _permit: self.0.acquire().await.ok() }
    }
}

impl Turn<'_> {
    /// Gives `work` the time at which the turn ends. Needs a runtime with several threads.
    pub(super) fn run<T>(self, work: impl FnOnce(Instant) -> T) -> T {
        block_in_place(|| work(clock::now() + TURN))
    }
}

impl PolicyDelay {
    /// How much longer the connection may wait, if at all.
    pub(super) fn allowance(&self, now: Instant) -> Option<Duration> {
        MAX_DELAY.checked_sub(self.at(now)).filter(|left| !left.is_zero())
    }

    /// The connection waited for the policy, or called it, from `start` to `end`.
    pub(super) fn add(&mut self, start: Instant, end: Instant) {
        let delay = self.at(start) + end.duration_since(start);
        // After a pause of the whole process, the policy must not be skipped for as long again.
        self.0 = Some((delay.min(MAX_DELAY * 2), end));
    }

    /// All that the client has sent is dealt with, so no ping is waiting.
    pub(super) fn clear(&mut self) {
        self.0 = None;
    }

    fn at(&self, now: Instant) -> Duration {
        self.0.map_or(Duration::ZERO, |(delay, at)| delay.saturating_sub(now.duration_since(at)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many of 1,000 writes in a row the policy is asked about, and how long all of them take.
    fn pipeline(call: Duration, other_work: Duration) -> (usize, Duration) {
        let (mut delay, start) = (PolicyDelay::default(), clock::now());
        let (mut asked, mut now) = (0, start);
        for _ in 0..1000 {
            if delay.allowance(now).is_some() {
                delay.add(now, now + call);
                now += call;
                asked += 1;
            }
            now += other_work;
        }
        (asked, now - start)
    }

    #[test]
    fn a_slow_policy_delays_a_pipeline_by_half_a_second() {
        let (asked, took) = pipeline(Duration::from_millis(15), Duration::from_micros(1));
        assert_eq!((asked, took.as_millis()), (34, 511));
    }

    #[test]
    fn a_policy_that_is_not_the_bottleneck_is_never_skipped() {
        assert_eq!(pipeline(Duration::from_millis(15), Duration::from_millis(15)).0, 1000);
    }
}
