//! How a host finds ZooKeeper, and how much it asks of it.

use std::fs;
use std::net::TcpListener;

use super::{await_gauges, member, server};
use crate::proxy::{proxy_to, through};
use crate::support::bare::Bare;
use crate::support::znodes::{self, Znodes};
use crate::support::zookeeper::{Ensemble, Port};
use crate::support::{Disk, run, wait_for};

#[test]
fn only_one_of_the_hosts_that_admit_nothing_reads_the_tables_and_all_show_the_count() {
    let Some(mut ensemble) = Ensemble::start() else { return };
    let tables =
        (0..500).map(|id| znodes::table("/fluss", &format!("db.t{id}"), id, true, Some(2)));
    Znodes::connect(&ensemble.address()).put_all(tables);
    let hosts = [1, 2, 3, 4, 5].map(|id| member(&ensemble, id, "10mb").start());
    for is_first_connection in [true, false] {
        let requests = hosts.each_ref().map(|host| {
            wait_for("the count on a live connection", || {
                let status = await_gauges(host, 1000, 50);
                ensemble.requests_of(status["cluster"]["zookeeper"]["session_id"].as_str()?)
            })
        });
        // One host reads the tables, and one, often the same, the lake lists.
        assert!(requests.iter().filter(|&&it| it < 200).count() >= 3, "{requests:?}");
        if is_first_connection {
            ensemble.restart(0);
        }
    }
}

#[test]
fn each_address_of_a_name_is_tried_when_the_first_accepts_and_then_hangs_up() {
    let (Some(ensemble), Some(namespace)) = (Ensemble::start(), Disk::new(1 << 20)) else { return };
    let port = Port::claim();
    // As a member that is out of quorum does.
    let first = TcpListener::bind(port.address()).unwrap();
    std::thread::spawn(move || first.incoming().take(1000).for_each(drop));
    let route = format!("127.0.0.2:{}={}", port.number, ensemble.address());
    let _second = proxy_to(ensemble.address()).set("weir.proxy.routes", route).start();
    fs::write(namespace.outside().join("hosts"), "127.0.0.1 zk.test\n127.0.0.2 zk.test\n").unwrap();
    let mut mount = namespace.command("mount");
    run(mount.arg("--bind").arg(namespace.path().join("hosts")).arg("/etc/hosts")).success();

    let name = format!("zk.test:{}", port.number);
    let host = server(1, "10mb").seeing(&namespace).args(["--zookeeper", &name]).start();
    await_gauges(&host, 0, 10);
    let proxy = proxy_to(&name).seeing(&namespace).start();
    for _ in 0..10 {
        host.cli(["zk", "scan", "--zookeeper", &name]).success();
        Bare::connect(through(&proxy)).unwrap();
    }
}
