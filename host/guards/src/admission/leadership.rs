//! Which servers may take on a bucket's leadership.

use std::collections::HashMap;
use std::time::Instant;

use weir_base::{clock, text};
use weir_engine::decision::admission::{Admission, Input, Leadership, Request};
use weir_engine::policy::Policy;

use super::Kind;
use crate::{ErrorCode, Rejection};

/// Candidates for leadership, sorted into those that may lead and those that may not.
///
/// ```
/// use weir::admission::Kind;
///
/// let host = weir::Host::builder().set("weir.server-id", "1");
/// let leaders = host.build()?.admission().leaders(Kind::Log, &["1", "2"])?;
/// assert_eq!(leaders.eligible, ["1"]);
/// assert_eq!(leaders.refused[0].0, "2");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Leaders {
    /// The ids that may lead, in the order that they were given.
    pub eligible: Vec<String>,
    /// The others, each with its reason.
    pub refused: Vec<(String, Rejection)>,
    /// Whether the answer is based on what was known before ZooKeeper became unreachable.
    pub stale: bool,
}

/// When each server was last refused KV leadership. The policy decides how long that matters.
#[derive(Debug, Default)]
pub(super) struct RefusalTimes(HashMap<String, Instant>);

impl RefusalTimes {
    /// Asks the policy about one candidate. `input` has all but its request filled in.
    pub(super) fn check_candidate(
        &mut self,
        policy: &Policy<Admission>,
        input: &mut Input,
        kind: Kind,
        id: &str,
        now: Instant,
    ) -> Option<Rejection> {
        let Some(candidate) = input.servers.iter().find(|server| server.id == id).cloned() else {
            let id = text::printable(id, 256);
            return Some(Rejection::unavailable(format_args!("server `{id}` is not live")));
        };
        let is_locked = candidate.disk_locked;
        let refused_ms_ago =
            self.0.get(id).map(|&at| clock::millis(now.saturating_duration_since(at)));
        input.request =
            Request::Lead(Leadership { candidate, kind: kind.for_policy(), refused_ms_ago });
        let rejection = Rejection::of(policy.decide(input));
        match rejection.as_ref().map(Rejection::error) {
            _ if kind != Kind::Kv => {}
            Some(ErrorCode::AdmissionUnavailable) => {}
            // Being skipped does not count as a new refusal. Otherwise a coordinator that kept
            // asking would exclude a healthy server forever.
            Some(_) if refused_ms_ago.is_some() && !is_locked => {}
            Some(_) => self.record(id, now),
            None => drop(self.0.remove(id)),
        }
        rejection
    }

    fn record(&mut self, id: &str, now: Instant) {
        self.0.insert(id.to_owned(), now);
        if self.0.len() > MAX_REMEMBERED
            && let Some(oldest) = self.0.iter().min_by_key(|(_, at)| **at).map(|(id, _)| id.clone())
        {
            self.0.remove(&oldest);
        }
    }
}

/// Only live servers are recorded, but their ids may come and go without end.
const MAX_REMEMBERED: usize = 16_384;
