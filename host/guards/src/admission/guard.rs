//! What an embedder calls: checks each request, and turns its outcome into a verdict.

use std::sync::Arc;

use weir_base::{clock, wait};
use weir_engine::decision::DecisionKind;
use weir_engine::decision::admission::Request;

use super::batch::{LedgerRequest, Outcome, creation};
use super::keys::TIMEOUT;
use super::verdict::{check_buckets, check_name};
use super::{AdmissionError, AdmissionService, Kind, Leaders, Verdict};
use crate::{ErrorCode, HostRef, Rejection};

const MAX_CANDIDATES: usize = 1024;

/// Checks and reserves in one step, across all hosts of a cluster. Get one from `Host::admission`.
/// Clones are cheap, and keep the host running.
///
/// No method waits much longer than `weir.admission.timeout`.
///
/// ```
/// use std::error::Error;
/// use weir::admission::{AdmissionGuard, Kind};
///
/// async fn create(admission: &AdmissionGuard, name: &str) -> Result<(), Box<dyn Error>> {
///     if let Some(rejection) = admission.admit(name, Kind::Kv, 16).await?.rejection() {
///         return Err(rejection.clone().into());
///     }
///     // Create it here, and call `admission.release(name)` if that fails.
///     Ok(())
/// }
/// ```
#[derive(Clone)]
pub struct AdmissionGuard {
    pub(super) service: Arc<AdmissionService>,
    _host: HostRef,
}

impl AdmissionService {
    /// A handle for an embedder.
    pub fn guard(self: &Arc<Self>, host: HostRef) -> AdmissionGuard {
        AdmissionGuard { service: Arc::clone(self), _host: host }
    }
}

impl AdmissionGuard {
    /// Asks whether `database.table` or `database.table.partition` may be created, and if so
    /// reserves its buckets. Asking again for the same size changes nothing, so it is safe to
    /// retry. Dropping the future does not undo a reservation.
    ///
    /// # Errors
    /// If the name or size is out of bounds, or the name is taken with another size.
    pub async fn admit(
        &self,
        name: &str,
        kind: Kind,
        buckets: u64,
    ) -> Result<Verdict, AdmissionError> {
        check_name("name", name)?;
        let checked = check_buckets(buckets)?;
        let service = &self.service;
        let verdict = match kind {
            Kind::Kv => self.reserve(name, checked).await?,
            Kind::Log => {
                let request = creation(name, kind.for_policy(), buckets);
                let ruling = service.policy.decide(&service.input(&service.snapshot(), request));
                Rejection::of(ruling).map_or(Verdict::Allow { counted: false }, Verdict::Reject)
            }
        };
        match verdict.rejection().map(Rejection::error) {
            None => service.verdicts.lock().allowed += 1,
            Some(ErrorCode::AdmissionUnavailable) => service.verdicts.lock().unavailable += 1,
            Some(_) => service.verdicts.lock().rejected += 1,
        }
        if let Some(rejection) = verdict.rejection() {
            service.refusals.record(DecisionKind::Admission, name, rejection.message());
        }
        Ok(verdict)
    }

    /// [`Self::admit`] for a thread.
    pub fn admit_blocking(
        &self,
        name: &str,
        kind: Kind,
        buckets: u64,
    ) -> Result<Verdict, AdmissionError> {
        wait::block_on(self.admit(name, kind, buckets))
    }

    /// Gives a reservation back, and says whether there was one.
    ///
    /// # Errors If the name is out of bounds, or the ledger is unreachable.
    pub async fn release(&self, name: &str) -> Result<bool, AdmissionError> {
        check_name("name", name)?;
        match self.service.submit(LedgerRequest::Release { name: name.to_owned() }).await {
            Outcome::Unrecorded(cause) => Err(AdmissionError::Unavailable(format!(
                "cannot release now, so ask again: {cause}"
            ))),
            outcome => Ok(outcome == Outcome::Released { was_held: true }),
        }
    }

    /// [`Self::release`] for a thread.
    pub fn release_blocking(&self, name: &str) -> Result<bool, AdmissionError> {
        wait::block_on(self.release(name))
    }

    /// Says which of some servers may become the leader of a bucket of this kind. It waits for
    /// nothing, and costs one policy call for each. Those that the policy has not reached within
    /// `weir.admission.timeout` get a retriable refusal.
    ///
    /// # Errors
    /// If an id is out of bounds, or there are more than 1,024.
    pub fn leaders(
        &self,
        kind: Kind,
        candidates: &[impl AsRef<str>],
    ) -> Result<Leaders, AdmissionError> {
        if candidates.len() > MAX_CANDIDATES {
            let count = candidates.len();
            let excess = format!("{count} candidates are too many: name at most {MAX_CANDIDATES}");
            return Err(AdmissionError::Invalid(excess));
        }
        candidates.iter().try_for_each(|id| check_name("server id", id.as_ref()))?;
        let AdmissionService { policy, refusals, refused_leaders, .. } = &*self.service;
        let snapshot = self.service.snapshot();
        let now = clock::now();
        let mut input = self.service.input(&snapshot, Request::Capacity);
        let mut leaders = Leaders { stale: snapshot.outage.is_some(), ..Leaders::default() };
        let timeout = policy.settings().get(&TIMEOUT);
        for id in candidates.iter().map(AsRef::as_ref) {
            let refusal = if clock::now().saturating_duration_since(now) < timeout {
                refused_leaders.lock().check_candidate(policy, &mut input, kind, id, now)
            } else {
                Some(Rejection::unavailable("the policy is too slow for so many candidates"))
            };
            let Some(rejection) = refusal else {
                leaders.eligible.push(id.to_owned());
                continue;
            };
            let subject = format!("leadership of server {id}");
            refusals.record(DecisionKind::Admission, &subject, rejection.message());
            leaders.refused.push((id.to_owned(), rejection));
        }
        Ok(leaders)
    }

    async fn reserve(&self, name: &str, buckets: u32) -> Result<Verdict, AdmissionError> {
        let request = LedgerRequest::Reserve { name: name.to_owned(), buckets };
        Ok(match self.service.submit(request).await {
            Outcome::Rejected(rejection) => Verdict::Reject(rejection),
            Outcome::Conflict { held } => {
                let name = name.to_owned();
                return Err(AdmissionError::Conflict { name, held, asked: buckets.into() });
            }
            Outcome::Unrecorded(cause)
                if self.service.is_limit_on() || self.service.snapshot().has_lost_limit =>
            {
                Verdict::Reject(Rejection::unavailable(cause))
            }
            // A limit that is off must never stop a create.
            Outcome::Unrecorded(_) => {
                self.service.verdicts.lock().uncounted += 1;
                Verdict::Allow { counted: false }
            }
            Outcome::Admitted | Outcome::Released { .. } => Verdict::Allow { counted: true },
        })
    }
}

impl std::fmt::Debug for AdmissionGuard {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("AdmissionGuard").finish_non_exhaustive()
    }
}
