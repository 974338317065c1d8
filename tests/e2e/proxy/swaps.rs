//! Policies and settings change under clients that never notice.

use serde_json::json;
use weir::policy::DecisionKind;

use super::clients::Kazoo;
use super::{BAD_ARGUMENTS, assert_says, finding, proxy_to, through};
use crate::guests::Guest;
use crate::support::zookeeper::Ensemble;

/// Answers `some(reject("frozen"))`.
fn refusing_everything() -> Guest {
    Guest::new(DecisionKind::Metadata).with(r#"(data (i32.const 256) "frozen")"#).deciding(
        "(i32.store8 (i32.const 0) (i32.const 1)) (i32.store8 (i32.const 8) (i32.const 3))
         (i32.store (i32.const 16) (i32.const 256)) (i32.store (i32.const 20) (i32.const 6))",
    )
}

/// Answers `some(allow)`.
fn allowing_everything() -> Guest {
    Guest::new(DecisionKind::Metadata).deciding("(i32.store8 (i32.const 0) (i32.const 1))")
}

#[test]
fn swaps_change_the_verdicts_and_leave_the_socket_open() {
    let Some(zookeeper) = Ensemble::start() else { return };
    let weir = proxy_to(zookeeper.address()).start();
    let Some(mut kazoo) = Kazoo::connect(&through(&weir)) else { return };
    kazoo.pipeline(["/a", "/b", "/c"].map(|path| json!(["create", path, 5])));
    let write = json!(["set", "/a", 9]);

    weir.serve("metadata", &refusing_everything().build());
    assert_eq!(kazoo.run(write.clone()), BAD_ARGUMENTS);
    assert_says(&finding(&weir, "policy"), &["frozen"]);
    weir.wait_for_log("/a");
    let results = kazoo.pipeline([
        json!(["watch", "/b"]),
        json!(["children", "/"]),
        json!(["delete", "/b"]),
        json!(["multi", ["check", "/c", 0], ["delete", "/c"]]),
        json!(["create", "/controller", 5, "ephemeral"]),
        json!(["create", "/d", 5]),
    ]);
    assert_eq!((&results[0]["bytes"], &results[1][0]), (&json!(5), &json!("a")));
    assert_eq!(results[2..], [json!(true), json!([true, true]), json!("/controller"), json!(-8)]);

    let set = |pair: &str| weir.cli(["config", "set", pair]).success();
    set("weir.proxy.exempt-paths=/a");
    assert_eq!(kazoo.run(write)["bytes"], 9);
    assert_eq!(kazoo.run(json!(["set", "/controller", 9])), BAD_ARGUMENTS);
    set("weir.proxy.mode=observe");
    assert_eq!(kazoo.run(json!(["set", "/controller", 9]))["bytes"], 9);
    set("weir.proxy.mode=enforce");

    weir.serve("metadata", &allowing_everything().build());
    assert_eq!(kazoo.run(json!(["create", "/d", 5])), "/d");
    assert_eq!(kazoo.run(json!(["set", "/d", 1 << 20])), BAD_ARGUMENTS, "the limit still holds");

    kazoo.assert_never_disconnected();
    assert_eq!(kazoo.run(json!(["events"])), json!(["DELETED /b"]));
    assert_eq!(weir.status()["proxy"]["routes"][0]["accepted"], 1);
}
