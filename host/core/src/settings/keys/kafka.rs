//! What Weir reads from Kafka's `server.properties`.

use std::path::PathBuf;

use crate::decision::DecisionKind::Write;
use crate::settings::error::quoted;
use crate::settings::key::keys;
use crate::settings::kind::{Count, Kind, Optional, Path, choice};
use crate::settings::{Settings, SettingsError};

keys! {
    /// The server that Weir runs beside. It is `kafka` once one of Kafka's keys is set. Each log
    /// folder then gets its own verdicts, and messages speak of brokers and topics.
    SERVER: Optional<Server> = "weir.server", restart(), policy(Write);
    /// The broker's log folders. It wins over `log.dir`, and `data.dirs` wins over both.
    LOG_DIRS: Folders = "log.dirs", restart();
    /// The same, with Kafka's default of `/tmp/kafka-logs`.
    LOG_DIR: Folders = "log.dir", restart();
    /// The folder of the KRaft metadata log, if it is not the first log folder. A full volume is
    /// an alert. It pauses no producer, since that would not help.
    METADATA_LOG_DIR: Optional<Path> = "metadata.log.dir", restart();
    /// Kafka's id for this server.
    NODE_ID: Optional<Id> = "node.id", restart();
    /// The older name of `node.id`.
    BROKER_ID: Optional<Id> = "broker.id", restart();
    /// A server that is only a `controller` has its metadata log, and no log folders.
    PROCESS_ROLES: Roles = "process.roles", restart();
}

choice! {
    /// The server that Weir runs beside.
    Server {
        /// Apache Fluss, or a server that asks by itself.
        #[default]
        Fluss = "fluss",
        /// Apache Kafka.
        Kafka = "kafka",
    }
}

/// Whether the key is Kafka's own, so that Kafka reads the same line.
pub(crate) fn is_kafkas(key: &str) -> bool {
    key != SERVER.name() && KEYS.iter().any(|spec| spec.name == key)
}

/// What follows from any of Kafka's keys.
pub(crate) const DEFAULTS: [(&str, &str); 2] =
    [(SERVER.name(), "kafka"), (LOG_DIR.name(), "/tmp/kafka-logs")];

/// Kafka's list of folders, in which quotes and brackets mean nothing.
pub struct Folders;

impl Kind for Folders {
    type Value = Vec<PathBuf>;

    fn describe() -> String {
        "list of path".to_owned()
    }

    fn read(text: &str) -> Result<Vec<PathBuf>, String> {
        items(text).map(Path::read).collect()
    }

    fn write(folders: &Vec<PathBuf>) -> String {
        folders.iter().map(Path::write).collect::<Vec<_>>().join(",")
    }
}

/// `broker`, `controller` or both.
pub struct Roles;

impl Kind for Roles {
    type Value = Vec<String>;

    fn describe() -> String {
        "list of broker or controller".to_owned()
    }

    fn read(text: &str) -> Result<Vec<String>, String> {
        let role = |role: &str| match role {
            "broker" | "controller" => Ok(role.to_owned()),
            _ => Err(format!("{} is no role: write broker, controller or both", quoted(role))),
        };
        items(text).map(role).collect()
    }

    fn write(roles: &Vec<String>) -> String {
        roles.join(",")
    }
}

/// A server's id. Kafka writes -1 for none.
pub struct Id;

impl Kind for Id {
    type Value = Option<u64>;

    fn describe() -> String {
        "count, or -1".to_owned()
    }

    fn read(text: &str) -> Result<Option<u64>, String> {
        (text != "-1").then(|| Count::read(text)).transpose()
    }

    fn write(id: &Option<u64>) -> String {
        id.map_or_else(|| "-1".to_owned(), |id| id.to_string())
    }
}

fn items(text: &str) -> impl Iterator<Item = &str> {
    text.split(',').map(str::trim).filter(|item| !item.is_empty())
}

impl Settings {
    pub(crate) fn is_kafka(&self) -> bool {
        self.get(&SERVER) == Some(Server::Kafka)
    }

    pub(super) fn node_id(&self) -> Option<u64> {
        self.get(&NODE_ID).flatten().or_else(|| self.get(&BROKER_ID).flatten())
    }

    /// None for a server that is only a controller.
    pub(super) fn broker_log_dirs(&self) -> Vec<PathBuf> {
        let roles = self.get(&PROCESS_ROLES);
        let is_broker = roles.is_empty() || roles.iter().any(|role| role == "broker");
        if is_broker { self.log_dirs() } else { Vec::new() }
    }

    /// The folder of the KRaft metadata log. A broker that uses ZooKeeper has none.
    pub(crate) fn metadata_log_dir(&self) -> Option<PathBuf> {
        let first = self.client_dirs().into_iter().chain(self.log_dirs()).next();
        let is_kraft = !self.get(&PROCESS_ROLES).is_empty();
        self.get(&METADATA_LOG_DIR).or(first.filter(|_| is_kraft))
    }

    fn log_dirs(&self) -> Vec<PathBuf> {
        let dirs = self.get(&LOG_DIRS);
        if dirs.is_empty() { self.get(&LOG_DIR) } else { dirs }
    }
}

pub(super) fn check(settings: &Settings, warnings: &mut Vec<String>) -> Result<(), SettingsError> {
    let log_key = if settings.get(&LOG_DIRS).is_empty() { LOG_DIR } else { LOG_DIRS };
    let logs = settings.log_dirs().into_iter().map(|dir| (log_key.name(), dir));
    let metadata = settings.get(&METADATA_LOG_DIR).map(|dir| (METADATA_LOG_DIR.name(), dir));
    let guarded = settings.data_dirs();
    for (key, dir) in logs.chain(metadata).filter(|(_, dir)| guarded.contains(dir)) {
        let text = dir.to_string_lossy();
        let why = if text.contains(['"', '\'', ';', '$']) || text.contains(" #") {
            "is one folder's name to Kafka, which reads no quotes, variables or comments in a value"
        } else if dir.is_relative() {
            "is relative, and Kafka's working folder may not be Weir's: write the whole path"
        } else if !text.is_ascii() {
            "is how Kafka reads it, as ISO 8859-1: write other characters as `\\uXXXX`"
        } else {
            continue;
        };
        warnings.push(settings.warning_at(key, format!("{} {why}", quoted(&text))));
    }
    Ok(())
}
