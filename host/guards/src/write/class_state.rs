//! One class's verdict, and the question that may change it.

use std::mem::discriminant;
use std::time::{Duration, Instant};

use weir_base::clock;
use weir_engine::decision::write::{self, Input, Write};
use weir_engine::policy::Policy;

const WAIT_WITHOUT_ANSWER: Duration = Duration::from_secs(1);

pub(super) struct ClassState {
    pub(super) verdict: write::Verdict,
    /// None if it has stood since before the host started.
    since: Option<Instant>,
}

impl ClassState {
    pub(super) fn inherited(lock: Option<write::Cause>) -> Self {
        let message =
            "writes were locked before Weir restarted, and no policy has answered since".into();
        let verdict = lock.map(|cause| write::Verdict::Reject(write::Rejection { cause, message }));
        Self { verdict: verdict.unwrap_or_default(), since: None }
    }

    /// Gives the wait that the policy asks for. If no policy can answer, the verdict holds.
    pub(super) fn evaluate(
        &mut self,
        policy: &Policy<Write>,
        input: &mut Input,
        now: Instant,
    ) -> Duration {
        input.last = self.verdict.clone();
        input.last_age_ms =
            self.since.map(|since| clock::millis(now.saturating_duration_since(since)));
        let Ok(ruling) = policy.decide(input) else { return WAIT_WITHOUT_ANSWER };
        if discriminant(&ruling.verdict) != discriminant(&self.verdict) {
            self.since = Some(now);
        }
        self.verdict = ruling.verdict;
        Duration::from_millis(ruling.next_sample_ms)
    }
}
