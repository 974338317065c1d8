//! Sends requests to the ledger with a timeout, and builds the policy's input.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::mpsc::error::TrySendError;
use tokio::sync::oneshot;
use weir_base::state::StateDir;
use weir_base::trend::Trend;
use weir_base::{clock, text, wait};
use weir_engine::decision::admission::{Admission, Input, Request};
use weir_engine::policy::Policy;
use weir_engine::refusals::Refusals;

use super::batch::{LedgerRequest, Outcome};
use super::keys::TIMEOUT;
use super::leadership::RefusalTimes;
use super::local_store::LocalStore;
use super::queue::{ClusterSnapshot, Job, QueueHandle};
use super::status::Verdicts;
use super::{LocalResources, RequestQueue};

/// The state that all admission guards of one host share.
pub struct AdmissionService {
    pub(super) policy: Policy<Admission>,
    pub(super) local_resources: Arc<LocalResources>,
    pub(super) verdicts: Mutex<Verdicts>,
    /// The trend of the KV bucket count, sampled at each status report.
    pub(super) growth: Mutex<Trend>,
    handle: QueueHandle,
    /// None in a cluster, where the cluster task has the [`RequestQueue`].
    standalone: Option<LocalStore>,
    pub(super) refusals: Refusals,
    pub(super) refused_leaders: Mutex<RefusalTimes>,
}

impl AdmissionService {
    /// For a standalone host, which keeps the ledger in its state folder. Fails only if its thread
    /// cannot start.
    pub fn standalone(
        policy: Policy<Admission>,
        local_resources: Arc<LocalResources>,
        refusals: Refusals,
        state: StateDir,
    ) -> io::Result<Self> {
        let (service, queue) = Self::with_queue(policy, Arc::clone(&local_resources), refusals);
        Ok(Self { standalone: Some(LocalStore::load(queue, local_resources, state)?), ..service })
    }

    /// For a ledger that is kept elsewhere, by whoever is given the queue.
    pub fn with_queue(
        policy: Policy<Admission>,
        local_resources: Arc<LocalResources>,
        refusals: Refusals,
    ) -> (Self, RequestQueue) {
        let (queue, handle) = RequestQueue::new(policy.clone());
        let service = Self {
            policy,
            local_resources,
            verdicts: Mutex::default(),
            growth: Mutex::new(Trend::level(GROWTH_WINDOW)),
            handle,
            standalone: None,
            refusals,
            refused_leaders: Mutex::default(),
        };
        (service, queue)
    }

    /// Whether a create could be refused.
    pub(crate) fn is_limit_on(&self) -> bool {
        super::queue::is_limit_on(&self.policy)
    }

    pub(super) fn snapshot(&self) -> ClusterSnapshot {
        self.handle.snapshot.borrow().clone()
    }

    /// The policy's input from the last snapshot, with this host's own disk as it is now.
    pub(super) fn input(&self, snapshot: &ClusterSnapshot, request: Request) -> Input {
        let own = self.local_resources.server(clock::now());
        let servers = snapshot.servers.as_deref().unwrap_or(std::slice::from_ref(&own));
        let mut input = snapshot.usage.input(request, servers, clock::wall());
        let own_id = self.local_resources.certain_server_id();
        if let Some(seen) = input.servers.iter_mut().find(|it| Some(&it.id) == own_id.as_ref()) {
            seen.disk_locked = own.disk_locked;
            seen.disk_usage_ratio = own.disk_usage_ratio;
        }
        input
    }

    /// Waits through a short outage, such as an election. Fails at once in a long one.
    pub(super) async fn submit(&self, request: LedgerRequest) -> Outcome {
        let timeout = self.policy.settings().get(&TIMEOUT);
        let outage = || self.handle.snapshot.borrow().outage.clone();
        let waited = outage().map(|outage| clock::now().saturating_duration_since(outage.since));
        let time_limit = timeout.saturating_sub(waited.unwrap_or_default());
        if !time_limit.is_zero() {
            let (reply, replied) = oneshot::channel();
            if let Err(TrySendError::Full(_)) = self.handle.jobs.try_send(Job { request, reply }) {
                return Outcome::Unrecorded("too many requests are waiting".to_owned());
            }
            self.standalone.iter().for_each(LocalStore::notify);
            let stopped = |_| Outcome::Unrecorded("the ledger task has stopped".to_owned());
            tokio::select! {
                biased;
                outcome = replied => return outcome.unwrap_or_else(stopped),
                () = wait::sleep(time_limit) => {}
            }
        }
        let slow = || format!("the ledger gave no answer within {}", text::duration(timeout));
        Outcome::Unrecorded(outage().map_or_else(slow, |outage| outage.cause))
    }
}

/// Tables come in bursts, and one large table is not a trend.
const GROWTH_WINDOW: Duration = Duration::from_hours(6);
