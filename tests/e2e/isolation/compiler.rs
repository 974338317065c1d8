//! Modules that are expensive to compile.

use std::fs;

use serde_json::Value;

use crate::cluster::admit;
use crate::guests::Guest;
use crate::support::{Cgroup, Weir, has_alert, sha256, wait_until};
use crate::swap::{wait_for_error, wait_for_module};

/// Valid, under 1 MiB, and far more than any of these tests lets the compiler take.
fn huge() -> Vec<u8> {
    Guest::delaying(1).padded(100_000).build()
}

/// The ids of its child processes.
fn children(weir: &Weir) -> String {
    let threads = fs::read_dir(format!("/proc/{}/task", weir.pid())).unwrap();
    threads.filter_map(|it| fs::read_to_string(it.ok()?.path().join("children")).ok()).collect()
}

fn shadow_error(policy: &Value) -> &str {
    policy["shadow"]["last_error"].as_str().unwrap_or_default()
}

#[test]
fn a_shadow_that_needs_more_memory_than_the_cgroup_has_is_refused_once() {
    let Some(cgroup) = Cgroup::with_memory(160 << 20) else { return };
    let mut weir = Weir::new().within(&cgroup).start();
    weir.write_policy("backoff.shadow.wasm", &huge());
    let policy = weir.wait_for_policy("backoff", "a refusal", |it| !shadow_error(it).is_empty());
    let error = shadow_error(&policy);
    assert!(error.contains("`backoff.shadow.wasm` is not running: compiling it needs more than"));
    assert!(error.contains("give Weir more memory"), "{error}");
    assert_eq!(cgroup.oom_kills(), 0);
    weir.stop();

    // A second try would not give these words.
    let file = weir.state_dir().join("refused-modules.json");
    fs::write(&file, fs::read_to_string(&file).unwrap().replace("needs more", "needed more"))
        .unwrap();
    weir.restart();
    assert!(has_alert(&weir.status(), "needed more than"));
    weir.write_policy("backoff.shadow.wasm", &Guest::delaying(1).build());
    weir.wait_for_policy("backoff", "the new shadow", |it| {
        it["words"]["shadow"] == "not asked yet"
    });
}

#[test]
fn a_module_past_a_limit_is_refused_by_name_and_serves_once_the_limit_is_raised() {
    let weir = Weir::new().config("weir.compile.max-memory: 20mb\n").start();
    let module = Guest::delaying(1).padded(4000).build();
    weir.write_policy("backoff.wasm", &module);
    let cause = "backoff.wasm` is not in service: compiling it needs more than 20.0 MiB of memory: \
                 make it smaller, or raise `weir.compile.max-memory`";
    assert_eq!(wait_for_error(&weir, "backoff", cause)["source"], "builtin");
    let check = ["policy", "check", "policies/backoff.wasm", "--config", "server.yaml"];
    weir.cli(check).fails_with("raise `weir.compile.max-memory`");

    weir.write_config("weir.compile.max-memory: 1gb\n");
    wait_for_module(&weir, "backoff", &module);
    weir.cli(["config", "set", "--local", "weir.compile.max-time=1s"]).success();
    weir.write_policy("backoff.wasm", &huge());
    let policy = wait_for_error(&weir, "backoff", "takes more than 1 s of processor time");
    assert_eq!(policy["sha256"], sha256(&module));
}

#[test]
fn a_host_serves_and_swaps_while_a_large_module_compiles_and_gives_it_up_when_it_is_removed() {
    let mut weir = Weir::new().set("weir.compile.max-memory", "8gb");
    let module = huge();
    weir.write_policy("backoff.wasm", &module);
    weir.start_serving().ok().unwrap();
    assert_eq!(weir.verdict("client")["verdict"], "allow");
    weir.cli(["status"]).says(&format!("compiling {:.12}", sha256(&module)));
    assert!(has_alert(&weir.status(), "`backoff`: its module is being compiled"));
    assert_eq!(weir.metric(r#"weir_policy_compiling{decision="backoff"}"#), Some(1.0));

    weir.serve("write", &Guest::allowing().build());
    assert_eq!(weir.status()["policies"]["backoff"]["compiling"], sha256(&module));

    wait_until("the compiler", || !children(&weir).is_empty());
    fs::remove_file(weir.policy_dir().join("backoff.wasm")).unwrap();
    wait_until("the compiler to end", || children(&weir).is_empty());
    let status = weir.wait_for_status("the alert to end", |it| !has_alert(it, "being compiled"));
    assert_eq!(status["policies"]["backoff"]["generation"], 1);
}

#[test]
fn a_module_that_served_before_needs_no_compiler_at_a_restart() {
    let mut weir = Weir::new().start();
    let module = Guest::delaying(1).padded(4000).build();
    weir.serve("backoff", &module);
    let compiled = weir.state_dir().join(format!("compiled-v1/backoff-{}.cwasm", sha256(&module)));
    wait_until("its machine code to be kept", || compiled.exists());

    // Nothing could be compiled within this.
    weir.write_config("weir.compile.max-memory: 1kb\n");
    weir.start_serving().ok().unwrap();
    assert_eq!(weir.status()["policies"]["backoff"]["sha256"], sha256(&module));
}

#[test]
fn a_module_of_the_last_run_that_passes_a_limit_is_kept_until_the_limit_is_raised() {
    let mut weir = Weir::new().start();
    let module = Guest::new("admission").padded(1000).build();
    weir.serve("admission", &module);
    weir.stop();
    fs::remove_dir_all(weir.state_dir().join("compiled-v1")).unwrap();
    fs::remove_dir_all(weir.policy_dir()).unwrap();
    weir.write_config("weir.compile.max-memory: 1mb\n");
    for _ in 0..2 {
        weir.restart();
        wait_for_error(&weir, "admission", "served before, and its fallback answers now");
        assert_eq!(admit(&weir, "db.t", 1)["code"], 1001);
    }
    weir.write_config("weir.compile.max-memory: 1gb\n");
    assert_eq!(wait_for_module(&weir, "admission", &module)["last_error"], Value::Null);
    wait_until("an admission", || admit(&weir, "db.t", 1)["verdict"] == "allow");
}
