//! Takes requests, bounds their wait, and settles those that the ledger cannot.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::mpsc::error::TrySendError;
use tokio::sync::oneshot;
use weir_base::state::StateDir;
use weir_base::trend::Trend;
use weir_base::{clock, text, wait};
use weir_engine::decision::DecisionKind;
use weir_engine::decision::admission::{Admission, Input, Request};
use weir_engine::policy::Policy;
use weir_engine::refusals::Refusals;

use super::batch::{LedgerRequest, Outcome, creation};
use super::keys::{MEMORY_RESERVED, TIMEOUT};
use super::leadership::RefusalTimes;
use super::local_store::LocalStore;
use super::queue::{ClusterSnapshot, Job, QueueHandle};
use super::verdict::{check_buckets, check_name};
use super::{AdmissionError, Kind, Leaders, LocalResources, RequestQueue, Verdict};
use crate::{ErrorCode, Rejection};

pub struct AdmissionService {
    pub(super) policy: Policy<Admission>,
    pub(super) local_resources: Arc<LocalResources>,
    pub(super) counts: Counts,
    /// Of the count, as status has seen it.
    pub(super) growth: Mutex<Trend>,
    handle: QueueHandle,
    /// The keeper, unless a cluster's service has the clerk.
    standalone: Option<LocalStore>,
    refusals: Refusals,
    refused_leaders: Mutex<RefusalTimes>,
}

/// The verdicts on creates since the start.
#[derive(Default)]
pub(super) struct Counts {
    pub(super) allowed: AtomicU64,
    pub(super) uncounted: AtomicU64,
    pub(super) rejected: AtomicU64,
    pub(super) unavailable: AtomicU64,
}

impl AdmissionService {
    /// For a host that stands alone, and keeps the ledger in its state folder.
    pub fn standalone(
        policy: Policy<Admission>,
        local_resources: Arc<LocalResources>,
        refusals: Refusals,
        state: StateDir,
    ) -> Self {
        let (service, queue) = Self::with_queue(policy, Arc::clone(&local_resources), refusals);
        Self { standalone: Some(LocalStore::load(queue, local_resources, state)), ..service }
    }

    /// For a ledger that is kept elsewhere, by whoever is given the clerk.
    pub fn with_queue(
        policy: Policy<Admission>,
        local_resources: Arc<LocalResources>,
        refusals: Refusals,
    ) -> (Self, RequestQueue) {
        let (queue, handle) = RequestQueue::new(policy.clone());
        let (counts, refused_leaders) = Default::default();
        let (growth, standalone) = (Mutex::new(Trend::level(GROWTH_WINDOW)), None);
        (
            Self {
                policy,
                local_resources,
                counts,
                growth,
                handle,
                standalone,
                refusals,
                refused_leaders,
            },
            queue,
        )
    }

    pub(super) async fn admit(
        &self,
        name: &str,
        kind: Kind,
        buckets: u64,
    ) -> Result<Verdict, AdmissionError> {
        check_name("name", name)?;
        let checked = check_buckets(buckets)?;
        let verdict = match kind {
            Kind::Kv => self.reserve(name, checked).await?,
            Kind::Log => {
                let input =
                    self.input(&self.snapshot(), creation(name, kind.for_policy(), buckets));
                let rejection = Rejection::of(self.policy.decide(&input));
                rejection.map_or(Verdict::Allow { counted: false }, Verdict::Reject)
            }
        };
        let count = match verdict.rejection().map(Rejection::error) {
            None => &self.counts.allowed,
            Some(ErrorCode::AdmissionUnavailable) => &self.counts.unavailable,
            Some(_) => &self.counts.rejected,
        };
        count.fetch_add(1, Ordering::Relaxed);
        if let Some(rejection) = verdict.rejection() {
            self.refusals.record(DecisionKind::Admission, name, rejection.message());
        }
        Ok(verdict)
    }

    pub(super) async fn release(&self, name: &str) -> Result<bool, AdmissionError> {
        check_name("name", name)?;
        match self.submit(LedgerRequest::Release { name: name.to_owned() }).await {
            Outcome::Unrecorded(cause) => Err(AdmissionError::Unavailable(format!(
                "cannot release now, so ask again: {cause}"
            ))),
            outcome => Ok(outcome == Outcome::Released { was_held: true }),
        }
    }

    pub(super) fn leaders(&self, kind: Kind, ids: &[&str]) -> Result<Leaders, AdmissionError> {
        if ids.len() > MAX_CANDIDATES {
            let excess =
                format!("{} candidates are too many: name at most {MAX_CANDIDATES}", ids.len());
            return Err(AdmissionError::Invalid(excess));
        }
        ids.iter().try_for_each(|id| check_name("server id", id))?;
        let (snapshot, now) = (self.snapshot(), clock::now());
        let mut input = self.input(&snapshot, Request::Capacity);
        let mut leaders = Leaders { stale: snapshot.outage.is_some(), ..Leaders::default() };
        for &id in ids {
            let rejection = self.refused_leaders.lock().check_candidate(
                &self.policy,
                &mut input,
                kind,
                id,
                now,
            );
            let Some(rejection) = rejection else {
                leaders.eligible.push(id.to_owned());
                continue;
            };
            let subject = format!("leadership of server {id}");
            self.refusals.record(DecisionKind::Admission, &subject, rejection.message());
            leaders.refused.push((id.to_owned(), rejection));
        }
        Ok(leaders)
    }

    /// Whether a create could be refused. Only a policy knows what a module of one's own would do.
    pub(crate) fn is_limit_on(&self) -> bool {
        self.policy.settings().get(&MEMORY_RESERVED) > 0 || !self.policy.is_builtin()
    }

    pub(super) fn snapshot(&self) -> ClusterSnapshot {
        self.handle.snapshot.borrow().clone()
    }

    /// A question from what was last seen, with this host's own disk as it is now.
    pub(super) fn input(&self, snapshot: &ClusterSnapshot, request: Request) -> Input {
        let own = [self.local_resources.server(clock::now())];
        let servers = snapshot.servers.as_deref().unwrap_or(&own);
        let mut input = snapshot.usage.input(request, servers, clock::wall());
        let ([own], own_id) = (own, self.local_resources.certain_server_id());
        if let Some(seen) = input.servers.iter_mut().find(|seen| Some(&seen.id) == own_id.as_ref())
        {
            (seen.disk_locked, seen.disk_usage_ratio) = (own.disk_locked, own.disk_usage_ratio);
        }
        input
    }

    async fn reserve(&self, name: &str, buckets: u32) -> Result<Verdict, AdmissionError> {
        Ok(match self.submit(LedgerRequest::Reserve { name: name.to_owned(), buckets }).await {
            Outcome::Rejected(rejection) => Verdict::Reject(rejection),
            Outcome::Conflict { held } => {
                let (name, asked) = (name.to_owned(), buckets.into());
                return Err(AdmissionError::Conflict { name, held, asked });
            }
            Outcome::Unrecorded(cause) if self.is_limit_on() => {
                Verdict::Reject(Rejection::unavailable(cause))
            }
            // A limit that is off must never stop a create.
            Outcome::Unrecorded(_) => {
                self.counts.uncounted.fetch_add(1, Ordering::Relaxed);
                Verdict::Allow { counted: false }
            }
            Outcome::Admitted | Outcome::Released { .. } => Verdict::Allow { counted: true },
        })
    }

    /// A short outage, such as an election, is waited out. A long one is told at once.
    async fn submit(&self, request: LedgerRequest) -> Outcome {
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
            let stopped = |_| Outcome::Unrecorded("the ledger's keeper has stopped".to_owned());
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

const MAX_CANDIDATES: usize = 1024;
/// Tables come in bursts, and one large table is no trend.
const GROWTH_WINDOW: Duration = Duration::from_hours(6);
