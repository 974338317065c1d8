//! Describing a host.

use std::path::{Path, PathBuf};

use weir_base::settings::{Settings, Sources, join_list};
use weir_engine::keys::{POLICY_DIR, STATE_DIR};
use weir_guards::server::folders::DATA_DIRS;

use crate::context::{Context, StartError};
use crate::host::Host;
use crate::settings::SCHEMA;

/// Describes a [`Host`]. With nothing set, it guards no disk, stores nothing, and uses the built-in
/// policies with their defaults.
///
/// ```no_run
/// let host = weir::Host::builder()
///     .config_file("conf/server.yaml")
///     .policy_dir("/etc/weir/policies")
///     .state_dir("/var/lib/weir")
///     .build()?;
/// # Ok::<(), weir::StartError>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct HostBuilder {
    sources: Sources,
    data_dirs: Vec<String>,
    /// A path that settings, which are text, cannot hold.
    unusable_path: Option<PathBuf>,
    sidecar: bool,
}

impl Host {
    /// Starts to describe a host.
    pub fn builder() -> HostBuilder {
        HostBuilder::default()
    }
}

impl HostBuilder {
    /// A settings file in Fluss's form. The host follows changes to it.
    pub fn config_file(mut self, path: impl Into<PathBuf>) -> Self {
        self.sources.file = Some(path.into());
        self
    }

    /// A setting that wins over the file.
    pub fn set(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.sources.sets.push((key.into(), value.into()));
        self
    }

    /// A setting that the file wins over.
    pub fn set_default(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.sources.defaults.insert(key.into(), value.into());
        self
    }

    /// Adds a folder whose disk is guarded. Folders given here replace those in the settings.
    pub fn data_dir(mut self, path: impl AsRef<Path>) -> Self {
        let path = self.text(path.as_ref());
        self.data_dirs.push(path);
        self
    }

    /// The folder that is watched for policy modules.
    pub fn policy_dir(mut self, path: impl AsRef<Path>) -> Self {
        let path = self.text(path.as_ref());
        self.set(POLICY_DIR.name(), path)
    }

    /// Where locks, reservations, good modules and the decision log outlive the process. It is
    /// created if need be, and no two hosts can share it.
    pub fn state_dir(mut self, path: impl AsRef<Path>) -> Self {
        let path = self.text(path.as_ref());
        self.set(STATE_DIR.name(), path)
    }

    /// Says that the host runs beside its server and not inside it, so that the memory of this
    /// process is not advertised as the server's.
    pub fn sidecar(mut self) -> Self {
        self.sidecar = true;
        self
    }

    /// The settings so far, without the overrides that the state folder holds. The file is read only
    /// once, here or in [`build`](Self::build).
    pub fn settings(&mut self) -> Result<Settings, StartError> {
        self.sources.layers(&SCHEMA).map_err(StartError::new)?;
        let layers = self.all_sources()?.layers(&SCHEMA);
        layers.and_then(|layers| layers.resolve_each()).map_err(StartError::new)
    }

    /// Starts the host. It returns once each data folder has been sampled, or has hung for 2 s, and
    /// the policies are compiled. It does not wait for ZooKeeper. After
    /// [`isolate_compiler`](crate::policy::isolate_compiler) it waits 300 ms at most for policy
    /// files, and each decision's fallback answers until its module is ready.
    ///
    /// A broken policy file, a missing data folder or an unwritable state folder is no error: the
    /// host guards as well as it can, and reports them in [`Host::status`].
    pub fn build(self) -> Result<Host, StartError> {
        Host::start(Context::start(self.all_sources()?)?, self.sidecar)
    }

    fn all_sources(&self) -> Result<Sources, StartError> {
        if let Some(path) = &self.unusable_path {
            return Err(StartError::new(format!(
                "the path `{}` is not UTF-8: rename it, or link to it",
                path.display()
            )));
        }
        let mut sources = self.sources.clone();
        if !self.data_dirs.is_empty() {
            sources.sets.push((DATA_DIRS.name().into(), join_list(&self.data_dirs)));
        }
        Ok(sources)
    }

    fn text(&mut self, path: &Path) -> String {
        if path.to_str().is_none() {
            self.unusable_path = Some(path.to_owned());
        }
        path.to_string_lossy().into_owned()
    }
}
