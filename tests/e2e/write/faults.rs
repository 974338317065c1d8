//! Disks and state folders that misbehave.

use std::fs;

use super::{LIMIT, verdict_at, wait_for_verdict};
use crate::guests::Guest;
use crate::support::{Disk, HungMount, Weir, has_alert, run, wait_until, weir_command};

fn message(answer: &serde_json::Value) -> &str {
    answer["message"].as_str().unwrap()
}

#[test]
fn used_up_inodes_lock_and_say_so() {
    let Some(disk) = Disk::new(16 << 20) else { return };
    let weir = Weir::new().on(&disk).start();
    disk.use_up_inodes();
    assert!(message(&wait_for_verdict(&weir, "reject")).contains("run out of inodes"));
    disk.free();
    wait_for_verdict(&weir, "allow");
}

#[test]
fn status_names_the_inodes_that_lock_and_says_when_protection_is_off() {
    let Some(disk) = Disk::new(16 << 20) else { return };
    let weir = Weir::new().on(&disk).set("weir.policy.write.inode-limit-ratio", "1e-9").start();
    let row = &weir.status()["headroom"][1];
    assert_eq!([&row["kind"], &row["health"]], ["inodes", "critical"]);
    weir.cli(["config", "set", "server.data-disk.write-limit-ratio=1.0"]).success();
    weir.cli(["status"]).says("protection is off");
}

#[test]
fn a_data_folder_that_weir_may_not_enter_is_guarded() {
    let Some(disk) = Disk::new(16 << 20) else { return };
    disk.fill_to(0.9);
    // Without its capabilities, even the namespace's root is bound by the folder's mode.
    let script = r#"mkdir -m 0 "$1/data" && mkfifo "$1/started" || exit
        setpriv --bounding-set -all --inh-caps -all "$0" run --json --listen 127.0.0.1:0 \
            --data-dir "$1/data" --state-dir "$1/state" >"$1/started" &
        read -r _ <"$1/started"
        "$0" status --json --state-dir "$1/state"
        kill $! && wait $!"#;
    let mut shell = disk.command("sh");
    shell.args(["-c", script]).arg(weir_command().get_program()).arg(disk.path());
    assert_eq!(run(&mut shell).success().json()["disk"]["locked"], true);
}

#[test]
fn a_read_only_filesystem_locks_and_a_read_only_mount_of_a_healthy_one_does_not() {
    let Some(disk) = Disk::new(16 << 20) else { return };
    disk.remount("bind,ro");
    let weir = Weir::new().on(&disk).start();
    assert_eq!(weir.verdict("client")["verdict"], "allow");

    disk.remount("ro");
    assert!(message(&wait_for_verdict(&weir, "reject")).contains("is read-only"));
    disk.remount("rw");
    wait_for_verdict(&weir, "allow");
}

#[test]
fn a_folder_that_goes_missing_is_reported_never_created_and_never_unlocks() {
    let Some(disk) = Disk::new(16 << 20) else { return };
    let folder = disk.outside().join("data");
    let mut weir =
        Weir::new().seeing(&disk).set("data.dir", disk.path().join("data").display()).start();
    assert!(has_alert(&weir.status(), "does not exist"));
    assert_eq!(weir.verdict("client")["verdict"], "allow");

    fs::create_dir(&folder).unwrap();
    assert_eq!(verdict_at(&weir, &disk, 0.9)["verdict"], "reject");
    fs::remove_dir(&folder).unwrap();
    weir.wait_for_status("a stale volume", |status| status["disk"]["volumes"][0]["stale"] == true);
    disk.free();
    weir.stop();
    weir.restart();
    assert!(message(&weir.verdict("client")).contains("cannot be sampled"));
    assert!(!folder.exists());

    weir.cli(["config", "set", &format!("{LIMIT}=1.0")]).success();
    wait_for_verdict(&weir, "allow");
}

#[test]
fn a_filesystem_that_hangs_blocks_neither_the_start_nor_another_disk_nor_the_stop() {
    let Some(disk) = Disk::new(16 << 20) else { return };
    let hung = tempfile::tempdir().unwrap();
    let Some(_mount) = HungMount::over(hung.path(), &disk) else { return };

    let mut weir = Weir::new().on(&disk).args(["--data-dir".as_ref(), hung.path()]).start();
    assert!(has_alert(&weir.status(), "its sample hangs"));
    let threads = || fs::read_dir(format!("/proc/{}/task", weir.pid())).unwrap().count();
    let before = threads();
    assert_eq!(verdict_at(&weir, &disk, 0.9)["verdict"], "reject");
    assert_eq!(verdict_at(&weir, &disk, 0.5)["verdict"], "allow");
    assert!(threads() <= before + 1);
    weir.stop();
}

#[test]
fn the_lock_survives_a_swap_and_a_kill_with_the_state_on_the_full_disk() {
    let Some(disk) = Disk::new(16 << 20) else { return };
    // The first look at the disk finds it wholly full, so the lock is recorded with no block free.
    let mut weir = Weir::new().on(&disk).state_in(disk.path().join("state")).start();
    let record = disk.outside().join("state/write-lock");
    wait_until("the record to be allocated", || record.exists());
    weir.signal(rustix::process::Signal::STOP);
    disk.fill_to(1.0);
    weir.signal(rustix::process::Signal::CONT);
    wait_for_verdict(&weir, "reject");
    wait_until("the lock to be recorded", || {
        String::from_utf8_lossy(&fs::read(&record).unwrap()).contains("client")
    });

    weir.write_policy("write.wasm", &Guest::new(weir::policy::DecisionKind::Write).build());
    let status =
        weir.wait_for_status("the swap", |status| status["policies"]["write"]["source"] == "file");
    assert!(has_alert(&status, "No space left"), "{status}");

    weir.restart();
    assert_eq!(verdict_at(&weir, &disk, 0.82)["verdict"], "reject");
    weir.restart();
    assert_eq!(weir.verdict("client")["verdict"], "reject");
    assert_eq!(verdict_at(&weir, &disk, 0.79)["verdict"], "allow");
}

#[test]
fn a_read_only_state_folder_is_read_and_reported_and_guarding_goes_on() {
    let Some(disk) = Disk::new(16 << 20) else { return };
    let state = disk.another(8 << 20);
    let mut weir = Weir::new().on(&disk).state_in(state.path().join("state")).start();
    assert_eq!(verdict_at(&weir, &disk, 0.9)["verdict"], "reject");
    weir.stop();

    disk.fill_to(0.82);
    state.remount("ro");
    weir.restart();
    assert_eq!(weir.verdict("client")["verdict"], "reject");
    weir.wait_for_alert("Read-only file system");
    weir.cli(["config", "set", "--local", &format!("{LIMIT}=1.0")]).success();
    wait_for_verdict(&weir, "allow");
}

#[test]
fn a_state_folder_of_corrupt_files_starts_locked_until_usage_is_at_recover() {
    let Some(disk) = Disk::new(16 << 20) else { return };
    let mut weir = Weir::new().on(&disk).start();
    assert_eq!(weir.serve("backoff", &Guest::delaying(1).build())["source"], "file");
    weir.cli(["config", "set", "--local", "server.data-disk.check-interval=5s"]).success();
    assert_eq!(verdict_at(&weir, &disk, 0.82)["verdict"], "allow");
    weir.stop();

    for folder in [weir.state_dir().to_owned(), weir.state_dir().join("modules-v1")] {
        let files = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
        files
            .filter(|path| path.is_file())
            .for_each(|path| fs::write(path, b"\xff\0garbage").unwrap());
    }
    weir.restart();
    let status = weir.status();
    assert!(has_alert(&status, "policy-backoff.json.corrupt"), "{status}");
    assert_eq!(status["policies"]["backoff"]["source"], "file");
    assert_eq!(weir.verdict("client")["verdict"], "reject");
    assert_eq!(verdict_at(&weir, &disk, 0.79)["verdict"], "allow");
}

#[test]
fn the_disk_under_an_unmounted_volume_does_not_stand_in_for_it() {
    let Some(disk) = Disk::new(16 << 20) else { return };
    let weir = Weir::new().on(&disk).start();
    assert_eq!(verdict_at(&weir, &disk, 0.9)["verdict"], "reject");
    run(disk.command("umount").arg("--lazy").arg(disk.path())).success();
    let status = weir.wait_for_alert("no longer mounted");
    assert_eq!([&status["disk"]["locked"], &status["disk"]["volumes"][0]["stale"]], [true, true]);

    run(disk.command("mount").args(["-t", "tmpfs", "-o", "size=16m", "tmpfs"]).arg(disk.path()))
        .success();
    wait_for_verdict(&weir, "allow");
}
