//! Starts the features in order, and is what an embedder holds.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use weir_base::audit::Author;
use weir_base::clock;
use weir_base::worker::Worker;
use weir_engine::decision::DecisionKind;
use weir_engine::decision::write::Write;
use weir_engine::facts::{FactError, FactStatus};
use weir_engine::policy::status::PolicyStatus;
use weir_engine::policy::{self, OperatorStep, RolloutError};
use weir_flink::watcher::Checkpoints;
use weir_guards::HostRef;
use weir_guards::admission::{AdmissionGuard, AdmissionService};
use weir_guards::agents::page::PageService;
use weir_guards::agents::{AgentReport, AgentSettings};
use weir_guards::backoff::{BackoffGuard, BackoffService};
use weir_guards::metadata::{MetadataGuard, MetadataService};
use weir_guards::retention::{self, RetentionGuard};
use weir_guards::server::folders::data_dirs;
use weir_guards::write::manual::{ManualChange, ManualError, ManualKind};
use weir_guards::write::sampler::Sampler;
use weir_guards::write::{UnknownClassError, WriteGate};
use weir_proxy::keys::ROUTES;

use crate::context::{Context, StartError};

/// A running Weir: it samples the disks, follows its settings and policies, and hands out the five
/// guards.
///
/// It runs on threads of its own and needs no async runtime from its caller. Clones share one host,
/// which stops when the last of them, and of the guards and gates taken from them, is gone.
///
/// ```
/// let host = weir::Host::builder().data_dir(".").set("server.data-disk.write-limit-ratio", "1.0").build()?;
/// assert!(host.write_gate("client")?.rejection().is_none());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Host {
    pub(crate) parts: Arc<Running>,
    /// Who is recorded for the changes that are made through this handle.
    pub(crate) author: Author,
}

/// The reporter reads the parts from a thread of its own. It stops first, so that the parts never
/// outlive the last handle.
pub(crate) struct Running {
    _reporter: Option<Worker>,
    parts: Arc<Parts>,
}

impl Deref for Running {
    type Target = Parts;

    fn deref(&self) -> &Parts {
        &self.parts
    }
}

/// The fields are dropped in order. The host leaves its cluster first, and the context, which the
/// others need, goes last.
pub(crate) struct Parts {
    #[cfg(feature = "zookeeper")]
    pub(crate) ensemble: crate::ensemble::Ensemble,
    pub(crate) flink: Checkpoints,
    pub(crate) admission: Arc<AdmissionService>,
    pub(crate) backoff: Arc<BackoffService>,
    pub(crate) metadata: Arc<MetadataService>,
    pub(crate) page: PageService,
    _sampler: Option<Sampler>,
    _sensors: Worker,
    pub(crate) context: Context,
}

impl Host {
    pub(crate) fn start(context: Context, sidecar: bool) -> Result<Self, StartError> {
        let Context { settings, policies, write, .. } = &context;
        // Joining applies the cluster's stored settings, and the first sample should use them.
        #[cfg(feature = "zookeeper")]
        let (mut ensemble, admission) = crate::ensemble::Ensemble::join(&context, sidecar)?;
        #[cfg(not(feature = "zookeeper"))]
        let admission = context.local_admission()?;
        let admission = Arc::new(admission);
        if !cfg!(feature = "zookeeper") && !settings.current().get(&ROUTES).is_empty() {
            let key = ROUTES.name();
            return Err(StartError::new(format!(
                "`{key}` needs a build with the `zookeeper` feature"
            )));
        }

        policies.get::<Write>().warm().map_err(StartError::new)?;
        let sensors = context.start_sensors(sidecar)?;
        let dirs = data_dirs(&settings.current());
        let sampler = (!dirs.is_empty()).then(|| Sampler::start(&dirs, write));
        let sampler = sampler.transpose().map_err(StartError::no_thread)?;
        let peers = Arc::clone(&context.peer_locks);
        let page = PageService::start(settings.watch(), write, Arc::clone(&admission), peers)
            .map_err(StartError::no_thread)?;
        // The disks are guarded by now, so the other built-in policies do not delay that.
        policy::compile_builtins();

        let metadata =
            MetadataService::new(policies.get(), settings.watch(), context.refusals.clone());
        #[cfg(feature = "zookeeper")]
        ensemble.serve(&context, &metadata)?;
        let parts = Parts {
            #[cfg(feature = "zookeeper")]
            ensemble,
            flink: Checkpoints::start(Arc::clone(&metadata), policies.get(), context.state.clone())
                .map_err(StartError::no_thread)?,
            admission,
            backoff: BackoffService::new(policies.get()),
            metadata,
            page,
            _sampler: sampler,
            _sensors: sensors,
            context,
        };
        let parts = Arc::new(parts);
        let reporter = cfg_select! {
            feature = "zookeeper" => crate::ensemble::start_reporter(&parts)?,
            _ => None,
        };
        let author = Author::new("the program that embeds Weir");
        Ok(Self { parts: Arc::new(Running { _reporter: reporter, parts }), author })
    }

    /// The gate for `client`, `replication`, or a class that `weir.write.classes` names. On a host
    /// with no data folder every gate allows.
    pub fn write_gate(&self, class: &str) -> Result<WriteGate, UnknownClassError> {
        self.parts.context.write.gate(class, self.host_ref())
    }

    /// Locks or unlocks the writes of every class but `replication` for some time, whatever the policy
    /// says. It replaces an earlier order, and blocks while it is stored for a restart.
    ///
    /// ```
    /// use std::time::Duration;
    /// use weir::write::ManualKind;
    ///
    /// let host = weir::Host::builder().data_dir(".").build()?;
    /// host.override_writes(ManualKind::Lock, Duration::from_secs(600), Some("moving data"))?;
    /// assert!(host.write_gate("client")?.rejection().is_some());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn override_writes(
        &self,
        kind: ManualKind,
        time: Duration,
        reason: Option<&str>,
    ) -> Result<ManualChange, ManualError> {
        self.record_lock(reason, |write| write.set_manual(kind, time, reason))
    }

    /// Ends such a lock or unlock early, if it is in force, so that the policy decides again.
    pub fn end_write_override(&self, kind: ManualKind) -> Result<ManualChange, ManualError> {
        self.record_lock(None, |write| write.end_manual(kind))
    }

    /// Gives every policy these facts, either all or none. After `lifetime` they read as stale. They
    /// are not stored, so a new host starts without them.
    ///
    /// ```
    /// let host = weir::Host::builder().build()?;
    /// host.set_facts([("replication-lag", 12.0)], std::time::Duration::from_secs(60))?;
    /// assert_eq!(host.facts()["replication-lag"].value, 12.0);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn set_facts(
        &self,
        facts: impl IntoIterator<Item = (impl Into<String>, f64)>,
        lifetime: Duration,
    ) -> Result<(), FactError> {
        let facts = facts.into_iter().map(|(name, value)| (name.into(), value)).collect();
        self.parts.context.policies.facts().feed(&facts, lifetime, clock::now())
    }

    /// Makes a fact that was fed in unknown, and says whether there was one.
    pub fn unset_fact(&self, name: &str) -> bool {
        self.parts.context.policies.facts().remove(name, clock::now())
    }

    /// Every fact that a policy can read: those that the host measures, and those that were fed in.
    pub fn facts(&self) -> BTreeMap<String, FactStatus> {
        self.parts.context.policies.facts().status(clock::now())
    }

    /// The guard that admits new tables and picks the servers that may lead.
    pub fn admission(&self) -> AdmissionGuard {
        self.parts.admission.guard(self.host_ref())
    }

    /// The gates of every bucket that this program writes to.
    pub fn backoff(&self) -> BackoffGuard {
        self.parts.backoff.guard(self.host_ref())
    }

    /// The guard of commits. See [`metadata`](crate::metadata) for an example.
    pub fn metadata(&self) -> MetadataGuard {
        self.parts.metadata.guard(self.host_ref())
    }

    /// The guard that asks the `retention` policy which snapshots may go.
    pub fn retention(&self) -> RetentionGuard {
        retention::guard(self.parts.context.policies.get(), self.host_ref())
    }

    /// Puts a decision's shadow in service, until the content of its policy file changes. It blocks
    /// while the module is validated and stored.
    pub fn promote(&self, decision: DecisionKind) -> Result<PolicyStatus, RolloutError> {
        self.operate(decision, &OperatorStep::Promote)
    }

    /// Puts a decision's previous module back in service, until the content of its policy file
    /// changes. It blocks while that is stored.
    ///
    /// ```
    /// use weir::policy::{DecisionKind, RolloutError};
    ///
    /// let refused = weir::Host::builder().build()?.roll_back(DecisionKind::Write);
    /// assert!(matches!(refused, Err(RolloutError::NoPrevious(_))));
    /// # Ok::<(), weir::StartError>(())
    /// ```
    pub fn roll_back(&self, decision: DecisionKind) -> Result<PolicyStatus, RolloutError> {
        self.operate(decision, &OperatorStep::RollBack)
    }

    /// Like [`Self::roll_back`], but to the module whose SHA-256 starts with `module`, or to
    /// `builtin`. If that one serves, it changes nothing, so a retry is harmless.
    pub fn roll_back_to(
        &self,
        decision: DecisionKind,
        module: &str,
    ) -> Result<PolicyStatus, RolloutError> {
        self.operate(decision, &OperatorStep::RollBackTo(module.to_owned()))
    }

    /// Ends a promotion or a rollback. The policy file, or else the fleet's store, then decides again.
    pub fn reset_policy(&self, decision: DecisionKind) -> Result<PolicyStatus, RolloutError> {
        self.operate(decision, &OperatorStep::Reset)
    }

    fn operate(
        &self,
        decision: DecisionKind,
        step: &OperatorStep,
    ) -> Result<PolicyStatus, RolloutError> {
        self.parts.context.policies.operate(decision, step, &self.author)
    }

    /// Takes the report of an agent in a server, and gives the settings that the agent should use.
    pub fn on_agent_report(&self, report: AgentReport) -> AgentSettings {
        self.parts.context.agents.on_report(report, clock::now())
    }

    fn host_ref(&self) -> HostRef {
        HostRef::to(&self.parts)
    }
}

impl fmt::Debug for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Host").finish_non_exhaustive()
    }
}

#[test]
fn a_guard_keeps_its_host_running_and_the_last_one_stops_it() {
    let state = tempfile::tempdir().unwrap();
    let start = || Host::builder().state_dir(state.path()).build();
    let backoff = start().unwrap().backoff();
    assert!(start().unwrap_err().to_string().contains("another Weir is using"));
    drop(backoff);
    start().unwrap();
}
