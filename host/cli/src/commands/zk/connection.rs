//! The connection and the settings of one `weir zk` command.

use std::sync::Arc;

use anyhow::{anyhow, bail};
use weir::settings::SCHEMA;
use weir_base::settings::{Settings, Sources};
use weir_fluss::keys::MODE;
use weir_fluss::laketable::tables_path;
use weir_fluss::trim::shared;
use weir_fluss::trim::trimmer::MAX_LOST_TRIMS;
use weir_proxy::keys::zookeeper_address;
use weir_zookeeper::client::{Options, Session};
use weir_zookeeper::keys::{max_request, unreadable_to_fluss};

use super::shown;
use crate::output::{Output, UsageError};

#[derive(Debug)]
pub(crate) struct ZkCommand {
    pub(super) session: Session,
    pub(super) settings: Arc<Settings>,
    sources: Sources,
    /// Why the shared settings could not be read, if so.
    shared_error: Option<String>,
    /// The keys that were typed for this command.
    pub(super) typed: Vec<String>,
}

impl ZkCommand {
    /// Connects, or fails without waiting for the ensemble to come back. The shared settings win
    /// over the file, as on a host, but not over what was typed for this one command.
    pub(crate) async fn connect(mut sources: Sources, out: Output) -> anyhow::Result<Self> {
        let mut settings = Arc::new(sources.read(&SCHEMA)?);
        // That one is given below, once the shared settings are known.
        let beside_fluss = unreadable_to_fluss(&settings);
        let warnings = settings.warnings().iter().filter(|it| Some(*it) != beside_fluss.as_ref());
        warnings.for_each(|warning| out.warn(warning));
        let Some(address) = zookeeper_address(&settings) else {
            let fix = "give `--zookeeper HOST:PORT`, or a `--config` that has one";
            bail!(UsageError(format!("no ZooKeeper is named: {fix}")));
        };
        let session = Session::connect(Options::new(address, &settings)).await?;

        let typed = sources.sets.iter().map(|(key, _)| key.clone()).collect();
        let mut shared_error = None;
        match shared::read(&session).await {
            Ok(mut shared) => {
                shared.remove(MODE.name());
                sources.sets.splice(..0, shared);
                settings = Arc::new(sources.read(&SCHEMA)?);
                session.set_max_request(max_request(&settings));
            }
            Err(error) if error.is_transient() => return Err(error.into()),
            Err(error) => {
                out.warn(format!("the shared settings are ignored, as reading failed: {error}"));
                shared_error = Some(error.to_string());
            }
        }
        if let Some(warning) = unreadable_to_fluss(&settings)
            && let Ok(Some(_)) = session.exists(&tables_path(&session.options().fluss_root)).await
        {
            out.warn(warning);
        }
        Ok(Self { session, settings, sources, shared_error, typed })
    }

    /// Adds a setting, as if it were the last that `--set` gave.
    pub(super) fn set(&mut self, key: String, value: String) -> anyhow::Result<()> {
        self.typed.push(key.clone());
        self.sources.sets.push((key, value));
        self.settings = Arc::new(self.sources.read(&SCHEMA)?);
        Ok(())
    }

    /// A plan may be shown without the shared settings, but not written.
    pub(super) fn require_shared_settings(&self) -> anyhow::Result<()> {
        let Some(error) = &self.shared_error else { return Ok(()) };
        bail!("`--apply` needs the shared settings: {error}")
    }
}

pub(super) fn no_znode(path: &str) -> anyhow::Error {
    anyhow!("there is no znode `{}`", shown(path))
}

pub(super) fn too_many_lost_writes() -> anyhow::Error {
    anyhow!("lost {MAX_LOST_TRIMS} writes in a row to Fluss's commits: pause the table's tiering")
}

/// How long to wait before checking a write: a Fluss commit that read earlier may overwrite it.
pub(super) const SETTLE_TIME: std::time::Duration = std::time::Duration::from_secs(1);
