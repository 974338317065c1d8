//! The host itself: its name, folders, addresses and logs.

use crate::settings::error::quoted;
use crate::settings::key::keys;
use crate::settings::kind::{List, Listen, Optional, Path, Size, Text, choice};
use crate::settings::{Settings, SettingsError};

keys! {
    /// This server's id, in place of `tablet-server.id` or `node.id`. In a cluster, a host with
    /// none is no server and adds no capacity.
    SERVER_ID: Optional<Text> = "weir.server-id", restart();
    /// Fluss's id for this server.
    TABLET_SERVER_ID: Optional<Text> = "tablet-server.id", restart();
    /// Write classes besides `client` and `replication`, at most 14. Each costs one policy call for
    /// every disk sample.
    CLASSES: List<Text> = "weir.write.classes", restart();
    /// The folder that is watched for policy modules. Without one, the built-in policies decide.
    POLICY_DIR: Optional<Path> = "weir.policy-dir", restart();
    /// Where the host keeps what must outlive it: locks, reservations, overrides, good modules.
    STATE_DIR: Optional<Path> = "weir.state-dir", restart();
    /// The address of the HTTP API. Any but loopback needs a token.
    LISTEN: Optional<Listen> = "weir.listen", restart();
    /// A file that holds the bearer token.
    TOKEN_FILE: Optional<Path> = "weir.token-file", restart();
    /// A second address, with no token, for `/metrics`, `/healthz` and `/readyz` only.
    MONITOR_LISTEN: Optional<Listen> = "weir.monitor.listen", restart();
    /// The form of the host's log lines.
    LOG_FORMAT: LogFormat = "weir.log.format", default("text"), restart();
    /// The least that is logged.
    LOG_LEVEL: LogLevel = "weir.log.level", default("info"), restart();
    /// The most disk that the decision log takes. 0 turns it off, and leaves nothing to replay.
    DECISION_LOG_MAX_BYTES: Size = "weir.decision-log.max-bytes", default("64mb"), shared();
}

choice! {
    /// The form of the host's log lines.
    LogFormat {
        /// For people.
        #[default]
        Text = "text",
        /// One object a line.
        Json = "json",
    }
}

choice! {
    /// The least that is logged.
    LogLevel {
        /// What failed.
        Error = "error",
        /// What an operator should look at.
        Warn = "warn",
        /// What changed.
        #[default]
        Info = "info",
        /// What helps to find a fault.
        Debug = "debug",
        /// Everything.
        Trace = "trace",
    }
}

impl Settings {
    /// This server's id, if it is a server.
    pub fn server_id(&self) -> Option<String> {
        let id = self.get(&SERVER_ID).or_else(|| self.get(&TABLET_SERVER_ID));
        id.or_else(|| self.node_id().map(|id| id.to_string()))
    }
}

pub(super) fn check(settings: &Settings, _: &mut Vec<String>) -> Result<(), SettingsError> {
    for key in [SERVER_ID, TABLET_SERVER_ID] {
        // The id becomes the name of a znode.
        let fits = |c: char| c.is_ascii_alphanumeric() || "-_.:".contains(c);
        let unfit = |id: &String| id.len() > 128 || id.starts_with('.') || !id.chars().all(fits);
        if let Some(id) = settings.get(&key).filter(unfit) {
            let mend = "use up to 128 letters, digits and `-_.:`, with no dot first";
            return Err(settings.error_at(key.name(), format!("{} is no id: {mend}", quoted(&id))));
        }
    }
    check_classes(&settings.get(&CLASSES)).map_err(|why| settings.error_at(CLASSES.name(), why))
}

fn check_classes(classes: &[String]) -> Result<(), String> {
    if classes.len() > MAX_CLASSES {
        return Err(format!("it has {} classes: name at most {MAX_CLASSES}", classes.len()));
    }
    let mut taken = vec!["client", "replication"];
    for class in classes {
        let fits = |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_');
        if class.len() > 32 || !class.bytes().all(fits) {
            let mend = "use up to 32 of a-z, 0-9, `-` and `_`";
            return Err(format!("{} is no class name: {mend}", quoted(class)));
        }
        if taken.contains(&class.as_str()) {
            return Err(format!("the class {} exists already: remove it", quoted(class)));
        }
        taken.push(class);
    }
    Ok(())
}

/// With `client` and `replication`, these fill the verdict page.
const MAX_CLASSES: usize = 14;
