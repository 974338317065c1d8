//! The `admission` decision. [`api`] is what an embedder sees of it.

pub mod api;
pub mod batch;
pub mod keys;
mod leadership;
pub mod ledger;
pub mod local_resources;
pub mod local_store;
pub mod metrics;
pub mod queue;
pub mod resources;
mod service;
pub mod status;
#[cfg(test)]
mod tests;
mod verdict;

use std::sync::Arc;

use weir_base::wait;

pub use self::leadership::Leaders;
use self::local_resources::LocalResources;
use self::queue::RequestQueue;
pub use self::service::AdmissionService;
pub use self::verdict::{AdmissionError, Kind, Verdict};
use crate::HostRef;

/// Checks and reserves in one step, across all hosts of a cluster. Get one from
/// `Host::admission`. Clones are cheap, and keep the host running.
///
/// No method waits much longer than `weir.admission.timeout`.
///
/// ```
/// use weir::admission::{AdmissionGuard, Kind};
///
/// async fn create(admission: &AdmissionGuard, name: &str) -> Result<(), Box<dyn std::error::Error>> {
///     if let Some(rejection) = admission.admit(name, Kind::Kv, 16).await?.rejection() {
///         return Err(rejection.clone().into());
///     }
///     // Create it here, and call `admission.release(name)` if that fails.
///     Ok(())
/// }
/// ```
#[derive(Clone)]
pub struct AdmissionGuard {
    service: Arc<AdmissionService>,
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
    /// reserves its buckets. Asking again for the same size changes nothing, so it is safe to retry.
    /// Dropping the future does not undo a reservation.
    ///
    /// # Errors
    /// If the name or size is out of bounds, or the name is taken with another size.
    pub async fn admit(
        &self,
        name: &str,
        kind: Kind,
        buckets: u64,
    ) -> Result<Verdict, AdmissionError> {
        self.service.admit(name, kind, buckets).await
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
    /// # Errors
    /// If the name is out of bounds, or the ledger is out of reach.
    pub async fn release(&self, name: &str) -> Result<bool, AdmissionError> {
        self.service.release(name).await
    }

    /// [`Self::release`] for a thread.
    pub fn release_blocking(&self, name: &str) -> Result<bool, AdmissionError> {
        wait::block_on(self.release(name))
    }

    /// Says which of some servers may become the leader of a bucket of this kind. It waits for
    /// nothing, and costs one policy call for each.
    ///
    /// # Errors
    /// If an id is out of bounds, or there are more than 1,024.
    pub fn leaders(
        &self,
        kind: Kind,
        candidates: &[impl AsRef<str>],
    ) -> Result<Leaders, AdmissionError> {
        self.service.leaders(kind, &candidates.iter().map(AsRef::as_ref).collect::<Vec<_>>())
    }
}

impl std::fmt::Debug for AdmissionGuard {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("AdmissionGuard").finish_non_exhaustive()
    }
}
