//! One memory budget for all connections.
//!
//! Each connection owns a little memory, enough for pings and ordinary requests, so those never
//! wait for the budget. All the rest comes from one of two shares:
//!
//! - A [`Loan`] is for what only makes a connection faster: larger buffers for requests and
//!   replies, and more unanswered requests. It is given at once or not at all.
//! - A [`Reservation`] is for a write that must be held whole. It is waited for, in order, and
//!   covers the whole write before more of it is read. So no holder needs more memory in order to
//!   finish, and half-read writes cannot deadlock.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use tokio::sync::{Semaphore, SemaphorePermit, watch};

use crate::status::MemoryStatus;

#[derive(Debug)]
pub(crate) struct MemoryBudget {
    limit: usize,
    free_for_loans: Arc<AtomicUsize>,
    free_for_writes: Semaphore,
    /// How many connections wait for a reservation.
    waiting: watch::Sender<u64>,
}

/// Borrowed bytes, which go back when it is dropped.
#[derive(Debug)]
pub(crate) struct Loan {
    free: Arc<AtomicUsize>,
    bytes: usize,
}

/// The bytes of one write, which go back when it is dropped.
pub(crate) struct Reservation<'a> {
    _permit: Option<SemaphorePermit<'a>>,
}

/// Counts one connection as waiting, until it is dropped.
struct Waiting<'a>(&'a watch::Sender<u64>);

impl MemoryBudget {
    pub(crate) fn new(limit: u64) -> Self {
        let limit = limit.min(Semaphore::MAX_PERMITS as u64);
        let for_writes = share_for_writes(limit);
        Self {
            limit: limit as usize,
            free_for_loans: Arc::new(AtomicUsize::new((limit - for_writes) as usize)),
            free_for_writes: Semaphore::new(for_writes as usize),
            waiting: watch::Sender::new(0),
        }
    }

    /// A loan of nothing, to be resized.
    pub(crate) fn loan(&self) -> Loan {
        Loan { free: Arc::clone(&self.free_for_loans), bytes: 0 }
    }

    /// A write that is larger than the share takes all of it, and so is held alone.
    pub(crate) async fn reserve(&self, bytes: usize) -> Reservation<'_> {
        let bytes = share_for_writes(self.limit as u64).min(bytes as u64);
        let bytes = u32::try_from(bytes).unwrap_or(u32::MAX);
        if let Ok(permit) = self.free_for_writes.try_acquire_many(bytes) {
            return Reservation { _permit: Some(permit) };
        }
        let _waiting = Waiting::new(&self.waiting);
        // It fails only on a closed semaphore, and this one is never closed.
        Reservation { _permit: self.free_for_writes.acquire_many(bytes).await.ok() }
    }

    /// Returns once some connection waits for a reservation.
    pub(crate) async fn contended(&self) {
        let _ = self.waiting.subscribe().wait_for(|&waiting| waiting > 0).await;
    }

    pub(crate) fn status(&self) -> MemoryStatus {
        let free = self.free_for_loans.load(Relaxed) + self.free_for_writes.available_permits();
        MemoryStatus {
            used_bytes: self.limit.saturating_sub(free) as u64,
            limit_bytes: self.limit as u64,
            waiting: *self.waiting.borrow(),
        }
    }
}

/// Three quarters of the budget.
pub(crate) fn share_for_writes(limit: u64) -> u64 {
    limit - limit / 4
}

impl Loan {
    pub(crate) fn bytes(&self) -> usize {
        self.bytes
    }

    /// Returns whether the loan now has this size. Shrinking always works.
    pub(crate) fn resize(&mut self, bytes: usize) -> bool {
        let exchange = |free: usize| (free + self.bytes).checked_sub(bytes);
        let resized =
            bytes == self.bytes || self.free.fetch_update(Relaxed, Relaxed, exchange).is_ok();
        if resized {
            self.bytes = bytes;
        }
        resized
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        self.resize(0);
    }
}

impl<'a> Waiting<'a> {
    fn new(count: &'a watch::Sender<u64>) -> Self {
        count.send_modify(|count| *count += 1);
        Self(count)
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.send_modify(|count| *count -= 1);
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use tokio::time::timeout;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn neither_share_can_starve_the_other_and_all_goes_back() {
        let budget = MemoryBudget::new(400);
        let (mut first, mut second) = (budget.loan(), budget.loan());
        assert!(first.resize(70) && !second.resize(31) && second.resize(30));
        let larger_than_the_share = budget.reserve(5000).await;
        assert_eq!(budget.status().used_bytes, 400);
        assert!(timeout(Duration::from_secs(1), budget.reserve(1)).await.is_err());
        assert!(first.resize(10) && second.resize(90));

        drop((first, second, larger_than_the_share));
        assert_eq!(budget.status(), MemoryStatus { used_bytes: 0, limit_bytes: 400, waiting: 0 });
    }
}
