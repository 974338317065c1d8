//! Who may reach what.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::exchange;
use crate::support::{Disk, Http, Weir, run, tool, weir, weir_command};

const TOKEN: &str = "open-sesame-0123456789";

fn bearer(weir: &Weir) -> Http {
    weir.header("authorization", &format!("Bearer {TOKEN}"))
}

#[test]
fn an_address_off_loopback_is_refused_without_a_token() {
    let mut weir = Weir::new().listen("0.0.0.0:0");
    weir.try_start().unwrap_err().fails_with("needs a token").says("--token-file");

    fs::write(weir.path("token"), "\n").unwrap();
    weir.args(["--token-file", "token"]).try_start().unwrap_err().fails_with("is empty");
}

#[test]
fn off_loopback_even_status_needs_the_token() {
    let (Some(disk), Some(ip)) = (Disk::new(1 << 20), tool("ip")) else { return };
    // In a network namespace of its own, "every address" is open to nobody else.
    let script = r#"
        "$1" link set lo up && mkfifo "$2/started" || exit
        WEIR_TOKEN=sesame "$0" run --json --listen 0.0.0.0:80 --state-dir "$2" >"$2/started" &
        read -r _ <"$2/started"
        "$0" status --json --address 127.0.0.1:80
        WEIR_TOKEN=sesame "$0" status --json --address 127.0.0.1:80
        kill $! && wait $!"#;
    let mut shell = disk.command("unshare");
    shell.args(["--net", "sh", "-c", script]).arg(weir_command().get_program());
    let replies = run(shell.arg(ip).arg(disk.path())).success().stdout;
    let (without, with) = replies.split_once('\n').unwrap();
    assert!(without.contains("needs `Authorization: Bearer TOKEN`"), "{without}");
    assert!(with.contains("usage_ratio"), "{with}");
}

#[test]
fn settings_change_only_by_the_socket_or_the_token() {
    let host = Weir::new().args(["--token-file", "token"]);
    fs::write(host.path("token"), format!("{TOKEN}\r\n")).unwrap();
    let host = host.start();
    let socket = fs::metadata(host.state_dir().join("weir.sock")).unwrap();
    assert_eq!(socket.permissions().mode() & 0o777, 0o600);

    let change = ["config", "set", "server.data-disk.check-interval=7s", "--address"];
    let change = [&change[..], &[host.address()]].concat();
    weir(&change).fails_with("socket or the token");
    let with_token = |token| run(weir_command().args(&change).env("WEIR_TOKEN", token));
    with_token("wrong").fails_with("the token is wrong");
    let interval = || host.cli(["config", "show", "--json"]).success().stdout.contains("\"7s\"");
    assert!(!interval());
    with_token(TOKEN).success();
    assert!(interval());
    assert!(!host.log().contains(TOKEN) && !host.get("/v1/status").text.contains(TOKEN));
}

#[test]
fn a_web_page_reaches_nothing() {
    let weir = Weir::new().env("WEIR_TOKEN", TOKEN).start();
    let write = json!({"class": "client"});
    let page = bearer(&weir).header("origin", "http://page.example");
    page.post("/v1/write", &write).refused(403, "browser");
    page.get("/v1/status").refused(403, "browser");
    page.send("OPTIONS", "/v1/config", "").unwrap().refused(403, "browser");

    let own_page = bearer(&weir).header("sec-fetch-site", "same-origin");
    own_page.get("/v1/status").ok();
    own_page.get("/v1/config").refused(403, "socket or the token");

    let form = bearer(&weir).header("content-type", "text/plain");
    form.post("/v1/config", "{}").refused(415, "application/json");
    form.post("/v1/write", &write).ok();

    let rebound = exchange(&weir, b"GET /v1/status HTTP/1.1\r\nHost: page.example\r\n\r\n");
    assert!(rebound.starts_with("HTTP/1.1 403"), "{rebound}");
    assert!(exchange(&weir, b"GET /v1/gate HTTP/1.0\r\n\r\n").contains("verdict"));
}

#[test]
fn the_monitor_address_has_three_routes_even_for_the_token() {
    let weir = Weir::new().env("WEIR_TOKEN", TOKEN).set("weir.monitor.listen", "127.0.0.1:0");
    let weir = weir.start();
    let monitor = Http::new(weir.started()["monitor"].as_str().unwrap());
    for path in ["/metrics", "/healthz", "/readyz"] {
        assert_eq!(monitor.get(path).status, 200, "{path}");
    }
    let monitor = monitor.header("authorization", &format!("Bearer {TOKEN}"));
    for path in ["/", "/v1/status", "/v1/history", "/v1/gate", "/v1/config"] {
        assert_eq!(monitor.get(path).status, 404, "{path}");
    }
    assert_eq!(monitor.post("/v1/write", json!({"class": "client"})).status, 404);
}
