//! Keeps the latest findings for status.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use weir_base::headroom::{Health, health_after_refusal};
use weir_base::log_rate::LogRateLimiter;

use crate::finding::{Finding, Outcome, Reason, Subject};
use crate::status::{FindingCount, RecentFinding};

/// How many findings are kept. It also bounds the paths that label metrics.
const KEPT: usize = 64;

/// How long a finding counts as the state of its znode, unless a newer event replaces it.
const CURRENT_FOR: Duration = Duration::from_secs(3600);

/// How often a warning or a reminder is repeated in the log.
pub(super) const REPEAT_RATE: LogRateLimiter = LogRateLimiter::new(1, Duration::from_secs(60));

#[derive(Debug, Default)]
pub(super) struct Journal {
    /// The latest first.
    entries: VecDeque<Entry>,
    totals: Vec<FindingCount>,
}

#[derive(Debug)]
struct Entry {
    recent: RecentFinding,
    seen: Instant,
    log_rate: LogRateLimiter,
}

impl Journal {
    /// Returns whether it deserves a line in the log: every refusal does, and a warning now and
    /// then.
    pub(super) fn record(&mut self, finding: &Finding, now: Instant, at: Timestamp) -> bool {
        let &Finding { reason, outcome, .. } = finding;
        match self.totals.iter_mut().find(|t| (t.reason, t.outcome) == (reason, outcome)) {
            Some(total) => total.count += 1,
            None => self.totals.push(FindingCount { reason, outcome, count: 1 }),
        }

        self.resolve(&finding.path, |other| other.subject() == reason.subject());
        let is_repeat = |Entry { recent, .. }: &Entry| {
            let Finding { path, reason: why, outcome: what, .. } = &recent.finding;
            (*why, *what) == (reason, outcome) && *path == finding.path
        };
        let repeat = self.entries.iter().position(is_repeat).and_then(|at| self.entries.remove(at));
        let count = repeat.as_ref().map_or(1, |entry| entry.recent.count + 1);
        let mut log_rate = repeat.map_or(REPEAT_RATE, |entry| entry.log_rate);
        let is_logged = outcome != Outcome::Warned || log_rate.allows(now);
        let recent = RecentFinding { finding: finding.clone(), at, count, standing: true };
        self.make_room();
        self.entries.push_front(Entry { recent, seen: now, log_rate });
        is_logged
    }

    /// Notes that the findings on `path` for these reasons are no longer its state.
    pub(super) fn resolve(&mut self, path: &str, is_resolved: impl Fn(Reason) -> bool) {
        for Entry { recent, .. } in &mut self.entries {
            recent.standing &= !(is_resolved(recent.finding.reason) && recent.finding.path == path);
        }
    }

    pub(super) fn any_current(&self) -> bool {
        self.entries.iter().any(|entry| entry.recent.standing)
    }

    pub(super) fn recent(&mut self, now: Instant) -> Vec<RecentFinding> {
        for entry in &mut self.entries {
            entry.recent.standing &= now.duration_since(entry.seen) < CURRENT_FOR;
        }
        self.entries.iter().map(|entry| entry.recent.clone()).collect()
    }

    /// The findings that are still the state of their znode, each with its health. A refused write
    /// has left its znode as it was, so it counts for less as it ages.
    pub(super) fn current(&self, now: Instant) -> Vec<(Finding, Health)> {
        let current = self.entries.iter().filter(|entry| entry.recent.standing);
        let with_health = current.filter_map(|Entry { recent, seen, .. }| {
            let finding = &recent.finding;
            let is_violation = finding.bytes > finding.limit || finding.outcome != Outcome::Warned;
            let is_stored =
                finding.outcome != Outcome::Refused && finding.reason != Reason::RequestSize;
            let health = if !is_violation {
                Health::Warning
            } else if is_stored || finding.reason.subject() != Subject::Write {
                Health::Critical
            } else {
                health_after_refusal(now.duration_since(*seen), recent.count > 1)?
            };
            Some((finding.clone(), health))
        });
        with_health.collect()
    }

    pub(super) fn totals(&self) -> Vec<FindingCount> {
        self.totals.clone()
    }

    /// Warnings and refusals may each claim half of the room, so neither pushes the other out.
    fn make_room(&mut self) {
        if self.entries.len() < KEPT {
            return;
        }
        let is_warning = |entry: &Entry| entry.recent.finding.outcome == Outcome::Warned;
        let mostly_warnings = self.entries.iter().filter(|e| is_warning(e)).count() > KEPT / 2;
        if let Some(oldest) = self.entries.iter().rposition(|e| is_warning(e) == mostly_warnings) {
            self.entries.remove(oldest);
        }
    }
}

#[cfg(test)]
mod tests {
    use weir_base::clock;

    use super::*;

    fn finding(path: &str, outcome: Outcome) -> Finding {
        Finding { outcome, ..Finding::new(Reason::Policy, path.into(), 9, 10, "near".into()) }
    }

    #[test]
    fn a_flood_of_warnings_is_bounded_and_leaves_the_refusal() {
        let (mut journal, now, at) = (Journal::default(), clock::now(), clock::wall());
        journal.record(&finding("/refused", Outcome::Refused), now, at);
        for path in 0..1000 {
            journal.record(&finding(&format!("/{path}"), Outcome::Warned), now, at);
        }
        let recent = journal.recent(now);
        assert_eq!(recent.len(), KEPT);
        assert_eq!(recent.last().unwrap().finding.path, "/refused");
        assert_eq!(journal.totals().iter().map(|t| t.count).collect::<Vec<_>>(), [1, 1000]);
    }

    #[test]
    fn a_warning_is_logged_once_a_minute_and_a_refusal_always() {
        let (mut journal, start, at) = (Journal::default(), clock::now(), clock::wall());
        let mut logged = |outcome, seconds| {
            journal.record(&finding("/a", outcome), start + Duration::from_secs(seconds), at)
        };
        assert_eq!([0, 30, 59, 60].map(|s| logged(Outcome::Warned, s)), [true, false, false, true]);
        assert_eq!([61, 61].map(|s| logged(Outcome::Refused, s)), [true, true]);
    }

    #[test]
    fn a_refused_write_is_critical_only_briefly_and_a_refused_read_while_it_stands() {
        let (mut journal, now, at) = (Journal::default(), clock::now(), clock::wall());
        let read = Finding { reason: Reason::ReadReplySize, ..finding("/read", Outcome::Refused) };
        journal.record(&read, now, at);
        journal.record(&finding("/written", Outcome::Refused), now, at);
        let health_after = |minutes| {
            let current = journal.current(now + Duration::from_mins(minutes));
            current.iter().map(|(_, health)| health.name()).collect::<Vec<_>>().join(" ")
        };
        assert_eq!(
            [0, 1, 15].map(health_after),
            ["critical critical", "warning critical", "critical"]
        );
    }

    #[test]
    fn only_the_latest_finding_on_a_path_is_current_and_it_expires() {
        let (mut journal, now, at) = (Journal::default(), clock::now(), clock::wall());
        journal.record(&finding("/a", Outcome::Warned), now, at);
        journal.record(&finding("/a", Outcome::Refused), now, at);
        let current: Vec<_> = journal.recent(now).iter().map(|f| f.standing).collect();
        assert_eq!(current, [true, false]);
        journal.recent(now + CURRENT_FOR);
        assert!(!journal.any_current());
    }
}
