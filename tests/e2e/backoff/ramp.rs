//! The built-in write policy's ramp, on a real disk.

use serde_json::Value;

use crate::support::{Disk, Weir, wait_for};

const MIB: f64 = (1 << 20) as f64;

fn await_verdict(weir: &Weir, what: &str, wanted: impl Fn(&Value) -> bool) {
    wait_for(what, || Some(weir.verdict("client")).filter(&wanted));
}

#[test]
fn the_rate_falls_as_the_disk_fills_but_only_when_asked_to() {
    let Some(disk) = Disk::new(16 << 20) else { return };
    let host = || Weir::new().on(&disk).set("server.data-disk.check-interval", "100ms");
    let plain = host().start();
    let ramped = host()
        .set("weir.policy.write.throttle-from-ratio", "45%")
        .set("weir.policy.write.throttle-rate", "8mb")
        .start();
    await_verdict(&ramped, "no throttle", |reply| reply["verdict"] == "allow");

    for (usage, mib_per_second) in [(0.5, 7.0), (0.65, 4.0), (0.8, 1.0)] {
        disk.fill_to(usage);
        await_verdict(&ramped, "a lower rate", |reply| {
            let rate = reply["bytes_per_second"].as_f64().unwrap_or(0.0);
            reply["verdict"] == "throttle" && (rate / MIB - mib_per_second).abs() < 0.02
        });
        assert_eq!(ramped.verdict("replication")["verdict"], "allow");
    }
    plain.wait_for_status("the sample", |status| {
        status["disk"]["usage_ratio"].as_f64() > Some(0.79)
    });
    assert_eq!(plain.verdict("client")["verdict"], "allow");

    disk.fill_to(0.9);
    await_verdict(&ramped, "the lock", |reply| reply["code"] == 70);
    disk.fill_to(0.7);
    await_verdict(&ramped, "the ramp again", |reply| reply["verdict"] == "throttle");
    disk.free();
    await_verdict(&ramped, "full speed", |reply| reply["verdict"] == "allow");
}
