//! What a host takes from a store, and what it does not.

use std::fs;
use std::net::TcpStream;
use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

use super::{agreeing, eager, history};
use crate::support::fleet::{Fleet, copy_folder};
use crate::support::s3::Bucket;
use crate::support::zookeeper::Port;
use crate::support::{Process, Weir, run, sha256, tool, wait_until, write_certificate};

/// Makes a key as its owner would, and gives its line for `allowed_signers`.
fn new_key(keygen: &Path, file: &Path, kind: &str, owner: &str) -> String {
    run(Command::new(keygen).args(["-q", "-N", "", "-t", kind, "-f"]).arg(file)).success();
    format!("{owner} {}", fs::read_to_string(file.with_extension("pub")).unwrap())
}

#[test]
fn only_what_an_allowed_key_has_signed_is_taken_and_nothing_older() {
    let Some(keygen) = tool("ssh-keygen") else { return };
    let keys = TempDir::new().unwrap();
    let path = |name: &str| keys.path().join(name).display().to_string();
    let kinds = ["ed25519", "ecdsa", "rsa"];
    let lines =
        kinds.map(|kind| new_key(&keygen, path(kind).as_ref(), kind, &format!("{kind}@ops")));
    new_key(&keygen, path("stranger").as_ref(), "ed25519", "");
    fs::write(path("signers"), lines.concat()).unwrap();
    let fleet = Fleet::start_with(1, None, |index, host| {
        eager(index, host).set("weir.policy.allowed-signers", path("signers"))
    });
    let (host, head) = (&fleet[0], fleet.store().join("manifest.json"));

    let mut manifests = Vec::new();
    for (number, kind) in kinds.into_iter().enumerate() {
        let flags = format!("--stage all --key {}", path(kind));
        if number > 0 {
            fleet.publish(&agreeing(number), &flags).fails_with("cannot be trusted");
        }
        let flags = format!("{flags} --allowed-signers {}", path("signers"));
        fleet.publish(&agreeing(number), &flags).success();
        let by = history(host, "policy")[0]["by"].clone();
        assert!(by.as_str().unwrap().starts_with(&format!("signer {kind}@ops (SHA256:")), "{by}");
        manifests.push(fs::read_to_string(&head).unwrap());
    }
    let (good, evil) = (agreeing(2), agreeing(9));
    fleet.publish(&evil, "--stage all").fails_with("add `--key`");
    let flags =
        format!("--stage all --key {} --allowed-signers {}", path("stranger"), path("signers"));
    fleet.publish(&evil, &flags).fails_with("the hosts would refuse");

    // Whoever can write to the store needs no running host either.
    let forged = |flags: &str| {
        let copy = path("copy");
        copy_folder(&fleet.store(), copy.as_ref());
        let words =
            format!("fleet {} --stage all --adopt --store {copy} {flags}", fleet.publishing(&evil));
        crate::support::weir(words.split_whitespace()).success();
        fs::read_to_string(format!("{copy}/manifest.json")).unwrap()
    };
    let latest = manifests.pop().unwrap();
    for (content, why) in [
        (forged(""), "it is not signed"),
        (forged(&format!("--key {}", path("stranger"))), "is not among the allowed signers"),
        (latest.replace(&sha256(&good), &sha256(&evil)), "changed after it was signed"),
        (manifests.remove(0), "is not newer than the one"),
    ] {
        fs::write(&head, content).unwrap();
        host.wait_for_alert(why);
        assert_eq!(fleet.serving("backoff", &good), [0]);
    }
    assert_eq!(host.metric("weir_fleet_store_error"), Some(1.0));
    fleet.run("resume").success();
    host.wait_for_status("the repair", |status| status["fleet"]["store"]["error"].is_null());
}

#[test]
fn a_store_that_is_broken_or_gone_changes_nothing_and_a_restart_needs_none() {
    let mut fleet = Fleet::start_with(1, None, eager);
    let [first, second] = [1, 2].map(agreeing);
    fleet.publish(&first, "--stage all").success();
    let (store, staged) = (fleet.store(), fleet[0].path("staged-store"));
    copy_folder(&store, &staged);
    let words =
        format!("fleet {} --stage all --store {}", fleet.publishing(&second), staged.display());
    crate::support::weir(words.split_whitespace()).success().says("the hosts cannot be seen");

    let module = format!("modules/{}.wasm", sha256(&second));
    let manifest = fs::read(staged.join("manifest.json")).unwrap();
    for (name, content, why) in [
        ("manifest.json", &manifest[..manifest.len() / 2], "is not a whole manifest"),
        ("manifest.json", &manifest, "No such file"),
        (&module, &second[..20], "does not have the hash in its name"),
    ] {
        fs::write(store.join(name), content).unwrap();
        fleet[0].wait_for_alert(why);
        assert_eq!(fleet.serving("backoff", &first), [0]);
    }

    let folder = TempDir::new().unwrap();
    fs::remove_dir_all(&store).unwrap();
    fleet.hosts[0].restart();
    fleet[0].wait_for_alert("cannot read");
    fs::create_dir(&store).unwrap();
    fleet[0].wait_for_alert("is gone");
    assert_eq!(fleet.serving("backoff", &first), [0]);
    fleet.publish(&second, "--stage all").fails_with("is empty").says("policy for `backoff`");
    let mistyped = fleet.hosts.remove(0).set("weir.fleet.store", folder.path().display()).start();
    mistyped.wait_for_alert("is gone");
    fleet.hosts.push(mistyped.set("weir.fleet.store", store.display()).start());
    assert_eq!(fleet.serving("backoff", &first), [0]);
    copy_folder(&staged, &store);
    wait_until("the whole store to be taken", || fleet.serving("backoff", &second) == [0]);
}

fn wait_for_module(host: &Weir, module: &[u8]) -> Value {
    host.wait_for_policy("backoff", "the published module", |it| it["sha256"] == sha256(module))
}

#[test]
fn an_object_store_is_published_to_and_followed() {
    let Some(bucket) = Bucket::new() else { return };
    let host =
        bucket.host(eager(0, Weir::new())).set("weir.fleet.store", bucket.url("weir")).start();
    for module in [1, 2].map(agreeing) {
        fs::write(host.path("new.wasm"), &module).unwrap();
        host.cli(["fleet", "publish", "new.wasm", "--stage", "all"]).success().says("1 of 1 hosts");
        assert_eq!(wait_for_module(&host, &module)["published"], true);
    }
    assert_eq!(bucket.names("weir/manifests"), ["00000001.json", "00000002.json"]);
}

#[test]
fn a_web_server_is_followed_only_if_its_certificate_is_trusted() {
    let Some(openssl) = tool("openssl") else { return };
    let publisher = Weir::new();
    let (folder, module) = (publisher.path(""), agreeing(1));
    fs::write(folder.join("new.wasm"), &module).unwrap();
    publisher.cli(["fleet", "publish", "new.wasm", "--stage", "all", "--store", "weir"]).success();
    write_certificate(&openssl, &folder, "ca", None);
    write_certificate(&openssl, &folder, "other", None);
    write_certificate(&openssl, &folder, "web", Some("ca"));
    let port = Port::claim();
    let mut server = Command::new(openssl);
    server.args(["s_server", "-WWW", "-cert", "web.pem", "-accept", &port.address().to_string()]);
    let _server =
        Process::spawn(server.current_dir(&folder).stdout(Stdio::null()).stderr(Stdio::null()));
    wait_until("the web server", || TcpStream::connect(port.address()).is_ok());

    let follower = |authority: &str| {
        let host = eager(0, Weir::new()).env("SSL_CERT_FILE", folder.join(authority));
        host.set("weir.fleet.store", format!("https://{}/weir", port.address())).start()
    };
    let host = follower("ca.crt");
    wait_for_module(&host, &module);
    host.cli(["fleet", "halt"]).fails_with("can only be read");
    follower("other.crt").wait_for_alert("certificate");
}
