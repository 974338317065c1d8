//! Calls that cost much more than their fuel says.

use std::fs;

use crate::guests::Guest;
use crate::support::Weir;
use crate::swap::wait_for_error;

#[test]
fn a_module_whose_instance_is_rebuilt_after_each_call_is_rolled_back() {
    let weir = Weir::new().start();
    weir.write_policy("write.wasm", &Guest::allowing().touching(48).build());
    let policy = wait_for_error(&weir, "write", "rolled back after 5 faults");
    assert!(policy["last_error"].as_str().unwrap().contains("its instance had to be rebuilt"));
    assert_eq!(policy["source"], "builtin");
}

#[test]
fn check_shows_the_time_of_a_call_and_warns_of_one_that_costs_too_much() {
    let weir = Weir::new();
    weir.cli(["policy", "check", "write"]).success().says("ms of 20 ms in its slowest test call");

    fs::write(weir.path("slow.wasm"), Guest::allowing().touching(48).build()).unwrap();
    let check = weir.cli(["policy", "check", "slow.wasm"]).success();
    check.says("its calls cost too much");
    let trial = &weir.cli(["policy", "check", "slow.wasm", "--json"]).json()["trials"][0];
    assert!(trial["time_us"].as_u64() > Some(0) && trial["overrun"].is_string(), "{trial}");
    assert!(trial["fuel"].as_u64() < Some(500_000));
}
