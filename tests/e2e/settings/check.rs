//! `weir config check`, which needs no host.

use super::{LIMIT, RECOVER};
use crate::support::Weir;

#[test]
fn it_gives_each_value_in_its_usual_spelling_with_its_source() {
    let weir = Weir::new().config(&format!(
        "\u{feff}---\r\nbind.listeners: FLUSS://localhost:9123\r\n{LIMIT}: \"90%\"\r\n\
         fs.s3.secret-key: hunter2\r\nweir:\r\n\tzookeeper.max-request: 4 MiB\r\n"
    ));
    let check = ["config", "check", "server.yaml", "--set", &format!("{RECOVER}=0.7")];
    let run = weir.cli(check.iter().chain(&["--json"])).success();
    assert!(!format!("{run:?}").contains("hunter2"));
    let view = run.json();
    for (key, value, source) in [
        (LIMIT, "0.9", "server.yaml:3"),
        (RECOVER, "0.7", "--set"),
        ("weir.zookeeper.max-request", "4mb", "server.yaml:6"),
        ("server.data-disk.check-interval", "30s", "default"),
    ] {
        assert_eq!([&view["settings"][key], &view["sources"][key]], [value, source]);
    }
    weir.cli(check.iter().chain(&["--strict"])).fails_with(&format!("write `{LIMIT}: 0.9`"));
}

#[test]
fn a_policy_s_refusal_or_warning_names_the_line() {
    let check = |file: &str| Weir::new().config(file).cli(["config", "check", "server.yaml"]);
    check(&format!("a: b\n{RECOVER}: 0.9"))
        .fails_with(&format!("server.yaml:2: `{RECOVER}`: Invalid disk write-limit configuration"));
    check(&format!("a: b\n{LIMIT}: 0.7")).fails_with("server.yaml:2: ");
    check("weir.token-file: absent").success().says("so a host would not start");
    check("weir.policy.write.fastest-fil: 1gb")
        .success()
        .says("warning: server.yaml:1: `weir.policy.write.fastest-fil`");
}

#[test]
fn a_broken_module_or_a_missing_file_fails_and_wrong_usage_exits_2() {
    let weir = Weir::new();
    weir.write_policy("write.wasm", b"not a module");
    weir.cli(["config", "check", "server.yaml", "--policy-dir", "policies"])
        .fails_with("write.wasm");
    weir.cli(["config", "check", "server.yaml", "--strict"]).fails_with("sets no key");
    weir.cli(["config", "check", "absent.yaml"]).fails_with("cannot read the settings file");
    weir.cli(["config", "set", "no-value"]).exits(2).says("KEY=VALUE");
    weir.cli(["config", "set", "a=b", "--for", "2"]).exits(2).says("has no unit");
    weir.cli(["config", "show"]).fails_with("no host answers");
}
