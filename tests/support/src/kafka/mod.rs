//! A stock Kafka cluster on loopback, set up as the manual says: a Weir host beside each server,
//! which reads its `server.properties`, and the agent in it.
//!
//! ```text
//! let Some(mut kafka) = Kafka::new(&newest(), &[Role::Both], 256 << 20, "") else { return };
//! kafka.start();
//! kafka.java().ok("create topic=orders");
//! ```

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use super::server::{java_options, quick_jvm};
use super::zookeeper::Port;
use super::{Disk, Server, Writers, compile_java, java_build, repository, run, skip, wait_until};

pub const OLDEST: &str = "3.9.2";

/// `WEIR_KAFKA_VERSION` puts another in its place.
pub fn newest() -> String {
    std::env::var("WEIR_KAFKA_VERSION").unwrap_or_else(|_| "4.4.0".to_owned())
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Broker,
    Controller,
    Both,
}

pub struct Kafka {
    /// By their ids. The first is the controller.
    pub servers: Vec<Server>,
    /// For the Java clients' JVMs.
    pub client_flags: Vec<String>,
    version: String,
    roles: Vec<Role>,
    /// Each server's listener for users with a password.
    user_ports: Vec<Port>,
    _controller_port: Port,
}

impl Kafka {
    /// Starts nothing. Each server has a disk of this size, and its properties end with `config`.
    pub fn new(version: &str, roles: &[Role], disk: u64, config: &str) -> Option<Self> {
        if !jars(version).with_file_name("installed").exists() {
            skip(format_args!("Kafka is not installed: run `tests/tools/install kafka-{version}`"));
            return None;
        }
        java_build()?;
        let controller_port = Port::claim();
        let user_ports: Vec<_> = roles.iter().map(|_| Port::claim()).collect();
        let controller = controller_port.address();
        let mut servers = Vec::new();
        for (id, role) in roles.iter().enumerate() {
            let mut server = Server::new("server.properties", Some(Disk::new(disk)?));
            let (plain, users) = (server.port.address(), user_ports[id].address());
            let for_clients = format!("PLAINTEXT://{plain},USERS://{users}");
            let (roles, listeners) = match role {
                Role::Broker => ("broker", for_clients),
                Role::Controller => ("controller", format!("CONTROLLER://{controller}")),
                Role::Both => {
                    ("broker,controller", format!("{for_clients},CONTROLLER://{controller}"))
                }
            };
            server.configure(&format!(
                "process.roles={roles}\nnode.id={id}\nlisteners={listeners}\n\
                 controller.quorum.voters=0@{controller}\nlog.dirs={}\n{DEFAULTS}{config}",
                log_dir(server.disk()).display()
            ));
            server.jvm_flags = [quick_jvm(), logging(version)].concat();
            server.class_path = vec![jars(version)];
            let file = server.weir.config_file().display().to_string();
            server.program = vec!["kafka.Kafka".to_owned(), file];
            servers.push(server);
        }
        Some(Self {
            servers,
            client_flags: quick_jvm(),
            version: version.to_owned(),
            roles: roles.to_vec(),
            user_ports,
            _controller_port: controller_port,
        })
    }

    /// Starts every host and server, and waits until each agent follows its host.
    pub fn start(&mut self) {
        self.format();
        self.servers.iter_mut().filter(|it| it.with_agent).for_each(|it| it.weir.restart());
        self.start_servers();
        for server in self.servers.iter().filter(|server| server.with_agent) {
            server.next_report();
            server.wait_for_agent("a healthy agent", |agent| agent["healthy"] == true);
        }
    }

    /// Kafka's tools get the server's JVM options too, so this shows that the agent is silent there.
    pub fn format(&self) {
        for server in &self.servers {
            let mut java = server.java();
            java.args(["kafka.tools.StorageTool", "format", "-t", "WeirWeirWeirWeirWeirWQ", "-c"]);
            let ran = run(java.arg(server.weir.config_file())).success();
            assert!(!format!("{}{}", ran.stdout, ran.stderr).contains("agent"), "{ran:?}");
        }
    }

    /// Starts the servers alone.
    pub fn start_servers(&mut self) {
        self.servers.iter_mut().for_each(Server::launch);
        (0..self.servers.len()).for_each(|id| self.wait_until_started(id));
    }

    #[track_caller]
    pub fn wait_until_started(&mut self, id: usize) {
        let server = &mut self.servers[id];
        wait_until("Kafka to start", || {
            assert!(server.is_running(), "server {id} has ended");
            server.log().contains("Kafka Server started")
        });
    }

    /// The Java client of the brokers' version. `java/KafkaDriver.java` has its commands.
    pub fn java(&self) -> Writers {
        static DRIVER: OnceLock<PathBuf> = OnceLock::new();
        let driver = DRIVER.get_or_init(|| compile_java("kafka/java", &jars(OLDEST)));
        let mut java = Command::new("java");
        java.args(java_options()).args(logging(&self.version)).args(&self.client_flags);
        java.arg("-cp").arg(std::env::join_paths([&jars(&self.version), driver]).unwrap());
        Writers::start(java.arg("KafkaDriver").arg(self.bootstrap()))
    }

    /// It takes the Java client's `write`, `progress` and `stop`.
    pub fn librdkafka(&self) -> Writers {
        let mut python = Command::new(repository().join(".tools/venv/bin/python"));
        Writers::start(python.arg(source("librdkafka_driver.py")).arg(self.bootstrap()))
    }

    pub fn bootstrap(&self) -> String {
        self.servers[self.first_broker()].port.address().to_string()
    }

    /// The options with which a command acts as `alice`. Without them it is a super user.
    pub fn as_alice(&self) -> String {
        format!("user=alice bootstrap.servers={}", self.user_ports[self.first_broker()].address())
    }

    fn first_broker(&self) -> usize {
        self.roles.iter().position(|role| *role != Role::Controller).unwrap()
    }
}

/// Where a server finds its log folder on this disk.
pub fn log_dir(disk: &Disk) -> PathBuf {
    disk.path().join("logs")
}

/// Whether the first partition of the topic is on this disk.
pub fn holds(disk: &Disk, topic: &str) -> bool {
    disk.outside().join(format!("logs/{topic}-0")).exists()
}

/// Moves the first partition of the topic to this disk of broker 0.
pub fn place(topic: &str, disk: &Disk, java: &mut Writers) {
    // It fails until the broker has made the partition.
    java.wait_for(&format!("move topic={topic} to={}", log_dir(disk).display()), "ok");
    wait_until("the move", || holds(disk, topic));
}

/// Those of a version of Kafka, or of another folder that `tests/tools/install` has filled.
pub fn jars(name: &str) -> PathBuf {
    repository().join(".tools/kafka").join(name).join("*")
}

fn logging(version: &str) -> Vec<String> {
    let first_log4j =
        format!("-Dlog4j.configuration=file:{}", source("log4j.properties").display());
    version.starts_with("3.").then_some(first_log4j).into_iter().collect()
}

fn source(name: impl AsRef<Path>) -> PathBuf {
    repository().join("tests/support/src/kafka").join(name)
}

/// The lines that turn ACLs on. Brokers, and commands that name no user, may do anything.
pub const ACLS: &str = "\
authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer
super.users=User:ANONYMOUS
";

/// Few and small files for small disks, which are deleted without Kafka's usual delays.
const DEFAULTS: &str = r#"controller.listener.names=CONTROLLER
inter.broker.listener.name=PLAINTEXT
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,USERS:SASL_PLAINTEXT
sasl.enabled.mechanisms=PLAIN
listener.name.users.plain.sasl.jaas.config=\
    org.apache.kafka.common.security.plain.PlainLoginModule required user_alice="alice";
auto.create.topics.enable=false
offsets.topic.num.partitions=1
offsets.topic.replication.factor=1
transaction.state.log.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
share.coordinator.state.topic.replication.factor=1
log.segment.bytes=16777216
log.index.size.max.bytes=65536
log.cleaner.dedupe.buffer.size=2097152
log.initial.task.delay.ms=100
log.segment.delete.delay.ms=500
log.retention.check.interval.ms=500
broker.session.timeout.ms=60000
"#;
