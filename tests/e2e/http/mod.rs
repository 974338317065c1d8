//! The HTTP API: its own routes, who may call them, and callers that misbehave.

mod access;
mod crowds;
pub(crate) mod openapi;

use std::io::{Read, Write};
use std::net::{Shutdown, TcpStream};
use std::process::Command;

use serde_json::json;

use crate::support::{Disk, TIMEOUT, Weir, run, tool, wait_until};

fn connect(weir: &Weir) -> TcpStream {
    let stream = TcpStream::connect(weir.address()).unwrap();
    stream.set_read_timeout(Some(TIMEOUT)).unwrap();
    stream
}

/// Sends bytes as they are, and reads until the host hangs up.
fn exchange(weir: &Weir, request: &[u8]) -> String {
    let mut stream = connect(weir);
    stream.write_all(request).unwrap();
    stream.shutdown(Shutdown::Write).unwrap();
    rest_of(stream)
}

fn rest_of(mut stream: impl Read) -> String {
    let mut reply = Vec::new();
    if let Err(error) = stream.read_to_end(&mut reply) {
        assert_eq!(error.kind(), std::io::ErrorKind::ConnectionReset);
    }
    String::from_utf8_lossy(&reply).into_owned()
}

#[test]
fn a_lock_shows_on_every_route_but_the_probes() {
    let Some(disk) = Disk::new(16 << 20) else { return };
    let weir = Weir::new().on(&disk).set("weir.server-id", 7).set("weir.write.classes", "bulk");
    let weir = weir.start();
    assert_eq!(weir.verdict("client"), json!({"verdict": "allow"}));
    assert_eq!(weir.get("/v1/gate").ok(), json!({"verdict": "allow"}));
    assert_eq!(weir.metric("weir_disk_write_locked"), Some(0.0));

    disk.fill_to(0.875);
    weir.wait_for_status("the lock", |status| {
        status["disk"]["locked"] == true && status["disk"]["usage_ratio"] == 0.875
    });
    let rejection = json!({
        "verdict": "reject", "error": "DISK_WRITE_LOCKED", "code": 70, "retriable": true,
        "message": "TabletServer 7 has rejected writes because the data disk usage reached 87.50% \
                    (limit: 85.00%). Free up space or scale the cluster.",
    });
    wait_until("the latest usage in the message", || weir.verdict("bulk") == rejection);
    assert_eq!(weir.verdict("client"), rejection);
    assert_eq!(weir.verdict("replication"), json!({"verdict": "allow"}));

    let gate = weir.get("/v1/gate");
    assert_eq!((gate.status, gate.json()), (503, rejection));
    assert_eq!(gate.headers["retry-after"], "1");
    assert_eq!(weir.get("/v1/gate?class=bulk").status, 503);
    assert_eq!(weir.get("/v1/gate?class=replication").status, 200);
    assert_eq!(weir.metric("weir_disk_write_locked"), Some(1.0));
    assert_eq!(weir.metric("weir_disk_usage_ratio"), Some(0.875));
    assert_eq!([weir.get("/healthz").status, weir.get("/readyz").status], [200, 200]);
}

#[test]
fn a_throttle_gives_its_rate_and_leaves_the_gate_open() {
    let Some(disk) = Disk::new(16 << 20) else { return };
    disk.fill_to(0.75);
    let weir = Weir::new().on(&disk).set("weir.policy.write.throttle-from-ratio", 0.5).start();
    let verdict = weir.verdict("client");
    assert_eq!(verdict["verdict"], "throttle");
    assert!((1..64 << 20).contains(&verdict["bytes_per_second"].as_u64().unwrap()), "{verdict}");
    assert_eq!(weir.get("/v1/gate").ok(), verdict);
}

#[test]
fn bad_requests_name_their_cause() {
    let weir = Weir::new().start();
    for (body, cause) in [
        ("", "missing field `class`"),
        ("class=client", "not a JSON object"),
        (r#"["client"]"#, "not a JSON object"),
        (r#"{"class": "client""#, "not valid JSON"),
        (r#"{"class": "client"} more"#, "not valid JSON"),
        (r#"{"class": 7}"#, "bad `class`"),
        (r#"{"klass": "client"}"#, "`class`"),
        (r#"{"class": "client", "size": 7}"#, "`size`"),
        (r#"{"class": "client", "bytes": -7}"#, "bad `bytes`"),
        (r#"{"class": "bulk"}"#, "`bulk`"),
        (r#"{"class": "\u001b[2J"}"#, "`\\u{1b}[2J`"),
    ] {
        weir.post("/v1/write", body).refused(400, cause);
    }
    weir.get("/v1/gate?class=bulk").refused(400, "`bulk`");
    weir.get("/v1/gate?klass=client").refused(400, "`class=NAME`");
    weir.get("/v1/write").refused(405, "`GET`");
    weir.get("/v1/wirte").refused(404, "`/v1/wirte`");
    weir.post("/v1/write", "\u{feff} {\"class\": \"replication\"}\r\n").ok();
}

#[test]
fn plain_curl_gets_a_verdict() {
    let Some(curl) = tool("curl") else { return };
    let weir = Weir::new().start();
    let mut curl = Command::new(curl);
    curl.args(["-q", "--noproxy", "*", "-d", r#"{"class": "replication"}"#]);
    let reply = run(curl.arg(format!("{}/v1/write", weir.address()))).success();
    assert_eq!(reply.json(), json!({"verdict": "allow"}));
}

#[test]
fn metrics_come_in_prometheus_s_text_format() {
    let scrape = Weir::new().start().get("/metrics");
    assert_eq!(scrape.headers["content-type"], "text/plain; version=0.0.4; charset=utf-8");
    assert!(scrape.text.contains("# TYPE weir_policy_faults_total counter\n"));
}
