//! How one route is doing.

use std::sync::atomic::AtomicU64;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::status::DropCounts;

/// Clients retry all the time while a route matters to them. So an older error is about a member
/// that they no longer use, and that may have recovered.
const ERROR_TTL: Duration = Duration::from_secs(300);

#[derive(Debug, Default)]
pub(super) struct RouteStats {
    pub(super) open: AtomicU64,
    pub(super) accepted: AtomicU64,
    pub(super) request_bytes: AtomicU64,
    pub(super) reply_bytes: AtomicU64,
    pub(super) dropped: Mutex<DropCounts>,
    last_error: Mutex<Option<(String, Instant)>>,
}

impl RouteStats {
    /// Returns whether the error differs from the last one.
    pub(super) fn on_error(&self, error: &str, now: Instant) -> bool {
        let is_new = self.last_error(now).is_none_or(|last| last != error);
        *self.last_error.lock() = Some((error.to_owned(), now));
        is_new
    }

    /// The member has answered a new client.
    pub(super) fn on_answer(&self) {
        *self.last_error.lock() = None;
    }

    pub(super) fn last_error(&self, now: Instant) -> Option<String> {
        let (error, at) = self.last_error.lock().clone()?;
        (now.duration_since(at) < ERROR_TTL).then_some(error)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_is_new_once_and_expires_unless_it_recurs() {
        let (stats, start) = (RouteStats::default(), weir_base::clock::now());
        assert!(stats.on_error("refused", start));
        assert!(!stats.on_error("refused", start + ERROR_TTL / 2));
        assert_eq!(stats.last_error(start + ERROR_TTL).as_deref(), Some("refused"));
        assert_eq!(stats.last_error(start + ERROR_TTL * 2), None);
    }
}
