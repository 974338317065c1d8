//! Keepers on a simulated ensemble, through seeded schedules of crashes, expiries and lost replies.
//!
//! After every transaction, each entry that has left a list must be in the archive, and none that
//! is protected may have left. Once the faults end, one keeper leads and every list is short.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::Duration;

use futures_util::future::join_all;
use tokio::sync::watch;
use tokio::time::sleep;
use weir_base::settings::{Schema, Settings};
use weir_storage::Location;
use weir_zookeeper::client::simulated::{self, Client, Ensemble, Fault, FaultRates, Znodes};
use weir_zookeeper::client::{Options, State};

use super::*;
use crate::laketable::archive::Selection;
use crate::laketable::tests::{entry, node};
use crate::laketable::{self, Entry, LakeTable};
use crate::status::Role;

static SCHEMA: Schema = Schema {
    areas: &[
        ("", crate::keys::KEYS),
        ("", weir_zookeeper::keys::KEYS),
        ("", weir_engine::keys::KEYS),
        ("", weir_engine::decision::KEYS),
    ],
    checks: &[],
};

const ENFORCE: (&str, &str) = ("weir.retention.mode", "enforce");
const OBSERVE: (&str, &str) = ("weir.retention.mode", "observe");
const TABLES: [u64; 2] = [1, 2];
const MAX_ENTRIES: usize = 4;
const SESSION_TIMEOUT: Duration = Duration::from_secs(6);

fn settings(archive: &Path, more: (&str, &str)) -> Arc<Settings> {
    let pairs = [
        ENFORCE,
        ("weir.retention.archive-dir", archive.to_str().unwrap()),
        ("weir.retention.interval", "20s"),
        ("weir.policy.retention.max-entries", "4"),
        ("weir.zookeeper.session-timeout", "6s"),
    ];
    Arc::new(SCHEMA.settings(BTreeMap::from_iter(pairs.into_iter().chain([more]))).unwrap())
}

struct Host {
    client: Client,
    keeper: Keeper,
    settings: watch::Sender<Arc<Settings>>,
}

impl Host {
    fn start(ensemble: &Ensemble, settings: &Arc<Settings>, policy: &Policy<Retention>) -> Self {
        let client = ensemble.client(Options::new("zk:2181".into(), settings));
        let (settings, changes) = watch::channel(Arc::clone(settings));
        let keeper =
            Keeper::spawn(client.session().clone(), policy.clone(), changes, &Handle::current());
        Self { client, keeper, settings }
    }

    fn status(&self) -> RetentionStatus {
        self.keeper.status(&mut StatusBuilder::default())
    }
}

fn path(table_id: u64) -> String {
    laketable::path("/fluss", table_id)
}

/// Whether each entry of a list is readable, by its id.
fn list(znodes: &Znodes, table_id: u64) -> BTreeMap<i64, bool> {
    let Some(node) = znodes.get(&path(table_id)) else { return BTreeMap::new() };
    let table = LakeTable::parse(&node.data).unwrap();
    table.entries().iter().map(|entry| (entry.snapshot_id, entry.is_readable())).collect()
}

/// Commits as Fluss does: it reads the list, and later writes it back whatever its version.
async fn commit(ensemble: &Ensemble, table_id: u64, ids: std::ops::Range<i64>) {
    for id in ids {
        sleep(Duration::from_millis(fastrand::u64(..2000))).await;
        let mut entries = ensemble.read(|znodes| list(znodes, table_id));
        sleep(Duration::from_millis(fastrand::u64(..60))).await;
        entries.insert(id, fastrand::u8(..5) == 0);
        let entries = Vec::from_iter(entries.iter().map(|(&id, &readable)| entry(id, readable)));
        ensemble.put(&path(table_id), &node(&entries)).unwrap();
    }
}

fn archived(archive: &Path, table_id: u64) -> BTreeSet<i64> {
    let Ok(selection) = Selection::open(&Location::from(archive).join(format!("fluss/{table_id}")))
    else {
        return BTreeSet::new();
    };
    // Against a list with nothing in common, every archived entry is absent.
    let unrelated = node(&[entry(-1, false)]);
    let history = selection.history(&LakeTable::parse(&unrelated).unwrap(), None);
    history.absent().iter().map(|(_, text)| Entry::parse(text).unwrap().snapshot_id).collect()
}

/// Records what each transaction does wrong. A panic here would only end a simulated connection.
fn check_each_transaction(ensemble: &Ensemble, archive: &Path) -> Arc<Mutex<Vec<String>>> {
    let violations = Arc::<Mutex<Vec<String>>>::default();
    let (found, archive) = (Arc::clone(&violations), archive.to_owned());
    let mut before = TABLES.map(|_| BTreeMap::new());
    ensemble.observe(move |znodes| {
        for (table_id, before) in TABLES.into_iter().zip(&mut before) {
            let now = list(znodes, table_id);
            let gone =
                BTreeSet::from_iter(before.keys().copied().filter(|id| !now.contains_key(id)));
            let newest = before.keys().next_back();
            let last_readable = before.iter().rev().find(|(_, readable)| **readable);
            if newest.into_iter().chain(last_readable.map(|it| it.0)).any(|id| gone.contains(id)) {
                found.lock().push(format!("a protected entry is among {gone:?}"));
            }
            if !gone.is_empty() && !gone.is_subset(&archived(&archive, table_id)) {
                found.lock().push(format!("{gone:?} left table {table_id} unarchived"));
            }
            *before = now;
        }
    });
    violations
}

fn restart_crashed(hosts: &mut [Host], ensemble: &Ensemble, policy: &Policy<Retention>) {
    for host in hosts.iter_mut().filter(|host| host.client.session().state() == State::Closed) {
        let settings = Arc::clone(&host.settings.borrow());
        *host = Host::start(ensemble, &settings, policy);
    }
}

async fn schedule(ensemble: Ensemble) {
    let archive = tempfile::tempdir().unwrap();
    let violations = check_each_transaction(&ensemble, archive.path());
    let [enforce, observe] = [ENFORCE, OBSERVE].map(|mode| settings(archive.path(), mode));
    let policy = Policy::load(&enforce, None).unwrap();
    let mut hosts = [&enforce, &enforce, &observe].map(|it| Host::start(&ensemble, it, &policy));

    ensemble.set_fault_rates(FaultRates::random());
    let commits = join_all(TABLES.map(|table_id| commit(&ensemble, table_id, 0..12)));
    let faults = async {
        loop {
            sleep(Duration::from_millis(fastrand::u64(..3000))).await;
            restart_crashed(&mut hosts, &ensemble, &policy);
            hosts[fastrand::usize(..hosts.len())].client.inject(Fault::random(SESSION_TIMEOUT));
        }
    };
    tokio::select! {
        _ = commits => {}
        _ = faults => {}
    }

    ensemble.set_fault_rates(FaultRates::default());
    for _ in 0..10 {
        sleep(SESSION_TIMEOUT).await;
        restart_crashed(&mut hosts, &ensemble, &policy);
    }
    assert_eq!(*violations.lock(), [""; 0]);
    for table_id in TABLES {
        let kept = ensemble.read(|znodes| list(znodes, table_id));
        assert!(kept.len() <= MAX_ENTRIES, "table {table_id} is not trimmed: {kept:?}");
        let all = kept.into_keys().chain(archived(archive.path(), table_id));
        assert_eq!(BTreeSet::from_iter(all), (0..12).collect());
    }
    let statuses = hosts.each_ref().map(Host::status);
    assert_eq!(statuses.iter().filter(|it| it.role == Role::Leader).count(), 1, "{statuses:?}");
    assert!(statuses.iter().all(|it| it.table_count == 2), "{statuses:?}");
}

#[test]
fn no_schedule_of_faults_loses_an_entry_or_ends_the_trimming() {
    simulated::for_each_seed(100, |seed| simulated::run(seed, schedule));
}

#[test]
fn one_host_reads_the_lists_and_only_a_setting_that_concerns_them_has_them_read_again() {
    simulated::run(0, async |ensemble| {
        let long = node(&Vec::from_iter((0..4).map(|id| entry(id, false))));
        (0..500).for_each(|table_id| ensemble.put(&path(table_id), &long).unwrap());
        let archive = tempfile::tempdir().unwrap();
        let enforce = settings(archive.path(), ENFORCE);
        let policy = Policy::load(&enforce, None).unwrap();
        let hosts = Vec::from_iter((0..20).map(|_| Host::start(&ensemble, &enforce, &policy)));
        sleep(Duration::from_secs(15)).await;
        let (leader, others): (Vec<_>, Vec<_>) =
            hosts.iter().partition(|host| host.status().role == Role::Leader);
        for host in others {
            assert!(host.client.traffic().requests < 50, "{:?}", host.client.traffic());
            assert_eq!(host.status().table_count, 500);
        }

        let bytes_read_after = async |key, value| {
            let before = leader[0].client.traffic().bytes_read;
            leader[0].settings.send_replace(settings(archive.path(), (key, value)));
            sleep(Duration::from_secs(60)).await;
            (leader[0].client.traffic().bytes_read - before) / long.len() as u64
        };
        assert!(bytes_read_after("weir.compile.max-time", "2min").await < 10);
        assert!(bytes_read_after("weir.zookeeper.max-reply", "2mb").await >= 500);
    });
}
