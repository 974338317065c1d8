//! The proxy's sockets: `route` accepts clients, `member` connects each to ZooKeeper, and
//! `connection` moves their bytes. `monitor` is what connections share: the policy, and the log and
//! record of the findings.

mod children;
mod connection;
mod journal;
mod loader;
mod member;
mod monitor;
mod observer;
mod policy_queue;
mod report;
mod route;
mod stats;
mod tls;

use std::io;
use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use tokio::runtime::Handle;
use tokio::task::JoinSet;
use weir_base::settings::SettingsWatch;
use weir_base::supervisor::needs_restart;
use weir_engine::refusals::Refusals;
use weir_guards::metadata::MetadataService;

use self::monitor::Monitor;
use self::route::{ProxyState, Route};
use self::tls::Tls;
use crate::keys::{MAX_MEMORY, ROUTES};
use crate::memory::MemoryBudget;
use crate::rules::LiveRules;

const MAX_POLICY_THREADS: usize = 2;

/// The running proxy. Dropping it closes its ports; open connections end with the runtime.
pub struct Proxy {
    routes: Vec<Arc<Route>>,
    shared: Arc<ProxyState>,
    settings: SettingsWatch,
    _tasks: JoinSet<()>,
}

/// Why the proxy cannot start.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages describe the variants")]
pub enum ProxyError {
    #[error(
        "the proxy cannot listen on `{address}`: {cause}; choose another address in `{}`",
        ROUTES.name()
    )]
    Listen { address: SocketAddr, cause: io::Error },
    #[error("the proxy cannot use `{}` for TLS: {why}", file.display())]
    Tls { file: PathBuf, why: String },
}

impl Proxy {
    /// Listens on every route, or on none. No member need be up. `runtime` must be Tokio's
    /// multi-thread kind, even if it has one worker, so that a slow policy can hand its tasks over.
    pub fn start(
        settings: SettingsWatch,
        guard: Arc<MetadataService>,
        refusals: Refusals,
        runtime: &Handle,
    ) -> Result<Self, ProxyError> {
        let at_start = Arc::clone(&settings.borrow());
        // However slow a policy is, it leaves half of the cores to the rest.
        let cores = std::thread::available_parallelism().map_or(2, NonZeroUsize::get);
        let monitor = Monitor::new(guard, refusals, (cores / 2).min(MAX_POLICY_THREADS));
        let tls = Tls::new(&at_start)?.map(Arc::new);
        let memory = MemoryBudget::new(at_start.get(&MAX_MEMORY));
        let shared = Arc::new(ProxyState { monitor, memory, open: AtomicU64::default() });

        let _in_runtime = runtime.enter();
        let bound = at_start.get(&ROUTES).into_iter().map(|config| {
            let address = config.listen;
            Route::bind(config, tls.clone(), Arc::clone(&shared))
                .map_err(|cause| ProxyError::Listen { address, cause })
        });
        let (routes, listeners): (Vec<_>, Vec<_>) = bound.collect::<Result<_, _>>()?;
        let rules = LiveRules::new(settings.clone());
        let mut tasks = JoinSet::new();
        for (route, listener) in routes.iter().zip(listeners) {
            let (accepting, mut rules) = (Arc::clone(route), rules.clone());
            tasks.spawn(async move {
                while needs_restart("proxy-listener", accepting.accept(&listener, &mut rules)).await
                {
                }
            });
            let probing = Arc::clone(route);
            tasks.spawn(async move {
                while needs_restart("proxy-probe", probing.watch_version()).await {}
            });
        }
        let state = Arc::clone(&shared);
        tasks.spawn(async move {
            while needs_restart("proxy-lists", state.monitor.review_queued_lists()).await {}
        });
        Ok(Self { routes, shared, settings, _tasks: tasks })
    }
}
