//! A real Prometheus that scrapes real hosts, and evaluates rules.

use std::fs::{self, File};
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::process::ProcessGroup;
use super::zookeeper::Port;
use super::{Http, tool, wait_until};

pub struct Prometheus {
    _process: ProcessGroup,
    http: Http,
    _port: Port,
    _folder: TempDir,
}

/// What is scraped, and its labels.
pub struct Target {
    pub cluster: &'static str,
    pub instance: String,
    pub address: String,
}

impl Prometheus {
    /// It scrapes and evaluates once a second.
    pub fn start(targets: &[Target], rules: &str) -> Option<Self> {
        let (program, folder, port) = (tool("prometheus")?, TempDir::new().unwrap(), Port::claim());
        let path = |name| folder.path().join(name);
        let targets = targets.iter().map(|Target { cluster, instance, address }| {
            json!({"targets": [address], "labels": {"cluster": cluster, "instance": instance}})
        });
        let config = json!({
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": [path("rules.yaml")],
            "scrape_configs": [{"job_name": "weir", "static_configs": Vec::from_iter(targets)}],
        });
        fs::write(path("rules.yaml"), rules).unwrap();
        fs::write(path("config.yaml"), config.to_string()).unwrap();

        let mut command = Command::new(program);
        command
            .arg("--config.file")
            .arg(path("config.yaml"))
            .arg("--storage.tsdb.path")
            .arg(path("data"));
        command.arg(format!("--web.listen-address={}", port.address()));
        let process = ProcessGroup::spawn(&command, File::create(path("log")).unwrap());
        let http = Http::new(&port.address().to_string());
        wait_until("Prometheus", || {
            http.send("GET", "/-/ready", "").is_ok_and(|it| it.status == 200)
        });
        Some(Self { _process: process, http, _port: port, _folder: folder })
    }

    /// The series that an expression gives now. It must be valid.
    #[track_caller]
    pub fn query(&self, expression: &str) -> Vec<Value> {
        let encoded: String = expression.bytes().map(|byte| format!("%{byte:02X}")).collect();
        let reply = self.http.get(&format!("/api/v1/query?query={encoded}")).ok();
        reply["data"]["result"].as_array().unwrap().clone()
    }

    /// Those that are pending or firing, each with its `labels` and `annotations`.
    pub fn alerts(&self) -> Vec<Value> {
        self.http.get("/api/v1/alerts").ok()["data"]["alerts"].as_array().unwrap().clone()
    }
}
