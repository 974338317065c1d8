//! One class's verdict, and the policy call that may change it.

use std::mem::discriminant;
use std::time::{Duration, Instant};

use weir_base::clock;
use weir_engine::call::{CallContext, Requests, Writer};
use weir_engine::decision::write::{self, Input, Write};
use weir_engine::policy::Policy;

const WAIT_WITHOUT_ANSWER: Duration = Duration::from_secs(1);
/// Facts and writers are measured this often, so an answer that rests on them is no good for longer.
const WAIT_AFTER_READING: Duration = Duration::from_secs(1);

pub(super) struct ClassState {
    pub(super) verdict: write::Verdict,
    /// What the policy asked for with that verdict.
    pub(super) requests: Requests,
    /// When the kind of verdict last changed. None if that was before the host started.
    since: Option<Instant>,
}

impl ClassState {
    pub(super) fn inherited(lock: Option<write::Cause>) -> Self {
        let message =
            "writes were locked before Weir restarted, and no policy has answered since".into();
        let verdict = lock.map(|cause| write::Verdict::Reject(write::Rejection { cause, message }));
        Self { verdict: verdict.unwrap_or_default(), requests: Requests::default(), since: None }
    }

    /// Asks the policy, and returns how long it wants to wait for the next sample. If no policy can
    /// answer, the verdict stays.
    pub(super) fn evaluate(
        &mut self,
        policy: &Policy<Write>,
        input: &mut Input,
        mut writers: Vec<Writer>,
        now: Instant,
    ) -> Duration {
        input.last = self.verdict.clone();
        input.last_age_ms =
            self.since.map(|since| clock::millis(now.saturating_duration_since(since)));
        for writer in &mut writers {
            writer.restricted = self.requests.writers.iter().any(|it| it.name == writer.name);
        }
        let mut context = CallContext::with_writers(writers);
        let Ok(ruling) = policy.decide_in(input, &mut context) else { return WAIT_WITHOUT_ANSWER };
        if discriminant(&ruling.verdict) != discriminant(&self.verdict) {
            self.since = Some(now);
        }
        let longest = if context.has_read() { WAIT_AFTER_READING } else { Duration::MAX };
        self.verdict = ruling.verdict;
        self.requests = context.requests;
        let asked = ruling.next_sample_ms.min(self.requests.sample_within_ms.unwrap_or(u64::MAX));
        Duration::from_millis(asked).min(longest)
    }

    pub(super) fn cause(&self) -> Option<write::Cause> {
        match &self.verdict {
            write::Verdict::Reject(rejection) => Some(rejection.cause),
            write::Verdict::Allow | write::Verdict::Throttle(_) => None,
        }
    }
}
