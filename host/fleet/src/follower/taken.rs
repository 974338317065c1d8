//! What a host has taken from its store, and keeps so that a restart needs no store: `fleet.json`,
//! and the modules that it names as `published-v1/<sha256>.wasm`.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use weir_base::state::{Folder, StateDir, StateError, read_bounded, write_atomically};
use weir_engine::policy::MAX_MODULE_BYTES;
use weir_engine::policy::published::Published;

use crate::manifest::{Manifest, Sha256};
use crate::report::Halt;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Taken {
    /// None until a store has been read. An empty store gives an empty manifest. It also counts
    /// after a change of the URL, which may be a mirror's or a mistake.
    pub(super) manifest: Option<Manifest>,
    pub(super) signer: Option<String>,
    /// The rollouts that this host has stopped, by decision.
    pub(super) halts: BTreeMap<String, Halt>,
    #[serde(skip)]
    pub(super) modules: BTreeMap<Sha256, Published>,
}

const FILE: &str = "fleet";
const VERSION: u32 = 1;
const MODULES: &str = "published-v1";

impl Taken {
    /// The state folder reports a file that cannot be read. A module that is lost is fetched again.
    pub(super) fn load(state: &StateDir) -> Self {
        let stored: Option<Self> = state.load(FILE, VERSION).ok().flatten();
        let mut taken = stored.unwrap_or_default();
        for release in taken.manifest.iter().flat_map(Manifest::releases) {
            let read = |path: &Path| read_bounded(path, MAX_MODULE_BYTES);
            let module = state.read(module_name(&release.sha256), read).ok().flatten();
            taken.modules.extend(module.map(Published::new).map(|it| (Sha256::of(&it), it)));
        }
        taken
    }

    /// The manifest, if every module that it names is at hand.
    pub(super) fn whole(&self) -> Option<&Manifest> {
        let is_whole =
            |it: &&Manifest| it.releases().all(|it| self.modules.contains_key(&it.sha256));
        self.manifest.as_ref().filter(is_whole)
    }

    /// Has it stored. It returns at once.
    pub(super) fn store(&self, state: &StateDir) {
        let taken = self.clone();
        state.submit(FILE, move |folder| taken.write(folder));
    }

    /// Modules first, then the manifest, then the clean-up: a crash at any point leaves a manifest
    /// whose modules are there.
    fn write(&self, folder: &Folder) -> Result<(), StateError> {
        let modules = folder.path().join(MODULES);
        let mut kept = Vec::new();
        for (sha256, module) in &self.modules {
            let path = folder.path().join(module_name(sha256));
            if !read_bounded(&path, MAX_MODULE_BYTES).is_ok_and(|bytes| bytes == module.bytes()) {
                fs::create_dir_all(&modules)
                    .and_then(|()| write_atomically(&path, module.bytes()))
                    .map_err(|source| StateError::Write { path: path.clone(), source })?;
            }
            kept.push(path);
        }
        folder.store(FILE, VERSION, self)?;
        let paths = fs::read_dir(modules).into_iter().flatten().flatten().map(|it| it.path());
        paths.filter(|path| !kept.contains(path)).for_each(|path| _ = fs::remove_file(path));
        Ok(())
    }
}

fn module_name(sha256: &Sha256) -> PathBuf {
    Path::new(MODULES).join(format!("{}.wasm", sha256.as_str()))
}
