//! The proxy's sockets: `route` accepts clients, and `connection` moves their bytes.
//! `monitor` is what connections share: it asks the policy, and logs and records the findings.

mod children;
mod connection;
mod journal;
mod monitor;
mod report;
mod route;
mod stats;
mod tls;

use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use tokio::runtime::Handle;
use tokio::task::JoinSet;
use weir_base::settings::SettingsWatch;
use weir_engine::refusals::Refusals;
use weir_guards::metadata::MetadataService;

use self::monitor::Monitor;
use self::route::{ProxyState, Route};
use self::tls::Tls;
use crate::keys::ROUTES;
use crate::rules::LiveRules;

/// The running proxy. Dropping it closes its ports; open connections end with the runtime.
pub struct Proxy {
    routes: Vec<Arc<Route>>,
    shared: Arc<ProxyState>,
    settings: SettingsWatch,
    _accepting: JoinSet<()>,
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
    /// Listens on every route, or on none. No member need be up.
    pub fn start(
        settings: SettingsWatch,
        guard: Arc<MetadataService>,
        refusals: Refusals,
        runtime: &Handle,
    ) -> Result<Self, ProxyError> {
        let at_start = Arc::clone(&settings.borrow());
        let monitor = Monitor::new(guard, refusals);
        let tls = Tls::new(&at_start)?;
        let shared = Arc::new(ProxyState { monitor, tls, open: AtomicU64::default() });

        let _in_runtime = runtime.enter();
        let bound = at_start.get(&ROUTES).into_iter().map(|config| {
            let address = config.listen;
            Route::bind(config, Arc::clone(&shared))
                .map_err(|cause| ProxyError::Listen { address, cause })
        });
        let (routes, listeners): (Vec<_>, Vec<_>) = bound.collect::<Result<_, _>>()?;
        let rules = LiveRules::new(settings.clone());
        let mut accepting = JoinSet::new();
        for (route, listener) in routes.iter().zip(listeners) {
            accepting.spawn(Arc::clone(route).accept(listener, rules.clone()));
        }
        Ok(Self { routes, shared, settings, _accepting: accepting })
    }
}
