//! Real hosts, and a real broker, with all that the alert rules and the dashboard are about.

use serde_json::json;

use crate::guests::Guest;
use crate::support::bare::Bare;
use crate::support::fleet::ask_backoff;
use crate::support::kafka::{Kafka, Role, newest};
use crate::support::prometheus::Target;
use crate::support::znodes::{self, Znodes};
use crate::support::zookeeper::{Ensemble, Port};
use crate::support::{Disk, Weir, Writers, incident, repository, wait_until};
use crate::write::LIMIT;

pub(super) struct Incidents {
    /// By their instance labels.
    pub(super) hosts: Vec<(&'static str, Weir)>,
    _producer: Writers,
    kafka: Kafka,
    through_proxy: Znodes,
    /// One that fills, one that is locked with nobody asking, and one that is unguarded.
    disks: [Disk; 3],
    /// Nothing listens there.
    closed: Port,
    _ensemble: Ensemble,
}

impl Incidents {
    pub(super) fn start() -> Option<Self> {
        let (ensemble, closed) = (Ensemble::start()?, Port::claim());
        let disks = [Disk::new(256 << 20)?, Disk::new(16 << 20)?, Disk::new(16 << 20)?];
        put_stalled_table(&ensemble);
        disks[1].fill_to(0.9);
        disks[2].fill_to(0.97);
        let member = |id: u32| {
            let host =
                Weir::new().args(["--zookeeper", &ensemble.address()]).set("weir.server-id", id);
            host.set("tablet-server.advertised-resource.memory-size", "1gb")
        };

        let routes = format!("127.0.0.1:0={},127.0.0.2:0={}", ensemble.address(), closed.address());
        let busy = member(1).on(&disks[0]).set("kv.leader-replica.memory-reserved", "8mb");
        let busy = busy.set("weir.proxy.routes", routes).set("weir.zookeeper.max-request", "64kb");
        let busy = busy.set("weir.metadata.catalog.max-records", 1);
        let busy = busy.set("server.data-disk.check-interval", "100ms");
        let busy = busy.set("weir.flink.dirs", repository().join("tests/fixtures/flink").display());
        busy.write_policy("backoff.shadow.wasm", &Guest::delaying(1).build());
        busy.write_policy("metadata.wasm", b"not a module");
        let busy = busy.start();
        busy.post("/v1/commit", json!({"target": "kraft", "items": [{"records": 9000}]})).ok();
        let route =
            |n: usize| busy.status()["proxy"]["routes"][n]["listen"].as_str().unwrap().to_owned();
        let through_proxy = Znodes::connect(&route(0));
        Bare::connect(route(1)).map(drop).unwrap_err();

        let keeper = member(2).on(&disks[1]).set("weir.retention.mode", "enforce").start();
        let off = Weir::new().on(&disks[2]).args(["--data-dir", "missing"]);
        let off = off.args(["--zookeeper", &closed.address().to_string()]).start();
        off.write_policy("write.shadow.wasm", b"not a module");
        off.cli(["config", "set", "--local", &format!("{LIMIT}=1.0")]).success();

        let (kafka, producer) = locked_broker()?;
        let hosts = vec![("busy", busy), ("keeper", keeper), ("off", off)];
        Some(Self {
            hosts,
            _producer: producer,
            kafka,
            through_proxy,
            disks,
            closed,
            _ensemble: ensemble,
        })
    }

    pub(super) fn targets(&self) -> Vec<Target> {
        let others = [
            ("broker", self.kafka.servers[0].weir.address().to_owned()),
            ("dead", self.closed.address().to_string()),
        ];
        let hosts = self.hosts.iter().map(|(name, host)| (*name, host.address().to_owned()));
        let target =
            |(name, address): (&str, _)| Target { cluster: "east", instance: name.into(), address };
        hosts.chain(others).map(target).collect()
    }

    /// Does once more what only shows while it goes on.
    pub(super) fn go_on(&self) {
        self.disks[0].fill_to(self.disks[0].usage() + 0.001);
        let (_, busy) = &self.hosts[0];
        ask_backoff(busy, 1);
        busy.post("/v1/commit", json!({"target": "catalog", "items": [{"records": 2}]})).ok();
        self.through_proxy.try_put("/large", " ".repeat(100_000)).unwrap_err();
        self.through_proxy.get("/zookeeper/config");
    }

    pub(super) fn kill_broker(&mut self) {
        self.kafka.servers[0].kill();
    }
}

/// Table 7 has made 100 commits with no readable snapshot, and is far from its limit.
pub(super) fn put_stalled_table(ensemble: &Ensemble) {
    let fluss = Znodes::connect(&ensemble.address());
    fluss.put_all([znodes::table("/fluss", "shop.orders", 7, false, None)]);
    fluss.put("/fluss/tabletservers/tables/7/laketable", incident::node(&incident::entries(100)));
}

fn locked_broker() -> Option<(Kafka, Writers)> {
    let mut kafka =
        Kafka::new(&newest(), &[Role::Both], 64 << 20, "weir.agent.delivery-timeout=2s")?;
    kafka.start();
    let mut java = kafka.java();
    java.ok("create topic=orders");
    java.ok("write name=orders topic=orders rate=100");
    wait_until("a heavy writer", || {
        kafka.servers[0].weir.status()["disk"]["writers"][0].is_object()
    });
    kafka.servers[0].disk().fill_to(0.9);
    Some((kafka, java))
}
