//! The settings of the watcher of Flink checkpoints.

use std::collections::BTreeSet;
use std::time::Duration;

use weir_base::keys;
use weir_base::settings::kind::{Count, Kind, List, Optional, Path, Positive, Size, Time};
use weir_base::settings::{Settings, SettingsError};
use weir_base::text::quoted;
use weir_storage::Location;

use crate::cluster::{self, Version};

keys! {
    /// The checkpoint and savepoint folders to watch, on a disk or in an object store. By default,
    /// those of `weir.flink.config`. HDFS must be mounted, read-only if you like.
    DIRS: List<Location> = "weir.flink.dirs";
    /// Flink's `config.yaml`, or its `conf` folder. It gives the frame size and the folders, and the
    /// version if Flink's `lib` is beside it. A `-D` option of Flink's is not seen.
    CONFIG: Optional<Path> = "weir.flink.config";
    /// The version of Flink that restores the jobs. Without one they are judged as for 2.1 and
    /// older, which send all restore data within the frame size.
    VERSION: Optional<Version> = "weir.flink.version", shared();
    /// Flink's `pekko.framesize`, which limits a task's deployment and its acknowledgement of a
    /// checkpoint. Flink reads `2MB` as 2,000,000 bytes and Weir as 2 MiB, so give bytes.
    FRAME_SIZE: Positive<Size> = "weir.flink.frame-size", default("10mb"), shared();
    /// The folders of a cluster that differs from the rest. They are watched too. By default, those
    /// of its `config`.
    CLUSTER_DIRS: List<Location> = "weir.flink.cluster.<name>.dirs";
    /// The ids of jobs that belong to this cluster, in whatever folder they are.
    CLUSTER_JOBS: List<JobId> = "weir.flink.cluster.<name>.jobs", shared();
    /// Its `config.yaml` or `conf` folder.
    CLUSTER_CONFIG: Optional<Path> = "weir.flink.cluster.<name>.config";
    /// Its version.
    CLUSTER_VERSION: Optional<Version> = "weir.flink.cluster.<name>.version", shared();
    /// Its frame size.
    CLUSTER_FRAME_SIZE: Optional<Positive<Size>> = "weir.flink.cluster.<name>.frame-size", shared();
    /// The time between scans. A checkpoint that is written and deleted between two is not seen.
    SCAN_INTERVAL: Positive<Time> = "weir.flink.scan-interval", default("5s"), shared();
    /// The most requests a day with which a host lists one bucket. Scans are further apart than
    /// `weir.flink.scan-interval` if they would pass this. Reading a new file takes two or more
    /// requests besides.
    LISTINGS_PER_DAY: Positive<Count> = "weir.flink.listings-per-day", default("100000"), shared();
}

/// A job's id, as Flink prints it.
struct JobId;

impl Kind for JobId {
    type Value = String;

    fn describe() -> String {
        "job id".to_owned()
    }

    fn read(text: &str) -> Result<String, String> {
        if !crate::format::locate::is_job_id(text) {
            return Err(format!("{} is not a job id: give its 32 hex digits", quoted(text)));
        }
        Ok(text.to_ascii_lowercase())
    }

    fn write(value: &String) -> String {
        value.clone()
    }
}

pub(crate) fn cluster_names(settings: &Settings) -> BTreeSet<String> {
    let members = [
        settings.members(&CLUSTER_DIRS),
        settings.members(&CLUSTER_JOBS),
        settings.members(&CLUSTER_CONFIG),
        settings.members(&CLUSTER_VERSION),
        settings.members(&CLUSTER_FRAME_SIZE),
    ];
    members.into_iter().flatten().collect()
}

/// Says so if a frame size looks copied from Flink, which reads it as another number.
pub fn misread_frame_size(text: &str) -> Option<String> {
    let (ours, flinks) = (Size::read(text).ok()?, cluster::frame_size(text).ok()?);
    let text = quoted(text);
    (ours != flinks).then(|| {
        format!("{text} is {ours} bytes to Weir, but {flinks} to Flink: give the size in bytes")
    })
}

/// The rules between these keys.
pub fn check(settings: &Settings, warnings: &mut Vec<String>) -> Result<(), SettingsError> {
    if settings.get(&SCAN_INTERVAL) < Duration::from_millis(10) {
        let message = "this is too short: choose 10ms or more, with a unit, as in 5s";
        return Err(settings.error_at(SCAN_INTERVAL.name(), message));
    }
    let names = cluster_names(settings);
    let frame_keys = names.iter().map(|name| CLUSTER_FRAME_SIZE.name_for(name));
    for key in frame_keys.chain([FRAME_SIZE.name().to_owned()]) {
        let misread = settings.text(&key).and_then(misread_frame_size);
        warnings.extend(misread.map(|why| settings.warning_at(&key, why)));
    }
    for name in &names {
        let has_snapshots = settings.is_set_for(&CLUSTER_DIRS, name)
            || settings.is_set_for(&CLUSTER_JOBS, name)
            || settings.is_set_for(&CLUSTER_CONFIG, name);
        let unused = format!(
            "the Flink cluster {} applies to no job: set `{}`",
            quoted(name),
            CLUSTER_DIRS.name_for(name)
        );
        warnings.extend((!has_snapshots).then_some(unused));
    }
    Ok(())
}
