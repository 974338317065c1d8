//! Overrides for every host of a cluster.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use weir_base::settings::{Edit, Layer};
use weir_base::wait;
use weir_cluster::Cluster;
pub use weir_cluster::{
    HostOutcome, Outcome, Preview, RecoverError, Recovered, Recovery, ShareError,
};
use weir_engine::live_settings::SettingsStatus;

use crate::Host;

impl Host {
    /// Whether the host has an ensemble, reachable or not.
    pub fn is_clustered(&self) -> bool {
        self.parts.ensemble.cluster.is_some()
    }

    /// Changes the overrides of every host in the cluster, and gives the outcome on each.
    pub async fn share_settings(&self, edit: Edit) -> Result<Vec<HostOutcome>, ShareError> {
        let author = self.author.clone().on_host(self.parts.context.fleet.name());
        self.in_cluster(move |cluster| async move { cluster.share(&edit, &author).await }).await
    }

    /// What [`Self::share_settings`] would change, and on which hosts. It changes nothing. Only this
    /// host checks the values, so another can still refuse them.
    pub async fn preview_shared_settings(&self, edit: Edit) -> Result<Preview, ShareError> {
        self.in_cluster(move |cluster| async move { cluster.preview(&edit).await }).await
    }

    /// [`Self::preview_shared_settings`] for a thread.
    pub fn preview_shared_settings_blocking(&self, edit: Edit) -> Result<Preview, ShareError> {
        wait::block_on(self.preview_shared_settings(edit))
    }

    /// Deletes the cluster's record of a host that is missing.
    #[doc(hidden)]
    pub async fn forget_host(&self, name: String) -> Result<(), ShareError> {
        self.in_cluster(move |cluster| async move { cluster.forget(&name).await }).await
    }

    async fn in_cluster<T: Send + 'static, F>(
        &self,
        work: impl FnOnce(Arc<Cluster>) -> F,
    ) -> Result<T, ShareError>
    where
        F: Future<Output = Result<T, ShareError>> + Send + 'static,
    {
        let unavailable = |why: &str| ShareError::Unavailable(why.to_owned());
        let ensemble = &self.parts.ensemble;
        let (Some(cluster), Some(runtime)) = (ensemble.cluster.clone(), &ensemble.runtime) else {
            return Err(unavailable("this host is not in a cluster"));
        };
        runtime.spawn(work(cluster)).await.map_err(|_| unavailable("the host is stopping"))?
    }

    /// [`Self::share_settings`] for a thread.
    pub fn share_settings_blocking(&self, edit: Edit) -> Result<Vec<HostOutcome>, ShareError> {
        wait::block_on(self.share_settings(edit))
    }

    /// Ends the hold on KV creates after ZooKeeper came back empty or from an older copy, for all
    /// hosts. It gives `None`, and changes nothing, if no loss is known.
    pub async fn recover_cluster(&self, how: Recovery) -> Result<Option<Recovered>, RecoverError> {
        let ensemble = &self.parts.ensemble;
        let (Some(cluster), Some(runtime)) = (ensemble.cluster.clone(), &ensemble.runtime) else {
            return Ok(None);
        };
        let recovering = runtime.spawn(async move { cluster.recover(how).await });
        recovering.await.map_err(|_| RecoverError::Unavailable("the host is stopping".into()))?
    }

    /// [`Self::recover_cluster`] for a thread.
    pub fn recover_cluster_blocking(
        &self,
        how: Recovery,
    ) -> Result<Option<Recovered>, RecoverError> {
        wait::block_on(self.recover_cluster(how))
    }

    /// When each shared override that is in force expires.
    pub(super) fn shared_expiries(&self, status: &SettingsStatus) -> BTreeMap<String, Timestamp> {
        let mut expiries =
            self.parts.ensemble.cluster.as_ref().map(|it| it.expiries()).unwrap_or_default();
        expiries
            .retain(|key, _| status.overrides.get(key).is_some_and(|it| it.layer == Layer::Shared));
        expiries
    }
}
