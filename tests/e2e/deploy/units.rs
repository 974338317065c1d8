//! The systemd units and the sidecar. Their command lines are run for real, with their paths moved
//! into a temporary folder. Nothing here starts systemd or Kubernetes.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;

use super::read;
use crate::support::zookeeper::Port;
use crate::support::{Process, run, tool, wait_for, weir_command};

#[test]
fn systemd_accepts_the_units_and_finds_them_hardened() {
    let Some(analyze) = tool("systemd-analyze") else { return };
    let folder = tempfile::tempdir().unwrap();
    for name in ["weir.service", "weir-proxy.service"] {
        let unit = folder.path().join(name);
        let binary = weir_command().get_program().to_str().unwrap().to_owned();
        fs::write(&unit, read(name).replace("/usr/local/bin/weir", &binary)).unwrap();
        // An unknown directive is only a warning.
        let verified = run(Command::new(&analyze).arg("verify").arg(&unit)).success();
        assert!(!verified.stderr.contains(name), "{}", verified.stderr);
        let security = ["security", "--offline=true", "--threshold=25"];
        run(Command::new(&analyze).args(security).arg(&unit)).success();
    }
}

#[test]
fn the_units_command_guards_the_servers_disk() {
    let root = Root::new();
    let data = root.folder("data");
    root.folder("etc/weir/policies");
    root.write("opt/fluss/conf/server.yaml", &format!("tablet-server.id: 4\ndata.dir: {data}"));
    let status = root.run(exec_start(&read("weir.service")), "var/lib/weir");
    assert_eq!(status["server_id"], "4");
    assert_eq!(status["disk"]["volumes"][0]["dirs"][0], data);
    assert!(root.has("run/weir/verdicts"));
}

#[test]
fn the_proxy_units_command_opens_a_port_for_each_member() {
    let (root, ports) = (Root::new(), [(); 3].map(|()| Port::claim()));
    // The proxy starts whether or not the members are up.
    let member = Port::claim();
    let mut config = read("proxy.yaml");
    for (n, port) in (1..).zip(&ports) {
        let route = format!("{}={}", port.address(), member.address());
        config = config.replace(&format!("127.0.0.1:219{n}=zk-{n}:2181"), &route);
    }
    assert!(!config.contains("zk-"), "{config}");
    root.write("etc/weir/proxy.yaml", &config);
    root.folder("var/lib/weir-proxy");
    let status = root.run(exec_start(&read("weir-proxy.service")), "var/lib/weir-proxy");
    assert_eq!(status["proxy"]["routes"].as_array().unwrap().len(), 3);
    assert!(status["server_id"].is_null());
}

#[test]
fn the_sidecars_command_advertises_the_servers_memory() {
    let root = Root::new();
    root.folder("data");
    root.folder("etc/weir/policies");
    root.write("opt/fluss/conf/server.yaml", "");
    let manifest = read("kubernetes.yaml")
        .replace("$(SERVER_ID)", "2")
        .replace("$(SERVER_MEMORY)", "34359738368");
    let lines = manifest.split_once("args:\n").unwrap().1.lines();
    let args = lines.map_while(|line| line.trim().strip_prefix("- "));
    let status = root.run(args, "var/lib/weir/state");
    assert_eq!(status["server_id"], "2");
    assert_eq!(status["cluster"]["resources"]["memory_bytes"], 32_u64 << 30);
    assert!(root.has("run/weir/verdicts"));
}

fn exec_start(unit: &str) -> impl Iterator<Item = &str> {
    let words = unit.split_once("\nExecStart=/usr/local/bin/weir ").unwrap().1.split_whitespace();
    words.filter(|&word| word != "\\").take_while(|&word| word == "run" || word.starts_with("--"))
}

/// Stands in for `/`.
struct Root(tempfile::TempDir);

impl Root {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn folder(&self, path: &str) -> String {
        let path = self.0.path().join(path);
        fs::create_dir_all(&path).unwrap();
        path.display().to_string()
    }

    fn write(&self, path: &str, text: &str) {
        self.folder(Path::new(path).parent().unwrap().to_str().unwrap());
        fs::write(self.0.path().join(path), text).unwrap();
    }

    fn has(&self, path: &str) -> bool {
        self.0.path().join(path).exists()
    }

    /// Runs weir on loopback ports of its own choice. Returns its status, once any page is there.
    fn run<'a>(&self, args: impl Iterator<Item = &'a str>, state_dir: &str) -> Value {
        let rooted = format!("={}/", self.0.path().display());
        let args = args.filter(|arg| !arg.starts_with("--listen="));
        let args =
            args.map(|arg| arg.replace("=/", &rooted).replace("0.0.0.0:9348", "127.0.0.1:0"));
        let weir = || {
            let mut weir = weir_command();
            weir.env("WEIR_STATE_DIR", self.0.path().join(state_dir));
            weir
        };
        let log = fs::File::create(self.0.path().join("log")).unwrap();
        let mut command = weir();
        command.args(args).arg("--listen=127.0.0.1:0").stdout(log.try_clone().unwrap()).stderr(log);
        let mut host = Process::spawn(&mut command);
        wait_for("the host to serve", || {
            let log = fs::read_to_string(self.0.path().join("log")).unwrap();
            assert_eq!(host.0.try_wait().unwrap(), None, "{log}");
            let asked = run(weir().args(["status", "--json"]));
            let status = (asked.code == Some(0)).then(|| asked.json())?;
            status["page"]["file"].as_str().is_none_or(|page| self.has(page)).then_some(status)
        })
    }
}
