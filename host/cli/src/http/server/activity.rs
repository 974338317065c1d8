//! What a connection is doing, and so how long it may stay and when it is evicted.

use std::time::Duration;

use tokio::time::Instant;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Phase {
    /// No request has passed the access check yet.
    Opened,
    /// A handler has its request, and may be waiting for the body.
    Answering,
    /// It is being sent an answer, is idle, or is sending its next head.
    Answered,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Activity {
    pub(super) phase: Phase,
    since: Instant,
}

/// The order in which connections are closed for new ones: the lowest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum EvictionRank {
    /// It has been open for a second or more, and never finished a request.
    Stalled(Instant),
    Quiet(Instant),
}

impl Activity {
    pub(super) fn new(phase: Phase, since: Instant) -> Self {
        Self { phase, since }
    }

    pub(super) fn is_overdue(&self, now: Instant) -> bool {
        let allowed = match self.phase {
            Phase::Opened => Duration::from_secs(10),
            // Longer than the minute for which scrapers and proxies keep a connection.
            Phase::Answering | Phase::Answered => Duration::from_secs(75),
        };
        now - self.since >= allowed
    }

    /// `None` for a busy connection, which is never evicted.
    pub(super) fn eviction_rank(&self, now: Instant) -> Option<EvictionRank> {
        let is_recent = now - self.since < Duration::from_secs(1);
        match (self.phase, is_recent) {
            (Phase::Answering | Phase::Answered, true) => None,
            (Phase::Opened, false) => Some(EvictionRank::Stalled(self.since)),
            _ => Some(EvictionRank::Quiet(self.since)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn silent_connections_make_room_before_real_callers() {
        let start = Instant::now();
        let at = |seconds| start + Duration::from_secs_f64(seconds);
        let rank = |phase, since| Activity::new(phase, at(since)).eviction_rank(at(60.0));
        let least_first = [
            rank(Phase::Opened, 55.0),
            rank(Phase::Opened, 58.0),
            rank(Phase::Answered, 0.0),
            rank(Phase::Answering, 55.0),
            rank(Phase::Opened, 59.9),
        ];
        assert!(least_first.map(Option::unwrap).is_sorted());
        assert_eq!([rank(Phase::Answered, 59.5), rank(Phase::Answering, 59.5)], [None, None]);
    }

    #[test]
    fn a_first_request_gets_less_time_than_a_kept_connection() {
        let start = Instant::now();
        let overdue = |phase, seconds| {
            Activity::new(phase, start).is_overdue(start + Duration::from_secs(seconds))
        };
        assert_eq!([overdue(Phase::Opened, 9), overdue(Phase::Opened, 10)], [false, true]);
        assert_eq!([overdue(Phase::Answered, 74), overdue(Phase::Answered, 75)], [false, true]);
    }
}
