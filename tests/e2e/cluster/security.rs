//! Chroot, logins, TLS and the servers' size limit.

use std::fs;

use zookeeper_client::Error;

use super::{RESERVED, admit, assert_told_to_retry, await_gauges, member, server};
use crate::support::znodes::{self, Znodes};
use crate::support::zookeeper::Ensemble;
use crate::support::{tool, write_certificate};

#[test]
fn under_a_chroot_a_digest_login_keeps_others_from_writing_weirs_znodes() {
    let Some(ensemble) = Ensemble::start() else { return };
    let address = format!("{}/team/a", ensemble.address());
    let under_chroot = |id| server(id, "100mb").set("zookeeper.address", &address);
    let host = under_chroot(1).set("weir.zookeeper.digest", "weir:s3cr3t").start();
    assert_eq!(admit(&host, "db.t", 60)["verdict"], "allow");
    let shown = host.cli(["config", "show"]).success().stdout;
    assert!(![shown, host.status().to_string(), host.log()].concat().contains("s3cr3t"));

    let stranger = Znodes::connect(&ensemble.address());
    assert_eq!(stranger.get("/team/a/fluss-weir/ledger")["version"], 1);
    assert_eq!(stranger.try_put("/team/a/fluss-weir/ledger", "{}"), Err(Error::NoAuth));
    assert_eq!(stranger.try_put("/team/a/fluss-weir/settings", "{}"), Err(Error::NoAuth));
    // The chroot that Weir made is open to Fluss.
    stranger.put_all([znodes::table("/team/a/fluss", "db.made", 1, true, Some(5))]);
    await_gauges(&host, 65, 100);

    let wrong = under_chroot(2).set("weir.zookeeper.digest", "weir:wrong").start();
    wrong.wait_for_alert("cannot register this host");
    assert_told_to_retry(&admit(&wrong, "db.u", 1), "ACL");
}

#[test]
fn an_ensemble_that_demands_sasl_is_joined_once_the_password_file_is_right() {
    let folder = tempfile::tempdir().unwrap();
    let (jaas, password) = (folder.path().join("jaas.conf"), folder.path().join("password"));
    let module = "org.apache.zookeeper.server.auth.DigestLoginModule";
    fs::write(&jaas, format!("Server {{ {module} required user_weir=\"s3:cr3t\"; }};")).unwrap();
    let ensemble = Ensemble::builder()
        .jvm_flag(format!("-Djava.security.auth.login.config={}", jaas.display()))
        .config("authProvider.1=org.apache.zookeeper.server.auth.SASLAuthenticationProvider")
        .config("sessionRequireClientSASLAuth=true");
    let Some(ensemble) = ensemble.start() else { return };
    let mut host = member(&ensemble, 1, "100mb")
        .set("weir.zookeeper.sasl", "weir")
        .set("weir.zookeeper.password-file", password.display());
    host.try_start().unwrap_err().fails_with(password.to_str().unwrap());

    fs::write(&password, "wrong\n").unwrap();
    host.restart();
    host.wait_for_alert("refused the login");
    fs::write(&password, "s3:cr3t\n").unwrap();
    await_gauges(&host, 0, 100);
    assert_eq!(admit(&host, "db.t", 60)["verdict"], "allow");
}

#[test]
fn tls_works_with_a_client_certificate_and_not_with_a_strangers_ca() {
    let (Some(openssl), folder) = (tool("openssl"), tempfile::tempdir().unwrap()) else { return };
    let path = |name: &str| folder.path().join(name);
    for (name, ca) in
        [("ca", None), ("other", None), ("server", Some("ca")), ("client", Some("ca"))]
    {
        write_certificate(&openssl, folder.path(), name, ca);
    }
    let ensemble = Ensemble::builder().tls(&path("server.pem"), &path("ca.pem")).start();
    let Some(ensemble) = ensemble else { return };
    let trusting = |ca: &str| {
        server(1, "100mb")
            .args(["--zookeeper", &ensemble.tls_address()])
            .set("weir.zookeeper.tls.ca-file", path(ca).display())
            .set("weir.zookeeper.tls.cert-file", path("client.crt").display())
            .set("weir.zookeeper.tls.key-file", path("client.key").display())
    };

    let host = trusting("ca.crt").start();
    assert_eq!(admit(&host, "db.t", 60)["verdict"], "allow");
    trusting("other.crt").start().wait_for_alert("cannot reach ZooKeeper");
    trusting("ca.key").try_start().unwrap_err().fails_with("give a CA certificate in PEM form");
}

#[test]
fn no_write_is_over_a_small_jute_maxbuffer() {
    let Some(ensemble) = Ensemble::builder().max_buffer(4096).start() else { return };
    let host = member(&ensemble, 1, "1gb").set("weir.zookeeper.max-request", 4096).start();
    let session = await_gauges(&host, 0, 1024)["cluster"]["zookeeper"]["session_id"].take();

    // Far more than one request could hold, and for some pages more than one znode can.
    let verdicts: Vec<_> = std::thread::scope(|scope| {
        let spawn = |thread| {
            let http = host.http();
            let name = move |n| format!("db.{}{thread}-{n}", "x".repeat(1000));
            scope.spawn(move || (0..20).map(|n| admit(&http, &name(n), 1)).collect::<Vec<_>>())
        };
        let threads: Vec<_> = (0..25).map(spawn).collect();
        threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    });
    let (allowed, refused): (Vec<_>, Vec<_>) =
        verdicts.iter().partition(|v| v["verdict"] == "allow");
    assert!(allowed.len() > 400 && !refused.is_empty(), "{} were allowed", allowed.len());
    refused.iter().for_each(|verdict| assert_told_to_retry(verdict, "znode for this name is full"));

    let long = format!("weir.policy.admission.note={}", "x".repeat(5000));
    host.cli(["config", "set", &long]).fails_with("over the limit of 4096");
    host.cli(["config", "set", &format!("{RESERVED}=2mb")]).success();
    let status = await_gauges(&host, allowed.len() as u64, 512);
    assert_eq!(status["cluster"]["zookeeper"]["session_id"], session);
    assert!(!ensemble.log(0).contains("Len error"), "{}", ensemble.log(0));
}
