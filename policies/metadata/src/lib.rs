//! The built-in `metadata` policy: refuse what cannot fit, split what may be split, and warn of
//! what is near a limit, growing fast, or multiplying.

mod flink;
mod gauge;
mod message;
mod settings;
mod split;
mod union;

use weir_sdk::metadata::{self, Input, Occasion, Verdict, Warning};
use weir_sdk::{Invalid, Policy, Settings};

use flink::Message;
use gauge::Gauge;
use union::Multiplying;

struct SizeWatch {
    /// The share of a limit from which size alone is worth a warning.
    warn_ratio: f64,
    /// Growth is fast if it would meet a limit within this time. 0 turns the rule off.
    horizon_ms: u64,
    /// Below this share of a limit, a forecast would be a guess.
    growth_floor_ratio: f64,
    /// What counts as multiplying, from one artifact to the next.
    union_factor: f64,
    /// Union state with fewer elements may multiply in peace.
    union_floor: u64,
    /// An artifact of this size is slow to restore, even if it is within every limit.
    large_artifact_bytes: u64,
}

metadata::export!(SizeWatch);

impl Policy for SizeWatch {
    type Input = Input;
    type Answer = Verdict;

    fn configure(settings: &mut Settings) -> Result<Self, Invalid> {
        settings::read(settings)
    }

    fn decide(&self, input: &Input) -> Option<Verdict> {
        let multiplying = self.multiplying(input);
        let Some(passed) = gauge::fullest(input).filter(Gauge::is_over) else {
            return Some(match multiplying {
                Some(state) if state.stops_checkpoints(input) => {
                    Verdict::Reject(message::multiplying(input, &state))
                }
                _ => self.warning(input, multiplying).map_or(Verdict::Allow, Verdict::Warn),
            });
        };
        if input.occasion != Occasion::Commit || input.atomic || input.items.is_empty() {
            return Some(Verdict::Reject(message::over(input, &passed, multiplying)));
        }
        Some(match split::plan(input) {
            Ok(batches) => Verdict::Split(batches),
            Err(obstacle) => Verdict::Reject(message::unsplittable(input, &passed, &obstacle)),
        })
    }
}

impl SizeWatch {
    /// The most telling of the reasons to warn.
    fn warning(&self, input: &Input, multiplying: Option<Multiplying>) -> Option<Warning> {
        let trusted = gauge::all(input).filter(|gauge| gauge.share() >= self.growth_floor_ratio);
        let soonest = trusted.filter_map(|gauge| Some((gauge.ms_to_limit()?, gauge)));
        let soonest = soonest.min_by_key(|&(ms, _)| ms);
        let ms_to_limit = soonest.map(|(ms, _)| ms);

        let near = gauge::fullest(input).filter(|gauge| gauge.share() >= self.warn_ratio);
        let fast = soonest.filter(|&(ms, _)| ms < self.horizon_ms).map(|(_, gauge)| gauge);
        let message = if let Some(state) = multiplying {
            message::multiplying(input, &state)
        } else if let Some(largest) = Message::of(input).filter(Message::may_not_fit) {
            message::may_not_fit(input, &largest, ms_to_limit)
        } else if let Some(gauge) = near.or(fast) {
            message::nearing(input, &gauge, soonest)
        } else if input.occasion == Occasion::Artifact && input.bytes >= self.large_artifact_bytes {
            message::large(input)
        } else {
            return None;
        };
        Some(Warning { message, ms_to_limit })
    }
}
