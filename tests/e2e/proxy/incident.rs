//! The Fluss outage: a coordinator that holds a LeaderLatch writes 1,048,596 bytes.

use super::clients::Curator;
use super::{MAX_REPLY, assert_says, finding, proxy_to, through};
use crate::support::zookeeper::Ensemble;
use crate::support::{has_alert, wait_until};

const LAKETABLE: &str = "/fluss-cluster-01/tabletservers/tables/42/laketable";

/// A leader that has written the last size that fitted.
fn coordinator(address: &str) -> Option<Curator> {
    let mut curator = Curator::connect(address)?;
    assert_eq!(curator.run("lead"), "true");
    assert_eq!(curator.run(format!("create {LAKETABLE} 1048318")), LAKETABLE);
    Some(curator)
}

#[test]
fn direct_the_coordinator_loses_its_leadership() {
    let Some(zookeeper) = Ensemble::start() else { return };
    let Some(mut curator) = coordinator(&zookeeper.address()) else { return };

    assert_eq!(curator.run(format!("set {LAKETABLE} 1048525")), "ConnectionLossException");
    wait_until("the latch to be lost", || curator.run("losses") != "0");
    assert!(curator.run("states").contains("SUSPENDED"));
    assert!(zookeeper.log(0).contains("1048596"), "{}", zookeeper.log(0));
    assert!(curator.run(format!("pipeline {LAKETABLE} 10 1048525 10")).ends_with("-4, -4]"));
}

#[test]
fn through_weir_it_gets_one_exception_and_stays_leader() {
    let Some(zookeeper) = Ensemble::start() else { return };
    let weir = proxy_to(zookeeper.address()).start();
    let Some(mut curator) = coordinator(&through(&weir)) else { return };
    assert_says(&finding(&weir, "policy"), &[LAKETABLE, "99%"]);

    assert_eq!(curator.run(format!("set {LAKETABLE} 1048525")), "BadArgumentsException");
    let status = weir.status();
    assert_eq!(status["proxy"]["writes"]["refused"], 1, "it was not retried");
    assert_eq!(status["refusals"][0]["subject"], LAKETABLE);
    let headroom = status["headroom"].as_array().unwrap();
    let znode = headroom.iter().find(|headroom| headroom["kind"] == "znode-write").unwrap();
    assert!(znode["used"] == 1_048_596 && znode["health"] == "critical", "{znode}");
    let words = [LAKETABLE, "1048596", "21 over", "weir.zookeeper.max-request", "jute.maxbuffer"];
    assert_says(&finding(&weir, "request_size"), &words);
    weir.wait_for_log(&format!("the proxy refused: the write to `{LAKETABLE}`"));
    let labels = format!(r#"path="{LAKETABLE}",reason="request_size",outcome="refused""#);
    assert_eq!(weir.metric(&format!("weir_proxy_path_findings_total{{{labels}}}")), Some(1.0));
    assert_eq!(curator.run(format!("get {LAKETABLE}")), "1048318");

    assert_eq!(curator.run(format!("pipeline {LAKETABLE} 10 1048525 20")), "[0, -8, 0]");
    assert_eq!(curator.run(format!("checked-set {LAKETABLE} 1048525")), "[0, -8]");
    assert_eq!(curator.run(format!("get {LAKETABLE}")), "20");
    assert_eq!(curator.run(format!("checked-set {LAKETABLE} 30")), "[0, 0]");
    let headroom = weir.status()["headroom"].to_string();
    assert!(!headroom.contains(LAKETABLE), "it has shrunk: {headroom}");

    weir.cli(["config", "set", "weir.proxy.error-code=-125"]).success();
    assert_eq!(curator.run(format!("set {LAKETABLE} 1048525")), "QuotaExceededException");

    let after = ["leader", "losses", "states"].map(|fact| curator.run(fact));
    assert_eq!(after, ["true", "0", "[CONNECTED]"]);
    assert_eq!(weir.status()["proxy"]["routes"][0]["accepted"], 1);
    assert!(!has_alert(&weir.status(), "ensemble tracker"));
}

#[test]
fn data_that_a_java_client_cannot_read_back_is_an_error_either_way() {
    let Some(zookeeper) = Ensemble::start() else { return };
    let Some(mut direct) = Curator::connect(&zookeeper.address()) else { return };
    assert_eq!(direct.run("create /a 1048488"), "/a");
    assert_eq!(direct.run("get /a"), "ConnectionLossException");

    let weir = proxy_to(zookeeper.address()).set(MAX_REPLY, 1_048_575).start();
    let Some(mut curator) = Curator::connect_with(&through(&weir), true, &[]) else { return };
    assert_eq!(curator.run("get /a"), "BadArgumentsException");
    assert_eq!(curator.run("set /a 1048488"), "BadArgumentsException");
    assert_says(&finding(&weir, "unreadable"), &["`/a`", "1048576", "1 over", MAX_REPLY]);
    assert_eq!(curator.run("set /a 1048487"), "1048487");
    assert_eq!(curator.run("get /a"), "1048487");
    assert_eq!(curator.run("states"), "[CONNECTED]");

    weir.wait_for_alert("ensemble tracker");
    weir.wait_for_log("zookeeper.client.ensemble-tracker: false");
}
