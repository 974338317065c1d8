//! One class's verdict, and the policy call that may change it.

use std::mem::discriminant;
use std::time::{Duration, Instant};

use weir_base::clock;
use weir_engine::decision::write::{self, Input, Write};
use weir_engine::policy::Policy;

const WAIT_WITHOUT_ANSWER: Duration = Duration::from_secs(1);

pub(super) struct ClassState {
    pub(super) verdict: write::Verdict,
    /// When the kind of verdict last changed. None if that was before the host started.
    since: Option<Instant>,
}

impl ClassState {
    pub(super) fn inherited(lock: Option<write::Cause>) -> Self {
        let message =
            "writes were locked before Weir restarted, and no policy has answered since".into();
        let verdict = lock.map(|cause| write::Verdict::Reject(write::Rejection { cause, message }));
        Self { verdict: verdict.unwrap_or_default(), since: None }
    }

    /// Asks the policy, and returns how long it wants to wait for the next sample. If no policy can
    /// answer, the verdict stays.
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
