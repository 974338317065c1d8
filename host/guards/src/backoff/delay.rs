//! Asks the policy for a delay, and holds its answer to the configured maximum.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use arc_swap::ArcSwap;
use weir_base::clock;
use weir_base::settings::Settings;
use weir_engine::decision::backoff::{Backoff, Cause, Input};
use weir_engine::policy::Policy;

use super::{Bucket, Failure, Table, keys};

/// What a server said about one bucket.
#[derive(Clone, Copy, Debug)]
pub(super) struct Feedback {
    pub(super) cause: Cause,
    error_code: Option<i32>,
    attempt: u32,
    pressure: f32,
}

pub(super) struct Delays {
    policy: Policy<Backoff>,
    /// Parsed once for each change of settings.
    caps: ArcSwap<Caps>,
    /// How often no policy could answer.
    pub(super) unanswered: AtomicU64,
}

struct Caps {
    pressure_ms: u32,
    disk_ms: u32,
    retry_ms: u32,
}

impl Feedback {
    /// `None` for a final error.
    pub(super) fn failure(failure: Failure, attempt: u32) -> Option<Self> {
        let cause = failure.gate?;
        let pressure = if cause == Cause::Pressure { 1.0 } else { 0.0 };
        Some(Self { cause, error_code: failure.code, attempt, pressure })
    }

    pub(super) fn pressure(pressure: f32) -> Self {
        let pressure = if pressure > 0.0 { pressure.min(1.0) } else { 0.0 };
        Self { cause: Cause::Pressure, error_code: None, attempt: 0, pressure }
    }
}

impl Delays {
    pub(super) fn new(policy: Policy<Backoff>) -> Arc<Self> {
        let caps = ArcSwap::from_pointee(Caps::of(&policy.settings()));
        let delays = Arc::new(Self { policy, caps, unanswered: AtomicU64::new(0) });
        let weak = Arc::downgrade(&delays);
        delays.policy.on_change(move || {
            if let Some(delays) = weak.upgrade() {
                delays.caps.store(Arc::new(Caps::of(&delays.policy.settings())));
            }
        });
        delays
    }

    pub(super) fn ask(&self, bucket: &Bucket, feedback: Feedback, previous_ms: u32) -> u32 {
        let cap_ms = self.caps.load().of_cause(feedback.cause);
        let (table_id, table_name) = match bucket.table() {
            Table::Id(id) => (Some(*id), None),
            Table::Name(name) => (None, Some(Arc::clone(name))),
        };
        let input = Input {
            cause: feedback.cause,
            error_code: feedback.error_code,
            attempt: feedback.attempt,
            previous_delay_ms: previous_ms.into(),
            pressure: feedback.pressure,
            random: fastrand::f64(),
            max_delay_ms: cap_ms.into(),
            table_id,
            bucket_id: bucket.index(),
            table_name,
            unix_ms: clock::unix_ms(),
        };
        match self.policy.decide(&input) {
            Ok(ruling) => saturate(ruling.delay_ms).min(cap_ms),
            Err(_) => {
                self.unanswered.fetch_add(1, Relaxed);
                cap_ms
            }
        }
    }
}

impl Caps {
    fn of(settings: &Settings) -> Self {
        let millis = |key| saturate(clock::millis(settings.get(key)));
        Self {
            pressure_ms: millis(&keys::MAX_THROTTLE),
            disk_ms: millis(&keys::DISK_BACKOFF_MAX),
            retry_ms: millis(&keys::RETRY_BACKOFF_MAX),
        }
    }

    fn of_cause(&self, cause: Cause) -> u32 {
        match cause {
            Cause::Pressure => self.pressure_ms,
            Cause::DiskLocked => self.disk_ms,
            Cause::Retry => self.retry_ms,
        }
    }
}

fn saturate(millis: u64) -> u32 {
    u32::try_from(millis).unwrap_or(u32::MAX)
}
