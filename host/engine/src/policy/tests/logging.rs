//! The decision log, and replays of it.

use super::*;
use crate::policy::log::DecisionLog;
use crate::policy::replay::{Replay, ReplayReport};

impl TestHost {
    fn start_log(&self) -> DecisionLog {
        DecisionLog::start(&self.policies).unwrap()
    }

    fn replay(&self, guest: &Guest) -> ReplayReport {
        let path = self.root.path().join("candidate.wasm");
        fs::write(&path, guest.build()).unwrap();
        let module = &PolicyModule::read(&path, &SCHEMA.defaults()).unwrap();
        let replay = Replay {
            schema: &SCHEMA,
            module,
            decision: DecisionKind::Backoff,
            settings: &[],
            replaces_settings: false,
            max_listed: 10,
        };
        replay.run(&self.root.path().join("state")).unwrap()
    }
}

#[test]
fn a_module_replays_its_own_log_with_no_difference() {
    let mut host = TestHost::new();
    let log = host.start_log();
    host.serve(flaky(1));
    assert_eq!([0, 13, 2].map(|attempt| host.delay(attempt)), [1, BUILTIN, 1]);
    drop(log);

    let own = host.replay(&flaky(1));
    assert_eq!((own.replayed, own.different), (3, 0));
    let other = host.replay(&Guest::delaying(BUILTIN));
    let lines: Vec<_> = other.differences.iter().map(|difference| difference.line).collect();
    assert_eq!(lines, [1, 3]);
}

#[test]
fn the_log_is_bounded_on_disk_and_repairs_a_cut_line() {
    let mut host = TestHost::new();
    let path = host.state_file("decisions.jsonl");
    fs::write(&path, "{\"version\":1,\"at\":").unwrap();
    let log = host.start_log();
    host.delay(0);
    drop(log);
    let report = host.replay(&Guest::delaying(BUILTIN));
    assert_eq!((report.replayed, report.unreadable), (1, 1));

    for _ in 0..3 {
        host.restart();
        host.set(&[("weir.decision-log.max-bytes", "1mb")]).unwrap();
        let log = host.start_log();
        (0..1000).for_each(|attempt| assert_eq!(host.delay(attempt), BUILTIN));
        drop(log);
    }
    let sizes =
        [&path, &path.with_extension("1.jsonl")].map(|file| fs::metadata(file).unwrap().len());
    assert!(sizes[0] + sizes[1] <= 1 << 20 && sizes[1] > 500_000, "{sizes:?}");
}

#[test]
fn a_storm_is_counted_and_not_queued() {
    let host = TestHost::new();
    let slot = host.policies.slot(DecisionKind::Backoff).unwrap();
    slot.set_logging(true);
    (0..1500).for_each(|attempt| assert_eq!(host.delay(attempt), BUILTIN));
    let (lines, dropped) = slot.drain_log();
    assert_eq!((lines.len(), dropped), (1024, 476));
}

#[test]
fn a_newer_log_is_left_alone() {
    let host = TestHost::new();
    let path = host.state_file("decisions.jsonl");
    let newer = "{\"version\":2,\"x\":1}\n";
    fs::write(&path, newer).unwrap();
    let log = host.start_log();
    host.delay(0);
    drop(log);
    assert_eq!(fs::read_to_string(path).unwrap(), newer);
}

#[test]
fn a_lower_limit_gives_the_logs_space_back() {
    let mut host = TestHost::new();
    let path = host.state_file("decisions.jsonl");
    fs::write(&path, "{\"version\":1,}\n".repeat(1000)).unwrap();
    host.set(&[("weir.decision-log.max-bytes", "4kb")]).unwrap();
    drop(host.start_log());
    assert!(!path.exists());
}

#[test]
fn a_candidate_that_still_faults_differs() {
    let mut host = TestHost::new();
    let log = host.start_log();
    host.serve(flaky(1));
    host.delay(13);
    drop(log);
    let [own, other] = [1, 2].map(|ms| host.replay(&flaky(ms)));
    assert_eq!([own.faults, own.different, other.faults, other.different], [1, 0, 1, 1]);
}

#[test]
fn what_is_answered_in_place_of_a_quarantined_module_is_not_logged_as_its_own() {
    let mut host = TestHost::new();
    let log = host.start_log();
    host.serve(flaky(1));
    (0..8).for_each(|_| assert_eq!(host.delay(13), BUILTIN));
    drop(log);
    let log = fs::read_to_string(host.state_file("decisions.jsonl")).unwrap();
    assert_eq!((log.lines().count(), log.matches(&host.status().sha256).count()), (8, 5));
}
