//! The features that speak to ZooKeeper, with their session and their runtimes.

use std::sync::{Arc, mpsc};
use std::time::Duration;

use tokio::runtime::{Handle, Runtime};
use tokio::sync::watch;
use weir_base::status_builder::StatusBuilder;
use weir_base::worker::{Woken, Worker};
use weir_base::{clock, runtime, wait};
use weir_cluster::Cluster;
use weir_fleet::report::HostReport;
use weir_fluss::keeper::Keeper;
use weir_fluss::status::RetentionStatus;
use weir_guards::admission::AdmissionService;
use weir_guards::admission::local_store::LocalStore;
use weir_guards::metadata::MetadataService;
use weir_proxy::keys::{ROUTES, zookeeper_address};
use weir_proxy::server::Proxy;
use weir_proxy::status::ProxyStatus;
use weir_zookeeper::client::{Options, Session};

use crate::context::{Context, StartError};
use crate::host::Parts;

/// Each part is absent unless the settings ask for it.
#[derive(Default)]
pub(crate) struct Ensemble {
    proxy: Option<Proxy>,
    keeper: Option<Keeper>,
    pub(crate) cluster: Option<Arc<Cluster>>,
    /// Takes this host's report to the others.
    reports: Option<watch::Sender<HostReport>>,
    session: Option<Session>,
    pub(crate) runtime: Option<Runtime>,
    proxy_runtime: Option<Runtime>,
}

impl Ensemble {
    /// Starts to connect in the background, and gives the admission that suits this host.
    pub(crate) fn join(
        context: &Context,
        sidecar: bool,
    ) -> Result<(Self, AdmissionService), StartError> {
        let mut this = Self::default();
        let settings = context.settings.current();
        let Some(address) = zookeeper_address(&settings) else {
            return Ok((this, context.local_admission()?));
        };
        let runtime = this.start_runtime()?;
        let session =
            Session::spawn(Options::new(address, &settings), &runtime).map_err(StartError::new)?;
        this.session = Some(session.clone());

        LocalStore::warn_of_old_reservations(&context.state);
        let local_resources = context.local_resources(!sidecar);
        let (service, queue) = AdmissionService::with_queue(
            context.policies.get(),
            Arc::clone(&local_resources),
            context.refusals.clone(),
        );
        let peers = Arc::clone(&context.peer_locks);
        let (live, state) = (context.settings.clone(), context.state.clone());
        let cluster = Cluster::join(session, queue, local_resources, peers, live, state, &runtime);
        this.reports = Some(cluster.exchange_reports(context.fleet.clone(), &runtime));
        this.cluster = Some(cluster.into());
        Ok((this, service))
    }

    /// Starts the keeper and the proxy.
    pub(crate) fn serve(
        &mut self,
        context: &Context,
        metadata: &Arc<MetadataService>,
    ) -> Result<(), StartError> {
        let Context { settings, policies, refusals, .. } = context;
        if let Some(session) = self.session.clone() {
            let runtime = self.start_runtime()?;
            self.keeper = Some(Keeper::spawn(session, policies.get(), settings.watch(), &runtime));
        }
        if !settings.current().get(&ROUTES).is_empty() {
            // One thread relays more than an ensemble can answer. With two, the one that gets an
            // event wakes the other to wait for the next, which costs more than the relaying.
            let runtime = runtime::start("weir-proxy", 1).map_err(StartError::no_thread)?;
            let runtime = self.proxy_runtime.insert(runtime).handle();
            let proxy =
                Proxy::start(settings.watch(), Arc::clone(metadata), refusals.clone(), runtime);
            self.proxy = Some(proxy.map_err(StartError::new)?);
        }
        Ok(())
    }

    pub(crate) fn status(
        &self,
        builder: &mut StatusBuilder,
    ) -> (Option<ProxyStatus>, Option<RetentionStatus>) {
        (
            self.proxy.as_ref().map(|proxy| proxy.status(builder, clock::now())),
            self.keeper.as_ref().map(|keeper| keeper.status(builder)),
        )
    }

    /// Starts the runtime unless it is running.
    fn start_runtime(&mut self) -> Result<Handle, StartError> {
        if let Some(runtime) = &self.runtime {
            return Ok(runtime.handle().clone());
        }
        let threads =
            std::thread::available_parallelism().map_or(2, |cores| cores.get().clamp(2, 4));
        let runtime = runtime::start("weir-service", threads).map_err(StartError::no_thread)?;
        Ok(self.runtime.insert(runtime).handle().clone())
    }
}

/// Keeps the report that the other hosts see up to date, if there is a cluster.
pub(crate) fn start_reporter(parts: &Arc<Parts>) -> Result<Option<Worker>, StartError> {
    let Some(reports) = parts.ensemble.reports.clone() else { return Ok(None) };
    let signal = Arc::clone(&parts.context.report_due);
    let parts = Arc::clone(parts);
    let reporter = Worker::spawn("weir-report", signal, move |signal| {
        loop {
            let began = clock::thread_time();
            let report = parts.report();
            let pause = if report.is_loading() { REPORT_SOON } else { REPORT_INTERVAL };
            wait::set_if_changed(&reports, report);
            // The status of a host that reads thousands of tables is expensive.
            let cost = clock::thread_time().saturating_sub(began);
            if signal.wait(pause.max(cost * 50)) == Woken::Stopping {
                return;
            }
        }
    });
    reporter.map(Some).map_err(StartError::no_thread)
}

const REPORT_INTERVAL: Duration = Duration::from_secs(2);
const REPORT_SOON: Duration = Duration::from_millis(100);

impl Drop for Ensemble {
    /// Closing the session takes this server out of the cluster at once, not at its timeout.
    fn drop(&mut self) {
        (self.proxy, self.keeper) = (None, None);
        if let Some(runtime) = self.proxy_runtime.take() {
            runtime.shutdown_background();
        }
        let Some(runtime) = self.runtime.take() else { return };
        if let Some(session) = self.session.take() {
            let (closed, wait) = mpsc::channel();
            runtime.spawn(async move {
                session.close().await;
                closed.send(())
            });
            let _ = wait.recv_timeout(Duration::from_secs(2));
        }
        // Unlike a plain drop, this is allowed inside another runtime.
        runtime.shutdown_background();
    }
}
