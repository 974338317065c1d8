//! A limit for each write class: shed a bulk class first, and keep a critical class longest.
//!
//! ```yaml
//! weir.write.classes: bulk, critical
//! weir.policy.write.limit.bulk: 70%
//! weir.policy.write.limit.critical: 95%
//! ```

use weir_sdk::write::{self, Cause, Input, Rejection, Ruling, Verdict, Volume};
use weir_sdk::{Invalid, Policy, Settings, write_control};

const LIMITS: &str = "weir.policy.write.limit.";
/// How far usage must fall below a class's limit before the class is let in again.
const MARGIN: f64 = 0.05;
const SAMPLE_MS: u64 = 250;

struct ClassLimits(Vec<(String, f64)>);

write::export!(ClassLimits);

impl Policy for ClassLimits {
    type Input = Input;
    type Answer = Ruling;

    fn configure(settings: &mut Settings) -> Result<Self, Invalid> {
        let mut limits = Vec::new();
        for key in settings.keys_under(LIMITS) {
            let limit = settings.required(&key, Settings::ratio)?;
            if limit <= MARGIN {
                return Err(Invalid::new(&key, "the class could never recover: choose over 5%"));
            }
            limits.push((key.replacen(LIMITS, "", 1), limit));
        }
        Ok(Self(limits))
    }

    fn decide(&self, input: &Input) -> Option<Ruling> {
        let &(_, limit) = self.0.iter().find(|(class, _)| *class == input.class)?;
        for volume in 0..input.volumes.len() {
            write_control::state_limit(volume, limit, limit - MARGIN);
        }
        let usage = input.volumes.iter().map(usage).fold(0.0, f64::max);
        let was_shed = matches!(input.last, Verdict::Reject(_));
        let verdict = if usage >= limit || (was_shed && usage > limit - MARGIN) {
            let (class, percent) = (&input.class, (usage * 100.0).round() as u64);
            let message =
                format!("`{class}` writes are shed, since a data disk is {percent}% full");
            Verdict::Reject(Rejection { cause: Cause::Space, message })
        } else if input.volumes.iter().any(is_ailing) {
            // No class can write to such a disk, and the built-in policy knows what to say.
            return None;
        } else {
            Verdict::Allow
        };
        Some(Ruling { verdict, next_sample_ms: SAMPLE_MS })
    }
}

fn usage(volume: &Volume) -> f64 {
    volume.total_bytes.saturating_sub(volume.available_bytes) as f64
        / volume.total_bytes.max(1) as f64
}

fn is_ailing(volume: &Volume) -> bool {
    volume.read_only || volume.stale || volume.available_inodes < volume.total_inodes / 100
}
