//! A bystander's pings, among clients and policies that cost the proxy all that it has.

use super::{proxy_to, through};
use crate::guests::Guest;
use crate::support::bare::{Bare, Request};
use crate::support::zookeeper::Ensemble;
use crate::support::{FreezableDisk, crowd, wait_until};
use crate::swap::wait_for_error;

fn bystander(address: &str) -> Bare {
    let mut bystander = Bare::connect(address).unwrap();
    assert_eq!(bystander.call(&Request::create("/node", 0)).unwrap().code, 0);
    bystander
}

#[track_caller]
fn assert_pings(bystander: &mut Bare) {
    assert_eq!(bystander.call(&Request::ping()).unwrap().code, 0);
}

#[test]
fn a_policy_that_touches_48_mib_on_each_call_is_rolled_back_with_an_alert() {
    let Some(zookeeper) = Ensemble::start() else { return };
    let weir = proxy_to(zookeeper.address()).start();
    let mut bystander = bystander(&through(&weir));
    crowd::writing(&through(&weir), "/node", 200, || {
        weir.write_policy("metadata.wasm", &Guest::new("metadata").touching(48).build());
        wait_for_error(&weir, "metadata", "rolled back after 5 faults");
        weir.wait_for_alert("its instance had to be rebuilt");
        assert_pings(&mut bystander);
    });
}

#[test]
fn writes_that_a_slow_policy_cannot_keep_up_with_get_the_hard_limits_alone() {
    let Some(zookeeper) = Ensemble::start() else { return };
    let weir = proxy_to(zookeeper.address()).start();
    let mut bystander = bystander(&through(&weir));
    weir.serve("metadata", &Guest::new("metadata").burning(1_000_000).build());

    // Far more than the policy can answer before the ping behind them is due.
    let burst = [Request::set("/node", 1).frame().repeat(5000), Request::ping().frame()].concat();
    std::io::Write::write_all(&mut bystander.socket(), &burst).unwrap();
    assert!((0..5001).all(|_| bystander.receive().unwrap().code == 0));
    weir.wait_for_alert("the `metadata` policy is too slow for the rate of ZooKeeper writes");
    assert!(weir.metric("weir_proxy_policy_skips_total") > Some(0.0));
    assert_eq!(bystander.call(&Request::set("/node", 2 << 20)).unwrap().code, -8);
}

#[test]
fn half_sent_writes_share_one_budget_and_hold_up_no_ping_and_no_small_write() {
    let Some(zookeeper) = Ensemble::start() else { return };
    let weir = proxy_to(zookeeper.address()).set("weir.proxy.max-memory", "16mb").start();
    let mut bystander = bystander(&through(&weir));
    let crowd = crowd::partway_through_a_write(&through(&weir), "/node", 100);
    let status = weir.wait_for_alert("the proxy's memory is used up");
    let memory = &status["proxy"]["memory"];
    assert!(memory["used_bytes"].as_u64() <= Some(16 << 20), "{memory}");
    assert_pings(&mut bystander);
    assert_eq!(bystander.call(&Request::set("/node", 100)).unwrap().code, 0);

    drop(crowd);
    assert_eq!(bystander.call(&Request::set("/node", 1_000_000)).unwrap().code, 0);
    wait_until("the memory to go back", || {
        weir.metric("weir_proxy_memory_used_bytes") == Some(0.0)
    });
}

#[test]
fn a_log_on_a_frozen_disk_holds_up_neither_a_refusal_nor_a_ping() {
    let (Some(zookeeper), Some(logs)) = (Ensemble::start(), FreezableDisk::new()) else { return };
    let weir = proxy_to(zookeeper.address()).log_in(logs.path().join("log")).start();
    let mut bystander = bystander(&through(&weir));
    let _frozen = logs.freeze();
    for path in 0..10 {
        let mut client = Bare::connect(through(&weir)).unwrap();
        assert_eq!(client.call(&Request::create(&format!("/{path}"), 2 << 20)).unwrap().code, -8);
        assert_pings(&mut bystander);
    }
}
