//! The HTTP API and the status page.

mod access;
mod body;
mod history;
mod origin;
mod peers;
mod reply;
mod routes;
mod server;

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio::time::{Instant, MissedTickBehavior};
use weir::Host;
use weir::status::Status;

pub(crate) use self::access::Access;
pub(crate) use self::body::JsonBody;
use self::history::History;
use self::peers::Peers;
pub(crate) use self::reply::{ApiError, Json, Rejected};
pub(crate) use self::routes::{Changed, Changes, FactList, RecoveryReply, Routers};
pub(crate) use self::server::Server;

/// What handlers share. Take it as `State(app): State<App>`, and the host as `app.host`.
pub(crate) type App = Arc<AppState>;

pub(crate) struct AppState {
    pub(crate) host: Host,
    history: Mutex<History>,
    peers: Peers,
    /// Reports run one at a time, so that many scrapers cannot take the CPU from decisions.
    reporter: Semaphore,
}

impl AppState {
    pub(crate) fn new(host: Host, token: Option<&str>) -> App {
        let peers = Peers::new(token.map(access::peer_credentials));
        Arc::new(Self { host, history: Mutex::default(), peers, reporter: Semaphore::new(1) })
    }

    /// Records the history for the page's plots, until it is dropped.
    pub(crate) async fn keep_history(self: &App) {
        let mut ticks = tokio::time::interval(History::INTERVAL);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            ticks.tick().await;
            if let Ok(headroom) = self.report(|status| status.headroom).await {
                self.history.lock().record(&headroom, Instant::now());
            }
        }
    }

    /// Takes a status report and renders it, away from the threads that serve.
    async fn report<T: Send + 'static>(self: &App, render: fn(Status) -> T) -> Result<T, ApiError> {
        self.in_turn(move |host| render(host.status())).await
    }

    async fn in_turn<T: Send + 'static>(
        self: &App,
        report: impl FnOnce(&Host) -> T + Send + 'static,
    ) -> Result<T, ApiError> {
        let _turn = self.reporter.acquire().await.map_err(ApiError::internal)?;
        let app = self.clone();
        blocking(move || report(&app.host)).await
    }
}

/// Runs work that waits on a disk or compiles a module, away from the threads that serve.
pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, ApiError> {
    tokio::task::spawn_blocking(work).await.map_err(ApiError::internal)
}
