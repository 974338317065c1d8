//! Sleeps until a bucket opens, on any executor or on none.

use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use tokio::sync::Notify;
use weir_base::{clock, wait};

use super::gates::Moved;
use super::{BackoffGuard, Bucket};

/// The tasks and threads that wait for a gate. They hold no memory in the table, so they need no
/// cleaning up.
pub(super) struct Waiters {
    /// Buckets share these by hash, so a gate that shortens wakes few waiters of other buckets.
    of_buckets: [Notify; 64],
    hasher: RandomState,
    of_any: Notify,
}

impl Waiters {
    pub(super) fn new() -> Self {
        let of_buckets = std::array::from_fn(|_| Notify::new());
        Self { of_buckets, hasher: RandomState::new(), of_any: Notify::new() }
    }

    pub(super) fn notify(&self, bucket: &Bucket, moved: Moved) {
        if moved == Moved::Earlier {
            self.of(bucket).notify_waiters();
        }
        // A bucket that was open may now be the earliest of the gated ones.
        if moved != Moved::No {
            self.notify_senders();
        }
    }

    pub(super) fn notify_senders(&self) {
        self.of_any.notify_waiters();
    }

    fn of(&self, bucket: &Bucket) -> &Notify {
        let shard = self.hasher.hash_one(bucket) as usize % self.of_buckets.len();
        self.of_buckets.get(shard).unwrap_or(&self.of_any)
    }
}

impl BackoffGuard {
    /// Waits until the bucket may send. A gate that shortens or lengthens meanwhile is followed.
    pub async fn ready(&self, bucket: &Bucket) {
        if !self.remaining(bucket).is_zero() {
            self.wait(self.service.waiters.of(bucket), || Some(self.remaining(bucket))).await;
        }
    }

    /// [`Self::ready`] for a thread.
    pub fn ready_blocking(&self, bucket: &Bucket) {
        if !self.remaining(bucket).is_zero() {
            wait::block_on(self.ready(bucket));
        }
    }

    /// Ends when any bucket opens, counting from this call and not from the first poll.
    ///
    /// A sender calls it, sends what is ready, and then awaits it together with new data. While no
    /// bucket is gated, it does not end.
    pub fn opening(&self) -> impl Future<Output = ()> + Send + use<> {
        let (guard, since) = (self.clone(), clock::now());
        async move {
            let next = || guard.service.state.read().gates.next_wake_since(since, clock::now());
            guard.wait(&guard.service.waiters.of_any, next).await;
        }
    }

    async fn wait(&self, changes: &Notify, remaining: impl Fn() -> Option<Duration>) {
        loop {
            // Created before the check, so that no later change is missed.
            let changed = changes.notified();
            match remaining() {
                None => changed.await,
                Some(Duration::ZERO) => return,
                Some(wait) => tokio::select! {
                    () = changed => {}
                    () = wait::sleep(wait) => {}
                },
            }
        }
    }
}
