use super::*;

const BEARER: &str = "authorization: Bearer sesame";
/// `anyone:sesame`
const BASIC: &str = "authorization: Basic YW55b25lOnNlc2FtZQ==";

fn loopback() -> Access {
    Access::Api { is_open: true, token: Some("sesame".to_owned()) }
}

fn exposed() -> Access {
    Access::Api { is_open: false, token: Some("sesame".to_owned()) }
}

fn ask(access: &Access, line: &str, headers: &[&str]) -> Result<Role, u16> {
    let (method, path) = line.split_once(' ').unwrap();
    let mut request = Request::builder().method(method).uri(path);
    for (name, value) in headers.iter().map(|header| header.split_once(": ").unwrap()) {
        request = request.header(name, value);
    }
    access
        .role(&request.body(()).unwrap())
        .map_err(|error| challenge(error, &HeaderMap::new()).status().as_u16())
}

#[test]
fn off_loopback_every_request_needs_the_token() {
    for line in ["GET /", "GET /healthz", "GET /metrics", "POST /v1/write"] {
        assert_eq!(ask(&exposed(), line, &["host: 127.0.0.1"]), Err(401));
        assert_eq!(ask(&exposed(), line, &["host: weir.example", BEARER]), Ok(Role::Admin));
    }
    assert_eq!(ask(&Access::Api { is_open: false, token: None }, "GET /", &[BEARER]), Err(401));
}

#[test]
fn only_the_whole_token_counts() {
    for wrong in ["Bearer sesam", "Bearer sesame!", "Bearer ", "Bearer", "sesame", "Basic sesame"] {
        let header = format!("authorization: {wrong}");
        assert_eq!(ask(&loopback(), "GET /v1/status", &[&header]), Err(401), "{wrong}");
    }
    assert_eq!(ask(&loopback(), "GET /", &["authorization: bearer  sesame"]), Ok(Role::Admin));
}

#[test]
fn loopback_alone_makes_nobody_an_admin() {
    assert_eq!(ask(&loopback(), "POST /v1/config", &[]), Ok(Role::Caller));
    let tokenless = Access::Api { is_open: true, token: None };
    assert_eq!(ask(&tokenless, "POST /v1/config", &[BEARER]), Ok(Role::Caller));
}

#[test]
fn a_browser_login_only_reads() {
    assert_eq!(ask(&exposed(), "GET /v1/status", &[BASIC]), Ok(Role::Caller));
    assert_eq!(ask(&exposed(), "POST /v1/admit", &[BASIC]), Err(401));
}

#[test]
fn what_peers_send_is_no_token() {
    let ask = |credentials: &str| {
        ask(&exposed(), "GET /v1/fleet/host", &[&format!("authorization: {credentials}")])
    };
    assert_eq!(ask(&peer_credentials("sesame")), Ok(Role::Peer));
    assert_eq!(ask(&peer_credentials("other")), Err(403));
    assert_eq!(ask(&peer_credentials("sesame").replace(PEER_SCHEME, "Bearer")), Err(401));
}

#[test]
fn a_rebound_name_is_refused() {
    for access in [loopback(), Access::Monitor { loopback: true }] {
        for name in ["rebound.example:9347", "localhost.example", "127.0.0.1.example", ""] {
            assert_eq!(ask(&access, "GET /metrics", &[&format!("host: {name}")]), Err(403));
        }
        for name in ["localhost", "LOCALHOST:1", "127.0.0.1:9347", "[::1]:9347", "[::1]"] {
            assert!(ask(&access, "GET /metrics", &[&format!("host: {name}")]).is_ok(), "{name}");
        }
    }
    let monitor = Access::Monitor { loopback: false };
    assert_eq!(ask(&monitor, "GET /metrics", &["host: weir.example"]), Ok(Role::Monitor));
}

#[test]
fn a_browser_reads_from_our_page_and_does_nothing_else() {
    let ask = |line, headers: &[&str]| {
        ask(&loopback(), line, &[headers, &["host: localhost:9347", BEARER]].concat())
    };
    let own = ["origin: http://localhost:9347", "sec-fetch-site: same-origin"];
    assert_eq!(ask("GET /v1/status", &own), Ok(Role::Caller));
    assert_eq!(ask("POST /v1/admit", &own), Err(403));
    for foreign in [
        "origin: http://localhost:8080",
        "origin: null",
        "sec-fetch-site: cross-site",
        "sec-fetch-site: same-site",
    ] {
        for line in ["GET /v1/status", "POST /v1/write", "DELETE /v1/admit/t", "OPTIONS /"] {
            assert_eq!(ask(line, &[foreign]), Err(403), "{line} with {foreign}");
        }
    }
    let link = ["sec-fetch-site: cross-site", "sec-fetch-dest: document"];
    assert_eq!(ask("GET /", &link), Ok(Role::Caller));
    assert_eq!(ask("GET /v1/gate", &link), Err(403));
}
