//! Metrics from the `disk` section of the status report.

use weir_base::metrics::Metrics;

use super::manual::ManualKind;
use super::status::{DiskStatus, VolumeStatus, WriterStatus};

/// Adds the samples.
pub fn collect(disk: &DiskStatus, metrics: &mut Metrics) {
    let is_known = disk.volumes.iter().any(|volume| volume.usage_ratio.is_some());
    let usage = is_known.then_some(disk.usage_ratio);
    metrics.gauge("weir_disk_usage_ratio", "Usage of the fullest volume.", &[], usage);
    metrics.gauge("weir_disk_write_locked", "Whether client writes are refused.", &[], disk.locked);
    let help = "Whether writes are refused or paced while no server is asking.";
    metrics.gauge("weir_disk_lock_advisory", help, &[], disk.advisory);
    let help = "The usage at which client writes are refused.";
    metrics.gauge("weir_disk_write_limit_ratio", help, &[], disk.limit_ratio);
    let help = "The usage at which client writes are allowed again.";
    metrics.gauge("weir_disk_write_recover_ratio", help, &[], disk.recover_ratio);
    metrics.counter("weir_disk_samples_total", "Rounds of samples.", &[], disk.samples);
    for (kind, name) in [(ManualKind::Lock, "lock"), (ManualKind::Unlock, "unlock")] {
        let is_in_force = disk.override_.as_ref().is_some_and(|it| it.kind == kind);
        let help = "Whether an operator's lock or unlock overrules the policy.";
        metrics.gauge("weir_disk_override", help, &[("kind", name)], is_in_force);
    }
    disk.writers.iter().for_each(|status| writer(status, metrics));
    disk.volumes.iter().for_each(|status| volume(status, metrics));
    for (name, class) in &disk.classes {
        let labels = &[("class", name.as_str())];
        let help = "Whether the class's writes are refused.";
        metrics.gauge("weir_write_class_locked", help, labels, class.verdict == "reject");
        let help = "The rate that the class is paced to, while it is.";
        let rate = class.bytes_per_second;
        metrics.gauge("weir_write_class_throttle_bytes_per_second", help, labels, rate);
    }
}

fn writer(writer: &WriterStatus, metrics: &mut Metrics) {
    let labels = &[("class", writer.report.class.as_str()), ("writer", &writer.report.name)];
    let help = "What one of the heaviest tables or topics takes.";
    metrics.gauge("weir_writer_bytes_per_second", help, labels, writer.report.bytes_per_second);
    let help = "Whether the policy refuses this writer.";
    metrics.gauge("weir_writer_locked", help, labels, writer.verdict == "reject");
    let help = "The rate that this writer is paced to, while it is.";
    metrics.gauge(
        "weir_writer_throttle_bytes_per_second",
        help,
        labels,
        writer.throttle_bytes_per_second,
    );
}

fn volume(volume: &VolumeStatus, metrics: &mut Metrics) {
    let dir = volume.dirs.first().map_or("", String::as_str);
    let labels = &[("device", volume.device.as_str()), ("dir", dir)];
    let help = "Whether the latest sample failed or hangs.";
    metrics.gauge("weir_volume_stale", help, labels, volume.stale);
    // A volume that was never sampled has no figures, and zeros would read as empty or full.
    let Some(usage) = volume.usage_ratio else { return };
    let mut gauge = |name, help, value: f64| metrics.gauge(name, help, labels, value);
    gauge("weir_volume_usage_ratio", "(size - available) / size.", usage);
    gauge("weir_volume_size_bytes", "The filesystem's size.", volume.total_bytes as f64);
    let help = "What an unprivileged process may still write.";
    gauge("weir_volume_available_bytes", help, volume.available_bytes as f64);
    gauge("weir_volume_inodes", "Total inodes, or 0 if not counted.", volume.total_inodes as f64);
    gauge("weir_volume_available_inodes", "Free inodes.", volume.available_inodes as f64);
    gauge("weir_volume_read_only", "Whether the filesystem is read-only.", volume.read_only.into());
    let help = "How fast the volume fills, averaged over about a minute.";
    gauge("weir_volume_fill_bytes_per_second", help, volume.fill_bytes_per_second);
    let age = volume.sample_age_ms.map(|ms| ms as f64 / 1000.0);
    metrics.gauge(
        "weir_volume_sample_age_seconds",
        "The age of the last good sample.",
        labels,
        age,
    );
}
