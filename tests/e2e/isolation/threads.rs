//! A process that may start no more threads.

use crate::cluster::admit;
use crate::guests::Guest;
use crate::support::{Cgroup, Weir, has_alert};
use crate::swap::wait_for_module;
use crate::write::LIMIT;

#[test]
fn a_host_that_can_start_no_thread_admits_and_reports_and_recovers() {
    let Some(cgroup) = Cgroup::of_processes() else { return };
    let weir = Weir::new().set("kv.leader-replica.memory-reserved", "1mb").within(&cgroup).start();
    cgroup.allow_new_threads(false);

    assert_eq!(admit(&weir, "db.first", 1)["verdict"], "allow");
    weir.cli(["config", "set", "--local", &format!("{LIMIT}=0.99")]).success();
    let module = Guest::delaying(1).build();
    weir.write_policy("backoff.wasm", &module);
    weir.wait_for_alert("the compiler could not run");
    assert_eq!(weir.get("/readyz").status, 200);

    cgroup.allow_new_threads(true);
    wait_for_module(&weir, "backoff", &module);
    assert_eq!(admit(&weir, "db.second", 1)["verdict"], "allow");
    weir.wait_for_status("the alert to end", |status| !has_alert(status, "the compiler"));
}
