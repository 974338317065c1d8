//! The incident, both races with Fluss's unversioned writes, and SIGKILL.

use std::time::Instant;

use serde_json::Value;

use super::fluss::{Fluss, MARK};
use super::incident::{self, BUDGET};
use super::relay::{GET_DATA, Relay, SET_DATA};
use super::{keeper, soak, table, wait_for_lead};
use crate::support::zookeeper::Ensemble;
use crate::support::{has_alert, run, weir_command};

#[test]
fn the_incidents_table_commits_on_through_three_trims() {
    // A server keeps its last 500 transactions in memory, and each of these is most of a megabyte.
    let Some(zookeeper) = Ensemble::builder().jvm_flag("-Xmx1500m").start() else { return };
    let mut fluss = Fluss::on(zookeeper, incident::entries(incident::ENTRIES));
    assert_eq!(fluss.bytes(), incident::BYTES);
    fluss.write(fluss.read(), 1).expect_err("without a keeper the server hangs up");
    fluss.reconnect();

    let weir = keeper(&fluss, &fluss.address()).start();
    fluss.wait_for_room();
    // One entry at a time makes 3,000 commits, and 2 GB of ZooKeeper's log.
    let entries_per_commit = if soak().is_some() { 1 } else { 32 };
    while fluss.archives().len() < 3 {
        fluss.commit(entries_per_commit);
        fluss.wait_for_room();
    }
    assert!((BUDGET / 2 - 210..=BUDGET / 2).contains(&fluss.bytes()), "{}", fluss.bytes());
    fluss.assert_nothing_lost();

    let listed = fluss.read().len();
    let status = weir.wait_for_status("three trims", |s| table(s)["entries"] == listed);
    assert_eq!(status["retention"]["trims"], 3);
    assert_eq!(status["retention"]["dropped_entries"], fluss.committed.len() - listed);
    assert_eq!(table(&status)["commits_since_readable"], fluss.committed.len());
    assert_eq!(weir.metric(r#"weir_retention_trims_total{outcome="written"}"#), Some(3.0));
}

#[test]
fn a_commit_between_the_keepers_read_and_write_is_kept() {
    let Some(mut fluss) = Fluss::with(incident::entries(4_500)) else { return };
    let relay = Relay::to(fluss.zookeeper.member_address(0));
    let write = relay.hold_next(SET_DATA);
    let weir = keeper(&fluss, &relay.address).set("weir.zookeeper.session-timeout", "60s").start();

    let write = write.wait();
    assert_eq!(fluss.archives().len(), 1, "the archive comes before the write");
    fluss.commit(1);
    write.release();

    let status = weir.wait_for_status("the second try", |s| s["retention"]["trims"] == 1);
    assert_eq!(status["retention"]["conflicts"], 1);
    fluss.commit(1);
    fluss.assert_nothing_lost();
}

#[test]
fn a_trim_that_a_commit_overwrites_is_made_again_and_five_in_a_row_raise_an_alert() {
    let Some(mut fluss) = Fluss::with(incident::entries(4_500)) else { return };
    let weir = keeper(&fluss, &fluss.address()).start();
    let alerts = |status: &Value| has_alert(status, "table 42 has lost 5 trims in a row");

    for undone in 0..=5 {
        if undone > 0 {
            // What a commit holds that read before the trim.
            fluss.write(fluss.committed.clone(), 1).unwrap();
        }
        let status = weir.wait_for_status("a trim", |s| s["retention"]["trims"] == undone + 1);
        assert_eq!(status["retention"]["undone"], undone);
        assert_eq!(alerts(&status), undone == 5);
        assert!(fluss.bytes() <= BUDGET / 2);
        fluss.assert_nothing_lost();
    }
    fluss.commit(1);
    weir.wait_for_status("the alert to end", |status| !alerts(status));
    fluss.assert_nothing_lost();
}

#[test]
fn the_trim_command_wins_both_races_too() {
    let Some(mut fluss) = Fluss::with(incident::entries(4_500)) else { return };
    let relay = Relay::to(fluss.zookeeper.member_address(0));
    let mut command = weir_command();
    command.args(["zk", "trim", "--apply", "--root", super::ROOT, "--zookeeper", &relay.address]);
    command.args(["--set", "weir.zookeeper.session-timeout=60s"]);
    command.arg("--archive-dir").arg(fluss.archive_dir());
    let write = relay.hold_next(SET_DATA);
    let trim = std::thread::spawn(move || run(&mut command));

    let write = write.wait();
    fluss.commit(1);
    let retry = relay.hold_next(SET_DATA);
    write.release();
    let retry = retry.wait();
    let second_look = relay.hold_next(GET_DATA);
    retry.release();
    let second_look = second_look.wait();
    fluss.write(fluss.committed.clone(), 1).unwrap();
    second_look.release();

    trim.join().unwrap().success().says("dropped");
    assert!(fluss.bytes() <= BUDGET / 2);
    fluss.assert_nothing_lost();
}

#[test]
fn sigkill_at_any_point_of_a_trim_loses_nothing() {
    let Some(mut fluss) = Fluss::with(incident::entries(4_500)) else { return };
    let relay = Relay::to(fluss.zookeeper.member_address(0));
    let write = relay.hold_next(SET_DATA);
    // A killed leader is waited for until its session expires.
    let mut weir =
        keeper(&fluss, &relay.address).set("weir.zookeeper.session-timeout", "3s").start();

    // First at the worst point, with the entries archived and the write on its way.
    let write = write.wait();
    weir.kill();
    drop(write);
    fluss.assert_nothing_lost();
    weir.restart();
    fluss.wait_for_room();
    assert_eq!(fluss.archives().len(), 1, "the second try had nothing new to archive");

    let overfill = |fluss: &mut Fluss| fluss.commit(4_200 - fluss.read().len());
    overfill(&mut fluss);
    let start = Instant::now();
    fluss.wait_for_room();
    let mut window = start.elapsed();

    let seed = fastrand::u64(..);
    println!("seed {seed}, and a trim takes {window:?}");
    let mut random = fastrand::Rng::with_seed(seed);
    for _ in 0..soak().unwrap_or(3) {
        let archives = fluss.archives().len();
        overfill(&mut fluss);
        std::thread::sleep(window.mul_f64(random.f64()));
        weir.kill();
        let (archived, written) = (fluss.archives().len() > archives, fluss.bytes() <= MARK);
        println!("killed with archived={archived} written={written}");
        // Keeps most kills inside the trim, however busy the machine is.
        window = window.mul_f64(if written { 0.7 } else { 1.1 });
        fluss.assert_nothing_lost();

        fluss.commit(1);
        weir.restart();
        wait_for_lead(&weir);
        fluss.wait_for_room();
        fluss.assert_nothing_lost();
    }
}
