//! Disk protection on a small real filesystem.

mod faults;
mod filesystems;
mod floor;
mod manual;

use serde_json::{Value, json};

use crate::support::{Disk, Weir, wait_for};

pub(crate) const LIMIT: &str = "server.data-disk.write-limit-ratio";
const RECOVER: &str = "server.data-disk.write-recover-ratio";

/// The client verdict, once the host has seen the disk as it is now.
pub(crate) fn verdict_at(weir: &Weir, disk: &Disk, usage: f64) -> Value {
    disk.fill_to(usage);
    let seen =
        |status: &Value| (status["disk"]["usage_ratio"].as_f64().unwrap() - usage).abs() < 0.002;
    weir.wait_for_status("a sample of the new usage", seen);
    weir.verdict("client")
}

#[track_caller]
pub(crate) fn wait_for_verdict(weir: &Weir, wanted: &str) -> Value {
    wait_for(wanted, || Some(weir.verdict("client")).filter(|answer| answer["verdict"] == wanted))
}

#[test]
fn a_filling_disk_locks_stays_locked_at_82_percent_and_recovers() {
    let Some(disk) = Disk::new(16 << 20) else { return };
    let weir = Weir::new().on(&disk).config("tablet-server.id: 7\n").start();
    assert_eq!(verdict_at(&weir, &disk, 0.84), json!({"verdict": "allow"}));
    assert_eq!(weir.get("/v1/gate").status, 200);

    let message = "TabletServer 7 has rejected writes because the data disk usage reached 87.50% \
                   (limit: 85.00%). Free up space or scale the cluster.";
    disk.fill_to(0.875);
    let refusal = wait_for("the message", || {
        Some(weir.verdict("client")).filter(|v| v["message"] == message)
    });
    assert_eq!(
        refusal,
        json!({"verdict": "reject", "error": "DISK_WRITE_LOCKED", "code": 70, "retriable": true, "message": message})
    );
    assert_eq!(weir.verdict("replication")["verdict"], "allow");
    assert_eq!(weir.get("/v1/gate").status, 503);

    assert_eq!(verdict_at(&weir, &disk, 0.82)["verdict"], "reject");
    assert_eq!(weir.status()["disk"]["locked"], true);
    assert_eq!(verdict_at(&weir, &disk, 0.79)["verdict"], "allow");
}

#[test]
fn the_first_answer_already_knows_the_disk_and_a_lock_is_advisory_until_a_server_asks() {
    let Some(disk) = Disk::new(16 << 20) else { return };
    disk.fill_to(0.9);
    let weir = Weir::new().on(&disk).start();
    let status = weir.status();
    assert_eq!([&status["disk"]["locked"], &status["disk"]["advisory"]], [true, true]);
    assert_eq!(status["disk"]["volumes"][0]["device"], "tmpfs");
    weir.cli(["status"]).says("advisory");

    assert_eq!(weir.verdict("client")["verdict"], "reject");
    assert_eq!(weir.status()["disk"]["advisory"], false);
}

#[test]
fn the_ratios_change_at_run_time_together_and_the_lock_carries_over() {
    let Some(disk) = Disk::new(16 << 20) else { return };
    let weir = Weir::new().on(&disk).start();
    assert_eq!(verdict_at(&weir, &disk, 0.5)["verdict"], "allow");

    weir.cli(["config", "set", &format!("{LIMIT}=0.4")])
        .fails_with("Invalid disk write-limit configuration:");
    weir.cli(["config", "set", &format!("{LIMIT}=40%"), &format!("{RECOVER}=0.3")]).success();
    wait_for_verdict(&weir, "reject");

    // A higher limit alone does not unlock: usage must still come down to recover.
    weir.cli(["config", "set", &format!("{LIMIT}=0.9")]).success();
    wait_for("the new limit", || {
        weir.verdict("client")["message"].as_str()?.contains("90.00%").then_some(())
    });

    weir.cli(["config", "unset", LIMIT, RECOVER]).success();
    wait_for_verdict(&weir, "allow");
    weir.write_config(&format!("{LIMIT}: 0.45\n{RECOVER}: 0.2\n"));
    wait_for_verdict(&weir, "reject");
    weir.write_config(&format!("{LIMIT}: 1.0\n{RECOVER}: 0.2\n"));
    wait_for_verdict(&weir, "allow");
}

#[test]
fn a_shorter_check_interval_ends_a_long_wait() {
    let Some(disk) = Disk::new(16 << 20) else { return };
    disk.remount("nr_inodes=1000000000");
    let interval = "server.data-disk.check-interval";
    let weir = Weir::new()
        .on(&disk)
        .set("weir.policy.write.fastest-fill", "1b")
        .set(interval, "1h")
        .start();
    weir.cli(["config", "set", &format!("{interval}=20ms")]).success();
    weir.wait_for_status("many samples", |status| status["disk"]["samples"].as_u64() > Some(10));
    assert_eq!(verdict_at(&weir, &disk, 0.9)["verdict"], "reject");
}

#[test]
fn the_fullest_of_several_filesystems_decides_for_every_class_but_replication() {
    let Some(roomy) = Disk::new(16 << 20) else { return };
    let full = roomy.another(8 << 20);
    full.fill_to(0.95);
    let folders = ["a", "b"].map(|name| {
        std::fs::create_dir(roomy.outside().join(name)).unwrap();
        roomy.path().join(name).display().to_string()
    });
    let dirs = format!("{},{}", folders.join(","), full.path().display());
    let config = format!("data.dirs: {dirs}\nweir.write.classes: bulk\n");
    let weir = Weir::new().seeing(&roomy).config(&config).start();

    let status = weir.status();
    assert_eq!(status["disk"]["volumes"].as_array().unwrap().len(), 2);
    assert_eq!(status["disk"]["volumes"][0]["dirs"], json!(folders));
    let verdicts =
        ["client", "bulk", "replication"].map(|class| weir.verdict(class)["verdict"].clone());
    assert_eq!(verdicts, ["reject", "reject", "allow"]);
}
