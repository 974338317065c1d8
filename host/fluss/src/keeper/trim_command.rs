//! The command line by which an operator plans a table's trim as this host does, from any folder.

use std::path::{self, PathBuf};

use weir_base::settings::{Layer, Settings};
use weir_base::text;
use weir_engine::keys::POLICY_DIR;
use weir_fleet::keys::{ALLOWED_SIGNERS, STORE};
use weir_zookeeper::client::Options;

use crate::keys::{FLOOR_PREFIX, MODE, floor_key};
use crate::trim::shared::affects_trims;

pub(super) struct TrimCommand {
    flags: Vec<(&'static str, String)>,
    /// The keys and values that the command would not find in the file or in ZooKeeper.
    sets: Vec<(String, String)>,
}

impl TrimCommand {
    pub(super) fn new(settings: &Settings, options: &Options) -> Self {
        // A pipe, as in `--config <(…)`, cannot be read again.
        let file = settings.file().filter(|file| !file.name.starts_with("/dev/fd/"));
        let mut flags =
            vec![("--zookeeper", options.address.clone()), ("--root", options.fluss_root.clone())];
        let absolute = |it: PathBuf| path::absolute(it).ok().map(|it| text::path(&it));
        let config = file.and_then(|file| absolute(file.name.as_ref().into()));
        flags.extend(config.map(|path| ("--config", path)));
        flags.extend(settings.get(&POLICY_DIR).and_then(absolute).map(|it| ("--policy-dir", it)));

        let is_found = |layer| match layer {
            Layer::Default | Layer::Shared => true,
            Layer::File => file.is_some(),
            _ => false,
        };
        let own = settings.shown().into_iter().filter(|(key, shown)| {
            let is_of_store = [STORE.name(), ALLOWED_SIGNERS.name()].contains(&key.as_str());
            !is_found(shown.layer) && (is_of_store || affects_trims(key)) && key != MODE.name()
        });
        Self { flags, sets: own.map(|(key, shown)| (key, shown.value)).collect() }
    }

    pub(super) fn for_table(&self, table_id: u64) -> String {
        let floor = floor_key(table_id);
        let sets =
            self.sets.iter().filter(|(key, _)| !key.starts_with(FLOOR_PREFIX) || *key == floor);
        let mut flags = self.flags.clone();
        flags.extend(sets.map(|(key, value)| ("--set", format!("{key}={value}"))));
        flags.push(("--table", table_id.to_string()));
        let words = flags.iter().flat_map(|(flag, value)| [flag, value.as_str()]);
        shlex::try_join(["weir", "zk", "trim"].into_iter().chain(words)).unwrap_or_default()
    }
}
