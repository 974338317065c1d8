//! `POST /v1/retain`.

use serde_json::{Value, json};

use crate::support::Weir;

#[test]
fn a_caller_puts_its_own_list_to_the_policy() {
    let weir = Weir::new().set("weir.policy.retention.keep-recent", 0).start();
    let entry =
        |at| json!({"id": i64::MAX - at, "bytes": 100, "readable": at == 1, "pinned": at == 3});
    let entries: Vec<Value> = (0..9_i64).map(entry).collect();
    let ask = |budget: u64| {
        let list = json!({"name": "orders", "budget_bytes": budget, "entries": entries});
        weir.post("/v1/retain", list)
    };
    assert_eq!(
        ask(1_000).ok(),
        json!({
            "verdict": "trim",
            "message": "900 bytes is past the mark of 800, so aim for 500",
            "drop": [0, 2, 4, 5],
            "protected": [1, 3, 8],
            "bytes_after": 500,
            "fault": false,
        })
    );
    assert_eq!(ask(2_000).ok()["verdict"], "keep");
    assert_eq!(ask(1).ok()["drop"], json!([0, 2, 4, 5, 6, 7]));

    ask(0).refused(400, "the budget is 0");
    weir.post("/v1/retain", json!({"name": "a", "entries": []})).refused(400, "budget_bytes");
    let fraction = json!({"name": "a", "budget_bytes": 1, "entries": [{"id": 1.5, "bytes": 1}]});
    weir.post("/v1/retain", fraction).refused(400, "entries[0].id");
}
