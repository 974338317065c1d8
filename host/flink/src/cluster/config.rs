//! Flink's own configuration file, read as Flink reads it.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use weir_base::settings::kind::{Kind, Size};
use weir_base::state::{parent_of, read_whole};
use weir_base::text::{self, quoted};
use weir_storage::Location;

use super::{Version, yaml};

/// What Weir needs of a Flink installation. The other values are not kept: they may be secrets.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FlinkConfig {
    pub(super) version: Option<Version>,
    pub(super) frame_size: u64,
    pub(super) frame_setting: String,
    pub(super) offload_size: Option<u64>,
    /// Each can be one that Weir cannot read, as on HDFS.
    pub(super) checkpoint_dir: Option<Result<Location, String>>,
    pub(super) savepoint_dir: Option<Result<Location, String>>,
}

type Values = BTreeMap<String, String>;

const FILE_NAME: &str = "config.yaml";
/// Before 2.0 this one wins. It is not YAML, but one `key: value` on each line.
const LEGACY_FILE_NAME: &str = "flink-conf.yaml";
const MAX_FILE_BYTES: usize = 1 << 20;
const DEFAULT_FRAME_SIZE: u64 = 10 << 20;

// Each key before its older names.
const FRAME_SIZE: &[&str] = &["pekko.framesize", "akka.framesize"];
const OFFLOAD_SIZE: &[&str] = &["blob.offload.minsize"];
const CHECKPOINT_DIR: &[&str] = &["execution.checkpointing.dir", "state.checkpoints.dir"];
const SAVEPOINT_DIR: &[&str] = &["execution.checkpointing.savepoint-dir", "state.savepoints.dir"];
/// The Kubernetes operator adds this.
const VERSION: &[&str] = &["$internal.flink.version"];

impl FlinkConfig {
    /// Reads the file, or the one that Flink would choose in a `conf` folder.
    pub fn read(path: &Path) -> Result<Self, String> {
        let folder = if path.is_dir() { path } else { parent_of(path) };
        let version = installed_version(folder);
        let reads_legacy = !version.is_some_and(Version::ignores_legacy_config);
        let file = match folder.join(LEGACY_FILE_NAME) {
            _ if folder != path => path.to_owned(),
            legacy if reads_legacy && legacy.exists() => legacy,
            _ => folder.join(FILE_NAME),
        };
        let name = text::path(&file);
        let read = read_whole(&file, MAX_FILE_BYTES).map_err(|error| error.to_string());
        let parsed = read.and_then(|bytes| {
            let text = String::from_utf8_lossy(&bytes);
            let text = text.trim_start_matches('\u{feff}');
            let values =
                if file.ends_with(LEGACY_FILE_NAME) { legacy(text) } else { yaml::flatten(text)? };
            Self::of(&values, &name, version)
        });
        parsed.map_err(|why| format!("cannot use Flink's configuration `{name}`: {why}"))
    }

    fn of(values: &Values, name: &str, installed: Option<Version>) -> Result<Self, String> {
        // As a file is while an editor saves it. Flink cannot run with it either.
        if values.is_empty() {
            return Err("it holds no `key: value` lines".into());
        }
        let dir = |keys| value(values, keys, Location::read).transpose();
        Ok(Self {
            version: value(values, VERSION, Version::read)?.or(installed),
            frame_size: value(values, FRAME_SIZE, frame_size)?.unwrap_or(DEFAULT_FRAME_SIZE),
            frame_setting: format!("pekko.framesize in {name}"),
            offload_size: value(values, OFFLOAD_SIZE, Size::read)?,
            checkpoint_dir: dir(CHECKPOINT_DIR),
            savepoint_dir: dir(SAVEPOINT_DIR),
        })
    }
}

fn value<T>(
    values: &Values,
    keys: &[&str],
    read: fn(&str) -> Result<T, String>,
) -> Result<Option<T>, String> {
    let found = keys.iter().find_map(|&key| values.get_key_value(key));
    found.map(|(key, text)| read(text).map_err(|why| format!("`{key}`: {why}"))).transpose()
}

/// By the name of `lib/flink-dist-VERSION.jar`, beside the `conf` folder.
fn installed_version(conf: &Path) -> Option<Version> {
    fs::read_dir(conf.join("../lib")).ok()?.flatten().find_map(|jar| {
        let name = jar.file_name().into_string().ok()?;
        let (_scala, version) = name.strip_prefix("flink-dist")?.split_once('-')?;
        Version::read(version).ok()
    })
}

fn legacy(text: &str) -> Values {
    let lines = text.lines().filter_map(|line| line.split('#').next()?.trim().split_once(": "));
    lines.map(|(key, value)| (key.trim().to_owned(), value.trim().to_owned())).collect()
}

/// Flink hands this one size to Pekko, whose units differ from Flink's and Weir's: `MB` is a
/// million bytes, `m` and `MiB` are 2^20, and `mb` is no unit.
pub(crate) fn frame_size(text: &str) -> Result<u64, String> {
    const PREFIXES: [(&str, &str, &str); 3] =
        [("k", "kilo", "kibi"), ("M", "mega", "mebi"), ("G", "giga", "gibi")];

    let text = text.trim();
    let (number, unit) = text.split_at(text.trim_end_matches(char::is_alphabetic).len());
    let word = unit.strip_suffix("bytes").or(unit.strip_suffix("byte"));
    let prefixed = (1..).zip(PREFIXES).find_map(|(power, (letter, decimal, binary))| {
        let capital = letter.to_uppercase();
        let is_binary = unit.eq_ignore_ascii_case(letter)
            || unit.strip_prefix(&capital).is_some_and(|rest| matches!(rest, "i" | "iB"))
            || word == Some(binary);
        let is_decimal = unit.strip_suffix('B') == Some(letter) || word == Some(decimal);
        (is_binary || is_decimal).then(|| f64::powi(if is_binary { 1024.0 } else { 1000.0 }, power))
    });
    let factor = prefixed.or((matches!(unit, "" | "b" | "B") || word == Some("")).then_some(1.0));
    match number.trim().parse::<f64>().ok().zip(factor).map(|(number, factor)| number * factor) {
        Some(bytes) if bytes >= 1.0 => Ok(bytes as u64),
        _ => Err(format!(
            "Flink does not start with {}: write a size such as 10485760b or 10MiB",
            quoted(text)
        )),
    }
}
