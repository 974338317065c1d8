//! Where one class's verdict is published.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use crossbeam_utils::CachePadded;
use parking_lot::{Condvar, Mutex};
use tokio::sync::Notify;

use super::limiter::Limiter;
use super::verdict::Verdict;

pub(super) struct VerdictCell {
    /// [`ALLOW`], [`REJECT`] or a rate between them, perhaps with [`UNASKED`]. It has a cache line
    /// to itself, which checks only read.
    word: CachePadded<AtomicU64>,
    /// What an embedder has written. It is apart from the verdict, so that checks do not miss.
    counted: CachePadded<AtomicU64>,
    refused_writes: AtomicU64,
    refused_bytes: AtomicU64,
    pub(super) class: Box<str>,
    pub(super) limiter: Limiter,
    /// The message of the latest rejection. It is never cleared, so a caller that has just seen a
    /// rejection can always read it.
    message: Mutex<Arc<str>>,
    wake_threads: Condvar,
    wake_tasks: Notify,
}

const ALLOW: u64 = 0;
const REJECT: u64 = UNASKED - 1;
/// Set at each sample and cleared by the first check after it. That is how the host knows that a
/// server is asking, with no store on the common path.
const UNASKED: u64 = 1 << 63;

impl VerdictCell {
    pub(super) fn new(class: &str) -> Self {
        Self {
            word: CachePadded::new(AtomicU64::new(ALLOW | UNASKED)),
            counted: CachePadded::default(),
            refused_writes: AtomicU64::new(0),
            refused_bytes: AtomicU64::new(0),
            class: class.into(),
            limiter: Limiter::default(),
            message: Mutex::default(),
            wake_threads: Condvar::new(),
            wake_tasks: Notify::new(),
        }
    }

    #[inline]
    pub(super) fn check(&self) -> Verdict {
        match self.word.load(Ordering::Acquire) {
            ALLOW => Verdict::Allow,
            word @ ..UNASKED => decode(word),
            _ => self.check_first(),
        }
    }

    #[cold]
    fn check_first(&self) -> Verdict {
        decode(self.word.fetch_and(!UNASKED, Ordering::Acquire))
    }

    /// The verdict, without counting as a server that asks.
    pub(super) fn peek(&self) -> Verdict {
        decode(self.word.load(Ordering::Acquire))
    }

    #[inline]
    pub(super) fn count(&self, bytes: u64) {
        self.counted.fetch_add(bytes, Ordering::Relaxed);
    }

    pub(super) fn counted_bytes(&self) -> u64 {
        self.counted.load(Ordering::Relaxed)
    }

    /// Counts a refused write, and gives the reason.
    pub(super) fn refuse(&self, bytes: u64) -> Arc<str> {
        self.refused_writes.fetch_add(1, Ordering::Relaxed);
        self.refused_bytes.fetch_add(bytes, Ordering::Relaxed);
        self.message()
    }

    /// How many writes were refused, and their bytes.
    pub(super) fn refused(&self) -> (u64, u64) {
        (self.refused_writes.load(Ordering::Relaxed), self.refused_bytes.load(Ordering::Relaxed))
    }

    pub(super) fn was_asked(&self) -> bool {
        self.word.load(Ordering::Relaxed) & UNASKED == 0
    }

    pub(super) fn message(&self) -> Arc<str> {
        Arc::clone(&self.message.lock())
    }

    /// Sets the verdict, and says whether anyone has checked it since it was last set.
    pub(super) fn publish(&self, verdict: Verdict, message: Option<&str>, now: Instant) -> bool {
        let (word, rate) = match verdict {
            Verdict::Allow => (ALLOW, None),
            Verdict::Throttle { bytes_per_second } => {
                (bytes_per_second.clamp(1, REJECT - 1), Some(bytes_per_second))
            }
            Verdict::Reject => (REJECT, None),
        };
        self.limiter.set_rate(rate, now);
        // The swap is under the lock, so that a thread cannot check and then sleep through it.
        let mut kept = self.message.lock();
        if let Some(message) = message.filter(|message| *message != &**kept) {
            *kept = message.into();
        }
        let before = self.word.swap(word | UNASKED, Ordering::AcqRel);
        drop(kept);
        if before & !UNASKED != word {
            self.wake_threads.notify_all();
            self.wake_tasks.notify_waiters();
        }
        before & UNASKED == 0
    }

    pub(super) async fn changed(&self, from: Verdict) -> Verdict {
        loop {
            let woken = self.wake_tasks.notified();
            match self.check() {
                verdict if verdict == from => woken.await,
                verdict => return verdict,
            }
        }
    }

    pub(super) fn changed_blocking(&self, from: Verdict, timeout: Duration) -> Verdict {
        let mut lock = self.message.lock();
        self.wake_threads.wait_while_for(&mut lock, |_| self.check() == from, timeout);
        self.check()
    }
}

#[inline]
fn decode(word: u64) -> Verdict {
    match word & !UNASKED {
        ALLOW => Verdict::Allow,
        REJECT => Verdict::Reject,
        bytes_per_second => Verdict::Throttle { bytes_per_second },
    }
}
