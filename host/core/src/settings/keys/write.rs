//! Disk protection.

use std::path::{self, Component, PathBuf};
use std::time::Duration;

use crate::decision::DecisionKind::Write;
use crate::settings::error::quoted;
use crate::settings::key::keys;
use crate::settings::kind::{Kind, List, Number, Optional, Path, Time};
use crate::settings::{Settings, SettingsError};

keys! {
    /// The usage at which client writes are refused. 1.0 turns the protection off.
    LIMIT_RATIO: Usage = "server.data-disk.write-limit-ratio",
        default("0.85"), shared(), policy(Write);
    /// The usage at which they are let in again. It must be below the limit.
    RECOVER_RATIO: Usage = "server.data-disk.write-recover-ratio",
        default("0.80"), shared(), policy(Write);
    /// The longest time between disk samples. The built-in policy samples sooner near the limit.
    CHECK_INTERVAL: Time = "server.data-disk.check-interval",
        default("30s"), shared(), policy(Write);
    /// The folders whose volumes are guarded. It wins over `data.dir`.
    DATA_DIRS: List<Path> = "data.dirs", restart();
    /// The one folder whose volume is guarded. If no key names a folder, `weir run` takes its
    /// working folder, and an embedded host guards no disk.
    DATA_DIR: Optional<Path> = "data.dir", restart();
}

/// A share of a disk. The policy weighs the two ratios against each other, but it never sees a
/// value that an override hides, and that one must be fit to return.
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

impl Settings {
    /// The folders whose volumes are sampled.
    pub fn data_dirs(&self) -> Vec<PathBuf> {
        let mut dirs = self.client_dirs();
        let metadata = self.metadata_log_dir().filter(|dir| !dirs.contains(dir));
        dirs.extend(metadata);
        dirs
    }

    /// Those of them that clients write to.
    pub(crate) fn client_dirs(&self) -> Vec<PathBuf> {
        let dirs = self.named_data_dirs();
        if dirs.is_empty() { self.broker_log_dirs() } else { dirs }
    }

    fn named_data_dirs(&self) -> Vec<PathBuf> {
        let dirs = self.get(&DATA_DIRS);
        if dirs.is_empty() { self.get(&DATA_DIR).into_iter().collect() } else { dirs }
    }
}

pub(super) fn check(settings: &Settings, warnings: &mut Vec<String>) -> Result<(), SettingsError> {
    for dir in settings.named_data_dirs().iter().map(|dir| dir.to_string_lossy()) {
        if dir.contains([';', '$']) || dir.contains("{{") {
            let key = if settings.is_set(&DATA_DIRS) { DATA_DIRS.name() } else { DATA_DIR.name() };
            let why = "is read as one folder's name: write it out, with commas between folders";
            warnings.push(settings.warning_at(key, format!("{} {why}", quoted(&dir))));
        }
    }
    if settings.get(&CHECK_INTERVAL) < Duration::from_millis(1) {
        return Err(settings.error_at(CHECK_INTERVAL.name(), "it is too short: choose 1ms or more"));
    }
    let mut dirs: Vec<_> = settings.get(&DATA_DIRS).iter().map(|dir| normalize(dir)).collect();
    // In order, a folder comes right before what is inside it.
    dirs.sort();
    for (outer, inner) in dirs.iter().zip(dirs.iter().skip(1)) {
        if inner.starts_with(outer) {
            let [outer, inner] = [outer, inner].map(|dir| quoted(&dir.to_string_lossy()));
            let why = if inner == outer {
                format!("{inner} is listed twice: remove one")
            } else {
                format!("{inner} is inside {outer}: remove one")
            };
            return Err(settings.error_at(DATA_DIRS.name(), why));
        }
    }
    Ok(())
}

/// By the text alone, as Fluss does it.
pub(crate) fn normalize(dir: &path::Path) -> PathBuf {
    let mut normal = PathBuf::from(if dir.is_relative() { "." } else { "" });
    for part in dir.components().filter(|part| *part != Component::CurDir) {
        if part == Component::ParentDir && normal.file_name().is_some() {
            normal.pop();
        } else {
            normal.push(part);
        }
    }
    normal
}
