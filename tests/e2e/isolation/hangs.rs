//! A log, a state folder and a policy folder that stop answering.

use std::net::TcpStream;

use rustix::process::Signal;

use crate::cluster::admit;
use crate::guests::Guest;
use crate::support::{Disk, FreezableDisk, HungMount, Weir, has_alert, sha256, wait_until};
use crate::write::{LIMIT, verdict_at};

fn closed(message: &str) -> Vec<u8> {
    Guest::rejecting(message, message.len()).build()
}

#[test]
fn a_log_on_a_frozen_disk_holds_up_no_verdict_and_loses_nothing_that_fits_its_queue() {
    let (Some(disk), Some(logs)) = (Disk::new(16 << 20), FreezableDisk::new()) else { return };
    let weir = Weir::new().on(&disk).log_in(logs.path().join("log")).start();
    let frozen = logs.freeze();
    for _ in 0..2 {
        assert_eq!(verdict_at(&weir, &disk, 0.9)["verdict"], "reject");
        assert_eq!(verdict_at(&weir, &disk, 0.5)["verdict"], "allow");
    }
    weir.serve("write", &closed("swapped"));
    assert_eq!(weir.get("/readyz").status, 200);
    assert!(!weir.log().contains("writes are refused"));

    drop(frozen);
    weir.wait_for_log("a new generation serves");
    assert_eq!(weir.log().matches("writes are allowed again").count(), 2);
}

#[test]
fn a_log_on_a_full_disk_counts_the_lines_that_it_loses() {
    let Some(disk) = Disk::new(1 << 20) else { return };
    disk.fill_to(1.0);
    let weir = Weir::new().log_in(disk.outside().join("log")).start();
    wait_until("a lost line", || weir.metric("weir_log_lines_dropped_total") >= Some(1.0));
}

#[test]
fn a_frozen_state_folder_holds_up_no_change_and_catches_up_when_it_thaws() {
    let Some(state) = FreezableDisk::new() else { return };
    let mut weir = Weir::new().state_in(state.path().join("state")).start();
    weir.serve("write", &closed("first"));
    let frozen = state.freeze();

    assert_eq!(weir.serve("write", &closed("second"))["unsaved"], true);
    weir.wait_for_alert("does not answer: check for a hung or frozen mount");
    weir.cli(["policy", "rollback", "write"]).success();
    weir.wait_for_policy("write", "the rollback", |it| it["sha256"] == sha256(&closed("first")));
    weir.cli(["config", "set", "--local", &format!("{LIMIT}=0.99")]).success();

    assert_eq!(admit(&weir, "db.t", 1)["verdict"], "allow");

    drop(frozen);
    weir.wait_for_status("the writes", |status| {
        status["policies"]["write"]["unsaved"] == false && !has_alert(status, "state folder")
    });
    weir.stop();
    weir.restart();
    assert_eq!(weir.verdict("client")["message"], "first");
    weir.cli(["config", "show"]).says("0.99");
}

#[test]
fn a_host_on_a_frozen_state_folder_gives_way_to_the_next_one() {
    let Some(state) = FreezableDisk::new() else { return };
    let mut next = Weir::new().state_in(state.path().join("state"));
    let weir = Weir::new().state_in(next.state_dir()).start();
    weir.serve("write", &closed("saved"));
    next.write_policy("write.wasm", &closed("saved"));
    let _frozen = state.freeze();
    weir.serve("write", &closed("unsaved"));

    // The kernel keeps the process until the thaw, but its port and its folder are free.
    weir.signal(Signal::TERM);
    wait_until("the port to close", || TcpStream::connect(weir.address()).is_err());
    wait_until("the next host to start", || next.try_start().is_ok());
    assert_eq!(next.verdict("client")["message"], "saved");
    next.cli(["status"]).says("write");
}

#[test]
fn a_state_folder_that_hangs_on_every_call_blocks_neither_a_swap_nor_the_stop_nor_a_start() {
    let Some(disk) = Disk::new(16 << 20) else { return };
    let mut weir = Weir::new().on(&disk).start();
    let Some(_mount) = HungMount::over(weir.state_dir(), &disk) else { return };
    assert_eq!(weir.serve("backoff", &Guest::delaying(1).build())["unsaved"], true);
    weir.wait_for_alert("hung or frozen mount");
    weir.stop();

    weir.start_serving().ok().unwrap();
    weir.wait_for_policy("backoff", "the file", |it| it["source"] == "file");
    assert_eq!(verdict_at(&weir, &disk, 0.9)["verdict"], "reject");
    assert_eq!(verdict_at(&weir, &disk, 0.5)["verdict"], "allow");
    weir.wait_for_alert("hung or frozen mount");
    weir.stop();
}

#[test]
fn a_policy_folder_that_hangs_is_reported_and_blocks_neither_a_rollback_nor_the_stop() {
    let Some(disk) = Disk::new(16 << 20) else { return };
    let mut weir = Weir::new().on(&disk).start();
    weir.serve("write", &closed("first"));
    weir.serve("write", &closed("second"));
    let Some(_mount) = HungMount::over(&weir.policy_dir(), &disk) else { return };
    weir.wait_for_alert("cannot be read (no answer within 5");
    assert_eq!(weir.verdict("client")["message"], "second");
    weir.cli(["policy", "rollback", "write"]).success();
    wait_until("the rollback", || weir.verdict("client")["message"] == "first");
    weir.stop();
}
