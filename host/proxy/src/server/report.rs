//! Turns the proxy's counts and findings into status, headroom and alerts.

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use weir_base::headroom::{Headroom, Health, Unit};
use weir_base::status_builder::StatusBuilder;

use super::Proxy;
use super::route::old_member_advice;
use crate::alerts;
use crate::finding::{Finding, Outcome, Subject};
use crate::keys::{MAX_MEMORY, Mode};
use crate::rules::Rules;
use crate::status::{ProxyStatus, WriteCounts, describe};

/// How long a client warning stays an alert after it last occurred.
const ALERT_FOR: Duration = Duration::from_secs(3600);

impl Proxy {
    /// Returns the proxy's status, and adds its headroom and alerts to `builder`.
    pub fn status(&self, builder: &mut StatusBuilder, now: Instant) -> ProxyStatus {
        let monitor = &self.shared.monitor;
        let rules = Rules::new(&self.settings.borrow());
        let (findings, current, totals) =
            monitor.with_journal(|j| (j.recent(now), j.current(now), j.totals()));
        let routes: Vec<_> = self.routes.iter().map(|route| route.status(now)).collect();

        builder.headroom.extend(current.iter().map(|(finding, health)| headroom(finding, *health)));
        let errors = routes.iter().filter_map(|route| route.last_error.as_ref());
        builder.raise(alerts::ROUTE_DOWN, errors);
        for (kind, warning) in [
            (alerts::PROXY_BYPASSED, &monitor.config_reads),
            (alerts::PROXY_BYPASSED, &monitor.tls_clients),
            (alerts::PROXY_POLICY_SLOW, &monitor.policy_skips),
        ] {
            if warning.seen().last.is_some_and(|last| now.duration_since(last) < ALERT_FOR) {
                builder.raise(kind, [warning.advice]);
            }
        }
        if rules.ephemeral_budget(true).is_some() {
            for route in routes.iter().filter(|route| route.member_too_old) {
                builder.raise(alerts::MEMBER_TOO_OLD, [old_member_advice(&route.member)]);
            }
        }
        let memory = self.shared.memory.status();
        if memory.waiting > 0 {
            let message = format!(
                "the proxy's memory is used up, so large writes are waiting: look for clients that \
                 stall in the middle of a write, or raise `{}`",
                MAX_MEMORY.name()
            );
            builder.raise(alerts::PROXY_MEMORY_FULL, [message]);
        }

        let writes_with = |outcome| {
            let of_writes = totals.iter().filter(|total| total.reason.subject() == Subject::Write);
            of_writes.filter(|total| total.outcome == outcome).map(|total| total.count).sum()
        };
        let writes = WriteCounts {
            allowed: monitor.allowed.load(Relaxed),
            warned: writes_with(Outcome::Warned),
            exempt: monitor.exempt.load(Relaxed),
            would_refuse: writes_with(Outcome::WouldRefuse),
            refused: writes_with(Outcome::Refused),
        };

        let status = ProxyStatus {
            words: String::new(),
            mode: if rules.enforce { Mode::Enforce } else { Mode::Observe },
            max_request: rules.max_request,
            max_reply: rules.max_reply,
            routes,
            writes,
            totals,
            findings,
            config_reads: monitor.config_reads.seen().count,
            tls_clients: monitor.tls_clients.seen().count,
            policy_skips: monitor.policy_skips.seen().count,
            memory,
        };
        ProxyStatus { words: describe(&status), ..status }
    }
}

fn headroom(finding: &Finding, health: Health) -> Headroom {
    let (kind, action) = match (finding.reason.subject(), finding.outcome) {
        (Subject::ChildList, _) => ("znode-children", "warning"),
        (Subject::Read, Outcome::Refused) => ("znode-read", "refusing reads"),
        (Subject::Read, _) => ("znode-read", "observing: it would refuse reads"),
        (Subject::Write, Outcome::Refused) if health < Health::Critical => {
            ("znode-write", "refused a write, and none lately")
        }
        (Subject::Write, Outcome::Refused) => ("znode-write", "refusing writes"),
        (Subject::Write, Outcome::WouldRefuse) => {
            ("znode-write", "observing: it would refuse writes")
        }
        (Subject::Write, Outcome::Warned) => ("znode-write", "warning"),
    };
    let item = Headroom::new(kind, &finding.path, Unit::Bytes, health, action);
    item.measured(Some(finding.bytes), Some(finding.limit), finding.seconds_to_limit)
}
