//! The Flink cluster that would restore a snapshot: its version and its frame size.

mod config;
#[cfg(test)]
mod tests;
mod version;
mod yaml;

use std::path::Path;

use weir_base::settings::Settings;
use weir_storage::Location;

pub use self::config::FlinkConfig;
pub(crate) use self::config::frame_size;
pub use self::version::Version;
use crate::format::locate::JobKey;
use crate::keys;

/// What limits a cluster's RPC messages.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cluster {
    /// One that is not known is judged as one before 2.2.
    pub version: Option<Version>,
    /// The largest message.
    pub frame_size: u64,
    /// The setting that the frame size comes from, for messages.
    pub frame_setting: String,
    /// From this size on, data goes through the blob store and not in the message.
    pub offload_size: u64,
}

/// Every cluster that the settings describe.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Clusters {
    default: Described,
    named: Vec<Described>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
struct Described {
    cluster: Cluster,
    dirs: Vec<Location>,
    /// As Flink's configuration names it.
    savepoint_dir: Option<Location>,
    job_ids: Vec<String>,
    /// Why a folder of its configuration is not among `dirs`.
    problems: Vec<String>,
}

/// Flink's default for `blob.offload.minsize`.
const OFFLOAD_SIZE: u64 = 1 << 20;

impl Cluster {
    /// Whether restore data can go through the blob store.
    pub fn offloads_state(&self) -> bool {
        self.version >= Some(Version::FIRST_TO_OFFLOAD_STATE)
    }

    /// As Flink runs with this configuration. A frame size that it leaves out is Flink's default.
    #[must_use]
    pub fn configured_by(self, config: &FlinkConfig) -> Self {
        Self {
            version: config.version.or(self.version),
            frame_size: config.frame_size,
            frame_setting: config.frame_setting.clone(),
            offload_size: config.offload_size.unwrap_or(OFFLOAD_SIZE),
        }
    }
}

impl Clusters {
    /// `read` gives the configuration at a path, if it can. A setting wins over a configuration,
    /// and a named cluster has the default cluster's values where it has none of its own.
    pub fn new(settings: &Settings, mut read: impl FnMut(&Path) -> Option<FlinkConfig>) -> Self {
        let base = Cluster {
            version: None,
            frame_size: settings.get(&keys::FRAME_SIZE),
            frame_setting: keys::FRAME_SIZE.name().to_owned(),
            offload_size: OFFLOAD_SIZE,
        };
        let frame = (base.frame_size, base.frame_setting.clone());
        let config = settings.get(&keys::CONFIG).and_then(|path| read(&path));
        let default = Described::new(base, config, settings.get(&keys::DIRS)).overridden(
            settings.get(&keys::VERSION),
            settings.is_set(&keys::FRAME_SIZE).then_some(frame),
        );
        let named = keys::cluster_names(settings).into_iter().map(|name| {
            let config = settings.get_for(&keys::CLUSTER_CONFIG, &name).and_then(|it| read(&it));
            let dirs = settings.get_for(&keys::CLUSTER_DIRS, &name);
            let frame_size = settings.get_for(&keys::CLUSTER_FRAME_SIZE, &name);
            let described = Described::new(default.cluster.clone(), config, dirs).overridden(
                settings.get_for(&keys::CLUSTER_VERSION, &name),
                frame_size.map(|size| (size, keys::CLUSTER_FRAME_SIZE.name_for(&name))),
            );
            Described { job_ids: settings.get_for(&keys::CLUSTER_JOBS, &name), ..described }
        });
        Self { named: named.collect(), default }
    }

    /// The cluster of a snapshot that nothing assigns to another.
    pub fn default_cluster(&self) -> &Cluster {
        &self.default.cluster
    }

    /// The cluster that names this `_metadata` file's job, or else the nearest folder above it.
    pub fn of_file(&self, file: &Location) -> &Cluster {
        let JobKey { id, .. } = JobKey::of(file);
        // A savepoint's name has only the start of the id.
        let is_job = |full: &String| id.len() >= 6 && full.starts_with(&id);
        let by_job = self.named.iter().find(|it| it.job_ids.iter().any(is_job));
        let depth = |it: &Described| {
            let above = it.dirs.iter().filter(|dir| file.starts_with(dir));
            above.map(|dir| dir.path().components().count()).max()
        };
        let by_dir = self.all().filter(|it| depth(it).is_some()).max_by_key(|it| depth(it));
        &by_job.or(by_dir).unwrap_or(&self.default).cluster
    }

    /// The folders to watch, each once.
    pub(crate) fn dirs(&self) -> Vec<&Location> {
        let mut dirs = Vec::new();
        for dir in self.all().flat_map(|it| &it.dirs) {
            if !dirs.contains(&dir) {
                dirs.push(dir);
            }
        }
        dirs
    }

    /// Why folders that Flink's configuration names are not watched.
    pub(crate) fn problems(&self) -> impl Iterator<Item = &String> {
        self.all().flat_map(|it| &it.problems)
    }

    /// Whether its name or Flink's configuration says that a folder is for savepoints.
    pub(crate) fn is_for_savepoints(&self, dir: &Location) -> bool {
        dir.name().to_ascii_lowercase().contains("savepoint")
            || self.all().any(|it| it.savepoint_dir.as_ref() == Some(dir))
    }

    fn all(&self) -> impl Iterator<Item = &Described> {
        [&self.default].into_iter().chain(&self.named)
    }
}

impl Described {
    fn new(cluster: Cluster, config: Option<FlinkConfig>, dirs: Vec<Location>) -> Self {
        let (savepoint_dir, job_ids, problems) = Default::default();
        let mut this = Self { cluster, dirs, savepoint_dir, job_ids, problems };
        let Some(config) = config else { return this };
        this.cluster = this.cluster.configured_by(&config);
        this.savepoint_dir = config.savepoint_dir.clone().and_then(Result::ok);
        if this.dirs.is_empty() {
            for dir in [config.checkpoint_dir, config.savepoint_dir].into_iter().flatten() {
                match dir {
                    Ok(dir) => this.dirs.push(dir),
                    Err(why) => this.problems.push(format!(
                        "a folder of Flink's is not watched: {why} as `{}`",
                        keys::DIRS.name()
                    )),
                }
            }
        }
        this
    }

    fn overridden(mut self, version: Option<Version>, frame: Option<(u64, String)>) -> Self {
        self.cluster.version = version.or(self.cluster.version);
        if let Some(frame) = frame {
            (self.cluster.frame_size, self.cluster.frame_setting) = frame;
        }
        self
    }
}
