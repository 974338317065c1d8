//! The examples in JavaScript and Python, in service. `noisy` has the one in Go.

use std::fs;

use serde_json::Value;

use crate::support::{Cgroup, Language, Weir, repository};
use crate::write::wait_for_verdict;

fn cases(example: &str) -> String {
    repository().join("examples/policies").join(example).join("cases.json").display().to_string()
}

#[test]
fn the_javascript_example_freezes_writes_by_the_hosts_local_time() {
    let Some(project) = Language::Js.example("write-freeze-js") else { return };
    let module = project.build();
    project.check_types().map(|checked| checked.success());
    let weir = Weir::new().env("TZ", "FAR-11").set("weir.write.classes", "bulk").start();
    weir.cli(["policy", "test", project.module().to_str().unwrap(), &cases("write-freeze-js")])
        .success();

    let hour = weir_base::clock::unix_ms() / 3_600_000;
    let freeze = |offset: u64| {
        let window = format!("{}:00-{}:00", (hour + offset) % 24, (hour + offset + 2) % 24);
        weir.cli(["config", "set", &format!("weir.policy.write.freeze={window}")]).success();
    };
    freeze(11);
    weir.serve("write", &module);
    let refusal = wait_for_verdict(&weir, "reject");
    assert!(refusal["message"].as_str().unwrap().contains("client writes are frozen"), "{refusal}");
    freeze(0);
    wait_for_verdict(&weir, "allow");
    weir.cli(["config", "set", "weir.policy.write.freeze=noon"]).fails_with("two different times");
    assert_eq!(weir.status()["policies"]["write"]["faults"]["count"], 0);
}

#[test]
fn the_python_example_sheds_while_the_servers_cgroup_is_nearly_full() {
    let Some(project) = Language::Python.example("write-memory-python") else { return };
    let Some(cgroup) = Cgroup::with_memory(256 << 20) else { return };
    let module = project.build();
    project.check_types().map(|checked| checked.success());
    let server = cgroup.run("sleep", &["600"]);
    let mut weir = Weir::new().set("weir.resources.pid", server.0.id());
    weir = weir
        .set("weir.policy.write.memory-limit", "50%")
        .set("weir.policy.write.stall-limit", "100%")
        .start();
    // The host compiles it while the cases run, since that can take longer than one wait may.
    weir.write_policy("write.wasm", &module);
    weir.cli(["policy", "test", "policies/write.wasm", &cases("write-memory-python")]).success();
    weir.serve("write", &module);
    assert_eq!(weir.verdict("client")["verdict"], "allow");

    // Shared memory counts against whoever has written it.
    let ballast = tempfile::tempdir_in("/dev/shm").unwrap();
    let output = format!("of={}/file", ballast.path().display());
    let _writer = cgroup.run("dd", &["if=/dev/zero", &output, "bs=1M", "count=150", "status=none"]);
    let refusal = wait_for_verdict(&weir, "reject");
    assert!(refusal["message"].as_str().unwrap().contains("memory.used-ratio is 5"), "{refusal}");

    weir.restart();
    assert_eq!(weir.status()["policies"]["write"]["source"], "file");
    wait_for_verdict(&weir, "reject");
    fs::remove_file(ballast.path().join("file")).unwrap();
    wait_for_verdict(&weir, "allow");
    assert_eq!(weir.status()["policies"]["write"]["last_error"], Value::Null);
}
