//! The server that Weir guards: its id, its machine, its classes of writes and its folders.

pub mod folders;
pub mod kafka;
pub mod own_file;

use weir_base::keys;
use weir_base::settings::kind::{List, Optional, Text};
use weir_base::settings::{Settings, SettingsError};
use weir_base::text::{printable, quoted};

keys! {
    /// This server's id, in place of `tablet-server.id` or `node.id`. In a cluster, a host without
    /// an id does not count as a server and adds no capacity.
    SERVER_ID: Optional<Text> = "weir.server-id", restart();
    /// Fluss's id for this server.
    TABLET_SERVER_ID: Optional<Text> = "tablet-server.id",
        restart(), superseded_by(&["weir.server-id"]);
    /// Write classes besides `client` and `replication`, at most 14. Each costs one policy call for
    /// every disk sample.
    CLASSES: List<Text> = "weir.write.classes", restart();
}

/// This server's id, if it is a server.
pub fn id(settings: &Settings) -> Option<String> {
    let id = settings.get(&SERVER_ID).or_else(|| settings.get(&TABLET_SERVER_ID));
    id.or_else(|| kafka::node_id(settings).map(|id| id.to_string()))
}

/// The name of this machine, as other hosts show it. Empty if it cannot be read.
pub fn hostname() -> String {
    let name = std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default();
    printable(name.trim(), 256)
}

/// Validates the server id and the class names.
pub fn check(settings: &Settings, _: &mut Vec<String>) -> Result<(), SettingsError> {
    for key in [SERVER_ID, TABLET_SERVER_ID] {
        // The id becomes the name of a znode.
        let fits = |c: char| c.is_ascii_alphanumeric() || "-_.:".contains(c);
        let invalid = |id: &String| id.len() > 128 || id.starts_with('.') || !id.chars().all(fits);
        if let Some(id) = settings.get(&key).filter(invalid) {
            let fix = "use up to 128 letters, digits and `-_.:`, and do not start with a dot";
            return Err(
                settings.error_at(key.name(), format!("{} is not a valid id: {fix}", quoted(&id)))
            );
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
            let fix = "use up to 32 of a-z, 0-9, `-` and `_`";
            return Err(format!("{} is not a valid class name: {fix}", quoted(class)));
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
