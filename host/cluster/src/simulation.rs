//! Hosts on a simulated ensemble, through seeded schedules of crashes, expiries and lost replies.
//!
//! Callers create and drop tables. What they have been granted must never be over the capacity, and
//! once the faults end, every host must count all of it. The ensemble then goes back to an older
//! copy, and no host may admit anything until it is recovered.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::time::Duration;

use futures_util::future::join_all;
use serde_json::json;
use tokio::time::sleep;
use weir::settings::SCHEMA;
use weir_base::audit::Author;
use weir_base::settings::{Edit, Sources};
use weir_engine::policy::{Policies, PolicySources};
use weir_engine::refusals::Refusals;
use weir_guards::HostRef;
use weir_guards::admission::status::ClusterStatus;
use weir_guards::admission::{AdmissionService, Kind, Verdict};
use weir_zookeeper::client::simulated::{self, Client, Ensemble, Fault, FaultRates, Znodes};
use weir_zookeeper::client::{Op, Options, State};

use super::*;

const HOSTS: usize = 3;
/// Each host advertises 10 MB, and a bucket takes 1 MB.
const CAPACITY: u64 = 30;
const SESSION_TIMEOUT: Duration = Duration::from_secs(6);

struct Host {
    id: usize,
    client: Client,
    cluster: Cluster,
    admission: Arc<AdmissionService>,
    /// What its state folder would hold.
    stored: watch::Receiver<Stored>,
}

impl Host {
    fn start(ensemble: &Ensemble, id: usize, stored: Stored) -> Arc<Self> {
        let sets = [
            ("tablet-server.id", id.to_string()),
            ("tablet-server.advertised-resource.memory-size", "10mb".into()),
            ("tablet-server.advertised-resource.cpu-cores", "1".into()),
            ("kv.leader-replica.memory-reserved", "1mb".into()),
            ("weir.admission.reservation-ttl", "1h".into()),
            ("weir.zookeeper.session-timeout", "6s".into()),
        ];
        let sources = Sources::new(None, sets.map(|(key, value)| (key.to_owned(), value)).into());
        let load =
            |settings: &_| Policies::load(settings, PolicySources::new(None, StateDir::default()));
        let loaded = LiveSettings::load(&SCHEMA, sources).unwrap();
        let (live, policies) = loaded.start(StateDir::default(), Vec::new(), load).unwrap();
        let (disk, server) = (watch::channel(<_>::default()).1, watch::channel(<_>::default()).1);
        let resources =
            Arc::new(LocalResources::new(live.watch(), disk, server, false, "/".into()));
        let (admission, queue) = AdmissionService::with_queue(
            policies.get(),
            Arc::clone(&resources),
            Refusals::default(),
        );

        let client = ensemble.client(Options::new("zk:2181".into(), &live.current()));
        let (sender, stored) = watch::channel(stored);
        let session = client.session().clone();
        let (cluster, mut member) =
            Cluster::new(session, queue, resources, Arc::default(), live, sender);
        tokio::spawn(async move { member.run().await });
        Arc::new(Self { id, client, cluster, admission: Arc::new(admission), stored })
    }

    async fn admits(&self, name: &str, buckets: u64) -> bool {
        let verdict = self.admission.guard(HostRef::default()).admit(name, Kind::Kv, buckets).await;
        matches!(verdict.unwrap(), Verdict::Allow { .. })
    }

    fn status(&self) -> ClusterStatus {
        self.admission.status(&mut StatusBuilder::default())
    }
}

struct World {
    ensemble: Ensemble,
    hosts: RefCell<Vec<Arc<Host>>>,
    /// Whether an admitted table appears in Fluss's znodes, which then ends its reservation.
    has_fluss: bool,
    /// The buckets that callers have been granted, and have not begun to give back.
    granted: RefCell<BTreeMap<String, u64>>,
}

impl World {
    fn new(ensemble: Ensemble, hosts: usize, has_fluss: bool) -> Self {
        for id in (0..hosts).filter(|_| has_fluss) {
            register(&ensemble, id, &json!({ "version": 4, "memory_bytes": 10 << 20 }));
        }
        let hosts = (0..hosts).map(|id| Host::start(&ensemble, id, Stored::default())).collect();
        Self { ensemble, hosts: RefCell::new(hosts), has_fluss, granted: RefCell::default() }
    }

    fn any_host(&self) -> Arc<Host> {
        Arc::clone(fastrand::choice(self.hosts.borrow().iter()).unwrap())
    }

    fn restart_crashed(&self) {
        for host in &mut *self.hosts.borrow_mut() {
            if host.client.session().state() == State::Closed {
                let stored = host.stored.borrow().clone();
                *host = Host::start(&self.ensemble, host.id, stored);
            }
        }
    }

    async fn with_faults(&self, work: impl Future) {
        self.ensemble.set_fault_rates(FaultRates::random());
        let faults = async {
            loop {
                sleep(Duration::from_millis(fastrand::u64(..2000))).await;
                self.restart_crashed();
                self.any_host().client.inject(Fault::random(SESSION_TIMEOUT));
            }
        };
        tokio::select! {
            _ = work => {}
            _ = faults => {}
        }
        self.ensemble.set_fault_rates(FaultRates::default());
        for _ in 0..8 {
            sleep(SESSION_TIMEOUT).await;
            self.restart_crashed();
        }
    }

    /// Creates tables through any host, and drops half of them again.
    async fn call(&self, caller: u64) {
        for table_id in (0..6).map(|index| 100 * caller + index) {
            sleep(Duration::from_millis(fastrand::u64(..300))).await;
            let (name, buckets) = (format!("db.t{table_id}"), fastrand::u64(1..=8));
            // A second try often finds the reservation of a first whose reply was lost.
            if !self.any_host().admits(&name, buckets).await
                && !self.any_host().admits(&name, buckets).await
            {
                self.release(&name).await;
                continue;
            }
            self.granted.borrow_mut().insert(name.clone(), buckets);
            assert!(self.total_granted() <= CAPACITY, "overshoot: {:?}", self.granted);
            let znodes = table(table_id, buckets);
            for (path, data) in znodes.iter().filter(|_| self.has_fluss) {
                sleep(Duration::from_millis(fastrand::u64(..40))).await;
                self.ensemble.put(path, data.as_bytes()).unwrap();
            }
            if fastrand::bool() {
                sleep(Duration::from_millis(fastrand::u64(..1000))).await;
                self.granted.borrow_mut().remove(&name);
                let deletes = znodes.each_ref().map(|(path, _)| Op::Delete { path, version: None });
                let _ = self.ensemble.write(&deletes[..2]);
                self.release(&name).await;
            }
        }
    }

    async fn release(&self, name: &str) {
        let _ = self.any_host().admission.guard(HostRef::default()).release(name).await;
    }

    fn total_granted(&self) -> u64 {
        self.granted.borrow().values().sum()
    }

    /// The buckets of each name that the ledger's pages hold.
    fn reserved(&self) -> BTreeMap<String, u64> {
        self.ensemble.read(|znodes| {
            let mut reserved = BTreeMap::new();
            for page in znodes.children(LEDGER) {
                let data = &znodes.get(&format!("{LEDGER}/{page}")).unwrap().data;
                let page: serde_json::Value = serde_json::from_slice(data).unwrap();
                for (name, it) in page["reservations"].as_object().unwrap() {
                    reserved.insert(name.clone(), it["buckets"].as_u64().unwrap());
                }
            }
            reserved
        })
    }
}

const LEDGER: &str = "/fluss-weir/ledger";

fn register(ensemble: &Ensemble, id: usize, server: &serde_json::Value) {
    ensemble.put(&format!("/fluss/tabletservers/ids/{id}"), server.to_string().as_bytes()).unwrap();
}

/// A KV table's schema, assignment and registration, in the order that Fluss writes them.
fn table(table_id: u64, buckets: u64) -> [(String, String); 3] {
    let path = format!("/fluss/metadata/databases/db/tables/t{table_id}");
    let assigned = BTreeMap::from_iter((0..buckets).map(|bucket| (bucket, [0])));
    [
        (format!("{path}/schemas/1"), json!({ "columns": [], "primary_key": ["id"] })),
        (format!("/fluss/tabletservers/tables/{table_id}"), json!({ "buckets": assigned })),
        (path, json!({ "table_id": table_id })),
    ]
    .map(|(path, data)| (path, data.to_string()))
}

async fn schedule(ensemble: Ensemble) {
    let world = World::new(ensemble, HOSTS, fastrand::bool());
    sleep(SESSION_TIMEOUT).await;
    let copy = if fastrand::bool() { world.ensemble.read(Znodes::clone) } else { <_>::default() };
    assert!(world.any_host().admits("db.first", 1).await);
    world.granted.borrow_mut().insert("db.first".into(), 1);
    world.with_faults(join_all((0..4).map(|caller| world.call(caller)))).await;

    // A release that failed leaves its name reserved, which is safe.
    let mut expected = world.reserved();
    if world.has_fluss {
        expected.extend(world.granted.borrow().clone());
    }
    assert!(world.granted.borrow().iter().all(|(name, it)| expected.get(name) == Some(it)));
    for host in world.hosts.borrow().iter() {
        let status = host.status();
        assert_eq!(status.kv_leader_replica_count, expected.values().sum::<u64>(), "{status:?}");
        assert_eq!(host.cluster.report.borrow().loss, None, "a loss is seen where there is none");
    }

    world.ensemble.restore(copy);
    let is_refused = async |_| {
        sleep(Duration::from_millis(fastrand::u64(..5000))).await;
        assert!(!world.any_host().admits("db.after", 1).await, "admitted on a lost ledger");
    };
    world.with_faults(join_all((0..4).map(is_refused))).await;
    let recovered = world.any_host().cluster.recover(Recovery::Accept).await.unwrap();
    assert!(recovered.unwrap().lost_reservations);
    sleep(Duration::from_secs(1)).await;
    assert!(world.any_host().admits("db.after", 1).await);
}

#[test]
fn no_schedule_of_faults_overshoots_or_loses_a_reservation() {
    simulated::for_each_seed(100, |seed| simulated::run(seed, schedule));
}

#[test]
fn one_host_reads_the_tables_and_the_others_show_its_count_also_after_a_reconnect() {
    simulated::run(0, async |ensemble| {
        for (path, data) in (0..500).flat_map(|table_id| table(table_id, 2)) {
            ensemble.put(&path, data.as_bytes()).unwrap();
        }
        let hosts = World::new(ensemble, 20, true).hosts.into_inner();
        let mut before = vec![0; hosts.len()];
        for fault in [Fault::Disconnect(Duration::from_secs(1)), Fault::Expire, Fault::Crash] {
            sleep(Duration::from_secs(30)).await;
            assert!(hosts.iter().all(|host| host.status().kv_leader_replica_count == 1000));
            let now = Vec::from_iter(hosts.iter().map(|host| host.client.traffic().requests));
            let made = Vec::from_iter(now.iter().zip(&before).map(|(now, before)| now - before));
            assert_eq!(made.iter().filter(|&&requests| requests >= 150).count(), 1, "{made:?}");
            hosts.iter().for_each(|host| host.client.inject(fault));
            before = now;
        }
    });
}

/// Fluss 0.9 registers no memory, and there is no limit unless most servers' memory is known.
#[test]
fn the_limit_outlasts_the_sessions_of_the_hosts_that_give_the_memory() {
    simulated::run(0, async |ensemble| {
        let hosts = World::new(ensemble.clone(), HOSTS, true).hosts.into_inner();
        (0..HOSTS).for_each(|id| register(&ensemble, id, &json!({ "version": 3 })));
        sleep(SESSION_TIMEOUT).await;
        assert!(hosts[0].admits("db.small", 1).await);
        hosts[1..].iter().for_each(|host| host.client.inject(Fault::Crash));
        sleep(SESSION_TIMEOUT * 3 / 2).await;
        assert_eq!(hosts[0].status().kv_leader_replica_capacity, Some(-1));
        assert!(!hosts[0].admits("db.huge", 100_000).await);
        sleep(SESSION_TIMEOUT).await;
        assert!(hosts[0].admits("db.huge", 100_000).await);
    });
}

#[test]
fn a_restore_keeps_settings_that_are_newer_than_those_of_the_host_that_was_away() {
    simulated::run(0, async |ensemble| {
        let hosts = World::new(ensemble.clone(), 2, false).hosts.into_inner();
        let share = async |value: &str| {
            sleep(SESSION_TIMEOUT * 2).await;
            let set = [("weir.admission.timeout".to_owned(), value.to_owned())].into();
            hosts[0]
                .cluster
                .share(&Edit { set, ..Edit::default() }, &Author::new("a"))
                .await
                .unwrap();
        };
        share("7s").await;
        hosts[1].client.inject(Fault::Disconnect(SESSION_TIMEOUT * 10));
        ensemble.put("/fluss-weir/settings", b"corrupt").unwrap();
        sleep(SESSION_TIMEOUT).await;
        ensemble.write(&[Op::Delete { path: "/fluss-weir/settings", version: None }]).unwrap();
        share("8s").await;
        sleep(SESSION_TIMEOUT * 10).await;
        let recovered = hosts[0].cluster.recover(Recovery::Restore).await.unwrap().unwrap();
        assert_eq!(recovered.settings["weir.admission.timeout"], "8s");
    });
}
