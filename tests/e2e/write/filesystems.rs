//! Filesystems whose figures are not those of a plain disk, and the switch of each kind of lock.

use super::wait_for_verdict;
use crate::support::{Disk, MadeUpDisk, Weir};

const PLENTY: [u64; 2] = [100_000, 90_000];

/// openebs/dynamic-localpv-provisioner#150
#[test]
fn folders_with_equal_quotas_on_one_device_are_judged_each_by_itself() {
    let Some(disk) = Disk::new(1 << 20) else { return };
    let Some(mut quotas) = MadeUpDisk::beside(&disk, "quotas") else { return };
    let (a, b) = (quotas.set("a", 99, PLENTY), quotas.set("b", 10, PLENTY));
    let weir = Weir::new().seeing(&disk).args(["--data-dir"]).args([a]);
    let mut weir = weir.args(["--data-dir"]).args([b]);
    for (a, b) in [(99, 10), (10, 99)].repeat(4) {
        quotas.set("a", a, PLENTY);
        quotas.set("b", b, PLENTY);
        weir.restart();
        assert_eq!(weir.verdict("client")["verdict"], "reject", "at {a}% and {b}%");
        assert_eq!(weir.status()["disk"]["volumes"].as_array().unwrap().len(), 2);
    }

    quotas.set("b", 10, PLENTY);
    wait_for_verdict(&weir, "allow");
    assert_eq!(weir.status()["disk"]["volumes"].as_array().unwrap().len(), 1);
    quotas.set("b", 10, [100_000, 5]);
    assert!(wait_for_verdict(&weir, "reject")["message"].as_str().unwrap().contains("inodes"));
}

/// minio/minio#16815
#[test]
fn no_free_inodes_lock_a_fuse_filesystem_only_once_it_has_shown_some_and_never_ceph() {
    let Some(disk) = Disk::new(1 << 20) else { return };
    for (subtype, verdict) in [("ceph-fuse", "allow"), ("other", "reject")] {
        let Some(mut fuse) = MadeUpDisk::beside(&disk, subtype) else { return };
        let dir = fuse.set("data", 10, [52, 0]);
        let mut weir = Weir::new().seeing(&disk).args(["--data-dir"]).args([dir]).start();
        let status = weir.status();
        assert_eq!(status["disk"]["volumes"][0]["fs_type"], format!("fuse.{subtype}"));
        assert_eq!(status["health"], "ok");

        for (percent, free_inodes) in [(25, 40), (50, 0)] {
            fuse.set("data", percent, [52, free_inodes]);
            let usage = percent as f64 / 100.0;
            weir.wait_for_status("a sample", |it| it["disk"]["usage_ratio"] == usage);
        }
        assert_eq!(weir.verdict("client")["verdict"], verdict);
        weir.stop();
        weir.restart();
        assert_eq!(weir.verdict("client")["verdict"], verdict, "after a restart");
    }
}

#[test]
fn a_filesystem_that_gives_no_size_is_not_green() {
    let weir = Weir::new().args(["--data-dir", "/proc"]).start();
    assert_eq!(weir.status()["health"], "unknown");
    weir.cli(["status"]).says("its filesystem gives no size");
}

#[test]
fn each_kind_of_lock_can_be_turned_off_alone() {
    let Some(disk) = Disk::new(16 << 20) else { return };
    let data = disk.outside().join("data");
    std::fs::create_dir(&data).unwrap();
    let mut weir = Weir::new().seeing(&disk).args(["--data-dir"]).args([disk.path().join("data")]);
    let turn_off = |weir: &Weir, cause: &str, switch: &str| {
        let refusal = wait_for_verdict(weir, "reject");
        assert!(refusal["message"].as_str().unwrap().contains(cause), "{refusal}");
        weir.cli(["config", "set", &format!("weir.policy.write.{switch}")]).success();
        wait_for_verdict(weir, "allow");
    };

    disk.use_up_inodes();
    weir.restart();
    turn_off(&weir, "until 30 more are free", "inode-limit-ratio=1.0");
    disk.remount("ro");
    turn_off(&weir, "read-only", "lock-read-only=false");
    disk.remount("rw");

    disk.free();
    disk.fill_to(0.9);
    wait_for_verdict(&weir, "reject");
    weir.stop();
    std::fs::remove_dir(&data).unwrap();
    weir.restart();
    turn_off(&weir, "cannot be sampled", "lock-unsampled=false");
}
