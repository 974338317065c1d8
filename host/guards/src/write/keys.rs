//! Disk protection.

use std::time::Duration;

use weir_base::keys;
use weir_base::settings::kind::{Kind, Number, Time};
use weir_base::settings::{Settings, SettingsError};
use weir_base::text::quoted;

keys! {
    /// The usage at which client writes are refused. 1.0 turns this off in the built-in policy.
    LIMIT_RATIO: Usage = "server.data-disk.write-limit-ratio",
        default("0.85"), shared(), policy("write");
    /// The usage at which client writes are allowed again. It must be below the limit.
    RECOVER_RATIO: Usage = "server.data-disk.write-recover-ratio",
        default("0.80"), shared(), policy("write");
    /// The longest time between disk samples. The built-in policy samples sooner near the limit.
    CHECK_INTERVAL: Time = "server.data-disk.check-interval",
        default("30s"), shared(), policy("write");
}

/// A share of a disk. The policy compares the two ratios, but never sees a value that an override
/// hides. So the range is checked here, because that value applies again when the override ends.
pub struct Usage;

impl Kind for Usage {
    type Value = f64;

    fn describe() -> String {
        "number above 0, up to 1".to_owned()
    }

    fn read(text: &str) -> Result<f64, String> {
        let ratio = Number::read(text)?;
        (0.0 < ratio && ratio <= 1.0).then_some(ratio).ok_or_else(|| {
            format!(
                "Invalid disk write-limit configuration: choose ratios with 0 < recover < limit \
                 <= 1.0, not {}",
                quoted(text)
            )
        })
    }

    fn write(ratio: &f64) -> String {
        Number::write(ratio)
    }

    fn fluss_reads(text: &str) -> bool {
        Number::fluss_reads(text)
    }
}

/// Refuses a check interval under 1 ms.
pub fn check(settings: &Settings, _: &mut Vec<String>) -> Result<(), SettingsError> {
    if settings.get(&CHECK_INTERVAL) < Duration::from_millis(1) {
        return Err(settings.error_at(CHECK_INTERVAL.name(), "it is too short: choose 1ms or more"));
    }
    Ok(())
}
