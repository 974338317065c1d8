//! What the parts of a host stand on.

use std::sync::Arc;

use jiff::Timestamp;

use super::StartError;
#[cfg(feature = "zookeeper")]
use super::ensemble::Ensemble;
use crate::clock;
use crate::guard::write::WriteGuard;
use crate::guard::write::peers::PeerLocks;
use crate::outlook::Refusals;
use crate::policy::Policies;
use crate::policy::log::DecisionLog;
use crate::service::agents::Agents;
use crate::service::settings::{LiveSettings, Sources};
use crate::settings::Pairs;
use crate::settings::keys::host::{POLICY_DIR, STATE_DIR};
use crate::state::StateDir;
use crate::worker::Worker;

pub(crate) struct Context {
    pub(crate) started: Timestamp,
    pub(crate) settings: LiveSettings,
    pub(crate) state: StateDir,
    pub(crate) policies: Policies,
    pub(crate) refusals: Refusals,
    pub(crate) write: WriteGuard,
    pub(super) peer_locks: Arc<PeerLocks>,
    pub(crate) agents: Agents,
    #[cfg(feature = "zookeeper")]
    pub(crate) ensemble: Ensemble,
    pub(super) decision_log: Option<DecisionLog>,
    workers: Vec<Worker>,
}

impl Context {
    pub(super) fn start(sources: Sources, defaults: Pairs) -> Result<Self, StartError> {
        let loaded = LiveSettings::load_for_start(sources, defaults).map_err(StartError::new)?;
        let given = loaded.settings();
        let state = match given.get(&STATE_DIR) {
            Some(path) => StateDir::open(&path, &given.data_dirs()).map_err(StartError::new)?,
            None => StateDir::default(),
        };
        let policy_dir = given.get(&POLICY_DIR);
        #[cfg(feature = "zookeeper")]
        let remembered = crate::service::cluster::remembered_layers(&state, given);
        #[cfg(not(feature = "zookeeper"))]
        let remembered = Vec::new();
        let (settings, policies) = loaded
            .start(state.clone(), remembered, |settings| {
                Policies::load(settings, policy_dir.clone(), state.clone())
            })
            .map_err(StartError::new)?;

        let refusals = Refusals::default();
        let mut context = Self {
            started: clock::wall(),
            write: WriteGuard::new(policies.get(), &state, refusals.clone())
                .map_err(StartError::no_thread)?,
            peer_locks: Arc::default(),
            agents: Agents::new(settings.watch()),
            settings,
            state,
            policies,
            refusals,
            #[cfg(feature = "zookeeper")]
            ensemble: Ensemble::default(),
            decision_log: None,
            workers: Vec::new(),
        };
        // From here on, a failure is cleaned up by dropping the context.
        context.decision_log =
            Some(DecisionLog::start(&context.policies).map_err(StartError::no_thread)?);
        context.workers = context.policies.watch().map_err(StartError::no_thread)?;
        #[cfg(feature = "zookeeper")]
        context.ensemble.connect(&context.settings.current())?;
        Ok(context)
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        self.settings.stop();
        self.workers.clear();
        self.write.stop();
        #[cfg(feature = "zookeeper")]
        self.ensemble.leave();
        self.decision_log = None;
        self.state.release();
    }
}
