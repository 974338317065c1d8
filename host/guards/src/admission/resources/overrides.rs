//! The settings that choose the process, or stand in for what is detected.

use std::path::Path;

use weir_base::settings::Settings;

use super::{DetectError, Resources, detect};
use crate::admission::keys::{ADVERTISED_CPU, ADVERTISED_MEMORY, PID};

/// Detects the resources, and applies the overrides. Without a `pid`, the settings may name one.
///
/// An override is the fix where detection fails, so a failure is an error only while the memory
/// depends on it. As in Fluss, an override that is not above zero is ignored.
pub fn resolve(
    settings: &Settings,
    root: &Path,
    pid: Option<u32>,
) -> Result<Resources, DetectError> {
    let pid = pid.or(settings.get(&PID).map(|pid| u32::try_from(pid).unwrap_or(u32::MAX)));
    let resources = match overrides(settings) {
        (Some(_), Some(_)) => Resources::default(),
        (Some(_), None) => detect(root, pid).or_else(|error| {
            let mut own = detect(root, None)?;
            own.warnings.push(format!("the CPU figure is Weir's own: {error}"));
            Ok(own)
        })?,
        (None, _) => detect(root, pid)?,
    };
    Ok(overridden(resources, settings))
}

/// The overrides of memory and of CPU.
fn overrides(settings: &Settings) -> (Option<u64>, Option<f64>) {
    let memory = settings.get(&ADVERTISED_MEMORY).filter(|&bytes| bytes > 0);
    let cpu = settings.get(&ADVERTISED_CPU).filter(|&cores| cores > 0.0);
    (memory, cpu)
}

pub(crate) fn overridden(mut resources: Resources, settings: &Settings) -> Resources {
    let (memory, cpu) = overrides(settings);
    if let Some(bytes) = memory {
        resources.memory_bytes = bytes;
        resources.memory_source = ADVERTISED_MEMORY.name().to_owned();
    }
    if let Some(cores) = cpu {
        resources.cpu_cores = cores;
        resources.cpu_source = ADVERTISED_CPU.name().to_owned();
    }
    resources
}
