//! The server's data folders, as Fluss's keys or Kafka's name them.

use std::path::{self, Component, PathBuf};

use weir_base::keys;
use weir_base::settings::kind::{List, Optional, Path};
use weir_base::settings::{Layer, Settings, SettingsError};
use weir_base::text::quoted;

use super::kafka::{LOG_DIR, LOG_DIRS, METADATA_LOG_DIR, PROCESS_ROLES};
use super::own_file;

keys! {
    /// The folders whose volumes are guarded. It wins over `data.dir`.
    DATA_DIRS: List<Path> = "data.dirs", restart();
    /// The one folder whose volume is guarded. If no key names a folder, `weir run` takes Fluss's
    /// default beside Fluss and else its working folder, and an embedded host guards no disk.
    DATA_DIR: Optional<Path> = "data.dir", restart(), superseded_by(&["data.dirs"]);
}

/// The folders whose volumes are sampled.
pub fn data_dirs(settings: &Settings) -> Vec<PathBuf> {
    let mut dirs = client_dirs(settings);
    let metadata = metadata_log_dir(settings).filter(|dir| !dirs.contains(dir));
    dirs.extend(metadata);
    dirs
}

/// The data folders that clients write to. A server that is only a controller has none.
pub fn client_dirs(settings: &Settings) -> Vec<PathBuf> {
    let named = named_data_dirs(settings);
    let roles = settings.get(&PROCESS_ROLES);
    let is_broker = roles.is_empty() || roles.iter().any(|role| role == "broker");
    if named.is_empty() && is_broker { log_dirs(settings) } else { named }
}

/// The folder of the KRaft metadata log. A broker that uses ZooKeeper has none.
pub fn metadata_log_dir(settings: &Settings) -> Option<PathBuf> {
    let first = client_dirs(settings).into_iter().chain(log_dirs(settings)).next();
    let is_kraft = !settings.get(&PROCESS_ROLES).is_empty();
    settings.get(&METADATA_LOG_DIR).or(first.filter(|_| is_kraft))
}

fn named_data_dirs(settings: &Settings) -> Vec<PathBuf> {
    let dirs = settings.get(&DATA_DIRS);
    if dirs.is_empty() { settings.get(&DATA_DIR).into_iter().collect() } else { dirs }
}

pub(super) fn log_dirs(settings: &Settings) -> Vec<PathBuf> {
    let dirs = settings.get(&LOG_DIRS);
    if dirs.is_empty() { settings.get(&LOG_DIR) } else { dirs }
}

/// The layer that names the folders by one of Fluss's keys, if any does.
pub(crate) fn naming_layer(settings: &Settings) -> Option<Layer> {
    if settings.get(&DATA_DIRS).is_empty() {
        settings.get(&DATA_DIR).and(settings.layer(&DATA_DIR))
    } else {
        settings.layer(&DATA_DIRS)
    }
}

/// Whether the folders are those of Fluss's own file or its default, and not an operator's choice.
pub(crate) fn is_named_by_fluss(settings: &Settings) -> bool {
    own_file::belongs_to_fluss(settings)
        && naming_layer(settings).is_some_and(|it| it <= Layer::File)
}

/// Refuses nested or repeated folders, and warns of names that look like mistakes.
pub fn check(settings: &Settings, warnings: &mut Vec<String>) -> Result<(), SettingsError> {
    let mut dirs: Vec<_> = settings.get(&DATA_DIRS).iter().map(|dir| normalize(dir)).collect();
    // When sorted, a folder comes right before what is inside it.
    dirs.sort();
    for (outer, inner) in dirs.iter().zip(dirs.iter().skip(1)) {
        if inner.starts_with(outer) {
            let [outer, inner] = [outer, inner].map(|dir| quoted(&dir.to_string_lossy()));
            let why = if inner == outer {
                format!("{inner} is listed twice: remove one")
            } else {
                format!("{inner} is inside {outer}: remove one")
            };
            return Err(settings.error_at(DATA_DIRS.name(), why));
        }
    }
    warn_of_named_dirs(settings, warnings);
    warn_of_kafka_dirs(settings, warnings);
    own_file::check(settings, warnings);
    Ok(())
}

fn warn_of_named_dirs(settings: &Settings, warnings: &mut Vec<String>) {
    let key = if settings.get(&DATA_DIRS).is_empty() { DATA_DIR.name() } else { DATA_DIRS.name() };
    for dir in named_data_dirs(settings) {
        let text = dir.to_string_lossy();
        let why = if text.contains([';', '$']) || text.contains("{{") {
            "is read as one folder's name: write full paths, separated by commas"
        } else if dir.is_relative() && is_named_by_fluss(settings) {
            "is relative, and Fluss's working folder may not be Weir's: write the whole path"
        } else {
            continue;
        };
        warnings.push(settings.warning_at(key, format!("{} {why}", quoted(&text))));
    }
}

fn warn_of_kafka_dirs(settings: &Settings, warnings: &mut Vec<String>) {
    let log_key = if settings.get(&LOG_DIRS).is_empty() { LOG_DIR } else { LOG_DIRS };
    let logs = log_dirs(settings).into_iter().map(|dir| (log_key.name(), dir));
    let metadata = settings.get(&METADATA_LOG_DIR).map(|dir| (METADATA_LOG_DIR.name(), dir));
    let guarded = data_dirs(settings);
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
}

/// Resolves `.` and `..` without reading the filesystem, as Fluss does.
pub(crate) fn normalize(dir: &path::Path) -> PathBuf {
    let mut normal = PathBuf::from(if dir.is_relative() { "." } else { "" });
    for part in dir.components().filter(|part| *part != Component::CurDir) {
        if part == Component::ParentDir && normal.file_name().is_some() {
            normal.pop();
        } else {
            normal.push(part);
        }
    }
    normal
}
