//! Write verdicts, through the memory-mapped page.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use weir_guards::write::page::{Page, PageVerdict};

use super::start_jvm;
use crate::support::{Dialogue, Disk, TIMEOUT, Weir, wait_until};

const LOCKED: &str = "refused 70 DISK_WRITE_LOCKED true ";
const SOON: Duration = Duration::from_secs(2);
const NEVER: Duration = Duration::from_secs(3600);

fn host(disk: &Disk) -> (Weir, PathBuf) {
    let weir = Weir::new().on(disk).set("server.data-disk.check-interval", "50ms");
    let page = weir.path("verdicts");
    (weir.set("weir.page.file", page.display()), page)
}

/// Has the JVM open the page, and returns the page's state.
fn open(jvm: &mut Dialogue, page: &Path, stale_after: Duration, allow_after: Duration) -> String {
    let [stale, allow] = [stale_after, allow_after].map(|time| time.as_millis().to_string());
    jvm.ask(&["open", page.to_str().unwrap(), &stale, &allow])
}

fn set_up() -> Option<(Disk, Dialogue)> {
    Some((Disk::new(16 << 20)?, start_jvm()?))
}

#[test]
fn a_server_is_refused_while_the_disk_is_full() {
    let Some((disk, mut jvm)) = set_up() else { return };
    let (weir, page) = host(&disk);
    assert_eq!(open(&mut jvm, &page, NEVER, NEVER), "ABSENT");
    jvm.expect(&["check", "client"], "ok");

    let weir = weir.start();
    jvm.wait_for(&["state"], "LIVE");
    let allocated: u64 = jvm.ask(&["allocated", "client"]).parse().unwrap();
    assert!(allocated < 10_000, "a million checks allocated {allocated} bytes");

    disk.fill_to(0.9);
    wait_until("the page to give the message that HTTP gives", || {
        let verdict = weir.verdict("client");
        let answer = jvm.ask(&["check", "client"]);
        answer.strip_prefix(LOCKED).is_some_and(|text| verdict["message"] == text)
    });
    jvm.expect(&["acquire", "client", "1"], LOCKED);
    jvm.expect(&["reserve", "client", "1"], LOCKED);
    jvm.expect(&["check", "replication"], "ok");

    disk.free();
    jvm.wait_for(&["check", "client"], "ok");
}

#[test]
fn a_lock_stops_being_advisory_when_a_jvm_checks_the_page() {
    let Some((disk, mut jvm)) = set_up() else { return };
    disk.fill_to(0.9);
    let (weir, page) = host(&disk);
    let weir = weir.start();
    open(&mut jvm, &page, NEVER, NEVER);
    jvm.wait_for(&["state"], "LIVE");
    // Having the page open is not asking, however many beats go by. Nor is checking replication.
    for _ in 0..2 {
        jvm.expect(&["check", "replication"], "ok");
        let before = fs::read(&page).unwrap();
        wait_until("a heartbeat", || fs::read(&page).unwrap()[16..24] != before[16..24]);
    }
    assert_eq!(weir.status()["disk"]["advisory"], true);

    wait_until("the lock to count as enforced", || {
        jvm.expect(&["check", "client"], LOCKED);
        weir.status()["disk"]["advisory"] == false
    });
}

#[test]
fn a_dead_hosts_verdict_holds_then_expires_and_a_new_host_is_picked_up() {
    let Some((disk, mut holding)) = set_up() else { return };
    let Some(mut temporary) = start_jvm() else { return };
    disk.fill_to(0.9);
    let (weir, page) = host(&disk);
    let mut weir = weir.start();
    open(&mut holding, &page, SOON, NEVER);
    open(&mut temporary, &page, SOON, SOON);
    for jvm in [&mut holding, &mut temporary] {
        jvm.wait_for(&["check", "client"], LOCKED);
    }

    weir.kill();
    holding.wait_for(&["state"], "STALE");
    temporary.wait_for(&["state"], "EXPIRED");
    holding.expect(&["check", "client"], LOCKED);
    temporary.expect(&["check", "client"], "ok");
    // A JVM that starts now can tell at once how long the host has been gone.
    temporary.expect(&["close"], "CLOSED");
    assert_eq!(open(&mut temporary, &page, SOON, SOON), "EXPIRED");

    weir.restart();
    temporary.wait_for(&["check", "client"], LOCKED);
    holding.wait_for(&["state"], "LIVE");

    // As when systemd removes a service's runtime folder.
    weir.stop();
    fs::remove_file(&page).unwrap();
    holding.wait_for(&["state"], "STALE");
    holding.expect(&["check", "client"], LOCKED);
    disk.free();
    weir.restart();
    holding.wait_for(&["check", "client"], "ok");
    holding.wait_for(&["state"], "LIVE");
}

#[test]
fn a_gate_survives_a_restart_with_other_classes() {
    let Some((disk, mut jvm)) = set_up() else { return };
    let (weir, page) = host(&disk);
    let mut weir = weir.config("weir.write.classes: bulk").start();
    open(&mut jvm, &page, NEVER, NEVER);
    jvm.wait_for(&["state"], "LIVE");
    jvm.expect(&["check", "bulk"], "ok");
    assert!(!jvm.log().contains("no write class"));

    weir.stop();
    weir.write_config("weir.write.classes: tiering");
    disk.fill_to(0.9);
    weir.restart();
    for class in ["client", "tiering", "bulk"] {
        jvm.wait_for(&["check", class], LOCKED);
    }
    jvm.expect(&["check", "replication"], "ok");
    assert!(jvm.log().contains("no write class `bulk`, so it follows `client`"));
}

#[test]
fn writers_share_a_throttle_and_a_waiter_hears_of_a_lock() {
    let Some((disk, mut jvm)) = set_up() else { return };
    disk.fill_to(0.6);
    let (weir, page) = host(&disk);
    let _weir = weir.set("weir.policy.write.throttle-from-ratio", 0.5).start();
    open(&mut jvm, &page, NEVER, NEVER);
    let verdict = jvm.wait_for(&["verdict", "client"], "throttle ");
    let rate: u64 = verdict.trim_start_matches("throttle ").parse().unwrap();

    // A second's worth, of which a tenth may go at once.
    let millis: u64 = jvm.ask(&["write", "client", &rate.to_string()]).parse().unwrap();
    assert!(millis >= 890, "{millis} ms");
    let nanos: u64 = jvm.ask(&["reserve", "client", &(rate * 1000).to_string()]).parse().unwrap();
    assert!((999..=1000).contains(&(nanos / 1_000_000_000)), "{nanos} ns");

    jvm.send(&["acquire", "client", "1"]);
    assert_eq!(jvm.answer_within(Duration::from_millis(200)), None);
    disk.fill_to(0.9);
    assert!(jvm.answer_within(TIMEOUT).unwrap().starts_with(LOCKED));
}

#[test]
fn the_page_may_be_on_the_full_disk() {
    let Some((disk, mut jvm)) = set_up() else { return };
    let (inside, outside) = (disk.path().join("verdicts"), disk.outside().join("verdicts"));
    disk.fill_to(1.0);
    let mut weir = host(&disk).0.set("weir.page.file", inside.display()).start();
    let status =
        weir.wait_for_status("the fault", |status| status["page"]["last_error"].is_string());
    assert!(status["alerts"].to_string().contains("cannot publish write verdicts"));
    assert_eq!(open(&mut jvm, &outside, NEVER, NEVER), "ABSENT");

    disk.free();
    jvm.wait_for(&["state"], "LIVE");
    jvm.wait_for(&["check", "client"], "ok");
    weir.kill();
    disk.fill_to(1.0);
    weir.restart();
    jvm.wait_for(&["check", "client"], LOCKED);
    assert!(weir.status()["page"]["last_error"].is_null());
}

#[test]
fn no_verdict_is_ever_torn() {
    let Some(mut jvm) = start_jvm() else { return };
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("verdicts");
    let mut page = Page::open(&path, &vec![("client".to_owned(), PageVerdict::Allow)], 0).unwrap();
    // The heartbeat stays at 1970, so the verdicts must be held for longer than that.
    open(&mut jvm, &path, SOON, Duration::from_secs(1 << 40));
    let changes = if std::env::var_os("WEIR_SOAK").is_some() { "1000000" } else { "5000" };

    let done = AtomicBool::new(false);
    let answer = std::thread::scope(|scope| {
        scope.spawn(|| {
            let mut random = fastrand::Rng::with_seed(9);
            while !done.load(Ordering::Relaxed) {
                let page_verdict = match (random.u8(..8), random.u8(1..)) {
                    (0, _) => PageVerdict::Allow,
                    (1 | 2, n) => PageVerdict::Throttle(u64::from(n) * 0x01_0101_0101_0101),
                    (_, n) => PageVerdict::Reject(format!("{n:<4}").repeat(n.into())),
                };
                page.post(&vec![("client".to_owned(), page_verdict)]).unwrap();
            }
        });
        jvm.send(&["churn", "client", changes]);
        let answer = jvm.answer_within(TIMEOUT * 5);
        done.store(true, Ordering::Relaxed);
        answer
    });
    assert_eq!(answer.as_deref(), Some("ok"));
}
