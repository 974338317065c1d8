//! What follows when the settings file is a server's own: Weir must guard the folder that this
//! server writes to, or say that it cannot tell which that is.

use std::path::{self, PathBuf};

use weir_base::settings::{Layer, Settings, SettingsError};
use weir_base::text::{self, quoted};

use super::folders::{DATA_DIR, data_dirs, is_named_by_fluss, log_dirs, naming_layer};
use super::kafka::{LOG_DIR, LOG_DIRS, is_kafka};

/// Keys that only a Fluss server's file has. No server starts without one of the first three.
const FLUSS_KEYS: [&str; 6] = [
    "bind.listeners",
    "coordinator.host",
    "tablet-server.host",
    "tablet-server.id",
    "remote.data.dir",
    "default.bucket.number",
];

/// Fluss's default is `fluss-data` in the JVM's temporary folder.
const FLUSS_DEFAULT: &str = "/tmp/fluss-data";

/// Whether the settings file is a Fluss server's.
pub fn belongs_to_fluss(settings: &Settings) -> bool {
    let has = |key: &&str| settings.file().is_some_and(|file| file.keys.contains_key(*key));
    !is_kafka(settings) && FLUSS_KEYS.iter().any(has)
}

/// The value that the binary gives `data.dir`, if the settings name no folder.
///
/// # Errors
///
/// If the file is another server's, and names its folder by a key that Weir does not read.
pub fn default_data_dir(settings: &Settings) -> Result<Option<String>, SettingsError> {
    if !data_dirs(settings).is_empty() {
        return Ok(None);
    }
    if belongs_to_fluss(settings) {
        return Ok(Some(FLUSS_DEFAULT.to_owned()));
    }
    // A file with keys of Weir's own may be for a host that has other work, which must go on.
    let keys = || settings.file().into_iter().flat_map(|file| &file.keys);
    if !keys().any(|(key, _)| key.starts_with("weir."))
        && let Some((key, origin)) = keys().find(|(key, _)| may_name_a_folder(key))
    {
        let why = "Weir does not read this key, and the file names no other data folder: give the \
                   server's folder with `--data-dir`, or as `data.dirs`";
        return Err(origin.error(key, why));
    }
    let here = working_folder().and_then(|dir| dir.into_os_string().into_string().ok());
    let why = "the working folder is gone, or its path is not UTF-8: give `--data-dir`";
    here.map(Some).ok_or_else(|| SettingsError::new(why))
}

/// A `path` alone is more often a file's or a znode's.
fn may_name_a_folder(key: &str) -> bool {
    let key = key.to_ascii_lowercase();
    let endings = ["dir", "dirs", "directory", "directories", "folder"];
    endings.iter().any(|ending| key.ends_with(ending))
        || (key.contains("path") && ["data", "storage"].iter().any(|word| key.contains(word)))
}

fn working_folder() -> Option<PathBuf> {
    path::absolute(".").ok()
}

/// Warns where the file may be the wrong one, or its server may write to another folder.
pub(super) fn check(settings: &Settings, warnings: &mut Vec<String>) {
    if settings.file().is_none() {
        return;
    }
    if !settings.has_layer(Layer::File) && warnings.is_empty() && !belongs_to_fluss(settings) {
        warnings.push("the file sets no key that Weir reads: is it the right one?".to_owned());
    }
    warnings.extend(guards_working_folder(settings).or_else(|| hides_log_dirs(settings)));
}

/// A file with only Weir's own keys is no server's, so it is not expected to name a folder.
fn guards_working_folder(settings: &Settings) -> Option<String> {
    let file = settings.file().filter(|it| it.keys.keys().any(|key| !key.starts_with("weir")))?;
    let is_assumed = naming_layer(settings) == Some(Layer::Default) && !belongs_to_fluss(settings);
    let dir = settings.get(&DATA_DIR).filter(|_| is_assumed)?;
    (Some(&dir) == working_folder().as_ref()).then(|| {
        format!(
            "{} names no data folder, so the working folder `{}` is guarded: give the server's \
             with `--data-dir`, or as `data.dirs`",
            quoted(&file.name),
            text::path(&dir)
        )
    })
}

/// Fluss's keys in Kafka's file win over Kafka's, and mean nothing to Kafka.
fn hides_log_dirs(settings: &Settings) -> Option<String> {
    let is_in_file = |key| settings.layer(key) == Some(Layer::File);
    let has_both = naming_layer(settings) == Some(Layer::File)
        && [&LOG_DIRS, &LOG_DIR].into_iter().any(is_in_file);
    let guarded = data_dirs(settings);
    let dir = log_dirs(settings).into_iter().find(|dir| has_both && !guarded.contains(dir))?;
    Some(format!(
        "Kafka writes to `{}`, which `data.dirs` or `data.dir` in the same file leaves out: remove \
         that key, or give `--data-dir`",
        text::path(&dir)
    ))
}

/// The warnings by which the server may write to another folder than those that are guarded.
pub(crate) fn doubts(settings: &Settings) -> Vec<String> {
    let keys: &[&str] = match naming_layer(settings) {
        None if is_kafka(settings) => &["`log.dir", "`metadata.log.dir`"],
        _ if is_named_by_fluss(settings) => &["`data.dir"],
        _ => {
            // A file with only the keys that Weir reads may well have been written for Weir.
            let mut keys = settings.file().into_iter().flat_map(|file| file.keys.keys());
            let is_foreign =
                |key: &String| !key.starts_with("weir") && settings.schema().find(key).is_none();
            let guess = guards_working_folder(settings).filter(|_| keys.any(is_foreign));
            return Vec::from_iter(guess.or_else(|| hides_log_dirs(settings)));
        }
    };
    let is_about_folders = |warning: &&String| keys.iter().any(|key| warning.contains(key));
    settings.warnings().iter().filter(is_about_folders).cloned().collect()
}
