//! A ZooKeeper proxy that turns an oversized request into an ordinary error, where the server
//! would drop the connection.
//!
//! [`relay`] holds the protocol and does no I/O. [`route`] and [`connection`] hold the sockets.
//! [`monitor`] is what connections share: it asks the guard, and tells the operator.

mod children;
mod connection;
mod error;
mod finding;
mod journal;
mod monitor;
mod patterns;
mod relay;
mod report;
mod route;
mod rules;
mod status;
mod tls;
mod vitals;

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use tokio::runtime::Handle;
use tokio::task::JoinSet;

use self::error::ProxyError;
pub use self::finding::{Finding, Outcome, Reason};
use self::monitor::Monitor;
pub use self::relay::fuzz::fuzz_frames;
use self::route::{Route, Shared};
use self::rules::LiveRules;
pub use self::status::{
    DropCounts, FindingCount, ProxyStatus, RecentFinding, RouteStatus, WriteCounts,
};
use self::tls::Tls;
use crate::guard::metadata::MetadataGuard;
use crate::outlook::Refusals;
use crate::settings::SettingsWatch;
use crate::settings::keys::proxy::ROUTES;

/// The running proxy. Dropping it closes its ports; open connections end with the runtime.
pub(crate) struct Proxy {
    routes: Vec<Arc<Route>>,
    shared: Arc<Shared>,
    settings: SettingsWatch,
    _accepting: JoinSet<()>,
}

impl Proxy {
    /// Listens on every route, or on none. No member need be up.
    pub(crate) fn start(
        settings: SettingsWatch,
        guard: MetadataGuard,
        refusals: Refusals,
        runtime: &Handle,
    ) -> Result<Self, ProxyError> {
        let at_start = Arc::clone(&settings.borrow());
        let (monitor, tls) = (Monitor::new(guard, refusals), Tls::new(&at_start)?);
        let shared = Arc::new(Shared { monitor, tls, open: AtomicU64::default() });

        let _in_runtime = runtime.enter();
        let bound = at_start.get(&ROUTES).into_iter().map(|ends| {
            let address = ends.listen;
            Route::bind(ends, Arc::clone(&shared))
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
