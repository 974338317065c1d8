//! Beside Fluss's znodes.

use serde_json::json;

use super::{MEMORY, RESERVED, admit, await_gauges, member};
use crate::support::wait_until;
use crate::support::znodes::{Znodes, partition, server, table, table_path};
use crate::support::zookeeper::Ensemble;

const ROOT: &str = "/prod/fluss";
const MB: u64 = 1 << 20;

#[test]
fn servers_tags_tables_and_config_are_followed_by_watches() {
    let Some(ensemble) = Ensemble::start() else { return };
    let fluss = Znodes::connect(&ensemble.address());
    let host = member(&ensemble, 1, "100mb").set("zookeeper.path.root", ROOT).start();
    assert_eq!(await_gauges(&host, 0, 100)["cluster"]["zookeeper"]["fluss_root"], json!(null));

    fluss.put_all([server(ROOT, 3, None)]);
    host.wait_for_alert("no live server has this host's id, `1`");

    // Server 1 is of Fluss 0.9, and has its memory from Weir.
    fluss.put_all([server(ROOT, 1, None), server(ROOT, 2, Some(300 * MB))]);
    await_gauges(&host, 0, 600);
    host.cli(["config", "set", "--local", &format!("{MEMORY}=200mb")]).success();
    await_gauges(&host, 0, 750);
    let tags = json!({"version": 1, "server_tags": {"2": 1, "3": 0}});
    fluss.put(&format!("{ROOT}/tabletservers/server_tags"), tags);
    await_gauges(&host, 0, 500);

    fluss.put_all([
        table(ROOT, "shop.orders", 1, true, Some(16)),
        table(ROOT, "shop.clicks", 2, false, Some(64)),
        [table(ROOT, "shop.days", 3, true, None), partition(ROOT, "shop.days", "mon", 31, 4)]
            .concat(),
    ]);
    // No wait: a host syncs before it decides.
    let message = admit(&host, "shop.huge", 481)["message"].take();
    assert!(message.as_str().unwrap().contains("observedKvLeaderReplicaCount=20,"), "{message}");
    fluss.delete(&table_path(ROOT, "shop.orders"));
    await_gauges(&host, 4, 500);

    let config = format!("{ROOT}/config/server/global");
    let configure = |configs| fluss.put(&config, json!({"version": 1, "configs": configs}));
    configure(json!({RESERVED: "2mb", "datalake.secret": "s3cr3t"}));
    assert_eq!(admit(&host, "shop.huge", 247)["code"], 71);
    let stored = std::fs::read_to_string(host.state_dir().join("cluster.json")).unwrap();
    assert!(!stored.contains("s3cr3t"));
    configure(json!({RESERVED: "-2mb"}));
    host.wait_for_alert(RESERVED);
    await_gauges(&host, 4, 250);
    // Fluss takes a null for its default, which is no limit, and not for the file's value.
    configure(json!({RESERVED: null}));
    await_gauges(&host, 4, -1);
    configure(json!({}));
    await_gauges(&host, 4, 500);
}

#[test]
fn a_first_read_passes_over_what_is_half_made_and_a_change_causes_no_rescan() {
    let Some(ensemble) = Ensemble::start() else { return };
    let fluss = Znodes::connect(&ensemble.address());
    let tables = (0..300).map(|id| table(ROOT, &format!("db{}.t{id}", id % 7), id, true, Some(2)));
    fluss.put_all(tables);
    let mut half_made = table(ROOT, "db0.half", 900, true, Some(50));
    let registration = half_made.pop().unwrap();
    fluss.put_all([half_made]);
    fluss.put(&table_path(ROOT, "db0.t0"), "\u{1b}[2J");
    fluss.put_secret(&table_path(ROOT, "db0.secret"));

    let host = member(&ensemble, 1, "1000mb").set("zookeeper.path.root", ROOT).start();
    let skipped = await_gauges(&host, 598, 1000)["cluster"]["zookeeper"]["passed_over"].to_string();
    for expected in [
        "half`: the table has no registration",
        "t0`: it is not a JSON",
        "secret`: the znode's ACL",
    ] {
        assert!(skipped.contains(expected), "{skipped}");
    }
    host.wait_for_alert("znodes are skipped");

    let received = || {
        let figures = ensemble.ask(0, "srvr").unwrap();
        let count = figures.lines().find_map(|line| line.strip_prefix("Received: "));
        count.unwrap().parse::<u64>().unwrap()
    };
    let before = received();
    fluss.put_all([vec![registration]]);
    await_gauges(&host, 648, 1000);
    assert_eq!(admit(&host, "db0.new", 1)["verdict"], "allow");
    assert!(received() - before < 100, "{} requests", received() - before);
}

#[test]
fn a_reservation_counts_until_fluss_shows_its_table_or_it_expires() {
    let Some(ensemble) = Ensemble::start() else { return };
    let fluss = Znodes::connect(&ensemble.address());
    fluss.put_all([table("/fluss", "shop.days", 1, true, None)]);
    let host = member(&ensemble, 1, "100mb").start();
    assert_eq!(admit(&host, "shop.days", 0)["verdict"], "allow");
    assert_eq!(admit(&host, "shop.days.mon", 30)["verdict"], "allow");
    assert_eq!(admit(&host, "shop.days.tue", 70)["verdict"], "allow");

    fluss.put_all([partition("/fluss", "shop.days", "mon", 11, 30)]);
    let status = host.wait_for_status("one to be settled", |s| s["cluster"]["reservations"] == 1);
    assert_eq!(
        json!([status["cluster"]["kv_leader_replica_count"], status["cluster"]["reserved"]]),
        json!([100, 70])
    );
    assert_eq!(admit(&host, "shop.days.mon", 30)["verdict"], "allow");
    let other_size = json!({"name": "shop.days.mon", "kind": "kv", "buckets": 1});
    host.post("/v1/admit", other_size).refused(409, "already has 30");

    host.cli(["config", "set", "weir.admission.reservation-ttl=500ms"]).success();
    await_gauges(&host, 30, 100);
    wait_until("an empty ledger", || host.status()["cluster"]["reservations"] == 0);
}
