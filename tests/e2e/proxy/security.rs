//! Credentials pass through unseen, and the way to the ensemble can be TLS.

use std::fs;
use std::io::Write;
use std::net::TcpStream;

use serde_json::json;

use super::clients::{Bare, Curator, Kazoo};
use super::{BAD_ARGUMENTS, proxy_to, through};
use crate::support::zookeeper::Ensemble;
use crate::support::{has_alert, tool, write_certificate};

const PASSWORD: &str = "correct-horse";

#[test]
fn sasl_and_digest_logins_pass_and_are_never_logged() {
    let folder = tempfile::tempdir().unwrap();
    let jaas = folder.path().join("jaas.conf");
    let module = "org.apache.zookeeper.server.auth.DigestLoginModule required";
    let logins = format!(
        "Server {{ {module} user_fluss=\"{PASSWORD}\"; }};
         Client {{ {module} username=\"fluss\" password=\"{PASSWORD}\"; }};"
    );
    fs::write(&jaas, logins).unwrap();
    let flag = format!("-Djava.security.auth.login.config={}", jaas.display());
    let provider = "authProvider.1=org.apache.zookeeper.server.auth.SASLAuthenticationProvider";
    let Some(zookeeper) = Ensemble::builder().config(provider).jvm_flag(&flag).start() else {
        return;
    };
    let weir = proxy_to(zookeeper.address()).args(["--log-level", "trace"]).start();

    let Some(mut curator) = Curator::connect_with(&through(&weir), false, &[flag]) else { return };
    assert_eq!(curator.run("create /a 1"), "/a");
    assert!(curator.run("whoami").contains("fluss"));
    assert_eq!(curator.run("pipeline /a 1 2000000 1"), "[0, -8, 0]");
    assert_eq!(curator.run("states"), "[CONNECTED]");

    let Some(mut kazoo) = Kazoo::connect(&through(&weir)) else { return };
    let results = kazoo.pipeline([
        json!(["set", "/a", 2_000_000]),
        json!(["auth", format!("fluss:{PASSWORD}")]),
        json!(["set", "/a", 7]),
    ]);
    assert!(results[0] == BAD_ARGUMENTS && results[1] == true && results[2]["bytes"] == 7);

    weir.wait_for_log("the proxy refused");
    for told in [weir.log(), weir.status().to_string(), weir.get("/metrics").text] {
        assert!(!told.contains(PASSWORD));
    }
}

#[test]
fn plain_clients_reach_a_tls_ensemble_and_certificates_renew_in_place() {
    let Some(openssl) = tool("openssl") else { return };
    let folder = tempfile::tempdir().unwrap();
    let file = |name: &str| folder.path().join(name);
    for (name, issuer) in
        [("ca", None), ("stranger", None), ("zk", Some("ca")), ("weir", Some("ca"))]
    {
        write_certificate(&openssl, folder.path(), name, issuer);
    }
    let Some(zookeeper) = Ensemble::builder().tls(&file("zk.pem"), &file("ca.pem")).start() else {
        return;
    };
    let mut weir = proxy_to(zookeeper.tls_address())
        .set("weir.zookeeper.tls.ca-file", file("trusted").display())
        .set("weir.zookeeper.tls.cert-file", file("weir.crt").display())
        .set("weir.zookeeper.tls.key-file", file("weir.key").display());

    fs::write(file("trusted"), "").unwrap();
    weir.try_start().unwrap_err().fails_with("give certificates in PEM form");

    fs::copy(file("stranger.crt"), file("trusted")).unwrap();
    weir.restart();
    assert!(Bare::connect(through(&weir)).is_err());
    weir.wait_for_alert("invalid peer certificate");

    fs::copy(file("ca.crt"), file("trusted")).unwrap();
    let Some(mut kazoo) = Kazoo::connect(&through(&weir)) else { return };
    let results = kazoo.pipeline([
        json!(["create", "/a", 900_000]),
        json!(["set", "/a", 2_000_000]),
        json!(["get", "/a"]),
    ]);
    assert!(results[1] == BAD_ARGUMENTS && results[2][0]["bytes"] == 900_000, "{results:?}");
    assert!(!has_alert(&weir.status(), "certificate"));

    fs::write(file("weir.key"), "half written").unwrap();
    Bare::connect(through(&weir)).unwrap();
    weir.wait_for_log("the last valid certificates stay in use");
    kazoo.assert_never_disconnected();

    TcpStream::connect(through(&weir)).unwrap().write_all(&[0x16, 3, 1, 0, 0]).unwrap();
    weir.wait_for_alert("its writes pass unguarded");
}
