//! The page and the API behind real nginx, under a path prefix.

use std::fs;
use std::net::TcpStream;
use std::process::Command;

use super::adapted;
use crate::page::browser::Browser;
use crate::support::zookeeper::Port;
use crate::support::{Http, Process, Weir, run, tool, wait_until, weir_command, write_certificate};

const HOST_HEADER: &str = "proxy_set_header Host $http_host;";

/// Runs the example, with `changes`, in front of `weir`.
fn nginx(weir: &Weir, port: &Port, changes: &[(&str, &str)]) -> Option<Process> {
    let (nginx, home) = (tool("nginx")?, weir.path(""));
    write_certificate(&tool("openssl")?, &home, "tls", None);
    let (listen, folder) = (format!("listen {}", port.address()), home.to_string_lossy());
    let own =
        [("listen 8443", &*listen), ("/etc/weir/", &folder), ("127.0.0.1:9347", weir.address())];
    let server = adapted("nginx.conf", &[&own[..], changes].concat());
    let kinds = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"];
    let temporary = kinds.map(|kind| format!("{kind}_temp_path {kind};")).concat();
    let whole = format!(
        "daemon off; master_process off; pid nginx.pid; error_log stderr; events {{}}
         http {{ access_log off; {temporary} {server} }}"
    );
    fs::write(weir.path("nginx.conf"), whole).unwrap();
    let mut command = Command::new(nginx);
    let process =
        Process::spawn(command.args(["-e", "stderr", "-c", "nginx.conf", "-p"]).arg(home));
    wait_until("nginx", || TcpStream::connect(port.address()).is_ok());
    Some(process)
}

#[test]
fn the_page_asks_for_the_token_and_says_when_that_has_changed() {
    let Some(browser) = Browser::start() else { return };
    let weir = Weir::new().args(["--token-file", "token"]).set("weir.token-required", true);
    fs::write(weir.path("token"), "sesame").unwrap();
    let (mut weir, port) = (weir.start(), Port::claim());
    let Some(_nginx) = nginx(&weir, &port, &[]) else { return };
    assert_eq!(weir.get("/v1/status").status, 401);
    weir.cli(["status", "--address", &format!("https://{}", port.address())]).fails_with("no TLS");

    browser.open(&format!("https://me:sesame@weir.test:{}/weir/", port.address().port()));
    browser.wait_for_text("#connection", "Live");
    browser.wait_for_text("#policies", "built-in");

    fs::write(weir.path("token"), "changed").unwrap();
    weir.restart();
    browser.wait_for_text("#connection", "Not logged in");
    browser.wait_for_text("#unreachable", "its token may have changed");
}

#[test]
fn without_tls_the_page_works_whichever_host_name_is_passed_on() {
    let Some(browser) = Browser::start() else { return };
    for (host_header, token) in
        [("", ""), (HOST_HEADER, "sesame"), ("proxy_set_header Host $host;", "sesame")]
    {
        let weir =
            Weir::new().env("WEIR_TOKEN", token).set("weir.token-required", !token.is_empty());
        let (weir, port) = (weir.start(), Port::claim());
        let changes = [(" ssl;", ";"), (HOST_HEADER, host_header)];
        let Some(_nginx) = nginx(&weir, &port, &changes) else { return };
        browser.open(&format!("http://me:{token}@weir.test:{}/weir/", port.address().port()));
        browser.wait_for_text("#connection", "Live");

        let by_name = Http::new(&port.address().to_string()).header("host", "weir.test");
        assert_eq!(by_name.get("/weir/v1/status").status, if token.is_empty() { 200 } else { 401 });
        let mut status = weir_command();
        status.args(["status", "--address", &format!("{}/weir/", port.address())]);
        run(status.env("WEIR_TOKEN", token)).success().says("Policies");
    }
}

#[test]
fn a_host_that_requires_a_token_does_not_start_without_one() {
    let mut weir = Weir::new().set("weir.token-required", true);
    weir.try_start().unwrap_err().fails_with("there is no token");
}
