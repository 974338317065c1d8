//! A stock Fluss cluster on loopback, set up as the manual says: a Weir host beside each server,
//! and the agent in it.
//!
//! ```text
//! let Some(mut fluss) = Fluss::new(&[Some(256 << 20)], "") else { return };
//! fluss.start();
//! fluss.client(Library::Java091).create("orders kind=kv buckets=2");
//! ```

mod artifacts;
mod client;
mod tables;

use std::sync::Arc;

use tempfile::TempDir;

pub use self::artifacts::Artifacts;
pub use self::client::{Client, Library};
use super::server::quick_jvm;
use super::znodes::Znodes;
use super::zookeeper::Ensemble;
use super::{Disk, Server, wait_until};

pub struct Fluss {
    /// By their ids.
    pub tablets: Vec<Server>,
    pub coordinator: Server,
    pub znodes: Arc<Znodes>,
    pub artifacts: &'static Artifacts,
    /// For the clients' JVMs.
    pub client_flags: Vec<String>,
    _ensemble: Ensemble,
    _remote: TempDir,
}

impl Fluss {
    /// Starts only ZooKeeper. Each tablet server gets a disk of that size, or else a plain folder.
    /// Every `server.yaml` ends with `config`.
    pub fn new(disks: &[Option<u64>], config: &str) -> Option<Self> {
        let artifacts = Artifacts::get()?;
        let ensemble = Ensemble::builder().jvm_flag("-Xmx2g").start()?;
        let remote = TempDir::new().unwrap();
        let shared = format!(
            "zookeeper.address: {}\nremote.data.dir: {}\n{DEFAULTS}{config}\n",
            ensemble.address(),
            remote.path().display()
        );
        let mut tablets = Vec::new();
        for (id, bytes) in disks.iter().enumerate() {
            let disk = bytes.map(Disk::new).map_or(Some(None), |disk| disk.map(Some))?;
            let config = format!("tablet-server.id: {id}\n{shared}");
            tablets.push(server(artifacts, "tablet.TabletServer", &config, disk));
        }
        Some(Self {
            tablets,
            coordinator: server(artifacts, "coordinator.CoordinatorServer", &shared, None),
            znodes: Znodes::connect(&ensemble.address()).into(),
            artifacts,
            client_flags: quick_jvm(),
            _ensemble: ensemble,
            _remote: remote,
        })
    }

    /// Starts every host and server, and waits until each agent follows its host.
    pub fn start(&mut self) {
        self.servers().for_each(|server| server.weir.restart());
        self.start_servers();
        for server in self.servers().filter(|server| server.with_agent) {
            server.wait_for_agent("a healthy agent", |agent| {
                agent["healthy"] == true && agent["stores_data"] == agent["server_id"].is_string()
            });
        }
    }

    /// Starts the servers alone, and waits until the coordinator has the others.
    pub fn start_servers(&mut self) {
        self.servers().for_each(Server::launch);
        (0..self.tablets.len()).for_each(|id| self.wait_until_registered(id));
        wait_until("the coordinator", || self.znodes.exists("/fluss/metadata/databases/fluss"));
    }

    #[track_caller]
    pub fn wait_until_registered(&mut self, id: usize) {
        wait_until("a tablet server to register", || {
            assert!(self.tablets[id].is_running(), "tablet server {id} has ended");
            self.znodes.exists(&format!("/fluss/tabletservers/ids/{id}"))
        });
    }

    pub fn servers(&mut self) -> impl Iterator<Item = &mut Server> {
        self.tablets.iter_mut().chain([&mut self.coordinator])
    }

    /// A client. Those in Java are ready once the coordinator knows all tablet servers that run.
    pub fn client(&self, library: Library) -> Client {
        let mut client = Client::start(library, self);
        if library != Library::Pyfluss {
            let live = self.znodes.children("/fluss/tabletservers/ids").len();
            client.wait_for("servers", &live.to_string());
        }
        client
    }
}

/// It keeps its data on `disk`, or else in its host's home.
fn server(artifacts: &Artifacts, main_class: &str, config: &str, disk: Option<Disk>) -> Server {
    let on_disk = disk.as_ref().map(|disk| disk.path().to_owned());
    let mut server = Server::new("server.yaml", disk);
    let home = server.weir.path("");
    server.configure(&format!("bind.listeners: FLUSS://{}", server.port.address()));
    if on_disk.is_none() {
        std::fs::create_dir(home.join("data")).unwrap();
        server.configure("server.data-disk.write-limit-ratio: 1.0");
    }
    let data = on_disk.unwrap_or_else(|| home.join("data"));
    server.configure(&format!("data.dir: {}\n{config}", data.display()));
    server.jvm_flags = quick_jvm();
    server.class_path = vec![artifacts::logging_jars(), artifacts.server.clone()];
    let main_class = format!("org.apache.fluss.server.{main_class}");
    server.program = vec![main_class, "--configDir".to_owned(), home.display().to_string()];
    server
}

/// Small files for small disks, and no tiering, which would free space.
const DEFAULTS: &str = "\
log.segment.file-size: 16mb
log.index.file-size: 1mb
remote.log.task-interval-duration: 0s
kv.snapshot.interval: 1h
server.buffer.memory-size: 32mb
zookeeper.client.session-timeout: 60s
";
