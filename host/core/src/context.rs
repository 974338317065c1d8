//! What the features of a host share, and why a host may not start.

use std::fmt::Display;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use weir_base::audit::AuditLog;
use weir_base::settings::Sources;
use weir_base::state::StateDir;
use weir_base::worker::{Signal, Worker};
use weir_base::{clock, text};
use weir_engine::keys::{POLICY_DIR, STATE_DIR};
use weir_engine::live_settings::LiveSettings;
use weir_engine::policy::log::DecisionLog;
use weir_engine::policy::{self, Policies, PolicySources};
use weir_engine::refusals::Refusals;
use weir_fleet::follower::Subscription;
use weir_fleet::members::Fleet;
use weir_guards::admission::AdmissionService;
use weir_guards::admission::local_resources::LocalResources;
use weir_guards::agents::Agents;
use weir_guards::sensors;
use weir_guards::server::folders::data_dirs;
use weir_guards::write::WriteGuard;
use weir_guards::write::peers::PeerLocks;

use crate::settings::SCHEMA;

/// Enough for an ordinary module, which then answers the very first call.
const WAIT_FOR_MODULES: Duration = Duration::from_millis(300);

pub(crate) struct Context {
    pub(crate) started: Timestamp,
    pub(crate) settings: LiveSettings,
    pub(crate) state: StateDir,
    pub(crate) policies: Policies,
    pub(crate) refusals: Refusals,
    pub(crate) write: WriteGuard,
    pub(crate) peer_locks: Arc<PeerLocks>,
    pub(crate) agents: Agents,
    pub(crate) fleet: Fleet,
    /// Notified when the other hosts should get this one's report soon.
    pub(crate) report_due: Arc<Signal>,
    pub(crate) decision_log: Option<DecisionLog>,
    workers: Vec<Worker>,
}

impl Context {
    pub(crate) fn start(sources: Sources) -> Result<Self, StartError> {
        let loaded = LiveSettings::load(&SCHEMA, sources).map_err(StartError::new)?;
        let given = loaded.settings();
        let state = match given.get(&STATE_DIR) {
            Some(path) => StateDir::open(&path, &data_dirs(given)).map_err(StartError::new)?,
            None => StateDir::default(),
        };
        let subscription = Subscription::load(given, &state);
        let sources = PolicySources {
            dir: given.get(&POLICY_DIR),
            assignments: subscription.as_ref().map_or(Some(<_>::default()), Subscription::at_start),
            state: state.clone(),
            audit: AuditLog::load(&state),
        };
        #[cfg(feature = "zookeeper")]
        let remembered = weir_cluster::remembered_layers(
            &state,
            given,
            weir_proxy::keys::zookeeper_address(given),
        );
        #[cfg(not(feature = "zookeeper"))]
        let remembered = Vec::new();
        let load = |settings: &_| {
            if policy::is_compiler_isolated() {
                Policies::load_within(settings, sources.clone(), WAIT_FOR_MODULES)
            } else {
                Policies::load(settings, sources.clone())
            }
        };
        let (settings, policies) =
            loaded.start(state.clone(), remembered, load).map_err(StartError::new)?;
        let refusals = Refusals::load(&state);
        let write = WriteGuard::new(policies.get(), &state, refusals.clone());
        let mut context = Self {
            started: clock::wall(),
            peer_locks: Arc::default(),
            agents: Agents::new(settings.watch(), Arc::clone(write.traffic())),
            fleet: Fleet::new(weir_fleet::keys::name(&settings.current()), None),
            report_due: Arc::default(),
            write,
            settings,
            state,
            policies,
            refusals,
            decision_log: None,
            workers: Vec::new(),
        };
        // From here on, a failure is cleaned up by dropping the context.
        context.decision_log =
            Some(DecisionLog::start(&context.policies).map_err(StartError::no_thread)?);
        context.workers = context.policies.watch().map_err(StartError::no_thread)?;
        let refusals = context.refusals.keep_in(context.state.clone());
        context.workers.push(refusals.map_err(StartError::no_thread)?);
        subscription.map(|it| context.follow(it)).transpose().map_err(StartError::no_thread)?;
        Ok(context)
    }

    fn follow(&mut self, subscription: Subscription) -> io::Result<()> {
        let (follower, workers) = subscription.follow(
            self.policies.clone(),
            self.settings.watch(),
            self.state.clone(),
            Arc::clone(&self.report_due),
        )?;
        // They are dropped first, since they change the policies.
        self.workers.splice(..0, workers);
        self.fleet = Fleet::new(self.fleet.name().to_owned(), Some(follower));
        Ok(())
    }

    pub(crate) fn local_resources(&self, own_cgroup_counts: bool) -> Arc<LocalResources> {
        let (disk, server) = (self.write.summary(), self.agents.local_server());
        Arc::new(LocalResources::new(
            self.settings.watch(),
            disk,
            server,
            own_cgroup_counts,
            "/".into(),
        ))
    }

    pub(crate) fn start_sensors(&self, sidecar: bool) -> Result<Worker, StartError> {
        let sources = sensors::Sources {
            settings: self.settings.watch(),
            local_server: self.agents.local_server(),
            is_embedded: !sidecar,
            write: self.write.clone(),
        };
        sensors::start(sources, self.policies.facts().clone()).map_err(StartError::no_thread)
    }

    /// Admission for a host that is not in a cluster.
    pub(crate) fn local_admission(&self) -> Result<AdmissionService, StartError> {
        AdmissionService::standalone(
            self.policies.get(),
            self.local_resources(true),
            self.refusals.clone(),
            self.state.clone(),
        )
        .map_err(StartError::no_thread)
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        self.settings.stop();
        self.workers.clear();
        self.decision_log = None;
        self.state.release();
    }
}

/// Why a host did not start. It displays the cause and the fix.
///
/// ```
/// let error = weir::Host::builder().set("weir.polcy-dir", "policies").build().unwrap_err();
/// assert!(error.to_string().contains("weir.policy-dir"));
/// ```
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct StartError(String);

impl StartError {
    pub(crate) fn new(cause: impl Display) -> Self {
        Self(text::printable(&cause.to_string(), 4096))
    }

    pub(crate) fn no_thread(error: io::Error) -> Self {
        Self::new(format_args!(
            "cannot start a thread ({error}): raise the limits on processes and open files"
        ))
    }
}
