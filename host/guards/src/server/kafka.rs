//! What Weir reads from Kafka's `server.properties`.

use std::path::PathBuf;

use weir_base::settings::Settings;
use weir_base::settings::kind::{Count, Kind, Optional, Path};
use weir_base::text::quoted;
use weir_base::{choice, keys};

keys! {
    /// The server that Weir runs beside. It is `kafka` once one of Kafka's keys is set. Each log
    /// folder then gets its own verdicts, and messages speak of brokers and topics.
    SERVER: Optional<Server> = "weir.server", kafka_default("kafka"), restart(), policy("write");
    /// The broker's log folders. It wins over `log.dir`, and `data.dirs` wins over both.
    LOG_DIRS: Folders = "log.dirs", kafka(), restart(), superseded_by(&["data.dirs"]);
    /// The same, with Kafka's default of `/tmp/kafka-logs`.
    LOG_DIR: Folders = "log.dir",
        kafka(), kafka_default("/tmp/kafka-logs"), restart(), superseded_by(&["log.dirs"]);
    /// The folder of the KRaft metadata log, if it is not the first log folder. A full volume is
    /// an alert. It pauses no producer, since that would not help.
    METADATA_LOG_DIR: Optional<Path> = "metadata.log.dir", kafka(), restart();
    /// Kafka's id for this server.
    NODE_ID: Optional<Id> = "node.id", kafka(), restart(), superseded_by(&["weir.server-id"]);
    /// The older name of `node.id`.
    BROKER_ID: Optional<Id> = "broker.id",
        kafka(), restart(), superseded_by(&["node.id", "weir.server-id"]);
    /// A server that is only a `controller` has its metadata log, and no log folders.
    PROCESS_ROLES: Roles = "process.roles", kafka(), restart();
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
            _ => Err(format!("{} is not a role: use broker, controller or both", quoted(role))),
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

/// Whether the guarded server is Kafka.
pub fn is_kafka(settings: &Settings) -> bool {
    settings.get(&SERVER) == Some(Server::Kafka)
}

pub(super) fn node_id(settings: &Settings) -> Option<u64> {
    settings.get(&NODE_ID).flatten().or_else(|| settings.get(&BROKER_ID).flatten())
}
