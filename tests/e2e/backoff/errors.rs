//! Weir's table of errors, held against the `Errors` of real Fluss clients.

use std::process::Command;

use serde_json::json;

use crate::support::{Weir, repository, run, tool};

#[test]
fn every_error_of_fluss_is_known_by_code_constant_and_class() {
    let Some(java) = tool("java") else { return };
    let weir = Weir::new().start();
    for (client, count) in [("0.9.1", 60), ("1.0.0", 75)] {
        let jars = repository().join(format!(".tools/fluss/client-{client}/*"));
        let class_path = format!("{}:/usr/share/java/slf4j-api.jar", jars.display());
        let source = repository().join("tests/e2e/backoff/FlussErrors.java");
        let table =
            run(Command::new(&java).args(["-cp", &class_path]).arg(source)).success().stdout;
        assert!(table.lines().count() >= count, "{table}");

        for row in table.lines() {
            let [code, constant, class, retriable, stale] = row.split(' ').collect::<Vec<_>>()[..]
            else {
                panic!("{row}");
            };
            for error in [code, constant, class, class.rsplit('.').next().unwrap()] {
                let report = json!({"bucket": format!("{client} {error}"), "error": error});
                let reply = weir.post("/v1/backoff", report).ok();
                assert_eq!(reply["retriable"], retriable == "true", "{error}: {reply}");
                assert_eq!(reply["delay_ms"] != 0, retriable == "true", "{error}: {reply}");
                assert_eq!(reply["refresh_metadata"] == true, stale == "true", "{error}: {reply}");
            }
        }
    }
}
