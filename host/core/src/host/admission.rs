//! Wires up the `admission` decision, alone or in a cluster.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;

use super::{Context, Host, StartError};
#[cfg(feature = "zookeeper")]
use crate::guard::admission::alone::Alone;
use crate::guard::admission::presence::Presence;
pub(crate) use crate::guard::admission::status::ClusterStatus as Status;
use crate::guard::admission::{AdmissionGuard, Desk};
use crate::outlook::Outlook;
#[cfg(feature = "zookeeper")]
use crate::service::cluster::Cluster;

pub(crate) struct Part {
    pub(super) desk: Arc<Desk>,
    #[cfg(feature = "zookeeper")]
    cluster: Option<Cluster>,
}

impl Part {
    #[cfg_attr(
        not(feature = "zookeeper"),
        expect(unused_variables, reason = "alone, a host is no sidecar")
    )]
    pub(super) fn start(context: &Context, sidecar: bool) -> Result<Self, StartError> {
        let Context { settings, policies, write, .. } = context;
        let (refusals, state) = (context.refusals.clone(), context.state.clone());
        let presence = |own_cgroup_counts| {
            Arc::new(Presence::new(
                settings.watch(),
                write.summary(),
                context.agents.local_server(),
                own_cgroup_counts,
                "/".into(),
            ))
        };
        #[cfg(feature = "zookeeper")]
        if let Some(session) = context.ensemble.session.clone() {
            Alone::warn_of_leftovers(&state);
            let presence = presence(!sidecar);
            let (desk, clerk) = Desk::with_clerk(policies.get(), Arc::clone(&presence), refusals);
            let runtime = context.ensemble.runtime()?;
            let peers = Arc::clone(&context.peer_locks);
            let cluster =
                Cluster::join(session, clerk, presence, peers, settings.clone(), state, &runtime);
            return Ok(Self { desk: Arc::new(desk), cluster: Some(cluster) });
        }
        Ok(Self {
            desk: Arc::new(Desk::alone(policies.get(), presence(true), refusals, state)),
            #[cfg(feature = "zookeeper")]
            cluster: None,
        })
    }

    pub(super) fn status(&self, outlook: &mut Outlook) -> Status {
        let status = self.desk.status(outlook);
        #[cfg(feature = "zookeeper")]
        if let Some(cluster) = &self.cluster {
            return Status { zookeeper: Some(cluster.status(outlook)), ..status };
        }
        status
    }
}

impl Host {
    /// The guard that admits new tables and picks the servers that may lead.
    pub fn admission(&self) -> AdmissionGuard {
        AdmissionGuard::new(Arc::clone(&self.parts.admission.desk), self.tether())
    }

    /// When each override that the cluster shares ends.
    pub(crate) fn shared_lapses(&self) -> BTreeMap<String, Timestamp> {
        #[cfg(feature = "zookeeper")]
        if let Some(cluster) = self.cluster() {
            return cluster.lapses();
        }
        BTreeMap::new()
    }

    #[cfg(feature = "zookeeper")]
    pub(crate) fn cluster(&self) -> Option<&Cluster> {
        self.parts.admission.cluster.as_ref()
    }
}
