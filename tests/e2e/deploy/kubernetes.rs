//! The Kubernetes examples, applied to a real API server on top of what runs before Weir is added.
//! It has no node, so no pod starts. The sidecar's command is run here, with its paths moved.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use super::example;
use crate::support::zookeeper::Port;
use crate::support::{
    Process, ProcessGroup, Run, repository, run, tool, wait_for, wait_until, weir_command,
    write_certificate,
};

#[test]
fn the_patch_applies_to_running_brokers_and_its_sidecar_guards_their_volume() {
    let Some(kubernetes) = Kubernetes::start() else { return };
    kubernetes.apply(&repository().join("tests/e2e/deploy/kafka-statefulset.yaml")).success();
    let patch = |flag: &str, value: &str| {
        kubernetes.kubectl(&["patch", "statefulset", "kafka", flag, value])
    };
    patch("--patch-file", example("kafka-patch.yaml").to_str().unwrap()).success();

    let pod = kubernetes.pod_of("kafka");
    let variables = pod["containers"][0]["env"].as_array().unwrap();
    assert!(
        variables.iter().any(|it| it["name"] == "KAFKA_LOG_DIRS"),
        "the patch has replaced them"
    );
    let status = run_sidecar(&pod, "");
    assert_eq!(status["server_id"], "2");
    assert!(
        status["disk"]["volumes"][0]["dirs"][0].as_str().unwrap().ends_with("/var/lib/kafka/data")
    );

    // The server does check what it is given.
    patch("--patch", r#"{"spec": {"volumeClaimTemplates": []}}"#).fails_with("Forbidden");
    let mount = r#"{"name": "kafka", "volumeMounts": [{"name": "none", "mountPath": "/none"}]}"#;
    let unknown = format!(r#"{{"spec": {{"template": {{"spec": {{"containers": [{mount}]}}}}}}}}"#);
    patch("--patch", &unknown).fails_with("Not found");
}

#[test]
#[ignore = "it needs Fluss's chart: run `just helm CHART`"]
fn the_values_upgrade_a_release_of_fluss_s_chart() {
    let (Some(kubernetes), Some(helm)) = (Kubernetes::start(), tool("helm")) else { return };
    let chart = std::env::var("WEIR_FLUSS_CHART").expect("WEIR_FLUSS_CHART is not set");
    let helm = |verb: &str, more: &[&str]| {
        let mut helm = Command::new(&helm);
        helm.args([verb, "fluss", &chart]).args(more);
        run(helm.env("KUBECONFIG", kubernetes.path("config"))).success();
    };
    helm("install", &["--set", "tablet.storage.enabled=true"]);
    helm(
        "upgrade",
        &["--reuse-values", "--values", example("fluss-values.yaml").to_str().unwrap()],
    );

    let settings = kubernetes.get("configmap/fluss-conf-file")["data"]["server.yaml"].take();
    for (server, id) in [("tablet-server", Value::from("2")), ("coordinator-server", Value::Null)] {
        let status = run_sidecar(&kubernetes.pod_of(server), settings.as_str().unwrap());
        assert_eq!(status["server_id"], id);
        assert_eq!(status["disk"]["volumes"][0]["stale"], false);
    }
}

/// Runs the sidecar as in the pod with index 2, where a settings file has this text. Gives its
/// status, once the page is where the server's options say.
fn run_sidecar(pod: &Value, settings: &str) -> Value {
    let root = TempDir::new().unwrap();
    let below_root = |text: &str, before: &str| {
        text.replace(&format!("{before}/"), &format!("{before}{}/", root.path().display()))
    };
    let inside = |path: &str| root.path().join(path.trim_start_matches('/'));
    let sidecar =
        pod["initContainers"].as_array().unwrap().iter().find(|it| it["name"] == "weir").unwrap();
    for mount in sidecar["volumeMounts"].as_array().unwrap() {
        fs::create_dir_all(inside(mount["mountPath"].as_str().unwrap())).unwrap();
    }

    let mut weir = weir_command();
    for argument in sidecar["args"].as_array().unwrap().iter().map(|it| it.as_str().unwrap()) {
        if let Some(file) = argument.strip_prefix("--config=") {
            fs::write(inside(file), below_root(settings, "data.dir: ")).unwrap();
        }
        let argument = argument.replace("$(NODE_ID)", "2").replace("$(SERVER_ID)", "2");
        weir.arg(below_root(&argument, "=").replace("0.0.0.0:9348", "127.0.0.1:0"));
    }
    let state = inside(sidecar["env"][0]["value"].as_str().unwrap());
    // The ensemble's name is the cluster's own, and must not be looked up here.
    weir.args(["--listen=127.0.0.1:0", "--zookeeper=none"]).env("WEIR_STATE_DIR", &state);
    let log = File::create(inside("log")).unwrap();
    let mut host = Process::spawn(weir.stdout(log.try_clone().unwrap()).stderr(log));

    let options = pod["containers"][0]["env"].to_string();
    let page = options.split_once("-Dweir.page=").unwrap().1.split('"').next().unwrap();
    wait_for("the host to serve", || {
        assert!(host.is_running(), "{}", fs::read_to_string(inside("log")).unwrap());
        let asked = run(weir_command().args(["status", "--json"]).env("WEIR_STATE_DIR", &state));
        (asked.code == Some(0) && inside(page).exists()).then(|| asked.json())
    })
}

/// An API server and its etcd, on loopback.
struct Kubernetes {
    kubectl: PathBuf,
    _servers: [ProcessGroup; 2],
    _ports: [Port; 3],
    folder: TempDir,
}

impl Kubernetes {
    fn start() -> Option<Self> {
        let (kubectl, folder) = (tool("kubectl")?, TempDir::new().unwrap());
        let ports = [(); 3].map(|()| Port::claim());
        let [store, peer, api] = ports.each_ref().map(Port::address);
        let home = folder.path().display();
        write_certificate(&tool("openssl")?, folder.path(), "ca", None);
        write_certificate(&tool("openssl")?, folder.path(), "api", Some("ca"));
        fs::write(folder.path().join("tokens"), "sesame,admin,1,system:masters").unwrap();
        let config = serde_json::json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "test",
            "clusters": [{"name": "test", "cluster": {
                "server": format!("https://{api}"), "certificate-authority": "ca.crt",
            }}],
            "users": [{"name": "test", "user": {"token": "sesame"}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        });
        fs::write(folder.path().join("config"), config.to_string()).unwrap();

        let start = |program: &str, flags: String| {
            let log = File::create(folder.path().join(program)).unwrap();
            Some(ProcessGroup::spawn(Command::new(tool(program)?).args(flags.split(' ')), log))
        };
        let etcd = start(
            "etcd",
            format!(
                "--data-dir={home}/data --listen-client-urls=http://{store} \
                 --advertise-client-urls=http://{store} --listen-peer-urls=http://{peer} \
                 --initial-advertise-peer-urls=http://{peer} --initial-cluster=default=http://{peer}"
            ),
        )?;
        let api_server = start(
            "kube-apiserver",
            format!(
                "--etcd-servers=http://{store} --bind-address=127.0.0.1 --secure-port={} \
                 --advertise-address=127.0.0.1 --endpoint-reconciler-type=none \
                 --tls-cert-file={home}/api.crt --tls-private-key-file={home}/api.key \
                 --token-auth-file={home}/tokens --service-account-issuer=test \
                 --service-account-key-file={home}/api.crt --service-account-signing-key-file={home}/api.key",
                api.port()
            ),
        )?;
        let this = Self { kubectl, _servers: [etcd, api_server], _ports: ports, folder };
        wait_until("the API server", || {
            this.kubectl(&["get", "namespace", "default"]).code == Some(0)
        });
        Some(this)
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// A field that the server does not know is only a warning in a patch, so warnings fail too.
    fn kubectl(&self, args: &[&str]) -> Run {
        let mut kubectl = Command::new(&self.kubectl);
        kubectl.env("KUBECONFIG", self.path("config")).arg("--cache-dir").arg(self.path("cache"));
        run(kubectl.arg("--warnings-as-errors").args(args))
    }

    fn apply(&self, file: &Path) -> Run {
        self.kubectl(&["apply", "--filename", file.to_str().unwrap()])
    }

    fn get(&self, object: &str) -> Value {
        self.kubectl(&["get", object, "--output", "json"]).success().json()
    }

    fn pod_of(&self, stateful_set: &str) -> Value {
        self.get(&format!("statefulset/{stateful_set}"))["spec"]["template"]["spec"].take()
    }
}
