//! The settings of the watcher of Flink checkpoints.

use std::time::Duration;

use weir_base::keys;
use weir_base::settings::kind::{List, Path, Positive, Size, Time};
use weir_base::settings::{Settings, SettingsError};

keys! {
    /// The checkpoint and savepoint folders to watch. A URL is refused: mount the bucket or HDFS,
    /// read-only if you like.
    DIRS: List<Path> = "weir.flink.dirs";
    /// Flink's `pekko.framesize`, which bounds what a subtask can receive at restore. One value
    /// serves all jobs.
    FRAME_SIZE: Positive<Size> = "weir.flink.frame-size", default("10mb"), shared();
    /// The time between scans. Each lists every job's folder, which an object store may charge for.
    /// A checkpoint that is written and deleted between two scans is not seen.
    SCAN_INTERVAL: Positive<Time> = "weir.flink.scan-interval", default("5s"), shared();
}

/// The rules between these keys.
pub fn check(settings: &Settings, _: &mut Vec<String>) -> Result<(), SettingsError> {
    // Hadoop's spelling of a local URL has one slash, so it would be mistaken for a relative path.
    if settings.get(&DIRS).iter().any(|dir| dir.starts_with("file:") || dir.starts_with("hdfs:")) {
        let message = "a folder is given as a URL: mount that storage, and give the local path";
        return Err(settings.error_at(DIRS.name(), message));
    }
    if settings.get(&SCAN_INTERVAL) < Duration::from_millis(10) {
        let message = "this is too short: choose 10ms or more, with a unit, as in 5s";
        return Err(settings.error_at(SCAN_INTERVAL.name(), message));
    }
    Ok(())
}
