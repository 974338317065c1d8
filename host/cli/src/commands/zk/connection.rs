//! The connection and the settings of one `weir zk` command.

use std::path::PathBuf;
use std::sync::Arc;

use weir::settings::SCHEMA;
use weir_base::settings::{Settings, SettingsError, Sources};
use weir_base::text;
use weir_base::text::printable;
use weir_engine::decision::retention::Retention;
use weir_engine::keys::POLICY_DIR;
use weir_engine::policy::Policy;
use weir_fluss::keys::MODE;
use weir_fluss::laketable::archive::ArchiveError;
use weir_fluss::trim::shared;
use weir_fluss::trim::table_plan::UnplannedError;
use weir_fluss::trim::trimmer::{MAX_LOST_TRIMS, Trimmer};
use weir_proxy::keys::zookeeper_address;
use weir_zookeeper::client::{Options, Session, ZkError};
use weir_zookeeper::keys::max_request;
use weir_zookeeper::scan;
use weir_zookeeper::scan::{Limits, Scan, ScanOptions};

/// A connection for one command.
#[derive(Debug)]
pub(crate) struct ZkCommand {
    pub(super) session: Session,
    pub(super) settings: Arc<Settings>,
    /// Why the shared settings are not among them.
    shared_error: Option<String>,
    /// The keys that were typed for this command.
    pub(super) typed: Vec<String>,
}

/// Why a command cannot go on.
#[derive(Debug, thiserror::Error)]
pub(crate) enum ZkCommandError {
    /// No setting names an ensemble.
    #[error("no ZooKeeper is named: give `--zookeeper HOST:PORT`, or a `--config` that has one")]
    NoEnsemble,
    /// A call failed.
    #[error(transparent)]
    ZooKeeper(#[from] ZkError),
    /// The znode to work on is not there.
    #[error("there is no znode `{}`", printable(.0, 512))]
    NoZnode(String),
    /// The root is wrong, or has no tables yet.
    #[error("there are no Fluss tables under `{}`: {hint}", printable(root, 512))]
    NoFluss {
        /// `zookeeper.path.root`.
        root: String,
        /// What to try instead.
        hint: String,
    },
    /// The settings are refused.
    #[error(transparent)]
    Settings(#[from] SettingsError),
    /// The shared settings cannot be read, and one of them may be all that keeps an entry.
    #[error("`--apply` needs the shared settings: {0}")]
    SharedSettings(String),
    /// A setting that should keep entries may not be doing so.
    #[error("nothing was written, because {0}")]
    Conflict(String),
    /// The policy file does not load.
    #[error("the retention policy cannot be used: {0}")]
    Policy(String),
    /// An archive cannot be used.
    #[error(transparent)]
    Archive(#[from] ArchiveError),
    /// The node to restore into is not understood.
    #[error("the znode is left alone: {0}")]
    Unplanned(#[from] UnplannedError),
    /// Fluss writes faster than this command.
    #[error("lost {MAX_LOST_TRIMS} writes in a row to Fluss's commits: pause the table's tiering")]
    TooManyLostWrites,
}

impl ZkCommand {
    /// Connects, or fails without waiting for the ensemble to come back. The shared settings win
    /// over the file, as on a host, but not over what was typed for this one command.
    pub(crate) async fn connect(
        mut sources: Sources,
        mut warn: impl FnMut(String),
    ) -> Result<Self, ZkCommandError> {
        let mut settings = Arc::new(sources.read(&SCHEMA)?);
        settings.warnings().iter().cloned().for_each(&mut warn);
        let address = zookeeper_address(&settings).ok_or(ZkCommandError::NoEnsemble)?;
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
                warn(format!("the shared settings are left out: {error}"));
                shared_error = Some(error.to_string());
            }
        }
        Ok(Self { session, settings, shared_error, typed })
    }

    /// Walks a tree, calling `progress` as it goes.
    pub(crate) async fn scan(
        &self,
        options: &ScanOptions,
        progress: impl FnMut(&Scan),
    ) -> Result<Scan, ZkCommandError> {
        match scan::scan(&self.session, Limits::new(&self.settings), options, progress).await {
            Err(ZkError::NoNode) => Err(ZkCommandError::NoZnode(options.path.clone())),
            scanned => Ok(scanned?),
        }
    }

    /// Ends the session.
    pub(crate) async fn close(self) {
        self.session.close().await;
    }

    /// A plan may be shown without the shared settings, but not written.
    pub(super) fn require_shared_settings(&self) -> Result<(), ZkCommandError> {
        self.shared_error.clone().map_or(Ok(()), |why| Err(ZkCommandError::SharedSettings(why)))
    }

    pub(super) fn trimmer(&self) -> Result<Trimmer, ZkCommandError> {
        let policy = load_policy(&self.settings, self.settings.get(&POLICY_DIR))?;
        Ok(Trimmer::new(self.session.clone(), policy, Limits::new(&self.settings)))
    }
}

/// The built-in policy must not stand in for a file that fails, since it could drop what the file
/// would keep.
pub(super) fn load_policy(
    settings: &Arc<Settings>,
    dir: Option<PathBuf>,
) -> Result<Policy<Retention>, ZkCommandError> {
    if let Some(dir) = dir.as_ref().filter(|dir| !dir.is_dir()) {
        let dir = text::path(dir);
        return Err(ZkCommandError::Policy(format!("there is no folder `{dir}`")));
    }
    let policy = Policy::load(settings, dir)?;
    match policy.status().last_error {
        Some(error) => Err(ZkCommandError::Policy(error)),
        None => Ok(policy),
    }
}

/// How long a write is given to be overwritten by a commit that had read before it.
pub(super) const SETTLE_TIME: std::time::Duration = std::time::Duration::from_secs(1);
