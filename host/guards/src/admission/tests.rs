use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tokio::sync::watch;
use weir_base::clock;
use weir_base::state::StateDir;
use weir_base::status_builder::StatusBuilder;
use weir_engine::decision::admission::{Input, Server};
use weir_engine::decision::{DecisionKind, admission as wit};
use weir_engine::policy::Policy;
use weir_engine::refusals::Refusals;

use super::batch::{Blockers, Catalog, Facts, LedgerRequest, Outcome, Usage, WriteLimit};
use super::leadership::RefusalTimes;
use super::ledger::Ledger;
use super::queue::Outage;
use super::*;
use crate::testing::Guest;
use crate::{ErrorCode, HostRef, Rejection, testing};

/// 100 places.
const LIMITED: [(&str, &str); 3] = [
    ("kv.leader-replica.memory-reserved", "1mb"),
    ("tablet-server.advertised-resource.memory-size", "100mb"),
    ("weir.admission.timeout", "60s"),
];
const TTL: Duration = Duration::from_secs(300);

#[derive(Default)]
struct FakeCatalog {
    tables: BTreeMap<String, u64>,
    in_use: BTreeMap<String, u64>,
}

impl FakeCatalog {
    fn create(&mut self, name: &str, buckets: u64) {
        self.tables.insert(name.to_owned(), buckets);
        ledger::adjust(&mut self.in_use, ledger::database_of(name), buckets, 0);
    }
}

impl Catalog for FakeCatalog {
    fn in_use(&self) -> &BTreeMap<String, u64> {
        &self.in_use
    }

    fn kv_buckets(&self, name: &str) -> Option<u64> {
        self.tables.get(name).copied()
    }
}

/// Batches on a virtual clock.
struct Batches {
    policy: Policy<wit::Admission>,
    ledger: Ledger,
    catalog: Option<FakeCatalog>,
    write_limit: WriteLimit,
    memory_bytes: Option<u64>,
    blockers: Blockers,
    now: Instant,
}

impl Batches {
    fn new(catalog: Option<FakeCatalog>) -> Self {
        Self {
            policy: testing::builtin(&LIMITED),
            ledger: Ledger::new(8),
            catalog,
            write_limit: WriteLimit { bytes: 1 << 20, page_overhead: 128 },
            memory_bytes: Some(100 << 20),
            blockers: Blockers::default(),
            now: clock::now(),
        }
    }

    fn decide(&mut self, requests: &[LedgerRequest]) -> Vec<Outcome> {
        let facts = Facts {
            policy: &self.policy,
            servers: &[Server { memory_bytes: self.memory_bytes, ..Server::default() }],
            catalog: self.catalog.as_ref().map(|shown| shown as _),
            ttl: TTL,
            write_limit: self.write_limit,
            blockers: &self.blockers,
            now: self.now,
            wall: clock::wall(),
        };
        batch::decide(&mut self.ledger, &facts, requests.iter())
    }

    fn commit(&mut self, requests: &[LedgerRequest]) -> Vec<Outcome> {
        let outcomes = self.decide(requests);
        self.ledger.commit();
        outcomes
    }

    fn admits(&mut self, name: &str, buckets: u32) -> bool {
        self.commit(&[reserve(name, buckets)]) == [Outcome::Admitted]
    }

    fn usage(&self) -> (u64, u64) {
        let usage = Usage::of(&self.ledger, self.catalog.as_ref().map(|shown| shown as _));
        (usage.total(), usage.reserved)
    }
}

fn reserve(name: &str, buckets: u32) -> LedgerRequest {
    LedgerRequest::Reserve { name: name.to_owned(), buckets }
}

fn local_resources(
    settings: &[(&str, &str)],
    own_cgroup_counts: bool,
    root: &Path,
) -> Arc<LocalResources> {
    let settings = watch::channel(testing::parse(settings)).1;
    let disk = watch::channel(<_>::default()).1;
    let local_server = watch::channel(<_>::default()).1;
    Arc::new(LocalResources::new(settings, disk, local_server, own_cgroup_counts, root.to_owned()))
}

fn standalone(policy: Policy<wit::Admission>, state: StateDir) -> AdmissionGuard {
    let local_resources = local_resources(&LIMITED, true, Path::new("/"));
    Arc::new(
        AdmissionService::standalone(policy, local_resources, Refusals::default(), state).unwrap(),
    )
    .guard(HostRef::default())
}

fn admit_one(admission: &AdmissionGuard, name: &str, kind: Kind) -> Option<Rejection> {
    admission.admit_blocking(name, kind, 1).unwrap().rejection().cloned()
}

#[test]
fn a_limit_that_has_vanished_after_an_outage_is_awaited_for_a_while() {
    let mut batches = Batches::new(None);
    batches.blockers.awaiting_servers_until = Some(batches.now + TTL);
    assert!(batches.admits("db.a", 100));
    batches.memory_bytes = None;
    let outcomes = batches.commit(&[reserve("db.b", 1)]);
    assert!(matches!(&outcomes[0], Outcome::Rejected(no) if no.error().is_retriable()));
    batches.now += TTL;
    assert!(batches.admits("db.b", 1));
}

#[test]
fn a_batch_sees_its_own_earlier_answers() {
    let release = LedgerRequest::Release { name: "db.a".to_owned() };
    let requests =
        [reserve("db.a", 60), reserve("db.b", 60), reserve("db.a", 60), reserve("db.a", 1)];
    let outcomes =
        Batches::new(None).commit(&[&requests[..], &[release, reserve("db.b", 60)]].concat());
    assert!(matches!(
        outcomes[..],
        [
            Outcome::Admitted,
            Outcome::Rejected(_),
            Outcome::Admitted,
            Outcome::Conflict { held: 60 },
            Outcome::Released { was_held: true },
            Outcome::Admitted,
        ]
    ));
}

#[test]
fn a_table_counts_once_as_it_passes_from_the_ledger_to_the_catalog() {
    let mut batches = Batches::new(Some(FakeCatalog::default()));
    assert!(batches.admits("db.a", 60));
    assert_eq!(batches.usage(), (60, 60));
    batches.catalog.as_mut().unwrap().create("db.a", 60);
    assert_eq!((batches.usage(), batches.ledger.len()), ((60, 0), 1));
    assert!(batches.admits("db.a", 60));
    assert_eq!((batches.usage(), batches.ledger.len()), ((60, 0), 0));
    assert_eq!(batches.commit(&[reserve("db.a", 2)]), [Outcome::Conflict { held: 60 }]);
}

#[test]
fn beside_a_catalog_a_reservation_expires_and_asking_again_renews_it() {
    let mut batches = Batches::new(Some(FakeCatalog::default()));
    let almost = TTL - Duration::from_millis(1);
    assert!(batches.admits("db.a", 100));
    batches.now += almost;
    assert!(batches.admits("db.a", 100));
    batches.now += almost;
    assert!(!batches.admits("db.b", 1));
    batches.now += Duration::from_millis(1);
    assert!(batches.admits("db.b", 100));
}

#[test]
fn without_a_catalog_a_reservation_never_expires() {
    let mut batches = Batches::new(None);
    assert!(batches.admits("db.a", 100));
    batches.now += TTL * 1000;
    assert!(!batches.admits("db.b", 1));
}

#[test]
fn reading_a_page_again_keeps_ages_whatever_the_writers_clock_said() {
    let mut batches = Batches::new(Some(FakeCatalog::default()));
    let stored = r#"{"db.a":{"buckets":100,"at":"1999-01-01T00:00:00Z"}}"#;
    let page = batches.ledger.page_of("db.a");
    batches.ledger.load(page, serde_json::from_str(stored).unwrap(), batches.now);
    assert!(!batches.admits("db.b", 1));
    batches.now += TTL;
    batches.ledger.load(page, serde_json::from_str(stored).unwrap(), batches.now);
    assert!(batches.admits("db.b", 1));
}

#[test]
fn no_write_outgrows_its_room_and_a_full_page_says_so() {
    let mut batches = Batches::new(None);
    batches.write_limit.bytes = 1000;
    let requests: Vec<_> =
        (0..100).map(|n| reserve(&format!("db.{}{n}", "\"".repeat(20)), 1)).collect();
    let mut outcomes = Vec::new();
    while outcomes.len() < requests.len() {
        outcomes.extend(batches.decide(&requests[outcomes.len()..]));
        let stored = |page| 128 + serde_json::to_vec(batches.ledger.page(page)).unwrap().len();
        assert!(batches.ledger.changed().map(stored).sum::<usize>() <= 1000);
        batches.ledger.commit();
    }
    let admitted = outcomes.iter().filter(|outcome| **outcome == Outcome::Admitted).count();
    assert_eq!((admitted, batches.ledger.len()), (8 * 8, 8 * 8));
    assert!(matches!(outcomes.last(), Some(Outcome::Unrecorded(why)) if why.contains("is full")));
}

#[test]
fn the_count_matches_a_model_through_commits_and_roll_backs() {
    let config = ProptestConfig { rng_seed: RngSeed::Fixed(3), ..ProptestConfig::with_cases(100) };
    let request =
        (0..12_u32, 0..40_u32).prop_map(|(n, buckets)| (format!("db{}.t{n}", n % 3), buckets));
    let script =
        prop::collection::vec((prop::collection::vec(request, 0..6), any::<bool>()), 0..20);
    let policy = testing::builtin(&LIMITED);
    proptest!(config, |(script in script)| {
        let write_limit = WriteLimit { bytes: 1 << 20, page_overhead: 0 };
        let (policy, ledger, now) = (policy.clone(), Ledger::new(4), clock::now());
        let mut batches = Batches { policy, ledger, write_limit, now, ..Batches::new(None) };
        let mut model = BTreeMap::<String, u32>::new();
        for (batch, is_stored) in script {
            let (mut draft, mut requests) = (model.clone(), Vec::new());
            for (name, buckets) in batch {
                if buckets < 10 {
                    draft.remove(&name);
                    requests.push(LedgerRequest::Release { name });
                    continue;
                }
                requests.push(reserve(&name, buckets));
                if draft.values().sum::<u32>() + buckets <= 100 {
                    draft.entry(name).or_insert(buckets);
                }
            }
            batches.decide(&requests);
            if is_stored {
                batches.ledger.commit();
                model = draft;
            } else {
                batches.ledger.roll_back();
            }
            prop_assert_eq!(batches.usage().0, u64::from(model.values().sum::<u32>()));
            prop_assert_eq!(batches.ledger.len(), model.len());
        }
    });
}

#[test]
fn a_refused_server_is_offered_again_after_the_delay_however_often_it_is_asked_about() {
    let (policy, start, mut refused) =
        (testing::builtin(&[]), clock::now(), RefusalTimes::default());
    let mut may_lead = |kind, disk_locked, seconds| {
        let servers = vec![Server { id: "1".to_owned(), disk_locked, ..Server::default() }];
        let input = &mut Input { servers, ..Input::default() };
        let now = start + Duration::from_secs(seconds);
        refused.check_candidate(&policy, input, kind, "1", now).is_none()
    };
    assert!(may_lead(Kind::Kv, false, 0));
    assert!(!may_lead(Kind::Kv, true, 10));
    assert!(may_lead(Kind::Log, true, 11));
    assert!((12..70).all(|seconds| !may_lead(Kind::Kv, false, seconds)));
    assert!(may_lead(Kind::Kv, false, 70));
    assert!(!may_lead(Kind::Kv, true, 71));
    assert!(!may_lead(Kind::Kv, false, 130));
}

#[test]
fn threads_with_no_runtime_take_exactly_the_places_and_a_restart_keeps_them() {
    let folder = tempfile::tempdir().unwrap();
    let (policy, state) = (testing::builtin(&LIMITED), StateDir::open(folder.path(), &[]).unwrap());
    let admission = standalone(policy.clone(), state.clone());
    let admit = |n| admission.admit_blocking(&format!("db.t{n}"), Kind::Kv, 5).unwrap();
    let admitted = std::thread::scope(|scope| {
        let threads: Vec<_> = (0..40).map(|n| scope.spawn(move || admit(n))).collect();
        threads
            .into_iter()
            .map(|thread| thread.join().unwrap())
            .filter(|verdict| verdict.rejection().is_none())
            .count()
    });
    assert_eq!(admitted, 20);
    drop(admission);
    let status = standalone(policy, state).service.status(&mut StatusBuilder::default());
    assert_eq!(status.kv_leader_replica_count, 100);
    assert_eq!(status.kv_leader_replica_capacity, Some(100));
}

#[tokio::test]
async fn blocking_inside_a_runtime_neither_panics_nor_hangs() {
    let admission = standalone(testing::builtin(&LIMITED), StateDir::default());
    assert!((0..300).all(|_| admission.release_blocking("db.t") == Ok(false)));
}

#[test]
fn a_page_of_a_later_version_is_left_alone_and_stops_only_a_limit_that_is_on() {
    let folder = tempfile::tempdir().unwrap();
    let (page, later) = (folder.path().join("reservations-3.json"), r#"{"version":2}"#);
    fs::write(&page, later).unwrap();
    let state = StateDir::open(folder.path(), &[]).unwrap();
    let on = standalone(testing::builtin(&LIMITED), state.clone());
    let rejection = admit_one(&on, "db.t", Kind::Kv).unwrap();
    assert!(rejection.message().contains("format version 2"));
    assert_eq!(rejection.error(), ErrorCode::AdmissionUnavailable);
    drop(on);
    let off = standalone(testing::builtin(&LIMITED[1..]), state);
    assert_eq!(off.admit_blocking("db.t", Kind::Kv, 1), Ok(Verdict::Allow { counted: false }));
    assert_eq!(fs::read_to_string(page).unwrap(), later);
}

#[test]
fn a_policy_that_traps_gives_a_retriable_refusal_and_reserves_nothing() {
    // It defers, until the input's `in-use` is 1.
    let trap = "(if (i64.eq (i64.load offset=120 (local.get 0)) (i64.const 1)) (then unreachable))";
    let guest = Guest::new(DecisionKind::Admission).deciding(trap);
    let admission = standalone(testing::serving(&guest, &LIMITED), StateDir::default());
    assert_eq!(admit_one(&admission, "db.a", Kind::Kv), None);
    let rejection = admit_one(&admission, "db.b", Kind::Kv).unwrap();
    assert_eq!(rejection.error(), ErrorCode::AdmissionUnavailable);
    assert_eq!(admission.service.snapshot().reservations, 1);
}

#[test]
fn in_a_long_outage_a_limit_refuses_at_once_and_log_tables_pass() {
    let settings = [LIMITED[0], ("weir.admission.timeout", "1ms")];
    let resources = local_resources(&settings, true, Path::new("/"));
    let policy = testing::builtin(&settings);
    let (service, queue) = AdmissionService::with_queue(policy, resources, Refusals::default());
    let outage = Outage { since: clock::now(), cause: "no quorum".to_owned() };
    queue.publish(|snapshot| snapshot.outage = Some(outage));
    let admission = Arc::new(service).guard(HostRef::default());
    let rejection = admit_one(&admission, "db.t", Kind::Kv).unwrap();
    assert_eq!(rejection.message(), "cannot decide now, so ask again: no quorum");
    assert_eq!(admit_one(&admission, "db.t", Kind::Log), None);
    assert!(matches!(admission.release_blocking("db.t"), Err(AdmissionError::Unavailable(_))));
}

/// A made-up root whose one cgroup holds this process and process 7.
fn root_with_limit(root: &Path, bytes: u64) {
    let mounts = "1 0 0:1 / /sys/fs/cgroup rw - cgroup2 cgroup2 rw\n".to_owned();
    let mut files = vec![
        ("proc/meminfo".to_owned(), "MemTotal: 99999999 kB\n".to_owned()),
        ("sys/fs/cgroup/memory.max".to_owned(), bytes.to_string()),
    ];
    for process in ["proc/self", "proc/7"] {
        files.push((format!("{process}/cgroup"), "0::/\n".to_owned()));
        files.push((format!("{process}/mountinfo"), mounts.clone()));
        files.push((format!("{process}/status"), "Cpus_allowed_list:\t0-3\n".to_owned()));
    }
    for (path, text) in files {
        fs::create_dir_all(root.join(&path).parent().unwrap()).unwrap();
        fs::write(root.join(path), text).unwrap();
    }
}

#[test]
fn a_sidecar_advertises_memory_only_from_a_pid_or_an_override() {
    let root = tempfile::tempdir().unwrap();
    root_with_limit(root.path(), 1 << 30);
    let memory = |settings, own| {
        local_resources(settings, own, root.path()).advertised(clock::now()).memory_bytes
    };
    assert_eq!(memory(&[], true), Some(1 << 30));
    assert_eq!(memory(&[], false), None);
    assert_eq!(memory(&[("tablet-server.advertised-resource.memory-size", "0b")], false), None);
    assert_eq!(memory(&[("weir.resources.pid", "7")], false), Some(1 << 30));
    assert_eq!(memory(&LIMITED, false), Some(100 << 20));
}

#[test]
fn a_changed_limit_is_noticed_and_a_server_that_ends_keeps_its_last_figure() {
    let root = tempfile::tempdir().unwrap();
    root_with_limit(root.path(), 1 << 30);
    let local_resources = local_resources(&[("weir.resources.pid", "7")], false, root.path());
    let start = clock::now();
    let after = |seconds| local_resources.advertised(start + Duration::from_secs(seconds));
    assert!(after(0).memory_source.unwrap().ends_with("memory.max"));
    root_with_limit(root.path(), 2 << 30);
    assert_eq!([after(9).memory_bytes, after(10).memory_bytes], [Some(1 << 30), Some(2 << 30)]);
    fs::remove_dir_all(root.path().join("proc/7")).unwrap();
    assert_eq!(after(20).memory_bytes, Some(2 << 30));
    assert!(after(20).error.unwrap().contains("no process 7"));
}
