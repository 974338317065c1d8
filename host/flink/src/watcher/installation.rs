//! Follows the settings and Flink's configuration files.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use weir_base::settings::Settings;
use weir_base::text;
use weir_base::time_limit::TimeLimit;

use crate::cluster::{Clusters, FlinkConfig};

/// What is known of the clusters.
#[derive(Clone)]
pub(super) struct Installation {
    pub(super) clusters: Arc<Clusters>,
    /// Why a configuration cannot be read, or leaves nothing to watch.
    pub(super) problems: Vec<String>,
    /// Whether the settings name any configuration.
    pub(super) has_configs: bool,
}

/// Keeps the last good content of each file, so that a file that is being saved clears no alert.
#[derive(Default)]
pub(super) struct ConfigReader(BTreeMap<PathBuf, ConfigFile>);

struct ConfigFile {
    limit: TimeLimit,
    last_good: Option<FlinkConfig>,
}

impl Installation {
    /// As far as the settings alone tell.
    pub(super) fn unread(settings: &Settings) -> Self {
        let clusters = Arc::new(Clusters::new(settings, |_| None));
        Self { clusters, problems: Vec::new(), has_configs: false }
    }
}

impl ConfigReader {
    pub(super) fn read(&mut self, settings: &Settings) -> Installation {
        let mut known = std::mem::take(&mut self.0);
        let mut problems = Vec::new();
        let clusters = Clusters::new(settings, |path| {
            let file = self.0.entry(path.to_owned()).or_insert_with(|| {
                let limit = TimeLimit::new(TimeLimit::FOR_READS);
                known.remove(path).unwrap_or(ConfigFile { limit, last_good: None })
            });
            let owned = path.to_owned();
            match file.limit.run(move || FlinkConfig::read(&owned)) {
                Ok(Ok(config)) => file.last_good = Some(config),
                Ok(Err(why)) => problems.push(why),
                Err(error) => problems.push(format!("cannot read `{}`: {error}", text::path(path))),
            }
            file.last_good.clone()
        });
        problems.extend(clusters.problems().cloned());
        let has_configs = !self.0.is_empty();
        if has_configs && problems.is_empty() && clusters.dirs().is_empty() {
            let problem = "Flink's configuration names no checkpoint folder: set `weir.flink.dirs`";
            problems.push(problem.to_owned());
        }
        Installation { clusters: Arc::new(clusters), problems, has_configs }
    }
}
