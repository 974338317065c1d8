//! A `write` policy that refuses writes while a fact that you feed in is too high.
//! `wit/write.wit` documents the types.

use weir_sdk::write::{self, Cause, Input, Rejection, Ruling, Verdict};
use weir_sdk::{Invalid, Policy, Settings, facts};

struct LagLimit {
    max_lag: f64,
}

write::export!(LagLimit);

impl Policy for LagLimit {
    type Input = Input;
    type Answer = Ruling;

    fn configure(settings: &mut Settings) -> Result<Self, Invalid> {
        Ok(Self { max_lag: settings.number("weir.policy.write.max-lag")?.unwrap_or(60.0) })
    }

    /// `None` defers to the built-in policy, which guards the disks.
    fn decide(&self, input: &Input) -> Option<Ruling> {
        // Feed it with `weir fact set replication-lag=12 --for 1m`. Unknown or stale, it is `None`.
        let lag = facts::known("replication-lag")?;
        let verdict = Verdict::Reject(self.rejection(&input.class, lag)?);
        Some(Ruling { verdict, next_sample_ms: 500 })
    }
}

impl LagLimit {
    fn rejection(&self, class: &str, lag: f64) -> Option<Rejection> {
        (lag > self.max_lag).then(|| Rejection {
            cause: Cause::Other,
            message: format!("{class} writes wait, because replication is {lag} s behind"),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exactly_the_most_lag_passes() {
        let policy = LagLimit { max_lag: 60.0 };
        assert!(policy.rejection("client", 60.0).is_none());
        assert!(policy.rejection("client", 60.5).is_some());
    }
}
