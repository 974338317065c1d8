//! Metrics from the `fleet` section of the status report.

use weir_base::metrics::Metrics;

use crate::members::FleetStatus;
use crate::view::Discovery;

weir_base::metrics! {
    /// The hosts that this one sees: `known`, and of those `missing`, `different` and `locked`.
    HOSTS: Gauge = "weir_fleet_hosts" ["state"];
    /// 1 while what the store holds is not taken.
    STORE_ERROR: Gauge = "weir_fleet_store_error" [];
    /// The number of the manifest that this host has taken.
    SERIAL: Gauge = "weir_fleet_manifest_serial" [];
    /// 1 while the store still has a rollout that this host has halted.
    HALTED: Gauge = "weir_fleet_rollout_halted" ["decision"];
}

/// Adds the samples.
pub fn collect(fleet: &FleetStatus, metrics: &mut Metrics) {
    if fleet.found_by != Discovery::None {
        metrics.add(&HOSTS, ["known"], fleet.hosts);
        metrics.add(&HOSTS, ["missing"], fleet.missing);
        metrics.add(&HOSTS, ["different"], fleet.different);
        metrics.add(&HOSTS, ["locked"], fleet.locked);
    }
    let Some(store) = &fleet.store else { return };
    metrics.add(&STORE_ERROR, [], store.error.is_some());
    metrics.add(&SERIAL, [], store.serial.unwrap_or(0));
    for (decision, progress) in &store.policies {
        metrics.add(&HALTED, [decision], progress.halt.is_some());
    }
}
