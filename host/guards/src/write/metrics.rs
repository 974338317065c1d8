//! Metrics from the `disk` section of the status report.

use weir_base::metrics::{Metrics, seconds};

use super::manual::ManualKind;
use super::status::{DiskStatus, VolumeStatus, WriterStatus};

weir_base::metrics! {
    /// The usage of the fullest volume.
    USAGE: Gauge = "weir_disk_usage_ratio" [];
    /// 1 while `client` writes are refused.
    LOCKED: Gauge = "weir_disk_write_locked" [];
    /// 1 while writes are refused or paced, but no server asks.
    ADVISORY: Gauge = "weir_disk_lock_advisory" [];
    /// The usage at which the fullest volume locks, as the policy states it, or else the setting.
    LIMIT: Gauge = "weir_disk_write_limit_ratio" [];
    /// The usage at which it unlocks.
    RECOVER: Gauge = "weir_disk_write_recover_ratio" [];
    /// 1 while an operator's `lock` or `unlock` overrules the policy.
    OVERRIDE: Gauge = "weir_disk_override" ["kind"];
    /// Rounds of samples.
    SAMPLES: Counter = "weir_disk_samples_total" [];
    /// Refused writes, with each retry. `by` is an agent's name, or `host` for the library and the
    /// HTTP API. Each `503` of `/v1/gate` counts. The Java client reports none.
    REFUSED_WRITES: Counter = "weir_refused_writes_total" ["class", "by"];
    /// Their bytes, where the caller gave a size.
    REFUSED_BYTES: Counter = "weir_refused_write_bytes_total" ["class", "by"];
    /// 1 while the class is refused.
    CLASS_LOCKED: Gauge = "weir_write_class_locked" ["class"];
    /// Its rate, while it is paced.
    CLASS_THROTTLE: Gauge = "weir_write_class_throttle_bytes_per_second" ["class"];
    /// The rate of each of the 16 heaviest tables or topics.
    WRITER_RATE: Gauge = "weir_writer_bytes_per_second" ["class", "writer"];
    /// 1 while the policy refuses that writer.
    WRITER_LOCKED: Gauge = "weir_writer_locked" ["class", "writer"];
    /// Its rate, while it is paced.
    WRITER_THROTTLE: Gauge = "weir_writer_throttle_bytes_per_second" ["class", "writer"];
    /// (size - available) / size. `dir` is the first of the volume's data folders.
    VOLUME_USAGE: Gauge = "weir_volume_usage_ratio" ["device", "dir"];
    /// The filesystem's size.
    SIZE: Gauge = "weir_volume_size_bytes" ["device", "dir"];
    /// What an unprivileged process may still write.
    AVAILABLE: Gauge = "weir_volume_available_bytes" ["device", "dir"];
    /// Its inodes, or 0 where the filesystem has no count.
    INODES: Gauge = "weir_volume_inodes" ["device", "dir"];
    /// Those that are free.
    FREE_INODES: Gauge = "weir_volume_available_inodes" ["device", "dir"];
    /// Over the last 30 to 60 s. It is negative while space is freed.
    FILL_RATE: Gauge = "weir_volume_fill_bytes_per_second" ["device", "dir"];
    /// 1 while the superblock is read-only.
    READ_ONLY: Gauge = "weir_volume_read_only" ["device", "dir"];
    /// 1 while its sample fails or hangs. The other figures are then the last known.
    STALE: Gauge = "weir_volume_stale" ["device", "dir"];
    /// The age of those figures.
    SAMPLE_AGE: Gauge = "weir_volume_sample_age_seconds" ["device", "dir"];
}

/// Adds the samples.
pub fn collect(disk: &DiskStatus, metrics: &mut Metrics) {
    let is_known = disk.volumes.iter().any(|volume| volume.usage_ratio.is_some());
    metrics.add(&USAGE, [], is_known.then_some(disk.usage_ratio));
    metrics.add(&LOCKED, [], disk.locked);
    metrics.add(&ADVISORY, [], disk.advisory);
    metrics.add(&LIMIT, [], disk.limit_ratio);
    metrics.add(&RECOVER, [], disk.recover_ratio);
    metrics.add(&SAMPLES, [], disk.samples);
    let in_force = disk.override_.as_ref().map(|it| it.kind);
    metrics.add(&OVERRIDE, ["lock"], in_force == Some(ManualKind::Lock));
    metrics.add(&OVERRIDE, ["unlock"], in_force == Some(ManualKind::Unlock));
    disk.writers.iter().for_each(|status| writer(status, metrics));
    disk.volumes.iter().for_each(|status| volume(status, metrics));
    for (name, class) in &disk.classes {
        metrics.add(&CLASS_LOCKED, [name], class.verdict == "reject");
        metrics.add(&CLASS_THROTTLE, [name], class.bytes_per_second);
        refusals(name, "host", class.refused_writes, class.refused_bytes, metrics);
    }
}

/// Each enforcer has series of its own, because its counts start again with its own process.
pub(crate) fn refusals(class: &str, by: &str, writes: u64, bytes: u64, metrics: &mut Metrics) {
    metrics.add(&REFUSED_WRITES, [class, by], writes);
    metrics.add(&REFUSED_BYTES, [class, by], bytes);
}

fn writer(writer: &WriterStatus, metrics: &mut Metrics) {
    let labels = [writer.report.class.as_str(), &writer.report.name];
    metrics.add(&WRITER_RATE, labels, writer.report.bytes_per_second);
    metrics.add(&WRITER_LOCKED, labels, writer.verdict == "reject");
    metrics.add(&WRITER_THROTTLE, labels, writer.throttle_bytes_per_second);
}

fn volume(volume: &VolumeStatus, metrics: &mut Metrics) {
    let labels = [volume.device.as_str(), volume.dirs.first().map_or("", String::as_str)];
    metrics.add(&STALE, labels, volume.stale);
    // A volume that was never sampled has no figures, and zeros would read as empty or full.
    let Some(usage) = volume.usage_ratio else { return };
    metrics.add(&VOLUME_USAGE, labels, usage);
    metrics.add(&SIZE, labels, volume.total_bytes);
    metrics.add(&AVAILABLE, labels, volume.available_bytes);
    metrics.add(&INODES, labels, volume.total_inodes);
    metrics.add(&FREE_INODES, labels, volume.available_inodes);
    metrics.add(&READ_ONLY, labels, volume.read_only);
    metrics.add(&FILL_RATE, labels, volume.fill_bytes_per_second);
    metrics.add(&SAMPLE_AGE, labels, volume.sample_age_ms.map(seconds));
}
